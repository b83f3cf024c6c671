"""Each row's nearest rows at a stated recall: the share of the true neighbours that must be found."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, cast

import numpy as np

from distal import tuning
from distal.engine.rows.equal_rows import coinciding_rows
from distal.engine.rows.held import HeldRows
from distal.engine.search.approximate.searched_rows import SearchedRows
from distal.engine.search.surplus_rows import has_many_equals, kept_copies
from distal.engine.seeds import checked_seed
from distal.engine.source import Floats, Positions, Source
from distal.errors import DistalError, option


@dataclass(frozen=True)
class NeighbourGraph:
    """What `Source.nearest` returns, and how complete it is. Each distance is exact."""

    #: SearchedRows by k: nearest first, ties by lower position. Places left over hold -1 and NaN.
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
    found = None if recall is None else approximate_graph(source, k, recall, seed, queries)
    return found or NeighbourGraph(*source.nearest(k, queries))


def approximate_graph(
    source: Source, k: int, recall: float, seed: int, queries: Source | None = None
) -> NeighbourGraph | None:
    """Return the graph at a recall, or None if an exact search is about as fast. That of a given matrix always is."""
    if source.measure.is_precomputed:
        return None
    rows, asking = _at_hand(source), None if queries is None else _at_hand(queries)
    if not has_many_equals(rows) or (equal := coinciding_rows(rows)) is None:
        return _searched(rows, k, recall, seed, asking)
    # Equal rows would all join the same cells. As in an exact search, k + 1 copies stand for the others.
    stand_ins = kept_copies(equal.sets, k + 1)
    kept = np.flatnonzero(stand_ins == np.arange(len(rows)))
    if (found := _searched(rows.take(kept), k, recall, seed, asking)) is None:
        return None
    indices = np.append(kept, -1)[found.indices]
    if asking is not None:
        return replace(found, indices=indices)
    # Copies meet in every cell, so a row that is left out lacks no neighbour.
    places, share = kept.searchsorted(stand_ins), 1 - (1 - found.recall) * len(kept) / len(rows)
    return NeighbourGraph(indices[places], found.distances[places], share, exact=False)


def _at_hand(source: Source) -> SearchedRows:
    """Return the rows in this process. Those on Dask workers are gathered."""
    return cast(SearchedRows, source if isinstance(source, HeldRows) else source.fetch(np.arange(len(source))))


def _searched(
    rows: SearchedRows, k: int, recall: float, seed: int, queries: SearchedRows | None
) -> NeighbourGraph | None:
    if not k < len(rows) // 2 or (exact := rows.nearest_nanoseconds(k, queries)) < tuning.EXACT_SEARCH_NS:
        return None
    from distal.engine.search.approximate.steering import SteeredSearch

    found = SteeredSearch(rows, k, recall, seed, queries).run(exact / tuning.EXACT_SEARCH_FACTOR)
    return found and NeighbourGraph(*found, exact=False)
