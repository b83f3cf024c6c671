"""Rows in which some cells hold a sequence of any length: a string's code points, or a series."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from distal.formulas.sequences import Sequences


@dataclass(frozen=True, eq=False)
class Ragged:
    """Rows by columns, of which some hold sequences. It is no array, so nothing measures the lengths by mistake.

    >>> rows = Ragged.of(Sequences.cut(np.array([4.0, 5, 6, 7]), [1, 3]))
    >>> rows.shape, rows[np.array([1])].sequences[0].items
    ((2, 1), array([5., 6., 7.]))
    """

    #: The plain columns' values, and in a column of sequences their lengths. NaN marks a gap in either.
    numbers: NDArray[np.floating[Any]]
    #: By the position of their column. A gap is an empty sequence here.
    sequences: dict[int, Sequences]

    @classmethod
    def of(cls, sequences: Sequences) -> Self:
        """Return rows that are one sequence each."""
        return cls(sequences.lengths.astype(np.float64)[:, None], {0: sequences})

    @classmethod
    def stacked(cls, parts: Sequence[Self]) -> Self:
        """Return the parts' rows, one below the other."""
        sequences = {at: Sequences.joined([part.sequences[at] for part in parts]) for at in parts[0].sequences}
        return cls(np.concatenate([part.numbers for part in parts]), sequences)

    @property
    def shape(self) -> tuple[int, ...]:
        """Rows by columns."""
        return self.numbers.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the plain values."""
        return self.numbers.dtype

    @property
    def nbytes(self) -> int:
        """The memory that the rows take."""
        return self.numbers.nbytes + sum(each.items.nbytes + each.starts.nbytes for each in self.sequences.values())

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: slice | NDArray[Any]) -> Self:
        return type(self)(self.numbers[rows], {at: each[rows] for at, each in self.sequences.items()})

    def __setitem__(self, cells: tuple[Any, Any], values: Any) -> None:
        """Overwrite cells of the plain columns."""
        self.numbers[cells] = values

    def astype(self, dtype: DTypeLike) -> Self:
        """Return the rows with a copy of the plain values in another type."""
        return type(self)(self.numbers.astype(dtype), self.sequences)

    def row_bytes(self) -> list[bytes]:
        """Return bytes for each row, which are equal if the rows are."""
        # Adding 0 gives -0.0 the bits of 0.0, and infinity, which no row holds, stands for every NaN.
        parts = [[row.tobytes() for row in np.where(np.isnan(self.numbers), np.inf, self.numbers + 0.0)]]
        parts += [[(run + 0).tobytes() for run in each] for each in self.sequences.values()]
        return list(map(b"".join, zip(*parts, strict=True)))

    def columns_at(self, positions: NDArray[np.intp]) -> "Self | NDArray[Any]":
        """Return some of the columns: as an array, if none of them holds sequences."""
        numbers = self.numbers.take(positions, axis=1)
        kept = {new: self.sequences[old] for new, old in enumerate(positions.tolist()) if old in self.sequences}
        return type(self)(numbers, kept) if kept else numbers


def numbers_of(values: Any) -> Any:
    """Return any rows as a matrix, in which a sequence's length stands for it."""
    return values.numbers if isinstance(values, Ragged) else values
