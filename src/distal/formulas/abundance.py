"""Measures for counts, shares and other amounts."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

from distal.errors import DistalError, option
from distal.formulas.correlation import bounded, cosine, unit
from distal.formulas.expression import Expr
from distal.formulas.measure import METRIC, PSEUDOMETRIC, SEMIMETRIC, SYMMETRIC, Domain, Measure, number
from distal.formulas.operations import log, maximum, mean, minimum, ratio, sqrt, total, where

_abundance = partial(Measure, family="abundance", domain=Domain.NON_NEGATIVE, axioms=SEMIMETRIC)
_OPPOSITE_VALUES = "in one column they hold opposite values, whose sum is 0"


def _signed_ratio(x: Expr, y: Expr) -> Any:
    return where(x + y == 0, where(x == 0, 0, math.nan), abs(x - y) / abs(x + y))


canberra = _abundance(
    "canberra",
    lambda x, y: ratio(abs(x - y), abs(x) + abs(y)),
    domain=Domain.ANY,
    text="sum abs(x - y) / (abs(x) + abs(y))",
    range="0 to the number of columns",
    highest=1,
    axioms=METRIC,
    degree=0,
)
canberra_signed = _abundance(
    "canberra_signed",
    _signed_ratio,
    domain=Domain.ANY,
    degenerate=_OPPOSITE_VALUES,
    text="sum abs(x - y) / abs(x + y)",
    degree=0,
)
# Dividing before multiplying keeps the square of a large or tiny difference from leaving the range.
chi_squared = _abundance(
    "chi_squared",
    lambda x, y: (x - y) * ratio(x - y, x + y),
    aliases=("squared_chi_squared",),
    text="sum (x - y)^2 / (x + y)",
    degree=1,
)
chi_squared_signed = _abundance(
    "chi_squared_signed",
    lambda x, y: abs(x - y) * _signed_ratio(x, y),
    domain=Domain.ANY,
    degenerate=_OPPOSITE_VALUES,
    text="sum (x - y)^2 / abs(x + y)",
    degree=1,
)
squared_chord = _abundance(
    "squared_chord",
    lambda x, y: (x - y) ** 2,
    transform=sqrt,
    exact_term=lambda x, y: ratio(x - y, sqrt(x) + sqrt(y)) ** 2,
    text="sum (sqrt(x) - sqrt(y))^2",
    geometry="E2",
)
braycurtis = _abundance(
    "braycurtis",
    lambda x, y: (abs(x - y), x + y),
    finish=ratio,
    numerator=lambda x, y: abs(x - y),
    aliases=("bray",),
    text="sum abs(x - y) / sum (x + y)",
    range="0 to 1",
    highest=1,
    complement=True,
    extensive=False,
    degree=0,
)
# 2 max(x, y) is abs(x - y) + (x + y).
ruzicka = replace(
    braycurtis,
    name="ruzicka",
    finish=lambda apart, together: ratio(2 * apart, apart + together),
    aliases=("soergel",),
    text="sum abs(x - y) / sum max(x, y)",
    axioms=METRIC,
)
chord = replace(
    cosine,
    name="chord",
    finish=lambda apart, _: sqrt(apart),
    family="abundance",
    is_correlation=False,
    aliases=(),
    text="Euclidean between rows of unit length",
    axioms=PSEUDOMETRIC,
    geometry="E",
    complement=False,
)
hellinger = replace(
    chord,
    name="hellinger",
    transform=lambda x: unit(sqrt(x)),
    domain=Domain.NON_NEGATIVE,
    text="Euclidean between the roots of row proportions",
    range="0 to sqrt(2)",
    highest=math.sqrt(2),
)


def _centred_differences(x: Expr, y: Expr, tolerance: Expr) -> tuple[tuple[Expr, ...], Expr]:
    squares = total((x - y) ** 2)
    centred = squares - total(x - y) ** 2 / total(1)
    return (centred,), centred < tolerance * (2 * squares + total(1) * 1e-3)


def _with_pseudocount(measure: Measure, pseudocount: Any = 0) -> Measure:
    if not (added := number("pseudocount", pseudocount, zero=True)):
        return measure
    return replace(measure, transform=lambda x: log(x + added) - mean(log(x + added)), domain=Domain.NON_NEGATIVE)


aitchison = _abundance(
    "aitchison",
    lambda x, y: (x - y) ** 2,
    finish=sqrt,
    transform=lambda x: log(x) - mean(log(x)),
    pairwise_complete=_centred_differences,
    domain=Domain.POSITIVE,
    text="Euclidean between centred log rows",
    own_options=("pseudocount",),
    configure=_with_pseudocount,
    axioms=PSEUDOMETRIC,
    geometry="E",
)


def _divergence(x: Expr, y: Expr) -> Any:
    """Return x log(x / m) + y log(y / m), where m is the mean of x and y."""
    inverse = 2 / maximum(x + y, 1e-37)  # shares below this floor add less than a rounding error
    plain = where(x == 0, 0, x * log(x * inverse)) + where(y == 0, 0, y * log(y * inverse))
    # The logarithms cancel for close values. In t = (x - y) / (x + y) the term is m sum t^2k / (k (2k - 1)).
    square = ((x - y) * inverse * 0.5) ** 2
    series: Any = 0
    for k in range(7, 0, -1):
        series = (series + 1 / (k * (2 * k - 1))) * square
    return where(square < 1 / 64, (x + y) * 0.5 * series, abs(plain))


def _from_entropies(x: Expr, y: Expr) -> tuple[Expr, Expr]:
    """The divergence is what mixing adds to the rows' own entropies, which takes one logarithm a term."""
    own = total(x * log(maximum(1e-37, x))) + total(y * log(maximum(1e-37, y)))
    return own - total((x + y) * log(maximum(1e-37, (x + y) * 0.5))), 2 - own


