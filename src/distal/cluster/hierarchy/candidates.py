"""A short list of each cluster's nearest others, kept up to date as clusters merge."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from distal.cluster.hierarchy.lance_williams import Clusters
from distal.compiler.kernel import Doubles, Floats, Ints
from distal.engine.local import euclidean_rows
from distal.engine.options import Options

#: What the engine promises of float32; and how close two float64 distances are when they count as tied.
_ROUGH, TIED = 1e-4, 1e-13


class Candidates(NamedTuple):
    """For each cluster, its nearest others and their costs, nearest first. An empty place has -1 and infinity."""

    near: Ints
    costs: Doubles
    #: The size of each neighbour when its cost was exact. Once it has merged, the cost is a lower bound.
    seen_size: Doubles
    #: No cluster costs less than this, unless it contains a listed one.
    bound: Doubles

    def floor(self, owner: int) -> float:
        """Return a lower bound on the cost of any merge with this cluster."""
        return float(min(self.bound[owner], self.costs[owner, 0]))

    def has_nearest(self, owner: int) -> bool:
        """Tell whether the head of a list that is not stale is surely the nearest of all clusters."""
        return bool(self.near[owner, 0] >= 0 and self.costs[owner, 0] <= self.bound[owner])

    def is_stale(self, clusters: Clusters, owner: int) -> bool:
        """Tell whether the head of a list has merged since its cost was worked out."""
        head = self.near[owner, 0]
        return bool(head >= 0 and (clusters.parent[head] != head or clusters.size[head] != self.seen_size[owner, 0]))

    def move(self, owner: int, old: int, new: int) -> None:
        """Copy one place of a list to another."""
        for values in (self.near, self.costs, self.seen_size):
            values[owner, new] = values[owner, old]

    def clear(self, owner: int, start: int = 0) -> None:
        """Empty a list from a place on."""
        for place in range(start, self.near.shape[1]):
            self.near[owner, place], self.costs[owner, place] = -1, math.inf

    def strike(self, owner: int, other: int) -> None:
        """Take a neighbour off a list, if it is on it."""
        kept = 0
        for place in range(self.near.shape[1]):
            if self.near[owner, place] < 0:
                break
            self.move(owner, place, kept)
            kept += self.near[owner, kept] != other
        self.clear(owner, kept)

    def offer(self, clusters: Clusters, owner: int, other: int) -> None:
        """List a neighbour, if it is near enough. Whichever is left off the list lowers the bound."""
        self.insert(owner, other, clusters.cost(owner, other), clusters.size[other])

    def insert(self, owner: int, other: int, cost: float, seen_size: float) -> None:
        """Like `offer`, for a cost that is known. With a `seen_size` of 0, it is only a lower bound."""
        place = self.near.shape[1] - 1
        self.bound[owner] = min(self.bound[owner], max(self.costs[owner, place], cost))
        if cost < self.costs[owner, place]:
            while place > 0 and self.costs[owner, place - 1] > cost:
                self.move(owner, place - 1, place)
                place -= 1
            self.near[owner, place], self.costs[owner, place] = other, cost
            self.seen_size[owner, place] = seen_size

    def refresh(self, clusters: Clusters, owner: int) -> None:
        """Make the head of a list exact: strike off all that has merged with it, and offer their cluster anew."""
        while self.is_stale(clusters, owner):
            head, kept = clusters.holder(self.near[owner, 0]), 0
            for place in range(1, self.near.shape[1]):
                if self.near[owner, place] >= 0:
                    self.move(owner, place, kept)
                    kept += clusters.holder(self.near[owner, kept]) != head
            self.clear(owner, kept)
            if head != owner:
                self.offer(clusters, owner, head)


def from_centres(clusters: Clusters, length: int, options: Options, rough: bool) -> Candidates:
    """List each cluster's nearest from coordinates alone, in one sweep of the engine; in float32 if `rough`."""
    n, dtype = len(clusters.size), np.dtype("f4") if rough else np.dtype("f8")
    centres = clusters.anchors - np.median(clusters.anchors[:: 1 + n // 64], axis=0)
    centres += clusters.offsets
    by_variance = not clusters.rule.centred
    sizes = clusters.spread if by_variance else clusters.size if clusters.rule.ward else None
    sweep = replace(options, dtype=dtype, undefined="raise", min_overlap=None)
    rows = euclidean_rows(centres.astype(dtype, copy=False), sweep, sizes=sizes if clusters.size.max() > 1 else None)
    rows.fitted.sized_by_variance = by_variance
    return from_neighbours(clusters, centres, *rows.nearest(min(length, n - 1)))


def from_neighbours(clusters: Clusters, centres: Doubles, near: Ints, distances: Floats) -> Candidates:
    """List what a search of the clusters' centres found.

    The search saw rounded centres, so its costs are lowered by all that rounding could have added. They are then lower
    bounds, and count as stale until a merge needs them exactly.
    """
    (n, length), rough = near.shape, distances.itemsize == 4
    slack = 2 * np.finfo(distances.dtype).eps * np.sqrt(np.einsum("ij,ij->i", centres, centres) / clusters.ward_weight)
    costs = np.maximum(distances * np.float64(1 - _ROUGH if rough else 1 + TIED) - slack[:, None], 0) ** 2
    bound = costs[:, -1].copy() if length < n - 1 else np.full(n, np.inf)
    return Candidates(np.ascontiguousarray(near), np.ascontiguousarray(costs), np.zeros(near.shape), bound)
