"""The kernels of k-means: one step of Lloyd's iteration over a block of points, and what goes before and after.

A step touches only the points whose bounds leave their centre in doubt, which no sweep of whole tiles can. It
screens those by float32 dot products, with a centre in each lane. Where the error of that could change the winner,
it works out float64 differences, so the labels are those of exact arithmetic on the points.

All work is in the frame (point - origin) * scale, whose numbers are small beside the spread and far from overflow.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from distal.kernels.code import DOUBLE, FLOATS, I32, INT, Code, Value, Variable
from distal.kernels.cpu import Cpu
from distal.kernels.jit import compiled

SINGLE = FLOATS[4]
#: Points whose bounds are tested before the doubtful ones among them are measured.
_CHUNK = 512
#: Eight running sums hide the latency of a multiply-add, and eight addresses fit the registers.
_MOST_ROWS = 8
#: Covers what float32 loses below its normal range.
_UNDERFLOW = 1e-30


def panel_shape(cpu: Cpu, k: int) -> tuple[int, int]:
    """Return into how many panels the centres are cut, and the vectors in each."""
    vectors = -(-k // (cpu.vector_bytes // 4))
    panels = -(-vectors // (cpu.accumulators // 6 + cpu.accumulators % 6 // 2))
    return panels, -(-vectors // panels)


def dot_error(columns: int) -> float:
    """Return how far x.x + c.c - 2 x.c in float32 can be off, as a share of x.x + c.c."""
    return (columns + 12) * 2.0**-23


class _Points:
    """Emits passes along one point, with a column in each lane."""

    def __init__(self, code: Code, cpu: Cpu, size: int) -> None:
        self.code, self.columns, self.lanes = code, code.integer("columns"), cpu.vector_bytes // 8
        self._given = code.array("points", FLOATS[size])

    @contextmanager
    def along(self, row: Value) -> Iterator[tuple[Value, Value, Value]]:
        """Give a column, the mask of the lanes from there that exist, and their values in the frame."""
        code = self.code
        with code.loop(0, self.columns, self.lanes) as column:
            mask = code.lanes_below(self.columns - column, self.lanes)
            given = (self._given + (row * self.columns + column)).load(self.lanes, mask).to(DOUBLE)
            yield (
                column,
                mask,
                (given - (code.array("origin", DOUBLE) + column).load(self.lanes, mask)) * code.real("scale"),
            )

    def squared(self, row: Value, centre: Value) -> Value:
        """Return the squared distance to a centre."""
        total = Variable(self.code.constant(0, DOUBLE, self.lanes))
        with self.along(row) as (column, mask, values):
            step = values - (self.code.array("centres", DOUBLE) + (centre * self.columns + column)).load(
                self.lanes, mask
            )
            total.value = step.fused(step, total.value)
        return total.value.reduced(Value.__add__)

    def tally(self, row: Value, cluster: Value, sign: int) -> None:
        """Add a point to a cluster's sum and count, or take it away."""
        counts = self.code.array("counts", INT)
        counts[cluster] += sign
        with self.along(row) as (column, mask, values):
            sums = self.code.array("sums", DOUBLE) + (cluster * self.columns + column)
            sums.store(sums.load(self.lanes, mask) + values * sign, mask)


@compiled
def rough_kernel(cpu: Cpu, size: int) -> Code:
    """Store each point in float32, as `rough`, and its squared length."""
    points = _Points(code := Code(cpu), cpu, size)
    with code.loop(code.integer("start"), code.integer("stop")) as row:
        total = Variable(code.constant(0, DOUBLE, points.lanes))
        with points.along(row) as (column, mask, values):
            (code.array("rough", SINGLE) + (row * points.columns + column)).store(values.to(SINGLE), mask)
            total.value = values.fused(values, total.value)
        code.array("lengths", DOUBLE)[row] = total.value.reduced(Value.__add__)
    return code


@compiled
def squares_kernel(cpu: Cpu, size: int) -> Code:
    """Store as `away` each point's squared distance to the centre of its label."""
    points = _Points(code := Code(cpu), cpu, size)
    with code.loop(code.integer("start"), code.integer("stop")) as row:
        code.array("away", DOUBLE)[row] = points.squared(row, code.array("labels", INT)[row])
    return code


