"""From a request to a clustering: the method, the number of clusters, and what the user should know of both."""

from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np

from distal.cluster.hierarchy.linkage import warn_unless_euclidean
from distal.cluster.hierarchy.tree import Tree
from distal.cluster.methods import METHODS, Method, method_name
from distal.cluster.number_of_clusters import SCORED_ROWS, BalancedSearch, SilhouetteSearch, ks_to_try
from distal.cluster.own_options import own_options
from distal.cluster.partition import Partition
from distal.cluster.partitioner import Partitioner, Settings, TreeCuts, partitioner
from distal.cluster.preconditions import check_own_measure, checked_count, defined
from distal.cluster.refined_ward import has_whole_tree, is_refinable
from distal.cluster.strays import joined, stray_limit, stray_note
from distal.cluster.ties import heavy_ties, tied_cut_notes
from distal.engine.cutoffs import checked_threshold
from distal.engine.local import Rows
from distal.engine.source import MAX_MISSING_FOR_NEIGHBOUR, Floats, Positions, Source
from distal.errors import DistalError, caution, named, option
from distal.formulas.measure import Domain
from distal.tables.bits import Bits
from distal.tables.table import is_sparse


@dataclass(frozen=True)
class Solution:
    """What `choose` found. `scores` has the mean silhouette of each k, where there were several."""

    partition: Partition
    tree: Tree | None
    choices: dict[str, Any]
    notes: list[str]
    scores: dict[int, float] = field(default_factory=dict)
    #: The clusters of each k that was tried, with any strays still left over. A saved model does not keep them.
    tried: dict[int, Partition] = field(default_factory=dict)


