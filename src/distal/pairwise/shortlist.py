"""A row's k nearest so far: a sorted list that vectors shift without branching or, for a large k, a pool.

A pool takes, in any order, the pairs that are within its bar. When it is full it is trimmed to a little over k, which
lowers the bar. That takes constant time for each pair, whatever k is.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from distal.compiler.kernel import Constant, Floats, Ints, kernel
from distal.compiler.vectors import Vector, lane_sum, lanes_below, load, rarely, register_lanes, store

#: The index of a place that no row holds. Every row precedes it.
NO_ROW = (1 << 32) - 1
#: Spare places before the first list and after the last, so that any of them can be read in whole vectors.
MARGIN = 64


def precedes(distance: Any, index: Any, other_distance: Any, other_index: Any) -> Any:
    """The tie rule, for scalars or vectors: by distance, then by position."""
    return (distance < other_distance) | ((distance == other_distance) & (index < other_index))


class ShortlistArrays(NamedTuple):
    """Each row's list or pool. It has `room` places in `distances` and `indices`, after a margin."""

    pooled: Constant[bool]
    k: int
    room: int
    #: A power of two that is no less than `room`, and an odd step that goes round it evenly.
    cycle: int
    leap: int
    distances: Floats
    indices: Ints
    #: For each pool, the places in use, and the distance past which it takes no pair.
    counts: Ints
    bars: Floats

    def bar(self, row: int) -> float:
        """Return the distance past which a row takes no pair."""
        return float(self.bars[row] if self.pooled else self.distances[MARGIN + (row + 1) * self.k - 1])

    def _count_up_to(self, start: int, count: int, distance: float, index: int) -> int:
        """Count the pairs of a pool that do not come after this one."""
        lanes = register_lanes(4)
        found = np.full(lanes, 0, np.int64)
        for at in range(0, count, lanes):
            pairs = load(self.distances, start + at, lanes), load(self.indices, start + at, lanes)
            later = precedes(distance, index, pairs[0], pairs[1])
            found = found + np.astype(~later & lanes_below(count - at, lanes), np.int64)
        return int(lane_sum(found))

    def trim(self, row: int, most: int) -> None:
        """Keep a pool's nearest k at least, and `most` at most.

        This is a bisection whose pivots are the pool's own pairs, taken by leaps so that sorted ones take no longer.
        """
        start, count = MARGIN + row * self.room, self.counts[row]
        too_early, last, kept, turn = (-math.inf, -1), (self.bars[row], NO_ROW), count, 0
        while kept > most and turn < self.cycle:
            at, turn = start + min((turn * self.leap) & (self.cycle - 1), count - 1), turn + 1
            distance, index = self.distances[at], self.indices[at]
            if precedes(too_early[0], too_early[1], distance, index) & precedes(distance, index, last[0], last[1]):
                found = self._count_up_to(start, count, distance, index)
                if found >= self.k:
                    last, kept = (distance, index), found
                else:
                    too_early = distance, index
        kept = 0
        for at in range(start, start + count):
            distance, index = self.distances[at], self.indices[at]
            self.distances[start + kept], self.indices[start + kept] = distance, index
            kept += not precedes(last[0], last[1], distance, index)
        self.counts[row], self.bars[row] = kept, last[0]

    def _shifted(self, at: int, distance: float, index: int, at_head: bool) -> tuple[Vector, Vector]:
        """Return a vector of a sorted list as it is once a pair has been put in."""
        lanes = register_lanes(8)
        own = load(self.distances, at, lanes), load(self.indices, at, lanes)
        before = load(self.distances, at - 1, lanes), load(self.indices, at - 1, lanes)
        moved, shifted = precedes(distance, index, own[0], own[1]), precedes(distance, index, before[0], before[1])
        if at_head:
            shifted = shifted & ~lanes_below(1, lanes)
        distances = np.where(moved, np.where(shifted, before[0], distance), own[0])
        return distances, np.where(moved, np.where(shifted, before[1], index), own[1])

    def _insert(self, start: int, distance: float, index: int) -> None:
        """Put a pair into a sorted list, whose farthest drops out. The list is shifted from its end.

        Masked stores are slow on some processors, so the head is written whole, over part of the vector after it.
        """
        lanes, (head_distances, head_indices) = register_lanes(8), self._shifted(start, distance, index, True)
        for at in range(start + self.k - lanes, start, -lanes):
            distances, indices = self._shifted(at, distance, index, False)
            store(self.distances, at, distances)
            store(self.indices, at, indices)
        if self.k >= lanes:
            store(self.distances, start, head_distances)
            store(self.indices, start, head_indices)
        else:
            store(self.distances, start, head_distances, lanes_below(self.k, lanes))
            store(self.indices, start, head_indices, lanes_below(self.k, lanes))

    def offer(self, row: int, distance: float, index: int, on_lower_bar: Callable[[float], None]) -> None:
        """Let a pair in if it may be among the row's nearest, and pass on the row's bar if that lowers it."""
        start, k = MARGIN + row * (self.room if self.pooled else self.k), self.k
        if not self.pooled:
            if precedes(distance, index, self.distances[start + k - 1], self.indices[start + k - 1]):
                # Read before the vectors are stored, which a scalar load would have to wait for.
                on_lower_bar(max(distance, self.distances[start + k - 2]) if k > 1 else distance)
                self._insert(start, distance, index)
        elif distance <= self.bars[row]:
            count = self.counts[row]
            self.distances[start + count], self.indices[start + count], self.counts[row] = distance, index, count + 1
            if rarely(count + 1 == self.room):
                self.trim(row, k + k // 16)
                on_lower_bar(self.bars[row])


def _ignore(bar: float) -> None:
    pass


@kernel
def offer_lists(lists: ShortlistArrays, first_row: int, indices: Ints, distances: Floats, offset: int) -> None:
    """Offer the rows from `first_row` neighbours that were found among the rows from `offset`, with -1 for none."""
    for row in range(len(indices)):
        for at in range(indices.shape[1]):
            if indices[row, at] >= 0:
                lists.offer(first_row + row, distances[row, at], offset + indices[row, at], _ignore)


@kernel
def trim_pools(lists: ShortlistArrays, rows: range) -> None:
    """Leave just the k nearest at the head of each pool, or as many as there are and then empty places."""
    for row in rows:
        lists.trim(row, lists.k)
        start = MARGIN + row * lists.room
        for at in range(start + lists.counts[row], start + lists.k):
            lists.distances[at], lists.indices[at] = math.inf, NO_ROW
