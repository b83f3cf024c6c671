"""A fit before it has learned anything: the table with its columns' roles and types, and the user's weights."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from distal.errors import DistalError, caution, named, option
from distal.formulas.catalogue import resolve
from distal.formulas.measure import Measure
from distal.tables.code_arrays import has_large_numbers
from distal.tables.identifiers import has_row_numbers
from distal.tables.recipe import Recipe
from distal.tables.table import LISTED, Table, as_table, float_type, listed, without
from distal.tables.weights import by_name, given_weights


@dataclass(frozen=True)
class Draft:
    """The roles, types and weights of the columns, from the user's options and from inference."""

    table: Table
    recipe: Recipe
    #: The types and weights that the user gave. The types are keyed by the names that the table has for its columns.
    types: dict[str, Any]
    weights: Any

    def choices(self) -> dict[str, Any]:
        """Return the options that give the columns these roles again."""
        choices, schema, weights = dict[str, Any](), self.recipe.schema, self.weights
        if weights is not None:
            choices["weights"] = (
                weights if isinstance(weights, str) else by_name(weights) or np.asarray(weights).tolist()
            )
        if schema is None:
            return choices
        if (label := schema.new_id or schema.id) is not None:
            choices["id"] = label
        kept = [*schema.kept, *(name for name in schema.ignored if name not in self.table.cells.columns)]
        return choices | ({"keep": kept} if kept else {}) | ({"types": self.types} if self.types else {})

    def narrowed(self, measure: Measure, recipe: Recipe) -> Measure:
        """Take the columns of weight 0 out of a `learned_option` that was given for all columns."""
        name, axes = measure.learned_option, 2 if measure.mixes_columns else 1
        if name and name not in measure.params and measure.reads_names and self.table.names is not None:
            # The recipe of a matrix knows its columns only by position.
            return resolve(measure, {name: [self.table.names[at] for at in recipe.names]})
        if not name or name not in measure.params:
            return measure
        every = without(self.table.cells.columns, recipe.schema.kept) if recipe.schema else list(range(recipe.width))
        values = np.asarray(measure.params[name])
        if len(every) <= len(recipe.names) or values.shape[:axes] != (len(every),) * axes:
            return measure
        return resolve(measure, {name: values[np.ix_(*[np.isin(every, recipe.names)] * axes)]})

    def type_notes(self, recipe: Recipe) -> list[str]:
        """Say how the columns that are not plain numbers are read by the recipe that was learned."""
        columns = () if recipe.schema is None or recipe.schema.is_fingerprint else recipe.schema.columns
        notes = []
        inferred = {
            c.name: c.type for c in columns if c.type != "numeric" and c.name not in self.types and not c.is_locus
        }
        if inferred and recipe.mixed:
            notes.append(f"The columns that are not numeric are taken as {option('types', inferred)}.")
        if dates := [column.name for column in columns if column.reading == "date"]:
            notes.append(f"Dates are measured as seconds, in {named('column', range(len(dates)), dates, LISTED)}.")
        for column in (column for column in columns if column.reading == "level" and not column.is_locus):
            dtype, name = self.table.dtypes[column.name], column.name
            if self.types.get(name) == "ordinal" and dtype.kind in "OUS" and dtype != "category":
                order = option("types", {name: list(column.levels[:LISTED])})
                note = f"The levels of column {name!r} are in alphabetical order. To change it, edit {order}."
                notes.append(caution(note))
            elif column.type == "nominal" and len(column.levels) > max(20, 0.8 * len(self.table)):
                notes.append(f"Column {name!r} differs in nearly every row. To leave it out: {option('keep', name)}.")
        return notes


def _needs_reading(table: Table, measure: Measure) -> bool:
    """Tell whether an array of codes has gaps that `na` names, or integers too long to measure as floats."""
    if not isinstance(table.cells, np.ndarray):
        return False
    names_gaps = measure.takes_genotypes and "na" in (table.rules or {})
    return names_gaps or (table.cells.dtype.kind in "iu" and has_large_numbers(table.cells))


def draft(table: Table, measure: Measure | None, notes: list[str], *, weights: Any = None, **columns: Any) -> Draft:
    """Decide each column's role and type. The keywords are those of `lay_out`."""
    infers = measure is None and columns.get("finds_codes") and table.names is None and table.annotations is None
    has_roles = columns.get("id") is not None or listed(columns.get("keep")) or columns.get("types")
    if not table.is_frame and (has_roles or (infers and weights is None and has_row_numbers(table.cells))):
        if not isinstance(table.cells, np.ndarray):
            raise DistalError(
                f"bits and sparse matrices are measured whole, so they take no {option('id')}, {option('keep')} or "
                f"{option('types')}. To leave a column out, give it weight 0."
            )
        table = replace(as_table(table.by_label(), owned=True), given=table.given)
    if measure is not None and measure.compares_codes and _needs_reading(table, measure):
        table = replace(as_table(table.by_label(), owned=True), given=table.given, rules=table.rules)
    if not table.is_frame:
        recipe = Recipe(None, table.cells.shape[1], float_type(table.cells))
        return Draft(table, recipe.weighted(given_weights(weights, recipe.width, table.names)), {}, weights)
    from distal.tables.columns import frame_type
    from distal.tables.inference import lay_out

    layout = lay_out(table, measure, notes, weights=weights, **columns)
    recipe = Recipe(layout.schema, layout.width, frame_type(layout.table, layout.schema.names))
    return Draft(layout.table, recipe.weighted(layout.weights), layout.types, weights)