def choose(
    source: Source,
    name: str | None,
    *,
    k: Any,
    cutoff: Any,
    seed: Any,
    restarts: Any,
    min_size: Any = None,
    strays: Any = None,
    sample_weight: Floats | None = None,
    tree: Tree | None = None,
    **own: Any,
) -> Solution:
    """Cluster the rows as asked, and make each choice that was left open.

    A cutoff may come with its `tree`. `own` has the options that only some methods take.
    """
    source, notes = defined(source), list[str]()
    if sample_weight is not None and not METHODS[name := method_name(name or "kmeans")].by_weighted_k:
        raise DistalError(f"{name} takes no {option('sample_weight')}. Use {option('method', 'kmeans')}.")
    all_open, own = name is None and k is None and cutoff is None, own_options(name, len(source), own)
    name = _default_method(source, cutoff, notes) if name is None else method_name(name)
    method = METHODS[name]
    if method.places and (strays is not None or len(source) < 2):
        raise _not_for_density(name, strays)
    min_size = method.min_size if min_size is None else min_size
    least = _least_size(len(source), min_size, strays)
    if "min_samples" in method.takes:
        own.setdefault("min_samples", least)
    finds_strays = all_open and min_size is None and strays is None
    settings = Settings(
        name,
        _whole_number("seed", seed, "a seed"),
        None if restarts is None else checked_count("restarts", restarts, np.inf),
        stray_limit(len(source)) + 1 if finds_strays else least,
        sample_weight,
        **own,
    )
    choices, scores, apart = dict[str, Any](method=name), dict[int, float](), np.empty(0, np.intp)
    found = dict[int, Partition]()
    if not method.counted_by:
        _refuse_a_count(name, method, k, cutoff)
        worker = _started(source, settings)
        if not (best := worker.unprompted()).k and not method.places:
            raise _too_small(settings, min_size, f"{name} finds no cluster that has", f"a lower {option('resolution')}")
    elif cutoff is not None or "k" not in method.counted_by:
        choices["cutoff"] = cutoff = _cutoff(source, name, method, k, cutoff)
        worker = _started(source, settings) if tree is None else TreeCuts(source, settings, tree)
        if not (best := worker.at_cutoff(cutoff)).k and not method.places:
            raise _too_small(settings, min_size, f"no cluster at {option('cutoff', cutoff)} has", "a larger cutoff")
    else:
        ks = ks_to_try(source, k, notes)
        worker = _started(source, settings)
        search = (BalancedSearch if all_open else SilhouetteSearch)(worker, joins=min_size is None)
        if not (found := search.run(ks, open_ended=k is None)) and finds_strays:  # All but one group are strays.
            return choose(source, None, k=k, cutoff=None, seed=seed, restarts=restarts, strays=0)
        if not found:
            raise _too_small(settings, min_size, f"{name} finds no {ks[0]} clusters that each have", "a lower k")
        best, scores, tried = found[search.best()], search.scores, sorted({*ks, *found})
        notes, apart = notes + search.notes(), search.strays
        choices["k"] = best.k if all_open else _compact(tried)
    choices |= own
    by_chance = worker.is_seeded and ("k" in choices or not method.by_cutoff)
    if by_chance or "recall" in own or (not all_open and scores and len(source) > SCORED_ROWS):
        choices |= {"seed": settings.seed} | ({} if restarts is None else {"restarts": settings.restarts})
    if sample_weight is not None:
        choices["sample_weight"] = sample_weight.tolist()
    left_over = np.flatnonzero(best.labels < 0)
    if method.places and best.k and len(left_over):
        share = len(left_over) / len(source)
        notes.append(f"{len(left_over):,} of the rows ({share:.0%}) lie in no dense cluster, and got -1.")
    if min_size is not None:
        choices["min_size"] = least
        if len(left_over) and not method.places:
            notes.append(f"Under {option('min_size', least)}, {len(left_over):,} of the rows got -1, for no cluster.")
    elif settings.least > 1:
        choices["strays"], best = settings.least - 1, joined(source, best)
        if len(apart := np.union1d(apart, left_over)):
            note = stray_note(source, apart, settings.least - 1)
            notes.append(caution(note) if finds_strays else note)
    ties = heavy_ties(source) if method.sensitive_to_ties else []
    notes += map(caution, _gapped_links(source, name, best.labels) if method.chains else [])
    if worker.tree and method.counted_by and best.rule is None and not len(left_over):
        ties += tied_cut_notes(worker.tree, best.k)
    notes += [*worker.notes, *(best.notes if best.k else map(caution, best.notes)), *map(caution, ties)]
    return Solution(worker.finished(best), worker.tree, choices, notes, scores, found)


def _gapped_links(source: Source, name: str, labels: Positions) -> list[str]:
    """Return a note if rows that are mostly gaps, and so lie near many others, may hold clusters together."""
    if len(eligible := source.candidates(MAX_MISSING_FOR_NEIGHBOUR)) == len(source):
        return []
    if not len(rows := np.setdiff1d(np.flatnonzero(labels >= 0), eligible)):
        return []
    return [
        f"Under {name}, a row that lacks over half of the columns can join clusters that are far apart. Remove "
        f"{named('row', rows, source.labels)}, or all rows with gaps: {option('missing', 'drop')}."
    ]


def _default_method(source: Source, cutoff: Any, notes: list[str]) -> str:
    if cutoff is not None:
        method, reason = "average", "a cutoff was given"
    elif len(source) > 1 and has_whole_tree(source) and _are_sparse_amounts(source):
        method, reason = "average", "the values are amounts, and mostly zeros"
    elif source.measure.geometry == "arc":
        method, reason = "ward" if has_whole_tree(source) else "kmeans", "places are points on a sphere"
    elif source.measure.geometry != "E":
        method, reason = "kmedoids", "it suits any measure"
    elif is_refinable(source):
        method, reason = "refined_ward", "the measure is Euclidean"
    elif has_whole_tree(source):
        method, reason = "ward", "the measure is Euclidean"
    elif source.lacking().any() or (source.local and source.points() is None):
        method, reason = "kmedoids", "the rows are many, and k-means cannot take them"
    else:
        method, reason = "kmeans", "the measure is Euclidean and the rows are many"
    notes.append(f"Clustered with {option('method', method)}, since {reason}.")
    return method


