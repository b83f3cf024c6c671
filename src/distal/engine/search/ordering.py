"""Putting pairs of rows in order. NumPy's stable sorts would take many times as long as finding the pairs."""

from itertools import pairwise

import numpy as np

from distal import tuning
from distal.compiler.kernel import Ints, kernel
from distal.engine.options import Options
from distal.engine.source import Floats, Positions
from distal.engine.sweep import checkpoint, run_spans, spans
from distal.pairwise.shortlist import NO_ROW

#: For each pair: a row, another, and their distance.
Found = tuple[Positions, Positions, Floats]


@kernel
def scatter(keys: Ints, places: Ints, others: Ints, distances: Floats, moved_others: Ints, moved: Floats) -> None:
    """Move each pair to the next of its key's `places`: the second pass of a counting sort."""
    for pair in range(len(keys)):
        place = places[keys[pair]]
        places[keys[pair]] = place + 1
        moved_others[place], moved[place] = others[pair], distances[pair]


def grouped(rows: Positions, others: Positions, distances: Floats) -> Found:
    """Sort pairs by their first rows. Those of one row keep their order."""
    least = rows.min() if len(rows) else 0
    keys, others, distances = rows - least, np.ascontiguousarray(others, np.int64), np.ascontiguousarray(distances)
    counts, moved = np.bincount(keys), (np.empty_like(others), np.empty_like(distances))
    places = counts.cumsum() - counts
    for span in spans(len(keys), tuning.SORTED_PAIRS_PER_CALL):
        checkpoint()
        part = slice(span.start, span.stop)
        scatter(keys[part], places, others[part], distances[part], *moved)
    return np.arange(least, least + len(counts)).repeat(counts), *moved


def by_position(first: Positions, second: Positions, distances: Floats) -> Found:
    """Sort pairs by their first rows, and then by their second."""
    second, first, distances = grouped(second, first, distances)
    return grouped(first, second, distances)


def nearest_first(indices: Positions, distances: Floats) -> tuple[Positions, Floats]:
    """Sort each line of two arrays by distance, and then by index."""
    order = distances.argsort() + np.arange(len(distances))[:, None] * distances.shape[1]
    indices, distances = indices.take(order), distances.take(order)
    if (tied := distances[:, 1:] == distances[:, :-1]).any():
        indices[:, 1:] += (~tied).cumsum(axis=1) * (NO_ROW + 1)
        indices.sort()
        indices &= NO_ROW
    return indices, distances


def by_distance(found: Found, options: Options) -> Found:
    """Sort pairs by their first rows, and then by distance. Equal ones keep their order."""
    rows, others, distances = grouped(*found)
    edges = np.unique(np.append(rows.searchsorted(rows[:: tuning.RANKED_PAIRS]), len(rows)))

    def sort(chunks: range) -> None:
        for start, stop in pairwise(edges[chunks.start : chunks.stop + 1]):
            order = nearest_first(np.arange(stop - start), distances[None, start:stop])[0][0]
            numbers = np.diff(rows[start:stop], prepend=rows[start]).astype(bool).cumsum(dtype=np.uint16)
            order = start + order[numbers[order].argsort(kind="stable")]  # For 16 bits, this is a radix sort.
            others[start:stop], distances[start:stop] = others[order], distances[order]

    run_spans(sort, len(edges) - 1, 20 * tuning.RANKED_PAIRS, options)
    return rows, others, distances
