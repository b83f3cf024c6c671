"""Sweeps that keep the nearest rows."""

from collections.abc import Iterator, Sequence
from itertools import product
from math import log, sqrt

import numpy as np

from distal import tuning
from distal.compiler.jit import address
from distal.engine.machine import require_memory
from distal.engine.search.ordering import nearest_first
from distal.engine.source import Floats, Positions, Source
from distal.engine.sweep import progress, run_spans, spans
from distal.engine.tiles import Arguments, Block, Tiles, area
from distal.errors import option
from distal.pairwise.epilogue import Pairs
from distal.pairwise.shortlist import MARGIN, NO_ROW, ShortlistArrays, offer_lists, trim_pools
from distal.pairwise.sinks import ClosestSink, NearestSink
from distal.pairwise.tile import PANEL_LIMIT
from distal.tables.table import row_blocks

Neighbours = tuple[Positions, Floats]
Groups = tuple[Positions, Positions] | None
#: For the rows of each of two sides, the distance past which no neighbour is wanted. NaN sets no limit.
Ceilings = tuple[Floats, Floats] | None


class Shortlists:
    """The k nearest so far, for each of some rows: in sorted lists or, for a large k, in pools."""

    def __init__(self, of: Tiles | Source, count: int, k: int, ceilings: Floats | None = None) -> None:
        self._options, self._k = of.options, k
        self.pooled, self.seeded = k > tuning.SORTED_LIST_LENGTH, ceilings is not None
        room = k + k // 2 if self.pooled else k
        size = count * (k + room * self.pooled) * (8 + of.dtype.itemsize)
        require_memory(size, f"{k:,} neighbours for each of {count:,} rows", f"Ask for fewer with {option('k')}.")
        distances, indices = (
            np.empty(count * room + 2 * MARGIN, of.dtype),
            np.empty(count * room + 2 * MARGIN, np.int64),
        )
        self._distances = distances[MARGIN:-MARGIN].reshape(count, room)
        self._indices = indices[MARGIN:-MARGIN].reshape(count, room)
        self._limits = np.full(count + PANEL_LIMIT, np.inf, of.dtype)
        bars = np.full(count, np.inf if ceilings is None else np.fmin(ceilings, np.inf), of.dtype)
        if not self.pooled:
            self._distances[:], self._indices[:] = bars[:, None], NO_ROW
        cycle, counts = 1 << room.bit_length(), np.zeros(count, np.int64)
        self._arrays = ShortlistArrays(
            self.pooled, k, room, cycle, int(0.618 * cycle) | 1, distances, indices, counts, bars
        )

    def arguments(self, side: str) -> Arguments:
        """Return the arguments under which a tile's sink finds these lists."""
        lists = self._arrays
        arrays = {"distances": lists.distances, "indices": lists.indices, "counts": lists.counts, "bars": lists.bars}
        places = {f"{side}_{name}": address(array) for name, array in (arrays | {"limits": self._limits}).items()}
        return places | {"k": lists.k, "room": lists.room, "cycle": lists.cycle, "leap": lists.leap}

    def ceilings(self, rows: slice | Positions) -> Floats:
        """Return the distances past which these rows want no neighbour."""
        return (self._arrays.bars[rows] if self.pooled else self._distances[rows, -1]).copy()

    def take_in(self, start: int, found: Neighbours, offset: int) -> None:
        """Offer the rows from `start` their nearest among the rows from `offset`. Any order gives the same."""
        indices, distances = (
            np.ascontiguousarray(found[0], np.int64),
            np.ascontiguousarray(found[1], self._limits.dtype),
        )
        offer_lists(self._arrays, start, indices, distances, offset)

    def sorted(self) -> Neighbours:
        indices, distances = self._sorted_pools() if self.pooled else (self._indices, self._distances)
        if (indices[:, -1] == NO_ROW).any():
            unfilled = indices == NO_ROW
            indices[unfilled], distances[unfilled] = -1, np.nan
        return indices, distances

    def _sorted_pools(self) -> Neighbours:
        count, k = len(self._indices), self._k
        indices, distances = np.empty((count, k), np.int64), np.empty((count, k), self._distances.dtype)

        def sort(span: range) -> None:
            for block in row_blocks((len(span), k)):
                rows = slice(span[block].start, span[block].stop)
                trim_pools(self._arrays, span[block])
                indices[rows], distances[rows] = nearest_first(self._indices[rows, :k], self._distances[rows, :k])

        run_spans(sort, count, 20 * k, self._options)
        return indices, distances


