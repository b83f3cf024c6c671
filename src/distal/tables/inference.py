"""From a frame and the user's options to a schema: the labels, the kept columns, and the type of all the rest."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

import numpy as np

from distal.errors import DistalError, option, unknown
from distal.formulas.measure import Measure
from distal.tables.alleles import as_loci, long_integers_as_levels
from distal.tables.cells import is_text
from distal.tables.columns import encode, infer_columns, tidied
from distal.tables.genotypes import settle_genotypes
from distal.tables.roles import Roles, find_columns, labelled_by
from distal.tables.schema import Schema
from distal.tables.summaries import Vector
from distal.tables.table import Table, columns_named, listed, without
from distal.tables.text_columns import choose_text, labelled_by_text
from distal.tables.transcript import released
from distal.tables.weights import by_name, given_weights


@dataclass(frozen=True)
class TypedFrame:
    """A frame whose columns have their roles and types, ready to be fitted."""

    #: Labelled, and with its measured columns tidied.
    table: Table
    schema: Schema
    #: The number of columns of the matrix that the schema reads, and their given weights.
    width: int
    weights: Vector | None
    #: The types that the user gave, by the columns' own names.
    types: dict[str, Any]


def lay_out(
    table: Table,
    measure: Measure | None,
    notes: list[str],
    *,
    id: Any = None,
    keep: Any = (),
    types: Any = None,
    weights: Any = None,
    has_header: bool = True,
    finds_codes: bool = True,
    new_columns: Collection[str] | None = (),
) -> TypedFrame:
    """Settle each column's role and type. `id` and `keep` may name `new_columns` too: any column, if that is None.

    `finds_codes` lets a fit with no measure named set aside free text, codes and row numbers.
    """
    index = [str(name) for name in getattr(table.labels, "names", ()) if name is not None]
    if types is not None and not isinstance(types, Mapping):
        raise DistalError(
            f"{option('types')} maps columns to their types, as in {option('types', {'zip': 'nominal'})}."
        )
    types, weights = _renamed("types", types or {}, table), _renamed("weights", by_name(weights), table) or weights
    ids, later_id = _located("id", [] if id is None else [id], table, index, new_columns)
    kept, later_kept = _located("keep", listed(keep), table, index, new_columns)
    if later := later_id + later_kept:
        notes.append(f"The fitted rows have no {columns_named(later)}, which only new rows are expected to have.")
    label, kept = (ids[0] if ids else None), [name for name in kept if name not in ids]
    mapping = by_name(weights) or {}
    free = without(table.cells.columns, ids + kept)
    roles = Roles(table, label, kept, free, {*types, *(name for name in mapping if mapping[name] != 0)}, notes=notes)
    texts = {choose_text(roles, types, measure.name): "text"} if measure and measure.takes_text else {}
    hashed = None
    if measure and measure.compares_codes and not measure.takes_genotypes:
        table = roles.table = long_integers_as_levels(table, [name for name in free if name not in types])
    if measure and measure.takes_genotypes:
        hashed, table = settle_genotypes(roles, has_header), roles.table
    elif not texts:
        roles.settle(None if measure is None else measure.takes_categories, has_header)
    if isinstance(weights, str) and "text" in types.values():
        raise DistalError(f"text has no variance for {option('weights', weights)}. Give the weights as numbers.")
    by_position = not (weights is None or mapping or isinstance(weights, str))
    if (measure is None or table.rules is None) and not by_position:
        roles.carry_empty()
    if measure is None and not by_position and not roles.fingerprint:
        if finds_codes:
            roles.carry_identifiers(has_header)
        roles.carry_remarks()
    if not roles.free:
        guessed = without(table.cells.columns, ids + kept)
        raise _nothing_to_measure(table, [name for name in guessed if table.column(name).notna().any()], measure)
    table = table if roles.id is None else labelled_by(table, roles.id)
    carried = set(roles.kept)
    kept = [name for name in table.cells.columns if name in carried]
    if roles.fingerprint:
        schema = Schema((roles.fingerprint,), roles.id, tuple(kept), tuple(later_kept), *later_id)
        return _of_fingerprints(table, schema, weights, notes)
    if mapping:  # a weight of 0 for a column that is not measured anyway is no mistake
        measured = set(roles.free)
        weights = {name: weight for name, weight in mapping.items() if weight != 0 or name in measured}
    vector = given_weights(weights, len(roles.free), roles.free)
    idle = [] if vector is None else [roles.free[at] for at in np.flatnonzero(vector == 0)]
    names = without(roles.free, idle)
    columns, table = infer_columns(table, names, types | texts, notes, measure, listed(keep))
    table, columns = released(table, names), columns if hashed is None else as_loci(columns, hashed, types)
    schema = Schema(columns, roles.id, tuple(kept), (*idle, *later_kept), *later_id)
    table = labelled_by_text(table, schema)
    return TypedFrame(table, schema, len(columns), None if vector is None else vector[vector > 0], types)


def _nothing_to_measure(table: Table, set_aside: list[str], measure: Measure | None) -> DistalError:
    """Offer a type for a column that was `set_aside` by a guess, if the measure could then take it."""
    fix = "Add a column to measure, or keep fewer."
    for name in set_aside:
        numbers = not is_text(table.dtypes[name])
        if numbers or measure is None or measure.takes_categories:
            types = {name: "numeric" if numbers else "nominal"}
            fix = f"To measure one, give it a type, as in {option('types', types)}."
    return DistalError(f"no column is left to measure: each one labels the rows, is empty or is kept. {fix}")


def _renamed(what: str, given: Mapping[Any, Any] | None, table: Table) -> dict[str, Any]:
    """Return an option that goes by column, under the columns' own names."""
    found, by_column = find_columns(given or {}, table.cells.columns), {}
    for name, value in (given or {}).items():
        if str(name) not in found:
            raise unknown(f"column in {option(what)}:", name, table.cells.columns)
        if (column := found[str(name)]) in by_column:
            raise DistalError(f"{option(what)} names column {column!r} twice. Give it one value.")
        by_column[column] = value
    return by_column


def _located(
    what: str, names: Iterable[Any], table: Table, index: list[str], new_columns: Collection[str] | None
) -> tuple[list[str], list[str]]:
    """Return the table's columns that these names stand for, and the names that only new rows will have."""
    columns, names = list(table.cells.columns), list(map(str, names))
    found = find_columns(names, columns)
    later = [name for name in names if name not in found and name not in index]
    for name in later:
        misspelt = new_columns is None and get_close_matches(name, columns, n=1, cutoff=0.85)
        if misspelt or (new_columns is not None and not find_columns([name], new_columns)):
            raise unknown(f"column in {option(what)}:", name, [*columns, *(new_columns or ())])
    return list(dict.fromkeys(found[name] for name in names if name in found)), later


def _of_fingerprints(table: Table, schema: Schema, weights: Any, notes: list[str]) -> TypedFrame:
    table = released(tidied(schema, table, notes), schema.names)
    first = np.flatnonzero(table.cells[schema.names[0]].notna())[:1]
    width = encode(schema, table.take(first), notes).shape[1]
    return TypedFrame(table, schema, width, given_weights(weights, width, None), {})
