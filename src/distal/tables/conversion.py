"""A column of cells to numbers, dates or categories. Files and data frames both come through here."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from distal.errors import DistalError, option
from distal.tables import tokens
from distal.tables.cells import Kind, Rules, as_date, as_numeral, as_typed, kind_of, sample_of, text_of
from distal.tables.numerals import Numeral

Place = Callable[[int], str]
_Parsed = TypeVar("_Parsed")
#: Levels in which case carries the meaning, as in the genotypes AA, Aa and aa.
_GENOTYPE = re.compile(r"(?:([a-z])/?\1)+")


@dataclass(frozen=True)
class Converted:
    """Typed values, and a phrase for each thing that was inferred."""

    values: "pd.Series[Any]"
    kind: Kind
    notes: tuple[str, ...] = ()


class _Cells:
    """A column as its distinct cells, each of which is read once."""

    def __init__(self, column: "pd.Series[Any]", place: Place) -> None:
        self.column, self.place = column, place
        self.codes, distinct = column.factorize()
        self.distinct: list[Any] = [
            cell.strip(tokens.PADDING) if isinstance(cell, str) else cell for cell in distinct.tolist()
        ]

    @cached_property
    def counts(self) -> NDArray[np.intp]:
        return np.bincount(self.codes + 1, minlength=len(self.distinct) + 1)[1:]

    def spread(self, values: NDArray[Any]) -> "pd.Series[Any]":
        """Give each row its cell's value. `values` has one more at the end, for the rows that have no cell."""
        return pd.Series(values[self.codes], self.column.index, name=self.column.name, copy=False)

    def refuse(self, code: int, cause: str, fix: str) -> DistalError:
        shown = text_of(self.distinct[code])
        shown = shown if len(shown) <= 60 else shown[:57] + "..."
        place = self.place(int(np.argmax(self.codes == code)))
        return DistalError(f"{shown!r} in {place}, column {self.column.name!r}, {cause}. {fix}")

    def stray(self, code: int, kind: str) -> DistalError:
        name = self.column.name
        return self.refuse(
            code,
            f"is not a {kind}, as most of that column is",
            f"Mend or empty the cell, or give {option('types', {name: 'nominal'})} if the column holds categories, "
            f"{option('id', name)} if it names the rows, or {option('keep', [name])} to leave it unmeasured.",
        )


def read_column(column: "pd.Series[Any]", place: Place, rules: Rules | None = None) -> Converted:
    """Read a column as what most of its cells are. `place` names the row at a position, for errors.

    >>> read_column(pd.Series(["1,5", "n/a", "2"], name="size"), str).values.tolist()
    [1.5, nan, 2.0]
    >>> read_column(pd.Series(["1", "2", "c. 3"], name="size"), lambda row: f"row {row}")
    Traceback (most recent call last):
    distal.errors.DistalError: 'c. 3' in row 2, column 'size', is not a number, as most of that column is. ...
    """
    rules = rules or Rules()
    if column.dtype.kind in "iuf":
        return Converted(column, "number")
    sample = sample_of(column)
    if all(rules.is_gap(cell, among_numbers=True) for cell in sample):
        sample = _Cells(column, place).distinct
    kind = kind_of(sample, rules)
    if kind == "text":
        return read_words(column, sample, rules)
    return (_numbers if kind == "number" else _dates)(_Cells(column, place), rules)


def _parsed(cells: _Cells, read: Callable[[Any], _Parsed | None], kind: str, rules: Rules) -> dict[int, _Parsed]:
    """Read each distinct cell but the gaps."""
    found = {}
    for code, cell in enumerate(cells.distinct):
        if not rules.is_gap(cell, among_numbers=True):
            if (value := read(cell)) is None:
                raise cells.stray(code, kind)
            found[code] = value
    return found


def _gap_note(gaps: Iterable[Any], rules: Rules) -> list[str]:
    spellings = sorted(set(gaps) - {""})
    return (
        [f"read {', '.join(map(repr, spellings))} as missing ({option('na', spellings)})"]
        if spellings and rules.na is None
        else []
    )


def _most_proven(cells: _Cells, proofs: dict[int, str | None]) -> str | None:
    votes = Counter[str]()
    for code, proof in proofs.items():
        if proof:
            votes[proof] += int(cells.counts[code])
    return max(votes, key=votes.__getitem__, default=None)


def _numbers(cells: _Cells, rules: Rules) -> Converted:
    found = _parsed(cells, as_numeral, "number", rules)
    mark, notes = _decimal_mark(cells, found, rules)
    values = np.full(len(cells.distinct) + 1, np.nan)
    for code, number in found.items():
        if (value := number.under(mark)) is None:
            fix = "Write the whole column one way" + (f", or change {option('decimal')}." if rules.decimal else ".")
            raise cells.refuse(code, f"is not a number where the decimal mark is {mark!r}", fix)
        values[code] = value
    notes += _unit_note(cells, found)
    notes += _gap_note((cell for code, cell in enumerate(cells.distinct) if code not in found), rules)
    return Converted(cells.spread(values), "number", tuple(notes))


