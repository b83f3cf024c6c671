"""Which clusters merge next, found from a short list of each one's nearest."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from distal.cluster.clusters import WARD, Clusters, cell, combine, gap, key, merge, root, shares
from distal.engine.source import Floats, Positions
from distal.kernels.loops import LeanLoop

#: A gap costs the product of two clusters' parts, so no cluster gets more before the cells are rewritten.
_MOST_PARTS = 16
#: Rough gaps tested as one vector before any is looked at alone.
_CHUNK = 32
#: The places in `Log.counts`.
MERGED, STARTED, DEPTH = range(3)


class Lists(NamedTuple):
    """Each cluster's nearest others, nearest first."""

    near: Positions
    keys: Floats
    #: The size of each neighbour when its key was exact. Once it has merged, the key is a lower bound.
    seen: Floats
    #: No cluster is nearer than this, unless it holds a listed one.
    bound: Floats

    @classmethod
    def empty(cls, n: int, length: int) -> Self:
        """Return lists with nothing in them yet."""
        return cls(np.full((n, length), -1), np.full((n, length), np.inf), np.zeros((n, length)), np.full(n, np.inf))


class Log(NamedTuple):
    """The merges made, and all else that a loop needs to go on after it has paused for Ctrl-C."""

    slots: Positions
    keys: Floats
    counts: Positions
    chain: Positions
    stuck: NDArray[np.bool_]
    #: The slots that hold a cluster, where the loop may search all of them; else empty.
    live: Positions
    #: Room for two lists; and for each slot, the last merge that listed it.
    both: Positions
    listed: Positions
    #: Any coordinates of the live centres, rounded and by column, with a row more for their gaps from one of them;
    #: and the most that this rounding can change a distance.
    centres: Floats
    slack: float

    @classmethod
    def empty(cls, c: Clusters, length: int, search: bool) -> Self:
        """Return the log before any merge."""
        n = len(c.size)
        centres = np.zeros((c.anchors.shape[1] + 1, n * search))
        centres[:-1] = (c.anchors[: n * search] + c.offsets[: n * search]).T
        slack = 4 * np.finfo(float).eps * np.sqrt(len(centres)) * float(np.abs(centres).max(initial=0))
        merges = np.empty((n - 1, 2), np.intp), np.empty(n - 1)
        chain = np.zeros(3, np.intp), np.empty(n, np.intp), np.zeros(n, bool), np.arange(n * search)
        return cls._make([*merges, *chain, np.empty(2 * length, np.intp), np.zeros(n, np.intp), centres, slack])


def offer(lists: Lists, owner: int, other: int, value: float, size: float) -> None:
    """List a neighbour, if it is near enough. Whichever is left off lowers the bound."""
    place = lists.keys.shape[1] - 1
    lists.bound[owner] = min(lists.bound[owner], max(value, lists.keys[owner, place]))
    if value < lists.keys[owner, place]:
        while place > 0 and lists.keys[owner, place - 1] > value:
            _move(lists, owner, place - 1, place)
            place -= 1
        lists.near[owner, place], lists.keys[owner, place], lists.seen[owner, place] = other, value, size


def _move(lists: Lists, owner: int, old: int, new: int) -> None:
    lists.near[owner, new] = lists.near[owner, old]
    lists.keys[owner, new] = lists.keys[owner, old]
    lists.seen[owner, new] = lists.seen[owner, old]


def _strike(lists: Lists, parent: Positions, owner: int, cluster: int) -> None:
    """Take all that lies in this cluster off a list."""
    kept = 0
    for place in range(lists.near.shape[1]):
        if lists.near[owner, place] >= 0 and root(parent, lists.near[owner, place]) != cluster:
            _move(lists, owner, place, kept)
            kept += 1
    _truncate(lists, owner, kept)


def _truncate(lists: Lists, owner: int, length: int) -> None:
    for place in range(length, lists.near.shape[1]):
        lists.near[owner, place], lists.keys[owner, place] = -1, np.inf


