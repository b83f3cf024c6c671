"""Sweeps that keep the nearest rows."""

import threading
from collections.abc import Sequence

import numpy as np

from distal.engine.machine import require_memory
from distal.engine.source import Floats, Positions, Source
from distal.engine.sweep import run_kernel, spans, thread_count
from distal.engine.tiles import Arguments, Block, Tiles
from distal.errors import option
from distal.kernels.cpu import PANEL_LIMIT, host
from distal.kernels.epilogue import Pairs
from distal.kernels.jit import address
from distal.kernels.shortlist import LONGEST_LIST, heap_sort_kernel, take_in_kernel
from distal.kernels.sinks import Closest, Nearest

Neighbours = tuple[Positions, Floats]
Groups = tuple[Positions, Positions] | None
#: For the rows of each of two sides, the distance past which no neighbour is wanted. NaN sets no limit.
Ceilings = tuple[Floats, Floats] | None

_NONE = np.iinfo(np.int64).max


class Shortlists:
    """The k nearest so far, for each of some rows."""

    def __init__(self, of: Tiles | Source, count: int, k: int, ceilings: Floats | None = None) -> None:
        size = count * k * (8 + of.dtype.itemsize)
        require_memory(size, f"{k:,} neighbours for each of {count:,} rows", f"Ask for fewer with {option('k')}.")
        self._options, self._k, self.heaps = of.options, k, k > LONGEST_LIST
        self._distances, self._indices = (
            np.full(count * k + PANEL_LIMIT, empty)[PANEL_LIMIT:].reshape(count, k)
            for empty in (of.dtype.type(np.inf), _NONE)
        )
        self._limits, self.seeded = np.full(count + PANEL_LIMIT, np.inf, of.dtype), ceilings is not None
        if ceilings is not None:  # Each place is held by no row, which any row at that very distance precedes.
            self._distances[:] = np.fmin(ceilings, np.inf)[:, None]

    def arguments(self, side: str) -> Arguments:
        arrays = {"distances": self._distances, "indices": self._indices, "limits": self._limits}
        return {"k": self._k, **{f"{side}_{name}": address(array) for name, array in arrays.items()}}

    def ceilings(self, rows: slice) -> Floats:
        """Return the distances past which these rows want no neighbour."""
        return self._distances[rows, 0 if self.heaps else -1].copy()

    def take_in(self, start: int, found: Neighbours, offset: int) -> None:
        """Offer the rows from `start` their nearest among the rows from `offset`. Any order gives the same."""
        indices, distances = map(np.ascontiguousarray, found, (np.int64, self._limits.dtype))
        lists = {"indices": address(indices), "distances": address(distances), "count": len(indices)}
        kernel = take_in_kernel(host(), distances.itemsize, self.heaps)
        kernel({**self.arguments("x"), **lists, "start": start, "offset": offset})

    def sorted(self) -> Neighbours:
        if self.heaps:
            kernel = heap_sort_kernel(host(), self._limits.itemsize)
            run_kernel(kernel, self.arguments("x"), len(self._indices), 30 * self._k, self._options)
        if (self._indices[:, -1] == _NONE).any():
            unfilled = self._indices == _NONE
            self._indices[unfilled], self._distances[unfilled] = -1, np.nan
        return self._indices, self._distances


class _Search:
    """Offers blocks of pairs to the lists of X's rows and, if it has those too, of Y's."""

    def __init__(self, tiles: Tiles, groups: Groups, pairs: Pairs, *lists: Shortlists) -> None:
        self._tiles, self._pairs, self._sink = (
            tiles,
            pairs,
            Nearest(len(lists) == 2, groups is not None, tiles.renamed, lists[0].heaps, lists[0].seeded),
        )
        self._groups = [
            np.concatenate([numbers, np.zeros(PANEL_LIMIT, int)], dtype=np.int64) for numbers in groups or ()
        ]
        self._arguments: Arguments = dict(zip(("x_groups", "y_groups"), map(address, self._groups), strict=False))
        for side, each in zip("xy", lists, strict=False):
            self._arguments |= each.arguments(side)

    def __call__(self, rows: range, columns: range) -> None:
        self._tiles.feed(self._sink, self._arguments, rows, columns, self._pairs)


