"""The columns that are the steps of new series, which may be more or fewer than the fitted ones."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from distal.errors import DistalError
from distal.formulas.measure import Measure
from distal.tables.columns import encode
from distal.tables.inference import lay_out
from distal.tables.matching import match
from distal.tables.recipe import Recipe
from distal.tables.roles import find_columns
from distal.tables.schema import Column, Schema
from distal.tables.table import Table, columns_named, without


def matched_series(
    recipe: Recipe, fitted: Table, new: Table, measure: Measure, notes: list[str]
) -> tuple[Table, Table]:
    """Return new rows as labelled, with only the columns that are no steps left unmeasured; and their steps alone."""
    schema = recipe.schema
    if schema and isinstance(new.cells, np.ndarray) and all(name.isdecimal() for name in fitted.cells.columns):
        # The fit named an array's columns by position, to keep some of them or to take labels from one.
        new = replace(new, cells=pd.DataFrame(new.cells).rename(columns=str))
    if not new.is_frame:
        return new, new
    if schema is None:
        kept = [] if fitted.annotations is None else list(fitted.annotations.columns)
        layout = lay_out(new, measure, [], keep=list(find_columns(kept, new.cells.columns).values()))
        schema, new = layout.schema, layout.table
    else:
        schema = _with_steps_of(new, schema, fitted)
        new = match(schema, fitted, new, None, notes).table
    return new, Table(encode(schema, new, notes), new.labels, schema.names)


def _pattern(name: str) -> str:
    """Return what the names of successive steps share, such as t# for t1 and t2."""
    return re.sub(r"\d+", "#", name.casefold())


def _with_steps_of(new: Table, schema: Schema, fitted: Table) -> Schema:
    """Return the schema with the new table's steps: the fitted ones that it has, and others that are named alike."""
    # A column that was kept only because no fitted series reached it is a step too.
    aside = [name for name in schema.kept if fitted.column(name).notna().any()]
    aside += [name for name in (*schema.ignored, schema.id, schema.new_id) if name is not None]
    found = find_columns([*schema.names, *aside], new.cells.columns)
    present = [column for column in schema.columns if column.name in found]
    if present:
        first = schema.names.index(present[0].name)
        if skipped := without(schema.names[first : schema.names.index(present[-1].name)], found):
            raise DistalError(
                f"the new rows lack the fitted {columns_named(skipped)}, inside their series. Add what is missing, or "
                "give the series as an array or a list."
            )
    patterns = set(map(_pattern, schema.names))
    others = [name for name in without(new.cells.columns, found.values()) if _pattern(name) in patterns]
    steps = present
    if others:
        by_name = {found[column.name]: column for column in present} | {name: Column(name) for name in others}
        steps = [by_name[name] for name in new.cells.columns if name in by_name]
    if not steps:
        return schema
    return replace(schema, columns=tuple(steps), kept=tuple(without(schema.kept, others)))
