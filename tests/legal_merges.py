"""Replaying the merges of a tree against a whole matrix, so that ties cannot break a test."""

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform


def updated(method, to_a, to_b, between, a, b, others):
    """Lance and Williams' formulas, as SciPy's documentation gives them."""
    return {
        "single": lambda: np.minimum(to_a, to_b),
        "complete": lambda: np.maximum(to_a, to_b),
        "average": lambda: (a * to_a + b * to_b) / (a + b),
        "weighted": lambda: (to_a + to_b) / 2,
        "ward": lambda: np.sqrt(
            abs((a + others) * to_a**2 + (b + others) * to_b**2 - others * between**2) / (a + b + others)
        ),
        "centroid": lambda: np.sqrt(abs((a * to_a**2 + b * to_b**2) / (a + b) - a * b * between**2 / (a + b) ** 2)),
        "median": lambda: np.sqrt(abs(to_a**2 / 2 + to_b**2 / 2 - between**2 / 4)),
    }[method]()


def assert_legal(linkage, condensed, method, rtol=1e-9):
    """Replay the merges: each must join two clusters that are as close as any, at their distance."""
    assert hierarchy.is_valid_linkage(linkage)
    square = squareform(condensed.astype(float))
    np.fill_diagonal(square, np.inf)
    slots, sizes = dict(enumerate(range(len(square)))), np.ones(len(square))
    for step, (first, second, height, size) in enumerate(linkage):
        a, b = slots.pop(int(first)), slots.pop(int(second))
        assert first < second
        assert size == sizes[a] + sizes[b]
        assert abs(height - square[a, b]) <= rtol * height, step
        assert height <= square.min() * (1 + rtol), step
        square[a] = square[:, a] = updated(method, square[a], square[b], square[a, b], sizes[a], sizes[b], sizes)
        square[b] = square[:, b] = square[a, a] = np.inf
        slots[len(square) + step], sizes[a] = a, size
