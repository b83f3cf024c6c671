"""The rows that would be strays, had the scaling `tame` not pulled their wild values in before they were measured."""

from dataclasses import replace
from typing import Any

import numpy as np

from distal import tuning
from distal.cluster.strays import MOST_STRAYS
from distal.errors import caution, named
from distal.tables.recipe import Recipe
from distal.tables.table import LISTED, Table, row_blocks

#: A value is named if `tame` moved it by this many of its column's standard deviations.
_MOVED_DEVIATIONS = 7


def tamed_stray_notes(recipe: Recipe | None, table: Table, values: Any) -> list[str]:
    """Warn of the rows with very wild values, if they are few. Many are a column's long tail, and not slips."""
    if not (recipe and isinstance(values, np.ndarray) and any(step.name == "tame" for step in recipe.steps)):
        return []
    untamed = replace(recipe, steps=tuple(step for step in recipe.steps if step.name != "tame"))
    wild = np.zeros(len(values), bool)
    with np.errstate(all="ignore"):
        sample = np.ma.masked_invalid(values[:: 1 + values.size // 10**6])
        limits = _MOVED_DEVIATIONS * sample.std(axis=0).filled(np.inf)
        for block in row_blocks(values.shape, cells=tuning.DENSIFIED_VALUES):
            given = untamed.apply(table.take(np.arange(*block.indices(len(values)))), []).cells
            wild[block] = (np.abs(given - values[block]) > limits).any(axis=1)
    if not 0 < len(rows := np.flatnonzero(wild)) <= MOST_STRAYS:
        return []
    names, one = named("row", rows, table.labels, LISTED), len(rows) == 1
    return [
        caution(
            f"R{names[1:]} {'has' if one else 'have'} values far outside those of the rest. The values were pulled in, "
            f"so {'the row' if one else 'each row'} joined its nearest cluster. Check them."
        )
    ]
