"""The clusterings that a reader can switch to: those that the same call gives with another k."""

from pkgutil import resolve_name
from typing import Any

import numpy as np

from distal.cluster.choosing import Solution
from distal.cluster.methods import METHODS, OWN_OPTIONS
from distal.cluster.partitioner import Partitioner, Settings, TreeCuts, partitioner
from distal.cluster.preconditions import defined
from distal.cluster.strays import joined
from distal.clustered import ClusteredTable

#: A tree is offered at each k up to the first number, and within the second of the result's own if that is small.
_TREE_KS, _NEARBY = 10, 2
#: The most values of k on a page, and the most labels, which is rows times values of k.
_MAX_KS, _MAX_LABELS = 50, 5_000_000


def is_cut(clustering: ClusteredTable) -> bool:
    """Tell whether the clusters come from a tree that can be cut at any k."""
    return clustering.tree is not None and "k" in METHODS[clustering.method].counted_by


def at_other_k(clustering: ClusteredTable) -> list[ClusteredTable]:
    """Return the clusters for each other k that was scored or, for a tree, that is small or near the result's."""
    space, choices, k, found = clustering.space, clustering.choices, clustering.k, clustering.tried
    ks = set(map(int, clustering.scores.index)) if clustering.chose_k else set()
    if is_cut(clustering):
        nearby = range(k - _NEARBY, k + _NEARBY + 1) if k <= _MAX_KS else ()
        ks |= {each for each in (*range(2, _TREE_KS + 1), *nearby) if 1 < each < len(space)}
    nearest = sorted(ks - {k}, key=lambda each: (abs(each - k), each))
    chosen = sorted(nearest[: min(_MAX_KS - 1, _MAX_LABELS // len(space))])
    if lacking := [each for each in chosen if each not in found]:
        found |= _worker(clustering).at(lacking)
    if "strays" in choices:
        found = {each: joined(defined(space.source), found[each]) for each in chosen if each in found}
    shared = {name: value for name, value in choices.items() if name != "cutoff"}
    solutions = (Solution(found[each], clustering.tree, shared | {"k": each}, []) for each in chosen if each in found)
    return [ClusteredTable(space, solution) for solution in solutions]


def _worker(clustering: ClusteredTable) -> Partitioner:
    """Set the method to work as it was, on the tree that it has grown."""
    source, choices, own = defined(clustering.space.source), clustering.choices, METHODS[clustering.method].partitioner
    weights = np.array(choices["sample_weight"]) if "sample_weight" in choices else None
    least = choices.get("min_size", choices.get("strays", 0) + 1)
    settings = Settings(clustering.method, choices.get("seed", 0), choices.get("restarts"), least, weights)
    options: dict[str, Any] = {name: choices.get(name) for name in OWN_OPTIONS}
    settings = settings._replace(**options)
    if clustering.tree is None:
        return partitioner(source, settings)
    worker: Partitioner = (resolve_name(own) if own else TreeCuts)(source, settings, clustering.tree)
    return worker
