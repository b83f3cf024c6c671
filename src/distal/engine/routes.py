"""The choice of how two sets of rows are measured: as floats, bits, signs, ranks, sparse rows, or by a function."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from math import nan
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from distal.engine import kendall, matrices, ranks
from distal.engine.formula_tiles import HELD_BYTES, FormulaTiles, Operand, Side, prepare
from distal.engine.source import Floats, Positions
from distal.engine.tiles import Arguments, FilledTiles, Listed, Tiles
from distal.errors import DistalError
from distal.formulas.expression import building
from distal.kernels import emit
from distal.kernels import plan as plans
from distal.kernels.plan import Plan
from distal.tables.bits import Bits
from distal.tables.table import is_sparse

if TYPE_CHECKING:
    from distal.engine.rows import Rows

Index = slice | Positions
ALL = slice(None)

#: Past this many columns, counting a pair's swaps in a tree beats counting its signs as bits.
_SIGN_COLUMNS = 6000


def tiles_for(x: "Rows", y: "Rows") -> Tiles:
    """Return the distances from the rows of x to those of y, under y's options."""
    fitted, gaps = y.fitted, x.facts.gaps or y.facts.gaps
    measure, listed = fitted.measure, partial(FilledTiles, (len(x), len(y)), fitted.dtype, y.options)
    if fitted.min_overlap > fitted.n_columns:
        return listed(1, lambda first, _: np.full(len(first), nan))
    if measure.function:
        return listed(20_000, partial(_by_function, x, y), serial=True)
    if measure.sees == "signs" and fitted.weights is None and fitted.n_columns <= _SIGN_COLUMNS:
        return _by_signs(x, y, gaps)
    if measure.sees == "signs" or (measure.sees == "ranks" and gaps):
        return _by_ranking_afresh(x, y)
    if x.as_bits is not None and y.as_bits is not None:
        return _by_bits(x, y)
    if is_sparse(x.values) and is_sparse(y.values) and not gaps and measure.sees == "values" and not fitted.learned:
        from distal.engine.sparse import sparse_tiles

        if tiles := sparse_tiles(x, y):
            return tiles
    if fitted.learned and fitted.learned.recode_differences:
        return _mended(x, y, partial(_by_differences, x, y), 0.1 * fitted.n_columns)
    return by_floats(x, y, gaps)


def _mended(x: "Rows", y: "Rows", listed: Listed, cost: float) -> Tiles:
    """Measure rows as complete floats, and leave to `listed` the pairs that come out as NaN or in doubt."""
    tiles = by_floats(x, y.with_undefined(nan), gaps=False, redo=False)

    def write(arguments: Arguments, rows: range, columns: range) -> bool:
        tiles.feed(matrices.STORES[y.dtype.itemsize], arguments, rows, columns, arguments["pairs"])
        return bool(tiles.undefined)

    def either(first: Positions, second: Positions) -> Floats:
        distances = tiles.paired(first, second)
        if (left := np.isnan(distances)).any():
            with np.errstate(over="ignore"):
                distances[left] = listed(first[left], second[left])
        return distances

    return matrices.WrittenTiles((len(x), len(y)), y.dtype, y.options, cost, either, write)


def _by_differences(x: "Rows", y: "Rows", first: Positions, second: Positions) -> Floats:
    """Return Euclidean distances for a recoding that is linear, from the rows' own differences."""
    learned, weights = y.fitted.learned, y.fitted.weights
    assert learned
    assert learned.recode_differences
    with np.errstate(all="ignore"):
        halves = learned.recode_differences(x.dense(first).astype(float) / 2 - y.dense(second).astype(float) / 2)
        return np.asarray(2 * np.hypot.reduce(np.abs(halves) * (1 if weights is None else np.sqrt(weights)), axis=1))


def _side(rows: "Rows", key: Any, row_bytes: int, make: Callable[[Index], Operand]) -> Side:
    """Prepare rows once, unless that would take far more memory than they do."""
    if len(rows) * row_bytes > HELD_BYTES:
        return Side(len(rows), None, make)
    return Side(len(rows), rows.remembered(key, lambda: make(ALL)))


