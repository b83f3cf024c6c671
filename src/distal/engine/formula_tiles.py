"""Tiles that a compiled formula yields, and the prepared rows that it reads."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from distal.engine.options import Options
from distal.engine.source import Floats, Positions
from distal.engine.sweep import run_spans
from distal.engine.tiles import Arguments, Sink, Tiles, scratch
from distal.formulas.expression import X
from distal.kernels.along import row_kernel
from distal.kernels.cpu import BLOCK_COLUMNS, DEPTH_BYTES, PACKED_BYTES, PANEL_LIMIT, host
from distal.kernels.emit import cost
from distal.kernels.jit import address
from distal.kernels.plan import Plan
from distal.kernels.tile import block_kernel, paired_kernel, tile_shape
from distal.kernels.transpose import transpose_kernel

FLOAT_TYPES = {4: np.dtype(np.float32), 8: np.dtype(np.float64)}

#: Prepared rows that would take more bytes than this, beyond the input, are made a block at a time.
HELD_BYTES = 192 << 20


class Operand:
    """Rows as a kernel reads them: prepared, with their stats, and as given. All are contiguous."""

    def __init__(self, prepared: NDArray[Any], stats: Floats | None = None, given: Floats | None = None) -> None:
        self.prepared, self.stats, self.given = prepared, stats, given
        start = address(prepared)
        self._starts = start, start if given is prepared else address(given), address(stats)

    def arguments(self, side: str, first: int = 0) -> Arguments:
        """Return a kernel's arguments for side "x" or "y", such that row `first` is this operand's first."""
        prepared, given, stats = self._starts
        if first:
            prepared -= first * self.prepared.shape[1] * self.prepared.itemsize
            given -= 0 if self.given is None else first * self.given.shape[1] * self.given.itemsize
            stats -= 0 if self.stats is None else first * self.stats.itemsize
        stride = 0 if self.stats is None else self.stats.shape[1]
        return {side: prepared, f"{side}_given": given, f"{side}_stats": stats, f"{side}_stats_stride": stride}

    def __reduce__(self) -> tuple[Any, ...]:
        return Operand, (self.prepared, self.stats, self.given)


def prepare(values: NDArray[Any], plan: Plan, constants: Arguments, options: Options, spare: int = 0) -> Operand:
    """Transform rows of floats or of words and sum them up, as a plan asks. `spare` leaves room for more stats."""
    words, dtype = values.dtype.kind == "u", FLOAT_TYPES[plan.size]
    each = None if plan.prepare is X and values.itemsize == plan.size else plan.prepare
    prepared = values if each is None else np.empty(values.shape, dtype)
    stats = np.zeros((len(plan.stats) + spare, len(values) + PANEL_LIMIT), dtype) if plan.stats or spare else None
    if each is not None or plan.stats:
        kernel = row_kernel(
            host(), each, plan.stats, (values.itemsize, plan.size if words else 8, plan.size), plan.planes
        )
        arguments = {
            **constants,
            "values": address(values),
            "out": address(prepared),
            "stats": address(stats),
            "stats_stride": len(values) + PANEL_LIMIT,
            "columns": values.shape[1] // plan.planes,
        }
        nanoseconds = 10 + values.shape[1] * (0.3 if each is None else 1)
        run_spans(
            lambda span: kernel({**arguments, "start": span.start, "stop": span.stop}),
            len(values),
            nanoseconds,
            options,
        )
    return Operand(prepared, stats, None if words else values)


class Side(NamedTuple):
    """One side's rows: an operand that is held whole, or a way to make one for some positions."""

    count: int
    whole: Operand | None
    make: Callable[[slice | Positions], Operand] | None = None


@lru_cache(512)
def _column_cost(plan: Plan) -> tuple[float, float]:
    """Return the nanoseconds that a pair takes for each column, and besides."""
    lanes, sums = host().vector_bytes // plan.size, tile_shape(host(), plan).sums
    if not sums and plan.careful is not None:
        return 0.03 * cost(plan.careful), 50
    return 0.17 * max(1, cost(*sums) - len(sums)) / lanes, 8 / lanes


