"""From whatever a user gives to a table. Python's calls and the commands all read their files here."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import length_hint
from typing import TYPE_CHECKING, Any

import numpy as np

from distal.errors import DistalError, option
from distal.formulas.catalogue import resolve
from distal.formulas.measure import Measure
from distal.tables.table import Table, as_table, listed, without
from distal.tables.weights import by_name

if TYPE_CHECKING:
    from distal.files.read.sheet import Sheet

#: The reading options that concern cells, and so hold for data frames and for new rows too.
CELL_OPTIONS = ("decimal", "dates", "na", "verbatim")


@dataclass(frozen=True)
class Input:
    """A table, with the notes and options from reading it."""

    table: Table
    notes: list[str] = field(default_factory=list)
    #: The reading options that were given.
    choices: dict[str, Any] = field(default_factory=dict)
    #: The options that are not about reading.
    others: dict[str, Any] = field(default_factory=dict)
    origin: str | None = None
    #: Whether a column's name may show that it identifies the rows.
    has_header: bool = True
    #: The column of labels and those to keep: the user's, with those that the data declares.
    id: Any = None
    keep: Any = ()


def cell_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options that concern cells."""
    return {name: options[name] for name in CELL_OPTIONS if name in options}


def is_sheet(data: Any) -> bool:
    """Tell whether this is a `Sheet`, without importing pandas."""
    return hasattr(type(data), "holds_distances")


def _measures_text(metrics: Any, types: Any) -> bool:
    named = [metrics] if isinstance(metrics, str | Measure) else metrics if isinstance(metrics, list) else []
    typed = isinstance(types, Mapping) and any(isinstance(type, str) and type == "text" for type in types.values())
    return typed or any(resolve(metric).takes_text for metric in named)


def opened(data: Any, options: Mapping[str, Any], *, matrix: bool = False) -> Any:
    """Return a path, AnnData or a DistanceMatrix as a sheet, read under the keywords of `fit`; other data as it is.

    `matrix` says that a file holds distances.
    """
    if isinstance(data, str | os.PathLike):
        from distal.files.read.reading import read_table
        from distal.files.read.sheet import READING_OPTIONS

        types, weights = options.get("types"), by_name(options.get("weights")) or {}
        levelled = [name for name, type in types.items() if type != "numeric"] if isinstance(types, Mapping) else []
        return read_table(
            data,
            id=None if options.get("id") is None else str(options["id"]),
            keep=[*listed(options.get("keep")), *levelled, *(name for name in weights if weights[name] == 0)],
            matrix=matrix,
            fitted_layer=options.get("fitted_layer"),
            free_text=options.get("free_text") or _measures_text(options.get("metric"), types),
            **{name: value for name, value in options.items() if name in READING_OPTIONS},
        )
    if hasattr(type(data), "obs_names"):
        from distal.files.read.h5ad import anndata_sheet

        return anndata_sheet(data, options.get("layer") or options.get("fitted_layer"))
    if hasattr(type(data), "redundant_form"):
        from distal.files.read.distances import skbio_sheet

        return skbio_sheet(data)
    return data


def opened_like(data: Any, choices: Mapping[str, Any], measured: Sequence[Any], options: Mapping[str, Any]) -> Any:
    """Open new rows as the fitted ones were, and transpose them if those were. `options` override the `choices`.

    `measured` has the names of the fitted columns.
    """
    inherited = {name: choices[name] for name in ("id", "keep", *CELL_OPTIONS) if name in choices}
    free_text = _measures_text(choices.get("metric"), choices.get("types"))
    options = inherited | {"fitted_layer": choices.get("layer"), "free_text": free_text} | dict(options)
    data = opened(data, options)
    if is_sheet(data) and data.values is not None and options.get("id") in data.keep and not data.is_transposed:
        data = replace(data, id=options["id"])
    if not (choices.get("transpose") or options.get("transpose")):
        return data
    from distal.files.read.reshaping import transposed_like

    return transposed_like(data, options.get("id"), listed(options.get("keep")), measured)


