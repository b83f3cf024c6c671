"""HDBSCAN (Campello, Moulavi and Sander, 2013), with scikit-learn's options: clusters by excess of mass.

Going down the tree of mutual reachability, the density is 1 / height. A cluster sheds any branch under the least size,
and ends where it parts into several that are not. Its stability is the sum, over its rows, of how far the density rises
between its start and their leaving. It is chosen unless the best choice among its descendants has more.

Core distances make many merges tie. Those count as one merge of several branches, so the clusters do not depend on
which spanning tree was found.
"""

import math
from typing import NamedTuple

import numpy as np

from distal.cluster.density.cores import neighbours_by_block
from distal.cluster.density.new_rows import first_reached
from distal.cluster.density.regions import DenseRegions
from distal.cluster.partition import Partition, by_first_appearance
from distal.compiler.kernel import Doubles, Flags, Ints, kernel
from distal.engine.source import Positions
from distal.errors import DistalError, option


class Hdbscan(DenseRegions):
    """The clusters that last longest as the density rises."""

    def unprompted(self) -> Partition:
        n, least = len(self.source), self.settings.least
        if least < 2:
            raise DistalError(f"{option('min_size', least)} would make each row a cluster. Give 2 or more.")
        self.tree, cores, _ = self.reachability
        linkage = np.asarray(self.tree.linkage, np.float64)
        own, below, best = np.zeros((3, n - 1))
        branches = BranchTotals(np.zeros(n - 1, np.intp), own, below, best, np.zeros(2 * n - 1, bool))
        groups, starts = np.full(2 * n - 1, -1), np.zeros(2 * n - 1)
        weigh_clusters(linkage, least, branches)
        name_clusters(linkage, branches, groups, starts)
        labels, nodes = by_first_appearance(groups[:n])
        found = Partition(labels, float(linkage[nodes - n, 2].max(initial=0)), cores=cores, reaches=starts[nodes])
        if found.k:
            return found.relabelled(self._with_bridges(found))
        note = (
            f"There are no clusters: the rows never part into two dense groups of {option('min_size', least)} rows or "
            f"more. They may be one cloud. For smaller groups, lower that or {option('min_samples')}."
        )
        return Partition(labels, 0.0, notes=(note,), cores=cores, reaches=found.reaches)

    def _with_bridges(self, found: Partition) -> Positions:
        """Put each row at whose core distance clusters merge in the nearest of them."""
        _, cores, graph = self.reachability
        labels, reaches = found.labels.copy(), np.asarray(found.reaches)
        if self.min_samples > 1:
            bridges = np.flatnonzero((labels < 0) & np.isin(cores, reaches))
            listed = graph and [(bridges, graph.indices[bridges], graph.distances[bridges])]
            for rows, near, apart in listed or neighbours_by_block(self.source, bridges, self.min_samples - 1):
                labels[rows] = first_reached(found, near, apart, cores[rows])[0]
        return labels


class BranchTotals(NamedTuple):
    """For each merge, totals over the branches of the least size that meet in it or in tied merges under it."""

    number: Ints
    #: Their stabilities, were they to start here; those of the best choice among their descendants; the larger of both.
    own: Doubles
    below: Doubles
    best: Doubles
    #: For each leaf and merge: whether it is such a branch, and its own stability is the larger.
    is_stable: Flags


def _density(height: float) -> float:
    return 1 / height if height > 0 else math.inf


@kernel
def weigh_clusters(linkage: Doubles, least: int, branches: BranchTotals) -> None:
    """Fill in the totals, which start at 0, from the leaves up."""
    n, (number, own, below, best, is_stable) = len(linkage) + 1, branches
    for merge in range(n - 1):
        height = linkage[merge, 2]
        for child in (int(linkage[merge, 0]) - n, int(linkage[merge, 1]) - n):
            if child < 0 or linkage[child, 3] < least:
                continue
            if linkage[child, 2] == height:
                number[merge] += number[child]
                own[merge], below[merge] = own[merge] + own[child], below[merge] + below[child]
                best[merge] += best[child]
                continue
            ends = number[child] > 1
            stability = (_density(linkage[child, 2]) - _density(height)) * linkage[child, 3]
            stability += 0.0 if ends else own[child]
            descendants = best[child] if ends else below[child]
            is_stable[n + child] = stability >= descendants
            number[merge] += 1
            own[merge], below[merge] = own[merge] + stability, below[merge] + descendants
            best[merge] += max(stability, descendants)


@kernel
def name_clusters(linkage: Doubles, branches: BranchTotals, groups: Ints, starts: Doubles) -> None:
    """Give each node the highest stable cluster that holds it, and each of those the height at which it starts."""
    n = len(linkage) + 1
    for merge in range(n - 2, -1, -1):
        for child in (int(linkage[merge, 0]), int(linkage[merge, 1])):
            groups[child] = groups[n + merge]
            if child >= n and linkage[child - n, 2] == linkage[merge, 2]:
                branches.number[child - n] = branches.number[merge]
            elif groups[child] < 0 and branches.number[merge] > 1 and branches.is_stable[child]:
                groups[child], starts[child] = child, linkage[merge, 2]
