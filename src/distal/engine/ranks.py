"""Ranks of rows, and the rank correlations that must rank each pair's shared columns afresh."""

from collections.abc import Callable
from math import isnan, nan
from typing import Any, NamedTuple

import numpy as np

from distal.compiler.kernel import Doubles, Int32s, Ints, kernel
from distal.engine.fitted import Fitted
from distal.engine.matrices import STORES
from distal.engine.options import Options
from distal.engine.source import Floats, Positions
from distal.engine.sweep import run_spans, spans
from distal.engine.tiles import Arguments, as_panels, leaves_nan, scratch
from distal.kernels.cpu import host
from distal.kernels.jit import address, addresses
from distal.kernels.ranks import rank_block_kernel, rank_paired_kernel, rank_plan, room_needed

#: Cells that are sorted at once, and stay in cache for the passes that follow.
_BLOCK = 1 << 15


def has_ties(values: Floats) -> bool:
    """Tell whether any row holds a value twice."""
    ordered = np.sort(values, axis=1)
    return bool((ordered[:, 1:] == ordered[:, :-1]).any())


@kernel
def find_ties(values: Floats, order: Ints, starts: Int32s, stops: Int32s) -> None:
    """Given each row's order, set where each value's run of ties starts and stops in it. A gap gets two 0s."""
    columns = values.shape[1]
    for row in range(len(values)):
        for edges, backwards in ((starts[row], False), (stops[row], True)):
            previous, edge = nan, 0
            for step in range(columns):
                place = columns - 1 - step if backwards else step
                column = order[row, place]
                value = values[row, column]
                edge = edge if value == previous else place + backwards
                edges[column], previous = 0 if isnan(value) else edge, value


def _sort(values: Floats, options: Options, then: Callable[[slice, Positions, Int32s, Int32s], None]) -> None:
    """Hand on, for blocks of rows, their order with gaps last, and where each value's run of ties starts and stops."""
    n_columns = values.shape[1]

    def part(span: range) -> None:
        for cut in spans(len(span), max(1, _BLOCK // n_columns)):
            block = np.ascontiguousarray(values[rows := slice(span.start + cut.start, span.start + cut.stop)])
            # With a NaN in sight, NumPy gives up its vector sort.
            order = np.argsort(np.fmin(block, np.inf), axis=1)
            starts, stops = np.empty((2, *block.shape), np.int32)
            find_ties(block, order, starts, stops)
            then(rows, order, starts, stops)

    run_spans(part, len(values), 8 * n_columns, options)


def ranks(values: Floats, weights: Floats | None, options: Options) -> Floats:
    """Return twice the average ranks, up to a constant: the weight below each value, plus that up to and with it."""
    result = np.empty(values.shape)

    def put(rows: slice, order: Positions, starts: Any, stops: Any) -> None:
        gaps = None if stops.all() else stops == 0
        if weights is not None:
            below = np.pad(np.cumsum(weights[order], axis=1), ((0, 0), (1, 0)))
            starts, stops = (np.take_along_axis(below, ends, axis=1) for ends in (starts, stops))
        np.add(starts, stops, out=result[rows], dtype=float)
        if gaps is not None:
            result[rows][gaps] = nan

    _sort(values, options, put)
    return result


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

        _sort(values, options, put)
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


def by_pairs(fitted: Fitted, x: Ordered, y: Ordered, first: Positions, second: Positions) -> Floats:
    """Return the distances of listed pairs, on the columns that each pair shares."""
    out, pairs, weights = np.empty(len(first)), np.array([first, second], np.int64), _weights(fitted)
    places = {"firsts": address(pairs[0]), "seconds": address(pairs[1]), "out": address(out), "stop": len(out)}
    leaves_nan(rank_paired_kernel(host(), rank_plan(fitted.measure)), _arguments(fitted, x, y, weights, 1) | places)
    return out


def by_blocks(
    fitted: Fitted, x: Ordered, y: Ordered, x_panels: Floats, y_panels: Floats
) -> Callable[[Arguments, range, range], bool]:
    """Return the way to write blocks of the same distances."""
    code = rank_block_kernel(host(), rank_plan(fitted.measure), STORES[fitted.dtype.itemsize])
    weights, sizes = _weights(fitted), {"n_x": len(x.order), "n_y": len(y.order)}

    def write(arguments: Arguments, *_: range) -> bool:
        own = _arguments(fitted, x, y, weights, x_panels.shape[2]) | addresses(x_panels=x_panels, y_panels=y_panels)
        return leaves_nan(code, {**arguments, **own, **sizes})

    return write
