"""The merges of few clusters, from a square matrix of costs that lies in cache. It grows a small tree, or ends a large.

This is Muellner's generic algorithm (2011), with each search a vector at a time. A cluster's row holds its costs to the
clusters that are no younger, so a merge writes one row and no column.
"""

import math
from typing import NamedTuple

import numpy as np

from distal.cluster.hierarchy.lance_williams import Clusters, Merges, Rule
from distal.compiler.jit import aligned
from distal.compiler.kernel import Constant, Doubles, Floats, Ints, kernel
from distal.compiler.vectors import (
    Vector,
    fused,
    greater,
    lane_min,
    lanes_below,
    lesser,
    load,
    register_lanes,
    store,
    transposed,
)
from distal.engine.machine import require_memory
from distal.engine.options import Options
from distal.engine.sweep import run_kernel

#: Rows that are filled at once, and then mirrored while they are in cache.
_STRIP = 8


def _search_lanes() -> int:
    """Return the costs that are searched at once: four registers hide the wait for a comparison."""
    return 4 * register_lanes(8)


class Square(NamedTuple):
    """The costs between `n` slots, and a value of each other kind for every slot. All are padded to whole vectors."""

    n: int
    costs: Doubles
    #: The number of the merge that formed a cluster, or infinity where there is none.
    age: Doubles
    #: A lower bound on a cluster's least cost. It is exact while the `nearest` one that gave it is unchanged.
    floor: Doubles
    size: Doubles
    height: Doubles
    ward_weight: Doubles
    nearest: Ints


class _Minimum(NamedTuple):
    """The least value so far in each lane, and the slot at which its vector started."""

    values: Vector
    starts: Vector

    def updated(self, values: Vector, start: int) -> "_Minimum":
        return _Minimum(lesser(values, self.values), np.where(values < self.values, start, self.starts))

    def found(self, n: int) -> tuple[float, int]:
        """Return the least of all, and the first slot that has it."""
        least = lane_min(self.values)
        return least, lane_min(np.where(self.values == least, self.starts + np.arange(len(self.starts)), n))


def _no_minimum() -> _Minimum:
    return _Minimum(np.full(_search_lanes(), math.inf, np.float64), np.full(_search_lanes(), 0, np.int64))


@kernel
def fill_square(square: Square, cells: Floats, starts: Ints, scale: float, weighted: bool, strips: range) -> None:
    """Fill strips of rows from condensed distances. With a `scale`, those are multiplied by it and squared."""
    n, costs, lanes = square.n, square.costs, _search_lanes()
    for top in range(strips.start * _STRIP, strips.stop * _STRIP, _STRIP):
        for slot in range(top, min(top + _STRIP, n)):
            minimum = _no_minimum()
            for at in range(top - top % lanes, n, lanes):
                later = lanes_below(n - at, lanes) & ~lanes_below(slot + 1 - at, lanes)
                values = greater(np.astype(load(cells, starts[slot] + at, lanes, later), np.float64), 0.0)
                if scale > 0:
                    values = (values * scale) * (values * scale)
                if weighted:
                    values = values / (load(square.ward_weight, at, lanes) + square.ward_weight[slot])
                values = np.where(later, values, math.inf)
                minimum = minimum.updated(values, at)
                store(costs[slot], at, values, ~lanes_below(top - at, lanes))
            square.floor[slot], square.nearest[slot] = minimum.found(n)
            for above in range(top, slot):
                costs[slot, above] = costs[above, slot]
        for left in range(top + _STRIP, n, _STRIP):
            for row, line in enumerate(transposed([load(costs[top + r], left, _STRIP) for r in range(_STRIP)])):
                store(costs[left + row], top, line)


def _catch_up(square: Square, young: Ints, n_young: int, low: int, high: int) -> int:
    """Give two rows their costs to the younger clusters, and list their union as the youngest in their place."""
    kept, parts = 0, [(part, square.age[part]) for part in (low, high)]
    for at in range(n_young):
        young[kept] = other = young[at]
        kept += (other != low) & (other != high)
        for part, age in parts:
            if square.age[other] > age:
                square.costs[part, other] = square.costs[other, part]
    young[kept] = high
    return kept + 1


