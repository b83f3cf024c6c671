"""A column of cells to numbers, dates or categories. Files and data frames both come through here."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from distal.errors import option
from distal.tables import tokens
from distal.tables.cells import CellRules, Kind, as_date, as_numeral, is_text, kind_of, stripped_cells, text_of
from distal.tables.faults import ColumnError
from distal.tables.numerals import Numeral

Place = Callable[[int], str]
#: Tells which cells of a column were in quotes, or returns None if the file's quoting cannot tell text from gaps.
Quoting = Callable[[], NDArray[np.bool_] | None]
_Parsed = TypeVar("_Parsed")
#: Levels in which case carries the meaning, as in the genotypes AA, Aa and aa.
_GENOTYPE = re.compile(r"(?:([a-z])/?\1)+")


@dataclass(frozen=True)
class Converted:
    """Typed values, and a phrase for each thing that was inferred."""

    values: "pd.Series[Any]"
    notes: tuple[str, ...] = ()
    #: The spellings that were read as gaps, and the sign or unit that the numbers carried.
    gaps: Collection[str] = ()
    unit: str = ""


class _DistinctCells:
    """A column as its distinct cells, each of which is read once."""

    def __init__(self, column: "pd.Series[Any]", place: Place) -> None:
        self.column, self.place = column, place
        self.codes, distinct = column.factorize()
        self.distinct = stripped_cells(distinct.tolist())

    @cached_property
    def counts(self) -> NDArray[np.intp]:
        return np.bincount(self.codes + 1, minlength=len(self.distinct) + 1)[1:]

    def spread(self, values: NDArray[Any]) -> "pd.Series[Any]":
        """Give each row its cell's value. `values` has one more at the end, for the rows that have no cell."""
        return pd.Series(values[self.codes], self.column.index, name=self.column.name, copy=False)

    def refuse(self, code: int, cause: str, fix: str, **more: Any) -> ColumnError:
        shown, name = text_of(self.distinct[code]), str(self.column.name)
        shown = shown if len(shown) <= 60 else shown[:57] + "..."
        place = self.place(int(np.argmax(self.codes == code)))
        return ColumnError(name, f"{shown!r} in {place}, column {name!r}, {cause}", fix, **more)


def read_as(kind: Kind, column: "pd.Series[Any]", place: Place, rules: CellRules) -> Converted:
    """Read a column of numbers or of dates. `place` names the row at a position, for errors.

    >>> read_as("number", pd.Series(["1,5", "n/a", "2"]), str, CellRules()).values.tolist()
    [1.5, nan, 2.0]
    """
    return (_numbers if kind == "number" else _dates)(_DistinctCells(column, place), rules)


