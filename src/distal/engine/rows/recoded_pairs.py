"""Rows with gaps, under a measure that recodes each row from all its values, as bicor does by their median."""

from functools import partial
from math import nan

import numpy as np

from distal.engine.rows.dense import repaired
from distal.engine.rows.held import HeldRows
from distal.engine.rows.terms import worked_out
from distal.engine.source import Floats, Positions
from distal.engine.sweep import checkpoint
from distal.engine.tiles import Tiles
from distal.tables.table import row_blocks


def _on_shared_columns(x: HeldRows, y: HeldRows, first: Positions, second: Positions) -> Floats:
    """Recode both rows of each pair on the columns that they share, and measure them there."""
    fitted, measure, distances = y.fitted, y.measure, np.empty(len(first))
    assert fitted.learned
    formula, weights = measure.finished(measure.traced.sums), 1 if fitted.weights is None else fitted.weights
    for cut in row_blocks((len(first), fitted.n_columns)):
        checkpoint()
        pair = x.dense(first[cut]).astype(float), y.dense(second[cut]).astype(float)
        lacking = np.isnan(pair[0]) | np.isnan(pair[1])
        ours, theirs = (fitted.learned.recode(np.where(lacking, nan, side)) for side in pair)
        defined = np.count_nonzero(~np.isnan(ours + theirs), axis=1) >= fitted.min_overlap
        distances[cut] = np.where(defined, worked_out(formula, measure, ours, theirs, weights)[:, 0], nan)
    return distances


def recoded_tiles(x: HeldRows, y: HeldRows) -> Tiles | None:
    """The route that leaves complete pairs to the register tile, and recodes the rest one by one."""
    if not (y.fitted.learned and y.measure.normalises and (x.facts.gaps or y.facts.gaps)):
        return None
    return repaired(x, y, partial(_on_shared_columns, x, y), 30 * y.fitted.n_columns)
