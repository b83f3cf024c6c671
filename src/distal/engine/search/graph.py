"""Each row's nearest rows at a stated recall: the share of the true neighbours that must be found."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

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
    checked_recall(recall)
    return NeighbourGraph(*source.nearest(k, queries))