def _are_sparse_amounts(source: Source) -> bool:
    """Tell whether most values are 0 under a measure of amounts. Few such rows share much with any one medoid."""
    if source.measure.domain is not Domain.NON_NEGATIVE or source.measure.geometry:
        return False
    filled, cells = np.sum(source.each(_filled_cells), axis=0)
    return bool(2 * filled < cells)


def _filled_cells(rows: Rows) -> tuple[int, int]:
    """Count the values that are not 0, and all. Bits are flags and not amounts, so they all count as filled."""
    values, cells = rows.values, len(rows) * rows.fitted.n_columns
    if isinstance(values, Bits):
        return cells, cells
    return int(values.count_nonzero() if is_sparse(values) else np.count_nonzero(values)), cells


def _started(source: Source, settings: Settings) -> Partitioner:
    """Check that the method suits the measure, and set it to work."""
    if (method := METHODS[settings.method]).gives != "linkage":
        check_own_measure(source, for_a_tree=False)
    elif not method.partitioner:
        warn_unless_euclidean(source, settings.method)
    return partitioner(source, settings)


def _whole_number(name: str, value: Any, what: str) -> int:
    if not isinstance(value, Integral) or int(value) < 0 or (isinstance(value, bool) and name != "seed"):
        raise DistalError(f"{option(name, value)} is not {what}. Give a whole number from 0 up.")
    return int(value)


def _least_size(n: int, min_size: Any, strays: Any) -> int:
    if min_size is not None and strays is not None:
        raise DistalError(
            f"{option('min_size')} leaves the rows of small groups out, and {option('strays')} puts them in their "
            "nearest cluster. Give one of them."
        )
    if min_size is not None:
        return checked_count("min_size", min_size, n)
    return 1 if strays is None else _whole_number("strays", strays, "a number of rows") + 1


def _too_small(settings: Settings, min_size: Any, finding: str, other_fix: str) -> DistalError:
    asked = option("strays", settings.least - 1) if min_size is None else option("min_size", settings.least)
    return DistalError(f"{finding} {settings.least:,} rows or more, as {asked} asks. Lower that, or give {other_fix}.")


def _compact(ks: list[int]) -> int | range | list[int]:
    return ks[0] if len(ks) == 1 else range(ks[0], ks[-1] + 1) if ks[-1] - ks[0] == len(ks) - 1 else ks


def _not_for_density(name: str, strays: Any) -> DistalError:
    if strays is None:
        return DistalError(f"{name} needs at least 2 rows, and there is 1. Give more rows.")
    return DistalError(f"{name} leaves sparse rows in no cluster, so it takes no {option('strays')}. Leave that out.")


def _refuse_a_count(name: str, method: Method, k: Any, cutoff: Any) -> None:
    if k is not None or cutoff is not None:
        steering = option("min_size" if method.min_size else "resolution")
        raise DistalError(
            f"{name} finds the number of clusters itself, so it takes no {option('cutoff' if k is None else 'k')}. "
            f"For more or fewer clusters, change {steering}."
        )


def _cutoff(source: Source, name: str, method: Method, k: Any, cutoff: Any) -> float:
    if "cutoff" not in method.counted_by:
        raise DistalError(
            f"{name} takes {option('k')}, not {option('cutoff')}. For a cutoff, use {option('method', 'butina')} or "
            f"a tree such as {option('method', 'average')}."
        )
    if cutoff is None:
        raise DistalError(f"{name} finds the number of clusters from a distance. Give {option('cutoff')}, and no k.")
    if k is not None:
        raise DistalError(f"{option('k')} and {option('cutoff')} each fix the number of clusters. Give one of them.")
    return checked_threshold("cutoff", cutoff, None if method.sums_squares else source)
