"""Tables whose columns plainly share one unit, so that scaling each column on its own would distort them."""

from typing import Any

import numpy as np

from distal.tables.summaries import Moments, Vector
from distal.tables.table import is_sparse, some_columns

#: The fewest columns, other than flags, that make a table of counts, and one of pixels.
_COUNT_COLUMNS, _PIXEL_COLUMNS = 8, 16
#: From this many columns on, components are recognised in a subset of the rows that they were computed from.
_SUBSET_COMPONENTS = 5
#: The leading columns whose correlations are looked at.
_CORRELATED_COLUMNS = 50


def are_sparse_counts(sample: Any, moments: Moments) -> bool:
    """Tell whether these are many columns of counts, mostly zeros, that share no ceiling as ratings or pixels do."""
    counts = moments.high > 1
    if counts.sum() < _COUNT_COLUMNS or (moments.low < 0).any():
        return False
    filled = np.asarray((sample != 0).sum(axis=0)).ravel() / sample.shape[0]
    # The second test tells counts from a few measurements beside many indicator columns.
    if filled.mean() >= 1 / 2 or filled[counts].mean() >= 2 / 3:
        return False
    if ((sample.data if is_sparse(sample) else sample) % 1 > 0).any():
        return False
    tops = np.sort(moments.high[counts])
    return bool(tops[len(tops) // 2] < 0.95 * tops[-1 - len(tops) // 10])


def shared_unit(sample: Any, moments: Moments) -> str | None:
    """Say what the columns are, if they share a unit."""
    if len(moments.low) < 2 or sample.shape[0] < 3:
        return None
    if _have_unit_length(sample):
        return "Each row has length 1, as embeddings do"
    if _share_bounds(moments):
        return "Most of the many columns have the same bounds, as pixels do"
    if not is_sparse(sample) and _are_components(sample, moments):
        return "The columns are centred, uncorrelated and of falling spread, as principal components are"
    return None


def _have_unit_length(sample: Any) -> bool:
    with np.errstate(over="ignore"):
        squares = np.asarray((sample.astype(np.float64) ** 2).sum(axis=1))
    # A row of zeros is how an empty document is embedded.
    return bool(((np.abs(squares - 1) < 0.02) | (squares == 0)).all() and (squares > 0).mean() > 0.9)


def _share_bounds(moments: Moments) -> bool:
    varying = ~moments.constant
    low, high = moments.low[varying] / 2, moments.high[varying] / 2
    if len(low) < _PIXEL_COLUMNS:
        return False
    slack = 0.05 * (high.max() - low.min())
    sharing = (low <= low.min() + slack) & (high >= high.max() - slack) & ~moments.seems_two_valued[varying]
    return bool(2 * sharing.sum() >= len(low))


def _are_components(sample: Any, moments: Moments) -> bool:
    with np.errstate(all="ignore"):
        spread, mean = moments.deviation() / moments.factor, moments.low + moments.rise / moments.factor
        # A last component may be no more than rounding error, of any mean and correlation.
        real = np.flatnonzero(spread > 1e-6 * spread[0])
        if len(real) < 2 or real[-1] >= len(real) or (moments.count < moments.count.max()).any():
            return False
        spread, mean = spread[real], mean[real]
        is_subset = len(real) >= _SUBSET_COMPONENTS and (spread[1:] > 0.1 * spread[:-1]).all()
        tolerance = 0.25 if is_subset else 0.01
        if not _root_mean_square(mean / spread) < tolerance or not spread[0] > 1.1 * spread[-1]:
            return False
        if np.corrcoef(real, np.argsort(np.argsort(-spread)))[0, 1] < 0.8:
            return False
        leading = real[:_CORRELATED_COLUMNS]
        correlations = np.corrcoef(some_columns(sample, leading) / spread[leading], rowvar=False)
    return _root_mean_square(correlations[np.triu_indices(len(leading), 1)]) < tolerance


def _root_mean_square(values: Vector) -> float:
    return float(np.sqrt(np.mean(values * values)))
