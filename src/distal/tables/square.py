"""Labelled matrices of distances, as users hold them in frames and files."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from distal.errors import DistalError, named
from distal.tables.columns import encode, is_text, tidied
from distal.tables.roles import labelled_by
from distal.tables.schema import Column, Schema
from distal.tables.table import Table


def _numbers(table: Table, names: list[str]) -> Table:
    schema = Schema(tuple(map(Column, names)))
    return Table(encode(schema, tidied(schema, table, []), []), table.labels)


def _labelled(table: Table, width: int) -> Table:
    """Take a first column that is text, or one too many, as the labels."""
    first = table.cells.columns[0]
    spare = table.cells.shape[1] == width + 1 or (table.labels is None and is_text(table.cells[first].dtype))
    return labelled_by(table, first) if spare else table


def _in_order(table: Table, labels: "pd.Index[Any]") -> list[str] | None:
    """Return the columns in the order of these labels, if they are named after them."""
    names = [str(label) for label in labels]
    return names if sorted(names) == sorted(table.cells.columns) else None


def square(table: Table, has_header: bool = True) -> Table:
    """Return a frame as a matrix whose columns follow its rows. Without row labels, the header gives them."""
    table = _labelled(table, len(table))
    names = list(table.cells.columns)
    if table.labels is None and has_header and len(names) == len(table) and not _in_order(table, table.index()):
        table = replace(table, labels=pd.Index(names))
    return _numbers(table, _in_order(table, table.index()) or names)


def against(table: Table, fitted: "pd.Index[Any]") -> Table:
    """Return a frame of distances from new rows as a matrix with a column for each fitted row, in their order."""
    table = _labelled(table, len(fitted))
    names, lacking = _in_order(table, fitted), np.flatnonzero(~fitted.astype(str).isin(table.cells.columns))
    if names is None and 0 < len(lacking) < len(fitted):
        raise DistalError(f"the new rows have no column for fitted {named('row', lacking, fitted)}. Give one for each.")
    return _numbers(table, names or list(table.cells.columns))
