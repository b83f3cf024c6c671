"""Notes on tied distances and tied merges, where the order of the rows can decide the clusters."""

import numpy as np
from numpy.typing import NDArray

from distal.cluster.hierarchy.tree import Tree
from distal.engine.source import MAX_MISSING_FOR_CENTRE, Floats, Source

#: Rows that are sampled to find ties and duplicates; and the ratio above which two distances differ only by rounding.
_TIE_SAMPLE_ROWS, _TIE_RATIO = 64, 1 - 1e-9


def heavy_ties(source: Source) -> list[str]:
    """Return a note if the distances take few values, and many rows are equally near to their two nearest."""
    square, distinct = sample_matrix(source)
    ranked = np.sort(square[distinct][:, distinct], axis=1)
    if len(ranked) < 3 or 3 * np.count_nonzero(ranked[:, 1] >= ranked[:, 2] * _TIE_RATIO) < len(ranked):
        return []
    values = np.unique(square[square > 0])
    if 8 * (count := 1 + np.count_nonzero(values[:-1] < values[1:] * _TIE_RATIO)) > len(ranked) ** 2:
        return []
    return [
        f"Heavy ties: the distances among {len(square)} rows take only {count + (not distinct.all())} distinct values, "
        "so the order of the rows can decide the clusters. A finer measure or more columns would help."
    ]


def sample_matrix(source: Source) -> tuple[Floats, NDArray[np.bool_]]:
    """Return the distances among a few rows that may be centres, and flags for those that repeat no earlier one."""
    rows = source.candidates(MAX_MISSING_FOR_CENTRE)
    square = source.take(rows[:: -(-len(rows) // _TIE_SAMPLE_ROWS)]).matrix()
    return square, ~np.tril(square == 0, -1).any(axis=1)


def tied_cut_notes(tree: Tree, k: int) -> list[str]:
    """Return a note if the cut into k clusters falls between merges of the same height."""
    heights = tree.linkage[::-1, 2]
    if not 1 < k < len(tree) or heights[k - 2] != heights[k - 1]:
        return []
    return [
        f"The cut into {k} clusters falls between merges tied at height {heights[k - 1]:.6g}: row order decided it."
    ]
