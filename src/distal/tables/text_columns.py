"""A frame's columns of the type "text": which one a measure for text compares, and how their cells are read."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from distal.errors import DistalError, named, option
from distal.tables.cells import as_typed, is_text
from distal.tables.column_reader import ColumnReader
from distal.tables.ragged import Ragged
from distal.tables.roles import Roles, may_label
from distal.tables.schema import Column, Schema
from distal.tables.strings import text_rows
from distal.tables.table import Table, columns_named, without


def text_candidates(roles: Roles) -> list[str]:
    """Return the free columns that could be the one to compare: words before numbers, and identifiers last.

    A first column of names wins if the others are plainly categories.
    """
    names = [name for name in roles.free if roles.holds_words(name)] or roles.free
    names = [name for name in names if not may_label(name)] or names
    if len(names) < 2:
        return names
    varied = [name for name in names if 2 * roles.table.column(name).astype(str).nunique() > len(roles.table)]
    return varied if varied == names[:1] else names


def choose_text(roles: Roles, types: Mapping[str, Any], measure: str) -> str:
    """Settle the roles under a measure for text, and return the column that it compares. The rest are carried."""
    if others := [name for name in types if types[name] != "text" and name in roles.free]:
        raise DistalError(
            f"{measure} compares one column of text, so it cannot measure {columns_named(others)}. Leave that out of "
            f"{option('types')}, or use {option('metric', 'gower')}, which measures text beside other types."
        )
    candidates = [name for name in roles.free if name in types] or text_candidates(roles)
    if not candidates:
        raise DistalError(f"no column is left for {measure} to compare: each one labels the rows or is kept.")
    if len(candidates) > 1:
        raise DistalError(
            f"{measure} compares one column of text, and it could be any of {columns_named(candidates)}. Choose one, "
            f"as with {option('types', {candidates[0]: 'text'})}. To measure several, give each that type and use "
            f"{option('metric', 'gower')}."
        )
    roles.free = without(roles.free, candidates)
    roles.find_identifiers()
    roles.carry(roles.free, f"since {measure} compares only column {candidates[0]!r}")
    roles.free = candidates
    return candidates[0]


def refuse_text(columns: Sequence[Column], measure: str) -> None:
    """Raise if a measure that takes no text is given any."""
    if names := [column.name for column in columns if column.type == "text"]:
        raise DistalError(
            f"{measure} cannot measure the text in {columns_named(names)}. Use {option('metric', 'gower')}, or "
            f"{option('metric', 'levenshtein')} for one column of text alone."
        )


def read_text(name: str, reader: ColumnReader) -> "pd.Series[Any]":
    """Return a column as strings. Only nulls, a file's empty cells and the values in `na` are gaps."""
    cells, transcript = reader.table.column(name), reader.transcript
    column = transcript.columns.get(name)
    if transcript.original and column and not (column.faithful and is_text(cells.dtype)):
        cells = as_typed(transcript.original.cells([column.position])[0]).set_axis(cells.index).rename(name)
    elif not is_text(cells.dtype) or (cells.dtype == "category" and not is_text(cells.cat.categories.dtype)):
        cells = as_typed(cells)
    return cells.mask(cells.isin(reader.rules.na)) if reader.rules.na else cells


def labelled_by_text(table: Table, schema: Schema) -> Table:
    """Label rows that are one string each by those strings, unless they have other labels or one is missing."""
    if not schema.is_text or Roles(table, None, [], []).has_labels:
        return table
    (name,), cells = schema.names, table.column(schema.names[0])
    return table if cells.hasnans else replace(table, labels=pd.Index(cells, name=name, tupleize_cols=False))


def with_text(numbers: Any, schema: Schema, table: Table) -> Ragged:
    """Add the text columns to the matrix of the others."""
    rows = Ragged(numbers, {})

    def place(name: str, row: int) -> str:
        return f"{named('row', [row], None if schema.is_text else table.labels)}, column {name!r},"

    for position, name in enumerate(schema.names):
        if name in schema.texts:
            column = text_rows(np.asarray(table.column(name), object).tolist(), partial(place, name))
            rows.numbers[:, position], rows.sequences[position] = column.numbers[:, 0], column.sequences[0]
    return rows
