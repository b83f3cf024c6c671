"""Rows measured as floats, by the register tile of their formula."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import nan
from typing import Any

import numpy as np

from distal import tuning
from distal.compiler.lock import building
from distal.engine import matrices
from distal.engine.formula_tiles import FormulaTiles, Operand, Side, prepare
from distal.engine.rows.held import ALL, HeldRows, Index
from distal.engine.source import Floats, Positions
from distal.engine.tiles import Arguments, Listed, Tiles
from distal.pairwise import emit
from distal.pairwise import plan as plans
from distal.pairwise.plan import Plan


def dense_tiles(x: HeldRows, y: HeldRows) -> Tiles:
    """The route that takes any formula on any rows."""
    if y.fitted.learned and y.fitted.learned.recode_differences:
        return repaired(x, y, partial(_by_differences, x, y), 0.1 * y.fitted.n_columns)
    return by_floats(x, y, x.facts.gaps or y.facts.gaps)


def repaired(x: HeldRows, y: HeldRows, listed: Listed, cost: float) -> Tiles:
    """Measure rows as complete floats, and leave to `listed` the pairs that come out as NaN or inexact."""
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


def _by_differences(x: HeldRows, y: HeldRows, first: Positions, second: Positions) -> Floats:
    """Return Euclidean distances for a recoding that is linear, from the rows' own differences."""
    learned, weights = y.fitted.learned, y.fitted.weights
    assert learned
    assert learned.recode_differences
    with np.errstate(all="ignore"):
        halves = learned.recode_differences(x.dense(first).astype(float) / 2 - y.dense(second).astype(float) / 2)
        return np.asarray(2 * np.hypot.reduce(np.abs(halves) * (1 if weights is None else np.sqrt(weights)), axis=1))


def prepared_side(rows: HeldRows, key: Any, row_bytes: int, make: Callable[[Index], Operand]) -> Side:
    """Prepare rows once, unless that would take far more memory than they do."""
    if len(rows) * row_bytes > tuning.PREPARED_BYTES:
        return Side(len(rows), None, make)
    return Side(len(rows), rows.remembered(key, lambda: make(ALL)))


def float_kind(x: HeldRows, y: HeldRows, gaps: bool) -> tuple[plans.Kind, float]:
    """Return what the plan for these rows as floats depends on, and the least sum that has not underflowed."""
    fitted = y.fitted
    size = fitted.dtype.itemsize
    span, floor = fitted.range(y.seen_facts if x is y else x.seen_facts.joined(y.seen_facts), size)
    plain = span == "safe" and not gaps
    if plain and fitted.sample is not None:
        _choose_form(y)
    form = fitted.form if plain else "differences"
    return plans.Kind(size, fitted.rounds_rows, fitted.weights is not None, gaps, span, form), floor


def float_plan(x: HeldRows, y: HeldRows, gaps: bool) -> tuple[Plan, dict[str, float]]:
    """Return the plan for measuring these rows as floats, and its constants."""
    kind, floor = float_kind(x, y, gaps)
    return plans.dense_plan(y.measure.unlearned, kind), y.fitted.constants(floor)


def cluster_plan(rows: HeldRows, squared: Plan) -> Plan:
    """Turn a plan for squared distances into one for the clusters that rows with `sizes` stand for."""
    return plans.spread_plan(squared) if rows.fitted.sized_by_variance else plans.ward_plan(squared)


def by_floats(x: HeldRows, y: HeldRows, gaps: bool, redo: bool = True) -> Tiles:
    """Return tiles over the rows as floats. Without `redo`, an inexact pair is NaN."""
    (plan, constants), n_columns = float_plan(x, y, gaps), y.fitted.n_columns
    if y.sizes is not None:
        plan = cluster_plan(y, plan)
    if not redo:
        plan = plan._replace(careful=None)

    def side(rows: HeldRows) -> Side:
        def make(index: Index) -> Operand:
            operand = prepare(rows.seen(index), plan, constants, y.options, spare=rows.sizes is not None)
            if rows.sizes is not None and operand.stats is not None:
                operand.stats[-1, : len(rows)] = -rows.sizes if y.fitted.sized_by_variance else 0.5 / rows.sizes
            return operand

        return prepared_side(rows, plan, 0 if isinstance(rows.values, np.ndarray) else 2 * n_columns * plan.size, make)

    return FormulaTiles(plan, side(x), side(y), n_columns, constants, y.options)


def _affordable_repairs(rows: HeldRows) -> float:
    """Return the share of pairs that may be redone before that costs what the cheaper form saves."""
    kind = float_kind(rows, rows, False)[0]
    plan, plain = (plans.dense_plan(rows.measure.unlearned, each) for each in (kind, kind._replace(form="differences")))
    saved = max(1, emit.cost(*plain.sums()) - emit.cost(*plan.sums()))
    care = 1 if plan.careful is None else emit.cost(plan.careful)
    return min(tuning.REDONE_SHARE, rows.fitted.n_columns / 4000, 0.2 * saved / care)


def _choose_form(rows: HeldRows) -> None:
    """Take the cheapest form of the sums under which few pairs of the fitted rows would have to be redone."""
    with building:
        if (sample := rows.fitted.sample) is None:
            return
        trial = replace(rows.fitted, sample=None)
        sample = rows.like(sample, trial).with_options(replace(rows.options, undefined=nan, progress=False, threads=1))
        pairs = len(sample) * (len(sample) - 1) // 2
        for form in plans.forms(trial.measure.unlearned):
            if form == "centred":
                # A value from the column itself, so that whole numbers stay whole and ties stay ties.
                trial.form = "differences"
                prepared = prepare(sample.seen(ALL), *float_plan(sample, sample, False), sample.options).prepared
                trial.centre = np.nan_to_num(np.sort(prepared, axis=0)[len(sample) // 2].astype(float))
            trial.form = form
            if form != "differences":
                tiles = by_floats(sample, sample, False)
                matrices.condensed(tiles, np.empty(pairs, trial.dtype))
                if not tiles.redone or tiles.redone <= pairs * _affordable_repairs(sample):
                    break
        rows.fitted.form, rows.fitted.centre, rows.fitted.sample = trial.form, trial.centre, None
