"""A cutoff or radius, checked against the distances that the measure can give."""

from collections.abc import Iterable
from math import inf, isfinite
from numbers import Real
from typing import Any

import numpy as np

from distal import tuning
from distal.engine.source import Source
from distal.errors import DistalError, option

#: A threshold may pass the top of the range by this factor, as a distance in float32 can by rounding.
_ROUNDING = 1 + 1e-6


def checked_threshold(name: str, value: Any, source: Source | None = None) -> float:
    """Return the option `name`, which is a distance. Given the rows, refuse a finite one that no pair could reach.

    Such a value takes in every pair, and was nearly always meant as a count of columns or a percentage.
    """
    if isinstance(value, bool) or not isinstance(value, Real) or not float(value) >= 0:
        raise DistalError(f"{option(name, value)} is not a distance. Give a number from 0 up.")
    threshold = float(value)
    if source is None or threshold == inf or threshold <= (highest := _highest(source)) * _ROUNDING:
        return threshold
    measure, hint = source.measure, ""
    if measure.is_precomputed and _has_distance_above(source, measure.highest * _ROUNDING):
        return threshold  # The matrix has similarities below -1, so its range is not known.
    if measure.compares_codes and highest == 1 and threshold <= (columns := _total_weight(source)):
        hint = f" It is the share of columns that differ, so {threshold:g} of {columns:g} is {threshold / columns!r}."
        hint += f" To count them instead, use {option('metric', 'mismatches')}."
    raise DistalError(
        f"{option(name, value)} is past the range of {measure.name} distances, 0 to {highest:.6g}, so it would take in "
        f"every pair.{hint} Give a distance in that range, or {option(name, inf)} to take in every pair."
    )


def several_cutoffs(cutoff: Any) -> list[Any] | None:
    """Return the option `cutoff` as a list if it is a collection of distances, and None if it is a single value."""
    if isinstance(cutoff, str) or not isinstance(cutoff, Iterable) or getattr(cutoff, "ndim", 1) == 0:
        return None
    if not (cutoffs := list(cutoff)):
        raise DistalError(f"{option('cutoff')} holds no distance. Give one or more.")
    return cutoffs


def _highest(source: Source) -> float:
    """Return the largest distance that the measure, or the rule for undefined pairs, can give these rows."""
    measure, undefined = source.measure, source.options.undefined
    highest = measure.highest
    if highest < inf and measure.extensive:
        highest *= _total_weight(source)
    return highest if undefined == "raise" or not isfinite(float(undefined)) else max(highest, float(undefined))


def _total_weight(source: Source) -> float:
    fitted = source.take(np.arange(1)).each(lambda rows: rows.fitted)[0]
    return float(fitted.n_columns if fitted.weights is None else fitted.weights.sum() / fitted.unit_weight)


def _has_distance_above(source: Source, limit: float) -> bool:
    bands = np.array_split(np.arange(len(source)), min(len(source), 1 + len(source) ** 2 // tuning.DISTANCES_PER_BLOCK))
    return any((source.with_undefined(0).matrix(source.take(band)) > limit).any() for band in bands)
