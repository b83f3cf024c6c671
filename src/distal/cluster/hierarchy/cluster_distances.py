"""Distances between clusters that have no cells and no centres: they are folded from the distances of their rows.

Under complete linkage that is the greatest of those. Under the others it is a weighted mean, and under Ward's a mean of
squares less the spread of each cluster about its centre. Terms are added in the order of the rows, so how a sweep is
cut up changes no bit.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import singledispatch
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np

from distal import tuning
from distal.cluster.hierarchy.lance_williams import Rule
from distal.compiler.kernel import Constant, Doubles, Floats, Ints, kernel
from distal.compiler.vectors import Vector, fused, greater, lanes_below, load, register_lanes, store, transposed
from distal.engine.matrices import STORES, into
from distal.engine.search.nearest import Ceilings, Groups, Neighbours, mutual
from distal.engine.source import Positions, Source
from distal.engine.sweep import checkpoint
from distal.engine.tiled import TiledSource
from distal.engine.tiles import Arguments, FilledTiles, Sink, Tiles, placed, scratch
from distal.pairwise.epilogue import Pairs
from distal.pairwise.tile import PANEL_LIMIT


class Members(NamedTuple):
    """Clusters whose rows lie one after another."""

    #: Where each cluster's rows start, and where the last one's end; and how much each row counts in a mean.
    starts: Ints
    weights: Doubles
    #: For each cluster, the sum of its rows' weights; and its `spread` and `ward_weight`, as `Clusters` has them.
    mass: Doubles
    spread: Doubles
    ward_weight: Doubles

    def rows_of(self, clusters: Positions) -> tuple[Positions, Ints]:
        """Return the rows of these clusters, and where each cluster's start among them."""
        lengths = self.starts[clusters + 1] - self.starts[clusters]
        starts = np.concatenate([[0], np.cumsum(lengths)])
        return np.arange(starts[-1]) + np.repeat(self.starts[clusters] - starts[:-1], lengths), starts

    def runs(self, clusters: range, most: int) -> Iterator[range]:
        """Cut clusters into runs of at most so many rows. A larger cluster is a run of its own."""
        start = clusters.start
        while start < clusters.stop:
            stop = int(self.starts.searchsorted(self.starts[start] + most, side="right")) - 1
            yield range(start, start := min(max(stop, start + 1), clusters.stop))

    def pieces(self, run: range, most: int) -> list[range]:
        """Cut the rows of a run into pieces of at most so many."""
        rows = range(self.starts[run.start], self.starts[run.stop])
        return [rows[at : at + most] for at in range(0, len(rows), most)]


class Piece(NamedTuple):
    """One side of a block of distances: its rows, and the clusters that they belong to."""

    members: Members
    clusters: range
    rows: range

    def places(self, cluster: int) -> range:
        """Return where a cluster's rows are in the block. Past the last cluster there are none."""
        starts, rows, stop = self.members.starts, self.rows, self.clusters.stop
        first, last = max(starts[min(cluster, stop)], rows.start), min(starts[min(cluster + 1, stop)], rows.stop)
        return range(first - rows.start, last - rows.start)


def _added(rule: Rule, total: Vector, distances: Vector, weight: float) -> Vector:
    return fused(distances, weight, total) if rule.combine == "mean" else greater(distances, total)


def _fold_rows(rule: Rule, scale: float, block: Floats, x: Piece, cluster: int, totals: Doubles) -> None:
    """Fold the distances from a cluster's rows to each row of Y."""
    lanes, places, weights = 4 * register_lanes(8), x.places(cluster), x.members.weights[x.rows.start :]
    for at in range(0, len(totals), lanes):
        total = np.full(lanes, 0.0, np.float64)
        for place in places:
            distances = np.astype(load(block[place], at, lanes), np.float64)
            if rule.centred:
                distances = (distances * scale) * (distances * scale)
            total = _added(rule, total, distances, weights[place])
        store(totals, at, total)


def _fold_columns(rule: Rule, turned: Doubles, y: Piece, cluster: int) -> Vector:
    """Fold, for a vector of X's clusters, their totals for the rows of a cluster of Y."""
    lanes = register_lanes(8)
    total = np.full(lanes, 0.0, np.float64)
    for place in y.places(cluster):
        total = _added(rule, total, load(turned, place * lanes, lanes), y.members.weights[y.rows.start + place])
    return total


def _finished(rule: Rule, totals: Vector, x: Members, own: int, y: Members, left: int, mask: Vector) -> Vector:
    """Turn the totals from one cluster to a vector of others into costs."""
    if rule.by_size:
        totals = totals / (load(y.mass, left, len(mask), mask) * x.mass[own])
    if rule.ward:
        totals = greater(0.0, totals - (load(y.spread, left, len(mask), mask) + x.spread[own]))
        totals = totals / (load(y.ward_weight, left, len(mask), mask) + x.ward_weight[own])
    return totals


