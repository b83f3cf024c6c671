"""Sums over all pairs of rows, for many permutations at once. Each block of distances is made once and then dropped."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import isfinite
from typing import NamedTuple, TypeVar

import numpy as np

from distal import tuning
from distal.analysis.permutation.shuffles import Shuffles
from distal.compiler.kernel import Constant, Doubles, Floats, Int32s, kernel
from distal.compiler.vectors import Vector, fused, lane_sum, lanes_below, load, local_array, register_lanes, store
from distal.engine.source import Positions, Source, one_table
from distal.engine.sweep import checkpoint, progress, run, spans, thread_count
from distal.errors import DistalError, named, option

T = TypeVar("T")

#: A panel is so many vectors wide and so many rows deep, which is at most 24 kB of the first-level cache.
_VECTORS, _DEPTH = 6, 64
#: The side of a block is a multiple of every panel's width, and at most the second number.
_STEP, _SIDE = 96, 480
#: Permutations in one call of the kernel. Their values for a panel stay in the second-level cache.
_ORDERS = 128
#: Blocks whose sums are held at once.
_BLOCKS = 64
#: A thread's block takes some megabytes. Past so many threads, one is added for each so many rows, as memory grows.
_THREADS, _ROWS_PER_THREAD = 8, 1000


def _add_row(totals: list[Vector], cells: Vector, down: list[Vector], across: Vector, grouped: bool) -> list[Vector]:
    if not grouped:
        return [fused(cells, value, total) for total, value in zip(totals, down, strict=True)]
    if register_lanes(1) == 64:  # AVX-512 adds under a mask. Elsewhere, a blend costs more than masking the cells.
        return [np.where(across == down[0], totals[0] + cells, totals[0])]
    return [totals[0] + np.where(across == down[0], cells, 0.0)]


@kernel
def weigh_pairs(
    block: Floats, upper: bool, down: Floats, across: Floats, sums: Doubles, grouped: Constant[bool]
) -> None:
    """For each permutation p, add to `sums[p]` the sum of block[i, j] * down[p, i] * across[p, j].

    If `grouped`, the term is block[i, j] * across[p, j] where down[p, i] equals across[p, j], and else 0. `upper` says
    that the block is 0 below its diagonal. `across` runs on for a panel past the block.
    """
    lanes, together = register_lanes(block.dtype.itemsize), 1 if grouped else 2
    width, zero = lanes * _VECTORS, np.full(lanes, 0.0, block.dtype)
    panel = local_array(_DEPTH * width, block.dtype)
    for top in range(0, len(block), _DEPTH):
        depth = min(_DEPTH, len(block) - top)
        for left in range(top - top % width if upper else 0, block.shape[1], width):
            for v in range(_VECTORS):
                inside = lanes_below(block.shape[1] - left - v * lanes, lanes)
                for i in range(depth):
                    store(panel, i * width + v * lanes, load(block[top + i], left + v * lanes, lanes, inside))
            for first in range(0, len(sums), together):
                orders = [min(first + k, len(sums) - 1) for k in range(together)]
                totals = [[zero for _ in orders] for _ in range(_VECTORS)]
                groups = [load(across[first], left + v * lanes, lanes) for v in range(_VECTORS)]
                for i in range(depth):
                    values = [np.full(lanes, down[p, top + i], block.dtype) for p in orders]
                    totals = [
                        _add_row(totals[v], load(panel, i * width + v * lanes, lanes), values, groups[v], grouped)
                        for v in range(_VECTORS)
                    ]
                for k, p in enumerate(orders):
                    weighed = zero
                    for v, total in enumerate(totals):
                        weighed = fused(total[k], load(across[p], left + v * lanes, lanes), weighed)
                    if first + k == p:
                        sums[p] += lane_sum(weighed)


@kernel
def deal_values(values: Floats, orders: Int32s, dealt: Floats) -> None:
    """Give the rows their values under each order."""
    for p in range(len(orders)):
        order, line = orders[p], dealt[p]
        for i in range(len(order)):
            line[i] = values[order[i]]


class Weights(NamedTuple):
    """What weighs the pair i, j: if `grouped`, the value that both have or else 0; otherwise the values' product."""

    values: Floats
    grouped: bool = False

    @classmethod
    def within(cls, groups: Positions, weights: Doubles) -> "Weights":
        """Weigh the pairs within each group. The last bits of the weights are changed, to tell the groups apart."""
        return cls(_distinct(weights)[groups], grouped=True)

    def in_float32(self) -> "Weights":
        """Return the weights of groups in half the bits."""
        weights, groups = np.unique(self.values, return_inverse=True)
        return Weights(_distinct(weights.astype(np.float32))[groups], grouped=True)


def _distinct(weights: Floats) -> Floats:
    """Move each positive weight up by as many units in the last place as there are weights below it."""
    bits = weights.view(f"i{weights.itemsize}").copy()
    bits[np.argsort(weights, kind="stable")] += np.arange(len(weights), dtype=bits.dtype)
    return bits.view(weights.dtype)


