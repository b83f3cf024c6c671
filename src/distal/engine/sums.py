"""The sweep that sums each row's distances to groups of rows."""

import threading
from collections.abc import Callable
from functools import cache
from itertools import islice

import numpy as np

from distal import tuning
from distal.compiler.cpu import host
from distal.compiler.jit import address, aligned
from distal.engine.matrices import STORES, into
from distal.engine.source import Floats, Positions
from distal.engine.sweep import checkpoint, progress, spans, thread_count
from distal.engine.tiles import Arguments, Block, Tiles, area, placed
from distal.pairwise.blocks import both_ways_kernel
from distal.pairwise.epilogue import Pairs
from distal.pairwise.sinks import SumSink
from distal.pairwise.tile import PANEL_LIMIT

Reduce = Callable[[slice, Floats], Floats]


def _bands(tiles: Tiles, n_cells: int) -> list[Block]:
    """Cut Y into bands of a fixed size, so that `reduce` sees the same arrays for any number of threads."""
    size = PANEL_LIMIT * max(1, min(4, tuning.SUMS_PER_TASK // n_cells // PANEL_LIMIT))
    return [(range(tiles.n_x), band) for band in spans(tiles.n_y, size)]


def from_square(tiles: Tiles, cells: Positions, reduce: Reduce) -> Floats:
    """Reduce, for each row of Y, its sums over the cells of X. They are added in X's order, whatever the threads."""
    cells, sink = np.ascontiguousarray(cells, np.int64), SumSink()
    n_cells = int(cells.max(initial=0)) + 1

    def task(rows: range, columns: range) -> Floats:
        held = np.zeros((n_cells, len(columns)))
        arguments = {"sums": address(held) - 8 * columns.start, "stride": len(columns), "cells": address(cells)}
        tiles.feed(sink, arguments, rows, columns, Pairs.DISTINCT)
        return reduce(slice(columns.start, columns.stop), held.T)

    return np.concatenate(tiles.run(task, _bands(tiles, n_cells)))


def _side(tiles: Tiles) -> int:
    """Return the side of a block of about a millisecond: large enough to repay packing, small enough for the cache."""
    return PANEL_LIMIT * int(min(max((1e6 / tiles.cost) ** 0.5 / PANEL_LIMIT, 4), 8))


def repays_a_triangle(tiles: Tiles, cells: Positions) -> bool:
    """Tell whether measuring each pair once would be quicker, and leave no thread idle."""
    threads, n = max(2, thread_count(tiles.options)), tiles.n_x
    costly = tiles.cost >= tuning.TRIANGLE_NS * tiles.dtype.itemsize * threads
    return costly and n * n >= 2 * threads * _side(tiles) ** 2 and (int(cells.max()) + 1) * n <= tuning.TRIANGLE_SUMS


def from_triangle(tiles: Tiles, cells: Positions, reduce: Reduce) -> Floats:
    """Give exactly the result of `from_square` for a symmetric measure, from half of the pairs.

    Each band of rows must meet the others in their order. The blocks start by antidiagonals, so they seldom wait.
    """
    n, n_cells, dtype, side = tiles.n_x, int(cells.max()) + 1, tiles.dtype, _side(tiles)
    bands, stride = spans(n, side), side + 16  # Rows a power of two apart would share their places in the cache.
    held = aligned(8 * n_cells * stride * len(bands)).view(np.float64).reshape(n_cells, -1)
    held[:], cells = 0, np.concatenate([cells, np.zeros(side, int)], dtype=np.int64)
    arguments = {"sums": address(held), "stride": held.shape[1], "cells": address(cells), "filled_stride": stride}
    kernel, met, added = both_ways_kernel(host(), dtype.itemsize), [0] * len(bands), threading.Condition()

    @cache
    def own_block(thread: int) -> Floats:
        return aligned(side * stride * dtype.itemsize).view(dtype)

    def task(rows: range, columns: range) -> None:
        block, i, j = own_block(threading.get_ident()), rows.start // side, columns.start // side
        if i == j or len(columns) < side:
            block[:] = 0
        store = into(block, rows, range(columns.start, columns.start + stride))
        tiles.feed(STORES[dtype.itemsize], store, rows, columns, Pairs.UPPER)
        with added:
            while not added.wait_for(lambda: (met[i], met[j]) == (j, i), timeout=0.05):
                checkpoint()
        kernel({**arguments, **placed(rows, columns, Pairs.UPPER), "filled": store["out"]})
        with added:
            met[i], met[j] = j + 1, i + 1
            added.notify_all()

    count = len(bands)
    blocks = ((bands[i], bands[at - i]) for at in range(2 * count) for i in range(at // 2 + 1) if at - i < count)
    with progress(tiles.options, "", n * (n + side) / 2) as advance:
        while batch := list(islice(blocks, 100 * thread_count(tiles.options))):
            tiles.run(task, batch)
            advance(area(batch))
    parts = (slice(band.start, band.stop) for _, band in _bands(tiles, n_cells))
    return np.concatenate([reduce(part, held[:, part].T) for part in parts])


def add(tiles: Tiles, cells: Positions, held: Floats, pairs: Pairs) -> None:
    """Add to float64 sums of cells by the rows of Y, in the same order."""
    cells, sink = np.ascontiguousarray(cells, np.int64), SumSink()
    arguments: Arguments = {"sums": address(held), "stride": tiles.n_y, "cells": address(cells)}
    tiles.run(lambda rows, columns: tiles.feed(sink, arguments, rows, columns, pairs), _bands(tiles, len(held)))
