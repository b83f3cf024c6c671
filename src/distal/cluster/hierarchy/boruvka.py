"""The steps of Boruvka's algorithm (1926): each component takes its shortest edge, once it is sure which that is.

An edge is as long as the largest of its distance and its two rows' core distances. Those are 0 for single linkage.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from distal.cluster.hierarchy.union_find import root
from distal.compiler.kernel import Doubles, Flags, Floats, Ints, kernel


class Leads(NamedTuple):
    """What searches have shown about each row's edges to other components."""

    #: The other end of the shortest that was found, or -1; and its length.
    partner: Ints
    length: Doubles
    #: The least length of any edge that is not known, either as that one or from a list of neighbours.
    unknown: Doubles


class Forest(NamedTuple):
    """The trees so far. Each is a component, named by its first row."""

    component: Ints
    #: The two rows and the length of each edge, with room for all that are to come; and, alone, their number.
    pairs: Ints
    lengths: Doubles
    found: Ints
    #: For each component: the length of its shortest known edge, its own row and the other row of that edge; and the
    #: least length of those that are not known.
    shortest: Doubles
    start: Ints
    end: Ints
    unknown: Doubles

    @classmethod
    def of(cls, component: Ints) -> Self:
        """Start from these components."""
        n, room = len(component), np.count_nonzero(component == np.arange(len(component))) - 1
        edges = np.empty((room, 2), np.intp), np.empty(room), np.zeros(1, np.intp)
        return cls(component, *edges, np.empty(n), np.empty(n, np.intp), np.empty(n, np.intp), np.empty(n))

    def lacking(self) -> int:
        """Return how many more edges would make one tree."""
        return len(self.lengths) - int(self.found[0])

    def edges(self) -> tuple[Ints, Doubles]:
        """Return the two rows of each edge so far, and its length."""
        return self.pairs[: self.found[0]], self.lengths[: self.found[0]]

    def offer(self, row: int, other: int, length: float) -> None:
        """Let a row's component know of an edge to another."""
        own = self.component[row]
        if length < self.shortest[own]:
            self.shortest[own], self.start[own], self.end[own] = length, row, other


@kernel
def offer_leads(forest: Forest, leads: Leads) -> None:
    """Work out anew what each component knows, from its rows' leads."""
    component = forest.component
    for row in range(len(component)):
        forest.shortest[row] = forest.unknown[row] = math.inf
    for row in range(len(component)):
        own, other = component[row], leads.partner[row]
        forest.unknown[own] = min(forest.unknown[own], leads.unknown[row])
        if other >= 0 and component[other] == own:
            leads.partner[row] = -1
        elif other >= 0:
            forest.offer(row, other, leads.length[row])
            forest.offer(other, row, leads.length[row])


@kernel
def offer_listed(rows: range, forest: Forest, near: Ints, distances: Floats, cores: Doubles, used: Ints) -> None:
    """Offer the edges in these rows' lists to both their ends. So many of each list are `used`: in its own tree."""
    component = forest.component
    for row in rows:
        for at in range(used[row], near.shape[1]):
            other = near[row, at]
            if other >= 0 and component[other] != component[row]:
                length = max(distances[row, at], cores[row], cores[other])
                forest.offer(row, other, length)
                forest.offer(other, row, length)
            elif at == used[row]:
                used[row] = at + 1


def _link(component: Ints, row: int, other: int) -> bool:
    """Put two rows in one set, under the earlier root, and tell whether they were in two."""
    ours, theirs = root(component, row), root(component, other)
    component[max(ours, theirs)] = min(ours, theirs)
    return ours != theirs


def _flatten(component: Ints) -> None:
    """Name each row's root. A parent is an earlier row, so it has been done."""
    for row in range(len(component)):
        component[row] = component[component[row]]


@kernel
def join_components(forest: Forest) -> bool:
    """Add the shortest edge of each component that is sure of it, and tell whether any was."""
    component, count = forest.component, forest.found[0]
    for own in range(len(component)):
        if forest.shortest[own] <= forest.unknown[own] and forest.shortest[own] < math.inf:
            forest.pairs[count, 0], forest.pairs[count, 1] = forest.start[own], forest.end[own]
            forest.lengths[count] = forest.shortest[own]
            count += _link(component, own, forest.end[own])  # Equal lengths could close a ring.
            if count == len(forest.lengths):
                break
    joined, forest.found[0] = count > forest.found[0], count
    _flatten(component)
    return bool(joined)


@kernel
def link_pairs(pairs: Ints, component: Ints) -> None:
    """Join the components of each pair of rows."""
    for pair in range(len(pairs)):
        _link(component, pairs[pair, 0], pairs[pair, 1])
    _flatten(component)


@kernel
def link_listed(rows: range, near: Ints, distances: Floats, linking: Flags, radius: float, component: Ints) -> None:
    """Join the components of these rows with those of their listed rows within the radius, where both are `linking`."""
    for row in rows:
        for at in range(near.shape[1] if linking[row] else 0):
            if distances[row, at] <= radius and linking[near[row, at]]:
                _link(component, row, near[row, at])
    _flatten(component)


def named_by_first_rows(groups: Ints) -> Ints:
    """Return the first row of each row's group. The groups are small whole numbers."""
    first = np.full(groups.max() + 1, len(groups))
    np.minimum.at(first, groups, np.arange(len(groups)))
    return first[groups]
