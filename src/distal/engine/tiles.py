"""Blocks of distances between two sets of rows, handed to a sink. Each subclass is one way to compute them."""

import ctypes
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import pairwise
from math import nan
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from distal import tuning
from distal.compiler.cpu import host
from distal.compiler.jit import MachineCode, address, aligned
from distal.engine.options import Options
from distal.engine.source import Floats, Positions
from distal.engine.sweep import checkpoint, repaid_threads, run, run_spans, spans
from distal.pairwise.blocks import filled_kernel
from distal.pairwise.epilogue import Counters, Pairs
from distal.pairwise.sinks import DenseSink, LimitedSink
from distal.pairwise.tile import PANEL_LIMIT

T = TypeVar("T")
Sink = DenseSink | LimitedSink
Arguments = dict[str, Any]
Block = tuple[range, range]


def placed(rows: range, columns: range, pairs: Pairs) -> Arguments:
    """Return the arguments that give a kernel a block."""
    return {
        "i_start": rows.start,
        "i_stop": rows.stop,
        "j_start": columns.start,
        "j_stop": columns.stop,
        "pairs": pairs,
    }


def area(blocks: Iterable[Block]) -> int:
    """Return the pairs in these blocks."""
    return sum(len(rows) * len(columns) for rows, columns in blocks)


def shrinking_bands(count: int, worth: float, threads: int, pairs: Pairs) -> list[range]:
    """Cut the rows of a brief job into ever smaller bands, so that the threads end together even if one starts late.

    The whole square is `worth` so many tasks. In a triangle, the first rows have the most pairs. Each band packs the
    other side anew, so none is thin.
    """
    edges, left, power = [0], 1.0, 0.5 if pairs is Pairs.UPPER else 1
    while threads > 1 and left * worth * power > 1.8:
        left -= max(left / (threads + 0.4), 1 / worth / power)
        if (edge := int(count * (1 - left**power))) - edges[-1] < min(PANEL_LIMIT, count / 2 / threads):
            break
        edges.append(edge)
    return [range(start, stop) for start, stop in pairwise([*edges, count]) if stop > start]


