"""New rows, lined up with a fitted sparse matrix whose columns have names, such as AnnData's genes."""

from dataclasses import replace

import pandas as pd

from distal.errors import DistalError, named
from distal.tables.columns import encode
from distal.tables.matching import match
from distal.tables.schema import Column, Schema
from distal.tables.table import LISTED, Table, some_columns


def in_fitted_order(fitted: Table, new: Table, notes: list[str]) -> tuple[Table, Table]:
    """Return the new rows, and the matrix of their values in the fitted columns."""
    names = list(fitted.names or ())
    if new.is_frame:
        schema = Schema(tuple(map(Column, names)))
        new = match(schema, fitted, new, None, notes).table
        return new, Table(encode(schema, new, notes), new.labels)
    if (theirs := list(new.names or ())) == names:
        return new, new
    positions = pd.Index(theirs).get_indexer(pd.Index(names))
    if (lacking := (positions < 0).nonzero()[0]).size:
        raise DistalError(
            f"the new rows lack the fitted {named('column', lacking, names, LISTED)}. Fit on those that both have."
        )
    if extra := new.cells.shape[1] - len(names):
        notes.append(f"Left out {extra:,} of the new rows' columns, which the fitted rows do not have.")
    return new, replace(new, cells=some_columns(new.cells, positions).sorted_indices(), names=names)
