"""Sequences of unequal length, laid end to end, so that a long one costs only its own items."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True, eq=False)
class Sequences:
    """Sequence i is `items[starts[i] : starts[i + 1]]`. The first starts at 0, and the last ends with the items."""

    #: The code points of strings, or the steps of series. Any further axis, such as channels, belongs to the item.
    items: NDArray[Any]
    starts: NDArray[np.int64]

    @classmethod
    def cut(cls, items: NDArray[Any], lengths: ArrayLike) -> Self:
        """Cut items into sequences of these lengths."""
        return cls(items, np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)], dtype=np.int64))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Return the sequences of all the parts, in order."""
        return cls.cut(np.concatenate([part.items for part in parts]), np.concatenate([part.lengths for part in parts]))

    @property
    def lengths(self) -> NDArray[np.int64]:
        """The number of items in each sequence."""
        return self.starts[1:] - self.starts[:-1]

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __iter__(self) -> Iterator[NDArray[Any]]:
        return (self.items[start:stop] for start, stop in pairwise(self.starts.tolist()))

    def __getitem__(self, index: slice | NDArray[Any]) -> Self:
        """Return some of the sequences. A plain slice shares their items."""
        if isinstance(index, slice) and index.step is None:
            first, stop, _ = index.indices(len(self))
            starts = self.starts[first : max(first, stop) + 1]
            return type(self)(self.items[starts[0] : starts[-1]], starts - starts[0])
        begins, ends = self.starts[:-1][index], self.starts[1:][index]
        lengths = ends - begins
        shifts = np.repeat(ends - np.cumsum(lengths), lengths)
        return self.cut(self.items[shifts + np.arange(len(shifts))], lengths)
