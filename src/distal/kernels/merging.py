"""The kernels that find which clusters merge next, from a short list of each one's nearest.

The lists are those of `cluster.merging.Lists`, of one `length`. A kernel pauses after so many `steps`, for Ctrl-C, and
keeps in its arrays all that it needs to go on.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import IntEnum

from distal.kernels.code import DOUBLE, INT, Code, Pointer, Value, Variable
from distal.kernels.cpu import Cpu
from distal.kernels.gaps import COMBINE, Rule, Slots
from distal.kernels.jit import compiled

#: A gap costs the product of two clusters' parts, so no cluster gets more before the cells are rewritten.
_MOST_PARTS = 16
#: Rough gaps that are tested at once, before any is looked at alone.
PANEL = 32


class Count(IntEnum):
    """The places in `counts`."""

    MERGED = 0
    STARTED = 1
    DEPTH = 2
    DONE = 3


class _Lists:
    def __init__(self, slots: Slots) -> None:
        self.code, self.slots, self.length = slots.code, slots, slots.code.integer("length")
        self.near = self.code.array("near", INT)
        self.keys, self.seen, self.bound = (self.code.array(name, DOUBLE) for name in ("keys", "seen", "bound"))

    def head(self, owner: Value) -> tuple[Value, Value]:
        """Return the first cluster on a list, and its key."""
        return self.near[owner * self.length], self.keys[owner * self.length]

    def floor(self, owner: Value) -> Value:
        return self.head(owner)[1].at_most(self.bound[owner])

    def known(self, owner: Value) -> Value:
        other, key = self.head(owner)
        return (other >= 0) & (key <= self.bound[owner])

    def stale(self, owner: Value) -> Value:
        other = (listed := self.head(owner)[0]).at_least(0)
        whole = self.slots.parent[other].equals(other) & self.slots.size[other].equals(self.seen[owner * self.length])
        return (listed >= 0) & ~whole

    def _move(self, old: Value, new: Value) -> None:
        for array in (self.near, self.keys, self.seen):
            array[new] = array[old]

    def clear(self, owner: Value, start: Value | None = None) -> None:
        with self.code.loop(owner * self.length if start is None else start, (owner + 1) * self.length) as place:
            self.near[place], self.keys[place] = -1, math.inf

    def offer(self, owner: Value, other: Value) -> None:
        """List a neighbour, if it is near enough. Whichever is left off lowers the bound."""
        key, first = self.slots.key(owner, other), owner * self.length
        place = Variable(first + self.length - 1)
        self.bound[owner] = key.at_least(self.keys[place.value]).at_most(self.bound[owner])
        with self.code.when(key < self.keys[place.value]):
            with self.code.repeat(lambda: (place.value > first) & (self.keys[(place.value - 1).at_least(0)] > key)):
                self._move(place.value - 1, place.value)
                place.value -= 1
            self.near[place.value], self.keys[place.value], self.seen[place.value] = other, key, self.slots.size[other]

    def refresh(self, owner: Value) -> None:
        """Make the head of a list exact. All that lies in its cluster is struck off, and that is offered anew."""
        code, first = self.code, owner * self.length
        with code.repeat(lambda: self.stale(owner)):
            other, kept = self.slots.holder(self.near[first]), Variable(first)
            with code.loop(first + 1, first + self.length) as place, code.when(self.near[place] >= 0):
                self._move(place, kept.value)
                kept.value += (~self.slots.holder(self.near[place]).equals(other)).to(INT)
            self.clear(owner, kept.value)
            with code.when(~other.equals(owner)):
                self.offer(owner, other)


class _Round:
    """The merges are logged in `slots` and `heights`.

    If the round may `search`, `live` lists the clusters. Their rounded `centres` are then laid out in panels, in the
    same order, and each slot has its `place` there. That rounding changes no distance by more than `slack`.
    """

    def __init__(self, cpu: Cpu, rule: Rule, cell_bytes: int) -> None:
        self.code = code = Code(cpu)
        self.slots = Slots(code, rule, cell_bytes)
        self.lists, self.n, self.searches = _Lists(self.slots), code.integer("n"), code.integer("search") > 0
        self.counts, self._live, self.merged = (code.array(name, INT) for name in ("counts", "live", "slots"))

    @contextmanager
    def steps(self, unfinished: Callable[[], Value]) -> Iterator[None]:
        left = Variable(self.code.integer("steps"))
        with self.code.repeat(lambda: (left.value > 0) & unfinished()):
            left.value -= 1
            yield
        self.counts[Count.DONE] = (~unfinished()).to(INT)

    def _centres(self, place: Value, column: Value) -> Pointer:
        start = (place & -PANEL) * self.slots.columns + (place & (PANEL - 1))
        return self.code.array("centres", DOUBLE) + (start + column * PANEL)

    def _rough_gaps(self, owner: Value, start: Value, count: Value, out: Pointer) -> None:
        code, slots = self.code, self.slots
        if slots.cell_bytes:
            with code.loop(0, count.at_most(PANEL)) as lane:
                out[lane] = slots.cell(owner, self._live[start + lane]).load().to(DOUBLE).at_least(0)
            return
        total = Variable(code.constant(0, DOUBLE, PANEL))
        with code.loop(0, slots.columns) as column:
            step = self._centres(start, column).load(PANEL) - slots.centre(owner, column)
            total.value = step.fused(step, total.value)
        out.store(total.value)

    def search(self, owner: Value) -> None:
        """List the nearest of all clusters. Only those that a rough gap leaves in doubt are looked at."""
        code, lists, count = self.code, self.lists, self.n - self.counts[Count.MERGED]
        lists.clear(owner)
        lists.bound[owner] = math.inf
        rough, limit = code.stack(DOUBLE, PANEL), Variable(code.constant(math.inf, DOUBLE))
        rough.store(code.constant(0, DOUBLE, PANEL))
        with code.loop(0, count, PANEL) as start:
            self._rough_gaps(owner, start, count - start, rough)
            doubtful = (rough.load(PANEL) < limit.value) & code.lanes_below(count - start, PANEL)
            with code.each_bit(doubtful.mask()) as lane:
                other = self._live[start + lane]
                with code.when((rough[lane] < limit.value) & ~other.equals(owner)):
                    lists.offer(owner, other)
                    reach = (lists.bound[owner] * (self.slots.lightness[owner] + 0.5)).call("sqrt") + code.real("slack")
                    limit.value = (lists.bound[owner] > 0).choose(reach * reach * (1 + 1e-9), 0)

    def commit(self, low: Value, high: Value, height: Value) -> None:
        code, live, done = self.code, self._live, self.counts[Count.MERGED]
        count = self.searches.choose(self.n - done, 0)
        self.slots.merge(low, high, live, count)
        if self.slots.cell_bytes:  # Cells are read fastest in order.
            with code.loop(0, count - 1) as at:
                live[at] = (live[at] < low).choose(live[at], live[at + 1])
        else:
            with code.when(self.searches):
                place = code.array("place", INT)
                gone, own, last = place[low], place[high], live[count - 1]
                with code.loop(0, self.slots.columns) as column:
                    self._centres(own, column).store(self.slots.centre(high, column))
                    self._centres(gone, column).store(self._centres(count - 1, column).load())
                live[gone], place[last] = last, gone
        self.merged[2 * done], self.merged[2 * done + 1], code.array("heights", DOUBLE)[done] = low, high, height
        self.counts[Count.MERGED] = done + 1


def _unite(round_: _Round, low: Value, high: Value, key: Value) -> None:
    """Merge two clusters and their lists. The bounds follow the method's own rule, as keys would.

    `both` has room for two lists; and `listed` has, for each slot, the last merge that listed it.
    """
    code, slots, lists = round_.code, round_.slots, round_.lists
    a, b, bounds = slots.size[low], slots.size[high], (lists.bound[low], lists.bound[high])
    if slots.rule.sized:  # Of all third clusters, a single row comes out nearest.
        lists.bound[high] = ((a + 1) * bounds[0] + (b + 1) * bounds[1] - key) / (a + b + 1)
    else:
        parts = (bound * share for bound, share in zip(bounds, slots.rule.shares(a, b), strict=True))
        lists.bound[high] = bounds[0].equals(bounds[1]).choose(bounds[1], COMBINE[slots.rule.combine](*parts))
    # Rounding must not put a merge below those inside it.
    slots.height[high] = key.at_least(slots.height[low]).at_least(slots.height[high])
    round_.commit(low, high, slots.height[high])
    both, listed, length = code.array("both", INT), code.array("listed", INT), lists.length
    listed[high] = turn = round_.counts[Count.MERGED]
    with code.loop(0, length) as place:
        both[place], both[length + place] = lists.near[high * length + place], lists.near[low * length + place]
    lists.clear(high)
    with code.loop(0, 2 * length) as place:
        other = slots.holder((both[place] < 0).choose(high, both[place]))
        with code.when(listed[other] < turn):
            listed[other] = turn
            lists.offer(high, other)


@compiled
def reciprocal_kernel(cpu: Cpu, rule: Rule, cell_bytes: int) -> Code:
    """Follow a `chain` of nearest neighbours (Murtagh, 1983), and merge each two that have none nearer.

    A cluster whose nearest cannot be told from its list is searched for, if the round allows, or else `stuck`.
    """
    round_ = _Round(cpu, rule, cell_bytes)
    code, slots, lists, counts, n = round_.code, round_.slots, round_.lists, round_.counts, round_.n
    chain, stuck = code.array("chain", INT), code.array("stuck", INT)
    with round_.steps(lambda: (counts[Count.DEPTH] > 0) | (counts[Count.STARTED] < n + counts[Count.MERGED])):
        with code.when(counts[Count.DEPTH].equals(0)):  # Each cluster starts a chain, and then each merged one.
            started = counts[Count.STARTED]
            chain[0] = (started < n).choose(started, round_.merged[2 * (started - n).at_least(0) + 1])
            counts[Count.STARTED], counts[Count.DEPTH] = started + 1, 1
        counts[Count.DEPTH] = depth = counts[Count.DEPTH] - 1
        tip = chain[depth]
        with code.when(slots.parent[tip].equals(tip) & stuck[tip].equals(0)):
            lists.refresh(tip)
            with code.when(round_.searches & ~lists.known(tip)):
                round_.search(tip)
            stuck[tip] = 1
            with code.when(lists.known(tip)):
                other, key = lists.head(tip)
                lists.refresh(other)
                mutual = key <= lists.floor(other)
                with code.when(mutual & (slots.parts[tip] + slots.parts[other] <= _MOST_PARTS)):
                    _unite(round_, tip.at_most(other), tip.at_least(other), key)
                    stuck[tip.at_least(other)] = 0
                with code.when(~mutual & stuck[other].equals(0)):
                    counts[Count.DEPTH] = deeper = (depth + 2).at_most(n)
                    chain[deeper - 1], stuck[tip] = other, 0
    return code


@compiled
def closest_kernel(cpu: Cpu, rule: Rule, cell_bytes: int) -> Code:
    """Merge the closest two of all, again and again, as centroid and median need: a merge can bring others nearer.

    After Muellner's generic algorithm (2011). A new cluster lists the older ones, so their own lists need not learn
    of it. `winners` has each slot twice: it is a knock-out whose winner, at place 1, has the lowest floor.
    """
    round_ = _Round(cpu, rule, cell_bytes)
    code, lists, counts, n = round_.code, round_.lists, round_.counts, round_.n
    winners = code.array("winners", INT)

    def replay(slot: Value) -> None:
        place = Variable((n + slot) >> 1)
        with code.repeat(lambda: place.value > 0):
            first, second = winners[2 * place.value], winners[2 * place.value + 1]
            winners[place.value] = (lists.floor(first) <= lists.floor(second)).choose(first, second)
            place.value >>= 1

    with code.loop(counts[Count.STARTED], n) as slot:
        replay(slot)
    counts[Count.STARTED] = n
    with round_.steps(lambda: counts[Count.MERGED] < n - 1):
        owner = Variable(winners[1])
        stale = lists.stale(owner.value)
        lists.refresh(owner.value)
        with code.when(~stale):
            with code.when(lists.known(owner.value)):
                other, key = lists.head(owner.value)
                low, owner.value = owner.value.at_most(other), owner.value.at_least(other)
                round_.commit(low, owner.value, key)
                lists.clear(low)
                lists.bound[low] = math.inf
                replay(low)
            round_.search(owner.value)
        replay(owner.value)
    return code
