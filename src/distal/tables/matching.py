"""New rows, lined up with the fitted columns."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from distal.errors import DistalError, option, warn
from distal.tables.columns import encode, infer_columns, tidied
from distal.tables.inference import lay_out
from distal.tables.roles import Roles, find_columns, labelled_by
from distal.tables.schema import Column, Schema
from distal.tables.table import Table, columns_named, listed, some_columns, without
from distal.tables.text_columns import labelled_by_text, text_candidates
from distal.tables.transcript import released, renamed


@dataclass(frozen=True)
class MatchedRows:
    """New rows that are labelled and tidy, and whose measured columns have the fitted names."""

    table: Table
    #: Fitted columns that the new rows lacked, and columns of numbers that only the new rows have.
    lacking: tuple[str, ...] = ()
    added: tuple[Column, ...] = ()


def match(schema: Schema, fitted: Table, new: Table, absent: float | None, notes: list[str]) -> MatchedRows:
    """Match columns by name, or those of an array by position."""
    if not new.is_frame:
        new = _named_by_position(schema, fitted, new)
        # An array cannot state a unit, so none is checked.
        schema = replace(schema, columns=tuple(replace(column, unit=None) for column in schema.columns))
    elif (schema.is_fingerprint or schema.is_text) and new.cells.shape[1] == 1:
        new = renamed(new, {new.cells.columns[0]: schema.names[0]})
    elif schema.is_text and not find_columns(schema.names, new.cells.columns):
        new = _with_text_named(schema, new, notes)
    ids = [name for name in (schema.id, schema.new_id, getattr(fitted.labels, "name", None)) if name is not None]
    ids = without(ids, schema.texts)
    found = find_columns(dict.fromkeys([*schema.names, *schema.kept, *schema.ignored, *ids]), new.cells.columns)
    if names := {theirs: ours for ours, theirs in found.items() if ours != theirs}:
        new = renamed(new, names)
        notes.append(f"Case and punctuation were ignored to match {columns_named(list(names))} of the new rows.")
    if schema.new_id is not None and schema.new_id not in (*found, getattr(new.labels, "name", None)):
        warn(f"{option('id', schema.new_id)} is a column of neither the fitted rows nor the new ones.")
    others = [name for name in new.cells.columns if name not in found]
    roles = Roles(new, next((str(name) for name in ids if str(name) in found), None), [], others)
    roles.find_labels(categories=False)
    new = new if roles.id is None else labelled_by(new, roles.id)
    lacking, added = [name for name in schema.names if name not in found], tuple[Column, ...]()
    if lacking and (
        absent is None or schema.is_fingerprint or {*lacking} & {*schema.texts} or len(lacking) == len(schema.names)
    ):
        raise _lack(lacking, schema, roles.free)
    if absent is not None and not np.isnan(absent) and not (schema.is_fingerprint or schema.is_text):
        countable = [name for name in roles.free if not roles.holds_words(name)]
        columns, typed = infer_columns(new, countable, {}, notes, kept=[*schema.kept, *schema.ignored])
        added = tuple(column for column in columns if column.reading == "number")
        new = new.updated({column.name: typed.column(column.name) for column in added})
    elif numbers := [name for name in roles.free if new.cells[name].dtype.kind in "biuf"]:
        notes.append(
            f"Kept and not measured, since the fit does not measure it: {columns_named(numbers)} of the new rows."
        )
    for side, lone in (("new", lacking), ("fitted", [column.name for column in added])):
        if lone:
            notes.append(f"The {side} rows lack {columns_named(lone)}, taken there as {option('absent', absent)}.")
    present = replace(schema, columns=tuple(column for column in schema.columns if column.name in found))
    new = released(tidied(present, new, notes, fitted), [*schema.names, *(column.name for column in added)])
    return MatchedRows(labelled_by_text(filled(new, lacking, absent), schema), tuple(lacking), added)


def _with_text_named(schema: Schema, new: Table, notes: list[str]) -> Table:
    """Give the fitted column's name to the one column of text that new rows have under another."""
    roles = Roles(new, None, [], without(new.cells.columns, [*schema.kept, *listed(schema.id), *listed(schema.new_id)]))
    if len(found := text_candidates(roles)) != 1 or not roles.holds_words(found[0]):
        return new
    notes.append(f"Column {found[0]!r} of the new rows is compared with the fitted column {schema.names[0]!r}.")
    return renamed(new, {found[0]: schema.names[0]})


