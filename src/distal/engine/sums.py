"""The sweep that sums each row's distances to groups of rows."""

from collections.abc import Callable

import numpy as np

from distal.engine.source import Floats, Positions
from distal.engine.sweep import spans
from distal.engine.tiles import Arguments, Block, Tiles
from distal.kernels.cpu import PANEL_LIMIT
from distal.kernels.epilogue import Pairs
from distal.kernels.jit import address
from distal.kernels.sinks import Sums

#: The sums that a task holds at once: they should stay in the second-level cache.
_HELD = 1 << 15


def _bands(tiles: Tiles, n_cells: int) -> list[Block]:
    """Cut Y into bands of a fixed size, so that `reduce` sees the same arrays for any number of threads."""
    size = PANEL_LIMIT * max(1, min(4, _HELD // n_cells // PANEL_LIMIT))
    return [(range(tiles.n_x), band) for band in spans(tiles.n_y, size)]


def sums(tiles: Tiles, cells: Positions, reduce: Callable[[slice, Floats], Floats], pairs: Pairs) -> Floats:
    """Reduce, for each row of Y, its sums over the cells of X. They are added in X's order, whatever the threads."""
    cells, sink = np.ascontiguousarray(cells, np.int64), Sums()
    n_cells = int(cells.max(initial=0)) + 1

    def task(rows: range, columns: range) -> Floats:
        held = np.zeros((n_cells, len(columns)))
        arguments = {"sums": address(held) - 8 * columns.start, "stride": len(columns), "cells": address(cells)}
        tiles.feed(sink, arguments, rows, columns, pairs)
        return reduce(slice(columns.start, columns.stop), held.T)

    return np.concatenate(tiles.run(task, _bands(tiles, n_cells)))


def add(tiles: Tiles, cells: Positions, held: Floats, pairs: Pairs) -> None:
    """Add to float64 sums of cells by the rows of Y, in the same order."""
    cells, sink = np.ascontiguousarray(cells, np.int64), Sums()
    arguments: Arguments = {"sums": address(held), "stride": tiles.n_y, "cells": address(cells)}
    tiles.run(lambda rows, columns: tiles.feed(sink, arguments, rows, columns, pairs), _bands(tiles, len(held)))
