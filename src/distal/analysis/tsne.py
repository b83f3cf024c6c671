"""t-SNE (van der Maaten and Hinton, 2008), by openTSNE, from distal's own neighbours."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from distal.analysis.pcoa import Projection, pcoa
from distal.analysis.row_map import RowMap, axes_frame, checked_axes
from distal.analysis.sampling import sample_rows
from distal.cluster.preconditions import defined, unit_of
from distal.engine.search.graph import neighbour_graph
from distal.engine.seeds import checked_seed
from distal.engine.source import Floats, Source
from distal.engine.sweep import progress, thread_count
from distal.errors import DistalError, option, require_extra

_PERPLEXITY = 30
#: The steps with exaggerated attraction, and those after them.
_EARLY_STEPS, _STEPS = 250, 500
#: The map starts from the principal coordinates of at most this many rows, on which the rest are placed.
_LANDMARKS = 1000
#: With fewer rows, the library's threads spend longer waiting for each other than they save.
_THREADED_ROWS = 3000


@dataclass(frozen=True, eq=False)
class NeighbourMap(RowMap):
    """The result of `Space.tsne`.

    Attributes
    ----------
    coordinates : pandas.DataFrame
        The axes, and after them the id and the kept columns.
    points : numpy.ndarray
        The axes alone.
    divergence : float
        The Kullback-Leibler divergence that the map minimises.
    notes : list of str
    """

    divergence: float

    def __repr__(self) -> str:
        return "\n".join([f"t-SNE of {len(self.points):,} rows", *self.notes])


def tsne(
    source: Source,
    k: int = 2,
    perplexity: float | None = None,
    recall: float | None = None,
    seed: int = 0,
) -> NeighbourMap:
    """Return a map in which each row lies near its nearest rows."""
    n, source = len(source), defined(source)
    if n < 4:
        raise DistalError(f"t-SNE needs at least 4 rows, and there are {n}. Use pcoa.")
    k, seed, perplexity = checked_axes(k, 3), checked_seed(seed), _checked_perplexity(perplexity, n)
    library = require_extra("openTSNE", "t-SNE", "map")
    graph = neighbour_graph(source, min(n - 1, int(3 * perplexity)), recall, seed)
    absent, threads = graph.indices < 0, thread_count(source.options) if n >= _THREADED_ROWS else 1
    neighbours = library.nearest_neighbors.PrecomputedNeighbors(
        np.where(absent, np.arange(n)[:, None], graph.indices), np.where(absent, 1e100, _spread(graph.distances))
    )
    affinities = library.affinity.PerplexityBasedNN(perplexity=perplexity, knn_index=neighbours, n_jobs=threads)
    with progress(source.options, "t-SNE", _EARLY_STEPS + _STEPS) as advance:
        found = library.TSNE(
            k,
            early_exaggeration_iter=_EARLY_STEPS,
            n_iter=_STEPS,
            negative_gradient_method="bh" if k == 3 else "auto",
            callbacks=lambda *_: advance(25),
            callbacks_every_iters=25,
            n_jobs=threads,
            random_state=0,
        ).fit(affinities=affinities, initialization=_start(source, k, seed))
    points = np.array(found)
    notes = [
        f"t-SNE with {option('perplexity', perplexity)} keeps each row near its neighbours. The sizes of groups, and "
        "the gaps between them, do not show distances."
    ]
    return NeighbourMap(axes_frame(points, "tSNE"), points, notes, float(found.kl_divergence))


def _spread(distances: Floats) -> Floats:
    """Return distances whose squares run from 0 to 1 in each row, so that no Gaussian of them underflows.

    Each row finds its own bandwidth and is then normalised, so neither the shift nor the scale changes its affinities.
    """
    distances = np.nan_to_num(distances.astype(float))
    squares = np.square(distances / np.maximum(distances.max(axis=1, keepdims=True), 1e-300))
    squares = np.maximum(squares - squares[:, :1], 0)
    return np.asarray(np.sqrt(squares / np.maximum(squares.max(axis=1, keepdims=True), 1e-300)))


def _checked_perplexity(perplexity: Any, n: int) -> float:
    if perplexity is None:
        return min(_PERPLEXITY, (n - 1) // 3)
    if isinstance(perplexity, bool) or not isinstance(perplexity, Real) or not 1 <= float(perplexity) < n - 1:
        raise DistalError(
            f"{option('perplexity', perplexity)} is not a number of neighbours among {n:,} rows. Give one from 1 to "
            f"{n - 2:,}."
        )
    return perplexity  # type: ignore[return-value]


def _start(source: Source, k: int, seed: int) -> Floats:
    """Return tiny principal coordinates, which keep the layout of the groups (Kobak and Linderman, 2021)."""
    landmarks = source.take(sample_rows(len(source), _LANDMARKS))
    found = pcoa(landmarks, k)
    points = found.points if len(source) <= _LANDMARKS else Projection(landmarks, found).of_rows(source, landmarks)
    points = points / unit_of(points)
    return 1e-4 * points / (points[:, 0].std() or 1) + np.random.default_rng(seed).normal(0, 1e-6, points.shape)