def filled(table: Table, names: list[str], value: float | None) -> Table:
    """Return a frame with these columns added, all of one value."""
    if not names:
        return table
    columns = pd.DataFrame(value, index=table.cells.index, columns=names)
    return replace(table, cells=pd.concat([table.cells, columns], axis=1))


def _lack(lacking: list[str], schema: Schema, unmatched: list[str]) -> DistalError:
    fix = f" They have {columns_named(unmatched, 8)} besides." if unmatched else ""
    fix += " Add or rename what is missing"
    counts = all(column.reading == "number" for column in schema.columns if column.name in lacking)
    if counts and len(lacking) < len(schema.names):
        fix += f", or fit with {option('absent', 0)} if a column that is not there means a count of 0"
    return DistalError(f"the new rows lack the fitted {columns_named(lacking)}.{fix}.")


def _named_by_position(schema: Schema, fitted: Table, new: Table) -> Table:
    """Name an array's columns after the measured columns, or after all those of the fitted table."""
    every, width = list(fitted.cells.columns), new.cells.shape[1]
    positions = [str(position) for position in range(width)]
    from_array = {*every, schema.id} - {None} == set(positions)
    weighed = without(every, schema.kept)
    for names in (*([positions] if from_array else []), schema.names, weighed, every):
        if len(names) == width:
            return replace(new, cells=pd.DataFrame(new.cells, columns=names))
    raise DistalError(
        f"the new rows have {width:,} columns and no names for them. Give the fitted {columns_named(schema.names)}, in "
        "that order or in a data frame."
    )


def as_matrix(new: Table, width: int, measure: Any, notes: list[str]) -> tuple[Table, Table]:
    """Return a frame of new rows as labelled, and its measured columns in their order, for a fit without names."""
    positions = [str(position) for position in range(width)]
    numbered = set(positions) <= set(new.cells.columns)
    others = without(new.cells.columns, positions) if numbered else ()
    new = replace(new, cells=new.cells[[*positions, *others]]) if numbered else new
    layout = lay_out(new, measure, [], keep=others)
    if layout.schema.categories:
        raise DistalError(
            f"the new rows hold text in {columns_named(layout.schema.categories)}, and the fit has numbers."
        )
    return layout.table, Table(encode(layout.schema, layout.table, notes), layout.table.labels)


def in_fitted_order(fitted: Table, new: Table, notes: list[str]) -> tuple[Table, Table]:
    """Return new rows, and their values in the order of a fitted sparse matrix's named columns, such as genes."""
    names = list(fitted.names or ())
    if new.is_frame:
        schema = Schema(tuple(map(Column, names)))
        new = match(schema, fitted, new, None, notes).table
        return new, Table(encode(schema, new, notes), new.labels)
    if (theirs := list(new.names or ())) == names:
        return new, new
    positions = pd.Index(theirs).get_indexer(pd.Index(names))
    if (lacking := (positions < 0).nonzero()[0]).size:
        missing = columns_named([names[position] for position in lacking])
        raise DistalError(f"the new rows lack the fitted {missing}. Fit on those that both have.")
    if extra := new.cells.shape[1] - len(names):
        notes.append(f"Left out {extra:,} of the new rows' columns, which the fitted rows do not have.")
    return new, replace(new, cells=some_columns(new.cells, positions).sorted_indices(), names=names)
