"""The nearest rows, and the rows within a radius, as arrays, as a labelled table and as a graph."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from distal.engine.cutoffs import checked_threshold
from distal.engine.search.graph import neighbour_graph
from distal.engine.search.ordering import by_distance
from distal.engine.source import MAX_MISSING_FOR_NEIGHBOUR, Floats, Positions, Source
from distal.errors import DistalError, named, option
from distal.intake import NewRows
from distal.measured import PERCENTILE_ROWS, MeasuredTable
from distal.tables.table import Table

if TYPE_CHECKING:
    import pandas as pd
    from scipy.sparse import csr_matrix


#: A neighbour is near if its distance is within this percentile of the fitted pairs, as in analogue matching.
NEAR_PERCENTILE = 10


@dataclass(frozen=True, eq=False, repr=False)
class _NeighbourPairs(ABC):
    """Pairs of a row and a fitted row. Subclasses list them by row, and within a row by distance and position."""

    _space: MeasuredTable
    _new: NewRows | None

    @property
    @abstractmethod
    def _pairs(self) -> tuple[Positions, Positions, Floats]: ...

    @property
    def _rows(self) -> Table:
        return self._space.rows if self._new is None else self._new.rows

    def __len__(self) -> int:
        return len(self._pairs[0])

    @cached_property
    def table(self) -> "pd.DataFrame":
        """A line for each pair: `row`, `rank`, `neighbour`, `distance`, `percentile`, and the kept columns.

        Measured text is shown too, unless it labels the rows. The neighbour's columns have their own names. The row's
        follow, prefixed `row_` where the name is taken.
        """
        import pandas as pd

        (rows, neighbours, distances), space = self._pairs, self._space
        counts = np.bincount(rows)
        columns = {
            "row": self._rows.index().to_flat_index().take(rows),
            "rank": np.arange(len(rows)) - (counts.cumsum() - counts - 1).repeat(counts),
            "neighbour": space.labels.to_flat_index().take(neighbours),
            "distance": distances.copy(),
            "percentile": space.percentiles(distances),
        }
        carried = space.kept if self._new is None else self._new.carried
        sides = ("neighbour_", space.rows, space.kept, neighbours), ("row_", self._rows, carried, rows)
        texts = [name for name, type in space.types.items() if type == "text"]
        for prefix, table, names, positions in sides:
            unlabelled = [name for name in texts if name in table.cells and name != table.index().name]
            for name in (*unlabelled, *names):
                free = prefix + name if name in texts and prefix == "row_" else name
                while free in columns:
                    free = prefix + free
                columns[free] = table.named_columns[name].array.take(positions)
        return pd.DataFrame(columns, copy=False)

    @property
    def notes(self) -> list[str]:
        """What was assumed of the new rows, and what to know before trusting the result."""
        notes = [] if self._new is None else list(self._new.notes)
        if len(self._space) > PERCENTILE_ROWS:
            notes.append(f"Percentiles are among the pairs of a seeded sample of {PERCENTILE_ROWS:,} fitted rows.")
        return notes

    def _graph(self, rows: Positions, neighbours: Positions, distances: Floats) -> "csr_matrix[Any]":
        from scipy.sparse import csr_matrix

        starts = np.searchsorted(rows, np.arange(len(self._rows) + 1))
        return csr_matrix((distances, neighbours, starts), (len(self._rows), len(self._space)), copy=True)

    def __repr__(self) -> str:
        from distal.analysis.wording import aligned

        return "\n".join([aligned(self.table.set_index("row")) if len(self) else "No pairs.", *self.notes])

    def _repr_html_(self) -> str:
        from distal.analysis.wording import marked_up

        return marked_up(self.table.set_index("row").head(20), [f"{len(self):,} pairs.", *self.notes])


@dataclass(frozen=True, eq=False, repr=False)
class Nearest(_NeighbourPairs):
    """Each row's nearest fitted rows. Its length is the number of pairs.

    Attributes
    ----------
    indices : array
        Rows by k: positions among the fitted rows, nearest first and ties by lower position; -1 where none is defined.
    distances : array
        Rows by k; NaN where the index is -1.
    recall : float
        The share of the true neighbours that were found, in a sample that did not steer the search. 1 if it was exact.
    exact : bool
        Whether the search was exact, as it is without `recall`, and wherever that is about as fast.
    """

    indices: Positions
    distances: Floats
    recall: float = 1.0
    exact: bool = True

    @cached_property
    def _pairs(self) -> tuple[Positions, Positions, Floats]:
        found = self.indices >= 0
        return np.nonzero(found)[0], self.indices[found], self.distances[found]

    @cached_property
    def far(self) -> "np.ndarray[Any, np.dtype[np.bool_]]":
        """For each row, whether even its nearest neighbour is past the 10th percentile of the fitted distances.

        A new row is also far if it has a wild value that a bounded measure or a constant column hides.
        """
        far = ~(self._space.percentiles(self.distances[:, 0], strictly=True) <= NEAR_PERCENTILE)
        return far if self._new is None else far | self._space.fences.wild(self._new.source, self._new.matched)

    @property
    def notes(self) -> list[str]:
        """What was assumed of the new rows, which of them have no near neighbour, and what the search may lack."""
        notes = super().notes
        if not self.exact:
            notes.append(f"The search was approximate. In a sample, it found {self.recall:.1%} of the true neighbours.")
        # Among few rows, not even the nearest can be within a low percentile.
        if self._new is None or len(self._space) < 200 / NEAR_PERCENTILE or not (far := np.flatnonzero(self.far)).size:
            return notes
        rows = named("row", far, self._rows.labels)
        return [
            *notes,
            f"{len(far):,} of {len(self.far):,} rows ({rows}) have no near neighbour: even the nearest is past "
            f"percentile {NEAR_PERCENTILE} of the distances between fitted rows, or the row has a wild value.",
        ]

    def graph(self) -> "csr_matrix[Any]":
        """Return rows by fitted rows, holding each row's distances to its neighbours, those of 0 included."""
        return self._graph(*self._pairs)


