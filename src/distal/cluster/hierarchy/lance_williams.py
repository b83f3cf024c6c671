"""How far apart two clusters are, and how two become one (Lance and Williams, 1967).

One rule covers all seven methods. The *distance* from a merged cluster to a third is the least, the greatest or a
weighted mean of its parts' distances. For Ward, centroid and median it is the squared distance between two centres,
which is that mean less the spread of the parts about their own centre. Merges are ranked by their *cost*: the
distance, which for Ward is scaled by the sizes.

Distances are held in a condensed matrix of cells, or follow from the centres' coordinates. Under a measure that is a
squared Euclidean distance, so does the mean distance between two clusters: it is that of their centres plus the spread
of each about its own.
"""

import math
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from distal.cluster.hierarchy.union_find import root
from distal.compiler.kernel import Constant, Doubles, Floats, Ints
from distal.compiler.vectors import Vector, greater, lane_sum, lanes_below, lesser, load, register_lanes, store
from distal.engine.matrices import row_start


class Rule(NamedTuple):
    """A linkage method: how a merged cluster's distance to a third follows from those of its two parts."""

    name: str
    combine: Literal["least", "greatest", "mean"]
    #: Whether the mean weighs the parts by their sizes, or else equally.
    by_size: bool = False
    #: Whether distances are squared, and between centres; and whether costs are scaled by Ward's weights.
    centred: bool = False
    ward: bool = False
    #: Whether a merge can be lower than those before it.
    inverts: bool = False

    def shares(self, first_size: float, second_size: float) -> tuple[float, float]:
        """Return how much each of two parts counts in their union."""
        if self.by_size:
            return first_size / (first_size + second_size), second_size / (first_size + second_size)
        return (0.5, 0.5) if self.combine == "mean" else (1.0, 1.0)

    def combined(self, first: Any, second: Any) -> Any:
        """Join two distances, or vectors of them, that are each multiplied by its part's share."""
        if self.combine == "mean":
            return first + second
        return lesser(first, second) if self.combine == "least" else greater(first, second)


RULES = {
    rule.name: rule
    for rule in (
        Rule("single", "least"),
        Rule("complete", "greatest"),
        Rule("average", "mean", by_size=True),
        Rule("weighted", "mean"),
        Rule("ward", "mean", by_size=True, centred=True, ward=True),
        Rule("centroid", "mean", by_size=True, centred=True, inverts=True),
        Rule("median", "mean", centred=True, inverts=True),
    )
}

#: One row from each side of every merge, and its cost.
Merges = tuple[Ints, Doubles]


def joined_merges(rounds: Iterable[Merges]) -> Merges:
    """Return several logs of merges as one."""
    pairs, costs = map(np.concatenate, zip(*rounds, strict=True))
    return pairs, costs


