"""Whether pruning will pay, and with which cover: foreseen from a few queries against a sample of the rows."""

import math
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from distal import tuning
from distal.engine.formula_tiles import FormulaTiles
from distal.engine.rows import routes
from distal.engine.rows.held import HeldRows
from distal.engine.search.ball_cover import BallCover, Pivots, UnboundedError, is_metric
from distal.engine.search.nearest import Groups
from distal.engine.search.pruning import PrunedTiles, rounds_by_order
from distal.engine.source import Floats, Positions
from distal.engine.tiles import Tiles
from distal.tables.table import is_sparse, row_blocks


class Pruning(NamedTuple):
    """A way to search the rows y for x, or for each other, and about how long it takes on one thread."""

    nanoseconds: float
    x: HeldRows | None
    y: HeldRows
    pivots: Pivots
    oriented: bool

    def tiles(self) -> PrunedTiles:
        """Build the cover, which the rows keep for their next search."""
        y, key = self.y, _key(self.pivots.count)
        # It is built outside of `remembered`, whose lock the threads of its sweep may need.
        built = None if y.remembers(key) else BallCover(y, self.pivots, _leaf_rows(y))
        return PrunedTiles(self.x, y, y.remembered(key, lambda: cast(BallCover, built)), self.oriented)


def _key(n_pivots: int) -> tuple[str, int]:
    return "cover", n_pivots


def _leaf_rows(rows: HeldRows) -> int:
    return max(tuning.LEAF_ROWS, math.isqrt(len(rows)) * 4)


def _stored_cells(tiles: Tiles, rows: HeldRows) -> int:
    """Return the cells of rows that are measured as sparse ones, which each call and each picked row go through."""
    return rows.values.nnz if is_sparse(rows.values) and not isinstance(tiles, FormulaTiles) else 0


def _drawn(count: int, most: int, seed: int) -> Positions:
    return np.sort(np.random.default_rng(seed).choice(count, min(count, most), replace=False))


