"""Sweeps that keep the nearest rows."""

import threading
from collections.abc import Sequence
from functools import partial

import numpy as np

from distal.engine.machine import require_memory
from distal.engine.source import Floats, Positions
from distal.engine.sweep import run_spans, spans, thread_count
from distal.engine.tiles import Arguments, Block, Tiles
from distal.errors import option
from distal.kernels.cpu import PANEL_LIMIT, host
from distal.kernels.epilogue import Pairs
from distal.kernels.jit import address
from distal.kernels.sinks import Closest, Nearest, heap_sort_kernel

Neighbours = tuple[Positions, Floats]
Groups = tuple[Positions, Positions] | None

_NONE = np.iinfo(np.int64).max


def _padded(numbers: Positions) -> Positions:
    return np.concatenate([numbers, np.zeros(PANEL_LIMIT, np.int64)], dtype=np.int64)


class _Heaps:
    """The k nearest so far, for each row of X."""

    def __init__(self, tiles: Tiles, k: int, groups: Groups) -> None:
        self._tiles, self._k = tiles, k
        self._distances, self._indices = np.full((tiles.n_x, k), np.inf, tiles.dtype), np.full((tiles.n_x, k), _NONE)
        self._held = {"limits": np.full(tiles.n_x + PANEL_LIMIT, np.inf, tiles.dtype)}
        if groups is not None:
            self._held |= {"x_groups": _padded(groups[0]), "y_groups": _padded(groups[1])}  # type: ignore[dict-item]
        arrays = {"distances": self._distances, "indices": self._indices, **self._held}
        self.arguments: Arguments = {"k": k, **{name: address(array) for name, array in arrays.items()}}

    def sorted(self) -> Neighbours:
        kernel, k = heap_sort_kernel(host(), self._tiles.dtype.itemsize), self._k
        if k > 1:
            run_spans(
                lambda rows: kernel({**self.arguments, "start": rows.start, "stop": rows.stop}),
                self._tiles.n_x,
                30 * k,
                self._tiles.options,
            )
        if (self._indices[:, -1] == _NONE).any():
            unfilled = self._indices == _NONE
            self._indices[unfilled], self._distances[unfilled] = -1, np.nan
        return self._indices, self._distances


def merged(parts: Sequence[Neighbours], k: int) -> Neighbours:
    """Return the k nearest of several lists for the same queries, by the same tie rule."""
    indices, distances = (np.hstack(arrays) for arrays in zip(*parts, strict=True))
    order = np.lexsort((indices, distances))[:, :k]
    return np.take_along_axis(indices, order, 1), np.take_along_axis(distances, order, 1)


def _require(tiles: Tiles, k: int) -> None:
    size = tiles.n_x * k * (8 + tiles.dtype.itemsize)
    require_memory(size, f"{k:,} neighbours for each of {tiles.n_x:,} rows", f"Ask for fewer with {option('k')}.")


def among(tiles: Tiles, k: int, groups: Groups) -> Neighbours:
    """Find each row's nearest among the others, from one triangle of a symmetric measure."""
    _require(tiles, k)
    heaps, sink = _Heaps(tiles, k, groups), Nearest(True, groups is not None)
    size = max(1, tiles.n_x) if tiles.small else max(tiles.band(tiles.n_x, 2048), tiles.n_x // 400)
    bands = spans(tiles.n_x, size)
    locks = {band: threading.Lock() for band in bands}
    feed = partial(tiles.feed, sink, heaps.arguments, pairs=Pairs.UPPER)

    def task(rows: range, columns: range) -> None:
        if rows != columns:
            with locks[rows], locks[columns]:
                return feed(rows, columns)
        # In a sorted table, each row in turn would be the nearest so far. So the adjacent ones go first.
        parts = [rows[part.start : part.stop] for part in spans(len(rows), 4 * PANEL_LIMIT)]
        with locks[rows]:
            for part in parts:
                feed(part, part)
            for part in parts[:-1]:
                feed(part, range(part.stop, rows.stop))
        return None

    # Outwards from the diagonal, and in an order in which neighbouring tasks seldom share a band.
    blocks: list[Block] = []
    for gap in range(len(bands)):
        firsts = sorted(range(len(bands) - gap), key=lambda first: first // max(gap, 1) % 2)
        blocks += [(bands[first], bands[first + gap]) for first in firsts]
    tiles.run(task, blocks)
    return heaps.sorted()


def across(tiles: Tiles, k: int, groups: Groups, pairs: Pairs) -> Neighbours:
    """Find the nearest rows of Y for each row of X."""
    _require(tiles, k)
    sink = Nearest(False, groups is not None)
    if tiles.small or not tiles.few_x:
        heaps = _Heaps(tiles, k, groups)
        tiles.run(lambda rows, columns: tiles.feed(sink, heaps.arguments, rows, columns, pairs), tiles.by_rows())
        return heaps.sorted()

    def task(rows: range, columns: range) -> Neighbours:
        own = _Heaps(tiles, k, groups)
        tiles.feed(sink, own.arguments, rows, columns, pairs)
        return own.sorted()

    shares = spans(tiles.n_y, -(-tiles.n_y // thread_count(tiles.options)))
    return merged(tiles.run(task, [(range(tiles.n_x), columns) for columns in shares]), k)


def closest(tiles: Tiles) -> Neighbours:
    """Find the nearest row of X for each row of Y."""
    best, least = np.full(tiles.n_y, -1, np.int64), np.full(tiles.n_y, np.nan, tiles.dtype)
    sink, arguments = Closest(), {"best": address(best), "least": address(least)}
    tiles.run(lambda rows, columns: tiles.feed(sink, arguments, rows, columns, Pairs.ALL), tiles.by_columns())
    return best, least
