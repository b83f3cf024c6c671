"""The type of each measured column of a frame, and the way from its cells to numbers."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from distal.errors import DistalError, named, option, unknown
from distal.formulas.measure import Measure
from distal.formulas.mismatches import ALPHABETS
from distal.formulas.mixed import TYPES
from distal.tables import tokens
from distal.tables.aligned_sequences import AlignedSequences
from distal.tables.alleles import called_like
from distal.tables.bits import Bits
from distal.tables.cells import distinct, is_text
from distal.tables.column_reader import ColumnReader
from distal.tables.conversion import Place
from distal.tables.faults import ColumnError, FitArguments
from distal.tables.schema import Column, Schema, level_name
from distal.tables.table import LISTED, Table, as_table
from distal.tables.text_columns import read_text, refuse_text, with_text

if TYPE_CHECKING:
    Series = pd.Series[Any]

#: Letters are as often categories as flags, so a column of flags remembers which pair of them it used.
_LETTER_PAIRS = (("f", "t"), ("n", "y"))


def infer_columns(
    table: Table,
    names: list[str],
    types: Mapping[str, Any],
    notes: list[str],
    measure: Measure | None = None,
    kept: Sequence[str] = (),
) -> tuple[tuple[Column, ...], Table]:
    """Type the named columns. Return them, and the table with numbers, dates and gaps in the place of their text.

    One error lists all that cannot be read, or that `measure` cannot take. A `keep` that it suggests includes `kept`.
    """
    reader, columns, read = ColumnReader(table), [], {}
    for name in names:
        with reader.gathering():
            if table.dtypes[name].kind in "iuf" and types.get(name, "numeric") == "numeric":
                reader.recall(name)
                columns.append(Column(name, unit=reader.unit(name)))
            else:
                column, read[name] = _infer(name, types.get(name), reader)
                columns.append(column)
    if measure and not (measure.takes_text or measure.text_term):
        refuse_text(columns, measure.name)
    numeric_only = measure is not None and not measure.takes_categories
    levelled = [c for c in columns if c.reading == "level" and (c.type == "nominal" or c.name not in types)]
    categories = [column.name for column in levelled if numeric_only]
    categories += [fault.column for fault in reader.faults if numeric_only and fault.kind == "code"]
    bad = list(dict.fromkeys([*(fault.column for fault in reader.faults), *categories]))
    arguments = FitArguments(
        names,
        kept,
        types,
        measure.name if measure and numeric_only else None,
        categories,
        are_text=all(is_text(table.dtypes[name]) for name in categories),
        may_label=len(bad) == 1 and table.labels is None and table.column(bad[0]).astype(str).is_unique,
    )
    reader.conclude(notes, arguments)
    if not numeric_only and (levelled or measure is not None):
        columns = [_letter_as_level(column, read, types) for column in columns]
    return tuple(columns), table.updated(read)


def _infer(name: str, given: Any, reader: ColumnReader) -> tuple[Column, "Series"]:
    cells = reader.table.column(name)
    if isinstance(given, list | tuple) and given:
        column = Column(name, "ordinal", "level", tuple(dict.fromkeys(map(level_name, given))))
        return column, _tidy(column, reader)
    if given is not None and given not in TYPES:
        raise unknown("column type", given, TYPES)
    if given == "text":
        return Column(name, "text", "text"), read_text(name, reader)
    if isinstance(cells.dtype, pd.CategoricalDtype):
        if given == "ordinal" or (given is None and cells.dtype.ordered):
            return Column(name, "ordinal", "level", tuple(map(level_name, cells.dtype.categories))), cells
        if given is None and not _flag_pair(cells):
            given = "nominal"
    if given == "nominal" or (given is None and reader.is_verbatim(name)):
        # A frame marks its gaps as nulls, so its words are all levels. A file can only spell its gaps.
        literal = reader.is_verbatim(name) or reader.transcript.original is None or cells.dtype == "category"
        return Column(name, "nominal", "level"), _with_gaps(cells, _is_blank) if literal else reader.words(name)
    cells = reader.values(name, codes=given is None)
    if (given is None and _flag_pair(cells)) or (given == "binary" and _first_not_a_flag(cells) is None):
        pair = _flag_pair(cells) or ()
        return Column(name, "binary", levels=pair if pair in _LETTER_PAIRS else ()), _with_gaps(cells, _spells_a_gap)
    if given == "binary" and (count := len(set(map(level_name, distinct(cells)[1])))) > 2:
        finding = f"{count:,} different values in column {name!r} are too many for the type 'binary'"
        raise ColumnError(name, finding, f"Give such a column the type 'nominal' in {option('types')}.")
    if given in ("binary", "ordinal") or (given is None and is_text(cells.dtype)):
        return Column(name, given or "nominal", "level"), cells
    column = Column(name, given or "numeric", "date" if cells.dtype.kind == "M" else "number", unit=reader.unit(name))
    return column, _checked(column, cells, reader, None)


def _letter_as_level(column: Column, read: Mapping[str, "Series"], types: Mapping[str, Any]) -> Column:
    """Make a category of a flag that has one letter throughout, such as a site that is T in every sequence."""
    lone = column.reading == "number" and column.levels and len(distinct(read[column.name])[1]) == 1
    return Column(column.name, "nominal", "level") if lone and column.name not in types else column


def _with_gaps(cells: "Series", is_gap: Callable[[str], bool]) -> "Series":
    if not is_text(cells.dtype):
        return cells
    gaps = [value for value in distinct(cells)[1] if isinstance(value, str) and is_gap(value)]
    return cells.mask(cells.isin(gaps)) if gaps else cells


def _spells_a_gap(text: str) -> bool:
    return tokens.is_missing(text, among_numbers=True)


def _is_blank(text: str) -> bool:
    return not text.strip()


def _flag_pair(cells: "Series") -> tuple[str, str] | None:
    """Return how a column spells no and yes, if it holds nothing else."""
    values = [] if cells.dtype.kind in "mM" else distinct(cells)[1]
    return ("0", "1") if values and set(values) <= {0, 1} else tokens.flag_pair(values)


def _first_not_a_flag(cells: "Series", fitted: Sequence[str] | None = None) -> int | None:
    """Return the first row that says neither yes nor no, in a column that is known to hold flags.

    Spellings may mix there, but the letters of one pair rule out the other's: beside T and F, Y is a third value.
    New rows are judged by the `fitted` letters alone, of which there may be none.
    """
    codes, values = distinct(cells)
    letters = fitted or ()
    for code, value in enumerate(values):
        pair = next((pair for pair in _LETTER_PAIRS if tokens.level(str(value)) in pair), letters)
        letters = letters or (pair if fitted is None else ())
        if (letters and pair != letters) or (tokens.truth(value) is None and not _spells_a_gap(str(value))):
            return int(np.argmax(codes == code))
    return None


def _tidy(column: Column, reader: ColumnReader) -> "Series":
    """Return a column of a known type with its gaps as NaN, and refuse any cell that it cannot hold."""
    name, cells = column.name, reader.table.column(column.name)
    if column.reading == "level":
        cells = _with_gaps(cells, _is_blank) if reader.is_verbatim(name) else reader.words(name, column.levels)
        if column.type == "ordinal" and column.levels:
            _levels(column, cells, reader.place, [])  # refuses an unknown level along with the other columns' faults
        return cells
    if column.reading == "text":
        return read_text(name, reader)
    if column.reading in ALPHABETS:
        return cells
    if column.reading in ("hex", "bits"):
        return _with_gaps(cells, tokens.is_missing)
    return _checked(column, reader.values(name, codes=False), reader, column.levels)


def _checked(column: Column, cells: "Series", reader: ColumnReader, letters: Sequence[str] | None) -> "Series":
    name, row = column.name, None
    if column.reading == "date":
        wanted, row = "a date", None if cells.dtype.kind == "M" or cells.isna().all() else int(cells.notna().argmax())
    elif column.type != "numeric" or cells.dtype.kind not in "biufm":
        spellings = " or ".join(map(str.upper, column.levels)) or "0 or 1, nor yes or no"
        wanted, row = "a number" if column.type == "numeric" else spellings, _first_not_a_flag(cells, letters)
    else:
        _check_unit(column, cells, reader)
    if row is None:
        return _with_gaps(cells, _spells_a_gap)
    (cell,) = cells.iloc[row : row + 1].tolist()
    fix = "Mend the cell, or fit with another type for the column."
    raise ColumnError(name, f"{cell!r} in {reader.place(row)}, column {name!r} is not {wanted}", fix)


def _check_unit(column: Column, cells: "Series", reader: ColumnReader) -> None:
    unit = reader.unit(column.name)
    if column.unit in (None, unit) or cells.dtype.kind == "m":
        return
    # A bare number is taken to be in the other side's unit. Beside a percentage it may as well be a fraction.
    if not (unit and column.unit) and (unit or column.unit) not in ("%", "‰"):
        return
    numbers = cells.to_numpy(np.float64, na_value=0.0)
    if (rows := np.flatnonzero(numbers)).size:  # Zero is zero in any unit.
        found, fitted = (f"in {sign!r}" if sign else "without a unit" for sign in (unit, column.unit))
        raise ColumnError(
            column.name,
            f"{numbers[rows[0]]:g} in {reader.place(int(rows[0]))}, column {column.name!r}, is {found}, and the "
            f"fitted rows are {fitted}",
            "Write the numbers in the unit of the fitted rows, and with the same sign for it.",
        )


def tidied(schema: Schema, table: Table, notes: list[str], fitted: Table | None = None) -> Table:
    """Read the cells of more rows as those of the `fitted` rows were read."""
    schema, table = called_like(schema, table)
    reader, read = ColumnReader(table, fitted), {}
    for column in schema.columns:
        name, plain = column.name, (column.type, column.reading) == ("numeric", "number")
        reader.recall(name)
        if column.unit or reader.unit(name) or not (plain and table.dtypes[name].kind in "iuf"):
            with reader.gathering():
                read[name] = _tidy(column, reader)
    reader.conclude(notes)
    return table.updated(read)


def frame_type(table: Table, names: list[str]) -> np.dtype[Any]:
    """Return float32 if none of these columns needs more, else float64."""
    dtypes = (table.dtypes[name] for name in names)
    kinds = (getattr(dtype, "numpy_dtype", getattr(dtype, "subtype", dtype)) for dtype in dtypes)
    narrow = all(isinstance(kind, np.dtype) and kind.kind == "f" and kind.itemsize <= 4 for kind in kinds)
    return np.dtype(np.float32 if narrow else np.float64)


def encode(schema: Schema, table: Table, notes: list[str]) -> Any:
    """Return the measured columns of a tidy table as a matrix."""
    names = schema.names
    if (alphabet := schema.columns[0].reading) in ALPHABETS:
        return AlignedSequences.of(table.column(names[0]).tolist(), table.labels, alphabet)
    if schema.is_fingerprint:
        return _fingerprints(schema.columns[0], table.column(names[0]).tolist(), table.labels)
    dtypes = [table.dtypes[name] for name in names]
    if not (schema.categories or schema.texts) and all(dtype.kind in "biuf" for dtype in dtypes):
        frame = table.part(names)
        if all(isinstance(dtype, pd.SparseDtype) and dtype.fill_value == 0 for dtype in dtypes):
            return as_table(frame.sparse.to_coo()).cells  # type: ignore[attr-defined]
        if all(dtype == np.dtype(bool) for dtype in dtypes):
            return frame.to_numpy()
        return frame.to_numpy(frame_type(table, names), na_value=np.nan)
    values = np.empty((len(table), len(names)), frame_type(table, names), order="F")
    for position, column in enumerate(schema.columns):
        cells = table.column(column.name)
        if column.reading == "level":
            values[:, position] = _levels(column, cells, table.place, notes)
        elif column.reading != "text":
            values[:, position] = _numbers(cells)
    return with_text(values, schema, table) if schema.texts else values


def _numbers(cells: "Series") -> Any:
    if cells.dtype.kind == "M":
        cells = pd.to_datetime(cells, utc=True).dt.tz_localize(None) - np.datetime64(0, "s")
    if cells.dtype.kind == "m":
        return cells.to_numpy("timedelta64") / np.timedelta64(1, "s")
    if not is_text(cells.dtype):
        return cells.to_numpy(np.float64, na_value=np.nan)
    codes, values = distinct(cells)
    return np.array([*map(tokens.truth, values), None], np.float64)[codes]


def _levels(column: Column, cells: "Series", place: Place, notes: list[str]) -> Any:
    """Number the cells by their levels. A new category differs from all; a new rank falls between its neighbours."""
    codes, values = distinct(cells)
    known = {level: position for position, level in enumerate(column.levels)}
    names = list(map(level_name, values))
    numbers = np.array([*(known.get(name, -1) for name in names), np.nan])
    if (numbers == -1).any():
        # Where the fitted levels tell 250.1 from 250.10, they are codes and not numbers.
        key = _as_value if len(set(map(_as_value, known))) == len(known) else tokens.level
        loose = {key(level): position for level, position in known.items()}
        for code in np.flatnonzero(numbers == -1):
            numbers[code] = loose.get(key(names[code]), -1)
    if not (unseen := np.flatnonzero(numbers == -1)).size:
        return numbers[codes]
    if column.type != "ordinal":
        notes.append(f"Column {column.name!r} has new values, which differ from every fitted one.")
        return numbers[codes]
    ranks, new = pd.to_numeric(column.levels, "coerce"), pd.to_numeric([names[code] for code in unseen], "coerce")
    if np.isnan(ranks).any() or np.isnan(new).any() or (np.diff(ranks) <= 0).any() or not len(ranks):
        raise ColumnError(
            column.name,
            f"{names[unseen[0]]!r} in {place(int(np.argmax(codes == unseen[0])))} is not among the "
            f"{named('level', range(len(known)), column.levels, LISTED)} of ordinal column {column.name!r}",
            f"Mend the cell, or list all the levels in order in {option('types')}.",
        )
    numbers[unseen] = np.interp(new, ranks, np.arange(len(ranks)))
    return numbers[codes]


def _as_value(level: str) -> str:
    """Return what the spellings of a level share, where a number may end in zeros and a day in midnight."""
    text = tokens.level(level).removesuffix(" 00:00:00")
    return text.rstrip("0").removesuffix(".") if re.fullmatch(r"-?\d+\.\d+", text) else text


def _fingerprints(column: Column, texts: list[Any], labels: Any) -> Bits:
    # Read as hexadecimal, a string of bits gets the same checks, and each bit becomes a digit of 0 or 1.
    digits = Bits.from_hex(texts, labels)
    if column.reading == "hex":
        return digits
    if (strays := np.flatnonzero((digits.packed & 0xEE).any(axis=1))).size:
        raise DistalError(f"the fingerprint in {named('row', strays, labels)} has digits other than 0 and 1. Mend it.")
    bits = np.stack([digits.packed >> 4, digits.packed & 1], axis=2).reshape(len(digits), -1)
    return Bits.from_dense(bits[:, : digits.n_bits // 4])
