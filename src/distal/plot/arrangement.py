"""The order in which rows are drawn, with similar rows together."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from distal.analysis.sampling import sample_rows
from distal.cluster.hierarchy.lance_williams import RULES
from distal.cluster.hierarchy.tree import Tree, grow
from distal.clustered import ClusteredTable
from distal.engine.source import Floats, Positions
from distal.errors import DistalError
from distal.measured import MeasuredTable
from distal.plot.colours import Groups

#: By default, the most rows in a heat map (about one per pixel), and in a tree that is grown only to order a figure.
MAX_ROWS = 1000


@dataclass(frozen=True, eq=False)
class Arrangement:
    """Rows of a space in drawing order: all of them, or a sample."""

    space: MeasuredTable
    rows: Positions
    #: SciPy's Z for a tree whose leaf i is `rows[i]`, and the method that grew it; None for a partition.
    linkage: Floats | None
    method: str
    #: The clusters of all the space's rows.
    clusters: Groups | None
    #: The tree as it was grown, whose merges are those of `linkage`, in the same order.
    tree: Tree | None = None
    #: In a partition, the linkage matrix of each cluster's rows, by the place where they start.
    subtrees: dict[int, Floats] = field(default_factory=dict)

    @property
    def is_linkage(self) -> bool:
        """Whether the rows have a tree whose heights are those of a linkage, as HDBSCAN's are not."""
        return self.linkage is not None and self.method in RULES

    @property
    def ordering(self) -> str:
        """What put the rows in this order, in words."""
        return f"{self.method} linkage" if self.is_linkage else self.method

    def extent(self, shown: int) -> str:
        """Say which rows a figure of this many shows."""
        return extent(shown, len(self.space), self.clusters if self.linkage is None else None)


def extent(shown: int, total: int, clusters: Groups | None = None) -> str:
    """Say how many of the rows a figure shows. Where the clusters are many and small, it shows only the largest.

    >>> extent(50, 50), extent(1000, 20000)
    ('50 rows', 'a sample of 1,000 of the 20,000 rows')
    """
    if clusters is not None and clusters.scattered:
        return f"{shown:,} rows of the {len(clusters.shown)} largest clusters"
    return f"{total:,} rows" if shown == total else f"a sample of {shown:,} of the {total:,} rows"


def arrange_space(
    space: MeasuredTable, method: str | None = None, most: int = MAX_ROWS, optimal: bool = False
) -> Arrangement:
    """Order the rows by a tree: Ward's for a Euclidean measure, else average linkage, unless one is named."""
    if len(space) < 2:
        raise DistalError("one row has no distances to draw. Give at least two rows.")
    rows = sample_rows(len(space), most)
    method = method or ("ward" if space.measure.geometry == "E" else "average")
    return _by_tree(space, rows, grow(space.source.take(rows), method, optimal), None)


def arrange_clusters(clustering: ClusteredTable, most: int = MAX_ROWS, optimal: bool = False) -> Arrangement:
    """Order the rows by the clustering's tree or, in a partition, by cluster and within each by average linkage."""
    space, clusters = clustering.space, Groups.of_clusters(clustering.labels)
    if (tree := clustering.tree) is not None:
        return _by_tree(space, np.arange(len(space)), in_best_order(tree) if optimal else tree, clusters)
    place = clusters.places()
    rows = np.argsort(place, kind="stable")
    rows = thinned(rows[place[rows] < len(clusters.shown)] if clusters.scattered else rows, most)
    source, subtrees = space.source.fetch(rows), {}
    for start, stop in runs(place[rows]):
        if stop - start > 1:
            tree = grow(source.take(np.arange(start, stop)), "average", optimal)
            rows[start:stop], subtrees[start] = rows[start:stop][tree.order], in_leaf_order(tree)
    return Arrangement(space, rows, None, clustering.method, clusters, subtrees=subtrees)


def runs(codes: Positions) -> Iterator[tuple[int, int]]:
    """Yield where each run of one code starts and stops. Codes are from -1 up.

    >>> list(runs(np.array([4, 4, -1, 4])))
    [(0, 2), (2, 3), (3, 4)]
    """
    return pairwise(np.flatnonzero(np.diff(codes, prepend=-2, append=-2)).tolist())


def thinned(rows: Positions, most: int = MAX_ROWS) -> Positions:
    """Return as many of the rows as a heat map can show, evenly spaced along their order."""
    count = min(len(rows), most)
    return rows[((np.arange(count) + 0.5) * len(rows) / count).astype(np.intp)]


def in_leaf_order(tree: Tree) -> Floats:
    """Return the tree's linkage matrix, with its leaves numbered from left to right."""
    n, linkage = len(tree), np.array(tree.linkage)
    renumbered = np.concatenate([np.argsort(tree.order), np.arange(n, 2 * n - 1)])
    linkage[:, :2] = renumbered[linkage[:, :2].astype(np.intp)]
    return linkage


def in_best_order(tree: Tree) -> Tree:
    """Return the same tree, with the least sum of distances between adjacent leaves."""
    from distal.cluster.hierarchy.leaf_order import optimally_ordered

    return replace(tree, linkage=optimally_ordered(tree.linkage, tree.source))


def _by_tree(space: MeasuredTable, rows: Positions, tree: Tree, clusters: Groups | None) -> Arrangement:
    return Arrangement(space, rows[tree.order], in_leaf_order(tree), tree.method, clusters, tree)
