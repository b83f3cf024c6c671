"""A method at work on some rows: its clusters for any k or cutoff, none of them under a least size.

Rows that are left over get the label -1.
"""

from abc import ABC, abstractmethod
from dataclasses import replace
from pkgutil import resolve_name
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from distal.cluster import assigning
from distal.cluster.hierarchy.linkage import quiet_linkage
from distal.cluster.hierarchy.tree import Tree
from distal.cluster.kcenter import traverse
from distal.cluster.methods import METHODS
from distal.cluster.partition import Partition
from distal.cluster.preconditions import TooFewRowsError, check_own_measure
from distal.engine.search.graph import NeighbourGraph
from distal.engine.source import MAX_MISSING_FOR_CENTRE, Floats, Positions, Source
from distal.errors import option

#: The most times that a partition is made again without the rows of its small clusters.
_ROUNDS = 50


class Settings(NamedTuple):
    """The checked options of a clustering, apart from k and the cutoff. No cluster has under `least` rows."""

    method: str
    seed: int = 0
    restarts: int | None = None
    least: int = 1
    #: How much each row counts, for a method that takes that.
    sample_weight: Floats | None = None
    #: The options that only some methods take.
    min_samples: int | None = None
    neighbours: int | None = None
    resolution: float | None = None
    recall: float | None = None
    max_steps: int | None = None


def seeded_sample(n: int, most: int, seed: int) -> Positions:
    """Return the positions of all n rows, or of `most` of them, ascending."""
    return np.arange(n) if n <= most else np.sort(np.random.default_rng(seed).choice(n, most, replace=False))


def distinct_rows(source: Source, most: int) -> int:
    """Count, up to `most`, the rows that could be the centres of different clusters."""
    return len(traverse(source, source.candidates(MAX_MISSING_FOR_CENTRE)[:1], min(most, len(source))))


class Partitioner(ABC):
    """Holds what all values of k share, such as a tree."""

    tree: Tree | None = None
    #: Whether the seed has a say in the clusters.
    is_seeded = False
    notes: tuple[str, ...] = ()

    def __init__(self, source: Source, settings: Settings) -> None:
        self.source, self.settings = source, settings

    @abstractmethod
    def at(self, ks: list[int]) -> dict[int, Partition]:
        """Return k clusters for each k. One is left out if there are not that many of the least size."""

    def at_cutoff(self, cutoff: float) -> Partition:
        """Return the clusters at a distance, which may be none."""
        found: Partition = resolve_name(METHODS[self.settings.method].by_cutoff)(self.source, cutoff)
        return found.without(found.in_small_clusters(self.settings.least))

    def unprompted(self) -> Partition:
        """Return the clusters of a method that takes neither k nor a cutoff. There may be none."""
        raise NotImplementedError

    def stand_on(self, graph: NeighbourGraph | None) -> None:
        """Say that the clusters come from this graph, if it may lack some of the true neighbours."""
        if graph is not None and not graph.exact:
            self.is_seeded = True
            self.notes += (
                f"These clusters are approximate: under {option('recall', self.settings.recall)} they stand on a graph "
                f"that has about {graph.recall:.1%} of the true neighbours.",
            )

    def finished(self, partition: Partition) -> Partition:
        """Return the partition that was chosen, with the cost of the rows that are now in its clusters."""
        if self.settings.least == 1 or (distances := assigning.to_own_centres(self.source, partition)) is None:
            return partition
        distances = distances[partition.labels >= 0]
        if partition.means is not None and self.source.measure.geometry != "E2":
            distances = np.square(distances)
        if self.settings.sample_weight is not None:
            distances = distances * self.settings.sample_weight[partition.labels >= 0]
        largest = METHODS[self.settings.method].cost_is_largest
        return replace(partition, cost=float(distances.max() if largest else distances.sum()))


def partitioner(source: Source, settings: Settings) -> Partitioner:
    """Set a method to work."""
    if own := (method := METHODS[settings.method]).partitioner:
        found: Partitioner = resolve_name(own)(source, settings)
        return found
    return (TreeCuts if method.gives == "linkage" else CentredClusters)(source, settings)


