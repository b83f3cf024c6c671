"""The sweep that keeps the pairs within a radius."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from distal.compiler.jit import address
from distal.engine.machine import require_memory
from distal.engine.search.ordering import Found, grouped
from distal.engine.tiles import Block, Tiles
from distal.pairwise.epilogue import Pairs
from distal.pairwise.sinks import WithinSink

T = TypeVar("T")


def require_room(count: float, radius: float, in_order: bool = True) -> None:
    """Refuse a radius that takes in more pairs than memory holds. Pairs that come out of order are sorted twice."""
    what = f"the pairs within {radius:g}, about {count:,.0f} of them or more,"
    require_memory((48 if in_order else 96) * count, what, "Give a smaller distance.")


def joined(parts: Sequence[Found]) -> Found:
    """Copy lists of pairs into one."""
    firsts, seconds, distances = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    return firsts, seconds, distances


def within(tiles: Tiles, radius: float, pairs: Pairs) -> Found:
    """List the pairs at most `radius` apart, by query and then by row."""
    if pairs is Pairs.ALL and tiles.few_x:
        parts = in_blocks(tiles, radius, pairs, tiles.by_columns(), lambda *part: joined([part]))
        return grouped(*joined(parts[::-1]))
    return joined(in_blocks(tiles, radius, pairs, tiles.by_rows(pairs), grouped))


def in_blocks(tiles: Tiles, radius: float, pairs: Pairs, blocks: Sequence[Block], copy: Callable[..., T]) -> list[T]:
    """Return the pairs of each block that are at most `radius` apart, as `copy` takes them out of a larger buffer."""
    sink, whole = WithinSink(), tiles.n_x * tiles.n_y / (2 if pairs is Pairs.UPPER else 1)
    # What has been swept and found so far. It sizes the next task's lists, and warns of a result too large to hold.
    swept, counts = [1], [0]

    def task(rows: range, columns: range) -> T:
        area = len(rows) * len(columns)
        # A task that runs out of room is swept again, and room that is never touched costs next to nothing.
        room = min(area, 256 * (len(rows) + 256) + int(1.5 * area * sum(counts) / sum(swept)))
        while True:
            found, lists = (
                np.zeros(1, np.int64),
                (np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room, tiles.dtype)),
            )
            places = dict(zip(("found", "firsts", "seconds", "distances"), map(address, (found, *lists)), strict=True))
            tiles.feed(sink, {**places, "room": room, "radius": radius}, rows, columns, pairs)
            if (count := int(found[0])) <= room:
                break
            require_room(sum(counts) + count, radius)
            room = count
        swept.append(area)
        counts.append(count)
        require_room(sum(counts) * (max(1, whole / sum(swept) / 4) if len(swept) > 4 else 1), radius)
        return copy(*(each[:count] for each in lists))

    return tiles.run(task, blocks or [(range(0), range(0))])
