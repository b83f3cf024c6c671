"""Norms of the difference between two rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import inf
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distal.errors import DistalError, named, option
from distal.formulas.expression import FACTOR
from distal.formulas.measure import METRIC, SEMIMETRIC, FittedColumns, Learned, Measure, number

#: The most columns of a sparse matrix whose covariance, which is dense, is learned.
_MAX_SPARSE_COLUMNS = 10_000


def _with_power(measure: Measure, p: Any = 2) -> Measure:
    p = number("p", p, infinity=True)
    if p == inf:
        return replace(measure, term=lambda x, y: abs(x - y), finish=None, combine="max", p=p, geometry=None)
    return replace(
        measure,
        term=lambda x, y: abs(x - y) ** p,
        finish=lambda total: total ** (1 / p),
        p=p,
        axioms=METRIC if p >= 1 else SEMIMETRIC,
        geometry="E" if p == 2 else None,
    )


def _norm(name: str, p: float, text: str, *aliases: str) -> Measure:
    return _with_power(Measure(name, None, family="norm", text=text, aliases=aliases, axioms=METRIC, degree=1), p)


def given_array(params: Mapping[str, Any], name: str, shape: tuple[int, ...]) -> NDArray[np.float64]:
    """Return an option that has numbers for each column."""
    try:
        given = np.array(params[name], float)
    except (TypeError, ValueError):
        raise DistalError(f"{option(name)} does not hold numbers. Give an array of shape {shape}.") from None
    if given.shape != shape:
        raise DistalError(f"{option(name)} has shape {given.shape}. For {shape[0]} columns, give shape {shape}.")
    return given


def _squares_fit(spread: NDArray[np.float64]) -> bool:
    """Tell whether the squares of these spreads, and their inverses, neither overflow nor underflow."""
    return bool(((spread > 1e-140) & ((spread < 1e140) | (spread == inf))).all())


def _learn_variances(params: Mapping[str, Any], columns: FittedColumns) -> Learned:
    if params.get("V") is None:
        spread = columns.spread()
        spread[spread == 0] = inf  # so that a constant column adds nothing
        if not _squares_fit(spread):
            return Learned.dividing(params, spread)
        params = {"V": np.ones(len(columns.used))}
        params["V"][columns.used] = spread**2
    variances = given_array(params, "V", columns.used.shape)[columns.used]
    if (bad := np.flatnonzero(~(variances > 0))).size:
        raise DistalError(
            f"{option('V')} is not above 0 for {named('column', bad, columns.names)}. Give each column's variance."
        )
    return Learned.dividing(params, np.sqrt(variances))


def _inverse_correlation(columns: FittedColumns, spread: NDArray[np.float64]) -> NDArray[np.float64]:
    n_rows, n_columns = columns.n_rows, len(spread)
    if n_columns > _MAX_SPARSE_COLUMNS if columns.sparse else n_rows <= n_columns:
        limit = (
            f"at most {_MAX_SPARSE_COLUMNS:,} sparse columns" if columns.sparse else f"at least {n_columns + 1} rows"
        )
        raise DistalError(
            f"mahalanobis cannot learn the covariance of {n_columns} columns from {n_rows} rows. "
            f"Give {limit}, or the inverse covariance as {option('VI')}."
        )
    correlation = columns.correlation()
    _complete(np.diag(correlation)[None], columns.names)
    values, vectors = np.linalg.eigh(correlation)
    if values[0] <= 1e-13 * values[-1]:
        if columns.sparse:  # Empty columns are usual in a sparse matrix, so it gets the pseudo-inverse.
            units = np.outer(spread / spread.max(), spread / spread.max())
            return np.asarray(np.linalg.pinv(correlation * units, hermitian=True) * units)
        involved = np.flatnonzero(np.abs(vectors[:, 0]) > 1e-6)
        raise DistalError(
            f"mahalanobis is undefined: the covariance is singular in {named('column', involved, columns.names)}. "
            "Remove a column that is constant or that follows from the others."
        )
    return np.asarray((vectors / values) @ vectors.T)


def _complete(rows: NDArray[np.float64], names: Sequence[Any]) -> NDArray[np.float64]:
    if (gaps := np.flatnonzero(np.isnan(rows).any(axis=0))).size:
        raise DistalError(
            f"mahalanobis mixes the columns, so it cannot skip the gaps in {named('column', gaps, names)}. "
            f"Fill them, leave those rows out with {option('missing', 'drop')}, or use seuclidean."
        )
    return rows


def _whitened(centre: Any, whitening: Any, names: Sequence[Any], rows: NDArray[np.float64]) -> NDArray[np.float64]:
    # Unlike BLAS, einsum rounds a row the same wherever it stands, which keeps equal rows at 0.
    return np.einsum("ij,jk->ik", _complete(rows, names) - centre, whitening, order="C")  # type: ignore[no-any-return]


def _learn_covariance(params: Mapping[str, Any], columns: FittedColumns) -> Learned:
    # Subtracting any typical value removes a large offset without rounding, so a sample's median will do.
    sample = np.sort(_complete(columns.rows, columns.names)[:: 1 + len(columns.rows) // 64], axis=0)
    centre = sample[len(sample) // 2].copy()
    used, shape = np.ix_(columns.used, columns.used), (len(columns.used),) * 2
    if params.get("VI") is None:
        spread = columns.spread()
        spread[spread == 0] = spread.max() or 1
        form = _inverse_correlation(columns, spread)
        if _squares_fit(spread):
            inverse = np.zeros(shape)
            inverse[used] = form / np.outer(spread, spread)
            params = {"VI": inverse}
    if params.get("VI") is not None:
        form = given_array(params, "VI", shape)[used]
        # Balancing the diagonal keeps the small eigenvalues of columns in different units.
        spread = 1 / np.sqrt(np.where(np.diag(form) > 0, np.diag(form), 1))
        form = form * np.outer(spread, spread)
    values, vectors = np.linalg.eigh((form + form.T) / 2 if np.isfinite(form).all() else -np.eye(len(form)))
    if values[0] < -1e-10 * abs(values[-1]):
        raise DistalError(f"{option('VI')} is not positive semi-definite. Give the inverse of a covariance matrix.")
    whitening = np.ascontiguousarray(vectors * np.sqrt(np.maximum(values, 0)))
    if columns.weights is not None:
        # The engine weights what comes out, so the weights are put in before the columns mix and taken out after.
        whitening *= np.sqrt(columns.weights[:, None] / columns.weights)
    of_rows, of_differences = (partial(_whitened, at, whitening / spread[:, None], columns.names) for at in (centre, 0))
    return Learned(params, of_rows, recode_differences=of_differences)


euclidean = _norm("euclidean", 2, "sqrt(sum (x - y)^2)", "l2")
_like_euclidean = partial(replace, euclidean, aliases=())
manhattan = _norm("manhattan", 1, "sum abs(x - y)", "cityblock", "l1")
chebyshev = _norm("chebyshev", inf, "max abs(x - y)", "chebychev", "maximum")
minkowski = replace(_norm("minkowski", 2, "(sum abs(x - y)^p)^(1/p)"), own_options=("p",), configure=_with_power)
sqeuclidean = _like_euclidean(
    name="sqeuclidean", text="sum (x - y)^2", finish=None, degree=2, axioms=SEMIMETRIC, geometry="E2"
)
seuclidean = _like_euclidean(
    name="seuclidean",
    term=lambda x, y: ((x - y) * FACTOR) ** 2,
    text="sqrt(sum (x - y)^2 / V)",
    own_options=("V",),
    learned_option="V",
    standardizes=True,
    learn=_learn_variances,
)
mahalanobis = _like_euclidean(
    name="mahalanobis",
    text="sqrt((x - y)' VI (x - y))",
    own_options=("VI",),
    learned_option="VI",
    mixes_columns=True,
    learn=_learn_covariance,
)

MEASURES = (minkowski, manhattan, euclidean, sqeuclidean, chebyshev, seuclidean, mahalanobis)
