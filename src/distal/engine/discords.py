"""Kendall's counts for listed pairs, in a tree: for rows with weights, or too wide to hold their signs as bits."""

from typing import Any

import numpy as np

from distal.engine.fitted import Fitted
from distal.engine.ranks import Ordered
from distal.engine.source import Floats, Positions
from distal.kernels.loops import Loop

Arrays = tuple[Any, ...]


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


def by_discords(fitted: Fitted, x: Ordered, y: Ordered, first: Positions, second: Positions) -> Floats:
    """Return the distances of listed pairs, on the columns that each pair shares."""
    sums, steps = np.zeros((5, len(first))), 20 * len(first) * x.order.shape[1]
    _sign_products.sized(steps)(tuple(x), tuple(y), float(fitted.unit_weight), first, second, sums)
    return np.where(sums[4] < fitted.min_overlap, np.nan, fitted.measure.finished_values(*sums[:4]))
