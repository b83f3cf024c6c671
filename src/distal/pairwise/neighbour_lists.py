"""Each row's nearest so far, in sorted lists to which any thread may offer a pair, any number of times.

A list ends as the nearest of all that it was offered, ties going to the lower position. So the order of the offers, and
with it the number of threads, changes nothing.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from distal.compiler.kernel import Bytes, Flags, Floats, Int32s, Ints, kernel
from distal.compiler.spin_locks import acquire, release
from distal.compiler.vectors import lane_bits, lanes_below, load, prefetch, store
from distal.pairwise.shortlist import precedes

#: A list's length is a multiple of this, and so many spare places come before the first.
LANES = 8
#: The entry of a place that no row holds. It is not new, and every row precedes it.
VACANT = (1 << 31) - 2


class NeighbourLists(NamedTuple):
    """Row r has `length` places in `distances` and `entries`, from `LANES + r * length`."""

    length: int
    distances: Floats
    #: Twice a neighbour's position, plus 1 while it is new.
    entries: Int32s
    #: Each list's last distance, kept apart so that it stays in cache. It only falls, so a stale one does no harm.
    bars: Floats
    locks: Bytes

    def expect(self, row: int) -> None:
        """Ask for a row's list in the cache."""
        start = LANES + row * self.length
        for at in range(start, start + self.length + LANES, 2 * LANES):
            prefetch(self.distances, at)
            prefetch(self.entries, at)
        prefetch(self.bars, row)

    def _holds(self, start: int, entry: int) -> bool:
        found = 0
        for at in range(start, start + self.length, LANES):
            found |= lane_bits((load(self.entries, at, LANES) | 1) == entry)
        return found != 0

    def offer(self, row: int, distance: float, other: int) -> None:
        """List a neighbour as new, unless it is too far or is listed already."""
        start, entry = LANES + row * self.length, 2 * other + 1
        # An entry that is seen while another thread shifts the list has been offered, whatever becomes of it.
        if not distance <= self.bars[row] or self._holds(start, entry):
            return
        acquire(self.locks, row)
        if not self._holds(start, entry):
            last = start + self.length - 1
            if precedes(distance, entry, self.distances[last], self.entries[last]):
                self.bars[row] = max(distance, self.distances[last - 1])
                self._insert(start, distance, entry)
        release(self.locks, row)

    def _insert(self, start: int, distance: float, entry: int) -> None:
        for at in range(start + self.length - LANES, start - LANES, -LANES):
            distances, entries = load(self.distances, at, LANES), load(self.entries, at, LANES)
            before = load(self.distances, at - 1, LANES), load(self.entries, at - 1, LANES)
            moved = precedes(distance, entry, distances, entries)
            shifted = precedes(distance, entry, before[0], before[1]) & ~lanes_below(start + 1 - at, LANES)
            store(self.distances, at, np.where(moved, np.where(shifted, before[0], distance), distances))
            store(self.entries, at, np.where(moved, np.where(shifted, before[1], entry), entries))


def vacant_lists(count: int, length: int, dtype: np.dtype[Any]) -> NeighbourLists:
    """Return empty lists for so many rows."""
    places = LANES + count * length
    distances, entries = np.full(places, math.inf, dtype), np.full(places, VACANT, np.int32)
    return NeighbourLists(length, distances, entries, np.full(count, math.inf, dtype), np.zeros(count, np.int8))


def listed(lists: NeighbourLists, rows: slice | Ints, k: int) -> tuple[Ints, Floats]:
    """Return the positions and distances of some rows' first k neighbours, with -1 and NaN for none."""
    entries = lists.entries[LANES:].reshape(-1, lists.length)[rows, :k]
    distances = lists.distances[LANES:].reshape(-1, lists.length)[rows, :k]
    positions, distances, vacant = np.right_shift(entries, 1, dtype=np.int64), distances.copy(), entries == VACANT
    positions[vacant], distances[vacant] = -1, math.nan
    return positions, distances


@kernel
def merge_found(
    lists: NeighbourLists, rows: Int32s, others: Int32s, found: Ints, distances: Floats, held: Flags
) -> None:
    """Merge into the list of `rows[i]` the sorted neighbours `others[found[i]]` (-1 is none). These are overwritten.

    No other thread may use the lists meanwhile. `held` has a flag for each possible neighbour, all false.
    """
    for i in range(len(rows)):
        lists.expect(rows[min(i + 4, len(rows) - 1)])
        start, count = LANES + rows[i] * lists.length, 0
        _flag(lists, start, held, True)
        for place in range(found.shape[1]):
            if found[i, place] >= 0 and not held[others[found[i, place]]]:
                found[i, count], distances[i, count] = 2 * others[found[i, place]] + 1, distances[i, place]
                count += 1
        _flag(lists, start, held, False)
        # Both run backwards, so that the list can be written in place. What would lie past its end drops out.
        old, end = start + lists.length - 1, start + lists.length
        while count > 0:
            distance, entry, at = distances[i, count - 1], found[i, count - 1], old + count
            if old >= start and precedes(distance, entry, lists.distances[old], lists.entries[old]):
                distance, entry, old = lists.distances[old], lists.entries[old], old - 1
            else:
                count -= 1
            if at < end:
                lists.distances[at], lists.entries[at] = distance, entry
        lists.bars[rows[i]] = lists.distances[end - 1]


def _flag(lists: NeighbourLists, start: int, held: Flags, value: bool) -> None:
    for at in range(start, start + lists.length):
        if lists.entries[at] != VACANT:
            held[lists.entries[at] >> 1] = value
