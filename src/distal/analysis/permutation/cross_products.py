"""Mantel's sum of first[i, j] * second[order[i], order[j]] over the pairs i < j, for many orders.

Taken pair by pair, each term is a read at a random place. So both matrices are also laid out in float32 panels, 16
columns wide. Under one order, two panels share a square of 16 by 16 terms, and each of its rows is one cache line: of
the first matrix as it stands, and of the second transposed. Sums that rounding could have put on the wrong side of
the observed one are then taken again, pair by pair in float64.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from distal import tuning
from distal.analysis.permutation.shuffles import Shuffles
from distal.compiler.jit import aligned
from distal.compiler.kernel import Doubles, Int32s, Ints, Singles, kernel
from distal.compiler.vectors import (
    fused,
    lane_sum,
    lanes_below,
    load,
    prefetch,
    register_lanes,
    store,
    transposed,
)
from distal.engine.matrices import row_start
from distal.engine.options import Options
from distal.engine.sweep import progress, run, run_kernel, spans

_WIDTH = 16
#: Orders that are taken together, and panels along each side of a task. A task then takes about 10 ms.
_ORDERS, _PANELS = 1024, 12
#: Two panels of up to so many rows stay in the second-level cache. Of longer ones, each row is asked for ahead.
_CACHED_ROWS = 4096
#: Terms in one call of the kernel for float64.
_CALL_TERMS = 1 << 22
#: Running sums, which hide the latency of an addition.
_SUMS = 4
#: The most that float32 can move a sum of two matrices of length 1: both factors, and 64 additions and 6 over lanes.
_ERROR = 72 * 2.0**-24


@kernel
def sum_pair_by_pair(first: Doubles, starts: Ints, second: Doubles, orders: Int32s, rows: range, sums: Doubles) -> None:
    """Add these rows' terms to the sum of each order. `first` is condensed, with (i, j) at starts[i] + j."""
    n = len(second)
    for p in range(len(orders)):
        order, totals = orders[p], [0.0 for _ in range(_SUMS)]
        for i in rows:
            line, start, whole = second[order[i]], starts[i], n - (n - i - 1) % _SUMS
            for j in range(i + 1, whole, _SUMS):
                totals = [totals[k] + first[start + j + k] * line[order[j + k]] for k in range(_SUMS)]
            for j in range(whole, n):
                sums[p] += first[start + j] * line[order[j]]
        for total in totals:
            sums[p] += total


@kernel
def fill_panels(cells: Doubles, starts: Ints, upper: bool, rows: range, panels: Singles) -> None:
    """Copy rows of a matrix that has (i, j) at starts[i] + j; if `upper`, only where j > i. The rest is 0."""
    n = len(starts)
    for panel in range(len(panels)):
        left = panel * _WIDTH
        for i in range(rows.start, min(rows.stop, left + _WIDTH) if upper else rows.stop):
            wanted = lanes_below(n - left if i < n else 0, _WIDTH) & ~lanes_below(i + 1 - left if upper else 0, _WIDTH)
            store(panels[panel], i * _WIDTH, load(cells, starts[min(i, n - 1)] + left, _WIDTH, wanted))


@kernel
def lay_orders(orders: Int32s, span: range, forward: Int32s, back: Int32s) -> None:
    """Lay out these orders and their inverses by panels, as the places of rows within a panel."""
    for p in span:
        order = orders[p]
        for i in range(len(order)):
            forward[i >> 4, p * _WIDTH + (i & 15)] = order[i] * _WIDTH
            back[order[i] >> 4, p * _WIDTH + (order[i] & 15)] = i * _WIDTH


