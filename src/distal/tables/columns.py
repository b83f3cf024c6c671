"""The type of each measured column of a frame, and the way from its cells to numbers."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from distal.errors import DistalError, named, option, unknown
from distal.formulas.mixed import TYPES
from distal.tables import tokens
from distal.tables.bits import Bits
from distal.tables.cells import Rules, distinct, is_text
from distal.tables.conversion import read_column
from distal.tables.schema import Column, Schema, level_name
from distal.tables.table import LISTED, Table, as_table, listed

if TYPE_CHECKING:
    Series = pd.Series[Any]


def infer_columns(
    table: Table, names: list[str], types: Mapping[str, Any], notes: list[str]
) -> tuple[tuple[Column, ...], Table]:
    """Type the named columns. Return them, and the table with numbers, dates and gaps in the place of their text."""
    columns, read = [], {}
    for name in names:
        if table.dtypes[name].kind in "iuf" and types.get(name, "numeric") == "numeric":
            columns.append(Column(name))
        else:
            column, read[name] = _infer(table.column(name), types.get(name), table, notes)
            columns.append(column)
    return tuple(columns), table.updated(read)


def _infer(cells: "Series", given: Any, table: Table, notes: list[str]) -> tuple[Column, "Series"]:
    name = str(cells.name)
    if isinstance(given, list | tuple) and given:
        column = Column(name, "ordinal", "level", tuple(dict.fromkeys(map(level_name, given))))
        return column, _tidy(column, cells, table, notes)
    if given is not None and given not in TYPES:
        raise unknown("column type", given, TYPES)
    if isinstance(cells.dtype, pd.CategoricalDtype):
        if given == "ordinal" or (given is None and cells.dtype.ordered):
            return Column(name, "ordinal", "level", tuple(map(level_name, cells.dtype.categories))), cells
        if given is None and not _are_flags(cells):
            given = "nominal"
    if given == "nominal" or (given is None and name in listed((table.rules or {}).get("verbatim"))):
        return Column(name, "nominal", "level"), _with_gaps(cells, lambda text: not text.strip())
    if given or table.rules is not None or pd.api.types.infer_dtype(cells) == "decimal":
        cells = _read(cells, table, notes)
    if given in (None, "binary") and _are_flags(cells):
        return Column(name, "binary"), _with_gaps(cells, _says_nothing)
    if given in ("binary", "ordinal") or (given is None and is_text(cells.dtype)):
        return Column(name, given or "nominal", "level"), cells
    column = Column(name, given or "numeric", "date" if cells.dtype.kind == "M" else "number")
    return column, _tidy(column, cells, table, notes)


def _read(cells: "Series", table: Table, notes: list[str]) -> "Series":
    """Turn text and objects into numbers or dates, where that is what they are."""
    if cells.dtype.kind == "c":
        raise DistalError(f"column {cells.name!r} holds complex numbers. Give their two parts as separate columns.")
    if isinstance(cells.dtype, pd.PeriodDtype):
        return cells.dt.start_time
    if not is_text(cells.dtype):
        return cells
    if pd.api.types.infer_dtype(cells) == "decimal":
        return pd.Series(cells.to_numpy(np.float64, na_value=np.nan), cells.index, name=cells.name)
    if cells.dtype == object:
        distinct(cells)  # refuses lists
    read = read_column(cells.astype(object) if cells.dtype == "category" else cells, table.place, cell_rules(table))
    notes += [f"Column {cells.name!r}: {note}." for note in read.notes]
    return read.values


def cell_rules(table: Table) -> Rules:
    """Return what the user has said of the table's decimal marks, dates and gaps."""
    rules = table.rules or {}
    gaps = rules.get("na")
    return Rules(rules.get("decimal"), rules.get("dates"), None if gaps is None else frozenset(listed(gaps)))


def _with_gaps(cells: "Series", is_gap: Callable[[str], bool]) -> "Series":
    if not is_text(cells.dtype):
        return cells
    gaps = [value for value in distinct(cells)[1] if isinstance(value, str) and is_gap(value)]
    return cells.mask(cells.isin(gaps)) if gaps else cells


def _says_nothing(text: str) -> bool:
    return tokens.is_missing(text, among_numbers=True)


def _flags(values: list[Any], known: bool = True) -> Mapping[Any, bool] | None:
    """Return what each value means, if all are 0 and 1, or no and yes. Where that is `known`, a lone F is false."""
    if set(values) <= {0, 1}:
        return {value: bool(value) for value in values}
    return tokens.yes_no([*values, "yes"] if known else values)


def _are_flags(cells: "Series", known: bool = False) -> bool:
    return cells.dtype.kind not in "mM" and bool(_flags(distinct(cells)[1], known))


def _tidy(column: Column, cells: "Series", table: Table, notes: list[str]) -> "Series":
    """Return the cells with their gaps as NaN, and refuse any that the column cannot hold."""
    if column.reading == "level":
        levels = set(column.levels)
        return _with_gaps(cells, lambda text: text not in levels and tokens.is_missing(text))
    if column.reading in ("hex", "bits"):
        return _with_gaps(cells, tokens.is_missing)
    cells = _read(cells, table, notes)
    if column.reading == "date":
        wanted, right = "a date", cells.dtype.kind == "M"
    elif column.type == "numeric":
        wanted, right = "a number", cells.dtype.kind in "biufm" or _are_flags(cells, known=True)
    else:
        wanted, right = "0 or 1, nor yes or no", _are_flags(cells, known=True)
    if right or cells.isna().all():
        return _with_gaps(cells, _says_nothing)
    codes, values = distinct(cells)
    stray = next((code for code, value in enumerate(values) if column.reading == "date" or not _flags([value])), 0)
    raise DistalError(
        f"{values[stray]!r} in {table.place(int(np.argmax(codes == stray)))}, column {column.name!r} is not {wanted}. "
        f"Mend the cell, or fit with another type for the column, as in {option('types', {column.name: 'nominal'})}."
    )


