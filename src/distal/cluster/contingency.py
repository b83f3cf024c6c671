"""How far two partitions of the same rows agree. Both number their clusters from 0."""

import numpy as np

from distal.engine.source import Floats, Positions


def contingency(first: Positions, second: Positions) -> Positions:
    """Return the number of rows in each cluster of the first and each of the second."""
    down, across = first.max() + 1, second.max() + 1
    return np.bincount(first * across + second, minlength=down * across).reshape(down, across)


def adjusted_rand(first: Positions, second: Positions) -> float:
    """Return Hubert and Arabie's index: 1 for the same partition, and 0 on average for unrelated ones.

    >>> adjusted_rand(np.array([0, 0, 1, 1]), np.array([1, 1, 0, 0]))
    1.0
    """
    counts = contingency(first, second).astype(float)
    both, rows, columns = (float((part * (part - 1)).sum()) for part in (counts, counts.sum(1), counts.sum(0)))
    chance, most = rows * columns / max(len(first) * (len(first) - 1), 1), (rows + columns) / 2
    return 1.0 if most == chance else (both - chance) / (most - chance)


def best_jaccard(first: Positions, second: Positions) -> Floats:
    """Return, for each cluster of the first, its Jaccard similarity with the most alike cluster of the second.

    A row labelled -1 is in no cluster.

    >>> best_jaccard(np.array([0, 0, 0, 0, 1]), np.array([0, 0, 0, 1, 1]))
    array([0.75, 0.5 ])
    """
    sizes, other_sizes = (np.bincount(labels + 1)[1:] for labels in (first, second))
    cells, both = np.unique((first * len(other_sizes) + second)[(first >= 0) & (second >= 0)], return_counts=True)
    own, other = np.divmod(cells, max(len(other_sizes), 1))
    best = np.zeros(len(sizes))
    np.maximum.at(best, own, both / (sizes[own] + other_sizes[other] - both))
    return best
