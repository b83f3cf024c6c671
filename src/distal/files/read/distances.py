"""A matrix of distances as people keep it: labelled by numbers, as one triangle, or with an empty diagonal."""

from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from distal.engine.machine import require_memory
from distal.errors import DistalError
from distal.files.read.grid import Grid, Row, is_blank
from distal.files.read.sheet import Sheet
from distal.tables.cells import as_numeral, is_text, text_of
from distal.tables.columns import encode, tidied
from distal.tables.pairs import pairs_in
from distal.tables.roles import labelled_by
from distal.tables.schema import Column, Schema
from distal.tables.table import Table, is_sparse, listed
from distal.tables.transcript import restored


def skbio_sheet(matrix: Any) -> Sheet:
    """Return scikit-bio's DistanceMatrix as a sheet."""
    about = pd.DataFrame(index=pd.Index(matrix.ids))
    return Sheet.beside(matrix.redundant_form(), about, matrix.ids, holds_distances=True)


def header_of_labels(grid: Grid) -> int | None:
    """Return the line of a matrix's header, where its labels are numbers and could pass for a row of distances.

    Return 0 if the first line is plainly distances or a pair, and None to leave it to the reader of any table.
    """
    top = [(at, row) for at, row in islice(enumerate(grid.rows), 40) if not is_blank(row)]
    is_list = len(top) > 4 and len(top[-1][1]) == 3  # of pairs, whose labels recur
    for index, (at, row) in enumerate([] if is_list else top[:5]):
        below = [cells for _, cells in top[index + 1 : index + 1 + min(len(row) - 1, 10)]]
        names = [text_of(cell) for cell in row if cell is not None]
        if len(below) < 2 or len(set(names)) < len(names) or not any(map(as_numeral, names)):
            continue
        # A symmetric matrix without labels also repeats its first row down its side, but has no corner cell.
        has_corner = len(below[0]) > len(row) or (not as_numeral(row[0]) and _diagonal([row, *below]) != {None})
        side = [text_of(cells[0]) for cells in below]
        header = set(map(text_of, row[len(below[0]) == len(row) :]))
        if has_corner and len(set(side)) == len(side) and set(side) <= header:
            return grid.number(at)
        if len(_diagonal(below)) == 1 and _diagonal(below) <= {0, 1, None} and len(_diagonal([row, *below])) > 1:
            return grid.number(at)
    rows = [row for _, row in top[:10]]
    if not rows or not as_numeral(rows[0][-1]):
        return None
    is_pair = len(rows[0]) == 3 and None not in rows[0] and list(map(text_of, rows[0])) != ["0", "1", "2"]
    return 0 if is_pair or _diagonal(rows) in ({0}, {1}) else None


def _diagonal(rows: list[Row]) -> set[Any]:
    cells = (row[at] if at < len(row) else None for at, row in enumerate(rows))
    return {number.point or number.comma or 0 if (number := as_numeral(cell)) else cell for cell in cells}


def as_matrix(sheet: Sheet, similarity: bool = False) -> Sheet:
    """Return a sheet with its labels as typed, without describing columns, and with an empty half filled in."""
    if sheet.values is not None:
        return _of_values(sheet, similarity)
    frame = sheet.frame.drop(columns=list(sheet.keep))
    # Only the labels tell three pairs from a matrix, and there 7.1 must not equal 7.10.
    may_be_three_pairs = frame.shape == (3, 3) and any(map(is_text, frame.dtypes.iloc[:2]))
    typed = restored(sheet.table(), list(frame.columns[:2])).cells[frame.columns] if may_be_three_pairs else frame
    if (pairs := pairs_in(typed)) is not None:
        sheet = sheet.settled(frame.columns.drop(pairs.columns[2]))
        return replace(sheet, id=None, keep=(), frame=sheet.frame[pairs.columns])
    labelled = frame.shape[1] > len(frame) or is_text(frame.dtypes.iloc[0])
    label = sheet.id or (frame.columns[0] if labelled else None)
    sheet = sheet.settled([*listed(label), *sheet.keep])
    frame, notes = sheet.frame.drop(columns=list(sheet.keep)), list(sheet.notes)
    numbers = [name for name, dtype in frame.dtypes.items() if dtype.kind in "iuf" and name != label]
    if len(numbers) == len(frame) and frame[numbers].isna().any(axis=None):
        values = frame[numbers].to_numpy(float, copy=True)
        notes += _fill(values, similarity)
        frame = pd.concat([frame.drop(columns=numbers), pd.DataFrame(values, frame.index, numbers)], axis=1)
    return replace(sheet, frame=frame, notes=notes, id=None, keep=(), all_measured=False)


def _of_values(sheet: Sheet, similarity: bool) -> Sheet:
    values = sheet.values
    if is_sparse(values):
        require_memory(8 * values.shape[0] * values.shape[1], "the matrix", "Give fewer rows.")
        values = values.toarray()
    if sheet.holds_distances and np.isnan(values.diagonal()).all():
        np.fill_diagonal(values, float(similarity))
    return replace(sheet, values=values)


def _fill(values: Any, similarity: bool) -> list[str]:
    """Fill in an empty diagonal or triangle, and return notes."""
    gaps, notes = np.isnan(values), []
    if gaps.diagonal().all():
        np.fill_diagonal(values, float(similarity))
        notes.append(f"Filled the empty diagonal with {int(similarity)}.")
    upper = np.tri(len(values), k=-1, dtype=bool).T
    for empty in (upper, upper.T):
        if gaps[empty].all():
            values[empty] = values.T[empty]
            notes.append("Filled the empty triangle from the other.")
    return notes


def square(table: Table, has_header: bool = True) -> Table:
    """Return a frame as a matrix whose columns follow its rows.

    A first column that is text, or one too many, has the labels. Without row labels, the header gives them.
    """
    first = table.cells.columns[0]
    if table.cells.shape[1] == len(table) + 1 or (table.labels is None and is_text(table.cells[first].dtype)):
        table = labelled_by(table, first)
    names, rows = list(table.cells.columns), [str(label) for label in table.index()]
    if sorted(rows) == sorted(names):
        names = rows
    elif table.labels is None and has_header and len(names) == len(table):
        table = replace(table, labels=pd.Index(names))
    if not names:
        raise DistalError("the matrix has labels but no distances. Give each label a row of numbers.")
    schema = Schema(tuple(map(Column, names)))
    return Table(encode(schema, tidied(schema, table, []), []), table.labels, given=table.given)
