"""How far distances and partitions agree with each other, and with a known target."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from distal.cluster.contingency import contingency
from distal.engine.source import Floats, Positions

#: A numeric target with more distinct values than this, or with fractions, is a quantity rather than a class.
MAX_CLASSES = 20


def renumbered(labels: Positions, like: Positions) -> Positions:
    """Renumber a partition's clusters to agree, in as many rows as possible, with another that has the same k."""
    return np.asarray(linear_sum_assignment(contingency(labels, like), maximize=True)[1][labels], np.intp)


def is_quantity(target: "pd.Series[Any]") -> bool:
    """Tell whether a target is a measured quantity, rather than classes."""
    if target.dtype.kind not in "fiu":
        return False
    return target.nunique() > MAX_CLASSES or bool((target.dropna() % 1 != 0).any())


def neighbour_scores(square: Floats, target: "pd.Series[Any]", voters: NDArray[np.bool_]) -> Floats:
    """Score each row by its nearest other row among the voters; the mean score is the leave-one-out agreement.

    For classes a row scores 1 if its neighbour's is the same. For a quantity it scores 1 less its squared error over
    the variance, so the mean is R squared. Tied neighbours count equally, so the order of the rows has no effect.
    """
    square = np.where(voters, square, np.inf)
    np.fill_diagonal(square, np.inf)
    nearest = square <= square.min(axis=1, keepdims=True) * (1 + 8 * np.finfo(square.dtype).eps)
    if is_quantity(target):
        values = target.to_numpy(float)
        values = (values - values.mean()) / values.std()
        return np.asarray(1 - (nearest @ values / nearest.sum(axis=1) - values) ** 2)
    classes = pd.factorize(target)[0]
    return np.asarray((nearest & (classes[:, None] == classes)).sum(axis=1) / nearest.sum(axis=1))
