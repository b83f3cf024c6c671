"""What DBSCAN and HDBSCAN share: their checks, and the tree of mutual reachability."""

from functools import cached_property

import numpy as np

from distal.cluster.density.reachability import reachability_linkage
from distal.cluster.hierarchy.tree import Tree
from distal.cluster.partition import Partition
from distal.cluster.partitioner import Partitioner, Settings, cut_at
from distal.cluster.preconditions import check_own_measure
from distal.compiler.kernel import Doubles
from distal.engine.search.graph import NeighbourGraph
from distal.engine.source import MAX_MISSING_FOR_NEIGHBOUR, Positions, Source
from distal.errors import named


def _with_other_leaves(linkage: Doubles, rows: Positions, n: int) -> Doubles:
    """Return the tree of some rows as one of all n, in which the others join last, at the height of its root."""
    others, merges = np.setdiff1d(np.arange(n), rows), len(linkage)
    nodes = np.r_[rows, n + np.arange(n - 1)]
    lower = np.column_stack([np.sort(nodes[linkage[:, :2].astype(np.intp)], axis=1), linkage[:, 2:]])
    heights, sizes = np.full(len(others), linkage[:, 2].max(initial=0)), np.arange(len(rows), n) + 1
    roots = nodes[2 * merges : 2 * merges + len(others)]
    return np.vstack([lower, np.column_stack([np.minimum(others, roots), np.maximum(others, roots), heights, sizes])])


class DenseRegions(Partitioner):
    """A method that takes `min_samples`."""

    def __init__(self, source: Source, settings: Settings) -> None:
        super().__init__(source, settings)
        check_own_measure(source, for_a_tree=True)
        #: A row that is mostly gaps lies near rows that are far apart, and would join their clusters. It is noise.
        self.counted = source.candidates(MAX_MISSING_FOR_NEIGHBOUR)
        self.counted_source = source if len(self.counted) == len(source) else source.take(self.counted)
        self.min_samples = min(settings.min_samples or settings.least, len(self.counted))
        if len(left_out := np.setdiff1d(np.arange(len(source)), self.counted, assume_unique=True)):
            rows = named("row", left_out, source.labels)
            self.notes += (f"Over half of the columns are gaps in {rows}. Such a row is in no cluster, and gets -1.",)

    def all_cores(self, cores: Doubles) -> Doubles:
        """Return the core distances of the counted rows as those of all rows. The others are never dense."""
        every = np.full(len(self.source), np.inf)
        every[self.counted] = cores
        return every

    @cached_property
    def reachability(self) -> tuple[Tree, Doubles, NeighbourGraph | None]:
        """The tree of mutual reachability, each row's core distance, and any inexact graph that they stand on."""
        source, settings = self.source, self.settings
        linkage, cores, graph = reachability_linkage(
            self.counted_source, self.min_samples, settings.recall, settings.seed
        )
        self.stand_on(graph)
        if len(cores) < len(source):
            linkage, cores, graph = _with_other_leaves(linkage, self.counted, len(source)), self.all_cores(cores), None
        return Tree(linkage, settings.method, source), cores, graph

    def at(self, ks: list[int]) -> dict[int, Partition]:
        return {k: cut for k in ks if (cut := cut_at(self.reachability[0], k, self.settings.least))}
