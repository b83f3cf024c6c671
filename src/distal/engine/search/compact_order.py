"""An order of points in which neighbours lie together: that of the leaves of a k-d tree."""

import math
from functools import partial

import numpy as np

from distal import tuning
from distal.compiler.kernel import Doubles, Floats, Ints, kernel
from distal.engine.options import Options
from distal.engine.sweep import run_kernel

#: The points of a run that show which of its columns is widest, at most.
_SAMPLED = 16
#: About the nanoseconds that halving takes for each point.
_HALVING_NS = 6


def compact_order(points: Floats, leaf: int, options: Options) -> Ints:
    """Order finite points so that each aligned run of `leaf`, twice that, four times that and so on is compact."""
    points, n = np.ascontiguousarray(points), len(points)
    order, keys, size = np.arange(n), np.empty(n), leaf << (max(n - 1, 0) // leaf).bit_length()
    while size > leaf:
        # A run that fits in the cache is done to the end in one call.
        last = size // 2 if size * points.shape[1] > tuning.CACHED_VALUES else leaf
        bind = partial(halve_runs.bind, points, order, keys, size, last)
        run_kernel(bind, -(-n // size), _HALVING_NS * size * math.log2(size / last), options)
        size = last
    return order


@kernel
def halve_runs(points: Floats, order: Ints, keys: Doubles, size: int, last: int, runs: range) -> None:
    """Halve these runs of `size` points across their widest columns, and their halves, until they have `last`."""
    begin, end = runs.start * size, min(runs.stop * size, len(order))
    while size > last:
        for start in range(begin, end - size // 2, size):
            stop = min(start + size, end)
            column = _widest(points, order, start, stop)
            for place in range(start, stop):
                keys[place] = points[order[place], column]
            _select(keys, order, start, stop, start + size // 2)
        size //= 2


def _widest(points: Floats, order: Ints, start: int, stop: int) -> int:
    widest, width, step = 0, -1.0, max(2, (stop - start) // _SAMPLED)
    for column in range(points.shape[1]):
        low, high = math.inf, -math.inf
        for place in range(start, stop, step):
            low, high = min(low, points[order[place], column]), max(high, points[order[place], column])
        widest, width = column if high - low > width else widest, max(width, high - low)
    return widest


def _select(keys: Doubles, order: Ints, start: int, stop: int, middle: int) -> None:
    """Move the lowest keys before `middle` (Hoare's quickselect), with the order alongside."""
    draw = 1
    while start < middle < stop:
        draw = (draw * 48271 + stop) & 0x7FFFFFFF  # No order of the input makes such pivots poor.
        count = stop - start
        a, b, c = keys[start + (draw * count >> 31)], keys[start + count // 2], keys[stop - 1]
        pivot = max(min(a, b), min(max(a, b), c))
        split = _partition(keys, order, start, stop, pivot, False)
        if split == start:  # The pivot is the least key, and those equal to it may lie on either side.
            start = max(start + 1, _partition(keys, order, start, stop, pivot, True))
        elif split <= middle:
            start = split
        else:
            stop = split


def _partition(keys: Doubles, order: Ints, start: int, stop: int, pivot: float, or_equal: bool) -> int:
    """Move the keys below the pivot to the front, without a branch, and return where they end."""
    for place in range(start, stop):
        key, point = keys[place], order[place]
        keys[place], order[place] = keys[start], order[start]
        keys[start], order[start] = key, point
        start += key <= pivot if or_equal else key < pivot
    return start