def read(data: Any, options: Mapping[str, Any], *, one_row: bool = False, **columns: Any) -> Input:
    """Read a file or copy a table, under the reading options. `columns` has `id`, `keep`, `types` and `weights`."""
    data, id, keep = opened(data, {**options, **columns}), columns.get("id"), columns.get("keep", ())
    options, choices = dict(options), dict[str, Any]()
    if options.pop("transpose", False):
        from distal.files.read.reshaping import transposed

        choices = {"transpose": True} | ({} if id is None else {"id": id}) | ({"keep": keep} if listed(keep) else {})
        data, id, keep = transposed(data, id, listed(keep)), None, ()
    if not is_sheet(data):
        if options.get("layer") is not None:
            raise DistalError(f"{option('layer')} picks among the matrices of AnnData, and this is a single table.")
        table = as_table(data, one_row=one_row)
        rules = cell_options(options) if table.is_frame else {}
        others = {name: value for name, value in options.items() if name not in rules and name != "layer"}
        return Input(
            replace(table, rules=cell_options(options)), choices=rules | choices, others=others, id=id, keep=keep
        )
    table, id, keep = _with_roles(data, id, listed(keep), columns.get("types"), columns.get("weights"))
    if not table.is_frame and columns.get("id") is not None:
        choices["id"] = columns["id"]
    return _from_sheet(data, table, options, choices, id=id, keep=keep)


def _from_sheet(sheet: "Sheet", table: Table, options: dict[str, Any], choices: dict[str, Any], **roles: Any) -> Input:
    from distal.files.read.sheet import READING_OPTIONS

    others = {name: value for name, value in options.items() if name not in READING_OPTIONS}
    has_header, origin = sheet.has_header and not sheet.all_measured, sheet.origin or None
    return Input(table, list(sheet.notes), sheet.choices | choices, others, origin, has_header, **roles)


def read_distances(data: Any, similarity: bool, options: dict[str, Any]) -> tuple[Input, dict[str, Any]]:
    """Return the matrix that a file, a frame or a list of pairs holds, and the options that are not about reading."""
    id = options.pop("id", None)
    data = opened(data, options | {"id": id}, matrix=True)
    triples = isinstance(data, list | tuple | np.ndarray) and len(data) and length_hint(data[0]) == 3
    if not (triples or is_sheet(data) or hasattr(data, "columns")):
        return Input(Table(data)), options
    import pandas as pd

    from distal.files.read.distances import as_matrix, square
    from distal.tables.pairs import from_pairs, pairs_in

    gaps_allowed = options.get("undefined", "raise") != "raise"
    if triples:
        pairs = pairs_in(data)
        return Input(Table(data) if pairs is None else from_pairs(pairs, similarity, gaps_allowed)), options
    if is_sheet(data) and (data := as_matrix(data, similarity)).values is not None:
        labels = None if isinstance(data.frame.index, pd.RangeIndex) else data.frame.index
        given = _from_sheet(data, Table(data.values, labels), options, {})
        return given, given.others
    given = read(data, options)
    pairs = pairs_in(given.table.cells) if given.table.is_frame else None
    table = square(given.table, given.has_header) if pairs is None else from_pairs(pairs, similarity, gaps_allowed)
    return replace(given, table=table), given.others


def _with_roles(sheet: "Sheet", id: Any, keep: list[str], types: Any, weights: Any) -> tuple[Table, Any, Any]:
    """Return a sheet's table, its column of labels and those to keep. What the user says of a column wins."""
    from distal.tables.roles import find_columns

    weighted = [name for name, weight in (by_name(weights) or {}).items() if weight != 0]
    claimed = [*(types if isinstance(types, Mapping) else ()), *weighted]
    measured, kept, own = (find_columns(names, sheet.columns) for names in (claimed, keep, listed(id)))
    settled = [*measured.values(), *kept.values(), *own.values()]
    declared = without(dict.fromkeys([*listed(sheet.id), *sheet.keep]), settled)
    # Only a frame's columns can be given roles one by one.
    describing = set(sheet.frame.columns)
    if types or not describing >= {*kept.values(), *own.values()} or describing & {*measured.values()}:
        sheet = sheet.merged()
    table = sheet.table()
    if table.is_frame:
        if id is None and sheet.id in declared:
            id = declared.pop(0)
        return table, id, keep + declared
    if (label := own.get(str(id), sheet.id)) is not None:
        table, id = sheet.labelled(label), None if own or id is None else id
    return table, id, without(keep, kept)