@dataclass(frozen=True, eq=False, repr=False)
class Within(_NeighbourPairs):
    """The pairs within a radius, once each. Its length is their number.

    Attributes
    ----------
    rows, indices, distances : array
        For each pair: the row's position, the fitted row's position, and their distance.
    """

    rows: Positions
    indices: Positions
    distances: Floats

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def _pairs(self) -> tuple[Positions, Positions, Floats]:
        return by_distance((self.rows, self.indices, self.distances), self._space.source.options)

    def graph(self) -> "csr_matrix[Any]":
        """Return rows by fitted rows, holding the distances within the radius, those of 0 included.

        Among the fitted rows each pair is held both ways.
        """
        if self._new is not None:
            return self._graph(*self._pairs)
        back = np.isin(self.rows, self._space.source.candidates(MAX_MISSING_FOR_NEIGHBOUR))
        rows, neighbours = np.r_[self.indices[back], self.rows], np.r_[self.rows[back], self.indices]
        both_ways = rows, neighbours, np.r_[self.distances[back], self.distances]
        return self._graph(*by_distance(both_ways, self._space.source.options))

    def groups(self) -> Positions:
        """Return a label for each row, shared by the rows that a chain of pairs connects, and numbered from 0.

        A row that lacks over half its columns is no link in a chain: it joins the group of its nearest row.

        Examples
        --------
        >>> import distal
        >>> distal.fit([[0], [9], [1], [2]], "euclidean").within(1).groups()
        array([0, 1, 0, 0])
        """
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        from distal.cluster.partition import by_first_appearance

        if self._new is not None:
            raise DistalError(
                "groups need the pairs among all rows, and these pairs are between new rows and fitted ones. Fit both "
                "tables as one, or place the new rows with `assign`."
            )
        rows, others, n = self.rows, self.indices, len(self._space)
        if len(eligible := self._space.source.candidates(MAX_MISSING_FOR_NEIGHBOUR)) < n:
            loose = np.flatnonzero(~(kept := np.isin(rows, eligible)))
            loose = loose[self.distances[loose].argsort(kind="stable")]
            kept[loose[np.unique(rows[loose], return_index=True)[1]]] = True
            rows, others = rows[kept], others[kept]
        links = coo_array((np.ones(len(rows), bool), (rows, others)), shape=(n, n))
        return by_first_appearance(connected_components(links, directed=False)[1].astype(np.intp))[0]