def _merge_rows(square: Square, rule: Rule, low: int, high: int, cost: float) -> None:
    """Write the costs of two clusters' union over those of the higher."""
    lanes, size = _search_lanes() // 2, square.size[low] + square.size[high]
    low_share, high_share = rule.shares(square.size[low], square.size[high])
    low_weight, high_weight, weight = square.ward_weight[low], square.ward_weight[high], 0.5 / size
    spread = cost * (low_weight + high_weight) * low_share * high_share
    for at in range(0, square.n, lanes):
        a, b = load(square.costs[low], at, lanes), load(square.costs[high], at, lanes)
        weights = load(square.ward_weight, at, lanes)
        if rule.ward:
            a, b = a * (weights + low_weight), b * (weights + high_weight)
        # Written so, the mean of two equal distances is exactly that distance.
        merged = fused(b - a, high_share, a) if rule.combine == "mean" else rule.combined(a, b)
        if rule.centred:
            merged = greater(merged - spread, 0.0)
        store(square.costs[high], at, merged / (weights + weight) if rule.ward else merged)
    square.costs[high, high], square.size[high] = math.inf, size
    if rule.ward:
        square.ward_weight[high] = weight


@kernel
def merge_square(square: Square, rule: Constant[Rule], young: Ints, merged: Ints, heights: Doubles) -> None:
    """Merge the closest two until one cluster is left, or the rest are infinitely far apart.

    `young` has room for the merged clusters that are still whole, oldest first.
    """
    n, age, lanes = square.n, square.age, _search_lanes()
    count, n_young, height = 0, 0, 0.0
    while count < n - 1:
        minimum = _no_minimum()
        for at in range(0, n, lanes):
            minimum = minimum.updated(load(square.floor, at, lanes), at)
        cost, owner = minimum.found(n)
        if cost == math.inf:
            return
        other = square.nearest[owner]
        if age[other] <= age[owner]:
            low, owner = min(owner, other), max(owner, other)
            n_young = _catch_up(square, young, n_young, low, owner)
            _merge_rows(square, rule, low, owner, cost)
            # Rounding must not put a merge below those before it.
            height = cost if rule.inverts else max(cost, height, square.height[low], square.height[owner])
            merged[count, 0], merged[count, 1], heights[count] = low, owner, height
            count += 1
            age[low], age[owner], square.floor[low] = math.inf, count, math.inf
        minimum, own_age = _no_minimum(), age[owner]
        for at in range(0, n, lanes):
            no_younger = load(age, at, lanes) <= own_age
            minimum = minimum.updated(np.where(no_younger, load(square.costs[owner], at, lanes), math.inf), at)
        square.floor[owner], square.nearest[owner] = minimum.found(n)


def merge_all(clusters: Clusters, options: Options, scale: float = 0) -> Merges:
    """Return all the merges that are left. With a `scale`, the cells are multiplied by it and squared."""
    n, n_strips = len(clusters.size), -(-len(clusters.size) // _STRIP)
    # An odd number of cache lines in a row spreads a column over all of the cache.
    width = n + -n % _search_lanes() + _STRIP
    require_memory(8 * n * width, f"the distances between {n:,} clusters", "Free some memory, or give fewer rows.")
    costs = aligned(8 * n_strips * _STRIP * width).view(np.float64).reshape(-1, width)
    by_slot, (nearest, young) = np.full((5, width), np.inf), np.zeros((2, width), np.intp)
    by_slot[0, :n], by_slot[2:, :n] = 0, (clusters.size, clusters.height, clusters.ward_weight)
    square = Square._make([n, costs, *by_slot, nearest])
    weighted = clusters.rule.ward and (not scale or clusters.size.max() > 1)
    run_kernel(
        lambda strips: fill_square.bind(square, clusters.cells, clusters.starts, scale, weighted, strips),
        n_strips,
        0.3 * _STRIP * n,
        options,
    )
    merged, heights = np.zeros((n - 1, 2), np.intp), np.full(n - 1, np.inf)
    merge_square(square, clusters.rule, young, merged, heights)
    return clusters.leaf[merged], heights
