"""Core distances: how far round a row one must look to find `min_samples` rows, itself included."""

from collections.abc import Iterator

import numpy as np

from distal import tuning
from distal.compiler.kernel import Doubles
from distal.engine.search.graph import NeighbourGraph, neighbour_graph
from distal.engine.source import Floats, Positions, Source, one_table
from distal.engine.sweep import progress, spans


def core_distances(
    source: Source,
    min_samples: int,
    listed: int,
    recall: float | None = None,
    seed: int = 0,
    counts: Positions | None = None,
) -> tuple[Doubles, NeighbourGraph]:
    """Return each row's core distance, and at least so many of its nearest: all within that distance, if they fit.

    With `counts`, each row stands for so many equal ones.
    """
    n = len(source)
    k, listed = min(min_samples - 1, n - 1), min(listed, n - 1)

    def cores_of(rows: Positions | slice, near: Positions, distances: Floats) -> Doubles:
        if counts is None:
            return distances[:, k - 1].astype(float) if k else np.zeros(len(near))
        lacking = min_samples - counts[rows, None]
        last = (counts[near].cumsum(axis=1) >= lacking).argmax(axis=1, keepdims=True)
        return np.where(lacking > 0, np.take_along_axis(distances, last, 1), 0)[:, 0].astype(float)

    if recall is not None or k <= listed or n * k <= tuning.LISTED_NEIGHBOURS:
        graph = neighbour_graph(source, max(k, listed), recall, seed)
        return cores_of(slice(None), graph.indices, graph.distances), graph
    cores, graph = np.empty(n), NeighbourGraph(np.empty((n, listed), np.intp), np.empty((n, listed), source.dtype))
    for rows, near, distances in neighbours_by_block(source, np.arange(n), k):
        cores[rows] = cores_of(rows, near, distances)
        graph.indices[rows], graph.distances[rows] = near[:, :listed], distances[:, :listed]
    return cores, graph


def neighbours_by_block(source: Source, rows: Positions, k: int) -> Iterator[tuple[Positions, Positions, Floats]]:
    """Yield blocks of these rows, with each one's k nearest among the other rows and the distances to them."""
    each_alone = np.arange(len(source))
    with progress(source.options, "finding neighbours", len(rows)) as advance, one_table():
        for block in spans(len(rows), max(1, tuning.LISTED_NEIGHBOURS // k)):
            yield rows[block], *source.nearest(k, source.take(rows[block]), (rows[block], each_alone))
            advance(len(block))
