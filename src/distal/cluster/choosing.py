"""From a request to a clustering: the method, the number of clusters, and what the user should know of both."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from numbers import Integral
from pkgutil import resolve_name
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distal.cluster.hierarchy.tree import Tree, grow
from distal.cluster.kcenter import traverse
from distal.cluster.methods import METHODS, Method, method_name
from distal.cluster.partition import Partition
from distal.cluster.preconditions import check_own_measure, checked_count, defined
from distal.cluster.silhouette import mean_widths
from distal.engine.cutoffs import checked_threshold
from distal.engine.source import MAX_MISSING_FOR_CENTRE, Floats, Source
from distal.errors import DistalError, option

#: Past this many rows, k-means is the default in place of Ward; and k is chosen on a sample.
_WARD_ROWS, _SCORED_ROWS = 100_000, 20_000
#: Where Ward needs the matrix, as for rows with gaps, it is the default up to this many rows: 3.6 GB in float64.
_WARD_MATRIX_ROWS = 30_000
#: Kaufman and Rousseeuw (1990) find no substantial structure below this mean width.
_WEAK_SILHOUETTE = 0.25
#: Rows that are sampled to find ties and duplicates; and the ratio above which two distances differ only by rounding.
_TIE_SAMPLE_ROWS, _TIE_RATIO = 64, 1 - 1e-9


@dataclass(frozen=True)
class Solution:
    """What `choose` found. `scores` has the mean silhouette of each k, where there were several."""

    partition: Partition
    tree: Tree | None
    choices: dict[str, Any]
    notes: list[str]
    scores: dict[int, float] = field(default_factory=dict)


def choose(source: Source, name: str | None, *, k: Any, cutoff: Any, seed: Any, restarts: Any) -> Solution:
    """Cluster the rows as asked, and make each choice that was left open."""
    source, notes = defined(source), list[str]()
    name = _default_method(source, cutoff, notes) if name is None else method_name(name)
    method, seed, choices = METHODS[name], _checked_seed(seed), dict[str, Any](method=name)
    if not (is_tree := method.gives == "linkage"):
        check_own_measure(source, for_a_tree=False)
    if restarts is not None:
        restarts = checked_count("restarts", restarts, np.inf)
    if cutoff is not None or not (method.by_k or is_tree):
        choices["cutoff"] = cutoff = _cutoff(source, name, method, k, cutoff)
        tree = grow(source, name) if is_tree else None
        found = [_cut(tree, cutoff=cutoff) if tree else resolve_name(method.by_cutoff)(source, cutoff)]
    else:
        ks = _ks_to_try(source, k, notes)
        tree = grow(source, name) if is_tree else None
        found = [_cut(tree, k=k) for k in ks] if tree else resolve_name(method.by_k)(source, ks, seed, restarts)
        choices["k"] = ks[0] if len(ks) == 1 else range(ks[0], ks[-1] + 1) if ks[-1] - ks[0] == len(ks) - 1 else ks
        if tree is None or (len(ks) > 1 and len(source) > _SCORED_ROWS):
            choices |= {"seed": seed} | ({} if restarts is None else {"restarts": restarts})
    scores = _scores(source, found, seed, notes) if len(found) > 1 else {}
    best = found[int(np.argmax(np.nan_to_num(list(scores.values()), nan=-2)))] if scores else found[0]
    notes += [*best.notes, *(_score_notes(best.k, scores) if scores else [])]
    notes += heavy_ties(source) if method.sensitive_to_ties else []
    return Solution(best, tree, choices, notes + (_tied_cut_notes(tree, best.k) if tree else []), scores)


def _default_method(source: Source, cutoff: Any, notes: list[str]) -> str:
    n, measure = len(source), source.measure
    if cutoff is not None:
        method, reason = "average", "a cutoff was given"
    elif measure.geometry != "E":
        method, reason = "kmedoids", "it suits any measure"
    elif n <= _WARD_MATRIX_ROWS or (n <= _WARD_ROWS and source.points() is not None):
        method, reason = "ward", "the measure is Euclidean"
    elif source.lacking().any() or (source.local and source.points() is None):
        method, reason = "kmedoids", "the rows are too many for Ward's matrix"
    else:
        method, reason = "kmeans", "the measure is Euclidean and the rows are many"
    notes.append(f"Clustered with {option('method', method)}, since {reason}.")
    return method


def _checked_seed(seed: Any) -> int:
    if not isinstance(seed, Integral) or int(seed) < 0:
        raise DistalError(f"{option('seed', seed)} is not a seed. Give a whole number from 0 up.")
    return int(seed)


def _cutoff(source: Source, name: str, method: Method, k: Any, cutoff: Any) -> float:
    if method.gives != "linkage" and not method.by_cutoff:
        raise DistalError(
            f"{name} takes {option('k')}, not {option('cutoff')}. For a cutoff, use {option('method', 'butina')} or "
            f"a tree such as {option('method', 'average')}."
        )
    if cutoff is None:
        raise DistalError(f"{name} finds the number of clusters from a distance. Give {option('cutoff')}, and no k.")
    if k is not None:
        raise DistalError(f"{option('k')} and {option('cutoff')} each fix the number of clusters. Give one of them.")
    return checked_threshold("cutoff", cutoff, None if method.sums_squares else source)


def _ks_to_try(source: Source, k: Any, notes: list[str]) -> list[int]:
    """Return the numbers of clusters to try. Of several, only those that the rows allow and that can be scored."""
    n = len(source)
    if k is not None and (isinstance(k, str) or not isinstance(k, Iterable) or getattr(k, "ndim", 1) == 0):
        return [checked_count("k", k.item() if isinstance(k, np.ndarray) else k, n)]
    given = range(2, 11) if k is None else k[: n + 1] if isinstance(k, range) and k.step > 0 else k
    asked = sorted({checked_count("k", count, np.inf) for count in given})
    if len(asked) == 1:
        return [checked_count("k", asked[0], n)]
    if not asked:
        raise DistalError(
            f"{option('k')} holds no number to try. Give one, or a range such as {option('k', range(2, 9))}."
        )
    if (distinct := int(_sample_matrix(source)[1].sum())) < asked[-1]:
        distinct = len(traverse(source, source.candidates(MAX_MISSING_FOR_CENTRE)[:1], min(asked[-1], n)))
    ks = [count for count in asked if 2 <= count <= min(distinct, n - 1)]
    if not ks:
        raise DistalError(
            f"k cannot be chosen by silhouette from {asked[0]} to {asked[-1]}: that takes at least 2 clusters and "
            f"fewer than the rows, and of {n:,} row{'s' * (n != 1)} {distinct:,} can be told apart. "
            f"Give one number, such as {option('k', min(distinct, asked[0]))}."
        )
    if len(ks) == 1 or (k is not None and ks != asked):
        tried = f"{ks[0]} to {ks[-1]}" if len(ks) > 1 else str(ks[0])
        notes.append(f"Only k of {tried} was tried: a silhouette needs 2 clusters or more, and distinct rows for them.")
    return ks


def _cut(tree: Tree, **where: Any) -> Partition:
    """Cut a tree. The cost is Ward's sum of squares about the means or, for other methods, the highest merge kept."""
    labels, heights = tree.cut(**where), tree.linkage[:, 2]
    kept = heights[: len(labels) - 1 - labels.max()] if "k" in where else heights[heights <= where["cutoff"]]
    with np.errstate(over="ignore"):
        cost = np.square(kept).sum() / 2 if METHODS[tree.method].sums_squares else kept.max(initial=0)
    return Partition(labels, float(cost))


