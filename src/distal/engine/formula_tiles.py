"""Tiles that a compiled formula yields, and the prepared rows that it reads."""

import ctypes
from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from distal import tuning
from distal.compiler.cpu import host
from distal.compiler.jit import MachineCode, address
from distal.engine.options import Options
from distal.engine.source import Floats, Positions
from distal.engine.sweep import run_calls, run_kernel, run_spans, thread_count
from distal.engine.tiles import Arguments, Block, Sink, Tiles, area, placed, scratch
from distal.formulas.expression import X
from distal.pairwise.along import row_kernel
from distal.pairwise.blocks import block_kernel, paired_kernel
from distal.pairwise.emit import cost
from distal.pairwise.epilogue import Counters, Pairs
from distal.pairwise.nibble_tile import nibble_arguments, nibble_shape
from distal.pairwise.plan import Plan
from distal.pairwise.tile import PANEL_LIMIT, Shape, block_columns, tile_shape
from distal.pairwise.transpose import transpose_kernel

FLOAT_TYPES: dict[int, np.dtype[Any]] = {4: np.dtype(np.float32), 8: np.dtype(np.float64)}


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

    def take(self, positions: Positions) -> "Operand":
        """Return some of the rows."""
        prepared, stats = self.prepared.take(positions, axis=0), None
        if self.stats is not None:
            stats = np.zeros((len(self.stats), len(positions) + PANEL_LIMIT), self.stats.dtype)
            stats[:, : len(positions)] = self.stats.take(positions, axis=1)
        if self.given is None or self.given is self.prepared:
            return Operand(prepared, stats, None if self.given is None else prepared)
        return Operand(prepared, stats, self.given.take(positions, axis=0))


def prepare(values: NDArray[Any], plan: Plan, constants: Arguments, options: Options, spare: int = 0) -> Operand:
    """Transform rows of floats or of bits and take their totals, as a plan asks. `spare` leaves room for more stats."""
    if plan.prepare is X and values.itemsize == plan.size and not plan.stats and not spare:
        return Operand(values, None, values)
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
        run_kernel(kernel.over(arguments), len(values), nanoseconds, options)
    return Operand(prepared, stats, None if words else values)


class Side(NamedTuple):
    """One side's rows: an operand that is held whole, or a way to make one for some positions."""

    size: int
    whole: Operand | None
    make: Callable[[slice | Positions], Operand] | None = None

    def rows(self, index: slice | Positions) -> Operand:
        """Return the whole operand if it is held, and else one of just these rows."""
        operand = self.whole or (self.make and self.make(index))
        assert operand
        return operand


class Blocking(NamedTuple):
    """How a job is cut to fit the registers and the cache."""

    plan: Plan
    shape: Shape
    #: Roughly the nanoseconds that a pair takes.
    cost: float
    most_x: int
    #: The bytes of scratch for the packed panels, and for those and the kept sums.
    packed: int
    room: int
    arguments: Arguments

    def takes(self, n_x: int) -> bool:
        """Tell whether one call has room for so many rows of X."""
        return n_x <= self.most_x or self.arguments["depth"] == self.arguments["columns"]

    def scratch(self, threads: int) -> Arguments:
        """Return the arguments that give each thread its working memory."""
        stride = self.room + -self.room % 128
        packed = scratch.room(stride * threads)
        return {"packed": packed, "kept": packed + self.packed, "thread_bytes": stride}

    def call(self, sink: Sink, arguments: Arguments, places: Sequence[Arguments], options: Options) -> list[int]:
        """Hand the sink a brief job's blocks, no two of which write to the same place. Return all threads' counters."""
        threads = thread_count(options) if len(places) > 1 else 1
        all_counters = (ctypes.c_int64 * (len(Counters) * threads))()
        arguments.update(self.scratch(threads), counters=ctypes.addressof(all_counters))
        kernel = block_kernel(host(), self.plan, self.shape, sink)
        run_calls([kernel.bind({**arguments, **place}) for place in places], tuning.CALL_NS, options)
        return all_counters[:]


