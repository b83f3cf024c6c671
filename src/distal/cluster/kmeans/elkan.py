"""One step of Lloyd's iteration where points are wide and centres many, so that most distances are worth avoiding.

Each point has a ceiling on its distance to its own centre, and a floor under that to every other (Elkan, 2003). Only
centres whose floors are under the ceiling are measured, in float32. If they are many, all the point's floors are first
renewed from rows rounded to bytes: where those are b apart, with errors of lengths e and f, the distance is at least
b - e - f. Float64 settles what float32 cannot, so the labels are those of `lloyd`.

A floor is stored with its centre's `drift` added, so it sinks as that moves without being rewritten.
"""

import math
from typing import NamedTuple

import numpy as np

from distal import tuning
from distal.cluster.kmeans.lloyd import PointArrays
from distal.compiler.byte_sums import byte_sums, widened_sums
from distal.compiler.kernel import Constant, Doubles, Floats, Int32s, Ints, Singles, kernel
from distal.compiler.vectors import (
    Vector,
    fused,
    greater,
    lane_bits,
    lane_min,
    lane_sum,
    lanes_below,
    lesser,
    load,
    local_array,
    lowest_bit,
    prefetch,
    rarely,
    register_lanes,
    reinterpreted,
    store,
)
from distal.engine.search.byte_rows import ByteRows
from distal.pairwise.tile import NARROW_SUM_WORDS

#: The vectors of centres in a panel, and the vectors of columns that a distance sums side by side.
PANEL_VECTORS, SUMMED_VECTORS = 2, 4
#: A factor that outweighs a few roundings in float32; and a distance that covers what underflows in it.
ROUNDED_DOWN, _UNDERFLOW = 1 - 2.0**-20, 1e-15


class BytePoints(NamedTuple):
    """What a block holds in the place of `PointArrays.rough`. Its `margins` are then the ceilings."""

    #: The points less the origin, in their own unit; and the origin in their own type.
    rounded: ByteRows
    origin: Floats
    #: A row for each point if they outlast the step, and else for each in a chunk. The own centre's is infinite.
    lasting: bool
    floors: Singles
    #: Room for one point in the frame, padded like the centres, and for its candidates.
    point: Singles
    candidates: Ints


class ByteCentres(NamedTuple):
    """The centres in the frame: as they are, in float32 padded with zeros, and in panels of bytes."""

    #: The points in a tile.
    rows: Constant[int]
    values: Doubles
    rough: Singles
    panels: Int32s
    #: Of each rounded centre: -2 times its step, its squared length, and its error's length. Padding is endless.
    steps: Singles
    squares: Singles
    errors: Singles
    #: At least how far each has moved: at the last step, which is 0 for label k; and in all.
    shifts: Doubles
    drift: Singles


def _added(sums: list[Vector], column: list[Vector], word: int, narrow: bool) -> list[Vector]:
    words = np.full(len(column[0]), word, np.int32)
    return [byte_sums(total, words, centres, narrow) for total, centres in zip(sums, column, strict=True)]


def _widened(totals: list[Vector], sums: list[Vector], narrow: bool) -> list[Vector]:
    return [total + widened_sums(part, narrow) for total, part in zip(totals, sums, strict=True)]


def _products(rounded: ByteRows, panel: Int32s, rows: list[int]) -> list[list[Vector]]:
    """Return the products of the levels of some points with those of a panel's centres."""
    lanes, narrow = register_lanes(4), rounded.narrow
    width, words = lanes * PANEL_VECTORS, [reinterpreted(rounded.levels[row], np.int32) for row in rows]
    offsets, count = range(0, width, lanes), len(words[0])
    excess = [0 if narrow else 128 * int(rounded.totals[row]) for row in rows]
    totals = [[np.full(lanes, -each, np.int32) for _ in offsets] for each in excess]
    for block in range(0, count, NARROW_SUM_WORDS):
        sums = [[np.full(lanes, 0, np.int32) for _ in offsets] for _ in rows]
        for at in range(block, min(block + NARROW_SUM_WORDS, count)):
            column = [load(panel, at * width + offset, lanes) for offset in offsets]
            sums = [_added(own, column, point[at], narrow) for own, point in zip(sums, words, strict=True)]
        totals = [_widened(total, own, narrow) for total, own in zip(totals, sums, strict=True)]
    return totals