class _Search:
    """Offers blocks of pairs to the lists of X's rows and, if it has those too, of Y's."""

    def __init__(self, tiles: Tiles, groups: Groups, pairs: Pairs, *lists: Shortlists) -> None:
        self._tiles, self._pairs, self._sink = (
            tiles,
            pairs,
            NearestSink(len(lists) == 2, groups is not None, tiles.renamed, lists[0].pooled, lists[0].seeded),
        )
        self._groups = [
            np.concatenate([numbers, np.zeros(PANEL_LIMIT, int)], dtype=np.int64) for numbers in groups or ()
        ]
        self._arguments: Arguments = dict(zip(("x_groups", "y_groups"), map(address, self._groups), strict=False))
        for side, each in zip("xy", lists, strict=False):
            self._arguments |= each.arguments(side)
        self._arguments["ceilings"] = lists[0].ceilings  # for tiles that leave pairs out before any kernel sees them

    def __call__(self, rows: range, columns: range) -> None:
        self._tiles.feed(self._sink, self._arguments, rows, columns, self._pairs)

    def in_rounds(self, rounds: Sequence[Sequence[Block]]) -> None:
        """Search blocks on all threads. No two in a round fill the same list."""
        if len(rounds) == 1:
            self._tiles.sweep(self._sink, self._arguments, rounds[0], self._pairs)
            return
        with progress(self._tiles.options, "", sum(map(area, rounds))) as advance:
            for blocks in rounds:
                self._tiles.sweep(self._sink, self._arguments, blocks, self._pairs)
                advance(area(blocks))


def merged(of: Tiles, parts: Sequence[Neighbours], k: int) -> Neighbours:
    """Return the k nearest of several lists for the same queries, by the same tie rule."""
    lists = Shortlists(of, len(parts[0][0]), k)
    for part in parts:
        lists.take_in(0, part, 0)
    return lists.sorted()


