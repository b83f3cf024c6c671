"""The variants of a measure, each derived from its one declaration by rewriting the formula."""

from collections.abc import Callable
from functools import lru_cache, partial, reduce
from math import inf, nan
from typing import Any

from distal.formulas.expression import (
    ONE,
    REDUCTIONS,
    WEIGHT,
    ZERO,
    Expr,
    X,
    Y,
    apply,
    as_expr,
    node,
    rewrite,
    scalar,
    substitute,
)
from distal.formulas.measure import Measure
from distal.formulas.operations import largest, maximum, minimum, total, where

#: The weight of all columns; the fewest shared columns that define a pair; the least sum that has not lost digits to
#: underflow; and how small a sum may be, beside what was taken off it, before it has lost too many to cancellation.
WHOLE, MIN_OVERLAP, FLOOR, TOLERANCE = map(scalar, ("whole", "min_overlap", "floor", "tolerance"))
PRESENT = apply("present", X, Y)
SHARED = apply("sum", PRESENT)


def for_y(formula: Expr) -> Expr:
    """Return a formula of the first row as one of the second."""
    return rewrite(formula, lambda expr: node("y", tag=expr.tag) if expr.op == "x" else None)


def for_x(formula: Expr) -> Expr:
    """Return a formula of the second row as one of the first."""
    return rewrite(formula, lambda expr: node("x", tag=expr.tag) if expr.op == "y" else None)


@lru_cache(1024)
def on_transformed(formula: Expr, transform: Expr) -> Expr:
    """Return a formula of transformed rows as one of the rows as given."""
    return substitute(formula, {X: transform, Y: for_y(transform)})


def weigh(formula: Expr, weighted: bool, present: Expr | None = None) -> Expr:
    """Write weights into each total, and leave out the columns that are not `present`."""

    def rule(expr: Expr) -> Expr | None:
        if expr.op not in ("total", "largest"):
            return None
        (term,) = expr.args
        if expr.op == "largest":
            return apply("peak", term if present is None else where(present, term, -inf))
        if present is None:
            return term * WHOLE if term.op == "constant" else apply("sum", term * WEIGHT if weighted else term)
        if term is ONE and not weighted:
            return apply("sum", present)
        return apply("sum", where(present, term * WEIGHT if weighted else term, 0))

    return rewrite(formula, rule)


def over_gaps(measure: Measure, sums: tuple[Expr, ...]) -> tuple[Expr, ...]:
    """Scale sums over the shared columns up to all columns, and make them NaN where too few are shared."""
    scale = WHOLE / total(1) if measure.extensive and measure.scaled_over_gaps and measure.combine == "sum" else ONE
    return tuple(value * where(SHARED < MIN_OVERLAP, nan, scale) for value in sums)


def careful(measure: Measure, gaps: bool, rescale: bool) -> Expr:
    """Return the whole distance as a formula of the rows as given. `rescale` keeps its sums within range."""
    traced, unit = measure.traced, ONE
    if measure.exact_term:
        sums: tuple[Expr, ...] = (total(measure.exact_term(X, Y)),)
    else:
        sums = tuple(on_transformed(value, traced.transform) for value in traced.sums)
    if rescale and measure.p is not None:
        unit = minimum(largest(abs(X - Y)), 1.7e308)
        unit = where(unit > 0, unit, 1)
        sums = tuple(substitute(value, {X: (X - Y) / unit, Y: 0}) for value in sums)
    elif rescale and measure.degree is not None:
        unit = where(largest(maximum(abs(X), abs(Y))) > 2.0**960, as_expr(2.0**64), 1)
        sums = tuple(on_transformed(value, X * (1 / unit)) for value in sums)
    distance = measure.finished(over_gaps(measure, sums) if gaps else sums)
    for _ in range(measure.degree or 0):
        distance *= unit
    return distance


