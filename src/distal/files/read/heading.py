"""The columns' names, and the check that every row fits under them."""

from collections import Counter, defaultdict
from typing import Any

import pandas as pd

from distal.errors import DistalError, named, option
from distal.files.read.grid import Body, Grid, Row, is_blank
from distal.files.read.table_start import TableStart
from distal.tables.cells import as_numeral, text_of
from distal.tables.table import distinct_names


def _extent(row: Row) -> int:
    """Count a row's cells up to the last that is not empty."""
    return next((length for length in range(len(row), 0, -1) if row[length - 1] is not None), 0)


def _name(cell: Any) -> str:
    return "" if cell is None else " ".join(text_of(cell).split())


def column_names(grid: Grid, layout: TableStart) -> tuple[list[str], list[str]]:
    """Return a name for each column, empty where the header has none, and notes."""
    if layout.header is None:
        return [""] * layout.width, []
    names, notes = [_name(cell) for cell in grid.rows[layout.header]], []
    if _lacks_corner(len(names), layout):
        names.insert(0, "")
        notes.append("the header is one cell short, as R writes it, so the first column names the rows")
    above = grid.rows[layout.header - 1] if layout.header else []
    if len(above) == len(names) and len(above) - above.count(None) > 1:
        # Merged cells: a name that spans both rows is in the upper, and a group's name is in its first column only.
        groups, counts = pd.Series([_name(cell) or None for cell in above], dtype=object).ffill(), Counter(names)
        names = [
            _name(own) if not name else f"{group or ''} {name}".strip() if counts[name] > 1 else name
            for name, own, group in zip(names, above, groups, strict=True)
        ]
    if len(layout.sample) > 1 and all(a == _name(row[0]) for a, row in zip(names[1:], layout.sample, strict=False)):
        # A matrix has its rows' labels for a header, and those may repeat.
        names = [name and distinct for name, distinct in zip(names, distinct_names(names), strict=True)]
    _refuse_repeats(names, grid, layout, layout.header)
    return names, notes


def _refuse_repeats(names: list[str], grid: Grid, layout: TableStart, header: int) -> None:
    columns = defaultdict(list)
    for column, name in enumerate(names, 1):
        columns[name].append(column)
    repeats = [
        f"{name!r} {'twice' if len(found) == 2 else f'{len(found):,} times'}, in {named('column', found)}"
        for name, found in columns.items()
        if name and len(found) > 1
    ]
    if repeats:
        more = f"; and {len(repeats) - 10:,} more like them" if len(repeats) > 10 else ""
        may_be_data = all(as_numeral(names[column]) for column in layout.numbers if column < len(names))
        other = f", or give {option('header', 0)} if that {grid.noun} is data" if may_be_data else ""
        raise DistalError(
            f"the header in {grid.place(header)} has the name {'; '.join(repeats[:10])}{more}. Rename or remove all "
            f"but one{other}."
        )


def _lacks_corner(n_names: int, layout: TableStart) -> bool:
    """Tell whether the rows start with names that the header leaves out, rather than having a cell too many."""
    rows = [row for row in layout.sample if len(row) == n_names + 1]
    if 2 * len(rows) <= len(layout.sample) or all(row[-1] is None for row in rows):
        return False
    # Under one name, 1,5 is a number with a decimal comma as likely as row 1 with the value 5.
    split_number = n_names == 1 and all(text_of(cell).lstrip("-").isdigit() for row in rows for cell in row)
    return len({row[0] for row in rows}) == len(rows) and not split_number


def refuse_ragged(
    body: Body, rows: "pd.Index[int]", names: list[str], grid: Grid, layout: TableStart, pad: bool
) -> None:
    """Refuse the first of `rows` with too many cells or too few: its values may be in the wrong columns."""
    n_names = _extent([name or None for name in names]) or len(names)
    usual = layout.width
    for position, row in body.odd.items():
        if is_blank(row) or position not in rows:
            continue
        cells = f"{len(row)} cell{'s' * (len(row) != 1)}"
        start = f"{grid.place(position)} has {cells}, and the table has {n_names} columns"
        if _extent(row) > len(names):
            extra = next(column for column in range(len(names), len(row)) if row[column] is not None)
            raise DistalError(
                f"{start}: {text_of(row[extra])!r} in column {extra + 1} is one too many. Put quotes round a cell that "
                f"holds the separator, or give the right separator with {option('sep')}."
            )
        # Where every row ends in a separator, one that is a cell short has its empty cell under the last name.
        if not pad and (len(row) < n_names or (len(row) == n_names < usual and row[-1] is None)):
            lacking = min(len(row), n_names - 1)
            name = repr(names[lacking]) if names[lacking] else lacking + 1
            raise DistalError(
                f"{start}: it ends before column {name}. Add the missing cells, or give {option('pad', True)} if short "
                "rows lack only their last ones."
            )


def name_the_rest(
    frame: pd.DataFrame, names: list[str], grid: Grid, layout: TableStart
) -> tuple[dict[int, str], list[str]]:
    """Return the table's columns by position. One with no name gets one, unless it is empty or a note at the side."""
    found, notes = dict[int, str](), []
    last = _extent([name or None for name in names])
    for column, name in enumerate(names):
        cells = frame[column].dropna() if not name else None
        if cells is None:
            found[column] = name
        elif not len(cells):
            continue
        elif layout.header is None:
            found[column] = f"column{len(found) + 1}"
        elif not found:
            found[column] = ""
        elif column >= last and (column - 1 not in found or 2 * len(cells) < len(frame)):
            cell = f"{text_of(cells.iloc[0])[:60]!r} in {grid.place(cells.index[0])}, column {column + 1}"
            if column - 1 in found and as_numeral(cells.iloc[0]):
                raise DistalError(f"{cell}, is past the header's last name. Name that column, or mend the row.")
            notes.append(f"left out a column with no name beside the table ({cell})")
        else:
            found[column] = f"column{column + 1}" + "_" * (f"column{column + 1}" in names)
            notes.append(f"column {column + 1} has no name in the header, and is called {found[column]!r}")
    return found, notes
