"""Mending a Ward tree in which some merges cost less than one inside them, since a neighbour was missed.

If c joins the union of a and b for less than those two cost, then c is nearer to one of them than they are to each
other. So that pair is merged first: a nearest-neighbour interchange, as in Arslan and Koditschek (2014). The two costs
keep their sum, and every height remains what its merge adds to the sum of squares.
"""

from typing import NamedTuple

import numpy as np

from distal.cluster.hierarchy.lance_williams import Merges
from distal.cluster.hierarchy.numbering import linkage_of
from distal.compiler.kernel import Doubles, Ints, kernel
from distal.engine.options import Options
from distal.engine.sweep import progress, spans

#: The most nodes that are looked at for one that may be too low; and such nodes in one call of a kernel.
_MOST_STEPS, _NODES_PER_CALL = 1000, 1000


class WardNodes(NamedTuple):
    """The points, and after them the merges. Each array but the first has a place for every node."""

    points: Doubles
    children: Ints
    parent: Ints
    size: Doubles
    cost: Doubles
    #: One of each node's points.
    leaf: Ints
    #: Room for the nodes that a walk has yet to visit, and for three centres.
    pending: Ints
    centres: Doubles

    def find_centre(self, node: int, place: int) -> None:
        """Write a node's mean into one of the `centres`."""
        centre, count = self.centres[place], 1
        for column in range(len(centre)):
            centre[column] = 0.0
        self.pending[0] = node
        while count > 0:
            count -= 1
            top = self.pending[count]
            if top >= len(self.points):
                self.pending[count], self.pending[count + 1] = self.children[top, 0], self.children[top, 1]
                count += 2
                continue
            share = self.size[top] / self.size[node]
            for column in range(len(centre)):
                centre[column] += share * self.points[top, column]

    def between(self, a: int, b: int, a_place: int, b_place: int) -> float:
        """Return the cost of merging two nodes whose centres have been found."""
        squares = 0.0
        for column in range(self.centres.shape[1]):
            step = self.centres[a_place, column] - self.centres[b_place, column]
            squares += step * step
        return float(squares * 2 * self.size[a] * self.size[b] / (self.size[a] + self.size[b]))

    def rotate(self, node: int) -> int:
        """Interchange below a node that is too low, and return the child that has changed; or else -1."""
        side = int(self.cost[self.children[node, 1]] > self.cost[self.children[node, 0]])
        inner, c = self.children[node, side], self.children[node, 1 - side]
        if self.cost[inner] <= self.cost[node]:
            return -1
        a, b = self.children[inner, 0], self.children[inner, 1]
        for place, part in enumerate((a, b, c)):
            self.find_centre(part, place)
        to_a, to_b = self.between(a, c, 0, 2), self.between(b, c, 1, 2)
        if min(to_a, to_b) >= self.cost[inner]:  # Only rounding put the node too low.
            return -1
        near, far = (a, b) if to_a <= to_b else (b, a)
        self.children[inner, 0], self.children[inner, 1], self.children[node, 1 - side] = near, c, far
        self.parent[c], self.parent[far] = inner, node
        self.size[inner], self.leaf[inner] = self.size[near] + self.size[c], self.leaf[c]
        self.cost[node] += self.cost[inner] - min(to_a, to_b)
        self.cost[inner] = min(to_a, to_b)
        return int(inner)


@kernel
def sum_up_nodes(tree: WardNodes) -> None:
    """Give each merge its size and one of its points. Its children come before it."""
    for node in range(len(tree.points), len(tree.size)):
        a, b = tree.children[node, 0], tree.children[node, 1]
        tree.size[node], tree.leaf[node] = tree.size[a] + tree.size[b], tree.leaf[a]


@kernel
def recost_nodes(tree: WardNodes, nodes: Ints) -> None:
    """Work out what these merges cost."""
    for at in range(len(nodes)):
        a, b = tree.children[nodes[at], 0], tree.children[nodes[at], 1]
        tree.find_centre(a, 0)
        tree.find_centre(b, 1)
        tree.cost[nodes[at]] = tree.between(a, b, 0, 1)


@kernel
def rotate_nodes(tree: WardNodes, nodes: Ints, waiting: Ints) -> None:
    """Interchange below each of these nodes that is too low, and wherever that leaves another too low."""
    for at in range(len(nodes)):
        waiting[0], count = nodes[at], 1
        for _ in range(_MOST_STEPS):
            count -= 1
            node = waiting[count]
            inner = tree.rotate(node)
            if inner >= 0:
                waiting[count], waiting[count + 1], waiting[count + 2] = tree.parent[node], node, inner
                count += 3
            if count == 0:
                break


def mended(merges: Merges, points: Doubles, sizes: Doubles, options: Options) -> Merges:
    """Take merges whose costs were raised to those of any inside them, and return merges that need no raising."""
    n, linkage = len(points), linkage_of(*merges)
    children, parent = np.zeros((2 * n - 1, 2), np.int64), np.full(2 * n - 1, 2 * n - 2)
    children[n:] = linkage[:, :2]
    parent[children[n:]] = np.arange(n, 2 * n - 1)[:, None]
    cost, size, leaf = np.r_[np.zeros(n), linkage[:, 2]], np.r_[sizes, np.zeros(n - 1)], np.arange(2 * n - 1)
    tree = WardNodes(
        points, children, parent, size, cost, leaf, np.zeros(n + 1, np.int64), np.zeros((3, points.shape[1]))
    )
    sum_up_nodes(tree)
    raised, waiting = (
        n + np.flatnonzero(cost[n:] == np.maximum(*cost[children[n:].T])),
        np.zeros(2 * _MOST_STEPS + 3, np.int64),
    )
    parts = [raised[span.start : span.stop] for span in spans(len(raised), _NODES_PER_CALL)]
    calls = [recost_nodes.bind(tree, part) for part in parts] + [
        rotate_nodes.bind(tree, part, waiting) for part in parts
    ]
    with progress(options, "merging", len(calls) or 1) as advance:
        for call in calls:
            call()
            advance(1)
    while len(low := n + np.flatnonzero(cost[n:] < np.maximum(*cost[children[n:].T]))):
        cost[low] = cost[children[low]].max(axis=1)
    order = n + np.argsort(size[n:], kind="stable")  # Where costs tie, the merge inside comes first.
    return leaf[children[order]], cost[order]