def unguarded(formula: Expr, size: int) -> Expr:
    """Drop the test for 0 from each ratio over f(x) + g(y), whose parts are not negative, and which is 0/0 if so.

    Instead f(x) is raised to a tiny value, which changes no other sum while the values are in the safe range.
    """

    def rule(expr: Expr) -> Expr | None:
        if expr.op != "where" or expr.args[1] is not ZERO or (ratio := expr.args[2]).op != "div":
            return None
        above, below = ratio.args
        if below.op != "add" or expr.args[0] is not (below == 0) or "total" in below.reads:
            return None
        first, second = sorted(below.args, key=lambda part: "y" in part.reads)
        return as_expr(above / (maximum(first, 2.0 ** {4: -126, 8: -180}[size]) + second))

    return rewrite(formula, rule)


def separated(formula: Expr) -> Expr:
    """Split the total of f(x) + g(y) into totals that each row can work out alone."""

    def rule(expr: Expr) -> Expr | None:
        if expr.op != "total" or (term := expr.args[0]).op != "add":
            return None
        mixed = any({"x", "y"} <= part.reads for part in term.args)
        return None if mixed else total(term.args[0]) + total(term.args[1])

    return rewrite(formula, rule)


def _expansions() -> dict[Expr, tuple[Expr, Expr]]:
    """Rewrite totals as each row's own total plus a total over the pair, which takes one instruction less a column."""
    squares, products = total(X * X) + total(Y * Y), total(X * Y)
    # abs(x - y) is 2 max(x, y) - x - y. Only the magnitudes say how much the rounding can be.
    spans = 2 * total(maximum(X, Y)) - (total(X) + total(Y)), total(abs(X)) + total(abs(Y))
    return {
        total((X - Y) ** 2): (squares - (products + products), squares),
        total((Y - X) ** 2): (squares - (products + products), squares),
        total((X + Y) ** 2): (squares + (products + products), squares),
        total(abs(X - Y)): spans,
        total(abs(Y - X)): spans,
    }


#: For such a total: its cheaper form, and a magnitude. Where the total is small beside that, it has lost digits.
EXPANSIONS = _expansions()


def on_sparse(formula: Expr) -> tuple[Expr, list[Expr]]:
    """Return a formula whose sums over a pair cover only the columns where neither is 0, and when it is inexact."""
    doubts = []

    def rule(expr: Expr) -> Expr | None:
        if expr.op != "total" or not {"x", "y"} <= expr.reads:
            return None
        x_alone, y_alone, neither = (substitute(expr.args[0], zeros) for zeros in ({Y: 0}, {X: 0}, {X: 0, Y: 0}))
        own = total(x_alone - neither) + total(y_alone - neither) + total(neither)
        shared = total(expr.args[0] - (x_alone + y_alone) + neither)
        doubts.append((shared != 0) & (abs(own + shared) < TOLERANCE * abs(shared)))
        return own + shared

    return rewrite(formula, rule), doubts


def _by_counts(formula: Expr, counts: dict[tuple[int, int], Expr]) -> Expr:
    """Return a formula for rows of few distinct values, given how many columns hold each pair of them."""

    def rule(expr: Expr) -> Any:
        if expr.op not in ("total", "largest"):
            return None
        terms = [(count, substitute(expr.args[0], {X: x, Y: y})) for (x, y), count in counts.items()]
        if expr.op == "largest":
            result: Any = -inf
            for count, term in terms:
                result = maximum(result, where(count > 0, term, -inf))
            return result
        # A pair of values that never occurs must not bring in its infinity or NaN.
        return sum(
            count * term if term.op == "constant" and abs(term.tag) < inf else where(count > 0, count * term, 0)
            for count, term in terms
            if term is not ZERO
        )

    return rewrite(formula, rule)


def _count(words: Expr) -> Expr:
    return apply("sum", apply("popcount", words))


def _common(x: Expr, y: Expr) -> Expr:
    return apply("bit_and", x, y)


