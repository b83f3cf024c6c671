"""The square matrices of many resamples of few rows, for which a call of the engine each would be mostly overhead.

A sum over drawn columns is the columns' terms times their counts, so one matrix product serves a batch of resamples.
A correlation comes from a resample's Gram matrix. What neither suits, or cannot be trusted with, goes to the engine.
"""

import math
from contextlib import suppress
from typing import Any

import numpy as np

from distal import tuning
from distal.cluster.hierarchy.column_draws import redrawn
from distal.compiler.kernel import Doubles, Flags, Ints, kernel
from distal.engine.local import Rows
from distal.engine.rows.held import ALL
from distal.engine.rows.terms import worked_out
from distal.engine.sweep import checkpoint, spans
from distal.errors import DistalError
from distal.formulas.expression import X, Y, evaluate

#: A correlation from sums of products is good to a multiple of the first, if centring leaves each row the second's
#: share of its squares. It is rounded to that, or else rounding would tell equal rows apart.
_GRID, _LEAST_SHARE = 2.0**-40, 1e-3


def _chords(products: Doubles, sums: Doubles, inverse: Doubles) -> bool:
    """Turn a Gram matrix's upper triangle into 2 - 2 cos, with `sums` taken out. Tell whether that keeps its digits."""
    for i in range(len(sums)):
        square = products[i, i] - sums[i] * sums[i]
        if not square > _LEAST_SHARE * max(products[i, i], _LEAST_SHARE):
            return False
        inverse[i] = 1 / math.sqrt(square)
    for i in range(len(sums)):
        for j in range(i + 1, len(sums)):
            cos = (products[i, j] - sums[i] * sums[j]) * (inverse[i] * inverse[j])
            products[i, j] = min(int(max(2 - 2 * cos, 0.0) * (1 / _GRID) + 0.5) * _GRID, 4.0)
    return True


@kernel
def chords_from_products(squares: Doubles, sums: Doubles, inverse: Doubles, trusted: Flags) -> None:
    """Turn each Gram matrix into squared chords between unit rows."""
    for draw in range(len(squares)):
        trusted[draw] = _chords(squares[draw], sums[draw], inverse)


def drawn_squares(rows: Rows, counts: Ints) -> tuple[Doubles, Flags]:
    """Return an upper triangle for each row of counts, and whether all of its distances are defined."""
    n, measure, fitted = len(rows), rows.measure, rows.fitted
    squares, whole = np.zeros((len(counts), n, n)), np.zeros(len(counts), bool)
    if (
        measure.has_formula
        and (measure.sees, measure.combine) == ("values", "sum")
        and not (fitted.learned or rows.facts.gaps or rows.options.min_overlap)
        and fitted.range(rows.facts, 8)[0] == "safe"
        and n * fitted.n_columns <= tuning.DISTANCES_PER_BLOCK
    ):
        weights = np.multiply(counts, 1 if fitted.weights is None else fitted.weights, dtype=np.float64)
        if measure.is_correlation and measure.pairwise_complete:
            whole = _by_angles(rows, weights, squares)
        elif not measure.transform:
            whole = _by_terms(rows, weights, squares)
    for draw in np.flatnonzero(~whole):
        checkpoint()
        with suppress(DistalError):
            squares[draw], whole[draw] = redrawn(rows, counts[draw]).matrix(), True
    return squares, whole


def _by_terms(rows: Rows, weights: Doubles, squares: Doubles) -> Flags:
    values, measure = rows.dense(ALL).astype(float, copy=False), rows.measure
    n, width = values.shape

    def total(_: str, terms: Any) -> Any:
        terms = np.broadcast_to(terms, (1, 1, width)) if np.ndim(terms) < 3 else terms
        return (weights @ terms.reshape(-1, width).T).reshape(-1, *terms.shape[:2])

    for strip in spans(n - 1, 1 + min(tuning.CACHED_VALUES // (n * max(width, len(weights))), n // 4)):
        checkpoint()
        known = {X: values[strip.start : strip.stop, None], Y: values[None, strip.start + 1 :]}
        sums = [evaluate(each, known, total) for each in measure.traced.sums]
        squares[:, strip.start : strip.stop, strip.start + 1 :] = measure.finished_values(*sums)
    return np.asarray(np.isfinite(squares.sum(axis=(1, 2))))


def _by_angles(rows: Rows, weights: Doubles, squares: Doubles) -> Flags:
    measure, trusted, inverse = rows.measure, np.zeros(len(weights), bool), np.empty(len(rows))

    def transformed(values: Doubles) -> Doubles:
        return np.asarray(worked_out(X, measure, values, values), float)

    columns = rows.remembered("unit columns", lambda: transformed(rows.dense(ALL).astype(float)).T.copy())
    centres = transformed(np.array([[1.0, 2.0]])).min() < 0
    sums = centres * (weights @ columns) / np.sqrt(weights.sum(axis=1, keepdims=True))
    for square, roots in zip(squares, np.sqrt(weights), strict=True):
        checkpoint()
        drawn = columns.take(present := roots.nonzero()[0], axis=0)
        drawn *= roots[present, None]
        np.matmul(drawn.T, drawn, out=square)
    chords_from_products(squares, sums, inverse, trusted)
    for part in spans(len(squares), 1 + tuning.CACHED_VALUES // (4 * len(rows) ** 2)):
        chords = squares[part.start : part.stop]
        chords[:] = measure.finished_values(chords, 4 - chords)
    return trusted
