"""Neighbours under any metric, from just the leaves of a ball cover that could hold them.

A band of queries is bounded against all leaves. Each leaf then meets, in the measure's own tiles, those of the queries
whose limits reach it. So the answers are those of the sweep, bit for bit.
"""

import math
from dataclasses import replace

import numpy as np

from distal import tuning
from distal.compiler.jit import address
from distal.engine.formula_tiles import FormulaTiles
from distal.engine.rows import routes
from distal.engine.rows.held import HeldRows
from distal.engine.search.ball_cover import LANES, BallCover, UnboundedError, picked_rows
from distal.engine.search.nearest import Groups
from distal.engine.search.reordered import ReorderedTiles
from distal.engine.source import Floats, Positions
from distal.engine.sweep import spans, thread_count
from distal.engine.tiles import Arguments, Block, FilledTiles, Sink, Tiles
from distal.pairwise.epilogue import Pairs
from distal.pairwise.picked_sink import PickedSink
from distal.pairwise.sinks import LimitedSink, WithinSink


class PrunedTiles(ReorderedTiles):
    """The distances from the rows x, or from a cover's own, to those rows of the cover that may be within limits.

    If they are `oriented`, each pair is measured from its earlier row, as a sweep of one triangle does. That is for a
    user's formula, whose last bit may depend on the order. An undefined pair raises `UnboundedError`.
    """

    def __init__(self, x: HeldRows | None, y: HeldRows, cover: BallCover, oriented: bool) -> None:
        x_order, self._homes = (None, cover.homes) if x is None else cover.pivots.arrange(x)[:2]
        super().__init__(routes.tiles_for(y if x is None else x, y.with_undefined(math.nan)), x_order, cover.order)
        self._cover, self._leaves, self._oriented, self.cost = cover, cover.leaves, oriented, self._tiles.cost
        self._groups: Positions | None = None
        self._y = cover.rows.with_options(replace(self.options, progress=False))
        self._x = self._y if x is None else picked_rows(x, self._x_order).with_options(self._y.options)
        self._whole = routes.tiles_for(self._x, self._y)

    def _indexed(self, x_groups: Positions, y_groups: Positions) -> Groups:
        self._groups, self._leaves = x_groups, self._cover.with_groups(y_groups)
        return x_groups, y_groups

    def by_rows(self, pairs: Pairs = Pairs.ALL) -> list[Block]:
        return [(rows, range(self.n_y)) for rows in spans(self.n_x, band_rows(self, len(self._leaves.pivots)))]

    def _picked(self, rows: Positions) -> Tiles:
        """Return the distances from some of the queries."""

        def from_earlier(first: Positions, second: Positions) -> Floats:
            ends = self._x_order[rows[first]], self._y_order[second]
            return self._tiles.paired(np.minimum(*ends), np.maximum(*ends))

        if self._oriented:
            return FilledTiles((len(rows), self.n_y), self.dtype, self._y.options, self.cost, from_earlier)
        if isinstance(self._whole, FormulaTiles):
            return self._whole.picked(rows)
        return routes.tiles_for(picked_rows(self._x, rows), self._y)

    def _measure(self, sink: Sink, arguments: Arguments, queries: Positions, leaf: int) -> None:
        tiles, columns = self._picked(queries), range(*self._cover.edges[leaf : leaf + 2])
        tiles.feed(sink, {**arguments, "picked": address(queries)}, range(len(queries)), columns, Pairs.ALL)
        if tiles.undefined:
            raise UnboundedError

    def feed(self, sink: Sink, arguments: Arguments, rows: range, columns: range, pairs: Pairs) -> None:
        self._feed(sink, {**arguments, "y_names": address(self._y_order), "picked_pairs": pairs}, rows, columns)

    def _feed(self, sink: Sink, arguments: Arguments, rows: range, columns: range) -> None:
        assert isinstance(sink, LimitedSink)
        cover, band, picking = self._cover, np.arange(rows.start, rows.stop), PickedSink(sink)
        bounds, likeliest = cover.bounds(self._leaves, self._x, band, self._homes, self._groups)
        if isinstance(sink, WithinSink):
            reach, upper = cover.pivots.reach(arguments["radius"]), arguments["picked_pairs"] is Pairs.UPPER
            for leaf in np.flatnonzero(bounds.min(axis=1) <= reach):
                earlier = max(0, cover.edges[leaf + 1] - rows.start) if upper else None
                if len(places := np.flatnonzero(bounds[leaf, :earlier] <= reach)):
                    self._measure(picking, arguments, band[places], int(leaf))
            return
        # Its likeliest leaf gives each query a limit. The others follow, the nearest to the band first, and lower it.
        for leaf in np.unique(likeliest):
            self._measure(picking, arguments, band[likeliest == leaf], leaf)
        bounds[likeliest, band - rows.start] = np.inf
        reach = cover.pivots.reach(arguments["ceilings"](band))
        wanted = np.flatnonzero((bounds <= reach).any(axis=1))
        sample = bounds[wanted, :: 1 + len(band) // 32]
        for leaf in wanted[np.where(sample < np.inf, sample, 0).sum(axis=1).argsort()]:
            if len(places := np.flatnonzero(bounds[leaf] <= reach)):
                self._measure(picking, arguments, band[places], leaf)
                reach[places] = cover.pivots.reach(arguments["ceilings"](band[places]))


def rounds_by_order(rows: HeldRows) -> bool:
    """Tell from a sample whether a user's symmetric formula gives other last bits the other way round."""
    if rows.measure.builtin or not rows.symmetric:
        return False
    some = rows.take(np.arange(0, len(rows), 1 + len(rows) // 200)).with_undefined(0)
    square = some.matrix(some)
    return not np.array_equal(square, square.T)


def band_rows(tiles: Tiles, n_leaves: int) -> int:
    """Return how many queries are bounded at once."""
    # Each band makes a call for each leaf that it reaches, and the Python of those calls is shared by no other thread.
    repaid = tiles.sweep_nanoseconds(False) / (n_leaves * tuning.PRUNED_BANDS_PER_THREAD * tuning.UNPRUNED_CALL_NS)
    threads = min(thread_count(tiles.options), max(2, int(repaid)))
    share = tiles.n_x if threads == 1 else -(-tiles.n_x // (tuning.PRUNED_BANDS_PER_THREAD * threads))
    return max(LANES, min(share, tuning.PRUNED_BAND_ROWS, tuning.PRUNED_BOUNDS // n_leaves))
