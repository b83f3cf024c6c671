"""Ranks of rows, and the rank correlations that must look at each pair afresh."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from distal.engine.fitted import Fitted
from distal.engine.source import Floats, Positions
from distal.kernels.loops import Loop


def _sorted(values: Floats) -> tuple[Positions, NDArray[np.bool_]]:
    """Return each row's order, with gaps last, and where in it a value equals the one before."""
    ordered = np.sort(values, axis=1)
    return np.argsort(values, axis=1), ordered[:, 1:] == ordered[:, :-1]


def has_ties(values: Floats) -> bool:
    """Tell whether any row holds a value twice."""
    ordered = np.sort(values, axis=1)
    return bool((ordered[:, 1:] == ordered[:, :-1]).any())


def _runs(tied: NDArray[np.bool_]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return where each sorted value's run of ties starts, and where it stops."""
    n_rows, n_columns = len(tied), tied.shape[1] + 1
    starts, stops = np.zeros((n_rows, n_columns), np.int32), np.full((n_rows, n_columns), n_columns, np.int32)
    places = np.arange(1, n_columns, dtype=np.int32)
    np.maximum.accumulate(np.where(tied, 0, places), axis=1, out=starts[:, 1:])
    stops[:, :-1] = np.minimum.accumulate(np.where(tied, n_columns, places)[:, ::-1], axis=1)[:, ::-1]
    return starts, stops


def _unsorted(order: Positions, values: NDArray[Any]) -> NDArray[Any]:
    result = np.empty(order.shape, values.dtype)
    np.put_along_axis(result, order, values, axis=1)
    return result


def ranks(values: Floats, weights: Floats | None) -> Floats:
    """Return twice the average ranks, up to a constant: the weight below each value, plus that up to and with it."""
    order, tied = _sorted(values)
    if weights is None:
        doubled = np.add(*_runs(tied), dtype=float) if tied.any() else 2.0 * np.arange(values.shape[1]) + 1
    else:
        below = np.pad(np.cumsum(weights[order], axis=1), ((0, 0), (1, 0)))
        doubled = np.add(*(np.take_along_axis(below, ends, axis=1) for ends in _runs(tied)))
    result = _unsorted(order, doubled)
    np.copyto(result, np.nan, where=np.isnan(values))
    return result


class Ordered(NamedTuple):
    """Rows sorted once, so that a pair's shared columns can be ranked without sorting again."""

    #: The columns by rising value, and how many of them are present.
    order: NDArray[np.uint32]
    counts: Positions
    #: By column: where its run of ties starts and stops in that order, and its weight, which is 0 for a gap.
    starts: NDArray[np.uint32]
    stops: NDArray[np.uint32]
    weights: NDArray[np.float64]

    @classmethod
    def of(cls, values: Floats, weights: Floats | None) -> "Ordered":
        """Sort rows."""
        (order, tied), present = _sorted(values), ~np.isnan(values)
        starts, stops = ((_unsorted(order, ends) * present).astype(np.uint32) for ends in _runs(tied))
        return cls(
            order.astype(np.uint32), present.sum(axis=1), starts, stops, present * (1.0 if weights is None else weights)
        )


Arrays = tuple[Any, ...]


@Loop
def _rank_products(x: Arrays, y: Arrays, firsts: Positions, seconds: Positions, out: Floats) -> None:
    """For each pair: the totals of xy, x^2 and y^2 for centred ranks of the shared columns, and their number."""
    n_columns = x[0].shape[1]
    x_below, y_below = np.zeros(n_columns + 1), np.zeros(n_columns + 1)
    for pair in range(len(firsts)):
        i, j = firsts[pair], seconds[pair]
        x_order, x_starts, x_stops, x_weights = x[0][i], x[2][i], x[3][i], x[4][i]
        y_order, y_starts, y_stops, y_weights = y[0][j], y[2][j], y[3][j], y[4][j]
        x_sum = y_sum = 0.0
        for place in range(n_columns):
            x_sum += y_weights[x_order[place]]
            y_sum += x_weights[y_order[place]]
            x_below[place + 1], y_below[place + 1] = x_sum, y_sum
        x_sum, y_sum = x_below[x[1][i]], y_below[y[1][j]]
        xy = xx = yy = 0.0
        shared = 0
        for column in range(n_columns):
            weight = min(x_weights[column], y_weights[column])
            a = x_below[x_starts[column]] + x_below[x_stops[column]] - x_sum
            b = y_below[y_starts[column]] + y_below[y_stops[column]] - y_sum
            xy, xx, yy, shared = xy + a * b * weight, xx + a * a * weight, yy + b * b * weight, shared + (weight > 0)
        out[0, pair], out[1, pair], out[2, pair], out[4, pair] = xy, xx, yy, shared


def _count_pairs(
    order: Any, count: int, stops: Any, other_starts: Any, weights: Any, tree: Any, level: Any
) -> tuple[float, float, float]:
    """Weigh the pairs of columns that differ in one row: all, those that the other reverses, and those that it ties.

    Runs of ties enter a Fenwick tree over the other row's ranks, highest first.
    """
    tree[:], level[:] = 0, 0
    n_columns, start = len(order), 0
    untied = discordant = tied = before = 0.0
    while start < count:
        stop, run = int(stops[order[start]]), 0.0
        for column in order[start:stop]:
            rank, above = int(other_starts[column]), 0.0
            node = n_columns - 1 - rank
            while node > 0:
                above, node = above + tree[node], node & (node - 1)
            run += weights[column]
            discordant, tied = discordant + weights[column] * above, tied + weights[column] * level[rank]
        for column in order[start:stop]:
            level[other_starts[column]] += weights[column]
            node = n_columns - int(other_starts[column])
            while node <= n_columns:
                tree[node] += weights[column]
                node += node & -node
        untied, before, start = untied + run * before, before + run, stop
    return untied, discordant, tied


def _untied(order: Any, count: int, starts: Any, weights: Any) -> float:
    """Weigh the pairs of columns that differ in a row, adding in the same order as `_count_pairs`."""
    untied = before = run = 0.0
    for place in range(count):
        if starts[order[place]] == place:
            untied, before, run = untied + run * before, before + run, 0.0
        run += weights[order[place]]
    return untied + run * before


@Loop
def _sign_products(x: Arrays, y: Arrays, one: float, firsts: Positions, seconds: Positions, out: Floats) -> None:
    """For each pair: the totals of xy, x^2, y^2 and 1 for the signs of shared pairs of columns, and those columns."""
    n_columns = x[0].shape[1]
    tree, level, weights = np.zeros(n_columns + 1), np.zeros(n_columns), np.zeros(n_columns)
    for pair in range(len(firsts)):
        a, i, b, j = x, firsts[pair], y, seconds[pair]
        pairs = before = 0.0
        shared = lead = 0
        for column in range(n_columns):
            weight = weights[column] = min(x[4][i, column], y[4][j, column])
            # A column of weight w stands for w copies, which pair up among themselves too.
            pairs, before = pairs + weight * before + max(0.0, weight * (weight - one) / 2), before + weight
            shared += weight > 0
            if lead == 0:
                lead = int(x[2][i, column]) - int(y[2][j, column])
        # Either way round the same row leads, so that the rounding is the same.
        if lead > 0:
            a, i, b, j = b, j, a, i
        untied, discordant, tied = _count_pairs(a[0][i], a[1][i], a[3][i], b[2][j], weights, tree, level)
        out[0, pair], out[1, pair] = untied - tied - 2 * discordant, untied
        out[2, pair], out[3, pair], out[4, pair] = _untied(b[0][j], b[1][j], b[2][j], weights), pairs, shared


def afresh(fitted: Fitted, x: Ordered, y: Ordered, first: Positions, second: Positions) -> Floats:
    """Return the distances of listed pairs, on the columns that each pair shares."""
    sums, steps = np.zeros((5, len(first))), len(first) * x.order.shape[1]
    if fitted.measure.sees == "signs":
        _sign_products.sized(20 * steps)(tuple(x), tuple(y), float(fitted.unit_weight), first, second, sums)
        distances = fitted.measure.finished_values(*sums[:4])
    else:
        _rank_products.sized(8 * steps)(tuple(x), tuple(y), first, second, sums)
        with np.errstate(all="ignore"):
            r = np.clip(sums[0] / np.sqrt(sums[1] * sums[2]), -1, 1)
        distances = fitted.measure.finished_values(2 - 2 * r, 2 + 2 * r)
    return np.where(sums[4] < fitted.min_overlap, np.nan, distances)