def _bands(tiles: Tiles, count: int, each: int) -> list[range]:
    """Cut rows into even bands, a multiple of `each` for every thread, unless the job is too short to share."""
    if tiles.n_x * tiles.n_y * tiles.cost < tuning.KERNEL_THREAD_NS:
        return [range(count)]
    # Each band meets every other, so the blocks grow as the square of the threads.
    repaid = sqrt(tiles.n_x * tiles.n_y * tiles.cost / tuning.ROUND_BLOCK_NS)
    step = each * min(tiles.threads, max(2, int(min(repaid, count / tiles.thinnest) / each)))
    number = min(step * -(-count // (step * 2048)), max(step, 400))
    return spans(count, PANEL_LIMIT * max(1, -(-count // (number * PANEL_LIMIT))))


def _inside(bands: list[range]) -> Iterator[list[Block]]:
    """Yield the rounds within each band. Adjacent rows go first: in a sorted table, they give the tightest limits."""
    size = 4 * PANEL_LIMIT
    yield [(band[at : at + size],) * 2 for band in bands for at in range(0, len(band), size)]
    while size < len(bands[0]):
        yield [
            (band[at - size : at], band[at : at + size]) for band in bands for at in range(size, len(band), 2 * size)
        ]
        size *= 2


def _between(bands: list[range]) -> Iterator[list[Block]]:
    """Yield the rounds of a tournament in which each band meets every other."""
    last = len(bands) - 1 + len(bands) % 2
    for turn in range(last if len(bands) > 1 else 0):
        pairs = [(turn, last), *(sorted([(turn + gap) % last, (turn - gap) % last]) for gap in range(1, last // 2 + 1))]
        yield [(bands[first], bands[second]) for first, second in pairs if second < len(bands)]


def among(tiles: Tiles, k: int, groups: Groups, ceilings: Floats | None = None) -> Neighbours:
    """Find each row's nearest among the others, from one triangle of a symmetric measure."""
    lists, bands = Shortlists(tiles, tiles.n_x, k, ceilings), _bands(tiles, tiles.n_x, 2)
    _Search(tiles, groups, Pairs.UPPER, lists, lists).in_rounds([*_inside(bands), *_between(bands)])
    return lists.sorted()


def mutual(tiles: Tiles, k: int, groups: Groups, ceilings: Ceilings = None) -> tuple[Neighbours, Neighbours]:
    """Find the nearest rows of Y for each row of X, and of X for each row of Y, under a symmetric measure."""
    sizes = tiles.n_x, tiles.n_y
    x_lists, y_lists = (Shortlists(tiles, n, k, side) for n, side in zip(sizes, ceilings or (None, None), strict=True))
    xs, ys = (_bands(tiles, n, 1) for n in sizes)
    turns = max(len(xs), len(ys))
    rounds = [[(x, ys[j]) for i, x in enumerate(xs) if (j := (i + turn) % turns) < len(ys)] for turn in range(turns)]
    _Search(tiles, groups, Pairs.ALL, x_lists, y_lists).in_rounds(rounds)
    return x_lists.sorted(), y_lists.sorted()


def across(tiles: Tiles, k: int, groups: Groups, pairs: Pairs, ceilings: Floats | None = None) -> Neighbours:
    """Find the nearest rows of Y for each row of X, no farther than its ceiling."""
    if tiles.small or not tiles.few_x:
        lists = Shortlists(tiles, tiles.n_x, k, ceilings)
        _Search(tiles, groups, pairs, lists).in_rounds([tiles.by_rows()])
        return lists.sorted()

    bands, shares = _grid(tiles, k)
    by_share = {share.start: Shortlists(tiles, tiles.n_x, k, ceilings) for share in shares}
    searches = {start: _Search(tiles, groups, pairs, own) for start, own in by_share.items()}
    tiles.run(lambda rows, columns: searches[columns.start](rows, columns), list(product(bands, shares)))
    parts = [own.sorted() for own in by_share.values()]
    return merged(tiles, parts, k) if len(parts) > 1 else parts[0]


def _grid(tiles: Tiles, k: int) -> tuple[list[range], list[range]]:
    """Cut a few queries into bands, and Y into shares, so that each thread has a band against a share.

    Each share fills lists of its own from nothing, so there are only as many as the bands leave threads idle, and as
    are long beside that filling.
    """
    bands = max(1, min(tiles.n_x // tuning.QUERIES_PER_THREAD, tiles.threads // 2))
    filling = k * (1 + log(1 + tiles.n_y / k)) * tuning.OFFER_NS
    repaid = int(tiles.n_y * tiles.cost / filling / tuning.SHARE_FILLINGS)
    shares = min(tiles.threads // bands, max(2, repaid))
    return spans(tiles.n_x, -(-tiles.n_x // bands)), spans(tiles.n_y, -(-tiles.n_y // shares))


def closest(tiles: Tiles) -> Neighbours:
    """Find the nearest row of X for each row of Y."""
    best, least = np.full(tiles.n_y, -1, np.int64), np.full(tiles.n_y, np.nan, tiles.dtype)
    sink, arguments = ClosestSink(), {"best": address(best), "least": address(least)}
    tiles.sweep(sink, arguments, tiles.by_columns(), Pairs.ALL)
    return best, least
