"""Each row's nearest rows at a stated recall: the share of the true neighbours that must be found."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, cast

import numpy as np

from distal import tuning
from distal.engine.local import Rows
from distal.engine.search.box_tree import box_tiles
from distal.engine.seeds import checked_seed
from distal.engine.source import Floats, Positions, Source
from distal.errors import DistalError, option


@dataclass(frozen=True)
class NeighbourGraph:
    """What `Source.nearest` returns, and how complete it is. Each distance is exact."""

    #: Rows by k: nearest first, ties by lower position. Places left over hold -1 and NaN.
    indices: Positions
    distances: Floats
    #: The share of the true neighbours that a sample of the rows has. It is 1 after an exact search.
    recall: float = 1.0
    exact: bool = True


def checked_recall(recall: Any) -> float | None:
    """Return the recall as a float, or None if it asks for an exact search."""
    if recall is None:
        return None
    if isinstance(recall, bool) or not isinstance(recall, Real) or not 0 < float(recall) <= 1:
        raise DistalError(
            f"{option('recall', recall)} is not a share of the true neighbours. Give a number above 0 and at most 1, "
            "such as 0.95."
        )
    return None if recall == 1 else float(recall)


def neighbour_graph(
    source: Source, k: int, recall: float | None = None, seed: int = 0, queries: Source | None = None
) -> NeighbourGraph:
    """Find the k nearest rows of each query or, without `queries`, of each row among the others."""
    recall, seed = checked_recall(recall), checked_seed(seed)
    found = None if recall is None else _approximate(source, k, recall, seed, queries)
    return found or NeighbourGraph(*source.nearest(k, queries))


def _at_hand(source: Source) -> Rows:
    """Return the rows in this process. Those on Dask workers are gathered."""
    return source if isinstance(source, Rows) else cast(Rows, source.fetch(np.arange(len(source))))


def _approximate(source: Source, k: int, recall: float, seed: int, queries: Source | None) -> NeighbourGraph | None:
    """Return the graph, or None if an exact search is about as fast. Reading a given matrix always is."""
    from distal.engine.search.approximate.steering import SteeredSearch

    if source.measure.is_precomputed or k >= len(source) // 2:
        return None
    rows, asking = _at_hand(source), None if queries is None else _at_hand(queries)
    if box_tiles(asking, rows, k):
        return None
    t = rows.tiles(rows if asking is None else asking)
    exact = t.n_x * t.n_y * getattr(t, "_pair_cost", t.cost) / (1 + (asking is None))
    if exact < tuning.EXACT_SEARCH_NS:
        return None
    search, to_beat = SteeredSearch(rows, k, recall, seed, asking), exact / tuning.EXACT_SEARCH_FACTOR
    found = search.run(search.draw(), to_beat) if search.least_nanoseconds() < to_beat else None
    return found and NeighbourGraph(*found, exact=False)
