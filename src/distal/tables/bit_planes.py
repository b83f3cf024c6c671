"""Rows of small whole numbers, held as a plane of bits for each binary digit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

#: Each plane is padded to whole words of this many bytes.
_WORD_BYTES = 8


@dataclass(frozen=True, eq=False)
class BitPlanes:
    """Codes, sliced so that a word of each plane compares 64 columns at once."""

    #: Rows by planes by bytes, the first column highest. The last plane tells which columns have a value, and the
    #: others are 0 where it is.
    packed: NDArray[np.uint8]
    n_columns: int
    #: For the letters of aligned sequences, the alphabet that they were read in.
    alphabet: str = ""

    @classmethod
    def blank(cls, n_rows: int, n_columns: int, depth: int, alphabet: str = "") -> Self:
        """Return rows of gaps, with room for codes of `depth` bits."""
        width = -(-n_columns // (8 * _WORD_BYTES)) * _WORD_BYTES
        return cls(np.zeros((n_rows, depth + 1, width), np.uint8), n_columns, alphabet)

    def fill(self, rows: slice, digits: Sequence[NDArray[Any]], known: NDArray[np.bool_]) -> None:
        """Write some rows, given an array for each binary digit that is not 0 where that digit is 1."""
        planes, present = self.packed[rows, :, : -(-self.n_columns // 8)], np.packbits(known, axis=1)
        planes[:, -1] = present
        for plane, digit in enumerate(digits):
            np.bitwise_and(np.packbits(digit, axis=1), present, out=planes[:, plane])

    @property
    def shape(self) -> tuple[int, int]:
        """Rows by columns."""
        return len(self.packed), self.n_columns

    @property
    def words(self) -> NDArray[np.uint64]:
        """Rows by planes by words."""
        return self.packed.view(np.uint64)

    def __len__(self) -> int:
        return len(self.packed)

    def __getitem__(self, rows: slice | NDArray[Any]) -> Self:
        return replace(self, packed=self.packed[rows])

    def present(self) -> NDArray[np.intp]:
        """Return how many values each row has."""
        return np.bitwise_count(self.words[:, -1]).sum(axis=1, dtype=np.intp)  # type: ignore[no-any-return]

    def varying(self, *others: Self) -> NDArray[np.intp]:
        """Return the columns in which two values differ, among these rows and the others; the first, if none does."""
        ones, zeros = np.zeros((2, self.words.shape[1] - 1, self.words.shape[2]), np.uint64)
        for words in (rows.words for rows in (self, *others)):
            ones |= np.bitwise_or.reduce(words[:, :-1])
            zeros |= np.bitwise_or.reduce(words[:, :-1] ^ words[:, -1:])
        columns = np.flatnonzero(np.unpackbits(np.bitwise_or.reduce(ones & zeros).view(np.uint8)))
        return columns if len(columns) else np.zeros(1, np.intp)

    def columns_at(self, positions: NDArray[np.intp]) -> Self:
        """Return some of the columns."""
        taken = self.blank(len(self), len(positions), self.packed.shape[1] - 1, self.alphabet)
        bits = self.packed.take(positions // 8, axis=2)
        bits &= (128 >> positions % 8).astype(np.uint8)
        taken.packed[:, :, : -(-len(positions) // 8)] = np.packbits(bits, axis=2)
        return taken

    def unpacked(self) -> NDArray[np.float32]:
        """Return the codes, of up to 24 bits, as floats with NaN for gaps."""
        *digits, known = np.unpackbits(self.packed, axis=2, count=self.n_columns).swapaxes(0, 1)
        codes = np.where(known, np.float32(0), np.float32(np.nan))
        for place, digit in enumerate(digits):
            codes += digit * np.float32(1 << place)
        return codes