@compiled
def step_kernel(cpu: Cpu, size: int, vectors: int) -> Code:
    """Cut each point's margin by its cluster's `loosening`, and find the nearest centre of those with none left.

    Their `labels`, `margins` and rough squared distances `away` are stored; the clusters' `sums` and `counts`
    follow, if `tally` is set. The label k stands for none yet.
    """
    points = _Points(code := Code(cpu), cpu, size)
    tall, stop = min(_MOST_ROWS, cpu.accumulators // vectors), code.integer("stop")
    labels, margins = code.array("labels", INT), code.array("margins", DOUBLE)
    doubtful, firsts, seconds = (code.stack(kind, _CHUNK + _MOST_ROWS) for kind in (INT, I32, I32))
    with code.loop(code.integer("start"), stop, _CHUNK) as start:
        count = Variable(code.constant(0))
        with code.loop(start, (start + _CHUNK).at_most(stop)) as row:
            margins[row] = margin = margins[row] - code.array("loosening", DOUBLE)[labels[row]]
            doubtful[count.value] = row
            count.value += (~(margin > 0)).to(INT)
        for spare in range(tall):
            doubtful[count.value + spare] = start
        with code.loop(0, count.value, tall) as at:
            for r, (first, second) in enumerate(_screen(code, cpu, [doubtful[at + r] for r in range(tall)], vectors)):
                firsts[at + r], seconds[at + r] = first, second
        with code.loop(0, count.value) as at:
            _settle(points, doubtful[at], firsts[at], seconds[at])
    return code


def _screen(code: Code, cpu: Cpu, rows: list[Value], vectors: int) -> Iterator[tuple[Value, Value]]:
    """Yield for each point its two least lower bounds on a squared distance.

    They come as the bits of a float32, which order as integers do, with the centre's number in the lowest places.
    """
    lanes, columns = cpu.vector_bytes // 4, code.integer("columns")
    width, most = lanes * vectors, code.constant(2**31 - 1, I32, lanes)
    places = code.integer("places").to(I32)
    starts = [code.array("rough", SINGLE) + row * columns for row in rows]
    lengths = [(code.array("lengths", DOUBLE)[row] * (1 - code.real("error"))).to(SINGLE) for row in rows]
    best = [(Variable(most), Variable(most)) for _ in rows]
    with code.loop(0, code.integer("k"), width) as left:
        # A panel holds -2 c, column by column. The padding has an infinite length.
        panel, offsets = code.array("panels", SINGLE) + left * columns, range(0, width, lanes)
        own = [(code.array("centre_lengths", SINGLE) + (left + offset)).load(lanes) for offset in offsets]
        totals = [[Variable(centre + length) for centre in own] for length in lengths]
        with code.loop(0, columns) as column:
            centres = [(panel + (column * width + offset)).load(lanes) for offset in offsets]
            for start, running in zip(starts, totals, strict=True):
                value = start[column].spread(lanes)
                for centre, total in zip(centres, running, strict=True):
                    total.value = centre.fused(value, total.value)
        for (first, second), running in zip(best, totals, strict=True):
            for offset, total in zip(offsets, running, strict=True):
                numbers = (code.array("numbers", I32) + (left + offset)).load(lanes)
                marked = total.value.as_integer().at_least(0) & ~places | numbers
                second.value = second.value.at_most(first.value.at_least(marked))
                first.value = first.value.at_most(marked)
    for first, second in best:
        least = first.value.reduced(Value.at_most)
        yield least, first.value.equals(least).choose(second.value, first.value).reduced(Value.at_most)


def _settle(points: _Points, row: Value, first: Value, second: Value) -> None:
    code = points.code
    places, k, labels = code.integer("places").to(I32), code.integer("k"), code.array("labels", INT)
    nearest = Variable((first & places).to(INT).at_most(k - 1))
    lengths = code.array("lengths", DOUBLE)[row] + code.array("centre_lengths", SINGLE)[nearest.value].to(DOUBLE)
    error = 3 * code.real("error") * lengths + _UNDERFLOW
    near, next_near = (Variable(bits.as_float().to(DOUBLE)) for bits in (first | places, second & ~places))
    near.value += error
    with code.when(~(near.value < next_near.value), likely=False):
        near.value = next_near.value = code.constant(float("inf"), DOUBLE)
        with code.loop(0, k) as centre:
            squared = points.squared(row, centre)
            nearest.value = (squared < near.value).choose(centre, nearest.value)
            next_near.value = next_near.value.at_most(near.value.at_least(squared))
            near.value = near.value.at_most(squared)
    with code.when(near.value < 8 * error, likely=False):
        near.value = points.squared(row, nearest.value)
    old, new = labels[row], nearest.value
    labels[row], code.array("away", DOUBLE)[row] = new, near.value
    code.array("margins", DOUBLE)[row] = next_near.value.call("sqrt") - near.value.call("sqrt")
    with code.when(~old.equals(new) & (code.integer("tally") > 0)):
        points.tally(row, new, 1)
        with code.when(old < k):
            points.tally(row, old, -1)
