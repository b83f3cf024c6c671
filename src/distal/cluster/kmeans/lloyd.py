"""One step of Lloyd's iteration over a block of points, and the passes that go before and after.

A step touches only the points whose bounds leave their centre in doubt (Hamerly, 2010). It screens those by float32
dot products, with a centre in each lane. Where the error of that could change the winner, it works out float64
differences, so the labels are those of exact arithmetic on the points.

All work is in the frame (point - origin) * scale, whose numbers are small beside the spread and far from overflow.
"""

import math
from typing import NamedTuple

import numpy as np

from distal import tuning
from distal.compiler.kernel import Constant, Doubles, Floats, Int32s, Ints, Singles, kernel
from distal.compiler.vectors import (
    Vector,
    float32_of,
    float_bits,
    fused,
    greater,
    lane_min,
    lane_sum,
    lanes_below,
    lesser,
    load,
    local_array,
    rarely,
    register_lanes,
    store,
)

#: Covers what float32 loses below its normal range.
_UNDERFLOW = 1e-30


class PointArrays(NamedTuple):
    """Some points as they were given, and how they stand to the latest centres."""

    given: Floats
    #: How much each counts in its cluster's sum. Empty if all count alike.
    weights: Doubles
    origin: Doubles
    scale: float
    #: In the frame: the points in float32, and their squared lengths. With floors, none, and bounds on those.
    rough: Singles
    lengths: Doubles
    #: Each point's cluster, or k for none yet; by at least how much it is nearer that centre than any other; and
    #: roughly its squared distance to it.
    labels: Ints
    margins: Doubles
    squares: Doubles

    def placed(self, row: int, column: int, mask: Vector | None) -> Vector:
        """Return a vector of a point's coordinates in the frame."""
        lanes = register_lanes(8)
        given = np.astype(load(self.given[row], column, lanes, mask), np.float64)
        placed: Vector = (given - load(self.origin, column, lanes, mask)) * self.scale
        return placed

    def squared_distance(self, row: int, centre: Doubles) -> float:
        """Return the squared distance to a centre, in float64."""
        lanes = register_lanes(8)
        offsets, runs, whole = range(0, 4 * lanes, lanes), len(centre) & -4 * lanes, len(centre) & -lanes
        totals = [np.full(lanes, 0.0, np.float64) for _ in offsets]
        for column in range(0, runs, 4 * lanes):
            steps = [self.placed(row, column + at, None) - load(centre, column + at, lanes) for at in offsets]
            totals = [fused(step, step, total) for step, total in zip(steps, totals, strict=True)]
        total = (totals[0] + totals[1]) + (totals[2] + totals[3])
        for column in range(runs, whole, lanes):
            step = self.placed(row, column, None) - load(centre, column, lanes)
            total = fused(step, step, total)
        if whole < len(centre):
            mask = lanes_below(len(centre) - whole, lanes)
            step = self.placed(row, whole, mask) - load(centre, whole, lanes, mask)
            total = fused(step, step, total)
        return float(lane_sum(total))

    def add_to(self, sums: Doubles, row: int, sign: int) -> None:
        """Add a point to a cluster's sum, or take it away."""
        lanes, factor = register_lanes(8), sign * (self.weights[row] if len(self.weights) > 0 else 1.0)
        whole = len(sums) & -lanes
        for column in range(0, whole, lanes):
            store(sums, column, load(sums, column, lanes) + self.placed(row, column, None) * factor)
        if whole < len(sums):
            mask = lanes_below(len(sums) - whole, lanes)
            store(sums, whole, load(sums, whole, lanes, mask) + self.placed(row, whole, mask) * factor, mask)

    def relabel(self, row: int, new: int, sums: Doubles, counts: Ints) -> None:
        """Put a point in a cluster. The clusters' `sums` and `counts` follow, unless they are empty."""
        old, self.labels[row] = self.labels[row], new
        if new != old and len(counts) > 0:
            counts[new] += 1
            self.add_to(sums[new], row, 1)
            if old < len(counts):
                counts[old] -= 1
                self.add_to(sums[old], row, -1)


class CentreArrays(NamedTuple):
    """The centres in the frame, and the same in float32 panels of so many `vectors`, for tiles of so many `rows`."""

    vectors: Constant[int]
    rows: Constant[int]
    values: Doubles
    #: Each panel has -2 c, column by column. The centres that pad the last have an infinite length.
    panels: Singles
    lengths: Singles
    #: 0, 1, 2, ..., and a mask of the bits that those numbers take.
    numbers: Int32s
    number_mask: int
    #: How far x.x + c.c - 2 x.c in float32 can be off, as a share of x.x + c.c.
    error: float
    #: For each label, the most by which the centres' last move can have cut a point's margin.
    loosening: Doubles


