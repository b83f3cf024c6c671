"""What DBSCAN and HDBSCAN share: their checks, and the tree of mutual reachability."""

from functools import cached_property

import numpy as np

from distal import tuning
from distal.cluster.density.cores import core_distances
from distal.cluster.hierarchy.numbering import linkage_of
from distal.cluster.hierarchy.spanning_tree import has_few_coordinates, spanning_tree
from distal.cluster.hierarchy.tree import Tree
from distal.cluster.partition import Partition
from distal.cluster.partitioner import Partitioner, Settings, cut_at
from distal.cluster.preconditions import check_own_measure
from distal.compiler.kernel import Doubles
from distal.engine.source import Source


class DenseRegions(Partitioner):
    """A method that takes `min_samples`."""

    def __init__(self, source: Source, settings: Settings) -> None:
        super().__init__(source, settings)
        check_own_measure(source, for_a_tree=True)
        self.min_samples = min(settings.min_samples or settings.least, len(source))

    @cached_property
    def reachability(self) -> tuple[Tree, Doubles]:
        """Single linkage under the largest of two rows' distance and their core distances; and those of all rows."""
        source, settings = self.source, self.settings
        if has_few_coordinates(source):  # The exact tree is then quicker than any graph.
            cores = core_distances(source, self.min_samples, 1)[0] if self.min_samples > 1 else np.zeros(len(source))
            graph = None
        else:
            listed = tuning.SPANNING_NEIGHBOURS
            cores, graph = core_distances(source, self.min_samples, listed, settings.recall, settings.seed)
        self.stand_on(graph)
        return Tree(linkage_of(*spanning_tree(source, cores, graph)), settings.method, source), cores

    def at(self, ks: list[int]) -> dict[int, Partition]:
        return {k: cut for k in ks if (cut := cut_at(self.reachability[0], k, self.settings.least))}