def _sides(space: MeasuredTable, new: NewRows | None) -> tuple[Source, Positions, Positions]:
    """Return the fitted rows that may be neighbours, their positions, and those of the rest."""
    fitted, eligible = space.source if new is None else new.fitted, space.source.candidates(MAX_MISSING_FOR_NEIGHBOUR)
    if len(eligible) == len(fitted):
        return fitted, eligible, eligible[:0]
    return fitted.take(eligible), eligible, np.delete(np.arange(len(fitted)), eligible)


@contextmanager
def _as_one_table(source: Source) -> Iterator[None]:
    """If a search between two parts of a table fails, repeat it on the whole, whose error counts all the pairs."""
    try:
        yield
    except DistalError:
        source.nearest(1)
        raise


def nearest(space: MeasuredTable, new: NewRows | None, k: int, recall: float | None = None, seed: int = 0) -> Nearest:
    """Find the k nearest fitted rows of each new row, or of each fitted row."""
    pool, eligible, barred = _sides(space, new)
    most = len(pool) - (new is None)
    if not isinstance(k, Integral) or not 1 <= k <= most:
        fix = f"Give a whole number from 1 to {most:,}." if most else "Fit more rows."
        raise DistalError(f"{option('k', k)} is out of range: a row has {most:,} possible neighbours. {fix}")
    graph = neighbour_graph(pool, int(k), recall, seed, None if new is None else new.source)
    indices, distances, share, exact = graph.indices, graph.distances, graph.recall, graph.exact
    if len(barred) and new is None:
        with _as_one_table(space.source):
            theirs = neighbour_graph(pool, int(k), recall, seed, space.source.take(barred))
        order = np.argsort(np.r_[eligible, barred])
        indices, distances = np.r_[indices, theirs.indices][order], np.r_[distances, theirs.distances][order]
        share, exact = share + (theirs.recall - share) * len(barred) / len(order), exact and theirs.exact
    return Nearest(space, new, np.r_[eligible, -1][indices] if len(barred) else indices, distances, share, exact)


def spanning_edges(space: MeasuredTable) -> "pd.DataFrame":
    """Return the edges of a minimum spanning tree, shortest first, each under the earlier of its two rows."""
    import pandas as pd

    from distal.cluster.hierarchy.spanning_tree import spanning_tree
    from distal.cluster.preconditions import check_own_measure, defined

    source = defined(space.source)
    check_own_measure(source, for_a_tree=True)
    pairs, lengths = spanning_tree(source) if len(source) > 1 else (np.empty((0, 2), np.intp), np.empty(0))
    rows, others = np.sort(pairs, axis=1).T
    order, labels = np.lexsort((others, rows, lengths)), space.labels.to_flat_index()
    ends = {"row": labels.take(rows[order]), "neighbour": labels.take(others[order])}
    return pd.DataFrame(ends | {"distance": lengths[order].astype(source.dtype)})


def within(space: MeasuredTable, new: NewRows | None, radius: float) -> Within:
    """Find the pairs of a new row and a fitted row, or of two fitted rows, that are at most `radius` apart."""
    pool, eligible, barred = _sides(space, new)
    radius = checked_threshold("radius", radius, pool)
    rows, indices, distances = pool.within(radius, None if new is None else new.source)
    if len(barred) and new is None:
        with _as_one_table(space.source):
            theirs = pool.within(radius, space.source.take(barred))
        rows = np.r_[eligible[rows], barred[theirs[0]]]
        indices, distances = np.r_[indices, theirs[1]], np.r_[distances, theirs[2]]
    return Within(space, new, rows, eligible[indices] if len(barred) else indices, distances)