@lru_cache(512)
def blocking(plan: Plan, n_x: int, n_y: int, columns: int) -> Blocking:
    """Cut up a job of rows that have `columns` values in each plane."""
    cpu, column_bytes = host(), plan.size * plan.planes
    lanes = cpu.vector_bytes // plan.size
    thin, tiny = max(n_x, n_y) * columns > tuning.THIN_TILE_VALUES, n_x * n_y * columns < tuning.SMALLEST_TILE_TERMS
    shape = tile_shape(cpu, plan, tiny or (thin and n_x <= 2), tiny or (thin and n_y <= 2 * lanes))
    shape = nibble_shape(cpu, plan, n_x, n_y, columns) or shape
    if shape.sums or plan.careful is None:
        nanoseconds = (4 + 0.17 * max(1, cost(*shape.sums) - len(shape.sums)) * columns) / lanes
    else:
        nanoseconds = 50 + 0.03 * cost(plan.careful) * columns
    # Rows are cut into runs of like length, each a whole number of blocks.
    runs, step, width = -(-columns * column_bytes // tuning.DEPTH_BYTES), block_columns(plan), shape.width
    depth = min(columns, step * -(-columns // (runs * step)))
    # For few rows of X, one panel at a time stays in the first-level cache.
    panels = min(
        tuning.PACKED_BYTES // (depth * column_bytes * width), -(-n_y // width), 1 if n_x <= 16 else 4096 // width
    )
    # The kept sums grow with the rows of X. Otherwise, against few rows of Y, a call takes more rows of X.
    block_rows, most_x = width * max(1, panels), 768 if depth < columns else Tiles.most_x * (1 + 256 // (n_y + 1))
    packed = block_rows * depth * column_bytes
    kept = (most_x + shape.rows) * block_rows if depth < columns else shape.rows * width
    arguments = {
        "columns": columns,
        "depth": depth,
        "block_rows": block_rows,
        "transpose": transposer(plan.size).address,
        **nibble_arguments(shape),
    }
    return Blocking(
        plan, shape, nanoseconds, most_x, packed, packed + kept * len(shape.sums) * plan.size, dict(arguments)
    )


@cache
def transposer(size: int) -> MachineCode:
    """Return the kernel that transposes. Other kernels call it by its address, so it is held for good."""
    return transpose_kernel(host(), size)


class FormulaTiles(Tiles):
    """The distances that a plan gives. A prepared row has `columns` values in each plane."""

    thinnest = tuning.THINNEST_BAND

    def __init__(self, plan: Plan, x: Side, y: Side, columns: int, constants: Arguments, options: Options) -> None:
        super().__init__(x.size, y.size, FLOAT_TYPES[plan.size], options)
        self.plan, self.x, self.y = plan, x, y
        self._blocking = blocking(plan, x.size, y.size, columns)
        self.cost, self.most_x, self.deep = (
            self._blocking.cost,
            self._blocking.most_x,
            columns * plan.size >= tuning.DEEP_ROW_BYTES,
        )
        self.constants = constants | self._blocking.arguments
        if x.whole is None or y.whole is None:
            most = max(1, tuning.PREPARED_BYTES // 8 // (columns * plan.size * plan.planes))
            self.most_x, self.most_y = min(most, self.most_x), self.most_y if y.whole else most

    def _feed(self, sink: Sink, arguments: Arguments, rows: range, columns: range) -> None:
        # The operands stay named until the call returns, since the kernel has only their addresses.
        x, y = self.x.rows(slice(rows.start, rows.stop)), self.y.rows(slice(columns.start, columns.stop))
        arguments.update(self.constants, **self._blocking.scratch(1))
        arguments.update(x.arguments("x", 0 if self.x.whole else rows.start))
        arguments.update(y.arguments("y", 0 if self.y.whole else columns.start))
        self._call(block_kernel(host(), self.plan, self._blocking.shape, sink), arguments)

    def picked(self, positions: Positions) -> "FormulaTiles":
        """Return the distances from some rows of X, through the same kernels."""
        twin = object.__new__(FormulaTiles)
        x = Side(len(positions), self.x.whole.take(positions) if self.x.whole else self.x.rows(positions))
        vars(twin).update(vars(self), x=x, n_x=x.size, undefined=[])
        return twin

    def relays(self, blocks: Sequence[Block]) -> bool:
        if self.x.whole is None or self.y.whole is None or self.options.progress:
            return False
        return 0 < area(blocks) * self.cost < tuning.BRIEF_NS and all(
            self._blocking.takes(len(rows)) for rows, _ in blocks
        )

    def sweep(self, sink: Sink, arguments: Arguments, blocks: Sequence[Block], pairs: Pairs) -> None:
        if not self.relays(blocks):
            return super().sweep(sink, arguments, blocks, pairs)
        sides = self.x.rows(slice(None)).arguments("x") | self.y.rows(slice(None)).arguments("y")
        shared = {**arguments, **self.constants, **sides, "fill": self._fill}
        all_counters = self._blocking.call(sink, shared, [placed(*block, pairs) for block in blocks], self.options)
        for start in range(0, len(all_counters), len(Counters)):
            self._record(all_counters[start : start + len(Counters)])
        return None

    def paired(self, first: Positions, second: Positions) -> Floats:
        out, kernel = np.empty(len(first), self.dtype), paired_kernel(host(), self.plan)
        most = len(first) if self.x.whole and self.y.whole else self.most_x

        def part(span: range) -> None:
            for start in range(span.start, span.stop, most):
                cut = slice(start, min(start + most, span.stop))
                (x, firsts), (y, seconds) = _gathered(self.x, first[cut]), _gathered(self.y, second[cut])
                arguments = self.constants | x.arguments("x") | y.arguments("y")
                arguments.update(firsts=address(firsts), seconds=address(seconds), out=address(out[cut]))
                arguments.update(start=0, stop=len(firsts))
                self._call(kernel, arguments, partial(_renamed, first[cut], firsts, second[cut], seconds))

        if len(first):
            run_spans(part, len(first), 16 * self.cost, self.options)
        return out


def _gathered(side: Side, positions: Positions) -> tuple[Operand, Positions]:
    """Return an operand that has these rows, and where they are in it."""
    return side.rows(positions), np.ascontiguousarray(positions if side.whole else np.arange(len(positions)), np.int64)


def _renamed(
    first: Positions, firsts: Positions, second: Positions, seconds: Positions, i: int, j: int
) -> tuple[int, int]:
    pair = np.argmax((firsts == i) & (seconds == j))
    return first[pair], second[pair]
