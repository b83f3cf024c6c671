"""A column of the table as the page holds it: exact, and with what it takes to show, sort and download it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from distal.analysis.wording import printable
from distal.engine.source import Positions
from distal.report.packing import packed, packed_texts
from distal.tables.schema import level_name
from distal.tables.tokens import disarmed

#: Numbers with at most this many decimals travel as whole numbers, which compress far better.
_MAX_PLACES = 6


def column_record(
    name: Any, cells: "pd.Series[Any]", meaning: "pd.Series[Any] | None" = None, levels: Sequence[str] = ()
) -> dict[str, Any]:
    """Return `numbers`, or `texts` with each row's place among them in `codes`, or both.

    `meaning` is the column read as numbers or dates, where `cells` is text as it was typed. `levels` orders an ordinal.
    """
    head = {"name": printable(name), "field": _field(str(name))}
    if cells.dtype == object and pd.api.types.infer_dtype(cells) in ("integer", "floating", "mixed-integer-float"):
        cells = cells.infer_objects()
    if _are_plain_numbers(cells):
        return head | _numbers(cells)
    codes, values = factorized(cells)
    words = list(map(str, values.astype(str) if values.dtype.kind in "mM" else values.tolist()))
    record = head | _texts(words) | {"codes": packed(codes)}
    if meaning is not None and _are_plain_numbers(meaning):
        return record | _numbers(meaning)
    if (ranks := _ranks(cells if meaning is None else meaning, codes, values, levels)) is not None:
        record["ranks"] = packed(ranks)
    return record


def factorized(cells: "pd.Series[Any]") -> "tuple[Positions, pd.Index[Any]]":
    """Number the distinct values as they first appear; -1 is a gap. Cells such as lists count as their text."""
    if cells.dtype != object:
        codes, values = cells.factorize()
        return codes, pd.Index(values)
    known: dict[str, int] = {}
    found = [
        -1 if gap else known.setdefault(str(cell), len(known)) for cell, gap in zip(cells, cells.isna(), strict=True)
    ]
    return np.array(found, np.intp), pd.Index(list(known), dtype=object)


def _are_plain_numbers(cells: "pd.Series[Any]") -> bool:
    """Tell whether a browser's numbers hold these exactly. Longer integers, such as some identifiers, are text."""
    return cells.dtype.kind == "f" or (
        cells.dtype.kind in "iu" and not (abs(cells.to_numpy(float, na_value=np.nan)) >= 2**53).any()
    )


def _numbers(cells: "pd.Series[Any]") -> dict[str, Any]:
    single = str(cells.dtype).lower() == "float32"
    values = cells.to_numpy(float, na_value=np.nan)
    known = values[np.isfinite(values)]
    for places in range(_MAX_PLACES + 1):
        if abs(known).max(initial=0) >= 2**53 / 10**places:
            break
        if all((np.rint(part * 10**places) / 10**places == part).all() for part in (known[:50], known)):
            wholes = packed(np.rint(values * 10**places), "float64") | {"divisor": 10**places}
            return {"numbers": wholes, "places": places}
    return {"numbers": packed(values, "float32" if single else "float64"), "single": single}


def _texts(words: list[str]) -> dict[str, Any]:
    """Return the words as they are shown and, by position, those that a CSV file has otherwise."""
    shown = [word if word.isalnum() else printable(word) for word in words]
    fields = {at: field for at, word in enumerate(words) if not word.isalnum() and (field := _field(word)) != shown[at]}
    return {"texts": packed_texts(shown), "fields": packed_texts(fields)}


def _field(word: str) -> str:
    return disarmed(word).encode(errors="backslashreplace").decode()


def _ranks(meaning: "pd.Series[Any]", codes: Positions, values: "pd.Index[Any]", levels: Sequence[str]) -> Any:
    """Return the rank of each distinct value, or None if they sort as text does."""
    if levels:
        return pd.Index(levels).get_indexer(pd.Index(map(level_name, values)))
    if meaning.dtype.kind not in "iumM" and not getattr(meaning.dtype, "ordered", False):
        return None
    ranks = np.zeros(len(values) + 1, np.intp)
    ranks[codes] = meaning.factorize(sort=True)[0]
    return ranks[:-1]