@kernel
def fold_block(
    rule: Constant[Rule], scale: float, block: Floats, x: Piece, y: Piece, strip: Doubles, turned: Doubles, out: Doubles
) -> None:
    """Add a block of the rows' distances to their clusters' totals in `out`. The last block turns those into costs.

    `strip` has a row for each lane of a register, as long as the block's, and `turned` has room for as many values.
    """
    lanes = register_lanes(8)
    last = x.rows.stop == x.members.starts[x.clusters.stop] and y.rows.stop == y.members.starts[y.clusters.stop]
    for top in range(x.clusters.start, x.clusters.stop, lanes):
        for lane in range(lanes):
            _fold_rows(rule, scale, block, x, top + lane, strip[lane])
        for at in range(0, strip.shape[1], lanes):
            for lane, line in enumerate(transposed([load(strip[r], at, lanes) for r in range(lanes)])):
                store(turned, (at + lane) * lanes, line)
        for left in range(y.clusters.start, y.clusters.stop, lanes):
            mask, at = lanes_below(y.clusters.stop - left, lanes), left - y.clusters.start
            for lane, line in enumerate(transposed([_fold_columns(rule, turned, y, left + r) for r in range(lanes)])):
                if top + lane < x.clusters.stop:
                    row = out[top + lane - x.clusters.start]
                    totals = rule.combined(line, load(row, at, lanes, mask))
                    if last:
                        totals = _finished(rule, totals, x.members, top + lane, y.members, left, mask)
                    store(row, at, totals, mask)


class _FoldedTiles(FilledTiles):
    """The costs between two sets of clusters, from the tiles of their rows."""

    def __init__(self, tiles: Tiles, x: "ClusterDistances", y: "ClusterDistances") -> None:
        super().__init__((len(x), len(y)), y.dtype, tiles.options, np.inf, _unlisted, self._fold, repairs=False)
        self._tiles, self._x, self._y, self._rule, self._scale = tiles, x.members, y.members, y.rule, y.scale
        self.cost = tuning.CALL_NS / tuning.CACHED_VALUES

    @property
    def few_x(self) -> bool:
        # One query may hold most of the rows.
        return True

    def feed(self, sink: Sink, arguments: Arguments, rows: range, columns: range, pairs: Pairs) -> None:
        height, width = tuning.FOLDED_BLOCK
        for down in self._x.runs(rows, height):
            later = range(max(columns.start, down.start + 1), columns.stop) if pairs is Pairs.UPPER else columns
            for across in self._y.runs(later, width):
                self._feed(sink, {**arguments, **placed(down, across, pairs)}, down, across)

    def _fold(self, down: range, across: range, pairs: Pairs, out: Any) -> None:
        tiles, lanes, (height, width) = self._tiles, register_lanes(8), tuning.FOLDED_BLOCK
        for rows, columns in product(self._x.pieces(down, height), self._y.pieces(across, width)):
            checkpoint()
            padded = len(columns) + -len(columns) % (4 * lanes)
            stride = padded + 16  # Rows a power of two apart would share their places in the cache.
            with (
                scratch.lent(2 * lanes * stride, np.dtype(float)) as room,
                scratch.lent(len(rows) * stride + PANEL_LIMIT, tiles.dtype) as memory,
            ):
                block, (strip, turned) = memory[:-PANEL_LIMIT].reshape(-1, stride), room.reshape(2, -1)
                stored = into(block, rows, range(columns.start, columns.start + stride))
                tiles.feed(STORES[tiles.dtype.itemsize], stored, rows, columns, pairs)
                x, y = Piece(self._x, down, rows), Piece(self._y, across, columns)
                fold_block(self._rule, self._scale, block, x, y, strip.reshape(lanes, -1)[:, :padded], turned, out)


def _unlisted(first: Positions, second: Positions) -> Floats:
    raise NotImplementedError("clusters are measured by blocks")


class ClusterDistances(TiledSource):
    """Clusters in the place of rows, with the costs of their merges for distances.

    `rows` are in the order of the clusters. Under Ward's rule their distances are multiplied by `scale`, and squared.
    """

    def __init__(self, rows: TiledSource, members: Members, rule: Rule, scale: float) -> None:
        self.rows, self.members, self.rule, self.scale = rows, members, rule, scale
        self.measure, self.options, self.dtype, self.labels = rows.measure, rows.options, np.dtype(float), None

    def __len__(self) -> int:
        return len(self.members.mass)

    @property
    def values(self) -> Any:
        """The rows' values, which are most of what a copy of these clusters takes."""
        return self.rows.values  # type: ignore[attr-defined]

    def take(self, positions: Positions) -> Self:
        rows, starts = self.members.rows_of(positions := np.asarray(positions, np.intp))
        members = Members(starts, self.members.weights[rows], *(values[positions] for values in self.members[2:]))
        taken = self.rows.take(rows)
        taken.labels = None
        return type(self)(taken, members, self.rule, self.scale)

    def tiles(self, queries: Self) -> Tiles:
        return _FoldedTiles(self.rows.with_options(self.options).tiles(queries.rows), queries, self)

    @contextmanager
    def _sweep(self, queries: Self | None, twice: bool = False) -> Iterator[Tiles]:
        with self.rows.with_options(self.options)._sweep(None if queries is None else queries.rows) as tiles:
            yield _FoldedTiles(tiles, self if queries is None else queries, self)

    def mutual_nearest(
        self, k: int, other: Self, groups: Groups = None, ceilings: Ceilings = None
    ) -> tuple[Neighbours, Neighbours]:
        """Return these clusters' nearest among the other's, and the other's among these."""
        with other._sweep(self) as tiles:
            return mutual(tiles, k, groups, ceilings)

    def settle(self) -> None:
        """Do nothing: the sweep of the rows themselves has chosen the form of their sums."""

    _looks_sorted = False

    def adopt(self, values: Any, labels: Any = None) -> Self:
        raise NotImplementedError("new rows are in no cluster")

    def lacking(self) -> Floats:
        return np.zeros(len(self))

    def points(self) -> None:
        return None

    def _cause(self, queries: Self, query: int, row: int) -> str:
        return self.measure.degenerate


@singledispatch
def swept_like(source: Source, clusters: ClusterDistances) -> Source:
    """Return the clusters as a source whose sweeps run where those of their rows' `source` do."""
    return clusters