def merged(parts: Sequence[Neighbours], k: int) -> Neighbours:
    """Return the k nearest of several lists for the same queries, by the same tie rule."""
    indices, distances = (np.hstack(arrays) for arrays in zip(*parts, strict=True))
    order = np.lexsort((indices, distances))[:, :k]
    return np.take_along_axis(indices, order, 1), np.take_along_axis(distances, order, 1)


def _bands(tiles: Tiles, count: int) -> dict[range, threading.Lock]:
    """Cut rows into bands. A task holds the locks of the two whose lists it fills."""
    size = max(1, count) if tiles.small else max(tiles.band(count, 2048), count // 400)
    return {band: threading.Lock() for band in spans(count, size)}


def among(tiles: Tiles, k: int, groups: Groups) -> Neighbours:
    """Find each row's nearest among the others, from one triangle of a symmetric measure."""
    lists, locks = Shortlists(tiles, tiles.n_x, k), _bands(tiles, tiles.n_x)
    search, bands = _Search(tiles, groups, Pairs.UPPER, lists, lists), list(locks)

    def task(rows: range, columns: range) -> None:
        if rows != columns:
            with locks[rows], locks[columns]:
                search(rows, columns)
            return
        # In a sorted table, each row in turn would be the nearest so far. So the adjacent ones go first.
        parts = [rows[part.start : part.stop] for part in spans(len(rows), 4 * PANEL_LIMIT)]
        with locks[rows]:
            for part in parts:
                search(part, part)
            for part in parts[:-1]:
                search(part, range(part.stop, rows.stop))

    # Outwards from the diagonal, and in an order in which neighbouring tasks seldom share a band.
    blocks: list[Block] = []
    for gap in range(len(bands)):
        firsts = sorted(range(len(bands) - gap), key=lambda first: first // max(gap, 1) % 2)
        blocks += [(bands[first], bands[first + gap]) for first in firsts]
    tiles.run(task, blocks)
    return lists.sorted()


def mutual(tiles: Tiles, k: int, groups: Groups, ceilings: Ceilings = None) -> tuple[Neighbours, Neighbours]:
    """Find the nearest rows of Y for each row of X, and of X for each row of Y, under a symmetric measure."""
    (x_lists, x_locks), (y_lists, y_locks) = (
        (Shortlists(tiles, n, k, side), _bands(tiles, n))
        for n, side in zip((tiles.n_x, tiles.n_y), ceilings or (None, None), strict=True)
    )
    search, y_bands = _Search(tiles, groups, Pairs.ALL, x_lists, y_lists), list(y_locks)

    def task(rows: range, columns: range) -> None:
        with x_locks[rows], y_locks[columns]:
            search(rows, columns)

    turns = range(len(y_bands))
    tiles.run(task, [(rows, y_bands[(i + turn) % len(turns)]) for turn in turns for i, rows in enumerate(x_locks)])
    return x_lists.sorted(), y_lists.sorted()


def across(tiles: Tiles, k: int, groups: Groups, pairs: Pairs, ceilings: Floats | None = None) -> Neighbours:
    """Find the nearest rows of Y for each row of X, no farther than its ceiling."""
    if tiles.small or not tiles.few_x:
        lists = Shortlists(tiles, tiles.n_x, k, ceilings)
        tiles.run(_Search(tiles, groups, pairs, lists), tiles.by_rows())
        return lists.sorted()

    def task(rows: range, columns: range) -> Neighbours:
        own = Shortlists(tiles, tiles.n_x, k, ceilings)
        _Search(tiles, groups, pairs, own)(rows, columns)
        return own.sorted()

    shares = spans(tiles.n_y, -(-tiles.n_y // thread_count(tiles.options)))
    return merged(tiles.run(task, [(range(tiles.n_x), columns) for columns in shares]), k)


def closest(tiles: Tiles) -> Neighbours:
    """Find the nearest row of X for each row of Y."""
    best, least = np.full(tiles.n_y, -1, np.int64), np.full(tiles.n_y, np.nan, tiles.dtype)
    sink, arguments = Closest(), {"best": address(best), "least": address(least)}
    tiles.sweep(sink, arguments, tiles.by_columns(), Pairs.ALL)
    return best, least
