"""Measures between series, whose steps are matched up by the measure and not by their column."""

from numbers import Real
from typing import Any

from distal import tuning
from distal.errors import DistalError, option
from distal.formulas.measure import SYMMETRIC, Measure, OwnTile
from distal.formulas.warping import fill_warped


def _checked_window(measure: Measure, window: Any = None) -> Measure:
    whole = isinstance(window, Real) and float(window).is_integer()
    if window is not None and not (whole and window >= 0):
        raise DistalError(
            f"{option('window', window)} is not a number of steps. Give a whole number from 0 up, such as a tenth of "
            "the series' length, or leave it out for no limit."
        )
    return measure


def _warping_nanoseconds(length: float, window: int | None = None) -> float:
    return 20 + tuning.WARPING_CELL_NS * length * (length if window is None else min(length, 2 * window + 4))


# Repeating a step costs nothing, so unequal series can be at 0. That also breaks the triangle inequality.
dtw = Measure(
    "dtw",
    None,
    family="series",
    text="the root of the least sum of (x[i] - y[j])^2 along a warping path",
    axioms=SYMMETRIC,
    own_options=("window",),
    configure=_checked_window,
    takes_series=True,
    tile=OwnTile(fill_warped, _warping_nanoseconds),
)

MEASURES = (dtw,)
