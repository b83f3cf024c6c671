"""What a tile computes, and the choice of that for a measure and a kind of rows."""

from functools import lru_cache, reduce
from math import inf, nan
from operator import or_
from typing import NamedTuple

import numpy as np

from distal.formulas.correlation import unit
from distal.formulas.expression import ONE, Expr, X, Y, apply, as_expr, evaluate, node
from distal.formulas.measure import Measure
from distal.formulas.operations import sqrt, total, where
from distal.pairwise import variants
from distal.pairwise.emit import fraction, reductions
from distal.pairwise.variants import EXPANSIONS, FLOOR, MIN_OVERLAP, PRESENT, TOLERANCE, hoisted, weigh

#: A value for each column that is taken off both rows.
CENTRE = node("centre")


class Plan(NamedTuple):
    """A distance as a tile computes it: in one pass over prepared rows, with doubtful pairs redone."""

    #: Bytes in a value.
    size: int
    #: A formula of sums over the pair, and of the rows' own `stats`.
    distance: Expr
    #: Where `distance` may be inexact, and the formula of the rows as given that is worked out in float64 there.
    suspect: Expr | None = None
    careful: Expr | None = None
    #: Bytes in a value of the rows as given.
    given_size: int = 8
    #: How a row is prepared, and the totals that need no other row. Both are formulas of the row as given.
    prepare: Expr = X
    stats: tuple[Expr, ...] = ()
    #: A prepared row is this many runs of columns, one after another.
    planes: int = 1
    shared_division: bool = False
    #: A built-in measure's denominators are of the first degree and never negative. So a few can be multiplied, and a
    #: limit can be tested without dividing.
    builtin: bool = False

    def sums(self) -> tuple[Expr, ...]:
        """Return the sums that a tile keeps for each pair."""
        return tuple(reductions(self.distance, *([] if self.suspect is None else [self.suspect])))


class Kind(NamedTuple):
    """What a plan for dense rows depends on."""

    size: int
    #: Whether the rows were computed from the user's, as ranks are. They are then given in float64.
    rounded: bool = False
    weighted: bool = False
    gaps: bool = False
    #: "safe": no sum can overflow or underflow. "wide": one may, and the result shows it. "extreme": it might not.
    #: "unseen": the rows of a correlation are to be read only once, so they are not scanned, nor transformed.
    range: str = "safe"
    #: "differences", or the cheaper form of `variants.EXPANSIONS`, on rows as they are ("expanded") or "centred".
    form: str = "differences"


#: Of the rows' squared lengths, the share under which a squared distance shows the rounding of its rows.
_ROUNDING = {4: 1e-5, 8: 1e-10}


def pair_sums(measure: Measure) -> list[Expr]:
    """Return the sums that the distance uses and that take both rows."""
    used = reductions(variants.separated(measure.finished(measure.traced.sums)))
    return [value for value in used if {"x", "y"} <= value.reads]


@lru_cache(256)
def forms(measure: Measure) -> tuple[str, ...]:
    """Return the forms that complete rows without weights may take, fastest first."""
    if measure.expanded:
        return "expanded", "differences"
    if not all(value in EXPANSIONS for value in pair_sums(measure)):
        return ("differences",)
    every_sum = reductions(measure.finished(measure.traced.sums))
    shiftable = all(value in EXPANSIONS and value is not total((X + Y) ** 2) for value in every_sum)
    return ("expanded", *["centred"] * shiftable, "differences")


@lru_cache(512)
def dense_plan(measure: Measure, rows: Kind) -> Plan:
    """Return the plan for rows of floats."""
    traced, present = measure.traced, PRESENT if rows.gaps else None
    careful = weigh(variants.careful(measure, rows.gaps, rows.range != "safe"), rows.weighted, present)
    transformed, given_size = traced.transform is not X, 8 if rows.rounded else rows.size
    redo_transform = rows.gaps and measure.normalises
    if rows.range == "extreme" or (redo_transform and not measure.pairwise_complete):
        return Plan(rows.size, as_expr(nan), ONE, careful, given_size)

    if rows.range == "unseen" and measure.pairwise_complete:
        sums, inexact = measure.pairwise_complete(X, Y, TOLERANCE)
        large = ~(total(X * X) * total(Y * Y) < 1e30)
        return Plan(rows.size, weigh(measure.finished(sums), False), weigh(inexact | large, False), careful, given_size)

    sums, doubts = traced.sums, []
    if redo_transform and measure.pairwise_complete:
        sums, inexact = measure.pairwise_complete(X, Y, TOLERANCE)
        doubts.append(inexact)
    elif measure.builtin and measure.extensive and (transformed or rows.rounded):
        # Rows that were rounded after their transform, and are not of unit length.
        if measure.p == 1:
            doubts.append(sums[0] < _ROUNDING[rows.size] ** 0.5 * (total(abs(X)) + total(abs(Y))))
        else:
            doubts.append(sums[0] < _ROUNDING[rows.size] * (total(X * X) + total(Y * Y)))
    if rows.form != "differences":
        expansions = {sums[0]: measure.expanded(X, Y)} if measure.expanded else EXPANSIONS
        doubts += [expansions[value][0] < TOLERANCE * expansions[value][1] for value in pair_sums(measure)]
        sums = tuple(expansions[value][0] if value in expansions else value for value in sums)
    if measure.builtin and rows.range == "safe":
        sums = tuple(variants.unguarded(value, rows.size) for value in sums)
    distance = measure.finished(variants.over_gaps(measure, sums) if rows.gaps else sums)

    used = reductions(distance)
    shared_division = rows.size == 8 and rows.range == "safe" and not rows.gaps
    shared_division &= any(fraction(value.args[0])[1] is not ONE for value in used)
    if rows.range == "wide":
        doubts.append(distance == inf)  # a sum that was scaled up over gaps
    if rows.range == "wide" or shared_division:
        doubts += [~((abs(value) >= FLOOR) & (abs(value) < inf)) for value in used if value is not variants.SHARED]

    stats: list[Expr] = []

    def lowered(formula: Expr) -> Expr:
        if rows.gaps:
            return weigh(formula, rows.weighted, PRESENT)
        return hoisted(weigh(variants.separated(formula), rows.weighted), stats)

    distance, suspect = lowered(distance), lowered(reduce(or_, doubts)) if doubts else None
    prepare = weigh(traced.transform, rows.weighted, apply("present", X, X) if rows.gaps else None)
    if rows.form == "centred":
        prepare -= CENTRE
    own = tuple(variants.on_transformed(stat, prepare) for stat in stats)
    return Plan(
        rows.size,
        distance,
        suspect,
        careful if doubts else None,
        given_size,
        prepare,
        own,
        1,
        shared_division,
        measure.builtin,
    )