def as_panels(values: NDArray[Any], width: int) -> NDArray[Any]:
    """Lay rows out as panels of so many, by column, from a cache line's boundary on. The last row fills up the last."""
    padded = np.concatenate([values, np.repeat(values[-1:], -len(values) % width, axis=0)])
    turned = padded.reshape(len(padded) // width, width, *values.shape[1:]).swapaxes(1, -1)
    panels = aligned(padded.nbytes).view(values.dtype).reshape(turned.shape)
    panels[:] = turned
    return panels


class _Scratch(threading.local):
    """Each thread's working memory, kept between calls."""

    def __init__(self) -> None:
        self.counters = (ctypes.c_int64 * 4)()
        self.counters_address = ctypes.addressof(self.counters)
        self._size = self._address = 0
        self._spare: list[NDArray[np.uint8]] = []

    def room(self, n_bytes: int) -> int:
        """Return the address of so many bytes, on a cache line's boundary."""
        if n_bytes > self._size:
            self._memory, self._size = aligned(n_bytes), n_bytes
            self._address = address(self._memory)
        return self._address

    @contextmanager
    def lent(self, count: int, dtype: np.dtype[Any]) -> Iterator[Floats]:
        """Lend an array, also while another is out. A fresh one for each block would spend its time on page faults."""
        memory, n_bytes = self._spare.pop() if self._spare else None, count * dtype.itemsize
        memory = aligned(n_bytes) if memory is None or len(memory) < n_bytes else memory
        yield memory[:n_bytes].view(dtype)
        self._spare.append(memory)


scratch = _Scratch()


def leaves_nan(kernel: MachineCode, arguments: Arguments) -> bool:
    """Call a kernel that stores NaN for the pairs that are undefined or inexact, and tell whether there were any."""
    scratch.counters[Counters.UNDEFINED] = 0
    kernel({**arguments, "counters": scratch.counters_address, "fill": nan})
    return bool(scratch.counters[Counters.UNDEFINED])


class Tiles(ABC):
    """The distances from `n_x` rows to `n_y` rows, for one sweep."""

    #: Roughly the nanoseconds that a pair takes.
    cost: float
    #: The most rows of either side that one call may take.
    most_x: int = tuning.ROWS_PER_CALL
    most_y: int = 1 << 30
    #: Whether the rows are so long that packing Y is costly, and a task should keep to a few of its rows.
    deep: bool = False
    #: The fewest rows in a band, below which more threads would mostly repeat each other's set-up.
    thinnest: int = 1
    #: Whether the rows of Y are out of their order, and a kernel is given their `y_names`.
    renamed: bool = False
    #: Arrays that kernels know only by address, and that must live as long as these tiles.
    held: Any = None

    def __init__(self, n_x: int, n_y: int, dtype: np.dtype[Any], options: Options) -> None:
        self.n_x, self.n_y, self.dtype, self.options = n_x, n_y, dtype, options
        #: For each call that met undefined pairs: the first of them, and how many.
        self.undefined: list[tuple[int, int, int]] = []
        self.redone = 0
        #: Called at the first undefined pair. It raises at once if some row has no distance to any other.
        self.on_undefined: Callable[[], None] | None = None
        self._fill = nan if options.undefined == "raise" else float(options.undefined)

    @abstractmethod
    def _feed(self, sink: Sink, arguments: Arguments, rows: range, columns: range) -> None:
        """Hand the sink a block that is within the limits of one call."""

    @abstractmethod
    def paired(self, first: Positions, second: Positions) -> Floats:
        """Return the distances of listed pairs."""

    def _call(
        self, kernel: MachineCode, arguments: Arguments, name: Callable[[int, int], Sequence[int]] | None = None
    ) -> None:
        """Call a kernel and record its counters. `name` maps a pair of rows that were copied for it back to ours."""
        counters = scratch.counters
        arguments["counters"], arguments["fill"], counters[0], counters[3] = scratch.counters_address, self._fill, 0, 0
        kernel(arguments)
        self._record(counters[:], name)

    def _record(self, counters: list[int], name: Callable[[int, int], Sequence[int]] | None = None) -> None:
        count, row, other, redone = counters
        self.redone += redone
        if count:
            row, other = name(row, other) if name else (row, other)
            self._note(row, other, count)

    def _note(self, row: int, other: int, count: int) -> None:
        self.undefined.append((row, other, count))
        alarm, self.on_undefined = self.on_undefined, None
        if alarm:
            alarm()

    def call_shape(self, n_rows: int) -> tuple[int, int]:
        """Return how many of these rows of X, and how many rows of Y, one call takes."""
        height = max(1, min(n_rows, self.most_x, int(tuning.CALL_NS / self.cost / PANEL_LIMIT)))
        width = min(self.most_y, int(tuning.CALL_NS / self.cost / height))
        return height, max(1, width - width % PANEL_LIMIT if width > PANEL_LIMIT else width)

    def feed(self, sink: Sink, arguments: Arguments, rows: range, columns: range, pairs: Pairs) -> None:
        """Hand the sink the pairs of a block. For each row of X those of Y come in order, and the other way round."""
        height, width = self.call_shape(len(rows))
        for top in range(rows.start, rows.stop, height):
            bottom = min(top + height, rows.stop)
            for left in range(max(columns.start, top) if pairs is Pairs.UPPER else columns.start, columns.stop, width):
                checkpoint()
                block = range(top, bottom), range(left, min(left + width, columns.stop))
                self._feed(sink, {**arguments, **placed(*block, pairs)}, *block)

    def sweep(self, sink: Sink, arguments: Arguments, blocks: Sequence[Block], pairs: Pairs) -> None:
        """Feed the sink blocks on all threads. No two of them may write to the same place."""
        self.run(lambda rows, columns: self.feed(sink, arguments, rows, columns, pairs), blocks)

    def relays(self, blocks: Sequence[Block]) -> bool:
        """Tell whether `sweep` would share these blocks without any Python between them."""
        return False

    @property
    def pair_cost(self) -> float:
        """Roughly the nanoseconds that a pair really takes. `cost` may be more, to keep the calls small."""
        return self.cost

    def sweep_nanoseconds(self, triangle: bool) -> float:
        """Estimate how long all pairs, or those of one triangle, take on one thread."""
        return self.n_x * self.n_y * self.pair_cost / (1 + triangle)

    @property
    def small(self) -> bool:
        """Whether the whole job is too short to share among threads."""
        return self.n_x * self.n_y * self.cost < tuning.THREAD_NS

    @property
    def threads(self) -> int:
        """The threads that this job is cut up for: those allowed, or fewer if the work would not repay them."""
        return repaid_threads(self.options, self.n_x * self.n_y * self.cost)

    def _sharers(self, count: int) -> int:
        """Return the threads among which so many rows are shared out."""
        return min(self.threads, max(2, count // self.thinnest))

    def band(self, count: int, most: int, across: int = 0) -> int:
        """Return a size for bands of `count` rows, in whole panels. A task is a band by `across` rows, or by itself.

        Each thread gets several tasks, unless they would be so short that the threads mostly wait for the GIL.
        """
        least = tuning.THREAD_NS / 2 / self.cost / across if across else (tuning.THREAD_NS / self.cost) ** 0.5
        threads = self._sharers(count)
        least = max(least, min(self.thinnest, count // (2 * tuning.TASKS_PER_THREAD)))
        share = int(min(most, max(count // (tuning.TASKS_PER_THREAD * threads), min(least, count / threads))))
        return max(1, min(most, PANEL_LIMIT * max(1, share // PANEL_LIMIT)))

    def _bands(self, count: int, across: int, usual_size: int, pairs: Pairs) -> list[range]:
        """Cut one side into bands."""
        nanoseconds, threads = count * across * self.cost, self._sharers(count)
        if self.relays([(range(self.n_x), range(self.n_y))]):
            return shrinking_bands(count, 2 * nanoseconds / tuning.KERNEL_THREAD_NS, threads, pairs)
        if self.small:
            return spans(count, max(1, count))
        if nanoseconds < tuning.BRIEF_NS:  # Each further task would cost a wait for the GIL.
            return shrinking_bands(
                count, min(2 * nanoseconds / tuning.THREAD_NS, threads * (1 + (pairs is Pairs.UPPER))), threads, pairs
            )
        return spans(count, self.band(count, max(usual_size, int(tuning.CALL_NS / self.cost / max(1, across))), across))

    def by_rows(self, pairs: Pairs = Pairs.ALL) -> list[Block]:
        """Cut the job into bands of X's rows, each against all of Y."""
        bands = self._bands(self.n_x, self.n_y, tuning.ROW_BAND, pairs)
        return [(rows, range(rows.start if pairs is Pairs.UPPER else 0, self.n_y)) for rows in bands]

    def by_columns(self, pairs: Pairs = Pairs.ALL) -> list[Block]:
        """Cut the job into bands of Y's rows, each against all of X. The longest come first."""
        n = self.n_y
        bands = [range(n - band.stop, n - band.start) for band in self._bands(n, self.n_x, tuning.COLUMN_BAND, pairs)]
        return [(range(columns.stop if pairs is Pairs.UPPER else self.n_x), columns) for columns in bands]

    @property
    def few_x(self) -> bool:
        """Whether X has too few rows to keep the threads busy."""
        return self.n_x < min(self.n_y, tuning.QUERIES_PER_THREAD * self.threads)

    def run(self, task: Callable[[range, range], T], blocks: Sequence[Block]) -> list[T]:
        """Run a task for each block."""
        if len(blocks) == 1 and self.small and not self.options.progress:
            return [task(*blocks[0])]
        sizes = [len(rows) * len(columns) for rows, columns in blocks]
        return run([partial(task, *block) for block in blocks], self.options, sizes=sizes)


#: Writes a block's distances into an array of its shape. It may skip the pairs that do not count.
Fill = Callable[[range, range, Pairs, Floats], None]
Listed = Callable[[Positions, Positions], Floats]


class FilledTiles(Tiles):
    """Distances that no register tile yields. `fill` gives them by blocks, or `listed` by pairs, or both.

    With both, `listed` repairs the NaNs that `fill` leaves. What is NaN after that is undefined.
    """

    #: What a block holds when `fill` gets it.
    _blank = 0.0

    def __init__(
        self,
        shape: tuple[int, int],
        dtype: np.dtype[Any],
        options: Options,
        cost: float,
        listed: Listed,
        fill: Fill | None = None,
        *,
        repairs: bool = True,
        serial: bool = False,
    ) -> None:
        super().__init__(*shape, dtype, replace(options, threads=1) if serial else options)
        self._listed, self._fill_block, self._repairs, self._pair_cost = listed, fill, repairs, cost
        # Whatever the real cost, a call's block must stay in cache.
        self.cost = max(cost, tuning.CALL_NS / tuning.CACHED_VALUES)
        self.most_x = 64

    @property
    def small(self) -> bool:
        return self.n_x * self.n_y * self._pair_cost < tuning.THREAD_NS

    @property
    def pair_cost(self) -> float:
        return self._pair_cost + tuning.BUFFERED_PAIR_NS

    def _feed(self, sink: Sink, arguments: Arguments, rows: range, columns: range) -> None:
        with scratch.lent(len(rows) * len(columns) + PANEL_LIMIT, self.dtype) as memory:
            memory.fill(self._blank if self._fill_block else nan)
            self._feed_through(memory, sink, arguments, rows, columns)

    def _feed_through(self, memory: Floats, sink: Sink, arguments: Arguments, rows: range, columns: range) -> None:
        pairs, size = Pairs(int(arguments["pairs"])), self.dtype.itemsize
        block = memory[:-PANEL_LIMIT].reshape(len(rows), len(columns))
        if self._fill_block:
            self._fill_block(rows, columns, pairs, block)
        if self._repairs and np.isnan(block.max()):
            i, j = np.nonzero(np.isnan(block))
            ahead = (j + columns.start) - (i + rows.start)
            counted = slice(None) if pairs is Pairs.ALL else ahead > 0 if pairs is Pairs.UPPER else ahead != 0
            i, j = i[counted], j[counted]
            with np.errstate(over="ignore"):
                block[i, j] = self._listed(i + rows.start, j + columns.start) if len(i) else 0
        start = address(memory) - (rows.start * len(columns) + columns.start) * size
        self._call(filled_kernel(host(), size, sink), {**arguments, "filled": start, "filled_stride": len(columns)})

    def paired(self, first: Positions, second: Positions) -> Floats:
        def part(span: range) -> Floats:
            return self._listed(first[span.start : span.stop], second[span.start : span.stop])

        parts = run_spans(part, len(first), self.cost, self.options) if len(first) else [np.empty(0)]
        distances = np.concatenate(parts).astype(self.dtype, copy=False)
        if (undefined := np.flatnonzero(np.isnan(distances))).size:
            distances[undefined] = self._fill
            self._note(first[undefined[0]], second[undefined[0]], len(undefined))
        return distances
