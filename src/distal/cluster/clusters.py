"""The clusters of a tree while it grows: how far apart two are, and how two become one.

One rule covers all seven methods. The *gap* from a merged cluster to a third is the least, the greatest or a weighted
mean of its parts' gaps (Lance and Williams, 1967). For Ward, centroid and median a gap is the squared distance between
two centres, which is that mean less the spread of the parts about their own centre. Merges are ranked by a *key*: the
gap, which for Ward is scaled by the sizes.

Gaps are held in a triangle of cells, or follow from the centres' coordinates.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from distal.engine.matrices import row_start
from distal.engine.source import Floats, Positions

METHODS = ("single", "complete", "average", "weighted", "ward", "centroid", "median")
SINGLE, COMPLETE, AVERAGE, WEIGHTED, WARD, CENTROID, MEDIAN = range(len(METHODS))
#: What kernels call each method's way to `combine` gaps.
COMBINES = ("least", "greatest", *["mean"] * 5)

#: One row from each side of every merge, and its key.
Merges = tuple[Positions, Floats]


class Clusters(NamedTuple):
    """A slot a cluster. Two that merge go on in the higher slot."""

    method: int
    #: The gap between slots a < b is `cells[starts[a] + b]`. Empty where there are coordinates instead.
    cells: Floats
    starts: Positions
    #: A centre is one of its rows plus an offset, so that differences are exact however far off the origin lies.
    anchors: Floats
    offsets: Floats
    #: One of each cluster's rows; their number; and the key at which it was formed.
    leaf: Positions
    size: Floats
    height: Floats
    #: A key is the gap over the sum of the two clusters' lightness: 1/2, or 1/(2 size) for Ward's 2ab/(a + b).
    lightness: Floats
    #: The slot that this one was merged into, or its own.
    parent: Positions
    #: A merge need not be written to the cells at once. The slots are then the parts of their cluster: linked from it
    #: through `follower`, `parts` in number, each with a `share` of it, and with this `spread` about its centre.
    follower: Positions
    parts: Positions
    share: Floats
    spread: Floats

    @classmethod
    def of(cls, method: int, n: int, cells: Floats | None = None, points: Floats | None = None) -> Self:
        """Make each row a cluster, given the condensed gaps, which will be overwritten, or the coordinates."""
        slots = np.arange(n)
        points = np.empty((n, 0)) if points is None else points
        starts = row_start(slots, n)
        by_slot = [starts, points, np.zeros(points.shape), slots, np.ones(n), np.zeros(n), np.full(n, 0.5)]
        return cls._make([method, np.empty(0) if cells is None else cells, *by_slot, *_apart(n)])

    def survivors(self) -> Positions:
        """Return the slots that hold a cluster."""
        return np.flatnonzero(self.parent == np.arange(len(self.parent)))

    def renumbered(self, kept: Positions) -> Self:
        """Keep these slots alone. The cells must be ready for that."""
        by_slot = (self.starts, self.anchors, self.offsets, self.leaf, self.size, self.height, self.lightness)
        fields: list[Any] = [self.method, self.cells, *(values[kept] for values in by_slot), *_apart(len(kept))]
        return type(self)(*fields)


def _apart(n: int) -> tuple[Positions, Positions, Positions, Floats, Floats]:
    return np.arange(n), np.full(n, -1), np.ones(n, np.intp), np.ones(n), np.zeros(n)


def root(parent: Positions, slot: int) -> int:
    """Follow a union-find forest to the top, halving the path."""
    while parent[slot] != slot:
        parent[slot] = parent[parent[slot]]
        slot = parent[slot]
    return slot


def combine(method: int, total: float, term: float) -> float:
    """Fold one more part's gap, already times its share, into a total."""
    if method == SINGLE:
        return min(total, term)
    return max(total, term) if method == COMPLETE else total + term


def nothing(method: int) -> float:
    """Return the total of no parts."""
    return np.inf if method == SINGLE else 0.0


def shares(method: int, first_size: float, second_size: float) -> tuple[float, float]:
    """Return how much each of two clusters counts in their union."""
    if method <= COMPLETE:
        return 1.0, 1.0
    if method in (WEIGHTED, MEDIAN):
        return 0.5, 0.5
    return first_size / (first_size + second_size), second_size / (first_size + second_size)


def cell(starts: Positions, a: int, b: int) -> int:
    """Return where the gap between two slots is held."""
    place: int = starts[np.uintp(min(a, b))] + max(a, b)
    return place


def gap(c: Clusters, a: int, b: int) -> float:
    """Return the gap between two clusters."""
    total = nothing(c.method)
    if len(c.cells) == 0:
        for column in range(c.anchors.shape[1]):
            step = (c.anchors[a, column] - c.anchors[b, column]) + (c.offsets[a, column] - c.offsets[b, column])
            total += step * step
        return total
    if c.parts[a] + c.parts[b] == 2:
        return max(float(c.cells[cell(c.starts, a, b)]), 0.0)
    first = a
    while first >= 0:
        second = b
        while second >= 0:
            term = c.share[first] * c.share[second] * float(c.cells[cell(c.starts, first, second)])
            total = combine(c.method, total, term)
            second = c.follower[second]
        first = c.follower[first]
    return max(total - float(c.spread[a] + c.spread[b]), 0.0)


def key(c: Clusters, a: int, b: int) -> float:
    """Return the height at which two clusters would merge; its square for Ward, centroid and median."""
    scaled: float = gap(c, a, b) / (c.lightness[a] + c.lightness[b])
    return scaled


def merge(c: Clusters, low: int, high: int, live: Positions) -> None:
    """Merge a cluster into one of a higher slot. The cells are rewritten only if `live` lists the clusters."""
    low_share, high_share = shares(c.method, c.size[low], c.size[high])
    spread = low_share * high_share * gap(c, low, high) if c.method >= WARD else 0.0
    if len(c.cells) == 0:
        for column in range(c.anchors.shape[1]):
            step = (c.anchors[low, column] - c.anchors[high, column]) + c.offsets[low, column]
            c.offsets[high, column] += low_share * (step - c.offsets[high, column])
    elif len(live):
        for other in live:
            if other != low and other != high:
                place = np.uintp(cell(c.starts, high, other))
                term = low_share * float(c.cells[np.uintp(cell(c.starts, low, other))])
                c.cells[place] = combine(c.method, high_share * float(c.cells[place]), term) - spread
    else:
        _reweigh(c.share, c.follower, low, low_share)
        c.follower[_reweigh(c.share, c.follower, high, high_share)] = low
        c.parts[high] += c.parts[low]
        c.spread[high] = low_share * c.spread[low] + high_share * c.spread[high] + spread
    c.parent[low] = high
    c.size[high] += c.size[low]
    if c.method == WARD:
        c.lightness[high] = 0.5 / c.size[high]


def _reweigh(share: NDArray[Any], follower: Positions, part: int, factor: float) -> int:
    """Scale the shares of a cluster's parts, and return the last of them."""
    while True:
        share[part] *= factor
        if follower[part] < 0:
            return part
        part = follower[part]
