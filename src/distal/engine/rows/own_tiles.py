"""Blocks of distances from a measure's own tile, which may be far dearer than a formula's."""

from collections.abc import Callable, Iterator, Sequence
from math import nan, sqrt
from typing import Any, TypeVar

import numpy as np

from distal import tuning
from distal.engine.options import Options
from distal.engine.rows.held import HeldRows, Index
from distal.engine.source import Floats, Positions
from distal.engine.sweep import checkpoint, progress, run_spans, thread_count
from distal.engine.tiles import Block, FilledTiles, area
from distal.formulas.measure import OwnTile
from distal.pairwise.epilogue import Pairs
from distal.tables.ragged import Ragged

T = TypeVar("T")


class OwnTiles(FilledTiles):
    """The distances from x to y by `tile`, which gets the measure's options as keywords."""

    _blank = nan

    def __init__(self, x: HeldRows, y: HeldRows, tile: OwnTile, options: Options) -> None:
        self._x, self._y, self._tile, self._params = x, y, tile, y.measure.params
        (x_length, channels), (y_length, _) = _mean_shape(x), _mean_shape(y)
        cost = max(1.0, channels * tile.nanoseconds(sqrt(x_length * y_length), **self._params))
        super().__init__((len(x), len(y)), y.dtype, options, cost, self._by_pairs, self._by_block, repairs=False)

    def call_shape(self, n_rows: int) -> tuple[int, int]:
        # However dear a pair is, the tile needs enough of them to fill its lanes. It hears Ctrl-C by yielding.
        (least_height, least_width), pairs = tuning.OWN_TILE_SHAPE, int(tuning.CALL_NS / self.cost)
        height = max(1, min(n_rows, max(least_height, pairs // (2 * least_width))))
        return height, max(least_width, pairs // height)

    def run(self, task: Callable[[range, range], T], blocks: Sequence[Block]) -> list[T]:
        few = len(blocks) < tuning.OWN_TILE_TASKS * thread_count(self.options)
        if not few or area(blocks) * self._pair_cost < tuning.BRIEF_NS:
            return super().run(task, blocks)
        # These tasks would leave threads idle. Outside a task, `_by_block` shares each block among them instead.
        results = []
        with progress(self.options, "", area(blocks)) as advance:
            for block in blocks:
                results.append(task(*block))
                advance(area([block]))
        return results

    def _by_block(self, rows: range, columns: range, pairs: Pairs, block: Floats) -> None:
        ahead = rows.start - columns.start
        if pairs is not Pairs.ALL and ahead + len(rows) > 0:
            width, skipped = min(len(columns), ahead + len(rows)), np.tri if pairs is Pairs.UPPER else np.eye
            block[:, :width][skipped(len(rows), width, ahead, bool)] = 0

        def fill(part: range) -> None:
            some = rows[part.start : part.stop]
            self._fill_in(
                slice(some.start, some.stop), slice(columns.start, columns.stop), block[part.start : part.stop]
            )

        if thread_count(self.options) > 1:
            run_spans(fill, len(rows), len(columns) * self._pair_cost, self.options)
        else:
            fill(range(len(rows)))

    def _fill_in(self, rows: Index, columns: Index, out: Floats) -> None:
        wanted = np.isnan(out) if self._has_missing_sequences else None
        run_to_end(self._tile.fill(_seen(self._x, rows), _seen(self._y, columns), out, **self._params))
        if wanted is not None:
            out[wanted & np.isnan(self._x.dense(rows) + self._y.dense(columns).T)] = nan

    def _by_pairs(self, first: Positions, second: Positions) -> Floats:
        distances = np.full(len(first), nan, self.dtype)
        if self._tile.paired:
            run_to_end(self._tile.paired(_seen(self._x, first), _seen(self._y, second), distances, **self._params))
            if self._has_missing_sequences:
                distances[np.isnan(self._x.dense(first) + self._y.dense(second))[:, 0]] = nan
            return distances
        order = np.argsort(first, kind="stable")
        for pairs in np.split(order, np.flatnonzero(np.diff(first[order])) + 1) if len(first) else ():
            self._fill_in(first[pairs[:1]], second[pairs], block := np.full((1, len(pairs)), nan, self.dtype))
            distances[pairs] = block[0]
        return distances

    @property
    def _has_missing_sequences(self) -> bool:
        return isinstance(self._y.values, Ragged) and (self._x.facts.gaps or self._y.facts.gaps)


def _seen(rows: HeldRows, index: Index) -> Any:
    """Return some rows as a tile takes them: as `Sequences`, or as an array."""
    return rows.values.sequences[0][index] if isinstance(rows.values, Ragged) else rows.dense(index)


def _mean_shape(rows: HeldRows) -> tuple[float, int]:
    """Return the mean length of a row, and the values at each place in it."""
    if not isinstance(rows.values, Ragged):
        return rows.fitted.n_columns, 1
    items = max((column.items for column in rows.values.sequences.values()), key=len)
    return len(items) / max(1, len(rows)), int(np.prod(items.shape[1:]))


def run_to_end(calls: Iterator[None] | None) -> None:
    """Run a tile to its end if it is a generator, unless the sweep is interrupted first."""
    checkpoint()
    for _ in calls or ():
        checkpoint()
