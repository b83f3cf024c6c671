"""Neighbours through a tree of boxes, for rows that have few columns or that fill little of their space.

The answers are those of the sweep, bit for bit.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from distal import tuning
from distal.compiler.cpu import host
from distal.compiler.jit import address
from distal.compiler.kernel import Ints
from distal.compiler.vectors import Vector, lane_bits, lane_min, lanes_below, load, local_array, lowest_bit, store
from distal.engine import matrices
from distal.engine.formula_tiles import FormulaTiles, Operand
from distal.engine.rows import routes
from distal.engine.rows.dense import cluster_plan, float_kind
from distal.engine.rows.held import ALL, HeldRows
from distal.engine.search.column_scales import evenly_scaled
from distal.engine.search.compact_order import compact_order
from distal.engine.search.nearest import Groups
from distal.engine.search.reordered import MIXED, ReorderedTiles
from distal.engine.source import Floats, Positions
from distal.engine.sweep import checkpoint
from distal.engine.tiles import Arguments, Sink, as_panels
from distal.pairwise.box_tile import FAN, LEVELS, box_kernel
from distal.pairwise.epilogue import Pairs
from distal.pairwise.plan import Plan, dense_plan, pair_sums
from distal.pairwise.sinks import LimitedSink
from distal.pairwise.tile import PANEL_LIMIT


def _upwards(values: Any, combine: Callable[..., Any]) -> list[Any]:
    """Combine values over the boxes of each level. The root's children come first."""
    levels: list[Any] = []
    while len(values) > FAN or not levels:
        levels.append(values := combine.reduceat(values, np.arange(0, len(values), FAN)))  # type: ignore[attr-defined]
    return levels[::-1]


def _then_boxes(values: Any, levels: list[Any]) -> Any:
    """Follow a value for each row with one for each box, as the kernel numbers them."""
    parts = [as_panels(each, FAN).ravel() for each in (values, *levels)]
    return np.concatenate([*parts, np.zeros(PANEL_LIMIT, values.dtype)])


def search_boxes(
    counts: Ints,
    bounds: Floats,
    measure_leaf: Callable[[int], None],
    bound_children: Callable[[int, int], Vector],
    limits: Callable[[int, int], Vector],
) -> int:
    """Walk the tree for one query, nearest box first, and return how many leaves were measured.

    From the root down, each level has `counts` boxes. A node is known by its level and the number of its first child
    there, and a leaf by that of its first row. `bounds` has room for the children that are left at each level.
    """
    firsts, level, entering, leaves = local_array(LEVELS, np.int64), -1, 0, 0
    while True:
        if entering >= 0 and level == len(counts) - 1:
            measure_leaf(entering)
            leaves += 1
        elif entering >= 0:
            level += 1
            firsts[level], present = entering, lanes_below(counts[level] - entering, FAN)
            store(bounds, level * FAN, np.where(present, bound_children(level, entering), math.inf))
        left = load(bounds, level * FAN, FAN)
        left = np.where(left > limits(level, firsts[level]), math.inf, left)
        least = lane_min(left)
        if least < math.inf:
            child = lowest_bit(lane_bits(left == least))
            store(bounds, level * FAN, np.where(np.astype(np.arange(FAN), np.int32) == child, math.inf, left))
            entering = (firsts[level] + child) * FAN
        elif level > 0:
            level, entering = level - 1, -1
        else:
            return leaves


