"""Measures of two rows of bits.

a counts the columns where both are on, b and c those where only the first or the second is, and d the rest. Each
distance 1 - S is rearranged to end in one division, so that a similarity of exactly 0.7 is within 0.3.
"""

import operator
from collections.abc import Callable, Collection
from functools import partial
from math import nan
from typing import Any

from distal.formulas.expression import Expr
from distal.formulas.measure import METRIC, PSEUDOMETRIC, SEMIMETRIC, SYMMETRIC, Domain, Measure
from distal.formulas.operations import maximum, minimum, sqrt, where

_matching = partial(Measure, family="binary", counts_matches=True, complement=True, extensive=False)


def _counts(x: Expr, y: Expr) -> tuple[Expr, ...]:
    return x * y, x * (1 - y), (1 - x) * y, (1 - x) * (1 - y)


def _binary(
    name: str,
    similarity: str,
    fraction: Callable[[Any, Any, Any, Any], tuple[Any, Any]],
    axioms: Collection[str],
    aliases: tuple[str, ...] = (),
    *,
    otherwise: float = 1,
    highest: int = 1,
) -> Measure:
    """Declare a distance by its numerator and denominator. At 0/0, equal rows are at 0 and the rest at `otherwise`."""

    def finish(a: Expr, b: Expr, c: Expr, d: Expr) -> Any:
        above, below = fraction(a, b, c, d)
        return where(below == 0, where(b + c == 0, 0, otherwise), above / below)

    return _matching(
        name,
        _counts,
        finish=finish,
        # Where the numerator is a multiple of b + c, each column that differs has an equal share of the distance.
        numerator=operator.ne if name in ("jaccard", "dice", "rogerstanimoto", "sokalsneath") else None,
        degenerate="its formula is 0/0",
        domain=Domain.BINARY,
        axioms=axioms,
        aliases=aliases,
        text=f"1 - {similarity}",
        range=f"0 to {highest}",
        highest=highest,
        size_bound="ratio" if name == "jaccard" else None,
    )


def _ochiai(a: Expr, b: Expr, c: Expr, _: Expr) -> tuple[Expr, Expr]:
    product = (a + b) * (a + c)
    return a * (b + c) + b * c, product + a * sqrt(product)


# Not limited to bits: on other values it is the share of columns that differ.
hamming = _matching(
    "hamming",
    lambda x, y: (x != y, 1),
    finish=lambda differing, columns: differing / columns,
    numerator=operator.ne,
    axioms=METRIC,
    aliases=("matching",),
    text="1 - (a + d) / n",
    range="0 to 1",
    highest=1,
    takes_categories=True,
)

MEASURES = (
    _binary("jaccard", "a / (a + b + c)", lambda a, b, c, d: (b + c, a + (b + c)), METRIC, ("tanimoto",)),
    _binary("dice", "2a / (2a + b + c)", lambda a, b, c, d: (b + c, 2 * a + (b + c)), SEMIMETRIC, ("sorensen",)),
    _binary("ochiai", "a / sqrt((a + b)(a + c))", _ochiai, SEMIMETRIC),
    hamming,
    _binary(
        "rogerstanimoto", "(a + d) / (a + d + 2(b + c))", lambda a, b, c, d: (2 * (b + c), a + d + 2 * (b + c)), METRIC
    ),
    _binary("russellrao", "a / n", lambda a, b, c, d: (b + c + d, b + c + d + a), PSEUDOMETRIC),
    _binary("sokalsneath", "a / (a + 2(b + c))", lambda a, b, c, d: (2 * (b + c), a + 2 * (b + c)), METRIC),
    _binary(
        "kulczynski",
        "(a / (a + b) + a / (a + c)) / 2",
        lambda a, b, c, d: (a * (b + c) + 2 * (b * c), 2 * ((a + b) * (a + c))),
        SEMIMETRIC,
    ),
    _binary("simpson", "a / min(a + b, a + c)", lambda a, b, c, d: (minimum(b, c), a + minimum(b, c)), SYMMETRIC),
    _binary("braunblanquet", "a / max(a + b, a + c)", lambda a, b, c, d: (maximum(b, c), a + maximum(b, c)), METRIC),
    _binary(
        "yule",
        "(ad - bc) / (ad + bc)",
        lambda a, b, c, d: (2 * (b * c), a * d + b * c),
        SYMMETRIC,
        otherwise=nan,
        highest=2,
    ),
)
