"""What a fit says unasked: which rows have many gaps, and whether one column decides the distance."""

from typing import Any

import numpy as np

from distal.engine.source import MAX_MISSING_FOR_CENTRE, MAX_MISSING_FOR_NEIGHBOUR, Source
from distal.errors import named, option, warn
from distal.formulas.measure import Measure
from distal.tables.bits import Bits
from distal.tables.recipe import Recipe
from distal.tables.table import LISTED

#: Past this many columns, fewer rows are looked at, and none of a sparse matrix, which would have to be filled in.
_WIDE_COLUMNS = 500
_BARS = (
    (MAX_MISSING_FOR_CENTRE, "a quarter", "medoid, centre or pick"),
    (MAX_MISSING_FOR_NEIGHBOUR, "half", "other row's neighbour"),
)


def gap_notes(source: Source) -> list[str]:
    """Say how gaps are treated, and list the rows that have too many to stand for others."""
    lacking = source.lacking()
    if not lacking.any():
        return []
    notes = [
        f"With gaps in {np.count_nonzero(lacking):,} of {len(lacking):,} rows, each pair is compared on the columns "
        f"that both have: {option('missing', 'pairwise')}."
    ]
    for limit, share, role in _BARS:
        if len(barred := np.delete(np.arange(len(lacking)), source.candidates(limit))):
            rows = named("row", barred, source.labels, LISTED)
            notes.append(f"No {role}, for lack of over {share} of the columns: {rows}.")
    return notes


def _has_even_variances(values: Any, measure: Measure, weights: Any) -> bool:
    """Tell at a glance that no column's variance stands out, under a measure where variance decides."""
    width = values.shape[1]
    if not isinstance(values, np.ndarray):
        return bool(width > _WIDE_COLUMNS)
    if measure.family not in ("norm", "correlation") or measure.learn or weights is not None:
        return False
    # Up to squares, a column's share is at most about that of its variance. Higher powers magnify a lead.
    bar = 0.3 if (measure.p or 2) <= 2 and width <= _WIDE_COLUMNS else min(0.1, 16 / width)
    with np.errstate(all="ignore"):
        variances = values[:: max(1, len(values) // (200 if width <= _WIDE_COLUMNS else 16))].var(axis=0)
        return bool(0 < variances.max() / variances.sum() < max(2 / (width + 1), bar))


def dominance_notes(source: Source, recipe: Recipe, values: Any) -> list[str]:
    """Warn of a column that supplies most of the distance, and return the warning as a note."""
    if (
        isinstance(values, Bits)
        or source.measure.domain == "binary"
        or _has_even_variances(values, source.measure, recipe.weights)
    ):
        return []
    from distal.analysis.shares import dominant

    if not (found := dominant(source, recipe.names)):
        return []
    if recipe.mixed or any(step.name in ("zscore", "zscore_sample", "range") for step in recipe.steps):
        fix = f"Give it a lower weight in {option('weights')}"
    else:
        fix = f"Use {option('scale', 'zscore' if source.measure.domain == 'any' else 'range')}"
    note = f"Column {found[0]!r} supplies {found[1]:.1%} of the distance. {fix} to give the others a say."
    warn(note)
    return [note]
