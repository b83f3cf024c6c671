"""Rows in clusters, however they were found."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from distal.cluster.discriminant import Discriminant
from distal.engine.source import Floats, Positions, Source


def by_first_appearance(groups: NDArray[Any]) -> tuple[Positions, Positions]:
    """Number groups, given as small whole numbers, from 0 as they first appear. Also returns each one's old number.

    A row in no group is -1, and stays so.

    >>> by_first_appearance(np.array([2, 2, 0, 2, 1]))
    (array([0, 0, 1, 0, 2]), array([2, 0, 1]))
    """
    n = len(groups)
    first = np.full(groups.max() + 2, n)
    np.minimum.at(first, groups, np.arange(n))
    first[-1] = n
    old = groups[np.sort(first[first < n])]
    first[old], first[-1] = np.arange(len(old)), -1
    return first[groups], old


def members(labels: Positions) -> list[Positions]:
    """Return the rows of each cluster. Those labelled -1 are in none."""
    return np.split(np.argsort(labels, kind="stable"), np.bincount(labels + 1).cumsum()[:-1])[1:]


@dataclass(frozen=True, eq=False)
class Partition:
    """Each row's cluster, numbered by first appearance or -1 for none, and what the method knows besides."""

    labels: Positions
    cost: float
    #: The row at the centre of each cluster; or, for k-means, the coordinates of the centres.
    medoids: Positions | None = None
    means: Floats | None = None
    #: From each row to its centre.
    distances: Floats | None = None
    notes: tuple[str, ...] = ()
    #: With `means`, the rest of the `Discriminant` that gave the labels, where they are not those of the nearest mean.
    slopes: Floats | None = None
    offsets: Floats | None = None
    #: For a method that goes by neighbours: each row's core distance, and how far each cluster takes in new rows.
    cores: Floats | None = None
    reaches: Floats | None = None

    @classmethod
    def around(cls, source: Source, medoids: Positions, reduce: Callable[[Floats], Any] = np.sum) -> Self:
        """Put each row with its nearest medoid, the earlier of two that tie. The cost is `reduce` of the distances."""
        medoids = np.sort(medoids)
        return cls.of(medoids, *source.closest(source.take(medoids)), reduce)

    @classmethod
    def of(cls, medoids: Positions, groups: Positions, distances: Floats, reduce: Callable[[Floats], Any]) -> Self:
        """Renumber the groups. Each medoid is put in its own group, at distance 0, so that no group is empty."""
        groups, distances = groups.copy(), distances.astype(np.float64)
        groups[medoids], distances[medoids] = np.arange(len(medoids)), 0
        labels, old = by_first_appearance(groups)
        return cls(labels, float(reduce(distances)), medoids[old], distances=distances)

    @property
    def k(self) -> int:
        """The number of clusters."""
        return int(self.labels.max()) + 1

    @property
    def rule(self) -> Discriminant | None:
        """The rule that gave the labels, if one did."""
        if self.means is None or self.slopes is None or self.offsets is None:
            return None
        return Discriminant(self.means, self.slopes, self.offsets)

    def in_small_clusters(self, least: int) -> Positions:
        """Return the rows of the clusters that have fewer than `least`."""
        return np.flatnonzero(np.bincount(self.labels + 1)[self.labels + 1] < least)

    def relabelled(self, groups: Positions) -> Self:
        """Move the rows to these of the clusters, and renumber those that still have rows."""
        labels, old = by_first_appearance(groups)
        arrays = {name: getattr(self, name) for name in ("medoids", "means", "slopes", "offsets", "reaches")}
        return replace(self, labels=labels, **{name: a[old] for name, a in arrays.items() if a is not None})

    def without(self, rows: Positions) -> Self:
        """Put these rows in no cluster."""
        if not len(rows):
            return self
        groups = self.labels.copy()
        groups[rows] = -1
        return self.relabelled(groups)

    def among(self, rows: Positions, n: int) -> Self:
        """Return this partition of some rows, in ascending order, as one of all n. The others are in no cluster."""
        if len(rows) == n:
            return self
        labels, distances = np.full(n, -1), np.full(n, np.nan)
        labels[rows] = self.labels
        if self.medoids is None:
            return replace(self, labels=labels)
        distances[rows] = self.distances
        return replace(self, labels=labels, medoids=rows[self.medoids], distances=distances)
