"""Strays: rows so far out that they would be clusters of their own, and so few that those would mean nothing."""

import math
from dataclasses import replace

import numpy as np

from distal.cluster import assigning
from distal.cluster.discriminant import classify
from distal.cluster.partition import Partition
from distal.engine.source import Positions, Source
from distal.errors import named, option

#: However many the rows, a group of more than this is a cluster.
MOST_STRAYS = 20
#: The most strays that a message names.
_NAMED = 10


def stray_limit(n: int) -> int:
    """Return the size of the largest group among n rows that is taken for strays.

    >>> [stray_limit(n) for n in (6, 10, 50, 150, 1000, 10**6)]
    [0, 1, 2, 4, 11, 20]
    """
    return min(round(math.sqrt(n) / 3), MOST_STRAYS) if n >= 10 else 0


def joined(source: Source, partition: Partition) -> Partition:
    """Put each row that is left over in its nearest cluster, as `assign` would."""
    if not (strays := np.flatnonzero(partition.labels < 0)).size:
        return partition
    rows, labels, distances = source.take(strays), partition.labels.copy(), partition.distances
    if (rule := partition.rule) is not None:
        labels[strays] = classify(rows, [rule])[0]
    elif partition.means is not None:
        labels[strays] = assigning.to_means(rows, partition.means)[0]
    else:
        labels[strays], away = assigning.to_rows(source, rows, partition)
        if distances is not None:
            distances = distances.copy()
            distances[strays] = away
    return replace(partition, distances=distances).relabelled(labels)


def stray_note(source: Source, strays: Positions, limit: int) -> str:
    """Name the strays, and say what else can be done with them."""
    rows, one = named("row", strays, source.labels, _NAMED), len(strays) == 1
    return (
        f"R{rows[1:]} {'lies' if one else 'lie'} apart from the rest, in too small a group to be a cluster, and joined "
        f"the nearest one. Check {'its' if one else 'their'} values. {option('min_size', limit + 1)} leaves such rows "
        f"out, and {option('strays', 0)} lets them be clusters."
    )
