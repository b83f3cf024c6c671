"""The clusters of a tree while it grows.

One rule covers all seven methods. The *gap* from a merged cluster to a third is the least, the greatest or a weighted
mean of its parts' gaps (Lance and Williams, 1967). For Ward, centroid and median a gap is the squared distance between
two centres, which is that mean less the spread of the parts about their own centre. Merges are ranked by a *key*: the
gap, which for Ward is scaled by the sizes.

Gaps are held in a triangle of cells, or follow from the centres' coordinates.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from distal.engine.matrices import row_start
from distal.engine.source import Floats, Positions
from distal.kernels.gaps import Rule

METHODS = ("single", "complete", "average", "weighted", "ward", "centroid", "median")
SINGLE, COMPLETE, AVERAGE, WEIGHTED, WARD, CENTROID, MEDIAN = range(len(METHODS))


def _whole(*_: Any) -> tuple[float, float]:
    return 1, 1


def _halves(*_: Any) -> tuple[float, float]:
    return 0.5, 0.5


def _by_size(first: Any, second: Any) -> tuple[Any, Any]:
    return first / (first + second), second / (first + second)


#: For each method.
RULES = (
    Rule("least", _whole),
    Rule("greatest", _whole),
    Rule("mean", _by_size),
    Rule("mean", _halves),
    Rule("mean", _by_size, centred=True, sized=True),
    Rule("mean", _by_size, centred=True, inverts=True),
    Rule("mean", _halves, centred=True, inverts=True),
)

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
