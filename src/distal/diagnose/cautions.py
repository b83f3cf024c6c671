"""What a fit says unasked: which rows have many gaps, and whether one column decides the distance."""

import numpy as np

from distal.engine.source import CENTRE, NEIGHBOUR, Source
from distal.errors import named, option, warn
from distal.tables.recipe import Recipe
from distal.tables.table import LISTED

_BARS = ((CENTRE, "a quarter", "medoid, centre or pick"), (NEIGHBOUR, "half", "other row's neighbour"))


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


def dominance_notes(source: Source, recipe: Recipe) -> list[str]:
    """Warn of a column that supplies most of the distance, and return the warning as a note."""
    from distal.diagnose.shares import dominant

    if source.measure.domain == "binary" or not (found := dominant(source, recipe.names)):
        return []
    if recipe.mixed or any(step.name in ("zscore", "zscore_sample", "range") for step in recipe.steps):
        fix = f"Give it a lower weight in {option('weights')}"
    else:
        fix = f"Use {option('scale', 'zscore' if source.measure.domain == 'any' else 'range')}"
    note = f"Column {found[0]!r} supplies {found[1]:.1%} of the distance. {fix} to give the others a say."
    warn(note)
    return [note]