def _renew_floors(held: BytePoints, scale: float, centres: ByteCentres, rows: Ints, count: int, first: int) -> None:
    """Work out all the floors of some points. `first` is the point that has the first row of `floors`."""
    lanes, rounded, terms = (
        register_lanes(4),
        held.rounded,
        local_array(3 * tuning.KMEANS_FLOORED_CHUNK, np.float32),
    )
    for at in range(count):
        row = rows[at]
        terms[3 * at], terms[3 * at + 1] = (
            rounded.steps[row] * scale,
            rounded.squares[row] * scale * scale * ROUNDED_DOWN,
        )
        terms[3 * at + 2] = math.sqrt(rounded.errors[row]) * scale / ROUNDED_DOWN + _UNDERFLOW
    for panel in range(len(centres.panels)):
        for start in range(0, count, centres.rows):
            places = [min(start + place, count - 1) for place in range(centres.rows)]
            totals = _products(rounded, centres.panels[panel], [rows[at] for at in places])
            for at, products in zip(places, totals, strict=True):
                for vector, product in enumerate(products):
                    centre = (panel * PANEL_VECTORS + vector) * lanes
                    steps = load(centres.steps, centre, lanes) * terms[3 * at]
                    squares = fused(
                        np.astype(product, np.float32), steps, load(centres.squares, centre, lanes) + terms[3 * at + 1]
                    )
                    apart = np.sqrt(greater(squares, 0.0)) * ROUNDED_DOWN
                    floors = greater(apart - (load(centres.errors, centre, lanes) + terms[3 * at + 2]), 0.0)
                    store(
                        held.floors[rows[at] - first],
                        centre,
                        (floors + load(centres.drift, centre, lanes)) * ROUNDED_DOWN,
                    )


def _lowest(floors: Singles, drift: Singles) -> int:
    """Return the centre with the lowest floor."""
    lanes = register_lanes(4)
    least, places = np.full(lanes, math.inf, np.float32), np.full(lanes, 0, np.int32)
    for at in range(0, len(drift), lanes):
        values = load(floors, at, lanes) - load(drift, at, lanes)
        least, places = lesser(values, least), np.where(values < least, np.full(lanes, at, np.int32), places)
    numbers = places + np.astype(np.arange(lanes), np.int32)
    return int(lane_min(np.where(least == lane_min(least), numbers, 2**31 - 1)))


def _under(floors: Singles, drift: Singles, ceiling: float, at: int) -> Vector:
    lanes = register_lanes(4)
    under: Vector = load(floors, at, lanes) <= load(drift, at, lanes) + ceiling
    return under


def _count_under(floors: Singles, drift: Singles, ceiling: float) -> int:
    counts = np.full(register_lanes(4), 0, np.int32)
    for at in range(0, len(drift), len(counts)):
        counts = counts + np.astype(_under(floors, drift, ceiling, at), np.int32)
    return int(lane_sum(counts))


def _list_under(floors: Singles, drift: Singles, ceiling: float, candidates: Ints) -> int:
    lanes, count = register_lanes(4), 0
    for start in range(0, len(drift), 32):
        bits = 0
        for at in range(start, min(start + 32, len(drift)), lanes):
            bits |= lane_bits(_under(floors, drift, ceiling, at)) << (at - start)
        while bits != 0:
            candidates[count], count, bits = start + lowest_bit(bits), count + 1, bits & (bits - 1)
    return count


def _place(held: BytePoints, given: Floats, coming: Floats, scale: float) -> None:
    """Put a point in the frame, and ask for the next."""
    lanes = register_lanes(4)
    whole = len(given) & -lanes
    for at in range(0, whole, lanes):
        prefetch(coming, at)
        store(held.point, at, (load(given, at, lanes) - load(held.origin, at, lanes)) * scale)
    if whole < len(given):
        mask = lanes_below(len(given) - whole, lanes)
        store(held.point, whole, (load(given, whole, lanes, mask) - load(held.origin, whole, lanes, mask)) * scale)


