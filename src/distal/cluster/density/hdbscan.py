"""HDBSCAN (Campello, Moulavi and Sander, 2013), as scikit-learn defines it: clusters by excess of mass.

Going down the tree of mutual reachability, the density is 1 / height. A cluster sheds any branch under the least size,
and ends where it splits into two that are not. Its stability is the sum, over its rows, of how far the density rises
between its start and their leaving. It is chosen unless the best choice among its descendants has more.
"""

import math

import numpy as np

from distal.cluster.density.regions import DenseRegions
from distal.cluster.partition import Partition, by_first_appearance
from distal.compiler.kernel import Doubles, Flags, Ints, kernel
from distal.errors import DistalError, option


class Hdbscan(DenseRegions):
    """The clusters that last longest as the density rises."""

    def unprompted(self) -> Partition:
        n, least = len(self.source), self.settings.least
        if least < 2:
            raise DistalError(f"{option('min_size', least)} would make each row a cluster. Give 2 or more.")
        self.tree, cores = self.reachability
        linkage = np.asarray(self.tree.linkage, np.float64)
        chosen, groups, starts = np.zeros(2 * n - 1, bool), np.full(2 * n - 1, -1), np.zeros(2 * n - 1)
        weigh_clusters(linkage, least, *np.zeros((2, n - 1)), chosen)
        name_clusters(linkage, chosen, groups, starts)
        labels, nodes = by_first_appearance(groups[:n])
        note = (
            f"There are no clusters: the rows never part into two dense groups of {option('min_size', least)} rows or "
            f"more. They may be one cloud. For smaller groups, lower that or {option('min_samples')}."
        )
        cost, notes = float(linkage[nodes - n, 2].max(initial=0)), () if len(nodes) else (note,)
        return Partition(labels, cost, notes=notes, cores=cores, reaches=starts[nodes])


@kernel
def weigh_clusters(linkage: Doubles, least: int, leaving: Doubles, below: Doubles, chosen: Flags) -> None:
    """Mark the nodes at which a cluster starts that is at least as stable as the best choice among its descendants.

    For each merge, `leaving` sums the densities at which its rows leave the cluster, and `below` is that best choice's
    stability. Both start at 0.
    """
    n = len(linkage) + 1
    for merge in range(n - 1):
        height, size = linkage[merge, 2], linkage[merge, 3]
        density = 1 / height if height > 0 else math.inf
        left, right = int(linkage[merge, 0]) - n, int(linkage[merge, 1]) - n
        left_size = linkage[left, 3] if left >= 0 else 1.0
        right_size = size - left_size
        leaving[merge] = density * size
        if height == 0:  # Equal rows are never parted.
            continue
        if min(left_size, right_size) >= least:
            for child in (left, right):
                stability = leaving[child] - density * linkage[child, 3]
                chosen[n + child] = stability >= below[child]
                below[merge] += max(stability, below[child])
        elif max(left_size, right_size) >= least:
            staying = left if left_size >= least else right
            leaving[merge] = leaving[staying] + density * min(left_size, right_size)
            below[merge] = below[staying]


@kernel
def name_clusters(linkage: Doubles, chosen: Flags, groups: Ints, starts: Doubles) -> None:
    """Give each node the highest chosen node that holds it, and each of those the height at which it starts."""
    n = len(linkage) + 1
    for merge in range(n - 2, -1, -1):
        for child in (int(linkage[merge, 0]), int(linkage[merge, 1])):
            groups[child] = groups[n + merge]
            if groups[child] < 0 and chosen[child]:
                groups[child], starts[child] = child, linkage[merge, 2]
