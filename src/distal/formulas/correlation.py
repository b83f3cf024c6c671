"""Measures of the angle between two rows.

For rows of unit length, sum (x - y)^2 is 2 - 2 cos and sum (x + y)^2 is 2 + 2 cos. Working from these two, and never
from cos itself, keeps every digit of a small angle.
"""

from dataclasses import replace
from functools import partial
from math import nan, pi
from typing import Any

from distal.errors import option, unknown
from distal.formulas.expression import Expr
from distal.formulas.measure import PSEUDOMETRIC, SYMMETRIC, Measure
from distal.formulas.operations import atan, largest, maximum, mean, minimum, sqrt, total, where

_correlation = partial(
    Measure, family="correlation", is_correlation=True, range="0 to 2", highest=2, complement=True, extensive=False
)


def bounded(x: Expr) -> Any:
    """Scale a row so that its largest magnitude is 1, and its sums neither overflow nor vanish."""
    return x * (1 / maximum(largest(abs(x)), 1e-300))


def _normalised(x: Expr) -> Any:
    return x * (1 / sqrt(total(x * x)))


def unit(x: Expr) -> Any:
    """Scale a row to length 1."""
    return _normalised(bounded(x))


def _centred_unit(x: Expr) -> Any:
    # Subtracting one of the row's own values first removes a large offset exactly, and makes a constant row 0.
    shifted = bounded(x * 0.5 - largest(x) * 0.5)
    return _normalised(shifted - mean(shifted))


def _apart_and_together(x: Expr, y: Expr) -> tuple[Expr, Expr]:
    return (x - y) ** 2, (x + y) ** 2


def _from_products(x: Expr, y: Expr, tolerance: Expr, centre: bool) -> tuple[tuple[Expr, ...], Expr]:
    xx, yy, xy = total(x * x), total(y * y), total(x * y)
    # Each whole row has length 1. If the shared columns hold little of that, their sums have few correct digits.
    spoilt = minimum(xx, yy) < 1e-4
    if centre:
        share = 1 / total(1)
        raw_xx, raw_yy = xx, yy
        xx, yy = xx - total(x) * total(x) * share, yy - total(y) * total(y) * share
        xy = xy - total(x) * total(y) * share
        spoilt = spoilt | (2 * xx < raw_xx) | (2 * yy < raw_yy)
    cos = xy / sqrt(xx * yy)
    return (2 - 2 * cos, 2 + 2 * cos), spoilt | (1 - abs(cos) < 2 * tolerance)


cosine = _correlation(
    "cosine",
    _apart_and_together,
    finish=lambda apart, _: minimum(2, apart * 0.5),
    transform=unit,
    aliases=("uncentered", "ochini"),
    text="1 - cos",
    axioms=SYMMETRIC,
    geometry="E2",
    pairwise_complete=partial(_from_products, centre=False),
    degenerate="all its values are 0",
)
eisen = replace(
    cosine,
    name="eisen",
    finish=lambda apart, together: minimum(1, minimum(apart, together) * 0.5),
    aliases=(),
    text="1 - abs(cos)",
    range="0 to 1",
    highest=1,
    geometry=None,
)
angular = replace(
    eisen,
    name="angular",
    finish=lambda apart, together: minimum(1, atan(sqrt(apart / together)) * (2 / pi)),
    text="arccos(cos) / pi",
    axioms=PSEUDOMETRIC,
)

_CENTRED: dict[str, Any] = {
    "transform": _centred_unit,
    "pairwise_complete": partial(_from_products, centre=True),
    "degenerate": "all its values are equal",
}


def _with_centring(measure: Measure, centered: bool = True) -> Measure:
    """SciPy's keyword: without centring, Pearson is cosine."""
    return measure if centered else replace(measure, **{name: getattr(cosine, name) for name in _CENTRED})


_pearson = replace(cosine, name="pearson", aliases=("correlation",), text="1 - r", **_CENTRED)
pearson = replace(_pearson, own_options=("centered",), configure=_with_centring)
abs_pearson = replace(eisen, name="abs_pearson", text="1 - abs(r)", **_CENTRED)
spearman = replace(_pearson, name="spearman", aliases=(), text="1 - r of the average ranks", sees="ranks")
abs_spearman = replace(abs_pearson, name="abs_spearman", text="1 - abs(r) of the average ranks", sees="ranks")


def _tau_b(agreement: Expr, untied_x: Expr, untied_y: Expr, _: Expr) -> Any:
    scale = sqrt(untied_x * untied_y)
    return where(scale == 0, nan, minimum(2, abs(scale - agreement) / scale))


def _tau_a(agreement: Expr, untied_x: Expr, untied_y: Expr, pairs: Expr) -> Any:
    return where(minimum(untied_x, untied_y) == 0, nan, abs(pairs - agreement) / pairs)


def _with_variant(measure: Measure, variant: str = "b") -> Measure:
    if str(variant).lower() not in ("a", "b"):
        raise unknown(option("variant"), variant, "ab")
    return replace(measure, finish=_tau_a, axioms=PSEUDOMETRIC) if variant.lower() == "a" else measure


# A "column" here is a pair of columns, and its value is the sign of their difference.
kendall = _correlation(
    "kendall",
    lambda x, y: (x * y, x * x, y * y, 1),
    finish=_tau_b,
    text="1 - tau-b, or tau-a",
    axioms=SYMMETRIC,
    own_options=("variant",),
    configure=_with_variant,
    sees="signs",
    degenerate="all its values are equal",
)

MEASURES = (cosine, eisen, angular, pearson, abs_pearson, spearman, abs_spearman, kendall)
