"""The true neighbours of some random queries, against which a search is measured."""

from typing import Any, NamedTuple, Self

import numpy as np

from distal.engine.search.nearest import Neighbours
from distal.engine.source import Floats, Positions, Source, one_table

#: Rows past the k-th that are listed, since one that ties with the k-th is as true a neighbour.
_TIED_ROWS = 32
#: By the bytes in a value: distances within this ratio count as tied, since two routes may round a pair differently.
_TIED_WITHIN = {4: 2e-6, 8: 1e-11}


def exact_for(rows: Source, k: int, queries: Source | None, some: Positions) -> Neighbours:
    """Return the true neighbours of some of the queries, or of some of the rows among the others."""
    if queries is not None:
        return rows.nearest(k, queries.take(some))
    with one_table():
        return rows.nearest(k, rows.take(some), (some, np.arange(len(rows))))


class ExactSample(NamedTuple):
    """Some queries, and the rows that are no farther from each than its k-th neighbour; -1 and NaN fill up."""

    k: int
    queries: Positions
    indices: Positions
    distances: Floats

    @classmethod
    def of(cls, rows: Source, k: int, queries: Source | None, some: Positions) -> Self:
        """Search for these queries."""
        indices, distances = exact_for(rows, min(k + _TIED_ROWS, len(rows)), queries, some)
        past = distances > distances[:, k - 1 : k]
        indices[past], distances[past] = -1, np.nan
        return cls(k, some, indices, distances)

    def joined(self, other: Self) -> Self:
        """Return both samples as one."""
        fields = ("queries", "indices", "distances")
        both: dict[str, Any] = {name: np.concatenate([getattr(self, name), getattr(other, name)]) for name in fields}
        return self._replace(**both)

    def missed(self, found: Floats) -> Floats:
        """Return the share of its neighbours that each query lacks, given distances that were found, or NaN."""
        true, slack = self.distances[:, : self.k], _TIED_WITHIN[self.distances.itemsize]
        last = np.fmax.reduce(true, axis=1, keepdims=True)
        with np.errstate(invalid="ignore"):
            low, high = np.fmin(last - slack * abs(last), last), np.fmax(last + slack * abs(last), last)
        wanted, nearer = np.count_nonzero(true <= high, axis=1), np.count_nonzero(true < low, axis=1)
        held = np.minimum(np.count_nonzero(found < low, axis=1), nearer)
        held += np.minimum(np.count_nonzero((found >= low) & (found <= high), axis=1), wanted - nearer)
        return (wanted - held) / np.maximum(wanted, 1)  # type: ignore[no-any-return]


def most_missed(missed: Floats, errors: float) -> float:
    """Return a share that all queries' misses hardly exceed: the sample's mean, plus so many standard errors.

    The variance allows for one more query that lacks all, since a sample can happen to have none of those.
    """
    return float(missed.mean() + errors * np.sqrt((missed.var() + 1 / len(missed)) / len(missed)))
