"""From merges, each given by a row from either side, to SciPy's linkage matrix."""

import numpy as np

from distal.cluster.hierarchy.union_find import root
from distal.compiler.kernel import Doubles, Ints, kernel
from distal.compiler.vectors import prefetch
from distal.engine.search.ordering import nearest_first


def linkage_of(pairs: Ints, heights: Doubles, as_given: bool = False) -> Doubles:
    """Return SciPy's Z, with the merges `as_given`, or else from the lowest up and tied ones in their order."""
    order, linkage = np.arange(len(heights)), np.empty((len(heights), 4))
    order = order if as_given else nearest_first(order, heights[None])[0][0]
    label_merges(pairs.take(order, axis=0), heights[order], np.arange(2 * len(heights) + 1), linkage)
    return linkage


@kernel
def label_merges(pairs: Ints, heights: Doubles, parent: Ints, linkage: Doubles) -> None:
    """Fill in SciPy's matrix, given one row from each side of every merge. `parent` counts from 0 up to 2n - 1."""
    n = len(linkage) + 1
    for step in range(n - 1):
        ahead = min(step + 8, n - 2)
        prefetch(parent, pairs[ahead, 0])
        prefetch(parent, pairs[ahead, 1])
        a, b = root(parent, pairs[step, 0]), root(parent, pairs[step, 1])
        parent[a] = parent[b] = n + step
        size = (1.0 if a < n else linkage[a - n, 3]) + (1.0 if b < n else linkage[b - n, 3])
        for column, value in enumerate((min(a, b), max(a, b), heights[step], size)):
            linkage[step, column] = value
