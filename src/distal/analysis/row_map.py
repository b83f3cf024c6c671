"""What all maps of the rows have in common."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from distal.engine.source import Floats
from distal.errors import DistalError, option


@dataclass(frozen=True, eq=False)
class RowMap:
    """A point for each row.

    Attributes
    ----------
    coordinates : pandas.DataFrame
        The axes, and after them the id and the kept columns. It is indexed as `Space.table` is.
    points : numpy.ndarray
        The axes alone, rows by axes.
    notes : list of str
    """

    coordinates: pd.DataFrame
    points: Floats
    notes: list[str]


def axes_frame(points: Floats, prefix: str, labels: Any = None) -> pd.DataFrame:
    """Return points as a frame, with numbered axes."""
    return pd.DataFrame(points, labels, [f"{prefix}{axis + 1}" for axis in range(points.shape[1])], copy=True)


def signed(points: Floats) -> Floats:
    """Return points with each axis turned so that its largest entry is positive."""
    return points * np.where(points[abs(points).argmax(axis=0), np.arange(points.shape[1])] < 0, -1, 1)


def checked_axes(k: Any, most: int) -> int:
    """Return a number of axes."""
    if isinstance(k, bool) or not isinstance(k, Integral) or not 1 <= int(k) <= most:
        raise DistalError(f"{option('k', k)} is not a number of axes here. Give a whole number from 1 to {most}.")
    return int(k)
