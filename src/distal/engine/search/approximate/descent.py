"""NN-descent (Dong, Charikar and Li, 2011): two rows that have a neighbour in common may well be neighbours."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from distal import tuning
from distal.compiler.kernel import Int32s, Ints, kernel
from distal.compiler.vectors import lane_bits, load, prefetch
from distal.engine.options import Options
from distal.engine.search.approximate.group_sweep import GroupSweep, RowGroups
from distal.engine.sweep import checkpoint, run, spans, thread_count
from distal.pairwise.neighbour_lists import LANES, VACANT, NeighbourLists

#: Centres whose groups are made at once; and the links that a kernel turns round before it lets Ctrl-C through.
_BATCH_CENTRES, _LINKS_PER_CALL = 2048, 1 << 20
#: The most threads that turn links round. Each needs a count for every row.
_TURNING_THREADS = 4


class Links(NamedTuple):
    """The lists as they were when a round began, both ways. Entries are as in `NeighbourLists`."""

    onward: Int32s
    #: The rows that list row r are in `back`, from `starts[r]` to `starts[r + 1]`, in order.
    starts: Ints
    back: Int32s


@kernel
def copy_links(lists: NeighbourLists, onward: Int32s, rows: range, counts: Ints) -> None:
    """Copy the entries of some lists, which are then no longer new, and count how often each row is listed."""
    for row in rows:
        for place in range(onward.shape[1]):
            at = LANES + row * lists.length + place
            onward[row, place] = entry = lists.entries[at]
            lists.entries[at] = entry & -2
            if entry != VACANT:
                counts[entry >> 1] += 1


@kernel
def turn_links(onward: Int32s, back: Int32s, rows: range, places: Ints) -> None:
    """Put each of these rows at the next of the `places` of each row that it lists."""
    for row in rows:
        for place in range(onward.shape[1]):
            entry = onward[row, place]
            if entry != VACANT:
                back[places[entry >> 1]] = 2 * row + (entry & 1)
                places[entry >> 1] += 1


def _links(lists: NeighbourLists, options: Options) -> Links:
    """This is a counting sort, in which each thread has a run of the rows."""
    n = len(lists.bars)
    shares = spans(n, -(-n // min(_TURNING_THREADS, thread_count(options))))
    onward, counts = np.empty((n, lists.length), np.int32), np.zeros((len(shares), n), np.int64)

    def task(step: Callable[[range, Ints], None], share: range, tally: Ints) -> None:
        for span in spans(len(share), 1 + _LINKS_PER_CALL // lists.length):
            checkpoint()
            step(share[span.start : span.stop], tally)

    def in_shares(step: Callable[[range, Ints], None], tallies: Ints) -> None:
        run([partial(task, step, *pair) for pair in zip(shares, tallies, strict=True)], options)

    in_shares(partial(copy_links, lists, onward), counts)
    starts = np.r_[0, counts.sum(axis=0).cumsum()]
    back = np.empty(starts[-1], np.int32)
    in_shares(partial(turn_links, onward, back), starts[:-1] + counts.cumsum(axis=0) - counts)
    return Links(onward, starts, back)


def _append(entries: Int32s, new: int, members: Int32s, count: int) -> int:
    """Add the rows of the entries that are new, or of those that are not, and return how many members there are."""
    for at in range(len(entries)):
        members[count] = entries[at] >> 1
        count += ((entries[at] & 1) == new) & (entries[at] != VACANT)
    return count


def _unreturned(links: Links, centre: int, entries: Int32s) -> int:
    """Write out the rows that list a centre and are not on its list, and return how many there are."""
    count = 0
    for at in range(links.starts[centre], links.starts[centre + 1]):
        entries[count], found = links.back[at], 0
        for place in range(0, links.onward.shape[1], LANES):
            found |= lane_bits((load(links.onward[centre], place, LANES) | 1) == (links.back[at] | 1))
        count += found == 0
    return count


@kernel
def gather_neighbourhoods(links: Links, centres: Int32s, most: int, spare: Int32s, groups: RowGroups) -> int:
    """Group the rows that each centre lists with those that list it, new ones first. Return how many groups there are.

    A centre that over `most` rows list has several groups, each with a part of them.
    """
    members, count, n_groups = groups.members, 0, 0
    for turn in range(len(centres)):
        coming, onward = centres[min(turn + 4, len(centres) - 1)], links.onward[centres[turn]]
        prefetch(links.starts, centres[min(turn + 8, len(centres) - 1)])
        for offset in (0, 15):
            prefetch(links.onward[coming], offset)
            prefetch(links.back, links.starts[coming] + offset)
        listers = _unreturned(links, centres[turn], spare)
        parts = max(1, -(-listers // most))
        for part in range(parts):
            start, some = count, spare[part * listers // parts : (part + 1) * listers // parts]
            middle = _append(some, 1, members, _append(onward, 1, members, start))
            if middle > start:
                count = _append(some, 0, members, _append(onward, 0, members, middle))
                for place, value in enumerate((start, middle, count)):
                    groups.bounds[n_groups, place] = value
                n_groups += 1
    return n_groups


def _neighbourhoods(links: Links, centres: Int32s) -> RowGroups:
    listers, width = links.starts[centres + 1] - links.starts[centres], links.onward.shape[1]
    most = int(tuning.LISTERS_PER_NEIGHBOUR * width)
    parts = len(centres) + listers.sum() // most
    groups = RowGroups(np.zeros(parts * width + listers.sum() + 1, np.int32), np.zeros((parts, 3), np.int64))
    count = gather_neighbourhoods(links, centres, most, np.zeros(listers.max() + 1, np.int32), groups)
    return groups._replace(bounds=groups.bounds[:count])


def descend(sweep: GroupSweep, lists: NeighbourLists, order: Int32s) -> None:
    """Measure the pairs round each row of which one at least is new. In this `order`, near rows follow each other."""
    links = _links(lists, replace(sweep.rows.options, progress=False))
    batches = [partial(_neighbourhoods, links, order[at.start : at.stop]) for at in spans(len(order), _BATCH_CENTRES)]
    sweep.offer(lists, batches, "Neighbours of neighbours")