@lru_cache(256)
def bit_plan(measure: Measure, size: int) -> Plan:
    """Return the plan for rows of packed bits."""
    stats: list[Expr] = []
    whole = variants.on_transformed(measure.finished(measure.traced.sums), measure.traced.transform)
    return Plan(size, hoisted(variants.on_bits(whole), stats), stats=tuple(stats), builtin=measure.builtin)


@lru_cache(256)
def code_plan(measure: Measure, size: int, depth: int, gaps: bool, overlap_in_doubt: bool) -> Plan:
    """Return the plan for codes of `depth` bits, packed as planes. Shared columns are counted only where needed."""
    distance, shared = variants.on_codes(measure.finished(measure.traced.sums), depth, gaps)
    if overlap_in_doubt:
        distance = where(shared < MIN_OVERLAP, nan, distance)
    return Plan(size, distance, planes=depth + gaps)


@lru_cache(256)
def sign_plan(measure: Measure, size: int, ties: bool, gaps: bool) -> Plan:
    """Return the plan for the signs of each row's pairs of columns, packed as bits."""
    stats: list[Expr] = []
    sums = variants.sign_sums(ties, gaps)
    distance = measure.finished(sums)
    if gaps:
        distance = where(sums[-1] < MIN_OVERLAP * (MIN_OVERLAP - 1) / 2, nan, distance)
    return Plan(size, hoisted(distance, stats), stats=tuple(stats), planes=1 + ties + gaps)


@lru_cache(256)
def sparse_plan(measure: Measure, weighted: bool) -> Plan | None:
    """Return the plan for sparse rows in float64, if the measure follows from their own totals and shared columns."""
    traced, doubts = measure.traced, []
    sums, prepare = traced.sums, traced.transform
    if measure.combine != "sum" or measure.sees != "values" or measure.learn:
        return None
    probe = evaluate(
        prepare, {X: np.array([0.0, 1.0, 3.0])}, lambda op, v: np.max(v) if op == "largest" else np.sum(v * np.ones(3))
    )
    if probe[0] != 0:
        if not measure.pairwise_complete:
            return None
        # Centring would fill the row in, so it is left to the sums, as it is over gaps.
        (sums, inexact), prepare = measure.pairwise_complete(X, Y, TOLERANCE), unit(X)
        doubts.append(variants.on_sparse(inexact)[0])
    distance, cancelled = variants.on_sparse(variants.separated(measure.finished(sums)))
    if weighted or not measure.counts_matches:  # counts are exact
        doubts += cancelled
    stats: list[Expr] = []
    suspect = hoisted(weigh(reduce(or_, doubts), weighted), stats) if doubts else None
    return Plan(
        8, hoisted(weigh(distance, weighted), stats), suspect, prepare=weigh(prepare, weighted), stats=tuple(stats)
    )


@lru_cache(16)
def spread_plan(squared: Plan) -> Plan:
    """Turn a plan for squared distances between means into one for the root mean square between their clusters.

    The rows' last stat is minus their clusters' variance. As in `ward_plan`, a larger stat gives a smaller distance.
    """
    spreads = node("x_stats", tag=len(squared.stats)) + node("y_stats", tag=len(squared.stats))
    careful = None if squared.careful is None else sqrt(squared.careful - spreads)
    return squared._replace(distance=sqrt(squared.distance - spreads), careful=careful)


@lru_cache(16)
def ward_plan(squared: Plan) -> Plan:
    """Turn a plan for squared distances into Ward's. The rows' last stat is half the inverse of their sizes."""
    x_share, y_share = (node(side, tag=len(squared.stats)) for side in ("x_stats", "y_stats"))
    careful = None if squared.careful is None else sqrt(squared.careful / (x_share + y_share))
    return squared._replace(distance=sqrt(squared.distance / (x_share + y_share)), careful=careful)