class TreeCuts(Partitioner):
    """The cuts of a linkage's tree."""

    def __init__(self, source: Source, settings: Settings, tree: Tree | None = None) -> None:
        super().__init__(source, settings)
        self.tree = tree or Tree(self._linkage(), settings.method, source)

    def _linkage(self) -> Floats:
        source, settings = self.source, self.settings
        if settings.recall is None or len(source) < 2:
            return quiet_linkage(source, settings.method)
        check_own_measure(source, for_a_tree=True)
        linkage, graph = resolve_name(METHODS[settings.method].on_graph)(source, settings.recall, settings.seed)
        self.stand_on(graph)
        return np.asarray(linkage)

    def at(self, ks: list[int]) -> dict[int, Partition]:
        assert self.tree
        return {k: cut for k in ks if (cut := cut_at(self.tree, k, self.settings.least))}

    def at_cutoff(self, cutoff: float) -> Partition:
        assert self.tree
        heights = self.tree.linkage[:, 2]
        return _cut(self.tree, self.tree.cut(cutoff=cutoff), heights <= cutoff, self.settings.least)


def cut_at(tree: Tree, k: int, least: int) -> Partition | None:
    """Return the highest cut of a tree that has k clusters of `least` rows or more, if any has."""
    n, pieces = len(tree), k
    if least > 1:
        large = np.r_[np.ones(n), tree.linkage[:, 3]] >= least
        gains = large[tree.linkage[:, :2].astype(np.intp)].sum(axis=1) - large[n:]
        if not (enough := np.flatnonzero(np.r_[large[-1], gains[::-1]].cumsum() == k)).size:
            return None
        pieces = int(enough[0]) + 1
    return _cut(tree, tree.cut(pieces), np.arange(n - 1) < n - pieces, least)


def _cut(tree: Tree, labels: Positions, kept: NDArray[np.bool_], least: int) -> Partition:
    """The cost is Ward's sum of squares about the means or, for other methods, the highest merge kept."""
    found = Partition(labels, 0.0)
    if (found := found.without(found.in_small_clusters(least))).labels.min() < 0:
        kept = kept & (found.labels[tree.merged_rows()] >= 0)
    heights = tree.linkage[kept, 2]
    with np.errstate(over="ignore"):
        cost = np.square(heights).sum() / 2 if METHODS[tree.method].sums_squares else heights.max(initial=0)
    return replace(found, cost=float(cost))


class CentredClusters(Partitioner):
    """The clusters of a method with centres. The rows of any that is too small are set aside, and it starts again."""

    is_seeded = True

    def at(self, ks: list[int]) -> dict[int, Partition]:
        try:
            firsts = self._run(self.source, ks, slice(None))
        except TooFewRowsError:
            # With gaps, being at distance 0 is not transitive, so the distinct rows can be fewer than were counted.
            if len(ks) == 1:
                raise
            return self.at(ks[:-1])
        found = {k: self._large_enough(first) for k, first in zip(ks, firsts, strict=True)}
        return {k: partition for k, partition in found.items() if partition}

    def _run(self, source: Source, ks: list[int], rows: Positions | slice) -> list[Partition]:
        name, seed, restarts, _, weights, *_ = self.settings
        own = {key: value for key in METHODS[name].takes if (value := getattr(self.settings, key)) is not None}
        if weights is not None:
            return list(resolve_name(METHODS[name].by_weighted_k)(source, ks, seed, restarts, weights[rows], **own))
        return list(resolve_name(METHODS[name].by_k)(source, ks, seed, restarts, **own))

    def _large_enough(self, found: Partition) -> Partition | None:
        n, k, least = len(self.source), found.k, self.settings.least
        rows = np.arange(n)
        for _ in range(_ROUNDS):
            if not len(small := found.in_small_clusters(least)):
                return found.among(rows, n)
            rows = np.delete(rows, small)
            if len(rows) < k * least:
                break
            try:
                found = self._run(self.source.take(rows), [k], rows)[0]
            except TooFewRowsError:
                break
        return None
