"""Every built-in measure by name, and `resolve`, which turns a user's `metric` into a measure."""

import copyreg
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from math import inf
from typing import Any

from distal.errors import DistalError, option, unknown
from distal.formulas import (
    abundance,
    binary,
    biweight,
    correlation,
    elastic,
    histograms,
    mismatches,
    mixed,
    mixed_euclidean,
    norms,
    sphere,
    unifrac,
)
from distal.formulas.measure import SYMMETRIC, Measure, powered
from distal.formulas.text import jaro_winkler, levenshtein

CATALOGUE = {
    m.name: m
    for family in (
        norms,
        abundance,
        histograms,
        unifrac,
        correlation,
        biweight,
        binary,
        mismatches,
        mixed,
        mixed_euclidean,
        sphere,
        levenshtein,
        jaro_winkler,
        elastic,
    )
    for m in family.MEASURES
}
_NAMES = CATALOGUE | {alias: measure for measure in CATALOGUE.values() for alias in measure.aliases}

#: The placeholder measure of a precomputed matrix, keyed by whether the matrix holds similarities.
GIVEN = {
    similarity: Measure(
        "precomputed",
        lambda x, _: x,
        family="precomputed",
        text="1 - the given similarity" if similarity else "the given distance",
        axioms=SYMMETRIC,
        complement=similarity,
        # Similarities may be correlations, which go down to -1.
        highest=2 if similarity else inf,
        extensive=False,
    )
    for similarity in (False, True)
}

#: SciPy's abbreviations and former names. They are accepted, but neither listed nor suggested.
_ABBREVIATIONS = {
    short: name
    for name, shorts in {
        "chebyshev": "cheby cheb ch",
        "cosine": "cos",
        "euclidean": "euclid eu e",
        "hamming": "hamm ha h",
        "jaccard": "jacc ja j",
        "jensenshannon": "js",
        "mahalanobis": "mahal mah",
        "manhattan": "cblock cb c",
        "minkowski": "pnorm mi m",
        "pearson": "co",
        "rogerstanimoto": "sokalmichener",
        "seuclidean": "se s",
        "sqeuclidean": "sqeuclid sqe",
    }.items()
    for short in shorts.split()
}

#: The options that every call takes, to suggest when a keyword is misspelt.
_COMMON_OPTIONS = ("missing", "min_overlap", "undefined", "dtype", "threads", "progress")


def resolve(metric: Any, params: Mapping[str, Any] | None = None) -> Measure:
    """Return the measure that a name, a `Measure` or a plain `f(u, v)` stands for, with its own options applied.

    >>> resolve("Minkowski", {"p": 3})
    Measure('minkowski', p=3)
    """
    if getattr(metric, "__module__", None) == "scipy.spatial.distance" and metric.__name__ in _NAMES:
        metric = metric.__name__
    if isinstance(metric, str):
        name = metric.strip().lower().replace("-", "_")
        if (measure := _NAMES.get(_ABBREVIATIONS.get(name, name))) is None:
            raise unknown("measure", metric, _NAMES)
    elif isinstance(metric, Measure):
        measure = metric
    elif callable(metric):
        name = getattr(metric, "__name__", "function")
        return Measure(name, None, function=metric, params=dict(params or {}), text="a Python function")
    else:
        raise DistalError(
            f"{option('metric', metric)} is not a measure. Give a name, a distal.Measure or a function of two rows."
        )
    if not params:
        return measure
    if measure.builtin and measure.params:
        return rebuilt(measure.name, measure.complement, {**measure.params, **params})
    # The same object for the same options lets the engine find its plan and kernels again.
    plain = all(isinstance(value, int | float | str) for value in params.values())
    return (_configured if plain else _configured.__wrapped__)(measure, tuple(params.items()))


def rebuilt(name: str, complement: bool, params: Mapping[str, Any]) -> Measure:
    """Make a built-in measure again from its name and options."""
    return resolve(CATALOGUE.get(name) or GIVEN[complement], params)


def _pickled(measure: Measure) -> Any:
    """Pickle a built-in measure by name, since its formulas are lambdas."""
    if measure.builtin:
        return rebuilt, (measure.name, measure.complement, dict(measure.params))
    return measure.__reduce_ex__(4)


copyreg.pickle(Measure, _pickled)


@lru_cache(256)
def _configured(measure: Measure, items: tuple[tuple[str, Any], ...]) -> Measure:
    params = dict(items)
    for name in params:
        if name not in measure.options:
            raise _no_such_option(measure, name)
    own = {name: value for name, value in params.items() if name in measure.own_options}
    if measure.configure:
        measure = measure.configure(measure, **own)
    measure = powered(measure, **{name: value for name, value in params.items() if name not in own})
    return replace(measure, params={**measure.params, **params})


def _no_such_option(measure: Measure, name: str) -> DistalError:
    if name in ("weights", "scale"):
        return DistalError(f"{name} is an option of distal.fit. pdist and cdist scale nothing, and take weights as w.")
    if name == "pseudocount":
        return DistalError(
            f"{option(name)} belongs to aitchison and to {option('scale', 'clr')}. Name one, or leave it out."
        )
    owners = [other.name for other in CATALOGUE.values() if name in other.options]
    if not owners:
        return unknown("option", name, (*measure.options, *_COMMON_OPTIONS))
    whose = "measures of the form 1 - S, such as jaccard" if name in ("factor", "power") else " and ".join(owners)
    return DistalError(f"{measure.name} does not take {option(name)}, which belongs to {whose}. Leave it out.")