def float_kind(x: "Rows", y: "Rows", gaps: bool) -> tuple[plans.Kind, float]:
    """Return what the plan for these rows as floats depends on, and the least sound sum."""
    fitted = y.fitted
    size = fitted.dtype.itemsize
    span, floor = fitted.range(y.seen_facts if x is y else x.seen_facts.joined(y.seen_facts), size)
    plain = span == "safe" and not gaps
    if plain and fitted.sample is not None:
        _choose_form(y)
    form = fitted.form if plain else "differences"
    return plans.Kind(size, fitted.rounds_rows, fitted.weights is not None, gaps, span, form), floor


def float_plan(x: "Rows", y: "Rows", gaps: bool) -> tuple[Plan, dict[str, float]]:
    """Return the plan for measuring these rows as floats, and its constants."""
    kind, floor = float_kind(x, y, gaps)
    return plans.dense_plan(y.measure.unlearned, kind), y.fitted.constants(floor)


def by_floats(x: "Rows", y: "Rows", gaps: bool, redo: bool = True) -> Tiles:
    """Return tiles over the rows as floats. Without `redo`, a pair in doubt is NaN."""
    (plan, constants), n_columns = float_plan(x, y, gaps), y.fitted.n_columns
    if y.sizes is not None:
        plan = plans.ward_plan(plan)
    if not redo:
        plan = plan._replace(careful=None)

    def side(rows: "Rows") -> Side:
        def make(index: Index) -> Operand:
            operand = prepare(rows.seen(index), plan, constants, y.options, spare=rows.sizes is not None)
            if rows.sizes is not None and operand.stats is not None:
                operand.stats[-1, : len(rows)] = 0.5 / rows.sizes
            return operand

        return _side(rows, plan, 0 if isinstance(rows.values, np.ndarray) else 2 * n_columns * plan.size, make)

    return FormulaTiles(plan, side(x), side(y), n_columns, constants, y.options)


def _bearable(rows: "Rows") -> float:
    """Return the share of pairs that may be redone before that takes what the rows' form saves."""
    kind = float_kind(rows, rows, False)[0]
    plan, plain = (plans.dense_plan(rows.measure, each) for each in (kind, kind._replace(form="differences")))
    saved = max(1, emit.cost(*plain.sums()) - emit.cost(*plan.sums()))
    care = 1 if plan.careful is None else emit.cost(plan.careful)
    return min(0.04, rows.fitted.n_columns / 4000, 0.2 * saved / care)


