"""Rows rounded to bytes, as the processor's products of bytes take them: signed for X, and with 128 added for Y.

With VNNI the products are summed in 32 bits, and the 128s are taken off at the end. Without it they are summed in 16
bits, which is twice as fast as widening them. Such a sum may wrap round on its way, as long as it ends in range. So
each row is scaled until, by Cauchy and Schwarz, it must; and each block starts with a word that cancels its 128s.
"""

import math
from typing import NamedTuple

import numpy as np

from distal.compiler.kernel import Bytes, Constant, Doubles, Floats, kernel
from distal.compiler.vectors import Vector, greater, lane_min, lane_sum, lanes_below, load, store
from distal.engine.options import Options
from distal.engine.sweep import run_kernel
from distal.pairwise.tile import NARROW_SUM_WORDS

_LANES, _BLOCK = 16, 4 * (NARROW_SUM_WORDS - 1)
#: Adding this to a float64, and taking it off again, rounds to a whole number.
_WHOLE = 1.5 * 2.0**52
#: In 16 bits: the highest level at which two products do not saturate, 2 * 79 * (79 + 128) < 2^15; and the longest that
#: the 64 values of one sum may be, which rounding lengthens by up to 4, with (176 + 4)^2 + 128 < 2^15.
_NARROW_LEVEL, _NARROW_LENGTH = 79, 176


class ByteRows(NamedTuple):
    """Rows less a centre, each rounded to a multiple of its own step."""

    narrow: Constant[bool]
    levels: Bytes
    steps: Doubles
    #: The squared lengths of the rounded row, and of its error; and the sum of its levels.
    squares: Doubles
    errors: Doubles
    totals: Doubles

    def words(self, side: str) -> np.ndarray[tuple[int, ...], np.dtype[np.uint32]]:
        """Return the levels in fours, for side "x" or "y"."""
        if side == "x":
            return self.levels.view(np.uint32)
        words = self.levels.view(np.uint32) ^ np.uint32(0x80808080)
        if self.narrow:
            words[:, ::NARROW_SUM_WORDS] = 0x80808080
        return words


def _centred(row: Floats, centre: Doubles, at: int) -> Vector:
    if at + _LANES <= len(row):
        return np.astype(load(row, at, _LANES), np.float64) - load(centre, at, _LANES)
    inside = lanes_below(len(row) - at, _LANES)
    return np.astype(load(row, at, _LANES, inside), np.float64) - load(centre, at, _LANES, inside)


def _by_halves(values: Vector) -> tuple[float, float]:
    """Sum the lanes that go to the lower 16 bits of a word's sum, and those that go to the upper."""
    lower = (np.arange(_LANES) & 2) == 0
    return lane_sum(np.where(lower, values, 0.0)), lane_sum(np.where(lower, 0.0, values))


def _step(row: Floats, centre: Doubles, narrow: bool) -> float:
    peaks, longest = np.full(_LANES, 1e-30, np.float64), 0.0
    for block in range(0, len(row), _BLOCK):
        squares = np.full(_LANES, 0.0, np.float64)
        for at in range(block, min(block + _BLOCK, len(row)), _LANES):
            values = _centred(row, centre, at)
            peaks, squares = greater(greater(values, -values), peaks), squares + values * values
        lower, upper = _by_halves(squares)
        longest = max(longest, lower, upper)
    peak = -float(lane_min(-peaks))
    return max(peak / _NARROW_LEVEL, math.sqrt(longest) / _NARROW_LENGTH) if narrow else peak / 127


@kernel
def round_to_bytes(points: Floats, centre: Doubles, out: ByteRows, rows: range) -> None:
    """Round some rows."""
    for i in rows:
        row, levels, step, place = points[i], out.levels[i], _step(points[i], centre, out.narrow), 0
        squares = errors = np.full(_LANES, 0.0, np.float64)
        out.totals[i] = 0.0
        for block in range(0, len(row), _BLOCK):
            first, totals = place, np.full(_LANES, 0.0, np.float64)
            place += 4 * out.narrow
            for at in range(block, min(block + _BLOCK, len(row)), _LANES):
                values = _centred(row, centre, at)
                whole = values * (1 / step) + _WHOLE - _WHOLE
                error = values - whole * step
                squares, errors, totals = squares + whole * whole, errors + error * error, totals + whole
                rounded = np.astype(np.astype(whole, np.int32), np.int8)
                if place + _LANES <= len(levels):
                    store(levels, place, rounded)
                else:
                    store(levels, place, rounded, lanes_below(len(levels) - place, _LANES))
                place += _LANES
            out.totals[i] += lane_sum(totals)
            if out.narrow:
                for half, total in enumerate(_by_halves(totals)):
                    # 128 times this is minus 128 times the total, but for multiples of 2^16. No two bytes add up to
                    # 255, so that becomes 256, or -256. The product is then a little high, and the bound still holds.
                    cancelling = ((257 - int(total)) & 511) - 257
                    cancelling = max(cancelling, -256)
                    levels[first + 2 * half] = cancelling // 2
                    levels[first + 2 * half + 1] = cancelling - cancelling // 2
        out.steps[i], out.squares[i], out.errors[i] = step, lane_sum(squares) * step * step, lane_sum(errors)


def in_bytes(points: Floats, centre: Doubles, options: Options, narrow: bool) -> ByteRows:
    """Round rows, for sums in 16 bits if `narrow`."""
    n_rows, n_columns = points.shape
    words = -(-n_columns // 4) + narrow * -(-n_columns // _BLOCK)
    rows = ByteRows(narrow, np.zeros((n_rows, 4 * words), np.int8), *np.empty((4, n_rows)))
    run_kernel(lambda span: round_to_bytes.bind(points, centre, rows, span), n_rows, 50 + n_columns, options)
    return rows