def _proportions(x: Expr) -> Any:
    return bounded(x) * (1 / total(bounded(x)))


def _with_base(measure: Measure, base: Any = None) -> Measure:
    if base is None:
        return measure
    if number("base", base) <= 1:
        raise DistalError(f"{option('base', base)} gives a negative divergence. Give a base above 1, such as 2.")
    highest = math.sqrt(math.log(2, base))
    return replace(measure, finish=lambda divergence: sqrt(divergence * (0.5 / math.log(base))), highest=highest)


jensenshannon = _abundance(
    "jensenshannon",
    _divergence,
    finish=lambda divergence: sqrt(divergence * 0.5),
    transform=_proportions,
    text="the root of the Jensen-Shannon divergence between row proportions",
    range="0 to sqrt(log(2))",
    highest=math.sqrt(math.log(2)),
    axioms=PSEUDOMETRIC,
    own_options=("base",),
    configure=_with_base,
    expanded=_from_entropies,
    extensive=False,
    degenerate="all its values are 0",
)


def _shared_proportions(x: Expr, y: Expr, tolerance: Expr) -> tuple[tuple[Expr, ...], Expr]:
    x_total, y_total = total(x), total(y)
    squares = total(x * x) / (x_total * x_total) + total(y * y) / (y_total * y_total)
    apart = squares - 2 * total(x * y) / (x_total * y_total)
    # Each whole row sums to 1. If the shared columns hold little of that, their squares may have underflowed.
    return (apart, squares), (minimum(x_total, y_total) < 1e-4) | (apart < 4 * tolerance * squares)


# 1 - 2 sum xy / sum (x^2 + y^2), in the form that keeps the digits of a small distance.
horn = _abundance(
    "horn",
    lambda x, y: ((x - y) ** 2, x * x + y * y),
    finish=lambda apart, squares: minimum(1, apart / squares),
    transform=_proportions,
    numerator=lambda x, y: (x - y) ** 2,
    pairwise_complete=_shared_proportions,
    aliases=("morisita_horn",),
    text="sum (x - y)^2 / sum (x^2 + y^2) of row proportions",
    range="0 to 1",
    highest=1,
    axioms=SYMMETRIC,
    complement=True,
    extensive=False,
    degenerate="all its values are 0",
)

MEASURES = (
    canberra,
    squared_chord,
    chi_squared,
    canberra_signed,
    chi_squared_signed,
    braycurtis,
    ruzicka,
    hellinger,
    chord,
    aitchison,
    jensenshannon,
    horn,
)
