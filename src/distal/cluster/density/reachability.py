"""Single linkage under mutual reachability: the largest of two rows' distance and their core distances."""

from dataclasses import replace

import numpy as np

from distal import tuning
from distal.cluster.density.cores import core_distances
from distal.cluster.hierarchy.numbering import linkage_of
from distal.cluster.hierarchy.spanning_tree import has_few_coordinates, spanning_tree
from distal.compiler.kernel import Doubles
from distal.engine.rows.equal_rows import coinciding_rows
from distal.engine.search.graph import NeighbourGraph
from distal.engine.source import Source


def reachability_linkage(
    source: Source, min_samples: int, recall: float | None, seed: int
) -> tuple[Doubles, Doubles, NeighbourGraph | None]:
    """Return SciPy's Z, each row's core distance, and any inexact graph that they stand on."""
    n, listed = len(source), tuning.SPANNING_NEIGHBOURS
    if has_few_coordinates(source):  # The exact tree is then quicker than any graph, and equal rows do not slow it.
        cores = core_distances(source, min_samples, 1)[0] if min_samples > 1 else np.zeros(n)
        return linkage_of(*spanning_tree(source, cores)), cores, None
    if (equal := coinciding_rows(source)) is None or len(equal.firsts) == 1:
        cores, graph = core_distances(source, min_samples, listed, recall, seed)
        return linkage_of(*spanning_tree(source, cores, graph)), cores, None if graph.exact else graph
    distinct, repeats = source.take(equal.firsts), np.column_stack(equal.repeats())
    cores, graph = core_distances(distinct, min_samples, listed, recall, seed, equal.counts)
    (pairs, lengths), cores = spanning_tree(distinct, cores, graph), cores[equal.sets]
    linkage = linkage_of(np.r_[repeats, equal.firsts[pairs]], np.r_[cores[repeats[:, 0]], lengths])
    if graph.exact:
        return linkage, cores, None
    near, distances = equal.firsts[graph.indices[equal.sets]], graph.distances[equal.sets]
    return linkage, cores, replace(graph, indices=near, distances=distances)


def single_on_graph(source: Source, recall: float, seed: int) -> tuple[Doubles, NeighbourGraph | None]:
    """Return single linkage's Z at this recall, and the graph. With one sample, every core distance is 0."""
    linkage, _, graph = reachability_linkage(source, 1, recall, seed)
    return linkage, graph