def _decimal_mark(cells: _Cells, found: dict[int, Numeral], rules: Rules) -> tuple[str, list[str]]:
    if rules.decimal:
        return rules.decimal, []
    marked = [code for code, number in found.items() if number.point != number.comma]
    if not marked:
        return ".", []
    commas = any("," in cells.distinct[code] for code in marked)
    mark = _most_proven(cells, {code: found[code].mark for code in marked}) or rules.likely_decimal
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


def _unit_note(cells: _Cells, found: dict[int, Numeral]) -> list[str]:
    """Note the one sign or unit that the numbers carry. Two would put them on different scales."""
    if not any(number.unit for number in found.values()):
        return []
    # Zero is zero in any unit, and people write a currency on only some amounts.
    units = {code: number.unit for code, number in found.items() if number.unit or number.point or number.comma}
    sign = _most_proven(cells, dict(units)) or ""
    commonest = _most_proven(cells, {code: unit or " " for code, unit in units.items()}) or ""
    usual = sign if unicodedata.category(sign[-1]) == "Sc" else commonest.strip()
    for code, unit in units.items():
        if unit != usual and (unit or unicodedata.category(sign[-1]) != "Sc"):
            cause = f"is not in the unit of the rest of that column, which has {repr(usual) if usual else 'none'}"
            raise cells.refuse(code, cause, "Write the whole column in one unit.")
    return [f"read the numbers as they stand, without their {sign!r}"]


def _dates(cells: _Cells, rules: Rules) -> Converted:
    found = _parsed(cells, as_date, "date", rules)
    open_ = [code for code, day in found.items() if day.dmy != day.mdy]
    order = rules.dates or _most_proven(cells, {code: found[code].order for code in open_}) or rules.likely_dates
    if open_ and not order:
        fix = f"Give {option('dates', 'dmy')} if the day comes first, or {option('dates', 'mdy')} if the month does."
        raise cells.refuse(open_[0], "is a date that can be read two ways", fix)
    moments: list[Any] = [None] * (len(cells.distinct) + 1)
    first = "month" if order == "mdy" else "day"
    for code, day in found.items():
        moments[code] = day.under(order or "dmy")
        if moments[code] is None:
            raise cells.refuse(code, f"is not a date where the {first} comes first", "Write the whole column one way.")
    notes = [f"read dates with the {first} first ({option('dates', order)})"] if open_ and not rules.dates else []
    notes += _gap_note((cell for code, cell in enumerate(cells.distinct) if code not in found), rules)
    return Converted(cells.spread(pd.DatetimeIndex(moments, dtype="M8[us]").to_numpy()), "date", tuple(notes))


def read_words(column: "pd.Series[Any]", sample: Sequence[Any], rules: Rules) -> Converted:
    """Read text: empty the gaps, and give each category one spelling."""
    if len(column) > 2000 and tokens.nearly_unique(len(set(sample)), len(sample)):
        texts = as_typed(column)
        usual_gaps = {"NA", "N/A", "n/a", "NaN", "NULL", "null", *rules.gaps}
        found = texts.isin(sorted(usual_gaps if rules.na is None else rules.na))
        return Converted(
            texts.mask(found) if found.any() else texts, "text", tuple(_gap_note(texts[found].unique(), rules))
        )
    typed: dict[Any, str] = {cell: text_of(cell) for cell in column.array.factorize()[1].tolist()}
    dash_is_gap = rules.na is None and "+" not in typed.values()
    gaps = {text for text in typed.values() if rules.is_gap(text) or (dash_is_gap and text == "-")}
    usual = _one_spelling(column, {cell: text for cell, text in typed.items() if text not in gaps})
    notes = _gap_note(gaps, rules)
    if merged := [f"{text!r} as {chosen!r}" for text, chosen in usual.items() if text != chosen]:
        listed = ", ".join(merged[:3]) + (f" and {len(merged) - 3} more" if len(merged) > 3 else "")
        notes.append(f"read {listed} ({option('verbatim', [column.name])} keeps them apart)")
    changes = {cell: usual.get(text) for cell, text in typed.items()}
    unchanged = all(cell == text for cell, text in changes.items())
    return Converted(column if unchanged else column.map(changes), "text", tuple(notes))


def _one_spelling(column: "pd.Series[Any]", typed: dict[Any, str]) -> dict[str, str]:
    """Map each spelling of a category to its commonest. Names of rows, and genotypes, are left as they are."""
    keys = {text: tokens.level(text) for text in typed.values()}
    levels = set(keys.values())
    if (
        len(levels) == len(keys)
        or tokens.nearly_unique(len(levels), len(column))
        or all(map(_GENOTYPE.fullmatch, levels))
    ):
        return {text: text for text in keys}
    chosen: dict[str, str] = {}
    return {text: chosen.setdefault(keys[text], text) for text in column.map(typed).value_counts().index}