def _stale(c: Clusters, lists: Lists, owner: int) -> bool:
    other = lists.near[owner, 0]
    return bool(other >= 0 and (c.parent[other] != other or c.size[other] != lists.seen[owner, 0]))


def _floor(lists: Lists, owner: int) -> float:
    return float(min(lists.keys[owner, 0], lists.bound[owner]))


def _known(lists: Lists, owner: int) -> bool:
    return bool(lists.near[owner, 0] >= 0 and lists.keys[owner, 0] <= lists.bound[owner])


def _search(c: Clusters, lists: Lists, owner: int, log: Log) -> None:
    """List the nearest of all clusters."""
    _truncate(lists, owner, 0)
    lists.bound[owner] = np.inf
    # All the gaps are first had roughly, without a branch. Only the clusters that this leaves in doubt are looked at.
    count, rough = len(log.live) - log.counts[MERGED], log.centres[-1]
    for at in range(count if len(c.cells) else 0):
        rough[at] = max(c.cells[np.uintp(max(cell(c.starts, owner, log.live[at]), 0))], 0)
    for at in range(0 if len(c.cells) else count):
        rough[at] = 0
    for column in range(c.anchors.shape[1]):
        line, own = log.centres[column], c.anchors[owner, column] + c.offsets[owner, column]
        for at in range(count):
            rough[at] += (line[at] - own) * (line[at] - own)
    limit = np.inf
    for left in range(0, count, _CHUNK):
        chunk, hit = rough[left : min(left + _CHUNK, count)], False
        for at in range(len(chunk)):
            hit |= chunk[at] < limit
        for at in range(len(chunk) if hit else 0):
            if chunk[at] < limit:
                _consider(c, lists, owner, log.live[left + at])
                reach = np.sqrt(lists.bound[owner] * (c.lightness[owner] + 0.5)) + log.slack
                limit = reach * reach * (1 + 1e-9) if lists.bound[owner] > 0 else 0.0


def _consider(c: Clusters, lists: Lists, owner: int, other: int) -> None:
    if other != owner:
        between, lightness = gap(c, owner, other), c.lightness[owner] + c.lightness[other]
        if between < lists.bound[owner] * lightness:
            offer(lists, owner, other, between / lightness, c.size[other])


def _place(live: Positions, slot: int) -> int:
    """Return where a slot is among the live ones."""
    place = 0
    for at in range(len(live)):
        place += at * (live[at] == slot)
    return place


def _commit(c: Clusters, log: Log, low: int, high: int, value: float) -> None:
    count = log.counts[MERGED]
    live = log.live[: len(log.live) - count]
    merge(c, low, high, live)
    gone = _place(live, low)
    if len(live) > 0 and len(c.cells) == 0:
        own, live[gone] = _place(live, high), live[-1]
        for column in range(c.anchors.shape[1]):
            log.centres[column, own] = c.anchors[high, column] + c.offsets[high, column]
            log.centres[column, gone] = log.centres[column, len(live) - 1]
    else:  # Cells are read fastest in order.
        later = live[gone + 1 :]
        for place in range(len(later)):
            live[np.uintp(gone + place)] = later[place]
    log.slots[count, 0], log.slots[count, 1], log.keys[count] = low, high, value
    log.counts[MERGED] += 1


def _refresh(c: Clusters, lists: Lists, owner: int) -> None:
    """Make the head of a list exact."""
    while _stale(c, lists, owner):
        other = root(c.parent, lists.near[owner, 0])
        _strike(lists, c.parent, owner, other)
        if other != owner:
            offer(lists, owner, other, key(c, owner, other), c.size[other])


