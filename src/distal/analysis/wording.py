"""Users' labels and numbers as text for people to read."""

import math
import re
from collections.abc import Iterable
from html import escape
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from distal.formulas.measure import Measure

#: Control characters, line separators, marks that reverse the direction of later text, and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(label: Any) -> str:
    r"""Return a label as one line of text, with its control characters spelled out.

    >>> print(printable("a\tb\x1b[31m"))
    a\tb\x1b[31m
    """
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), str(label))


def figure(value: float, digits: int = 4) -> str:
    """Round to significant digits, but keep every digit before the point.

    >>> figure(0.123456), figure(123456.7), figure(2.0), figure(1e-9)
    ('0.1235', '123457', '2', '1e-09')
    """
    return f"{value:.0f}" if 10**digits - 0.5 <= abs(value) < 1e16 else f"{value:.{digits}g}"


def cells(column: "pd.Series[Any] | pd.Index[Any]", digits: int = 4) -> list[str]:
    """Return the text of each value; a gap is empty."""
    if column.dtype.kind == "f":
        return _numbers(column.to_numpy(float, na_value=np.nan), digits)
    values = column.astype(str) if column.dtype.kind == "M" else column
    return [
        "" if gap else figure(value, digits) if isinstance(value, float) else printable(value)
        for value, gap in zip(values.tolist(), pd.isna(column.to_numpy()).tolist(), strict=True)
    ]


def _numbers(values: NDArray[np.float64], digits: int) -> list[str]:
    """Numbers that were typed with a few decimals all show that many, exactly and in line. Others are rounded."""
    known = values[np.isfinite(values)]
    for places in range(4 if abs(known).max(initial=0) < 1e12 else 0):
        if (known.round(places) == known).all():
            return ["" if math.isnan(value) else f"{value:.{places}f}" for value in values.tolist()]
    return ["" if math.isnan(value) else figure(value, digits) for value in values.tolist()]


def aligned(frame: pd.DataFrame, most: int = 20) -> str:
    """Return a table as aligned text that is safe on a terminal, with at most this many rows."""
    text = _as_text(frame.head(most)).to_string(max_cols=10, max_colwidth=70)
    return text if len(frame) <= most else f"{text}\n... and {len(frame) - most:,} more"


def marked_up(frame: pd.DataFrame, sentences: Iterable[str]) -> str:
    """Return a table and a list as HTML for a notebook. The classes keep MathJax off any `$` in a label."""
    table = _as_text(frame).to_html(border=0, max_rows=60, max_cols=20) if len(frame) else ""
    items = "".join(f"<li>{escape(printable(sentence))}</li>" for sentence in sentences)
    return f'<div class="tex2jax_ignore mathjax_ignore">{table}<ul>{items}</ul></div>'


def _as_text(frame: pd.DataFrame) -> pd.DataFrame:
    shown = pd.DataFrame({at: cells(column) for at, (_, column) in enumerate(frame.items())})
    shown.index = pd.Index(list(map(printable, frame.index)))
    shown.columns = pd.Index(list(map(printable, frame.columns))).rename(printable(frame.index.name or ""))
    return shown


def titled(measure: Measure) -> str:
    """Return a measure's name, with those of its options that are numbers."""
    numbers = [f"{name}={value:g}" for name, value in measure.params.items() if isinstance(value, int | float)]
    return printable(" ".join([measure.name, *numbers]))


def counted(count: int, noun: str) -> str:
    """Return a count with its noun.

    >>> counted(1, "row"), counted(2000, "row")
    ('1 row', '2,000 rows')
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