@kernel
def sum_by_panels(
    first: Singles, second: Singles, forward: Int32s, back: Int32s, ours: range, theirs: range, sums: Doubles
) -> None:
    """Add, for each order, the terms that these panels of the first matrix share with those of the second."""
    lanes = register_lanes(4)
    for own in ours:
        # The rows of the first from its diagonal down are 0, so one stands for them all and spares the cache.
        x, empty = first[own], (own * _WIDTH + _WIDTH - 1) * _WIDTH
        for other in theirs:
            y, y_rows, x_rows = second[other], forward[own], back[other]
            following = second[min(other + 1, len(second) - 1)]
            for p in range(len(sums)):
                if len(y) <= _CACHED_ROWS * _WIDTH:
                    for k in list(range(4)):
                        prefetch(following, (4 * p + k) * _WIDTH)
                else:
                    for k in range(min(p + 2, len(sums) - 1) * _WIDTH, min(p + 3, len(sums)) * _WIDTH):
                        prefetch(y, y_rows[k])
                        prefetch(x, min(x_rows[k], empty))
                totals = [np.full(lanes, 0.0, np.float32) for _ in range(2)]
                for i in list(range(0, _WIDTH, lanes)):
                    for j in list(range(0, _WIDTH, lanes)):
                        columns = transposed([load(y, y_rows[p * _WIDTH + i + k] + j, lanes) for k in range(lanes)])
                        for k, column in enumerate(columns):
                            line = load(x, min(x_rows[p * _WIDTH + j + k], empty) + i, lanes)
                            totals = [totals[1], fused(column, line, totals[0])]
                sums[p] += lane_sum(totals[0] + totals[1])


def cross_products(first: Doubles, second: Doubles, shuffles: Shuffles, options: Options) -> Doubles:
    """Return the sum under each order. `first` is condensed and `second` square, and the pairs of each have length 1.

    The first sum is exact, and so is any that is near it. The others are on the right side of it.
    """
    n, count, found = len(second), min(shuffles.permutations + 1, shuffles.arrangements), list[Doubles]()
    starts = row_start(np.arange(n), n)
    exactly = partial(_pair_by_pair, first, starts, second, options)
    if count * len(first) < tuning.SCREENED_MANTEL_TERMS or count < _WIDTH:
        return np.concatenate([exactly(orders) for orders in shuffles.batches()])
    panels = _panels(first, starts, True, options), _panels(second.reshape(-1), np.arange(n) * n, False, options)
    observed = exactly(np.arange(n, dtype=np.int32)[None])[0]
    with progress(options, "Mantel", count * len(panels[0]) ** 2) as advance:
        for batch in shuffles.batches():
            for orders in np.array_split(batch, -(-len(batch) // _ORDERS)):
                found.append(sums := _by_panels(*panels, orders, options, advance))
                near = abs(sums - observed) <= _ERROR
                sums[near] = exactly(orders[near])
    return np.concatenate(found)


def _pair_by_pair(first: Doubles, starts: Ints, second: Doubles, options: Options, orders: Int32s) -> Doubles:
    n = len(second)
    bands = spans(n, max(1, _CALL_TERMS // n))
    sums = np.zeros((len(bands), len(orders)))
    calls = [
        sum_pair_by_pair.bind(first, starts, second, orders[some.start : some.stop], rows, own[some.start : some.stop])
        for rows, own in zip(bands, sums, strict=True)
        for some in spans(len(orders), max(1, _CALL_TERMS // (n * len(rows))))
    ]
    run(calls, options, label="Mantel")
    return sum(sums, np.zeros(len(orders)))


def _panels(cells: Doubles, starts: Ints, upper: bool, options: Options) -> Singles:
    count = -(-len(starts) // _WIDTH)
    panels = aligned(4 * (count * _WIDTH) ** 2).view(np.float32).reshape(count, -1)
    calls = [fill_panels.bind(cells, starts, upper, rows, panels) for rows in spans(count * _WIDTH, 64)]
    run(calls, options)
    return panels


def _by_panels(
    first: Singles, second: Singles, orders: Int32s, options: Options, advance: Callable[[float], None]
) -> Doubles:
    forward, back = np.zeros((2, len(first), len(orders) * _WIDTH), np.int32)
    run_kernel(lambda span: lay_orders.bind(orders, span, forward, back), len(orders), 3 * orders.shape[1], options)

    def task(ours: range, theirs: range) -> Doubles:
        sum_by_panels(first, second, forward, back, ours, theirs, sums := np.zeros(len(orders)))
        advance(len(orders) * len(ours) * len(theirs))
        return sums

    total, sides = np.zeros(len(orders)), spans(len(first), _PANELS)
    for ours in sides:
        total += sum(run([partial(task, ours, theirs) for theirs in sides], options))
    return total
