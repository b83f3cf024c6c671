"""DBSCAN (Ester, Kriegel, Sander and Xu, 1996), as scikit-learn defines it.

The pairs within the cutoff are never listed, since they can be all pairs. A row's few nearest tell whether it is a core
row, and link it to most of its cluster. A link that no list has must join two rows whose lists both end within the
cutoff, so only those are searched again.
"""

from dataclasses import replace

import numpy as np

from distal import tuning
from distal.cluster.density.cores import core_distances, neighbours_by_block
from distal.cluster.density.regions import DenseRegions
from distal.cluster.hierarchy.boruvka import link_listed
from distal.cluster.hierarchy.spanning_tree import has_few_coordinates, linked_groups
from distal.cluster.partition import Partition, by_first_appearance
from distal.engine.source import Floats, Positions
from distal.engine.sweep import spans
from distal.errors import option


class Dbscan(DenseRegions):
    """A core row has `min_samples` rows within the cutoff, and is in one cluster with the core rows among them."""

    def at_cutoff(self, cutoff: float) -> Partition:
        source, n, k = self.counted_source, len(self.counted), self.min_samples - 1
        with np.errstate(over="ignore"):
            radius = float(source.dtype.type(cutoff))  # As `within` rounds it.
        listed = 1 if has_few_coordinates(source) else tuning.SPANNING_NEIGHBOURS
        cores, graph = core_distances(source, self.min_samples, listed)
        near, distances = np.ascontiguousarray(graph.indices), np.ascontiguousarray(graph.distances)
        is_core, groups = cores <= radius, np.arange(n)
        for run in spans(n, tuning.SORTED_PAIRS_PER_CALL // near.shape[1]):
            link_listed(run, near, distances, is_core, radius, groups)
        if len(crowded := np.flatnonzero(is_core & (distances[:, -1] <= radius))):
            groups = linked_groups(source, radius, groups, crowded)
        groups[~is_core] = n
        rim = np.flatnonzero(~is_core & (distances[:, 0] <= radius))
        blocks = [(rim, near[rim], distances[rim])] if near.shape[1] >= k else neighbours_by_block(source, rim, k)
        labels = groups.copy()
        for rows, theirs, apart in blocks:
            labels[rows] = _first_within(groups, theirs, apart, radius)
        labels[labels == n] = -1
        labels, firsts = by_first_appearance(labels)
        cost, reaches = float(cores[is_core].max(initial=0)), np.full(len(firsts), radius)
        found = Partition(labels, cost, reaches=reaches, notes=self._notes(cutoff, labels, cores))
        found = replace(found.among(self.counted, len(self.source)), cores=self.all_cores(cores))
        return found.without(found.in_small_clusters(self.settings.least))

    def _notes(self, cutoff: float, labels: Positions, cores: Floats) -> tuple[str, ...]:
        if labels.max() >= 0:
            return ()
        return (
            (
                f"There are no clusters: no row has {option('min_samples', self.min_samples)} rows within "
                f"{option('cutoff', cutoff)}. The densest has them within {cores.min():.3g}, and half the rows within "
                f"{np.median(cores):.3g}. Raise the cutoff, or use {option('method', 'hdbscan')}, which needs none."
            ),
        )


def _first_within(groups: Positions, near: Positions, distances: Floats, radius: float) -> Positions:
    """Return the group within the radius of each row whose first core row is earliest, as scikit-learn does."""
    return np.asarray(np.where(distances <= radius, groups[near], len(groups)).min(axis=1))
