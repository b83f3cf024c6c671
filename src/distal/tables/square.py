"""Labelled matrices of distances, as users hold them in frames and files."""

from dataclasses import replace

import pandas as pd

from distal.errors import DistalError
from distal.tables.cells import is_text
from distal.tables.columns import encode, tidied
from distal.tables.roles import labelled_by
from distal.tables.schema import Column, Schema
from distal.tables.table import Table


def square(table: Table, has_header: bool = True) -> Table:
    """Return a frame as a matrix whose columns follow its rows.

    A first column that is text, or one too many, has the labels. Without row labels, the header gives them.
    """
    first = table.cells.columns[0]
    if table.cells.shape[1] == len(table) + 1 or (table.labels is None and is_text(table.cells[first].dtype)):
        table = labelled_by(table, first)
    names, rows = list(table.cells.columns), [str(label) for label in table.index()]
    if sorted(rows) == sorted(names):
        names = rows
    elif table.labels is None and has_header and len(names) == len(table):
        table = replace(table, labels=pd.Index(names))
    if not names:
        raise DistalError("the matrix has labels but no distances. Give each label a row of numbers.")
    schema = Schema(tuple(map(Column, names)))
    return Table(encode(schema, tidied(schema, table, []), []), table.labels, given=table.given)