def interpreted(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """Return a kept column as numbers or dates if all its cells are, and otherwise as it is.

    A kept column stays as it was typed, so this comes before any arithmetic on one.

    >>> interpreted(pd.Series(["2.50", "NA"])).tolist(), interpreted(pd.Series(["007", "012"])).tolist()
    ([2.5, nan], ['007', '012'])
    """
    if is_text(column.dtype) and column.dtype != "category":
        with suppress(ColumnError, TypeError):  # TypeError: its cells are lists
            if (kind := kind_of(column, CellRules())) != "text":
                return read_as(kind, column, str, CellRules()).values
    return column


def _parsed(
    cells: _DistinctCells, read: Callable[[Any], _Parsed | None], kind: str, rules: CellRules
) -> tuple[dict[int, _Parsed], list[str]]:
    """Read each distinct cell, and return the spellings of the gaps apart."""
    found, gaps, strays = {}, [], []
    for code, cell in enumerate(cells.distinct):
        if rules.is_gap(cell, among_numbers=True):
            gaps.append(cell)
        elif (value := read(cell)) is None:
            strays.append(code)
        else:
            found[code] = value
    if strays:
        cause, texts = f"is not a {kind}, as most of that column is", [text_of(cells.distinct[c]) for c in strays]
        raise cells.refuse(strays[0], cause, "Mend or empty such cells.", kind="stray", tokens=texts, gaps=gaps)
    return found, gaps


def _majority(cells: _DistinctCells, choices: dict[int, str | None]) -> str | None:
    """Return the decimal mark, order or unit that the most rows have, given that of each distinct cell."""
    votes = Counter[str]()
    for code, choice in choices.items():
        if choice:
            votes[choice] += int(cells.counts[code])
    return max(votes, key=votes.__getitem__, default=None)


def _numbers(cells: _DistinctCells, rules: CellRules) -> Converted:
    found, gaps = _parsed(cells, as_numeral, "number", rules)
    mark, notes = _decimal_mark(cells, found, rules)
    values = np.full(len(cells.distinct) + 1, np.nan)
    for code, number in found.items():
        if (value := number.under(mark)) is None:
            other = "," if mark == "." else "."
            works = rules.decimal and all(cell.under(other) is not None for cell in found.values())
            fix = f"Give {option('decimal', other)}." if works else "Write the whole column one way."
            raise cells.refuse(code, f"is not a number where the decimal mark is {mark!r}", fix)
        values[code] = value
    if unit := _unit(cells, found):
        notes.append(f"dropped the {unit!r} from the numbers, and did not rescale them")
    return Converted(cells.spread(values), tuple(notes), gaps, unit)


def _decimal_mark(cells: _DistinctCells, found: dict[int, Numeral], rules: CellRules) -> tuple[str, list[str]]:
    if rules.decimal:
        return rules.decimal, []
    marked = [code for code, number in found.items() if number.point != number.comma]
    if not marked:
        return ".", []
    commas = any("," in cells.distinct[code] for code in marked)
    mark = _majority(cells, {code: found[code].mark for code in marked}) or rules.likely_decimal
    if len(mark) != 1:
        # 1.234 is far more often a fraction than a thousand, unless the table gives cause for doubt; 1,234 is not.
        if commas or mark:
            point, comma, _ = found[marked[0]]
            fix = f"Give {option('decimal', '.')} for the first, or {option('decimal', ',')} for the second."
            raise cells.refuse(marked[0], f"may be {point:g} or {comma:g}", fix)
        mark = "."
    if mark == ",":
        return mark, [f"read commas as decimal marks ({option('decimal', mark)})"]
    return mark, [f"read commas as thousands separators ({option('decimal', mark)})"] if commas else []


def _unit(cells: _DistinctCells, found: dict[int, Numeral]) -> str:
    """Return the one sign or unit that the numbers carry. Two would put them on different scales."""
    if not any(number.unit for number in found.values()):
        return ""
    # Zero is zero in any unit.
    units = {code: number.unit for code, number in found.items() if number.unit or number.point or number.comma}
    sign = _majority(cells, dict(units)) or ""
    commonest = _majority(cells, {code: unit or " " for code, unit in units.items()}) or ""
    usual = sign if _units_agree(sign, "") else commonest.strip()
    for code, unit in units.items():
        if not _units_agree(unit, usual):
            cause = f"is not in the unit of the rest of that column, which has {repr(usual) if usual else 'none'}"
            raise cells.refuse(code, cause, "Write the whole column in one unit.")
    return sign


def _units_agree(first: str, second: str) -> bool:
    """Tell whether numbers with these signs are on one scale. People write a currency sign on only some amounts."""
    return first == second or (not (first and second) and unicodedata.category((first + second)[-1]) == "Sc")


def _dates(cells: _DistinctCells, rules: CellRules) -> Converted:
    found, gaps = _parsed(cells, as_date, "date", rules)
    ambiguous = [code for code, day in found.items() if day.dmy != day.mdy]
    order = rules.dates or _majority(cells, {code: found[code].order for code in ambiguous}) or rules.likely_dates
    if ambiguous and not order:
        fix = f"Give {option('dates', 'dmy')} if the day comes first, or {option('dates', 'mdy')} if the month does."
        raise cells.refuse(ambiguous[0], "is a date that can be read two ways", fix)
    moments: list[Any] = [None] * (len(cells.distinct) + 1)
    first = "month" if order == "mdy" else "day"
    for code, day in found.items():
        moments[code] = day.under(order or "dmy")
        if moments[code] is None:
            raise cells.refuse(code, f"is not a date where the {first} comes first", "Write the whole column one way.")
    notes = [f"read dates with the {first} first ({option('dates', order)})"] if ambiguous and not rules.dates else []
    return Converted(cells.spread(pd.DatetimeIndex(moments, dtype="M8[us]").to_numpy()), tuple(notes), gaps)


def read_words(
    column: "pd.Series[Any]", place: Place, rules: CellRules, quoting: Quoting, levels: Collection[str] | None = None
) -> Converted:
    """Read text: empty the gaps, and give each category one spelling.

    New rows are judged by the fitted `levels` instead of by each other, and keep their spellings.
    """
    typed: dict[Any, str] = {cell: text_of(cell) for cell in column.array.factorize()[1].tolist()}
    texts, known = set(typed.values()), set(levels or ())
    dash_is_gap = rules.na is None and "+" not in (texts if levels is None else known)
    gaps = {text for text in texts - known if rules.is_gap(text) or (dash_is_gap and text == "-")}
    words = {cell: text for cell, text in typed.items() if text not in gaps}
    usual = _one_spelling(column, words) if levels is None else {}
    notes = []
    if merged := [f"{text!r} as {chosen!r}" for text, chosen in usual.items() if text != chosen]:
        listed = ", ".join(merged[:3]) + (f" and {len(merged) - 3} more" if len(merged) > 3 else "")
        notes.append(f"read {listed} ({option('verbatim', [column.name])} keeps them apart)")
    changes = {cell: usual[text] if levels is None else cell for cell, text in words.items()}
    unchanged = len(words) == len(typed) and all(cell == text for cell, text in changes.items())
    values = column if unchanged else column.map(changes)
    read = Converted(values, tuple(notes), gaps)
    for code in sorted(gaps | (texts & known)) if rules.na is None else ():
        if tokens.may_be_a_code(code, texts - gaps if levels is None else known):
            rows = column.isin([cell for cell, text in typed.items() if text == code]).to_numpy()
            read = _settled_by_quotes(read, code, rows, quoting(), place)
    return read


def _settled_by_quotes(
    read: Converted, code: str, rows: NDArray[np.bool_], quoted: NDArray[np.bool_] | None, place: Place
) -> Converted:
    """Decide whether the NA in these rows is a code or a gap. R, for one, quotes all text and never a gap."""
    name, words = str(read.values.name), read.values.notna().to_numpy() & ~rows
    if quoted is None or not (quoted[rows].any() or quoted[words].all()):
        if code not in read.gaps:  # It is one of the fitted levels.
            return read
        finding = f"{code!r} in {place(int(rows.argmax()))}, column {name!r}, may be a gap or a code like the others"
        raise ColumnError(name, finding, kind="code", tokens=[code], gaps=read.gaps)
    values = read.values.astype(object).mask(rows).mask(rows & quoted, code).infer_objects()
    notes = [f"read {code!r} as a code where it is in quotes"] if quoted[rows].any() else []
    gaps = {*read.gaps} - {code} if quoted[rows].all() else {*read.gaps, code}
    return Converted(values, (*read.notes, *notes), gaps)


def _one_spelling(column: "pd.Series[Any]", typed: dict[Any, str]) -> dict[str, str]:
    """Map each spelling of a category to its commonest. Names of rows, and genotypes, are left as they are."""
    keys = {text: tokens.level(text) for text in typed.values()}
    levels = set(keys.values())
    are_names = tokens.nearly_unique(len(levels), len(column))
    if len(levels) == len(keys) or are_names or all(map(_GENOTYPE.fullmatch, levels)):
        return {text: text for text in keys}
    chosen: dict[str, str] = {}
    return {text: chosen.setdefault(keys[text], text) for text in column.map(typed).value_counts().index}