def _choose_form(rows: "Rows") -> None:
    """Take the cheapest form of the sums under which few pairs of the fitted rows would have to be redone."""
    with building:
        if (sample := rows.fitted.sample) is None:
            return
        trial = replace(rows.fitted, sample=None)
        sample = rows.like(sample, trial).with_options(replace(rows.options, undefined=nan, progress=False, threads=1))
        pairs = len(sample) * (len(sample) - 1) // 2
        for form in plans.forms(trial.measure):
            if form == "centred":
                # A value from the column itself, so that whole numbers stay whole and ties stay ties.
                trial.form = "differences"
                prepared = prepare(sample.seen(ALL), *float_plan(sample, sample, False), sample.options).prepared
                trial.centre = np.nan_to_num(np.sort(prepared, axis=0)[len(sample) // 2].astype(float))
            trial.form = form
            if form != "differences":
                tiles = by_floats(sample, sample, False)
                matrices.condensed(tiles, np.empty(pairs, trial.dtype))
                if not tiles.redone or tiles.redone <= pairs * _bearable(sample):
                    break
        rows.fitted.form, rows.fitted.centre, rows.fitted.sample = trial.form, trial.centre, None


def _words(packed: NDArray[np.uint8], size: int) -> NDArray[Any]:
    spare = -packed.shape[1] % size
    return np.ascontiguousarray(np.pad(packed, ((0, 0), (0, spare))) if spare else packed).view(f"u{size}")


def _by_bits(x: "Rows", y: "Rows") -> Tiles:
    plan, constants = plans.bit_plan(y.measure, y.dtype.itemsize), y.fitted.constants()

    def side(rows: "Rows") -> Side:
        bits: Bits = rows.as_bits  # type: ignore[assignment]
        return _side(rows, plan, 0, lambda _: prepare(_words(bits.packed, plan.size), plan, constants, y.options))

    return FormulaTiles(plan, side(x), side(y), -(-y.fitted.n_columns // (8 * plan.size)), constants, y.options)


def _by_signs(x: "Rows", y: "Rows", gaps: bool) -> Tiles:
    n_columns, size = y.fitted.n_columns, y.dtype.itemsize
    ties = any(rows.remembered("ties", lambda rows=rows: _has_ties(rows)) for rows in (x, y))  # type: ignore[misc]
    plan, words = plans.sign_plan(y.measure, size, ties, gaps), kendall.plane_words(n_columns, size)
    constants = {**y.fitted.constants(), "whole": n_columns * (n_columns - 1) / 2}

    def make(rows: "Rows", index: Index) -> Operand:
        return prepare(kendall.signs(rows.seen(index), ties, gaps, size, y.options), plan, constants, y.options)

    sides = (_side(rows, plan, plan.planes * words * size, partial(make, rows)) for rows in (x, y))
    return FormulaTiles(plan, *sides, words, constants, y.options)  # type: ignore[call-arg,arg-type]


def _has_ties(rows: "Rows") -> bool:
    return not isinstance(rows.values, np.ndarray) or ranks.has_ties(rows.values)


def _by_ranking_afresh(x: "Rows", y: "Rows") -> Tiles:
    fitted, signs = y.fitted, y.measure.sees == "signs"

    def whole(rows: "Rows") -> ranks.Ordered:
        return rows.remembered("order", lambda: ranks.Ordered.of(rows.dense(ALL), fitted.weights, y.options))

    def ordered(rows: "Rows", positions: Positions) -> tuple[ranks.Ordered, Positions]:
        if isinstance(rows.values, np.ndarray):
            return whole(rows), positions
        distinct, places = np.unique(positions, return_inverse=True)
        return ranks.Ordered.of(rows.dense(distinct), fitted.weights, y.options), places

    def listed(first: Positions, second: Positions) -> Floats:
        (xs, first), (ys, second) = ordered(x, first), ordered(y, second)
        return (kendall.by_swaps if signs else ranks.by_pairs)(fitted, xs, ys, first, second)

    job = (len(x), len(y)), fitted.dtype, y.options
    # Complete pairs keep the tile, where nearly all are. A gap makes NaN there.
    if not signs and sum((rows.lacking() > 0).sum() / max(1, len(rows)) for rows in (x, y)) < 0.1:
        return _mended(x, y, listed, 0.3 * fitted.n_columns)
    if signs or not all(isinstance(rows.values, np.ndarray) for rows in (x, y)):
        return FilledTiles(*job, fitted.n_columns * (50 if signs else 3), listed)
    panels = (rows.remembered("panels", whole(rows).panels) for rows in (x, y))
    write = ranks.by_blocks(fitted, whole(x), whole(y), *panels)
    return matrices.WrittenTiles(*job, 0.4 * fitted.n_columns, listed, write, mend=False)


def _by_function(x: "Rows", y: "Rows", first: Positions, second: Positions) -> Floats:
    fitted, measure, weights = y.fitted, y.measure, y.fitted.weights
    assert measure.function
    function = partial(measure.function, **(dict(measure.params) | ({} if weights is None else {"w": weights})))

    def on_shared(u: Floats, v: Floats) -> Any:
        if np.count_nonzero(shared := ~(np.isnan(u) | np.isnan(v))) < fitted.min_overlap:
            return nan
        return function(u[shared], v[shared], **({} if weights is None else {"w": weights[shared]}))

    def listed(rows: "Rows", positions: Positions) -> Iterator[Floats]:
        distinct, places = np.unique(positions, return_inverse=True)
        # These are copies, so the function cannot change the caller's rows.
        return map(list(rows.dense(distinct)).__getitem__, places.tolist())

    found = map(on_shared if x.facts.gaps or y.facts.gaps else function, listed(x, first), listed(y, second))
    return np.array([each if isinstance(each, float) else _as_number(each, measure.name) for each in found], float)


def _as_number(distance: Any, name: str) -> Any:
    if np.size(distance) != 1 or np.asarray(distance).dtype.kind not in "biuf":
        raise DistalError(f"the function {name} returned {distance!r}. Return one number for two rows.")
    return np.asarray(distance).item()