def _distance(point: Singles, centre: Singles) -> float:
    lanes = register_lanes(4)
    offsets = range(0, SUMMED_VECTORS * lanes, lanes)
    totals = [np.full(lanes, 0.0, np.float32) for _ in offsets]
    for at in range(0, len(point), SUMMED_VECTORS * lanes):
        steps = [load(point, at + offset, lanes) - load(centre, at + offset, lanes) for offset in offsets]
        totals = [fused(step, step, total) for step, total in zip(steps, totals, strict=True)]
    return math.sqrt(lane_sum((totals[0] + totals[1]) + (totals[2] + totals[3])))


def _settle(points: PointArrays, held: BytePoints, centres: ByteCentres, row: int, floors: Singles, guess: int) -> int:
    """Return the nearest centre of the point that was placed, and set its ceiling and the floors that are measured."""
    # Rounding moves the point and a centre by a share of their lengths, and then changes the distance by a share of it.
    slack, error = 2.0**-22 * math.sqrt(points.lengths[row]) + _UNDERFLOW, 2.0**-24 * (20 + len(held.point) // 16)
    nearest, least, runner_up = guess, _distance(held.point, centres.rough[guess]), math.inf
    floors[guess] = math.inf
    count = _list_under(floors, centres.drift, least * (1 + error) + slack, held.candidates)
    floors[guess] = (max(least * (1 - error) - slack, 0.0) + centres.drift[guess]) * ROUNDED_DOWN
    for at in range(count):
        centre = held.candidates[at]
        distance = _distance(held.point, centres.rough[centre])
        floors[centre] = (max(distance * (1 - error) - slack, 0.0) + centres.drift[centre]) * ROUNDED_DOWN
        nearest = centre if distance < least else nearest
        least, runner_up = min(distance, least), min(max(distance, least), runner_up)
    ceiling, square = least * (1 + error) + slack, least * least
    if rarely(runner_up * (1 - error) - slack <= ceiling or least < 8 * slack):
        square = math.inf
        for at in range(_list_under(floors, centres.drift, ceiling, held.candidates)):
            exact = points.squared_distance(row, centres.values[held.candidates[at]])
            nearest, square = held.candidates[at] if exact < square else nearest, min(exact, square)
    points.margins[row], points.squares[row], floors[nearest] = ceiling, square, math.inf
    return nearest


@kernel
def assign_wide_points(
    points: PointArrays, held: BytePoints, centres: ByteCentres, sums: Doubles, counts: Ints, rows: range
) -> None:
    """Give each point to its nearest centre. The clusters' `sums` and `counts` follow, unless they are empty."""
    chunk, k, lasting = tuning.KMEANS_FLOORED_CHUNK, len(centres.values), held.lasting
    doubtful, renewed = local_array(chunk + 1, np.int64), local_array(chunk + 1, np.int64)
    for start in range(rows.start, rows.stop, chunk):
        first, n_doubtful, n_renewed = 0 if lasting else start, 0, 0
        for row in range(start, min(start + chunk, rows.stop)):
            label, under = points.labels[row], 2 * k + tuning.KMEANS_MEASURED_CENTRES
            if lasting and label < k:
                points.margins[row] = ceiling = points.margins[row] + centres.shifts[label]
                under = _count_under(held.floors[row], centres.drift, ceiling)
            doubtful[n_doubtful], renewed[n_renewed] = row, row
            n_doubtful += under > 0
            n_renewed += under > tuning.KMEANS_MEASURED_CENTRES + k // tuning.KMEANS_SCREENED_PER_MEASURED
        _renew_floors(held, points.scale, centres, renewed, n_renewed, first)
        renewed[n_renewed], next_renewed = -1, 0
        for at in range(n_doubtful):
            row = doubtful[at]
            floors, old = held.floors[row - first], points.labels[row]
            _place(held, points.given[row], points.given[doubtful[min(at + 2, n_doubtful - 1)]], points.scale)
            guess = old
            if row == renewed[next_renewed]:
                guess, next_renewed = _lowest(floors, centres.drift), next_renewed + 1
            points.relabel(row, _settle(points, held, centres, row, floors, guess), sums, counts)
