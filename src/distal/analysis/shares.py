"""Each column's share of the distance."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from distal import tuning
from distal.analysis.sampling import lenient, sample_pairs, sample_rows
from distal.engine.source import Floats, Source
from distal.engine.sweep import progress
from distal.errors import DistalError
from distal.formulas.measure import Measure

#: Terms (pairs times columns) spent on screening a fit for a dominant column, on confirming one, and on `explain`.
_SCREEN_TERMS, _CONFIRM_TERMS, _EXPLAIN_TERMS = 4000, 50_000, 10_000_000
#: Leave-one-out shares take a pass over the table for each column. `fit` computes them only for narrow tables, and
#: `explain` avoids them for wide ones where it can.
_NARROW_COLUMNS, _WIDE_COLUMNS = 16, 500


def explain(source: Source, columns: Sequence[Any]) -> "pd.Series[float]":
    """Return each column's share of the distance. The name and `attrs["note"]` say how it was computed."""
    if not len(columns):
        raise DistalError("a precomputed matrix has no columns to explain. Fit the table that it came from.")
    if source.measure.takes_series:
        raise DistalError(f"{source.measure.name} matches steps from different columns, so no column has a share.")
    if len(source) < 2:
        raise DistalError("one row has no distances to explain. Give at least two rows.")
    additive = _is_additive(source, len(columns))
    shares, pairs = _shares(source, len(columns), _EXPLAIN_TERMS, additive)
    sampled = pairs < len(source) * (len(source) - 1) // 2
    name = ("share" if additive else "leave-one-out share") + (" (sampled)" if sampled else "")
    series = pd.Series(shares, index=pd.Index(columns, name="column"), name=name)
    how = (
        "Each column's terms, as a share of all the terms that the measure sums"
        if additive
        else "How far the distances move when a column is left out, as a share of all such moves"
    )
    series.attrs = {
        "method": "additive" if additive else "leave-one-out",
        "sampled": sampled,
        "note": f"{how}, over {'a sample of' if sampled else 'all'} {pairs:,} pairs of rows.",
    }
    return series


def has_shares(measure: Measure) -> bool:
    """Tell whether the columns' shares may be worked out unasked.

    A series has none. A function may pick columns by position, and would then fail, or read past the end of a row,
    once one is left out.
    """
    return not measure.takes_series and measure.function is None


def dominant(source: Source, columns: Sequence[Any]) -> tuple[Any, float] | None:
    """Return the column that supplies most of the distance, and its share, if there is one.

    Its share must exceed a half, and also four times the mean of the others, since one of two columns always has half.
    Leave-one-out shares exaggerate the largest column, which hides changes in the rest, so they need nine times.
    """
    width = len(columns)
    if width < 2 or len(source) < 3 or not has_shares(source.measure):
        return None
    additive = _is_additive(source, width)
    if not additive and width > _NARROW_COLUMNS:
        return None
    lead = 4 if additive else 9
    bar = max(0.5, lead / (lead + width - 1))
    # Each pair has a fixed cost of several terms, so a narrow table gets a smaller budget.
    counted_width = max(width, _NARROW_COLUMNS) if additive else width
    screen, confirm = (budget * width // counted_width for budget in (_SCREEN_TERMS, _CONFIRM_TERMS))
    if _shares(source, width, screen, additive)[0].max() < 0.8 * bar:
        return None
    shares = _shares(source, width, confirm, additive)[0]
    return (columns[int(shares.argmax())], float(shares.max())) if shares.max() > bar else None


def _is_additive(source: Source, width: int) -> bool:
    """Tell whether each column has a term of its own.

    Mahalanobis's terms mix the columns. So do a correlation's, through each row's mean and length, but among very many
    columns no single one changes those much.
    """
    if source.measure.mixes_columns or (source.measure.is_correlation and width <= _WIDE_COLUMNS):
        return False
    return source.terms(*np.empty((2, 0), np.intp)) is not None


def _shares(source: Source, width: int, budget: int, additive: bool) -> tuple[Floats, int]:
    """Return the shares, and the number of pairs behind them. Where all rows are equal, so are the shares."""
    totals, pairs = (_summed_terms if additive else _leave_one_out)(lenient(source), width, budget)
    return (totals / totals.sum() if totals.any() else np.full(width, 1 / width)), pairs


def _summed_terms(source: Source, width: int, budget: int) -> tuple[Floats, int]:
    first, second = sample_pairs(len(source), max(8, budget // width))
    totals, step = np.zeros(width), max(1, tuning.SHARE_TERMS_HELD // width)
    # `terms` scales by the farthest pair that it is given. Adding the same one to every call keeps them on one scale.
    farthest = np.nan_to_num(source.paired(first, second)).argmax() if len(first) > step else 0
    for start in range(0, len(first), step):
        chosen = np.append(np.arange(start, min(start + step, len(first))), farthest)
        totals += np.asarray(source.terms(first[chosen], second[chosen]))[:-1].sum(axis=0)
    return totals, len(first)


def _leave_one_out(source: Source, width: int, budget: int) -> tuple[Floats, int]:
    """Return the total change in the distances that leaving out each column makes."""
    rows = source.take(sample_rows(len(source), max(20, int((20 * budget) ** 0.5 / width))))
    whole = rows.condensed()
    if width == 1:
        return np.ones(1), len(whole)
    moves = np.zeros(width)
    with progress(source.options, "Leaving out each column", width) as advance:
        for column in range(width):
            moves[column] = np.nansum(abs(rows.without(column).condensed() - whole), dtype=np.float64)
            advance(1)
    return moves, len(whole)
