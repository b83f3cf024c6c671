"""How far clusters stand apart, by three indices that need only the distances."""

from typing import NamedTuple

import numpy as np

from distal.analysis.verdict.unimodal import UnimodalMargin
from distal.engine.source import Floats, Positions

#: A row's neighbours are this many of the nearest rows.
_NEIGHBOURS = 8
#: Valleys are sought beside this many of the largest clusters.
_MAX_VALLEYS = 20


class Separation(NamedTuple):
    """The indices of one clustering. Each sees groups that the others miss."""

    #: The silhouette width, which sees round groups.
    silhouette: float
    #: The share of rows' neighbours that are in their own cluster, which sees long or curved groups.
    connectivity: float
    #: The evidence for a valley on the line from each cluster to the next, which sees groups that are small, or that
    #: are apart in one direction among many.
    valley: float

    @classmethod
    def of(cls, distances: Floats, squares: Floats, labels: Positions) -> "Separation":
        """Score at least two clusters, none of one row. `squares` are the distances as squared Euclidean ones.

        A cluster counts by the root of its size, so that a large one does not hide how a small one stands.
        """
        sizes, own = np.bincount(labels), (np.arange(len(labels)), labels)
        weights = sizes[labels] ** -0.5
        means = _mean_distances(distances, labels)
        inside = means[own]
        means[own] = np.inf
        outside = means.min(axis=1)
        widths = (outside - inside) / np.maximum(np.maximum(inside, outside), np.finfo(float).tiny)
        silhouette, connectivity = np.average([widths, _own_neighbours(distances, labels)], axis=1, weights=weights)
        return cls(float(silhouette), float(connectivity), _valleys(_mean_distances(squares, labels), labels))


def _mean_distances(distances: Floats, labels: Positions) -> Floats:
    """Return each row's mean distance to the other rows of each cluster."""
    sizes = np.bincount(labels)
    sums = np.add.reduceat(distances[np.argsort(labels, kind="stable")], sizes.cumsum() - sizes, axis=0).T
    return np.asarray(sums / (sizes - (labels[:, None] == np.arange(len(sizes)))))


def _own_neighbours(distances: Floats, labels: Positions) -> Floats:
    """Return the share of each row's neighbours, ties included, that are in its cluster."""
    last = min(_NEIGHBOURS, len(labels) - 1)
    near = distances <= np.partition(distances, last, axis=1)[:, last, None]
    np.fill_diagonal(near, False)
    return np.asarray((near & (labels[:, None] == labels)).sum(axis=1) / near.sum(axis=1))


def _valleys(mean_squares: Floats, labels: Positions) -> float:
    """Return the summed evidence for valleys between neighbouring clusters.

    Under Euclidean distance, the difference of a row's mean squares to two clusters is its place on the line through
    their means. Under another measure it serves as that.
    """
    sizes, pairs = np.bincount(labels), set()
    between = np.array([mean_squares[labels == cluster].mean(axis=0) for cluster in range(len(sizes))])
    between -= (between.diagonal() + between.diagonal()[:, None]) / 2
    np.fill_diagonal(between, np.inf)
    for cluster in np.argsort(-sizes, kind="stable")[:_MAX_VALLEYS]:
        pairs.add(tuple(sorted((cluster, between[cluster].argmin()))))
    lines = ((mean_squares[:, a] - mean_squares[:, b])[(labels == a) | (labels == b)] for a, b in sorted(pairs))
    return sum(UnimodalMargin.of(line).valley().evidence for line in lines)
