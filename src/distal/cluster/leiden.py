"""Communities of the graph of nearest neighbours, by igraph's Leiden algorithm (Traag, Waltman and van Eck, 2019)."""

import random
import threading
from collections.abc import Callable
from itertools import chain

import numpy as np

from distal import tuning
from distal.cluster.partition import Partition, by_first_appearance
from distal.cluster.partitioner import Partitioner, Settings
from distal.compiler.signals import signals_deferred
from distal.engine.rows.equal_rows import coinciding_rows
from distal.engine.search.graph import neighbour_graph
from distal.engine.source import MAX_MISSING_FOR_CENTRE, MAX_MISSING_FOR_NEIGHBOUR, Floats, Positions, Source, one_table
from distal.engine.sweep import progress
from distal.errors import require_extra

#: Passes go on until one raises the modularity by less than this, or so many have been made.
_LEAST_GAIN, _MOST_PASSES = 1e-3, 10
#: The resolutions that are tried in search of a given number of communities.
_RESOLUTIONS_TRIED = 8
#: igraph has one source of random numbers for the whole process.
_RANDOM_NUMBERS = threading.Lock()


class Leiden(Partitioner):
    """Two rows are linked if either is among the other's nearest. Equal rows count as one, so they stay together."""

    is_seeded = True

    def __init__(self, source: Source, settings: Settings) -> None:
        super().__init__(source, settings)
        self._igraph = require_extra("igraph", "leiden", "graph")
        self._vertices = np.arange(len(source))
        if equal := coinciding_rows(source):
            source, self._vertices = source.take(equal.firsts), equal.sets
        n, (near, distances) = len(source), self._neighbours(source)
        self._reach = float(distances[source.candidates(MAX_MISSING_FOR_CENTRE), :1].max(initial=0))
        rows, others = np.arange(n).repeat(near.shape[1]), near.ravel()
        links = np.sort(np.minimum(rows, others) * n + np.maximum(rows, others))
        links = links[np.diff(links, prepend=-1) > 0]
        # igraph reads pairs of Python's integers four times as fast as it does an array.
        blocks = np.array_split(links, 1 + len(links) // tuning.CACHED_VALUES)
        pairs = (zip((block // n).tolist(), (block % n).tolist(), strict=True) for block in blocks)
        with signals_deferred():
            self._graph = self._igraph.Graph(n, chain.from_iterable(pairs))

    def _neighbours(self, source: Source) -> tuple[Positions, Floats]:
        """Return each row's nearest. As in `nearest`, a row that lacks most columns is no other's neighbour."""
        eligible, settings = source.candidates(MAX_MISSING_FOR_NEIGHBOUR), self.settings
        n, k = len(source), min(settings.neighbours or 0, len(eligible) - 1)
        near, distances = np.empty((n, k), np.intp), np.empty((n, k), source.dtype)
        if k:
            pool = source if len(eligible) == n else source.take(eligible)
            self.stand_on(graph := neighbour_graph(pool, k, settings.recall, settings.seed))
            near[eligible], distances[eligible] = graph.indices, graph.distances
            if len(barred := np.delete(np.arange(n), eligible)):
                with one_table():
                    near[barred], distances[barred] = pool.nearest(k, source.take(barred))
        return eligible[near], distances

    def unprompted(self) -> Partition:
        found = self._communities(self.settings.resolution or 1.0)
        return found.without(found.in_small_clusters(self.settings.least))

    def at(self, ks: list[int]) -> dict[int, Partition]:
        """Return about k communities for each k, from the resolution that comes nearest."""
        return {k: self._about(k) for k in ks}

    def _about(self, k: int) -> Partition:
        resolution, step, tried = self.settings.resolution or 1.0, 4.0, list[Partition]()
        while len(tried) < _RESOLUTIONS_TRIED and not (tried and tried[-1].k == k):
            tried.append(self._communities(resolution))
            step = step**0.5 if min(each.k for each in tried) < k < max(each.k for each in tried) else step
            resolution *= step if tried[-1].k < k else 1 / step
        return min(tried, key=lambda each: abs(each.k - k))

    def _communities(self, resolution: float) -> Partition:
        """Return the best of the starts. The cost is the modularity, negated."""
        starts = self.settings.restarts or 1
        with _RANDOM_NUMBERS, progress(self.source.options, "finding communities", starts * _MOST_PASSES) as advance:
            self._igraph.set_random_number_generator(random.Random(self.settings.seed))
            try:
                found = [self._climb(resolution, advance) for _ in range(starts)]
            finally:
                self._igraph.set_random_number_generator(random)
        modularity, membership = max(found, key=lambda start: start[0])
        labels, groups = by_first_appearance(np.array(membership)[self._vertices])
        return Partition(labels, -modularity, reaches=np.full(len(groups), self._reach))

    def _climb(self, resolution: float, advance: Callable[[float], None]) -> tuple[float, list[int]]:
        if not self._graph.ecount():
            return 0.0, [0] * self._graph.vcount()
        modularity, membership = -np.inf, None
        for done in range(1, _MOST_PASSES + 1):
            with signals_deferred():  # igraph 1.0 aborts the process if it is interrupted within a pass.
                found = self._graph.community_leiden(
                    "modularity", resolution=resolution, initial_membership=membership, n_iterations=1
                )
            gain, modularity, membership = found.quality - modularity, found.quality, found.membership
            advance(1 if gain >= _LEAST_GAIN else 1 + _MOST_PASSES - done)
            if gain < _LEAST_GAIN:
                break
        return modularity, list(membership or ())
