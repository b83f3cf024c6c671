"""Rows that stand in a table without being data: blank rows, footnotes and totals."""

import re
from typing import Any

import numpy as np
import pandas as pd

from distal import tuning
from distal.errors import DistalError, option
from distal.files.read.footnotes import count_footnotes
from distal.files.read.grid import Body, Grid, is_blank
from distal.files.read.table_start import TableStart
from distal.tables import tokens
from distal.tables.cells import CellRules, text_of

#: These always mean a summary. The others may be names (Max, SD), and count only if the numbers agree.
_TOTAL = re.compile(r"(?:grand |sub-? ?|column )?totals?|totale|sum|summe|gesamt|insgesamt|合計|итого")
_STATISTIC = re.compile(r"mean|average|avg|median|min(?:imum)?|max(?:imum)?|sd|std|st\.? ?dev|count|n|all|overall")
_SUBTOTALS = [spell(word) for word in ("total", "subtotal", "grand total") for spell in (str, str.title, str.upper)]


def without_blanks_and_footnotes(
    body: Body, grid: Grid, layout: TableStart, footnotes: bool, rules: CellRules
) -> tuple[pd.DataFrame, list[str]]:
    """Return the body less its blank rows and, if asked, the lines of text below it."""
    blank = {position for position, row in body.odd.items() if is_blank(row)}
    frame = body.frame[~body.frame.index.isin(blank)] if blank else body.frame
    count = count_footnotes(frame, blank, layout, rules) if footnotes else 0
    notes = [_left_out(grid, frame.index[-count:], "text below the table", frame.index[:-count])] if count else []
    frame = frame.iloc[: len(frame) - count]
    last = frame.index[-1] if len(frame) else 0
    if inside := sorted(position for position in blank if position < last):
        more = f" and {len(inside) - 1:,} more like it" if len(inside) > 1 else ""
        notes.append(f"left out {grid.place(inside[0])}{more}, with nothing in it")
    return frame, notes


def _left_out(grid: Grid, rows: Any, what: str, rest: Any) -> str:
    return f"left out {grid.place(*rows)}, {what} ({option('lines', _span(grid, rest))})"


def _span(grid: Grid, rows: Any) -> str:
    return f"{grid.number(rows[0])}..{grid.number(rows[-1])}"


def summary_labels(frame: pd.DataFrame) -> dict[int, tuple[Any, str]]:
    """Find the rows at either end that start with a word such as Total, which no other row does."""
    found = {}
    for ends in (frame.index[:-9:-1], frame.index[:1]):
        for position in ends:
            row = frame.iloc[:, :5].loc[position].dropna()
            word = tokens.level(text_of(row.iloc[0])).rstrip(":") if len(row) else ""
            is_summary = _TOTAL.fullmatch(word) or _STATISTIC.fullmatch(word)
            if not is_summary or (frame[row.index[0]] == row.iloc[0]).sum() > 1:
                break
            found[position] = (row.index[0], word)
    return found if len(found) < len(frame) - 1 else {}


def summary_rows(typed: pd.DataFrame, labelled: dict[int, tuple[Any, str]], grid: Grid) -> tuple[list[int], list[str]]:
    """Return the rows that sum up the others, with a note; refuse one that says it does and does not."""
    numbers = typed.iloc[:, : tuning.WIDE_FILE_COLUMNS].select_dtypes("number")
    if not labelled:
        rows = [int(typed.index[-1])] if _ends_in_sums(numbers) else []
    else:
        rest = numbers.drop(index=list(labelled))
        statistics = rest.agg(["sum", "mean", "median", "min", "max", "std", "count"]) if rest.shape[1] else rest
        rows = [at for at in sorted(labelled) if _matches_a_statistic(numbers.loc[[at]], statistics, labelled[at][1])]
    kept = typed.index.drop(rows) if rows else typed.index
    for at in kept.intersection(list(labelled)):
        if _TOTAL.fullmatch(labelled[at][1]):
            rest_span = _span(grid, kept.drop([at]))
            raise DistalError(
                f"{grid.place(at)} is labelled as a total, but is not the sum of the other rows. Give "
                f"{option('lines', rest_span)} to leave it out, or {option('lines', _span(grid, kept))} if it is a "
                "row like them."
            )
    return rows, [_left_out(grid, [at], "which sums up the other rows", kept) for at in rows]


def _matches_a_statistic(row: pd.DataFrame, statistics: pd.DataFrame, word: str) -> bool:
    values = row.to_numpy(float)[0]
    given = ~np.isnan(values)
    if not given.any():
        return bool(_TOTAL.fullmatch(word))
    # A summary is often shown rounded; allow half a unit of its last digit.
    slack = [0.5001 * 10.0 ** -len(text_of(float(value)).partition(".")[2]) for value in values]
    close = np.abs(statistics.to_numpy(float) - values) <= slack + 1e-9 * np.abs(values)
    if _TOTAL.fullmatch(word):
        return bool(close[:2].any())
    return bool(close[:, given].all(axis=1).any())


def _ends_in_sums(numbers: pd.DataFrame) -> bool:
    """Tell whether the last row is the sum of the others in every column, too many and too large for chance."""
    if len(numbers) < 6:
        return False
    telling = 0
    for index, last in enumerate(numbers.iloc[-1].tolist()):
        if last == last:
            above = numbers.iloc[:-1, index]
            if np.isinf(last) or not abs(above.sum() - last) <= 1e-9 * abs(last):
                return False
            telling += (above.fillna(0) != 0).sum() >= 4 and last != 0
    return telling >= 2


def refuse_subtotals(labels: "pd.Series[Any]", grid: Grid) -> None:
    """Refuse a total in the middle of a table, where no rule can tell which rows it covers."""
    if (found := labels.isin(_SUBTOTALS)).any():
        position = int(labels.index[int(found.argmax())])
        raise DistalError(
            f"{grid.place(position)}, {labels[position]!r}, looks like a total among the rows of data. "
            f"Remove such rows, or give {option('lines', _span(grid, labels.index))} if it is a row like the others."
        )
