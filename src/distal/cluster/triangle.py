"""Whole passes over a triangle of gaps, in place and in the order of memory: listing the nearest, and contracting."""

from collections.abc import Callable
from functools import partial

import numpy as np

from distal.cluster.clusters import WARD, Clusters, combine, nothing
from distal.cluster.merging import Lists, offer
from distal.cluster.rows import unit_of
from distal.engine.options import Options
from distal.engine.source import Floats, Positions
from distal.engine.sweep import run
from distal.kernels.loops import LeanLoop, Loop

#: Slots in a task. Their column strip is then a page of memory wide.
_TASK = 512
#: Cells tested as one vector before any is looked at alone.
_CHUNK = 64
#: Rows that gather from a column strip at once: few enough to stay in the first-level cache.
_BAND = 16
#: Cells in a task of plain arithmetic, which fit the second-level cache.
_SPAN = 1 << 17


def _over_slots(task: Callable[[int, int], None], n: int, options: Options) -> None:
    run([partial(task, start, min(start + _TASK, n)) for start in range(0, n, _TASK)], options, label="merging")


def nearest_lists(c: Clusters, length: int, options: Options) -> Lists:
    """List each cluster's nearest."""
    n = len(c.size)
    lists = Lists.empty(n, length)
    _over_slots(partial(_list.compiled, c, lists), n, options)
    return lists


@LeanLoop
def _list(c: Clusters, lists: Lists, start: int, stop: int) -> None:
    # Both walks lead away from the diagonal, so that sorted rows meet their nearest first.
    n, bounds, light = len(c.size), lists.bound, c.lightness
    for row in range(start, stop):
        for left in range(row + 1, n, _CHUNK):
            right = min(left + _CHUNK, n)
            gaps, others = c.cells[c.starts[row] + left : c.starts[row] + right], light[left:right]
            hit, bound, own = False, bounds[row], light[row]
            for at in range(len(gaps)):
                hit |= gaps[at] < bound * (own + others[at])
            for at in range(len(gaps) if hit else 0):
                if gaps[at] < bounds[row] * (own + others[at]):
                    offer(lists, row, left + at, gaps[at] / (own + others[at]), c.size[left + at])
    for row in range(stop - 2, -1, -1):
        for left in range(max(start, row + 1), stop, _CHUNK):
            right = min(left + _CHUNK, stop)
            gaps, others = c.cells[c.starts[row] + left : c.starts[row] + right], light[left:right]
            hit, theirs, own = False, bounds[left:right], light[row]
            for at in range(len(gaps)):
                hit |= gaps[at] < theirs[at] * (own + others[at])
            for at in range(len(gaps) if hit else 0):
                if gaps[at] < theirs[at] * (own + others[at]):
                    offer(lists, left + at, row, gaps[at] / (own + others[at]), c.size[row])


def contract(c: Clusters, options: Options) -> Clusters:
    """Write all pending merges to the cells, and return the clusters that remain.

    Each row shrinks where it lies, so no task waits for another. First the columns of every row are folded into
    clusters; then the row of each cluster gathers those of its parts.
    """
    n, kept = len(c.size), c.survivors()
    tops = c.parent
    while not np.array_equal(higher := tops[tops], tops):
        tops = higher
    cluster = np.searchsorted(kept, tops)
    # A cluster is kept in its highest slot, so those with a part to the right of a row are those from `first` on.
    first = np.searchsorted(kept, np.arange(n), side="right")
    _over_slots(partial(_fold.compiled, c, cluster, first, len(kept)), n, options)
    c.starts[:] += np.arange(1, n + 1) - first
    parts = np.flatnonzero(tops != np.arange(n))
    parts = parts[np.argsort(cluster[parts], kind="stable")]
    gather = partial(_gather.compiled, c, kept, parts, cluster[parts], first[parts], c.spread[kept])
    _over_slots(gather, len(kept), options)
    return c.renumbered(kept)


@Loop
def _fold(c: Clusters, cluster: Positions, first: Positions, count: int, start: int, stop: int) -> None:
    totals, method = np.empty(count), c.method
    for row in range(start, stop):
        gaps = c.cells[c.starts[row] + row + 1 : c.starts[row] + len(cluster)]
        into, share, later, own = cluster[row + 1 :], c.share[row + 1 :], totals[first[row] :], c.share[row]
        later[:] = nothing(method)
        for at in range(len(gaps)):
            place = np.uintp(into[at])  # Unsigned, or each index is tested for counting from the end.
            totals[place] = combine(method, totals[place], share[at] * gaps[at])
        for at in range(len(later)):
            gaps[at] = own * later[at]


@Loop
def _gather(
    c: Clusters, kept: Positions, parts: Positions, into: Positions, first: Positions, spread: Floats, *span: int
) -> None:
    count, method, cells, starts = len(kept), c.method, c.cells, c.starts[kept]
    for top in range(span[0], span[1], _BAND):
        bottom = min(top + _BAND, span[1])
        for at in range(np.searchsorted(into, top), len(parts)):
            cluster, start = into[at], c.starts[parts[at]]
            for row in range(max(top, first[at]), min(bottom, cluster)):
                place = np.uintp(starts[row] + cluster)
                cells[place] = combine(method, cells[place], cells[np.uintp(start + row)])
            if cluster < bottom:
                own = cells[starts[cluster] + cluster + 1 : starts[cluster] + count]
                theirs = cells[start + cluster + 1 : start + count]
                for column in range(len(own)):
                    own[column] = combine(method, own[column], theirs[column])
        for row in range(top, bottom if method == WARD else top):
            own, others = cells[starts[row] + row + 1 : starts[row] + count], spread[row + 1 :]
            for column in range(len(own)):
                own[column] = max(own[column] - (spread[row] + others[column]), 0.0)


def square(cells: Floats, options: Options) -> float:
    """Square the distances in place, in a unit that keeps the squares in range, and return that unit."""
    spans = np.array_split(cells, 1 + len(cells) // _SPAN)
    unit = unit_of(np.array(run([span.max for span in spans], options)))
    run([partial(_square, span, unit) for span in spans], options)
    return unit


def _square(span: Floats, unit: float) -> None:
    np.square(np.divide(span, unit, out=span), out=span)
