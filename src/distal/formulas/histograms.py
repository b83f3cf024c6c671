"""Measures between rows of counts that are a norm between their proportions, once those are summed or rescaled."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distal.compiler.kernel import Doubles
from distal.errors import DistalError, named, option
from distal.formulas.measure import PSEUDOMETRIC, Domain, FittedColumns, Learned
from distal.formulas.norms import euclidean, given_array, manhattan

_ON_PROPORTIONS: dict[str, Any] = {
    "family": "abundance",
    "aliases": (),
    "domain": Domain.NON_NEGATIVE,
    "axioms": PSEUDOMETRIC,
    "takes_gaps": False,
    "degenerate": "all its values are 0",
}


def near_one(counts: Doubles) -> Doubles:
    """Scale each row by a power of two, which is exact, so that its sum does not overflow."""
    return np.ldexp(counts, -np.frexp(counts.max(axis=-1, keepdims=True))[1])  # type: ignore[no-any-return]


def _profiles(factors: Doubles, weights: Doubles | None, counts: Doubles) -> Doubles:
    counts = near_one(counts)
    with np.errstate(invalid="ignore"):
        counts /= (counts if weights is None else counts * weights).sum(axis=1, keepdims=True)
    return counts * factors


def _learn_totals(params: Mapping[str, Any], columns: FittedColumns) -> Learned:
    if params.get("totals") is None:
        # Only the ratios of the totals count, and means cannot overflow.
        params = {**params, "totals": np.zeros(len(columns.used))}
        params["totals"][columns.used] = columns.means()
    totals = given_array(params, "totals", columns.used.shape)[columns.used]
    if (bad := np.flatnonzero(~(np.isfinite(totals) & (totals >= 0)))).size:
        raise DistalError(
            f"{option('totals')} is negative or not finite for {named('column', bad, columns.names)}. "
            "Give each column's total count."
        )
    roots = np.sqrt(totals)
    whole = np.hypot.reduce(roots if columns.weights is None else roots * np.sqrt(columns.weights))
    factors = np.divide(whole, roots, out=np.zeros(len(roots)), where=roots > 0)
    return Learned(params, partial(_profiles, factors, columns.weights))


chisq = replace(
    euclidean,
    name="chisq",
    text="sqrt(sum (x - y)^2 / c) of row proportions, where c is the column's share of all counts",
    own_options=("totals",),
    learned_option="totals",
    learn=_learn_totals,
    **_ON_PROPORTIONS,
)


def _areas(order: NDArray[np.intp], steps: Doubles, counts: Doubles) -> Doubles:
    """Return the area under each row's cumulative distribution, from each column's position to the next."""
    below = np.cumsum(near_one(counts.take(order, axis=1)), axis=1)
    with np.errstate(invalid="ignore"):
        below /= below[:, -1:].copy()
    below *= steps
    return below.take(np.argsort(order), axis=1)


def _learn_positions(params: Mapping[str, Any], columns: FittedColumns) -> Learned:
    if params.get("positions") is None:
        params = {**params, "positions": np.cumsum(columns.used) - 1.0}
    positions = given_array(params, "positions", columns.used.shape)[columns.used]
    order = np.argsort(positions, kind="stable")
    with np.errstate(over="ignore", invalid="ignore"):
        steps = np.diff(positions[order], append=positions[order[-1]])
    if not np.isfinite(steps).all():
        raise DistalError(f"{option('positions')} has a gap or a value out of range. Give a number for each column.")
    return Learned(params, partial(_areas, order, steps))


wasserstein = replace(
    manhattan,
    name="wasserstein",
    text="the earth mover's distance between row proportions",
    range="0 to the span of the positions",
    own_options=("positions",),
    learned_option="positions",
    learn=_learn_positions,
    takes_weights=False,
    orders_columns=True,
    **_ON_PROPORTIONS,
)

MEASURES = (chisq, wasserstein)
