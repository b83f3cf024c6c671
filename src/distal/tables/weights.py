"""The weights of the columns: given, or learned from their variance."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from distal.errors import DistalError, named, option, unknown
from distal.tables.summaries import Moments, Vector


def by_name(weights: Any) -> dict[str, Any] | None:
    """Return weights that were given by column name, as a mapping or a pandas Series; None for any other kind."""
    if isinstance(weights, Mapping) or getattr(getattr(weights, "index", None), "inferred_type", None) == "string":
        found = {}
        for name, weight in weights.items():
            if str(name) in found:
                raise DistalError(f"column {str(name)!r} is given two weights. Give it one.")
            found[str(name)] = weight
        return found
    return None


def given_weights(weights: Any, width: int, names: Sequence[Any] | None) -> Vector | None:
    """Check `weights`, and return one for each column; None if there are none, or if they are yet to be learned."""
    if isinstance(weights, str) and weights != "variance":
        raise unknown("weighting", weights, ["variance"])
    if weights is None or isinstance(weights, str):
        return None
    if (mapping := by_name(weights)) is not None:
        every = dict.fromkeys(map(str, range(width) if names is None else names), 1)
        if strays := [name for name in mapping if name not in every]:
            raise unknown("column to weight", strays[0], every)
        weights = list((every | mapping).values())
    return checked_weights(weights, width, names)


def checked_weights(weights: Any, width: int, names: Sequence[Any] | None) -> Vector:
    """Return one finite weight from 0 up for each column."""
    try:
        vector = np.array(weights, np.float64)
    except (TypeError, ValueError):
        raise DistalError("the weights are not numbers. Give one number from 0 up for each column.") from None
    if vector.shape != (width,):
        given = f"{vector.size:,} number{'s' * (vector.size != 1)}" if vector.ndim == 1 else f"of shape {vector.shape}"
        raise DistalError(
            f"the weights are {given} for {width:,} measured {named('column', range(width), names, 8)}. "
            "Give one for each."
        )
    if (bad := np.flatnonzero(~(vector >= 0) | np.isinf(vector))).size:
        raise DistalError(
            f"the weight of {named('column', bad, names)} is {'negative' if vector[bad[0]] < 0 else 'not finite'}. "
            "Give a number from 0 up; 0 leaves the column out."
        )
    if not vector.any():
        raise DistalError("every weight is 0, which leaves nothing to measure. Give some column a weight above 0.")
    return vector


def variance_weights(moments: Moments, categories: Mapping[int, Sequence[int]]) -> Vector:
    """Return each column's variance once it is mapped onto 0..1, scaled to mean 1.

    `categories` has the counts of the levels of each nominal column. Its variance is half the chance that two rows
    differ, which for two levels is p(1 - p), as for a bit.
    """
    variances = (moments.deviation() / np.where(moments.constant, np.inf, moments.span)) ** 2
    for column, counts in categories.items():
        shares = np.array(counts) / max(sum(counts), 1)
        variances[column] = shares @ (1 - shares) / 2
    if not variances.any():
        raise DistalError(f"every column is constant, so {option('weights', 'variance')} leaves none. Leave it out.")
    return np.asarray(variances / variances.mean())