def _unite(c: Clusters, lists: Lists, log: Log, low: int, high: int, value: float) -> None:
    """Merge two clusters and their lists. The bounds follow the method's own rule, as keys would."""
    a, b, bounds = c.size[low], c.size[high], lists.bound
    if c.method == WARD:  # Of all third clusters, a single row comes out nearest.
        bounds[high] = ((a + 1) * bounds[low] + (b + 1) * bounds[high] - value) / (a + b + 1)
    elif bounds[low] != bounds[high]:
        low_share, high_share = shares(c.method, a, b)
        bounds[high] = combine(c.method, low_share * bounds[low], high_share * bounds[high])
    # Rounding must not put a merge below those inside it.
    c.height[high] = max(value, c.height[low], c.height[high])
    _commit(c, log, low, high, c.height[high])
    log.stuck[high] = False
    length, log.listed[high] = lists.near.shape[1], log.counts[MERGED]
    for place in range(length):
        log.both[place], log.both[length + place] = lists.near[high, place], lists.near[low, place]
    _truncate(lists, high, 0)
    for listed in log.both:
        other = root(c.parent, listed) if listed >= 0 else high
        if log.listed[other] != log.listed[high]:
            log.listed[other] = log.listed[high]
            offer(lists, high, other, key(c, high, other), c.size[other])


@LeanLoop
def merge_reciprocal(c: Clusters, lists: Lists, log: Log, steps: int) -> bool:
    """Follow chains of nearest neighbours (Murtagh, 1983), and merge each two that have none nearer.

    A cluster whose nearest cannot be told from its list is searched for, if the log allows, or else stuck. Returns
    whether all that can merge has; if not, call again.
    """
    n, counts = len(c.size), log.counts
    for _ in range(steps):
        if counts[DEPTH] == 0:
            if counts[STARTED] == n + counts[MERGED]:
                return True
            log.chain[0] = counts[STARTED] if counts[STARTED] < n else log.slots[counts[STARTED] - n, 1]
            counts[STARTED] += 1
            counts[DEPTH] = 1
        counts[DEPTH] -= 1
        tip = log.chain[counts[DEPTH]]
        if c.parent[tip] != tip or log.stuck[tip]:
            continue
        _refresh(c, lists, tip)
        if len(log.live) > 0 and not _known(lists, tip):
            _search(c, lists, tip, log)
        log.stuck[tip] = True
        if _known(lists, tip):
            other, value = lists.near[tip, 0], lists.keys[tip, 0]
            _refresh(c, lists, other)
            if value <= _floor(lists, other):
                if c.parts[tip] + c.parts[other] <= _MOST_PARTS:
                    _unite(c, lists, log, min(tip, other), max(tip, other), value)
            elif not log.stuck[other]:
                log.stuck[tip] = False
                counts[DEPTH] = min(counts[DEPTH] + 2, n)
                log.chain[counts[DEPTH] - 1] = other
    return False


def _replay(winners: Positions, lists: Lists, slot: int) -> None:
    """Play a slot's matches again in the knock-out whose winner, at place 1, has the lowest floor."""
    place = (len(winners) // 2 + slot) // 2
    while place:
        first, second = winners[2 * place], winners[2 * place + 1]
        winners[place] = first if _floor(lists, first) <= _floor(lists, second) else second
        place //= 2


@LeanLoop
def merge_closest(c: Clusters, lists: Lists, log: Log, winners: Positions, steps: int) -> bool:
    """Merge the closest two of all, again and again, as centroid and median need: a merge can bring others nearer.

    After Muellner's generic algorithm (2011). A new cluster lists the older ones, so their own lists need not learn
    of it. Returns whether the tree is whole; if not, call again.
    """
    while log.counts[STARTED] < len(c.size):
        _replay(winners, lists, log.counts[STARTED])
        log.counts[STARTED] += 1
    for _ in range(steps):
        if log.counts[MERGED] == len(log.keys):
            return True
        owner = winners[1]
        other = lists.near[owner, 0]
        if _stale(c, lists, owner):
            _refresh(c, lists, owner)
        elif _known(lists, owner):
            low, value, owner = min(owner, other), lists.keys[owner, 0], max(owner, other)
            _commit(c, log, low, owner, value)
            _truncate(lists, low, 0)
            lists.bound[low] = np.inf
            _replay(winners, lists, low)
            _search(c, lists, owner, log)
        else:
            _search(c, lists, owner, log)
        _replay(winners, lists, owner)
    return False
