"""The choice of k: which numbers are tried, and which wins."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from distal.cluster.contingency import adjusted_rand
from distal.cluster.partition import Partition, members
from distal.cluster.partitioner import Partitioner, distinct_rows, seeded_sample
from distal.cluster.preconditions import checked_count, unit_of
from distal.cluster.resampling import SampleClusters, resamples
from distal.cluster.silhouette import mean_widths
from distal.cluster.strays import joined
from distal.cluster.ties import sample_matrix
from distal.engine.source import Floats, Positions, Source
from distal.errors import DistalError, option

#: Past this many rows, the silhouettes that choose k are those of a sample.
SCORED_ROWS = 20_000
#: With no k given, this many values are tried at a time, up to the second number.
_BATCH, _MOST_CLUSTERS = 10, 50
#: Past the first batch, there must be so many distinct rows for each cluster. The silhouette of a table with few
#: distinct rows rises until each is a cluster.
_DISTINCT_PER_CLUSTER = 3
#: Past the first batch, a k wins only if resamples agree with it this well: among many tries, one peaks by chance.
_AGREEMENT_OF_MANY = 0.8
#: A silhouette under this share of the best so far is too far behind to be worth following, although it rises.
_WITHIN_REACH = 2 / 3
#: The resamples that each k is tried on, and the most rows in one.
_RESAMPLES, _RESAMPLE_ROWS = 6, 800


def ks_to_try(source: Source, k: Any, notes: list[str]) -> list[int]:
    """Return the numbers of clusters to try. Of several, only those that the rows allow and that can be scored."""
    n = len(source)
    if k is not None and (isinstance(k, str) or not isinstance(k, Iterable) or getattr(k, "ndim", 1) == 0):
        return [checked_count("k", k.item() if isinstance(k, np.ndarray) else k, n)]
    given = range(2, _BATCH + 1) if k is None else k[: n + 1] if isinstance(k, range) and k.step > 0 else k
    asked = sorted({checked_count("k", count, np.inf) for count in given})
    if len(asked) == 1:
        return [checked_count("k", asked[0], n)]
    if not asked:
        raise DistalError(
            f"{option('k')} holds no number to try. Give one, or a range such as {option('k', range(2, 9))}."
        )
    if (distinct := int(sample_matrix(source)[1].sum())) < asked[-1]:
        distinct = distinct_rows(source, asked[-1])
    ks = [count for count in asked if 2 <= count <= min(distinct, n - 1)]
    if not ks:
        raise DistalError(
            f"k cannot be chosen by silhouette from {asked[0]} to {asked[-1]}: that takes at least 2 clusters and "
            f"fewer than the rows, and of {n:,} row{'s' * (n != 1)} {distinct:,} can be told apart. "
            f"Give one number, such as {option('k', min(distinct, asked[0]))}."
        )
    if len(ks) == 1 or (k is not None and ks != asked):
        tried = f"{ks[0]} to {ks[-1]}" if len(ks) > 1 else str(ks[0])
        notes.append(f"Only k of {tried} was tried: a silhouette needs 2 clusters or more, and distinct rows for them.")
    return ks


class SilhouetteSearch:
    """Tries values of k, of which the best mean silhouette wins. If `joins`, the rows left over are strays."""

    #: The sample that is scored, where the rows are many, has `SCORED_ROWS` divided by this.
    _thinning = 1

    def __init__(self, partitioner: Partitioner, joins: bool) -> None:
        self.partitioner, self.source, self._joins = partitioner, partitioner.source, joins
        n, seed = len(self.source), partitioner.settings.seed
        self._sample = seeded_sample(n, SCORED_ROWS // self._thinning, seed) if n > SCORED_ROWS else None
        #: For each k that has clusters: those, with strays still left over; and the mean silhouette of the result.
        self.found, self.scores = dict[int, Partition](), dict[int, float]()
        #: The mean silhouettes without strays, since one far row lowers the width of every row in its cluster.
        self._widths = dict[int, float]()
        self._stopped_short = False
        #: Rows that were left out of the choice, although the k that won may not set them apart.
        self.strays: Positions = np.empty(0, np.intp)

    def run(self, ks: list[int], open_ended: bool) -> dict[int, Partition]:
        """Return the clusters of these values of k and, if `open_ended`, of more while the silhouette rises."""
        if len(ks) == 1:
            self.found = self.partitioner.at(ks)
        else:
            self._add(ks)
            if open_ended:
                self._extend()
        return self.found

    def _add(self, ks: list[int]) -> None:
        self.found |= (found := self.partitioner.at(ks))
        whole = {k: joined(self.source, one) for k, one in found.items() if self._joins and one.labels.min() < 0}
        means = mean_widths(self.source, [one.labels for one in (*found.values(), *whole.values())], self._sample)
        self.scores |= dict(zip([*found, *whole], means.tolist(), strict=True))
        self._widths |= dict(zip(found, np.nan_to_num(means, nan=-2).tolist(), strict=False))

    def _extend(self) -> None:
        last = _BATCH
        while last in self.found and self._is_rising(last):
            self._stopped_short = last == _MOST_CLUSTERS
            wanted = min(last + _BATCH, _MOST_CLUSTERS)
            most = distinct_rows(self.source, _DISTINCT_PER_CLUSTER * wanted) // _DISTINCT_PER_CLUSTER
            if most <= last:
                return
            self._add(list(range(last + 1, most + 1)))
            last = most

    def _is_rising(self, last: int) -> bool:
        return self.best() == last

    def best(self) -> int:
        """Return the k that wins; of two that tie, the lower."""
        return self._winner() if self.scores else min(self.found)

    def _winner(self) -> int:
        return max(self.found, key=self._widths.__getitem__)

    def notes(self) -> list[str]:
        """Say how k was chosen, if there was a choice."""
        if not self.scores:
            return []
        k, notes = self.best(), list[str]()
        if self._sample is not None:
            notes.append(f"The silhouettes that chose k are those of a seeded sample of {len(self._sample):,} rows.")
        notes.append(f"Chose {option('k', k)}: {self._reason(k)} of k from {min(self.found)} to {max(self.found)}.")
        if self._stopped_short:
            more = option("k", range(_MOST_CLUSTERS, 2 * _MOST_CLUSTERS + 1))
            notes.append(f"The silhouette was still rising at {_MOST_CLUSTERS} clusters. To try more, give {more}.")
        return notes

    def _reason(self, k: int) -> str:
        return f"its mean silhouette, {self.scores[k]:.2f}, is the best"


class BalancedSearch(SilhouetteSearch):
    """Weighs the silhouette by how well resamples repeat the clusters, and by how much of the spread they explain.

    The silhouette alone favours the coarsest split, and one that sets a few rows against the rest. The share explained
    alone favours the finest. Resamples disagree wherever a k cuts through a group, or joins two by chance.
    """

    #: The resamples are far smaller still, so a larger sample would not make the choice any surer.
    _thinning = 4

    def __init__(self, partitioner: Partitioner, joins: bool) -> None:
        super().__init__(partitioner, joins)
        self._merits, self._agreements = dict[int, float](), dict[int, float]()
        self._rows = resamples(np.arange(len(self.source)), _RESAMPLES, _RESAMPLE_ROWS, partitioner.settings.seed)
        self._resamples = [SampleClusters(self.source.take(rows), partitioner.settings) for rows in self._rows]
        self._measured = seeded_sample(len(self.source), _RESAMPLE_ROWS, partitioner.settings.seed)

    def _add(self, ks: list[int]) -> None:
        super()._add(ks)
        if not (found := {k: self.found[k].labels for k in ks if k in self.found}):
            return
        agreements = [
            _agreements(resample, [labels[rows] for labels in found.values()])
            for rows, resample in zip(self._rows, self._resamples, strict=True)
        ]
        self._agreements |= dict(zip(found, np.mean(agreements, axis=0).tolist(), strict=True))
        self._weigh(found)

    def _weigh(self, partitions: dict[int, Positions]) -> None:
        for k, labels in partitions.items():
            explained, kept = _explained(self._distances, labels[self._measured]), float(np.mean(labels >= 0))
            self._merits[k] = max(self._widths[k], 0) * max(self._agreements[k], 0) * explained**0.5 * kept

    def run(self, ks: list[int], open_ended: bool) -> dict[int, Partition]:
        """A far row counts against each k that does not set it apart, so all are scored again without the winner's."""
        if len(found := super().run(ks, open_ended)) < 2:
            return found
        far = found[self.best()].labels < 0
        if any((one.labels[far] >= 0).any() for one in found.values()):
            self.strays = np.flatnonzero(far)
            rest = {k: one.without(self.strays).labels for k, one in found.items()}
            means = mean_widths(self.source, list(rest.values()), self._sample)
            self._widths = dict(zip(rest, np.nan_to_num(means, nan=-2).tolist(), strict=True))
            self._weigh(rest)
        return found

    @cached_property
    def _distances(self) -> Floats:
        return self.source.take(self._measured).matrix().astype(np.float64)

    def _is_rising(self, last: int) -> bool:
        """Many groups can show a peak at a low k and then a dip, so only the last half of the batch is looked at."""
        top = max((k for k in self.found if k > last - _BATCH // 2), key=self._widths.__getitem__)
        return top >= last - 1 and self._widths[top] >= _WITHIN_REACH * max(self._widths.values())

    def _winner(self) -> int:
        eligible = [k for k in self.found if k <= _BATCH or self._agreements[k] >= _AGREEMENT_OF_MANY]
        return max(eligible, key=lambda k: (self._merits[k], self._widths[k]))

    def _reason(self, k: int) -> str:
        return (
            f"its mean silhouette ({self.scores[k]:.2f}), its agreement with resamples ({self._agreements[k]:.2f}) "
            "and the spread that it explains are together the best"
        )


def _agreements(resample: SampleClusters, partitions: list[Positions]) -> list[float]:
    """Return each partition's adjusted Rand index with the resample's own, into as many clusters as it has there."""
    counts = [max(1, len(np.unique(labels[labels >= 0]))) for labels in partitions]
    indices = []
    for labels, own in zip(partitions, resample.at(counts), strict=True):
        both = (labels >= 0) & (own is not None and own.labels >= 0)
        indices.append(adjusted_rand(labels[both], own.labels[both]) if own and both.any() else 0.0)
    return indices


def _explained(distances: Floats, labels: Positions) -> float:
    """Return the share of the sum of squares that lies between clusters, from distances alone (Anderson, 2001)."""
    if (kept := labels >= 0).sum() < 2:
        return 0.0
    distances = distances[np.ix_(kept, kept)]
    squares = np.square(distances / unit_of(distances))
    within = sum(squares[np.ix_(rows, rows)].sum() / len(rows) for rows in members(labels[kept]) if len(rows))
    return max(0.0, float(1 - within * len(squares) / total)) if (total := squares.sum()) else 0.0