class _BoxTree:
    """Prepared rows in the order of the leaves, and the boxes around them."""

    def __init__(self, operand: Operand, order: Positions) -> None:
        self.order = order
        self.operand = operand.take(self.order)
        points = self.operand.prepared
        lows, highs = _upwards(points, np.minimum), _upwards(points, np.maximum)
        # Centring has rounded the rows, and a pair that is redone sees them as they were given.
        margin = 4 * np.finfo(points.dtype).eps
        lows, highs = [ends - margin * abs(ends) for ends in lows], [ends + margin * abs(ends) for ends in highs]
        counts = np.array([len(level) for level in lows], np.int64)
        padded = -(-counts // FAN) * FAN
        self.arrays: dict[str, Any] = {
            "y": as_panels(points, FAN),
            "boxes": np.concatenate([as_panels(np.hstack(ends), FAN) for ends in zip(lows, highs, strict=True)]),
            "counts": counts,
            "starts": np.cumsum(padded) - padded,
            "y_names": self.order,
            "y_given": self.operand.given,
        }
        self.numbers = {"levels": len(counts), "box_places": len(points) + -len(points) % FAN, "y_stats_stride": 0}
        if self.operand.stats is not None:
            # The only stat that a bound reads is that of `cluster_plan`, whose largest value gives the least distance.
            stats = np.array(
                [_then_boxes(own, _upwards(own, np.maximum)) for own in self.operand.stats[:, : len(points)]]
            )
            self.arrays["y_stats"], self.numbers["y_stats_stride"] = stats, stats.shape[1]


class BoxTiles(ReorderedTiles):
    """The distances from rows of X, or from a tree's own, to those rows of the tree that may be within limits."""

    def __init__(self, tiles: FormulaTiles, bound: Plan, tree: _BoxTree, x_order: Positions | None) -> None:
        super().__init__(tiles, x_order, tree.order)
        self._plan, self._constants, self._bound, self._tree = tiles.plan, tiles.constants, bound, tree
        self._budget = 1 + tuning.BOX_LEAVES_PER_CALL * 8 // max(8, tree.operand.prepared.shape[1])
        self._x, self.cost = tree.operand if x_order is None else tiles.x.rows(ALL).take(x_order), 1000 / tiles.n_y

    def feed(self, sink: Sink, arguments: Arguments, rows: range, columns: range, pairs: Pairs) -> None:
        # A row's work ranges from one leaf to the whole tree, so the kernel itself decides when to pause for Ctrl-C.
        next_row = np.array([rows.start])
        place = {"next_row": address(next_row), "i_stop": rows.stop, "j_stop": self.n_y, "pairs": pairs}
        while next_row[0] < rows.stop:
            checkpoint()
            self._feed(sink, {**arguments, **place, "budget": self._budget}, rows, columns)

    def _feed(self, sink: Sink, arguments: Arguments, rows: range, columns: range) -> None:
        assert isinstance(sink, LimitedSink)
        arguments.update(self._constants, **self._x.arguments("x"), **self._tree.numbers)
        arguments.update({name: address(array) for name, array in self._tree.arrays.items()})
        self._call(box_kernel(host(), self._plan, self._bound, sink, search_boxes), arguments)

    def _indexed(self, x_groups: Positions, y_groups: Positions) -> Groups:
        ends = zip(_upwards(y_groups, np.minimum), _upwards(y_groups, np.maximum), strict=True)
        return x_groups, _then_boxes(y_groups, [np.where(low == high, low, MIXED) for low, high in ends])


def _crowding(queries: HeldRows, y: HeldRows, x_points: Floats, y_points: Floats, k: int) -> float:
    """Estimate the share of rows that lie, in every column, as near a query as its k-th neighbour is in all."""
    asking = np.arange(tuning.BOX_PROBES) * len(queries) // tuning.BOX_PROBES + len(queries) // (2 * tuning.BOX_PROBES)
    # Storing so few distances takes a kernel that is mostly compiled already, which keeping the nearest would not.
    matrices.rectangle(routes.tiles_for(queries.take(asking), y), found := np.empty((len(asking), len(y)), y.dtype))
    last = np.array([row.argpartition(k)[k] for row in found])
    probes, others = x_points[asking, None], y_points[:: len(y) // 256 + 1]
    reach = np.linalg.norm(probes - y_points[last, None], axis=2)
    return float((np.abs(probes - others).max(axis=2) <= reach).mean())


def box_tiles(x: HeldRows | None, y: HeldRows, k: int = 1) -> BoxTiles | None:
    """Return the search through boxes, if it is valid here and saves time. None for x stands for y's own rows."""
    queries, measure, n_columns = y if x is None else x, y.measure, y.fitted.n_columns
    if (
        len(y) < max(tuning.BOX_ROWS, 8 * k)
        or len(queries) < tuning.INDEXED_QUERIES
        or n_columns > tuning.BOX_COLUMNS
        or not measure.builtin
    ):
        return None
    if not all(isinstance(rows.values, np.ndarray) and not rows.facts.gaps for rows in (queries, y)):
        return None
    # Gower's term grows with a difference too, unless a column is left out where both rows lack a feature.
    if measure.p is None and not measure.geometry and not (measure.divides_by_range and len(pair_sums(measure)) == 1):
        return None
    if not isinstance(tiles := routes.tiles_for(queries, y), FormulaTiles):
        return None
    narrow = n_columns <= tuning.NARROW_COLUMNS and len(y) >= tuning.BOX_ROWS * tuning.BOX_GROWTH**n_columns
    # Boxes part the levels of a few categories, but not those of many, so such rows are always probed.
    narrow &= measure.p is not None or not measure.takes_categories or y.remembers("boxes")
    if not narrow and len(queries) * len(y) * tiles.cost < tuning.BOX_PROBE_NS:
        return None
    bound = dense_plan(measure.unlearned, float_kind(queries, y, False)[0]._replace(form="differences"))
    if bound.suspect is not None:
        return None
    if y.sizes is not None:
        bound = cluster_plan(y, bound._replace(stats=tiles.plan.stats))
    x_rows, y_rows = (side.rows(ALL) for side in (tiles.x, tiles.y))
    if measure.has_undefined_rows and any(np.isnan(operand.prepared[:, 0]).any() for operand in (x_rows, y_rows)):
        return None

    @cache
    def scaled(operand: Operand) -> Floats:
        return evenly_scaled(operand.prepared, y, y_rows.prepared)

    if not narrow and _crowding(queries, y, scaled(x_rows), scaled(y_rows), k) > tuning.BOX_CROWDING:
        return None
    tree = y.remembered("boxes", lambda: _BoxTree(y_rows, compact_order(scaled(y_rows), FAN, y.options)))
    # Queries in a like order meet the same leaves in turn, which stay in cache.
    return BoxTiles(tiles, bound, tree, None if x is None else compact_order(scaled(x_rows), FAN, y.options))