class FormulaTiles(Tiles):
    """The distances that a plan gives. A prepared row has `columns` values in each plane."""

    def __init__(self, plan: Plan, x: Side, y: Side, columns: int, constants: Arguments, options: Options) -> None:
        super().__init__(x.count, y.count, FLOAT_TYPES[plan.size], options)
        self._plan, self._x, self._y, cpu = plan, x, y, host()
        each, besides = _column_cost(plan)
        self.cost = besides + each * columns
        self.deep = columns * plan.size >= 512
        # Thin tiles cost a compile of their own, which only a long job repays.
        thin = max(x.count, y.count) * columns > 200_000
        self._shape = tile_shape(
            cpu, plan, thin and x.count <= 2, thin and y.count <= 2 * cpu.vector_bytes // plan.size
        )
        step, width = BLOCK_COLUMNS[plan.size], self._shape.width
        # Rows are cut into runs of like length, each a whole number of blocks.
        runs = -(-columns * plan.size * plan.planes // DEPTH_BYTES)
        depth = columns if runs == 1 else step * -(-columns // (runs * step))
        block_rows = PACKED_BYTES // (depth * plan.size * plan.planes) // width
        block_rows = width * max(1, min(block_rows, -(-y.count // width), 1 if x.count <= 16 else 4096 // width))
        self._packed = block_rows * depth * plan.size * plan.planes
        if depth < columns:
            self.most_x = 768
        tall = self.most_x + self._shape.rows if depth < columns else self._shape.rows
        self._kept = tall * (block_rows if depth < columns else width) * len(self._shape.sums) * plan.size
        if x.whole is None or y.whole is None:
            most = max(1, HELD_BYTES // 8 // (columns * plan.size * plan.planes))
            self.most_x, self.most_y = min(most, self.most_x), self.most_y if y.whole else most
        self._constants = {**constants, "columns": columns, "depth": depth, "block_rows": block_rows}

    def _feed(self, sink: Sink, arguments: Arguments, rows: range, columns: range) -> None:
        cpu, packed = host(), scratch.room(self._packed + self._kept)
        # The operands stay named until the call returns, since the kernel has only their addresses.
        x, y = (
            side.whole or side.make(slice(span.start, span.stop))
            for side, span in ((self._x, rows), (self._y, columns))
        )  # type: ignore[misc]
        transpose = transpose_kernel(cpu, self._plan.size)
        arguments.update(self._constants, packed=packed, kept=packed + self._packed, transpose=transpose.address)
        arguments.update(x.arguments("x", 0 if self._x.whole else rows.start))
        arguments.update(y.arguments("y", 0 if self._y.whole else columns.start))
        self._call(block_kernel(cpu, self._plan, self._shape, sink), arguments)

    def paired(self, first: Positions, second: Positions) -> Floats:
        out, kernel = np.empty(len(first), self.dtype), paired_kernel(host(), self._plan)
        most = len(first) if self._x.whole and self._y.whole else self.most_x

        def part(span: range) -> None:
            for start in range(span.start, span.stop, most):
                cut = slice(start, min(start + most, span.stop))
                (x, firsts), (y, seconds) = _gathered(self._x, first[cut]), _gathered(self._y, second[cut])
                lists = {"firsts": address(firsts), "seconds": address(seconds), "start": 0, "stop": len(firsts)}
                arguments = {
                    **self._constants,
                    **x.arguments("x"),
                    **y.arguments("y"),
                    **lists,
                    "out": address(out[cut]),
                }
                self._call(kernel, arguments, partial(_renamed, first[cut], firsts, second[cut], seconds))

        if len(first):
            run_spans(part, len(first), 16 * self.cost, self.options)
        return out


def _gathered(side: Side, positions: Positions) -> tuple[Operand, Positions]:
    """Return an operand that has these rows, and where they are in it."""
    if side.whole:
        return side.whole, np.ascontiguousarray(positions, np.int64)
    assert side.make
    return side.make(positions), np.arange(len(positions), dtype=np.int64)


def _renamed(
    first: Positions, firsts: Positions, second: Positions, seconds: Positions, i: int, j: int
) -> tuple[int, int]:
    pair = np.argmax((firsts == i) & (seconds == j))
    return first[pair], second[pair]
