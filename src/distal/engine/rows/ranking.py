"""The ranks of each row's values, with ties."""

from collections.abc import Callable
from math import isnan, nan
from typing import Any

import numpy as np

from distal import tuning
from distal.compiler.kernel import Int32s, Ints, kernel
from distal.engine.options import Options
from distal.engine.source import Floats, Positions
from distal.engine.sweep import run_spans, spans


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


def sort_rows(values: Floats, options: Options, then: Callable[[slice, Positions, Int32s, Int32s], None]) -> None:
    """Hand on, for blocks of rows, their order with gaps last, and where each value's run of ties starts and stops."""
    n_columns = values.shape[1]

    def part(span: range) -> None:
        for cut in spans(len(span), max(1, tuning.SORTED_CELLS // n_columns)):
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

    sort_rows(values, options, put)
    return result
