"""Allele calls: numbers or hashes that name a locus's sequence, with chewBBACA's marks and its codes for no call."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from distal.tables import tokens
from distal.tables.cells import CellRules, distinct, is_text, text_of
from distal.tables.schema import HASHED, Column, Schema
from distal.tables.table import EXACT_INTEGERS, Table, row_blocks
from distal.tables.transcript import restored, rewritten, transcript_of

#: chewBBACA's classes for a locus that is not found, cut by a contig's end, repeated, too long, too short or ambiguous.
NO_CALL = frozenset({"LNF", "PLOT", "PLOT3", "PLOT5", "PLNF", "LOTSC", "NIPH", "NIPHEM", "ALM", "ASM", "PAMA", "-"})
#: INF- marks an allele at its first sight, and * one that the schema's curators have not numbered yet.
_NUMBER = re.compile(r"(?:INF-)?\*?(0|-?[1-9][0-9]*)(?:\.0)?", re.IGNORECASE)
_HASH = re.compile(r"(?:INF-)?([0-9a-f]{8,})", re.IGNORECASE)


@lru_cache(1 << 16)
def _read(text: str) -> int | str | None:
    """Return an allele's number, or its hash as text; "" for no call, and None for anything else."""
    if number := _NUMBER.fullmatch(text):
        return int(number[1]) if len(number[1]) < 18 and abs(int(number[1])) < EXACT_INTEGERS else number[1]
    if digest := _HASH.fullmatch(text):
        return digest[1].lower()
    return "" if text.upper() in NO_CALL else None


def _text(cell: Any) -> str:
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else text_of(cell)


def is_marked(cell: Any) -> bool:
    """Tell whether a cell is one that only an allele caller writes, such as INF-5 or LNF."""
    return isinstance(cell, str) and cell[:1].isalpha() and (cell in NO_CALL or bool(_NUMBER.fullmatch(cell)))


def is_call(cell: Any) -> bool:
    """Tell whether a cell could be an allele, or the lack of one."""
    return _read(_text(cell)) is not None


def calls(cells: Iterable[Any], rules: CellRules, known: bool = False) -> list[Any] | None:
    """Read a column's distinct cells as numbers, hashes as text, and None for gaps. Other cells stay as they are.

    Return None for a column of words, in which ASM may be a country, unless it is `known` to hold alleles.

    >>> calls(["INF-5", "5", "LNF"], CellRules()), calls(["ASM", "USA"], CellRules())
    ([5, 5, None], None)
    """
    cells = list(cells)
    texts = list(map(_text, cells))
    read = ["" if rules.is_gap(text, among_numbers=True) else _read(text) for text in texts]
    alleles = sum(call not in ("", None) for call in read)
    if not known and read.count(None) > alleles:
        return None
    return [cell if call is None else None if call == "" else call for cell, call in zip(cells, read, strict=True)]


def _numbers_among(spellings: Collection[str] | None) -> list[int]:
    return [call for call in map(_read, spellings or ()) if isinstance(call, int)]


def _in_doubt(table: Table, names: list[str], na: list[int]) -> tuple[list[str], list[str]]:
    """Return the columns of numbers that have one past the exact range, and those with one that `na` names."""
    frame, (long, gapped) = table.part(names), np.zeros((2, len(names)), bool)
    for rows in row_blocks(frame.shape, 4096):
        values = frame.iloc[rows].to_numpy(np.float64, na_value=np.nan)
        long |= (np.abs(values) >= EXACT_INTEGERS).any(axis=0)
        gapped |= np.isin(values, na).any(axis=0)
    return [names[at] for at in np.flatnonzero(long)], [names[at] for at in np.flatnonzero(gapped & ~long)]


def called(table: Table, names: Collection[str], known: bool = False) -> tuple[Table, list[str]]:
    """Read the columns that hold alleles as numbers or, if they have hashes, as categories. Return those last too.

    Long integers count as hashes. A cell that is neither is left for the reader of columns to judge.
    """
    transcript = transcript_of(table)
    rules, na = transcript.rules, _numbers_among(transcript.rules.na)
    names = [name for name in names if name not in transcript.verbatim]
    long, gapped = _in_doubt(table, [name for name in names if table.dtypes[name].kind in "iuf"], na)
    table = restored(table, long)
    # Floats that were given as such are exact already.
    long = [name for name in long if table.dtypes[name].kind != "f"]
    read: dict[str, Any] = {name: table.column(name).mask(table.column(name).isin(na)) for name in gapped}
    hashed = []
    for name in dict.fromkeys([*long, *(name for name in names if is_text(table.dtypes[name]))]):
        codes, cells = distinct(table.column(name))
        if (alleles := calls(cells, rules, known)) is None:
            continue
        if all(allele is None or type(allele) is int for allele in alleles):
            read[name] = np.array([*alleles, None], np.float64)[codes]
        elif all(allele is None or is_call(allele) for allele in alleles):
            places, levels = pd.factorize(np.array([None if each is None else str(each) for each in alleles], object))
            read[name] = pd.Categorical.from_codes(np.append(places, -1)[codes], pd.Index(levels, dtype=object))
            hashed.append(name)
        elif any(map(is_marked, cells)):
            read[name] = np.array([*(each if each is None else str(each) for each in alleles), None], object)[codes]
    return rewritten(table, read), hashed


def long_integers_as_levels(table: Table, names: list[str]) -> Table:
    """Make categories of the columns whose integers are too long to be told apart as floats, but for identifiers."""
    numbers = [name for name in names if table.dtypes[name].kind in "iuf" and not tokens.is_identifier(name)]
    return called(table, long)[0] if (long := _in_doubt(table, numbers, [])[0]) else table


def as_loci(columns: Iterable[Column], hashed: Collection[str], typed: Collection[str]) -> tuple[Column, ...]:
    """Mark the columns of plain numbers and of hashes as alleles, so that new rows are read in the same way."""
    hashed = set(hashed)

    def marked(column: Column) -> Column:
        if (column.type, column.reading) == ("numeric", "number") and not column.unit and column.name not in typed:
            return Column(column.name, "nominal", "allele")
        return replace(column, unit=HASHED) if column.name in hashed and column.reading == "level" else column

    return tuple(map(marked, columns))


def called_like(schema: Schema, table: Table) -> tuple[Schema, Table]:
    """Read the alleles of more rows. Return them with a schema that takes the allele numbers for plain numbers."""
    if not (loci := [column.name for column in schema.columns if column.is_locus]):
        return schema, table
    columns = tuple(Column(column.name) if column.reading == "allele" else column for column in schema.columns)
    return replace(schema, columns=columns), called(table, loci, known=True)[0]


def coded(cells: NDArray[Any], na: Collection[str], as_alleles: bool) -> NDArray[np.float64]:
    """Number each column's distinct cells. Nulls are NaN and so, `as_alleles`, are no call and the cells in `na`."""
    numbers, rules = np.empty(cells.shape), CellRules(na=frozenset(na))
    for at, column in enumerate(cells.T):
        codes, found = pd.factorize(column.astype(str) if column.dtype.kind == "S" else column)
        values = found.tolist()
        if as_alleles:
            values = calls(values, rules) or [None if rules.is_gap(_text(value)) else value for value in values]
        places = np.append(pd.factorize(np.fromiter(values, object, len(values)))[0], -1)[codes]
        numbers[:, at] = np.where(places < 0, np.nan, places)
    return numbers
