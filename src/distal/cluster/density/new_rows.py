"""The clusters of new rows under DBSCAN and HDBSCAN. The fitted clusters stay as they are."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from distal import tuning
from distal.cluster.assigning import rounding_allowance
from distal.cluster.partition import Partition
from distal.engine.source import Floats, Positions, Source
from distal.engine.sweep import spans


def to_core_rows(
    fitted: Source, new: Source, partition: Partition, choices: Mapping[str, Any]
) -> tuple[Positions, Floats]:
    """Return the cluster of each row's nearest core row, or -1 if that is past the cutoff; and the distance."""
    cores, reaches = np.asarray(partition.cores), np.asarray(partition.reaches)
    if not partition.k:
        return np.full(len(new), -1), np.full(len(new), np.nan)
    radius, labels = reaches[0], partition.labels
    inner, border = np.flatnonzero((labels >= 0) & (cores <= radius)), np.flatnonzero((labels >= 0) & (cores > radius))
    nearest, distances = fitted.take(inner).nearest(1, new)
    found = np.where(distances <= radius * rounding_allowance(new), labels[inner[nearest]], -1)
    if len(border):  # A fitted row that two clusters reach keeps the one that it has.
        nearest, apart = fitted.take(border).nearest(1, new)
        found = np.where(apart == 0, labels[border[nearest]], found)
    return found[:, 0], distances[:, 0]


def to_reachable_rows(
    fitted: Source, new: Source, partition: Partition, choices: Mapping[str, Any]
) -> tuple[Positions, Floats]:
    """Return the cluster that reaches each row, or -1; and the distance to its nearest row of it, or else of any."""
    counted = np.flatnonzero(np.isfinite(np.asarray(partition.cores)))
    fitted, k = (
        fitted if len(counted) == len(fitted) else fitted.take(counted),
        min(choices["min_samples"], len(counted)),
    )
    labels, distances = np.empty(len(new), np.intp), np.empty(len(new), new.dtype)
    for block in spans(len(new), max(1, tuning.LISTED_NEIGHBOURS // k)):
        near, apart = fitted.nearest(k, new if len(block) == len(new) else new.take(np.array(block)))
        near = counted[near]
        found, distances[block] = first_reached(partition, near, apart, apart[:, -1], rounding_allowance(new))
        labels[block] = np.where(apart[:, 0] == 0, partition.labels[near[:, 0]], found)
    return labels, distances


def first_reached(
    partition: Partition, near: Positions, apart: Floats, own_cores: Floats, allowance: float = 1
) -> tuple[Positions, Floats]:
    """Return the cluster of each row's first neighbour that reaches it, or -1; and the distance to that, or the first.

    A neighbour does if it lies within the row's core distance, and both rows are dense before its cluster merges.
    """
    labels, own_cores = partition.labels[near], own_cores[:, None]
    reaches = np.append(np.asarray(partition.reaches), -1)[labels]
    reached = (apart <= own_cores) & (own_cores <= reaches * allowance) & (np.asarray(partition.cores)[near] < reaches)
    first = np.arange(len(near)), reached.argmax(axis=1)
    return np.where(reached[first], labels[first], -1), apart[first]
