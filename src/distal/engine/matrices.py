"""Sweeps that keep every distance: condensed, square and rectangular."""

from collections.abc import Callable
from typing import Any

import numpy as np

from distal.compiler.cpu import host
from distal.compiler.jit import address
from distal.engine.machine import require_memory
from distal.engine.options import Options
from distal.engine.source import Floats
from distal.engine.sweep import spans
from distal.engine.tiles import Arguments, Block, FilledTiles, Listed, Sink, Tiles, placed
from distal.errors import DistalError, option
from distal.pairwise.epilogue import Pairs
from distal.pairwise.sinks import StoreSink
from distal.pairwise.transpose import transpose_kernel

STORES = {4: StoreSink(4), 8: StoreSink(8)}


def row_start(row: Any, n: int) -> Any:
    """Return where the pair (row, 0) would be in a condensed matrix of n rows, so that (row, j) is j further on."""
    return row * n - (row + 1) * (row + 2) // 2


def allocate(shape: tuple[int, ...], dtype: np.dtype[Any], out: Floats | None) -> Floats:
    """Return the caller's array if it can take the result, or else a new one if there is memory for it."""
    if out is None:
        count = shape[0] * (shape[1] if len(shape) > 1 else 1)
        if count > 1_000_000:
            halve = f", or halve it with {option('dtype', 'float32')}" if dtype.itemsize == 8 else ""
            instead = (
                "Use nearest or within, or cluster by ward, single or a partition, which need no matrix. "
                f"Or stream it to disk with write{halve}."
            )
            require_memory(count * dtype.itemsize, f"a matrix of {count:,} distances", instead)
        return np.empty(shape, dtype)
    fits = isinstance(out, np.ndarray) and out.shape == shape and out.dtype == dtype
    if not (fits and out.flags.c_contiguous and out.flags.writeable):
        raise DistalError(f"out cannot take the result. Give a writable, C-contiguous {dtype} array of shape {shape}.")
    return out


def into(block: Floats, rows: range, columns: range) -> Arguments:
    """Return the arguments that make a `StoreSink` write these rows and columns into an array of just their size."""
    start = address(block) - (rows.start * len(columns) + columns.start) * block.itemsize
    return {"out": start, "stride": len(columns), "shrink": 0}


class WrittenTiles(FilledTiles):
    """Distances from a kernel that stores them. With `repairs`, `listed` redoes the pairs that it leaves as NaN.

    `write` takes the arguments of a `StoreSink` with those that place a block, and tells whether it left a NaN.
    """

    def __init__(
        self,
        shape: tuple[int, int],
        dtype: np.dtype[Any],
        options: Options,
        cost: float,
        listed: Listed,
        write: Callable[[Arguments, range, range], bool],
        repairs: bool = True,
    ) -> None:
        def fill(rows: range, columns: range, pairs: Pairs, block: Floats) -> None:
            write(into(block, rows, columns) | placed(rows, columns, pairs), rows, columns)

        super().__init__(shape, dtype, options, cost, listed, fill, repairs=repairs)
        self._write, self._in_place = write, True

    def _feed(self, sink: Sink, arguments: Arguments, rows: range, columns: range) -> None:
        # A matrix is written in place until the first NaN. From then on, blocks are buffered so as to be repaired.
        if self._in_place and sink == STORES[self.dtype.itemsize]:
            if not self._write(arguments, rows, columns):
                return
            self._in_place = False
        super()._feed(sink, arguments, rows, columns)


def _store(tiles: Tiles, arguments: Arguments, pairs: Pairs) -> None:
    # Bands of rows write the result in order; bands of columns pack each row of Y once.
    by_columns = 4 * tiles.n_y > min(tiles.n_x, 4096) if tiles.deep else pairs is Pairs.ALL and tiles.few_x
    sink, blocks = STORES[tiles.dtype.itemsize], tiles.by_columns(pairs) if by_columns else tiles.by_rows(pairs)
    tiles.sweep(sink, arguments, blocks, pairs)


def condensed(tiles: Tiles, out: Floats) -> None:
    """Fill in the pairs i < j, in SciPy's order."""
    _store(tiles, {"out": address(out), "stride": tiles.n_x, "shrink": 1}, Pairs.UPPER)


def rectangle(tiles: Tiles, out: Floats, pairs: Pairs = Pairs.ALL) -> None:
    """Fill in each pair that counts."""
    _store(tiles, {"out": address(out), "stride": tiles.n_y, "shrink": 0}, pairs)


def square(tiles: Tiles, out: Floats) -> None:
    """Fill in one triangle, and mirror each block of it while that is in cache. The diagonal is left alone."""
    n, size, start = tiles.n_x, out.itemsize, address(out)
    arguments, transpose = {"out": start, "stride": n, "shrink": 0}, transpose_kernel(host(), size)
    side = tiles.band(n, 256)
    below = np.tri(side, k=-1, dtype=bool)

    def task(rows: range, columns: range) -> None:
        tiles.feed(STORES[size], arguments, rows, columns, Pairs.UPPER)
        if rows == columns:
            block = out[rows.start : rows.stop, rows.start : rows.stop]
            np.copyto(block, block.T, where=below[: len(rows), : len(rows)])
        else:
            source, target = (start + (i.start * n + j.start) * size for i, j in ((rows, columns), (columns, rows)))
            strides = {"source_stride": n, "target_stride": n}
            transpose({"source": source, "target": target, **strides, "rows": len(rows), "columns": len(columns)})

    blocks: list[Block] = []
    for columns in spans(n, side):
        blocks += [(rows, columns) for rows in (*spans(columns.start, 2048 if tiles.deep else 512), columns)]
    tiles.run(task, blocks)