@kernel
def round_points(points: PointArrays, rows: range) -> None:
    """Fill in `rough` and `lengths`."""
    lanes, columns = register_lanes(8), len(points.origin)
    whole, mask = columns & -lanes, lanes_below(columns % lanes, lanes)
    for row in rows:
        total = np.full(lanes, 0.0, np.float64)
        for column in range(0, whole, lanes):
            values = points.placed(row, column, None)
            store(points.rough[row], column, values)
            total = fused(values, values, total)
        if whole < columns:
            values = points.placed(row, whole, mask)
            store(points.rough[row], whole, values, mask)
            total = fused(values, values, total)
        points.lengths[row] = lane_sum(total)


@kernel
def square_distances(points: PointArrays, centres: Doubles, rows: range) -> None:
    """Make `squares` exact."""
    for row in rows:
        points.squares[row] = points.squared_distance(row, centres[points.labels[row]])


def _accumulated(totals: list[Vector], column: list[Vector], value: float) -> list[Vector]:
    factor = np.full(len(column[0]), value, np.float32)
    return [fused(centres, factor, total) for centres, total in zip(column, totals, strict=True)]


def _two_least(
    best: tuple[Vector, Vector], totals: list[Vector], numbers: list[Vector], mask: int
) -> tuple[Vector, Vector]:
    first, second = best
    for total, number in zip(totals, numbers, strict=True):
        marked = greater(float_bits(total), 0) & ~mask | number
        first, second = lesser(first, marked), lesser(second, greater(first, marked))
    return first, second


def _screen(points: PointArrays, centres: CentreArrays, rows: list[int], firsts: Int32s, seconds: Int32s) -> None:
    """Write each point's two least lower bounds on its squared distances to the centres.

    They are the bits of a float32, which order as integers do, with the centre's number in the lowest places.
    """
    lanes = register_lanes(4)
    width, most = lanes * centres.vectors, np.full(lanes, 2**31 - 1, np.int32)
    offsets, rough = range(0, width, lanes), [points.rough[row] for row in rows]
    lengths, best = [points.lengths[row] * (1 - centres.error) for row in rows], [(most, most) for _ in rows]
    for panel in range(len(centres.panels)):
        centre_lengths = [load(centres.lengths, panel * width + offset, lanes) for offset in offsets]
        totals = [[centre + length for centre in centre_lengths] for length in lengths]
        for at in range(len(points.origin)):
            column = [load(centres.panels[panel], at * width + offset, lanes) for offset in offsets]
            totals = [_accumulated(sums, column, point[at]) for sums, point in zip(totals, rough, strict=True)]
        numbers = [load(centres.numbers, panel * width + offset, lanes) for offset in offsets]
        best = [_two_least(pair, sums, numbers, centres.number_mask) for pair, sums in zip(best, totals, strict=True)]
    for place, (first, second) in enumerate(best):
        firsts[place] = least = lane_min(first)
        seconds[place] = lane_min(np.where(first == least, second, first))


def _settle(points: PointArrays, centres: CentreArrays, row: int, first: int, second: int) -> int:
    """Return a point's nearest centre, given its two bounds from the screen, and set its margin."""
    nearest = min(first & centres.number_mask, len(centres.values) - 1)
    error = 3 * centres.error * (points.lengths[row] + centres.lengths[nearest]) + _UNDERFLOW
    least, runner_up = float32_of(first | centres.number_mask) + error, float32_of(second & ~centres.number_mask)
    if rarely(not least < runner_up):
        least = runner_up = math.inf
        for centre in range(len(centres.values)):
            squared = points.squared_distance(row, centres.values[centre])
            nearest = centre if squared < least else nearest
            least, runner_up = min(squared, least), min(max(squared, least), runner_up)
    if rarely(least < 8 * error):
        least = points.squared_distance(row, centres.values[nearest])
    points.squares[row], points.margins[row] = least, math.sqrt(runner_up) - math.sqrt(least)
    return nearest


@kernel
def assign_points(points: PointArrays, centres: CentreArrays, sums: Doubles, counts: Ints, rows: range) -> None:
    """Cut each point's margin by its cluster's loosening, and find the nearest centre of those with none left.

    The clusters' `sums` and `counts` follow, unless they are empty.
    """
    room = tuning.KMEANS_CHUNK + centres.rows
    doubtful, firsts, seconds = local_array(room, np.int64), local_array(room, np.int32), local_array(room, np.int32)
    for start in range(rows.start, rows.stop, tuning.KMEANS_CHUNK):
        count = 0
        for row in range(start, min(start + tuning.KMEANS_CHUNK, rows.stop)):
            points.margins[row] = margin = points.margins[row] - centres.loosening[points.labels[row]]
            doubtful[count] = row
            count += not margin > 0
        for spare in range(centres.rows):  # The last tile is filled up with any point.
            doubtful[count + spare] = start
        for at in range(0, count, centres.rows):
            _screen(points, centres, [doubtful[at + r] for r in range(centres.rows)], firsts[at:], seconds[at:])
        for at in range(count):
            row = doubtful[at]
            points.relabel(row, _settle(points, centres, row, firsts[at], seconds[at]), sums, counts)