def on_bits(formula: Expr) -> Expr:
    """Return a formula for rows packed as bits. One count is over the pair; the rows' own totals give the rest."""
    both, x, y = _count(_common(X, Y)), _count(X), _count(Y)
    counts = {(1, 0): x - both, (0, 1): y - both, (1, 1): both, (0, 0): WHOLE - (x + y - both)}
    return _with_counts(formula, counts)


def _with_counts(formula: Expr, counts: dict[tuple[int, int], Expr]) -> Expr:
    # The counts go in last: they read X and Y as words, which must not be taken for values.
    leaves = {values: node("count", tag=values) for values in counts}
    return substitute(_by_counts(formula, leaves), {leaves[values]: count for values, count in counts.items()})


def on_codes(formula: Expr, depth: int, gaps: bool) -> tuple[Expr, Expr]:
    """Return a formula that only tests equality, for codes in `depth` planes of bits, and the count of shared columns.

    With `gaps`, one more plane tells which columns a row has.
    """
    planes = [(node("x", tag=plane), node("y", tag=plane)) for plane in range(depth + 1)]
    differ, known = (
        reduce(partial(apply, "bit_or"), (apply("bit_xor", *pair) for pair in planes[:-1])),
        _common(*planes[-1]),
    )
    unequal, shared = (_count(_common(differ, known)), _count(known)) if gaps else (_count(differ), WHOLE)
    return _with_counts(formula, {(0, 1): unequal, (0, 0): shared - unequal}), shared


def sign_sums(ties: bool, gaps: bool) -> tuple[Expr, ...]:
    """Return the totals of xy, x^2, y^2 and 1 for signs packed as planes of bits: positive, not 0, and not missing."""
    x_untied, y_untied, x_known, y_known = (node(side, tag=plane) for plane in (1, 1 + ties) for side in "xy")
    differ = apply("bit_xor", X, Y)
    if not (ties or gaps):
        return WHOLE - 2 * _count(differ), WHOLE, WHOLE, WHOLE
    untied = _common(x_untied, y_untied)
    agreement = _count(untied) - 2 * _count(_common(differ, untied))
    if not gaps:
        return agreement, _count(x_untied), _count(y_untied), WHOLE
    if not ties:
        return agreement, _count(untied), _count(untied), _count(untied)
    known = _common(x_known, y_known)
    return agreement, _count(_common(x_untied, y_known)), _count(_common(x_known, y_untied)), _count(known)


def hoisted(formula: Expr, stats: list[Expr]) -> Expr:
    """Replace each reduction over one row by a leaf that reads it, and add it to `stats` as a formula of X."""

    def rule(expr: Expr) -> Expr | None:
        if expr.op not in REDUCTIONS or {"x", "y"} <= expr.reads:
            return None
        own = for_x(expr)
        if not any(own is known for known in stats):
            stats.append(own)
        return node("y_stats" if "y" in expr.reads else "x_stats", tag=[own is known for known in stats].index(True))

    return rewrite(formula, rule)


def ranked_by(distance: Expr) -> tuple[Expr, Callable[[Expr], Expr]]:
    """Return a cheaper formula that orders pairs as the distance does, and the map from a distance to it."""
    constant = next((arg.tag for arg in distance.args if arg.op == "constant"), 0)
    undo: Callable[[Expr], Expr]
    if distance.op == "sqrt":
        undo = lambda value: value * value  # noqa: E731
    elif distance.op == "pow":
        undo = lambda value: value ** (1 / constant)  # noqa: E731
    elif distance.op == "archav":
        # A limit need only be high enough. Up to its fifth power, the series of the sine is never below the sine.
        undo = lambda value: (value * (0.5 + value**2 * (value**2 / 3840 - 1 / 48))) ** 2  # noqa: E731
    elif distance.op == "mul" and constant > 0:
        undo = lambda value: value / constant  # noqa: E731
    elif distance.op == "min" and constant > 0:
        undo = lambda value: where(value < constant, value, inf)  # noqa: E731
    else:
        return distance, lambda value: value
    key, undo_rest = ranked_by(next(arg for arg in distance.args if arg.op != "constant"))
    return key, lambda value: undo_rest(undo(value))