def tidied(schema: Schema, table: Table, notes: list[str]) -> Table:
    """Read the cells of more rows as those of the fitted rows were read."""
    plain = {c.name for c in schema.columns if (c.type, c.reading) == ("numeric", "number")}
    untidy = (c for c in schema.columns if c.name not in plain or table.dtypes[c.name].kind not in "iuf")
    return table.updated({column.name: _tidy(column, table.column(column.name), table, notes) for column in untidy})


def frame_type(table: Table, names: list[str]) -> np.dtype[Any]:
    """Return float32 if none of these columns needs more, else float64."""
    dtypes = (table.dtypes[name] for name in names)
    kinds = (getattr(dtype, "numpy_dtype", getattr(dtype, "subtype", dtype)) for dtype in dtypes)
    narrow = all(isinstance(kind, np.dtype) and kind.kind == "f" and kind.itemsize <= 4 for kind in kinds)
    return np.dtype(np.float32 if narrow else np.float64)


def encode(schema: Schema, table: Table, notes: list[str]) -> Any:
    """Return the measured columns of a tidy table as a matrix."""
    names = schema.names
    if schema.is_fingerprint:
        return _fingerprints(schema.columns[0], table.column(names[0]).tolist(), table.labels)
    dtypes = [table.dtypes[name] for name in names]
    if not schema.categories and all(dtype.kind in "biuf" for dtype in dtypes):
        frame = table.part(names)
        if all(isinstance(dtype, pd.SparseDtype) and dtype.fill_value == 0 for dtype in dtypes):
            return as_table(frame.sparse.to_coo()).cells  # type: ignore[attr-defined]
        if all(dtype == np.dtype(bool) for dtype in dtypes):
            return frame.to_numpy()
        return frame.to_numpy(frame_type(table, names), na_value=np.nan)
    values = np.empty((len(table), len(names)), frame_type(table, names), order="F")
    for position, column in enumerate(schema.columns):
        cells = table.column(column.name)
        values[:, position] = _levels(column, cells, table, notes) if column.reading == "level" else _numbers(cells)
    return values


def _numbers(cells: "Series") -> Any:
    if cells.dtype.kind == "M":
        cells = pd.to_datetime(cells, utc=True).dt.tz_localize(None) - np.datetime64(0, "s")
    if cells.dtype.kind == "m":
        return cells.to_numpy("timedelta64") / np.timedelta64(1, "s")
    if not is_text(cells.dtype):
        return cells.to_numpy(np.float64, na_value=np.nan)
    codes, values = distinct(cells)
    flags = _flags(values) or {}
    return np.array([*(flags.get(value, np.nan) for value in values), np.nan])[codes]


def _levels(column: Column, cells: "Series", table: Table, notes: list[str]) -> Any:
    """Number the cells by their levels. A new category differs from all; a new rank falls between its neighbours."""
    codes, values = distinct(cells)
    known = {level: position for position, level in enumerate(column.levels)}
    names = list(map(level_name, values))
    numbers = np.array([*(known.get(name, -1) for name in names), np.nan])
    if (numbers == -1).any():
        loose = {tokens.level(level): position for level, position in known.items()}
        for code in np.flatnonzero(numbers == -1):
            numbers[code] = loose.get(tokens.level(names[code]), -1)
    if not (unseen := np.flatnonzero(numbers == -1)).size:
        return numbers[codes]
    if column.type != "ordinal":
        notes.append(f"Column {column.name!r} has new values, which differ from every fitted one.")
        return numbers[codes]
    ranks, new = pd.to_numeric(column.levels, "coerce"), pd.to_numeric([names[code] for code in unseen], "coerce")
    if np.isnan(ranks).any() or np.isnan(new).any() or (np.diff(ranks) <= 0).any() or not len(ranks):
        raise DistalError(
            f"{names[unseen[0]]!r} in {table.place(int(np.argmax(codes == unseen[0])))} is not among the "
            f"{named('level', range(len(known)), column.levels, LISTED)} of ordinal column {column.name!r}. "
            f"Mend the cell, or list all the levels in order in {option('types')}."
        )
    numbers[unseen] = np.interp(new, ranks, np.arange(len(ranks)))
    return numbers[codes]


def _fingerprints(column: Column, texts: list[Any], labels: Any) -> Bits:
    # Read as hexadecimal, a string of bits gets the same checks, and each bit becomes a digit of 0 or 1.
    digits = Bits.from_hex(texts, labels)
    if column.reading == "hex":
        return digits
    if (strays := np.flatnonzero((digits.packed & 0xEE).any(axis=1))).size:
        raise DistalError(f"the fingerprint in {named('row', strays, labels)} has digits other than 0 and 1. Mend it.")
    bits = np.stack([digits.packed >> 4, digits.packed & 1], axis=2).reshape(len(digits), -1)
    return Bits.from_dense(bits[:, : digits.n_bits // 4])