def permuted_sums(
    source: Source, power: int, weights: Sequence[Weights], shuffles: Shuffles, label: str
) -> tuple[float, Doubles]:
    """Sum a power of the distance over the pairs i < j: plainly, and as orders by weights.

    With nothing but one set of groups, a permutation matters only by being above or below the first, which leaves the
    rows as they are. Its sum is then taken in float32, and again in float64 if the rounding could have decided that.
    """
    n, found = len(source), list[Doubles]()
    groups = len(np.unique(weights[0].values)) if len(weights) == 1 and weights[0].grouped else np.inf
    count = min(shuffles.permutations + 1, shuffles.arrangements)
    screens = groups <= tuning.SCREENED_GROUPS and count * n * n / 2 >= tuning.SCREENED_GROUP_TERMS
    # The roundings of a term: into float32, down a panel, across it, over the lanes, and those of its weight.
    error = (1 + _DEPTH + _VECTORS + 4 + 2 * groups + 2) * 2.0**-24
    with progress(source.options, label, count * n * n / 2) as advance:
        for orders in shuffles.batches():
            if not screens:
                total, sums = _sweep(source, power, [(each, orders) for each in weights], advance)
                found.append(np.column_stack(sums))
                continue
            jobs = [(weights[0].in_float32(), orders), (weights[0], orders[:1])]
            total, (rough, first) = _sweep(source, power, jobs, advance)
            rough[0], observed = first[0], found[0][0, 0] if found else first[0]
            if len(near := 1 + np.flatnonzero(abs(rough[1:] - observed) <= error * observed)):
                rough[near] = _sweep(source, power, [(weights[0], orders[near])], lambda _: None)[1][0]
            found.append(rough[:, None])
    return total, np.concatenate(found)


def _sweep(
    source: Source, power: int, jobs: Sequence[tuple[Weights, Int32s]], advance: Callable[[float], None]
) -> tuple[float, list[Doubles]]:
    """Return the plain sum, and each job's weighted sum under each of its orders."""

    def reduce(rows: range, others: range, block: Doubles) -> Doubles:
        total = block.sum(keepdims=True)[0]
        sums = [_weighed(block, total[0] or 1, rows, others, *job) for job in jobs]
        advance(block.size * len(jobs[0][1]) / (1 + (rows == others)))
        return np.concatenate([total, *sums])

    sums = np.zeros(1 + sum(len(orders) for _, orders in jobs))
    for _, _, part in reduced_blocks(source, power, reduce):
        sums += part
    return float(sums[0]), np.split(sums[1:], np.cumsum([len(orders) for _, orders in jobs[:-1]], dtype=int))


def _weighed(block: Doubles, total: float, rows: range, others: range, weights: Weights, orders: Int32s) -> Doubles:
    values, sums, cells, unit = weights.values, np.zeros(len(orders)), block, 1.0
    if values.dtype == np.float32:
        unit = total / block.size  # which brings any distances into the range of float32
        cells = np.divide(block, unit, out=np.empty(block.shape, np.float32))
    # Lines that were a power of two apart would share their places in the cache.
    lines = min(_ORDERS, len(orders))
    dealt = {side: np.zeros((lines, len(side) + _STEP + 16), values.dtype) for side in {rows, others}}
    for first in range(0, len(orders), _ORDERS):
        checkpoint()
        some = orders[first : first + _ORDERS]
        for side, own in dealt.items():
            deal_values(values, some[:, side.start : side.stop], own)
        weigh_pairs(cells, rows == others, dealt[rows], dealt[others], sums[first : first + _ORDERS], weights.grouped)
    return sums * unit


def reduced_blocks(
    source: Source, power: int, reduce: Callable[[range, range, Doubles], T]
) -> Iterator[tuple[range, range, T]]:
    """Yield the rows, the columns and `reduce` of each block of d ** power above the diagonal, in a fixed order."""
    n = len(source)
    bands = spans(n, min(_SIDE, _STEP * max(2, -(-n // (5 * _STEP)))))
    parts = [source.fetch(np.arange(band.start, band.stop)) for band in bands]
    # The blocks on the diagonal are half the work, so they come last and even out the threads.
    pairs = [(i, j) for j in range(len(bands)) for i in range(j)] + [(i, i) for i in range(len(bands))]

    def task(i: int, j: int) -> tuple[range, range, T]:
        with one_table():
            block = np.triu(parts[i].matrix(), 1) if i == j else parts[j].matrix(parts[i])
        block = block.astype(np.float64, copy=False)
        check_defined(block, lambda at: [bands[i][at[0]], bands[j][at[1]]], source)
        return bands[i], bands[j], reduce(bands[i], bands[j], np.square(block, out=block) if power == 2 else block)

    options = replace(source.options, threads=min(thread_count(source.options), _THREADS + n // _ROWS_PER_THREAD))
    for first in range(0, len(pairs), _BLOCKS):
        yield from run([partial(task, *pair) for pair in pairs[first : first + _BLOCKS]], options)


def check_defined(distances: Floats, rows_at: Callable[[Positions], Sequence[int]], source: Source) -> None:
    """Refuse a distance that is undefined, or so large that the sum of all the squares could overflow."""
    if isfinite((largest := float(distances.max(initial=0)) * len(source)) * largest):
        return
    if len(undefined := np.argwhere(~np.isfinite(distances))):
        raise DistalError(
            f"a test needs every distance, and that of {named('row', rows_at(undefined[0]), source.labels)} is "
            f"undefined. Remove one of them, or give such pairs a distance, as with {option('undefined', 1)}."
        )
    raise DistalError(f"the squared distances are too large for a float. Use {option('scale', 'zscore')}.")
