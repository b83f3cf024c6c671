"""Kruskal's (1964) stress and its gradient.

Stress is the root of sum (d - f)^2 / sum d^2, where d are the distances in the map, and f the closest sequence that
never falls as the given distances rise. Tied distances may come in any order (his primary approach), so before each
fit they are put in the order of d.
"""

import math
from typing import NamedTuple

from distal.compiler.kernel import Constant, Doubles, Int32s, Ints
from distal.compiler.vectors import lane_sum, lanes_below, load, rarely

#: A pair of rows is one number: the first row times 2 to this power, plus the second.
ROW_BITS = 15
#: More tied pairs than this are dealt into buckets before they are sorted.
_FEW = 24
#: The pairs that are pooled outright for a rough fit.
STRETCH = 16


class Runs(NamedTuple):
    """Runs of pairs that share a fitted value: each one's sum of distances, and where it stops. They count from 1."""

    sums: Doubles
    stops: Int32s

    def mean(self, run: int) -> float:
        """Return a run's fitted value."""
        return float(self.sums[run] / (self.stops[run] - self.stops[run - 1]))

    def pooled(self, count: int, total: float, stop: int) -> int:
        """Add a run after so many, pool it with those whose means are no lower, and return how many there are now."""
        sums, stops = self.sums, self.stops
        while count > 0 and sums[count] * (stop - stops[count]) >= total * (stops[count] - stops[count - 1]):
            total, count = total + sums[count], count - 1
        sums[count + 1], stops[count + 1] = total, stop
        return count + 1


class RankedPairs(NamedTuple):
    """All pairs of rows in the order of their given distances, and room to work on them."""

    axes: Constant[int]
    rows: Int32s
    #: Where each run of two or more tied pairs starts and stops.
    ties: Ints
    #: The distances in the map.
    apart: Doubles
    #: The fit, and the fit to whole stretches. Sorting borrows the first.
    runs: Runs
    rough: Runs
    #: As long as the longest tie.
    spare: Int32s

    def ends(self, pair: int) -> tuple[int, int]:
        """Return where the coordinates of a pair's two rows start."""
        rows = int(self.rows[pair])
        return (rows >> ROW_BITS) * self.axes, (rows & ((1 << ROW_BITS) - 1)) * self.axes


def _shell_sort(pairs: RankedPairs, start: int, stop: int) -> None:
    apart, rows, gap = pairs.apart, pairs.rows, 1
    while gap * _FEW < stop - start:
        gap = 3 * gap + 1
    while gap > 0:
        for pair in range(start + gap, stop):
            distance, own, place = apart[pair], rows[pair], pair
            while place >= start + gap and apart[place - gap] > distance:
                apart[place], rows[place] = apart[place - gap], rows[place - gap]
                place -= gap
            apart[place], rows[place] = distance, own
        gap //= 3


def _sort_tie(pairs: RankedPairs, start: int, stop: int) -> None:
    """Sort tied pairs by their distances in the map. Those are spread smoothly, so buckets leave little to do."""
    apart, places, count, low, high = pairs.apart, pairs.runs.stops, (stop - start) // 2, math.inf, 0.0
    if stop - start <= _FEW:
        _shell_sort(pairs, start, stop)
        return
    for pair in range(start, stop):
        low, high = min(low, apart[pair]), max(high, apart[pair])
        pairs.runs.sums[pair - start], pairs.spare[pair - start] = apart[pair], pairs.rows[pair]
    if not 1e-200 < high - low < math.inf:
        return
    scale = (count - 1) / (high - low)
    for bucket in range(count + 1):
        places[bucket] = start if bucket == 0 else 0
    for pair in range(start, stop):
        places[int((apart[pair] - low) * scale) + 1] += 1
    for bucket in range(count):
        places[bucket + 1] += places[bucket]
    for pair in range(stop - start):
        bucket = int((pairs.runs.sums[pair] - low) * scale)
        apart[places[bucket]], pairs.rows[places[bucket]] = pairs.runs.sums[pair], pairs.spare[pair]
        places[bucket] += 1
    for bucket in range(count):
        _shell_sort(pairs, start, places[bucket])
        start = int(places[bucket])


def _pool_violators(pairs: RankedPairs) -> int:
    """Fit a sequence that never falls, and return how many runs of one value it has.

    The fit is the slope of the convex hull under the running sum, and only a point below the hull of a few of the
    points can be a corner of it. So whole stretches are pooled first, which spares most of the hard comparisons.
    """
    apart, rough, count, runs = pairs.apart, pairs.rough, 0, 0
    for start in range(0, len(apart), STRETCH):
        total = lane_sum(load(apart, start, STRETCH, lanes_below(len(apart) - start, STRETCH)))
        count = rough.pooled(count, total, min(start + STRETCH, len(apart)))
    pairs.runs.stops[0] = 0
    for run in range(1, count + 1):
        mean, excess, total, last = rough.mean(run), 0.0, 0.0, rough.stops[run] - 1
        for pair in range(rough.stops[run - 1], last):
            excess, total = excess + (apart[pair] - mean), total + apart[pair]
            if rarely(excess < 0):
                runs, total = pairs.runs.pooled(runs, total, pair + 1), 0.0
        runs = pairs.runs.pooled(runs, total + apart[last], last + 1)
    return runs


def squared_stress(pairs: RankedPairs, points: Doubles, gradient: Doubles) -> float:
    """Return the square of the stress of centred points, which are laid end to end, and fill in its gradient."""
    squares, misfit = 0.0, 0.0
    for pair in range(len(pairs.rows)):
        first, second = pairs.ends(pair)
        square = 0.0
        for step in [points[first + axis] - points[second + axis] for axis in list(range(pairs.axes))]:
            square += step * step
        pairs.apart[pair], squares = math.sqrt(square), squares + square
    for place in range(len(points)):
        gradient[place] = 0.0
    if not 0 < squares < math.inf:
        return math.inf
    for tie in range(len(pairs.ties)):
        _sort_tie(pairs, pairs.ties[tie, 0], pairs.ties[tie, 1])
    for run in range(1, _pool_violators(pairs) + 1):
        fitted = pairs.runs.mean(run)
        for pair in range(pairs.runs.stops[run - 1], pairs.runs.stops[run]):
            first, second = pairs.ends(pair)
            excess = pairs.apart[pair] - fitted
            misfit += excess * excess
            pull = excess / max(pairs.apart[pair], 1e-100)
            for axis in list(range(pairs.axes)):
                force = pull * (points[first + axis] - points[second + axis])
                gradient[first + axis] += force
                gradient[second + axis] -= force
    # The gradient of the sum of squares is 2n times the centred points.
    shrink = misfit / squares * (len(points) // pairs.axes)
    for place in range(len(points)):
        gradient[place] = (gradient[place] - shrink * points[place]) * (2 / squares)
    return misfit / squares
