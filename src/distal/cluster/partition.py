"""Rows in clusters, however they were found."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from distal.engine.source import Floats, Positions, Source


def by_first_appearance(groups: NDArray[Any]) -> tuple[Positions, Positions]:
    """Number groups, given as small whole numbers, from 0 as they first appear. Also returns each one's old number.

    >>> by_first_appearance(np.array([2, 2, 0, 2, 1]))
    (array([0, 0, 1, 0, 2]), array([2, 0, 1]))
    """
    n = len(groups)
    first = np.full(groups.max() + 1, n)
    np.minimum.at(first, groups, np.arange(n))
    old = groups[np.sort(first[first < n])]
    first[old] = np.arange(len(old))
    return first[groups], old


def members(labels: Positions) -> list[Positions]:
    """Return the rows of each cluster."""
    return np.split(np.argsort(labels, kind="stable"), np.bincount(labels).cumsum()[:-1])


@dataclass(frozen=True, eq=False)
class Partition:
    """Each row's cluster, numbered by first appearance, and what the method knows besides."""

    labels: Positions
    cost: float
    #: The row at the centre of each cluster; or, for k-means, the coordinates of the centres.
    medoids: Positions | None = None
    means: Floats | None = None
    #: From each row to its centre.
    distances: Floats | None = None
    notes: tuple[str, ...] = ()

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