class _Trial:
    """Some queries, with their limits and their distances to a sample of the rows."""

    def __init__(self, x: HeldRows | None, y: HeldRows, tiles: Tiles, k: int, radius: float, groups: Groups) -> None:
        self._x, self._y, self._tiles, self._groups = x, y, tiles, groups
        self._halved = x is None and not k
        queries = y if x is None else x
        lenient = y.with_options(replace(y.options, undefined=math.nan, progress=False))
        self._asking = _drawn(len(queries), tuning.PRUNING_PROBES, 1)
        self._sampled = _drawn(len(y), tuning.PRUNING_SAMPLE * math.isqrt(len(y)), 2)
        self._probes = queries.take(self._asking).with_options(lenient.options)
        self._sample = lenient.take(self._sampled)
        self._distances = self._sample.matrix(self._probes)
        self._limits = self._kth_distances(lenient, k) if k else np.full(len(self._asking), radius)
        self._oriented = x is None and rounds_by_order(y)

    def _kth_distances(self, rows: HeldRows, k: int) -> Floats:
        finds_itself = self._x is None and self._groups is None
        limits, rank = np.empty(len(self._asking)), k - 1 + finds_itself
        for block in row_blocks((len(limits), len(rows)), 4, tuning.DISTANCES_PER_BLOCK):
            distances = rows.matrix(self._probes.take(np.arange(len(limits))[block]))
            if self._groups is not None:
                distances[self._groups[0][self._asking[block], None] == self._groups[1]] = np.inf
            distances.partition(rank, axis=1)
            limits[block] = distances[:, rank]
        return limits

    def pruning(self, n_pivots: int) -> Pruning:
        """Cover the sample, and count the work that the probes would leave."""
        y, sample, probes = self._y, self._sample, self._probes
        pivots = y.remembered(("pivots", n_pivots), lambda: Pivots(y, n_pivots))
        cover = BallCover(sample, pivots, -(-_leaf_rows(y) * len(sample) // len(y)))
        order, homes, _ = pivots.arrange(probes)
        leaves, groups = cover.leaves, None
        if self._groups is not None:
            x_groups, y_groups = (np.asarray(numbers, np.int64) for numbers in self._groups)
            leaves, groups = cover.with_groups(y_groups[self._sampled[cover.order]]), x_groups[self._asking]
        bounds = cover.bounds(leaves, probes, np.arange(len(probes)), homes[order.argsort()], groups)[0].T
        least = np.minimum.reduceat(self._distances[:, cover.order], cover.edges[:-1], axis=1)
        # A formula of the user's may not have the axioms that it declares.
        if np.isnan(least).any() or ((bounds > pivots.reach(least)) & (bounds < np.inf)).any():
            raise UnboundedError
        needed = bounds <= pivots.reach(self._limits)[:, None]
        rows, visits = (needed @ np.diff(cover.edges)).mean() / len(sample) * len(y), needed.sum(axis=1).mean()
        nanoseconds = self._nanoseconds(n_pivots, len(leaves.pivots), visits, rows)
        return Pruning(nanoseconds, self._x, y, pivots, self._oriented)

    def _nanoseconds(self, n_pivots: int, n_leaves: int, visits: float, rows: float) -> float:
        """Estimate a search in which a query, on average, visits so many leaves with so many rows in all."""
        y, n_x, cost = self._y, self._tiles.n_x, self._tiles.pair_cost
        usual = tuning.PICKED_FORMULA_NS if isinstance(self._tiles, FormulaTiles) else tuning.PICKED_OTHER_NS
        stored = _stored_cells(self._tiles, y)
        call, pick = usual[0] + 2 * stored, usual[1] + tuning.PICKED_OTHER_NS[1] * stored / len(y)
        pick += tuning.PICKED_FORMULA_NS[0] / self._tiles.call_shape(n_x)[0]  # Some tiles take few rows in a call.
        pair = tuning.ORIENTED_PAIR_NS + 8 * cost if self._oriented else cost
        # A band's queries do not all want the same leaves, so it makes more calls than any one of them needs.
        calls = min(n_leaves, 4 * visits) * -(-n_x // tuning.PRUNED_BAND_ROWS)
        search = n_x * (rows * pair + visits * (pick + tuning.PICKED_PAIRS * cost)) + calls * call
        arranged = len(y) * (not y.remembers(_key(n_pivots))) + n_x * (self._x is not None)
        bounding = n_x * (n_pivots * cost + n_leaves * tuning.BOUND_NS) + arranged * (n_pivots * cost + 300)
        return float(search / (1 + self._halved) + bounding)


def pruning(
    x: HeldRows | None, y: HeldRows, *, k: int = 0, radius: float = 0, groups: Groups = None, share: float = 1
) -> Pruning | None:
    """Return the best way to prune a search for the k nearest, or else within a radius, if one is valid and pays.

    None for x stands for y's own rows. The time to beat is a `share` of the full sweep's.
    """
    queries, measure = y if x is None else x, y.measure
    if len(queries) < tuning.INDEXED_QUERIES or len(y) < 16 * (k + 1) or not (is_metric(measure) or measure.size_bound):
        return None
    if queries.facts.gaps or y.facts.gaps or y.sizes is not None or not y.symmetric:
        return None
    tiles = routes.tiles_for(queries, y)
    # How sparse rows are measured depends on which of them are taken, and so does their last bit, unless it is counted.
    if _stored_cells(tiles, y) and not (measure.counts_matches and y.fitted.weights is None and y.dtype == float):
        return None
    to_beat = tiles.sweep_nanoseconds(x is None)
    if to_beat < tuning.PRUNING_TRIAL_NS:
        return None
    n_pivots = min(math.isqrt(len(y)) // 2, tuning.MOST_PIVOTS)
    counts = [n_pivots] * is_metric(measure) + [0] * (measure.size_bound is not None)
    try:
        trial = _Trial(x, y, tiles, k, radius, groups)
        best = min(map(trial.pruning, counts), key=lambda way: way.nanoseconds)
    except UnboundedError:
        return None
    return best if best.nanoseconds < tuning.PRUNED_SHARE * share * to_beat else None
