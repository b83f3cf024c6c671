"""A table transposed, so that its columns are the rows that are compared."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from distal.errors import DistalError, option, unknown
from distal.files.read.sheet import Sheet
from distal.tables.aligned_sequences import AlignedSequences
from distal.tables.bits import Bits
from distal.tables.conversion import interpreted
from distal.tables.roles import find_columns, labels_transposed
from distal.tables.table import as_table, columns_named, listed, without


def column_named(frame: pd.DataFrame, name: str) -> str:
    """Return the column that a user means by a name."""
    if (column := find_columns([name], frame.columns).get(str(name))) is not None:
        return column
    raise unknown("column", name, frame.columns)


def transposed(data: Any, id: Any = None, keep: Collection[str] = ()) -> Any:
    """Make each column of a sheet, frame or matrix a row.

    The rows' labels, which `id` may name, become the header. The columns in `keep` are left out.
    """
    sheet = _as_sheet(data)
    if not isinstance(sheet, Sheet):
        if id is not None or keep:
            raise DistalError(f"an array is transposed whole, without {option('id')} or {option('keep')}. Slice it.")
        return _turned(sheet)
    about = sheet.column_annotations
    # A name that no column has yet may be one that the transposed table will have.
    present = find_columns(keep, sheet.columns)
    later, left_out = without(keep, present), list(present.values())
    if sheet.values is None or isinstance(sheet.values, AlignedSequences) or not set(left_out) <= set(sheet.keep):
        values, names, labels, sheet = _numbers(sheet.merged(), id, left_out)
    else:
        values, names = sheet.values, sheet.value_names
        labels = sheet.frame[column_named(sheet.frame, label)] if (label := id or sheet.id) else sheet.frame.index
    rows = pd.RangeIndex(values.shape[1]) if names is None else pd.Index(names, name="column")
    about = pd.DataFrame(index=rows) if about is None else about[~about.index.duplicated()].reindex(rows)
    notes = list(sheet.notes)
    if left_out:
        notes.append(f"Left out {columns_named(left_out, 3)}, since the columns are the rows now.")
    turned = Sheet.beside(
        _turned(values),
        about,
        None if names is None and isinstance(labels, pd.RangeIndex) else labels.tolist(),
        notes=notes,
        origin=sheet.origin,
        choices=sheet.choices,
        is_transposed=True,
    )
    found = find_columns(later, turned.columns)
    for name in without(later, found):
        raise unknown("column", name, [*sheet.columns, *turned.keep])
    more = without(found.values(), turned.keep)
    return replace(turned.merged(), keep=(*turned.keep, *more)) if more else turned


def transposed_like(data: Any, id: Any, keep: Collection[str], fitted: Sequence[Any]) -> Any:
    """Transpose new rows as the fitted ones were, unless they have some of the `fitted` columns already."""
    cells = data.values() if isinstance(data, Mapping) else data
    if isinstance(data, Mapping | np.ndarray | pd.Series | list | tuple) and not any(map(is_list_like, cells)):
        return data  # a single row
    sheet = _as_sheet(data)
    if not isinstance(sheet, Sheet):
        return _turned(sheet)
    by_name = bool(fitted) and str(fitted[0]) != "0"
    if sheet.is_transposed or (by_name and len(sheet.frame) != len(fitted) and set(sheet.columns) & set(fitted)):
        return data
    found = find_columns([*listed(id), *keep], sheet.columns)
    return transposed(sheet, found.get(str(id)), [name for name in keep if name in found])


def _as_sheet(data: Any) -> Any:
    """Return data with named columns as a sheet, and any other as a matrix."""
    if isinstance(data, Sheet):
        return data
    table = as_table(data)
    return Sheet(table.by_label()) if table.is_frame else table.cells


def _turned(matrix: Any) -> Any:
    return (matrix.unpacked() if isinstance(matrix, Bits) else matrix).T


def _numbers(sheet: Sheet, id: Any, left_out: list[str]) -> tuple[Any, Any, Any, Sheet]:
    """Return a frame's measured columns as a matrix, their names, the rows' labels, and the sheet with its notes."""
    frame, label = sheet.frame, sheet.id if id is None else column_named(sheet.frame, id)
    names = without(frame.columns, [*left_out, *sheet.keep, *listed(label), *listed(sheet.id)])
    unlabelled = label is None and isinstance(frame.index, pd.RangeIndex) and not sheet.all_measured
    if unlabelled and names and labels_transposed(frame[names[0]], sheet.has_header):
        label = names.pop(0)
    if not names:
        raise DistalError(f"no column is left for {option('transpose', True)} to make a row of.")
    sheet = sheet.settled(without(frame.columns, names))
    # A column whose name suggests labels was left as typed.
    numbers = sheet.frame[names]
    as_text = numbers.select_dtypes(exclude=["number", "bool"])
    numbers = numbers.assign(**{str(name): interpreted(cells) for name, cells in as_text.items()})
    if text := [name for name, dtype in numbers.dtypes.items() if dtype.kind not in "iufb"]:
        raise DistalError(
            f"{option('transpose', True)} makes a row of each column, and needs numbers, which "
            f"{columns_named(text, 3)} lacks. Leave it out with {option('keep', text)}."
        )
    labels = frame.index if label is None else sheet.frame[label]
    return numbers.to_numpy(float, na_value=np.nan), names, labels, sheet
