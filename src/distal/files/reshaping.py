"""A table turned round so that its columns are measured, or squared up as a matrix of distances."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from distal.errors import DistalError, named, option, unknown
from distal.files.sheet import Sheet
from distal.tables import tokens


def column_named(frame: pd.DataFrame, name: str) -> str:
    """Return the column that a user means by a name."""
    for column in [name] if name in frame else frame.columns:
        if tokens.column_key(column) == tokens.column_key(name):
            return column
    raise unknown("column", name, frame.columns)


def transposed(sheet: Sheet, id: str | None = None, keep: Collection[str] = ()) -> Sheet:
    """Make each column a row. The rows' labels become the header, and kept columns are left out."""
    kept = [column_named(sheet.frame, name) for name in keep]
    label = column_named(sheet.frame, id) if id else next((name for name in sheet.frame if name not in kept), None)
    frame = sheet.frame.drop(columns=[name for name in kept if name != label])
    if label is None or (id and frame.shape[1] == 1):
        raise DistalError(f"no column is left for {option('transpose', True)} to make a row of.")
    if id or frame[label].dtype.kind not in "iufb" or (sheet.has_header and tokens.is_identifier(label)):
        frame = frame.set_index(label)
    if text := [name for name, dtype in frame.dtypes.items() if dtype.kind not in "iufb"]:
        raise DistalError(
            f"{option('transpose', True)} makes a row of each column, and needs numbers, which "
            f"{named('column', range(len(text)), text)} lacks. Leave it out with {option('keep', text)}."
        )
    # Repeated names are numbered, since columns need their own.
    labels = pd.Series([str(name) for name in frame.index])
    repeat = labels.groupby(labels).cumcount()
    header = labels.where(repeat == 0, labels + " (" + (repeat + 1).astype(str) + ")")
    turned = pd.DataFrame(frame.to_numpy(float, na_value=np.nan).T, frame.columns.rename("column"), header.tolist())
    notes = [f"Left out {named('column', range(len(kept)), kept)}, since the columns are the rows now."] if kept else []
    return Sheet(
        turned, sheet.notes + notes, False, sheet.origin, sheet.choices, lambda at: f"column {turned.index[at]!r}"
    )


def as_matrix(sheet: Sheet, similarity: bool = False) -> Sheet:
    """Mend what is usual in a typed matrix: numbers for names along the top, one triangle, or an empty diagonal."""
    frame, notes = sheet.frame, list(sheet.notes)
    numbers = [str(name) for name, dtype in frame.dtypes.items() if dtype.kind in "iuf"]
    if not sheet.has_header and len(frame) == len(numbers) + 1 > 2 and frame[numbers].iloc[0].is_unique:
        names = [f"{name:.15g}" for name in frame[numbers].iloc[0]]
        frame = frame.iloc[1:].rename(columns=dict(zip(numbers, names, strict=True))).reset_index(drop=True)
        sheet = replace(sheet, frame=frame, has_header=True)
        numbers, notes = names, [note for note in notes if not note.startswith("Found no header")]
    numbers = numbers[-len(frame) :]
    if len(numbers) != len(frame) or not frame[numbers].isna().any(axis=None):
        return replace(sheet, notes=notes)
    values = frame[numbers].to_numpy(float, copy=True)
    gaps = np.isnan(values)
    if gaps.diagonal().all():
        np.fill_diagonal(values, float(similarity))
        notes.append(f"Filled the empty diagonal with {int(similarity)}.")
    upper = np.tri(len(values), k=-1, dtype=bool).T
    for empty in (upper, upper.T):
        if gaps[empty].all():
            values[empty] = values.T[empty]
            notes.append("Filled the empty triangle from the other.")
    square = pd.DataFrame(values, frame.index, numbers)
    return replace(sheet, frame=pd.concat([frame.drop(columns=numbers), square], axis=1), notes=notes)