def _scores(source: Source, found: list[Partition], seed: int, notes: list[str]) -> dict[int, float]:
    sample = None
    if len(source) > _SCORED_ROWS:
        sample = np.sort(np.random.default_rng(seed).choice(len(source), _SCORED_ROWS, replace=False))
        notes.append(f"The silhouettes that chose k are those of a seeded sample of {_SCORED_ROWS:,} rows.")
    means = mean_widths(source, [partition.labels for partition in found], sample)
    return {partition.k: float(mean) for partition, mean in zip(found, means, strict=True)}


def _score_notes(k: int, scores: dict[int, float]) -> list[str]:
    tried = f"{min(scores)} to {max(scores)}"
    notes = [f"Chose {option('k', k)}: its mean silhouette, {scores[k]:.2f}, is the best of k from {tried}."]
    if scores[k] <= _WEAK_SILHOUETTE:
        notes.append(f"The best silhouette is weak ({_WEAK_SILHOUETTE} or less): these rows may have no real clusters.")
    return notes


def heavy_ties(source: Source) -> list[str]:
    """Return a note if the distances take few values, and many rows are equally near to their two nearest."""
    square, distinct = _sample_matrix(source)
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


def _sample_matrix(source: Source) -> tuple[Floats, NDArray[np.bool_]]:
    """Return the distances among a few rows that may be centres, and flags for those that repeat no earlier one."""
    rows = source.candidates(MAX_MISSING_FOR_CENTRE)
    square = source.take(rows[:: -(-len(rows) // _TIE_SAMPLE_ROWS)]).matrix()
    return square, ~np.tril(square == 0, -1).any(axis=1)


def _tied_cut_notes(tree: Tree, k: int) -> list[str]:
    heights = tree.linkage[::-1, 2]
    if not 1 < k < len(tree) or heights[k - 2] != heights[k - 1]:
        return []
    return [
        f"The cut into {k} clusters falls between merges tied at height {heights[k - 1]:.6g}: row order decided it."
    ]
