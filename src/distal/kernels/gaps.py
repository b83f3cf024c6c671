"""How far apart two clusters are, and how two become one. The arrays are those of `cluster.clusters.Clusters`."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from distal.kernels.code import DOUBLE, FLOATS, INT, Code, Pointer, Value, Variable
from distal.kernels.forest import root

COMBINE = {"least": Value.at_most, "greatest": Value.at_least, "mean": Value.__add__}


class Rule(NamedTuple):
    """How a merged cluster's gap to a third follows from those of its two parts."""

    #: A key of `COMBINE`, which takes the parts' gaps times their shares.
    combine: str
    #: From the sizes of the parts, how much each counts in their union.
    shares: Callable[[Any, Any], tuple[Any, Any]]
    #: Whether gaps are squared distances between centres; and whether keys are those scaled by the sizes.
    centred: bool = False
    sized: bool = False
    #: Whether a merge can be lower than those before it.
    inverts: bool = False


class Slots:
    """Emits what is done to clusters. `cell_bytes` is 0 where gaps follow from coordinates."""

    def __init__(self, code: Code, rule: Rule, cell_bytes: int) -> None:
        self.code, self.rule, self.cell_bytes, self.columns = code, rule, cell_bytes, code.integer("columns")
        self.parent, self._follower, self.parts = (code.array(name, INT) for name in ("parent", "follower", "parts"))
        floats = partial(code.array, element=DOUBLE)
        self.size, self.height, self.lightness = map(floats, ("size", "height", "lightness"))
        self._share, self._spread, self._anchors, self._offsets = map(floats, ("share", "spread", "anchors", "offsets"))

    def holder(self, slot: Value) -> Value:
        """Return the slot of the cluster that this one is now part of."""
        return root(self.parent, slot)

    def cell(self, a: Value, b: Value) -> Pointer:
        """Return where the gap between two slots is held. For a slot and itself, that is some other gap."""
        place = self.code.array("starts", INT)[a.at_most(b)] + a.at_least(b)
        return self.code.array("cells", FLOATS[self.cell_bytes]) + place.at_least(0)

    def centre(self, slot: Value, column: Value) -> Value:
        """Return a coordinate, rounded."""
        return self._anchors[slot * self.columns + column] + self._offsets[slot * self.columns + column]

    @contextmanager
    def _steps(self, a: Value, b: Value) -> Iterator[tuple[Value, Pointer, Value]]:
        """Give the way from b's centre to a's, a vector at a time; where b's offsets are; and the lanes that exist."""
        lanes = self.code.cpu.vector_bytes // 8
        with self.code.loop(0, self.columns, lanes) as column:
            mask, ours, theirs = self.code.lanes_below(self.columns - column, lanes), a * self.columns, b * self.columns
            anchors, offsets = (
                (part + (ours + column)).load(lanes, mask) - (part + (theirs + column)).load(lanes, mask)
                for part in (self._anchors, self._offsets)
            )
            yield anchors + offsets, self._offsets + (theirs + column), mask

    @contextmanager
    def _each_part(self, slot: Value) -> Iterator[Value]:
        part = Variable(slot)
        with self.code.repeat(lambda: part.value >= 0):
            yield (current := part.value)
            part.value = self._follower[current]

    def _gap(self, a: Value, b: Value) -> Value:
        if not self.cell_bytes:
            total = Variable(self.code.constant(0, DOUBLE, self.code.cpu.vector_bytes // 8))
            with self._steps(a, b) as (step, _, _):
                total.value += step * step
            return total.value.reduced(Value.__add__)
        total = Variable(self.code.constant(math.inf if self.rule.combine == "least" else 0, DOUBLE))
        with self._each_part(a) as first, self._each_part(b) as second:
            term = self._share[first] * self._share[second] * self.cell(first, second).load().to(DOUBLE)
            total.value = COMBINE[self.rule.combine](term, total.value)
        return (total.value - (self._spread[a] + self._spread[b]) if self.rule.centred else total.value).at_least(0)

    def key(self, a: Value, b: Value) -> Value:
        """Return the height at which two clusters would merge; its square under a centred rule."""
        return self._gap(a, b) / (self.lightness[a] + self.lightness[b]) if self.rule.sized else self._gap(a, b)

    def merge(self, low: Value, high: Value, live: Pointer, count: Value) -> None:
        """Merge a cluster into one of a higher slot. The cells are rewritten only if a `count` of clusters is live."""
        code, shares = self.code, self.rule.shares(self.size[low], self.size[high])
        if self.cell_bytes:
            spread = self._gap(low, high) * shares[0] * shares[1] if self.rule.centred else code.constant(0, DOUBLE)
            with code.loop(0, count) as at, code.when(~(live[at].equals(low) | live[at].equals(high))):
                cells = [self.cell(slot, live[at]) for slot in (low, high)]
                parts = (cell.load().to(DOUBLE) * share for cell, share in zip(cells, shares, strict=True))
                cells[1].store((COMBINE[self.rule.combine](*parts) - spread).to(cells[1].element))
            with code.when(count.equals(0)):
                self._link(low, high, shares)
                self._spread[high] = self._spread[low] * shares[0] + self._spread[high] * shares[1] + spread
        else:
            with self._steps(low, high) as (step, offsets, mask):
                offsets.store(offsets.load(step.lanes, mask) + step * shares[0], mask)
        self.parent[low] = high
        self.size[high] += self.size[low]
        if self.rule.sized:
            self.lightness[high] = 0.5 / self.size[high]

    def _link(self, low: Value, high: Value, shares: tuple[Any, Any]) -> None:
        """Make the parts of two clusters those of one."""
        last = Variable(high)
        for slot, share in zip((low, high), shares, strict=True):
            with self._each_part(slot) as part:
                self._share[part] *= share
                last.value = part
        self._follower[last.value] = low
        self.parts[high] += self.parts[low]
