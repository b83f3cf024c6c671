"""The notes that every fit may add: which rows have many gaps, and whether one column decides the distance."""

from typing import Any

import numpy as np

from distal.engine.source import MAX_MISSING_FOR_CENTRE, MAX_MISSING_FOR_NEIGHBOUR, Source
from distal.errors import caution, named, option, warns_of_cautions
from distal.formulas.measure import Measure
from distal.formulas.mixed_euclidean import ORDERED
from distal.tables.aligned_sequences import AlignedSequences, described
from distal.tables.bits import Bits
from distal.tables.identifiers import are_whole
from distal.tables.recipe import Recipe
from distal.tables.schema import Schema
from distal.tables.table import LISTED, Table

#: Past this many columns, fewer rows are sampled, and a sparse matrix is skipped, since it would be made dense.
_WIDE_COLUMNS = 500
#: A z-score is meant to outweigh a category: beside one flag it has 80% of the distance. Past this it dominates.
_LONE_NUMBER_SHARE = 0.9
#: The share of its columns that a row may lack, that share in words, and what a row that lacks more cannot be.
_GAP_LIMITS = (
    (MAX_MISSING_FOR_CENTRE, "a quarter", "a cluster's centre or a pick"),
    (MAX_MISSING_FOR_NEIGHBOUR, "half", "another row's neighbour"),
)


def gap_notes(source: Source) -> list[str]:
    """Say how gaps are treated, and list the rows that have too many to be centres or neighbours."""
    lacking = source.lacking()
    if not lacking.any():
        return []
    notes = [
        f"With gaps in {np.count_nonzero(lacking):,} of {len(lacking):,} rows, each pair is compared on the columns "
        f"that both have: {option('missing', 'pairwise')}."
    ]
    for limit, share, role in _GAP_LIMITS:
        if len(barred := np.delete(np.arange(len(lacking)), source.candidates(limit))):
            rows = named("row", barred, source.labels, LISTED)
            lack, they = ("lacks", "it") if len(barred) == 1 else ("lack", "they")
            notes.append(f"R{rows[1:]} {lack} over {share} of the columns, so {they} cannot be {role}.")
    return notes


def genotype_notes(values: Any, measure: Measure, schema: Schema | None, names_gaps: bool) -> list[str]:
    """Say how sequences are read or, unless the user `names_gaps`, that 0 counts among allele numbers."""
    if isinstance(values, AlignedSequences):
        alphabet = measure.params.get("alphabet") or values.alphabet
        chosen = f" ({option('alphabet', alphabet)})" if measure.takes_genotypes else ""
        return [f"The sequences have {values.shape[1]:,} sites, and are read as {described(alphabet)}{chosen}."]
    numbered = schema is not None and all(column.reading == "allele" for column in schema.columns)
    if numbered and not names_gaps and isinstance(values, np.ndarray) and (values == 0).any() and (values > 2).any():
        return [f"0 counts as an allele like any other. If it means no call, say {option('na', ['0'])}."]
    return []


def _has_even_variances(values: Any, measure: Measure, weights: Any) -> bool:
    """Tell cheaply that no column can dominate, for measures under which a column's share follows its variance."""
    width = values.shape[1]
    if not isinstance(values, np.ndarray):
        return bool(width > _WIDE_COLUMNS)
    if not (measure.is_norm or measure.is_correlation) or measure.learn or weights is not None:
        return False
    # For p <= 2, a column's share of the distance is at most about its share of the variance. A higher p adds to it.
    bar = 0.3 if (measure.p or 2) <= 2 and width <= _WIDE_COLUMNS else min(0.1, 16 / width)
    with np.errstate(all="ignore"):
        variances = values[:: max(1, len(values) // (200 if width <= _WIDE_COLUMNS else 16))].var(axis=0)
        return bool(0 < variances.max() / variances.sum() < max(2 / (width + 1), bar))


def _standardized_columns(recipe: Recipe, measure: Measure) -> int:
    """Count the columns that add their z-scores to a Euclidean distance, if no other column can add more."""
    if measure.geometry != "E" or measure.normalises or recipe.weights is not None:
        return 0
    types = np.array(recipe.types or ["numeric"] * len(recipe.names))
    last = np.where(np.isin(types, ORDERED) | (not recipe.mixed), "none", "range").astype(object)
    for step in recipe.steps:
        at = np.flatnonzero((types == "numeric") | (not recipe.mixed)) if step.columns is None else step.columns
        # A column that was constant is 0 throughout.
        last[at] = (
            np.where(step.line[0] == 0, "range", step.name) if step.flattens and step.line is not None else step.name
        )
    return int((last == "zscore").sum()) if set(last) <= {"zscore", "range"} else 0


def _may_identify(rows: Table, name: Any) -> bool:
    """Tell whether a measured column holds whole numbers that hardly ever repeat."""
    if not (rows.is_frame and rows.dtypes[name].kind in "iuf") and not isinstance(rows.cells, np.ndarray):
        return False
    values = rows.column(name).to_numpy(np.float64, na_value=np.nan) if rows.is_frame else rows.cells[:, name]
    return len(values) >= 10 and are_whole(values) and len(np.unique(values)) >= 0.95 * len(values)


def dominance_notes(source: Source, recipe: Recipe, values: Any, rows: Table) -> list[str]:
    """Warn of a column that supplies most of the distance, and return the warning as a note. `rows` are unscaled."""
    if (
        not warns_of_cautions.get()
        or source.measure.takes_genotypes
        or isinstance(values, Bits)
        or source.measure.domain == "binary"
    ):
        return []
    # Such a measure cannot be rescaled by column, so there would be nothing to advise.
    if not source.measure.takes_weights or _has_even_variances(values, source.measure, recipe.weights):
        return []
    if (standardized := _standardized_columns(recipe, source.measure)) >= 2:
        return []
    from distal.analysis.shares import dominant

    if not (found := dominant(source, recipe.names)) or (standardized and found[1] < _LONE_NUMBER_SHARE):
        return []
    name, measure = found[0], source.measure
    is_scaled = any(step.name in ("zscore", "zscore_sample", "range") for step in recipe.steps)
    if (
        is_scaled
        or measure.divides_by_range
        or measure.counts_matches
        or (recipe.mixed and not _is_ordered(recipe, name))
    ):
        fix = f"Give it a lower weight in {option('weights')}"
    else:
        fix = f"Use {option('scale', 'zscore' if measure.domain == 'any' else 'range')}"
    fix += " to let the other columns count."
    if _may_identify(rows, name):
        role = option("id" if recipe.schema is None or recipe.schema.id is None else "keep", name)
        otherwise = fix[0].lower() + fix[1:]
        fix = f"It holds distinct whole numbers. If they only identify the rows, use {role}. If not, {otherwise}"
    return [caution(f"Column {name!r} supplies {found[1]:.1%} of the distance. {fix}")]


def _is_ordered(recipe: Recipe, name: Any) -> bool:
    return recipe.types is None or recipe.types[list(recipe.names).index(name)] in ORDERED
