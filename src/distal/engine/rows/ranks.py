"""Rank correlations over the columns that each pair shares, which must be ranked again for each pair."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from distal import tuning
from distal.compiler.cpu import host
from distal.compiler.jit import address, addresses
from distal.compiler.kernel import Doubles, Int32s, Ints
from distal.engine.matrices import STORES, WrittenTiles
from distal.engine.options import Options
from distal.engine.rows.dense import repaired
from distal.engine.rows.fitted import Fitted
from distal.engine.rows.held import ALL, HeldRows
from distal.engine.rows.ranking import sort_rows
from distal.engine.source import Floats, Positions
from distal.engine.tiles import Arguments, FilledTiles, Listed, Tiles, as_panels, leaves_nan, scratch
from distal.pairwise.rank_tile import rank_block_kernel, rank_paired_kernel, rank_plan, room_needed


class Ordered(NamedTuple):
    """Rows sorted once, so that a pair's shared columns can be ranked without sorting again."""

    #: The columns by rising value, and how many of them are present.
    order: Int32s
    counts: Ints
    #: By column: where its run of ties starts and stops in that order, and its weight. A gap spans all, and weighs 0.
    starts: Int32s
    stops: Int32s
    weights: Doubles

    @classmethod
    def of(cls, values: Floats, weights: Floats | None, options: Options) -> "Ordered":
        """Sort rows."""
        places = np.empty((3, *values.shape), np.int32)

        def put(rows: slice, *found: Any) -> None:
            for held, part in zip(places, found, strict=True):
                held[rows] = part

        sort_rows(values, options, put)
        (order, starts, stops), present = places, places[2] > 0
        counts = present.sum(axis=1)
        np.copyto(stops, counts[:, None], "unsafe", ~present)
        return cls(order, counts, starts, stops, present * (1.0 if weights is None else weights))

    def panels(self) -> Floats:
        """Return the weights as panels of a vector of rows."""
        return as_panels(self.weights, host().vector_bytes // 8)


def _sides(x: Ordered, y: Ordered) -> Arguments:
    return {
        f"{side}_{name}": address(array)
        for side, rows in zip("xy", (x, y), strict=True)
        for name, array in rows._asdict().items()
    }


def _arguments(fitted: Fitted, x: Ordered, y: Ordered, weights: Floats, lanes: int) -> Arguments:
    arguments = _sides(x, y) | {"columns": fitted.n_columns, "min_overlap": fitted.min_overlap}
    arguments |= {"weights": address(weights), "weighted": fitted.weights is not None}
    return {**arguments, "room": scratch.room(room_needed(fitted.n_columns, lanes))}


def _weights(fitted: Fitted) -> Floats:
    return np.ones(fitted.n_columns) if fitted.weights is None else fitted.weights


def _ordered(rows: HeldRows) -> Ordered:
    return rows.remembered("order", lambda: Ordered.of(rows.dense(ALL), rows.fitted.weights, rows.options))


def on_ordered(x: HeldRows, y: HeldRows, measure: Callable[[Fitted, Ordered, Ordered, Ints, Ints], Floats]) -> Listed:
    """Return the way to the distances of listed pairs, given one that takes sorted rows."""

    def ordered(rows: HeldRows, positions: Positions) -> tuple[Ordered, Ints]:
        if isinstance(rows.values, np.ndarray):
            return _ordered(rows), np.ascontiguousarray(positions, np.int64)
        distinct, places = np.unique(positions, return_inverse=True)
        return Ordered.of(rows.dense(distinct), rows.fitted.weights, y.options), places

    def listed(first: Positions, second: Positions) -> Floats:
        (xs, first), (ys, second) = ordered(x, first), ordered(y, second)
        return measure(y.fitted, xs, ys, first, second)

    return listed


def _by_pairs(fitted: Fitted, x: Ordered, y: Ordered, first: Ints, second: Ints) -> Floats:
    out, weights = np.empty(len(first)), _weights(fitted)
    places = addresses(firsts=first, seconds=second, out=out) | {"stop": len(out)}
    leaves_nan(rank_paired_kernel(host(), rank_plan(fitted.measure)), _arguments(fitted, x, y, weights, 1) | places)
    return out


def rank_tiles(x: HeldRows, y: HeldRows) -> Tiles | None:
    """The route for Spearman's correlation on rows with gaps."""
    if y.measure.sees != "ranks" or not (x.facts.gaps or y.facts.gaps):
        return None
    fitted, job, listed = y.fitted, ((len(x), len(y)), y.dtype, y.options), on_ordered(x, y, _by_pairs)
    # Where nearly all rows are complete, they keep the dense tile, in which a gap gives NaN.
    if sum((rows.lacking() > 0).sum() / max(1, len(rows)) for rows in (x, y)) < tuning.RERANKED_SHARE:
        return repaired(x, y, listed, 0.3 * fitted.n_columns)
    if not all(isinstance(rows.values, np.ndarray) for rows in (x, y)):
        return FilledTiles(*job, 3 * fitted.n_columns, listed)
    x_panels, y_panels = (rows.remembered("panels", _ordered(rows).panels) for rows in (x, y))
    code, weights = rank_block_kernel(host(), rank_plan(fitted.measure), STORES[y.dtype.itemsize]), _weights(fitted)

    def write(arguments: Arguments, *_: range) -> bool:
        own = _arguments(fitted, _ordered(x), _ordered(y), weights, x_panels.shape[2]) | {"n_x": len(x), "n_y": len(y)}
        return leaves_nan(code, {**arguments, **own, **addresses(x_panels=x_panels, y_panels=y_panels)})

    return WrittenTiles(*job, 0.4 * fitted.n_columns, listed, write, repairs=False)
