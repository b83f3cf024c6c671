"""What DBSCAN and HDBSCAN share: their checks, and the tree of mutual reachability."""

from functools import cached_property

from distal.cluster.density.reachability import reachability_linkage
from distal.cluster.hierarchy.tree import Tree
from distal.cluster.partition import Partition
from distal.cluster.partitioner import Partitioner, Settings, cut_at
from distal.cluster.preconditions import check_own_measure
from distal.compiler.kernel import Doubles
from distal.engine.search.graph import NeighbourGraph
from distal.engine.source import Source


class DenseRegions(Partitioner):
    """A method that takes `min_samples`."""

    def __init__(self, source: Source, settings: Settings) -> None:
        super().__init__(source, settings)
        check_own_measure(source, for_a_tree=True)
        self.min_samples = min(settings.min_samples or settings.least, len(source))

    @cached_property
    def reachability(self) -> tuple[Tree, Doubles, NeighbourGraph | None]:
        """The tree of mutual reachability, each row's core distance, and any inexact graph that they stand on."""
        source, settings = self.source, self.settings
        linkage, cores, graph = reachability_linkage(source, self.min_samples, settings.recall, settings.seed)
        self.stand_on(graph)
        return Tree(linkage, settings.method, source), cores, graph

    def at(self, ks: list[int]) -> dict[int, Partition]:
        return {k: cut for k in ks if (cut := cut_at(self.reachability[0], k, self.settings.least))}
