"""Null models: tables that are like a sample of the rows, except that they are one cloud."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import NDArray

from distal.analysis.verdict.unimodal import UnimodalMargin
from distal.engine.source import Floats

#: Draws one table.
Null = Callable[["np.random.Generator"], Floats]

#: Up to this many columns, correlations are corrected for ties, which takes the root of their matrix.
_CORRECTED_COLUMNS = 300
#: From this many columns, the drawn rows are as far out as the real ones, which makes the copula elliptical. Under
#: heavy tails the same rows are extreme in every column, and a Gaussian copula has no such rows.
_RADIAL_COLUMNS = 4
#: The principal coordinates that stand for rows which have no columns.
_MAX_AXES = 20


@cache
def _normal_table() -> tuple[Floats, Floats]:
    """Return points and the normal distribution function there. SciPy's would take longer to import than a verdict."""
    points = np.linspace(-6, 6, 1201)
    return points, np.array([math.erfc(-point / math.sqrt(2)) / 2 for point in points.tolist()])


def _normal_scores(column: Floats) -> Floats:
    """Return the mean of a standard normal variable over the ranks that each value takes; 0 for a gap."""
    known, scores = ~np.isnan(column), np.zeros(len(column))
    _, codes, counts = np.unique(column[known], return_inverse=True, return_counts=True)
    points, levels = _normal_table()
    density = np.exp(-(np.interp(np.r_[0, counts.cumsum()] / len(codes), levels, points) ** 2) / 2)
    scores[known] = (-np.diff(density) / math.sqrt(2 * math.pi) * len(codes) / counts)[codes]
    return scores


def _loadings(scores: Floats) -> Floats:
    """Return a matrix that turns independent normal variables into ones that are correlated as these scores are."""
    if scores.shape[1] <= _CORRECTED_COLUMNS:
        # Ties and gaps shrink a column's scores, and its correlations with them. Dividing by the variance undoes that
        # to first order, as a polychoric correlation would.
        scores = scores / np.square(scores).mean(axis=0)
        correlation = np.clip(scores.T @ scores / len(scores), -1, 1)
        np.fill_diagonal(correlation, 1)
        variances, axes = np.linalg.eigh(correlation)
        scores = axes * np.sqrt(variances.clip(0)) @ axes.T
    return np.asarray(scores / np.linalg.norm(scores, axis=0))


def copula_null(table: Floats, nominal: NDArray[np.bool_]) -> Null:
    """Draw numbers from unimodal margins with their own rank correlations, and shuffle each category.

    A column with only two values counts as a category. Gaps stay where they are.
    """
    known = ~np.isnan(table)
    present = [column[mask] for column, mask in zip(table.T, known.T, strict=True)]
    ordered = [at for at, column in enumerate(present) if not nominal[at] and len(np.unique(column)) > 2]
    shuffled = np.delete(np.arange(table.shape[1]), ordered).tolist()
    margins = [UnimodalMargin.of(present[at]) for at in ordered]
    scores = np.column_stack([_normal_scores(table[:, at]) for at in ordered] or [np.ones(len(table))])
    loadings, radii = _loadings(scores), np.sort(np.linalg.norm(scores, axis=1))

    def draw(rng: "np.random.Generator") -> Floats:
        drawn, latent = table.copy(), rng.standard_normal((len(table), len(loadings))) @ loadings
        if len(ordered) >= _RADIAL_COLUMNS:
            lengths = np.linalg.norm(latent, axis=1)
            latent *= (radii[lengths.argsort().argsort()] / lengths)[:, None]
        for at, margin, column in zip(ordered, margins, latent.T, strict=False):
            drawn[column.argsort(kind="stable"), at] = margin.quantiles(np.sort(rng.random(len(table))))
        for at in shuffled:
            drawn[known[:, at], at] = rng.permutation(present[at])
        return np.where(known, drawn, np.nan)

    return draw


def occupancy_null(table: Floats) -> Null:
    """Draw rows of flags, or of mostly zeros, in which no two columns go together but through the size of the row.

    Each row gets a number of values from a unimodal margin, and fills so many columns, with odds by how often each is
    filled (Rosén's Pareto sampling, 1997). A value is drawn from those of its column. Shuffling each column would give
    all rows about the same size, and rows that merely vary in size would then look like groups.
    """
    filled = table != 0
    sizes, counts = filled.sum(axis=1).astype(float), filled.sum(axis=0)
    margin = UnimodalMargin.of(sizes) if np.ptp(sizes) else None
    log_odds = (np.log(counts + 1e-9) - np.log(len(table) - counts + 1e-9)).astype(np.float32)
    values, starts = table.T[filled.T], counts.cumsum() - counts

    def draw(rng: "np.random.Generator") -> Floats:
        wanted = sizes if margin is None else margin.quantiles(rng.random(len(table)))
        keys = rng.logistic(size=table.shape).astype(np.float32) - log_odds
        limits = np.sort(keys, axis=1)[np.arange(len(table)), np.rint(wanted).astype(np.intp) - 1]
        rows, columns = np.nonzero((keys <= limits[:, None]) & (wanted > 0.5)[:, None] & (counts > 0))
        drawn = np.zeros_like(table)
        drawn[rows, columns] = values[starts[columns] + rng.integers(counts[columns])]
        return drawn

    return draw


def principal_coordinates(squares: Floats) -> Floats:
    """Return points whose squared distances are as near to these as a few axes allow."""
    centred = squares - squares.mean(axis=0)
    variances, axes = np.linalg.eigh((centred.mean(axis=1, keepdims=True) - centred) / 2)
    kept = np.flatnonzero(variances > 1e-9 * variances[-1])[::-1][:_MAX_AXES]
    if not len(kept):
        return np.zeros((len(squares), 1))
    axes = axes[:, kept] * np.sqrt(variances[kept])
    # An axis has no sign of its own, and the draws should not depend on the one that LAPACK gives it.
    return np.asarray(axes * np.where((axes**3).sum(axis=0) < 0, -1, 1))
