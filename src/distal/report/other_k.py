"""The clusterings that a reader can switch to: those that the same call gives with another k."""

import numpy as np

from distal.cluster.choosing import Solution
from distal.cluster.methods import METHODS
from distal.cluster.partitioner import Settings, TreeCuts, partitioner
from distal.cluster.preconditions import defined
from distal.cluster.strays import joined
from distal.clustered import ClusteredTable

#: A tree is offered at each k up to the first number, and within the second of the result's own.
_TREE_KS, _NEARBY = 10, 2
#: The most values of k on a page, and the most labels, which is rows times values of k.
_MAX_KS, _MAX_LABELS = 50, 5_000_000


def at_other_k(clustering: ClusteredTable) -> list[ClusteredTable]:
    """Return the clusters for each other k that was scored or, for a tree, that is small or near the result's."""
    source, choices, method = defined(clustering.space.source), clustering.choices, METHODS[clustering.method]
    ks = set(map(int, clustering.scores.index)) if clustering.chose_k else set()
    cuts_tree = clustering.tree is not None and method.gives == "linkage" and not {"k", "cutoff"}.isdisjoint(choices)
    if cuts_tree:
        wanted = {*range(2, _TREE_KS + 1), *range(max(2, clustering.k - _NEARBY), clustering.k + _NEARBY + 1)}
        ks |= {k for k in wanted if k < len(source)}
    nearest = sorted(ks - {clustering.k}, key=lambda k: (abs(k - clustering.k), k))
    if not (chosen := sorted(nearest[: min(_MAX_KS - 1, _MAX_LABELS // len(source))])):
        return []
    weights = np.array(choices["sample_weight"]) if "sample_weight" in choices else None
    least = choices.get("min_size", choices.get("strays", 0) + 1)
    settings = Settings(clustering.method, choices.get("seed", 0), choices.get("restarts"), least, weights)
    has_own_way = not cuts_tree or method.partitioner
    worker = partitioner(source, settings) if has_own_way else TreeCuts(source, settings, clustering.tree)
    shared = {name: value for name, value in choices.items() if name != "cutoff"}
    found = {k: joined(source, one) if "strays" in choices else one for k, one in worker.at(chosen).items()}
    return [
        ClusteredTable(clustering.space, Solution(one, worker.tree, shared | {"k": k}, [])) for k, one in found.items()
    ]