class Clusters(NamedTuple):
    """The clusters of a tree while it grows, one in each slot. Two that merge go on in the higher slot."""

    rule: Constant[Rule]
    #: Whether distances follow from coordinates. `cells` is then empty.
    from_centres: Constant[bool]
    #: The distance between slots a < b is `cells[starts[a] + b]`.
    cells: Floats
    starts: Ints
    #: A centre is one of its rows plus an offset, so that differences are exact however far off the origin lies.
    anchors: Doubles
    offsets: Doubles
    #: One of each cluster's rows; their number; and the cost at which it was formed.
    leaf: Ints
    size: Doubles
    height: Doubles
    #: A cost is the distance over the sum of two of these: 1/2 each, or 1/(2 size) for Ward's 2ab/(a + b).
    ward_weight: Doubles
    #: The slot that this one was merged into, or its own.
    parent: Ints
    #: A merge need not be written to the cells at once. The slots are then the parts of their cluster: linked from it
    #: through `next_part`, `n_parts` in number, each with a `share` of it, and with this `spread` about its centre.
    next_part: Ints
    n_parts: Ints
    share: Doubles
    spread: Doubles

    @classmethod
    def of(cls, rule: Rule, sizes: Floats, cells: Floats | None = None, points: Doubles | None = None) -> Self:
        """Start from clusters of these sizes, with their condensed distances, which will be overwritten, or centres."""
        n, from_centres, sizes = len(sizes), points is not None, sizes.astype(float)
        slots, points = np.arange(n), np.empty((n, 0)) if points is None else points
        weights = 0.5 / sizes if rule.ward else np.full(n, 0.5)
        by_slot = [row_start(slots, n), points, np.zeros(points.shape), slots, sizes, np.zeros(n), weights]
        return cls._make([rule, from_centres, np.empty(0) if cells is None else cells, *by_slot, *_unmerged(n)])

    def survivors(self) -> Ints:
        """Return the slots that hold a cluster."""
        return np.flatnonzero(self.parent == np.arange(len(self.parent)))

    def renumbered(self, kept: Ints) -> Self:
        """Keep these slots alone. Any cells must be ready for that, with the spreads taken off."""
        by_slot = (self.starts, self.anchors, self.offsets, self.leaf, self.size, self.height, self.ward_weight)
        rest = type(self)._make([*self[:3], *(values[kept] for values in by_slot), *_unmerged(len(kept))])
        return rest if len(self.cells) else rest._replace(spread=self.spread[kept])

    def holders(self) -> Ints:
        """Return, for each slot, that of the cluster that it is now part of."""
        holders = self.parent
        while not np.array_equal(higher := holders[holders], holders):
            holders = higher
        return holders

    # Kernels call the methods from here on.

    def holder(self, slot: int) -> int:
        """Return the slot of the cluster that this one is now part of."""
        return root(self.parent, slot)

    def cell(self, a: int, b: int) -> int:
        """Return the place in `cells` of two different slots."""
        return int(self.starts[min(a, b)] + max(a, b))

    def centre(self, slot: int, column: int) -> float:
        """Return a coordinate, rounded."""
        return float(self.anchors[slot, column] + self.offsets[slot, column])

    def _difference(self, a: int, b: int, column: int, mask: Vector) -> Vector:
        """Return a vector of the coordinates of a's centre less b's."""
        anchors = load(self.anchors[a], column, len(mask), mask) - load(self.anchors[b], column, len(mask), mask)
        offsets = load(self.offsets[a], column, len(mask), mask) - load(self.offsets[b], column, len(mask), mask)
        difference: Vector = anchors + offsets
        return difference

    def _between_centres(self, a: int, b: int) -> float:
        lanes, columns = register_lanes(8), self.anchors.shape[1]
        squares = np.full(lanes, 0.0, np.float64)
        for column in range(0, columns, lanes):
            step = self._difference(a, b, column, lanes_below(columns - column, lanes))
            squares = squares + step * step
        return float(lane_sum(squares))

    def distance(self, a: int, b: int) -> float:
        """Return the distance between two clusters, with their pending merges taken into account."""
        if self.from_centres:
            squared = self._between_centres(a, b)
            return squared if self.rule.centred else squared + (self.spread[a] + self.spread[b])
        total, first = math.inf if self.rule.combine == "least" else 0.0, a
        while first >= 0:
            second = b
            while second >= 0:
                term = self.share[first] * self.share[second] * self.cells[self.cell(first, second)]
                total, second = self.rule.combined(term, total), self.next_part[second]
            first = self.next_part[first]
        return max(0.0, total - (self.spread[a] + self.spread[b]) if self.rule.centred else total)

    def cost(self, a: int, b: int) -> float:
        """Return the height at which two clusters would merge; its square under a centred rule."""
        distance = self.distance(a, b)
        return distance / (self.ward_weight[a] + self.ward_weight[b]) if self.rule.ward else distance

    def least_cost(self, low: int, high: int, cost: float, to_low: float, to_high: float, size: float) -> float:
        """Return the cost from the union of two clusters to a third, given theirs to it and to each other.

        It grows with each of the two costs to the third and with its `size`, so lower bounds on those give one.
        """
        a, b = self.size[low], self.size[high]
        if self.rule.ward:
            return float(((a + size) * to_low + (b + size) * to_high - size * cost) / (a + b + size))
        low_share, high_share = self.rule.shares(a, b)
        return to_low if to_low == to_high else float(self.rule.combined(to_low * low_share, to_high * high_share))

    def merge(self, low: int, high: int, live: Ints) -> None:
        """Merge a cluster into one of a higher slot. Without a list of the `live` slots, the cells are left pending."""
        low_share, high_share = self.rule.shares(self.size[low], self.size[high])
        if self.from_centres:
            if not self.rule.centred:
                self._add_spreads(low, high, self._between_centres(low, high))
            lanes, columns = register_lanes(8), self.anchors.shape[1]
            for column in range(0, columns, lanes):
                mask = lanes_below(columns - column, lanes)
                step = self._difference(low, high, column, mask) * low_share
                store(self.offsets[high], column, load(self.offsets[high], column, lanes, mask) + step, mask)
        else:
            distance = self.distance(low, high) if self.rule.centred else 0.0
            for at in range(len(live)):
                if live[at] != low and live[at] != high:
                    to_low, to_high = self.cell(low, live[at]), self.cell(high, live[at])
                    merged = self.rule.combined(self.cells[to_low] * low_share, self.cells[to_high] * high_share)
                    self.cells[to_high] = merged - distance * low_share * high_share
            if len(live) == 0:
                self._link_parts(low, high, distance)
        self._absorb(low, high)

    def merge_unmeasured(self, low: int, high: int, cost: float) -> None:
        """Merge two clusters at a known cost, where there are neither cells nor centres."""
        self._link_parts(low, high, cost * (self.ward_weight[low] + self.ward_weight[high]) if self.rule.ward else 0.0)
        self._absorb(low, high)

    def _absorb(self, low: int, high: int) -> None:
        self.parent[low] = high
        self.size[high] += self.size[low]
        if self.rule.ward:
            self.ward_weight[high] = 0.5 / self.size[high]

    def _add_spreads(self, low: int, high: int, between_centres: float) -> None:
        low_share, high_share = self.rule.shares(self.size[low], self.size[high])
        within = self.spread[low] * low_share + self.spread[high] * high_share
        self.spread[high] = within + between_centres * low_share * high_share

    def _link_parts(self, low: int, high: int, between_centres: float) -> None:
        low_share, high_share = self.rule.shares(self.size[low], self.size[high])
        self._scale_shares(low, low_share)
        self.next_part[self._scale_shares(high, high_share)] = low
        self.n_parts[high] += self.n_parts[low]
        self._add_spreads(low, high, between_centres)

    def _scale_shares(self, part: int, factor: float) -> int:
        """Multiply the shares of all of a cluster's parts, and return the last part."""
        while True:
            self.share[part] *= factor
            if self.next_part[part] < 0:
                return part
            part = self.next_part[part]


def _unmerged(n: int) -> tuple[Ints, Ints, Ints, Doubles, Doubles]:
    return np.arange(n), np.full(n, -1), np.ones(n, np.intp), np.ones(n), np.zeros(n)
