"""Weka's ARFF, dense or sparse. SciPy's reader takes neither strings nor sparse rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd

from distal.errors import DistalError
from distal.files.read.dialect import decoded
from distal.files.read.formats.text import Declaration, FormatFile, csv_cell
from distal.files.read.sheet import Sheet

_QUOTED = r"""'[^'\\\n]*(?:\\.[^'\\\n]*)*'|"[^"\\\n]*(?:\\.[^"\\\n]*)*\""""
_ATTRIBUTE = re.compile(rf"\s*@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{.*\}}|\w+)", re.IGNORECASE)
_LEVEL = re.compile(rf"{_QUOTED}|[^\s,{{}}][^,}}]*")
#: What must be rewritten to make a row CSV: a quoted value, a comment, or the weight that may follow a row.
_NOT_CSV = re.compile(rf"(?<![^\s,])(?:{_QUOTED})[ ]*|%.*|,[ \t]*\{{[\d.eE+-]*\}}")
_ENTRY = re.compile(rf"(\d+)\s+({_QUOTED}|[^\s,}}]+)\s*[,}}]\s*")
_ESCAPES = {"n": " ", "r": " ", "t": " "}


@dataclass(frozen=True)
class _Attribute:
    name: str
    #: numeric, nominal, string or date.
    type: str
    levels: Sequence[str] = ()


def arff(text: FormatFile) -> Declaration | Sheet:
    """The attributes are declared one a line, and the rows follow @data. Strings are kept."""
    if not (mark := re.search(rb"(?im)^[ \t]*@data\b.*", text.data)):
        raise DistalError("this ARFF file has no @data line. Export it again.")
    above = decoded(text.data[: mark.end()])[0].split("\n")
    attributes = [_attribute(line, at) for at, line in enumerate(above, 1) if line.lstrip()[:5].lower() == "@attr"]
    body = text.data[mark.end() :]
    top = re.search(rb"(?m)^[ \t]*[^%\s].*", body)
    if not attributes or not top:
        raise DistalError(f"this ARFF file has no {'rows' if attributes else 'attributes'}. Export it again.")
    if top[0].lstrip().startswith(b"{"):
        return _sparse(attributes, text.lines, len(above))
    body = _as_csv_rows(body if body.isascii() else decoded(body)[0].encode())
    sep = "," if b"," in top[0] or len(attributes) == 1 else "\t" if b"\t" in top[0] else " "
    header = sep.join(csv_cell(attribute.name) for attribute in attributes)
    return Declaration(
        len(above),
        len(above) + 1,
        keep=_names(attributes, "string"),
        nominal=_names(attributes, "nominal"),
        gaps=["?"],
        all_measured=False,
        source=b"".join([b"\n" * (len(above) - 1), header.encode(), body.rstrip(), b"\n"]),
        sep=sep,
    )


def _attribute(line: str, number: int) -> _Attribute:
    found = _ATTRIBUTE.match(line)
    if found and found[2].startswith("{"):
        return _Attribute(_unquoted(found[1]), "nominal", [_unquoted(level) for level in _LEVEL.findall(found[2])])
    type = found[2].lower() if found else ""
    if not found or type not in ("numeric", "real", "integer", "string", "date"):
        raise DistalError(
            f"line {number} declares an attribute that is not numeric, nominal, a string or a date. Mend the line or, "
            "if it is relational, flatten the data in Weka."
        )
    return _Attribute(_unquoted(found[1]), type if type in ("string", "date") else "numeric")


def _names(attributes: list[_Attribute], type: str) -> list[str]:
    return [attribute.name for attribute in attributes if attribute.type == type]


def _unquoted(value: str) -> str:
    value = value.strip()
    if len(value) < 2 or value[0] not in "'\"":
        return value
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), value[1:-1])


def _as_csv_rows(body: bytes) -> bytes:
    body = re.sub(rb"\n[ \t]*%.*", b"\n", body) if b"%" in body else body
    if any(sign in body for sign in (b'"', b"\\", b"%", b"{")):
        return _NOT_CSV.sub(_as_csv, body.decode()).encode()
    return body.replace(b"'", b'"')


def _as_csv(found: re.Match[str]) -> str:
    return "" if found[0][0] in "%," else csv_cell(_unquoted(found[0])) + " " * found[0].endswith(" ")


def _sparse(attributes: list[_Attribute], lines: list[str], above: int) -> Sheet:
    """Read rows such as {1 X, 3 Y}. A value that is left out is 0, which for a nominal attribute is its first level."""
    from scipy.sparse import csr_array

    numbers, counts, entries = list[int](), list[int](), list[tuple[str, str]]()
    for number, line in enumerate(map(str.strip, lines[above:]), above + 1):
        if line and line[0] != "%":
            # Splitting leaves what lies between the entries at every third place.
            parts = _ENTRY.split(line)
            if not re.fullmatch(r"\{\s*\}?", parts[0]) or any(parts[3:-1:3]) or parts[-1][:1] not in "{,%":
                raise DistalError(f"line {number} is not a sparse row, such as {{1 X, 3 Y}}. Mend it.")
            numbers.append(number)
            counts.append(len(parts) // 3)
            entries += zip(parts[1::3], parts[2::3], strict=True)
    rows = np.repeat(np.arange(len(numbers)), counts)
    columns = np.array([column for column, _ in entries], float)
    cells = pd.Series([cell for _, cell in entries], dtype=object)

    def refuse(bad: np.typing.NDArray[np.bool_], cause: str) -> None:
        if bad.any():
            at = int(bad.argmax())
            raise DistalError(f"{' '.join(entries[at])!r} in line {numbers[rows[at]]} {cause}. Mend it.")

    refuse(columns >= len(attributes), f"is past the last of the {len(attributes):,} attributes, counted from 0")
    columns = columns.astype(np.intp)
    refuse(pd.Index(rows * len(attributes) + columns).duplicated(), "gives an attribute a second value")
    is_numeric = np.array([attribute.type == "numeric" for attribute in attributes])
    numeric, values = is_numeric[columns], np.zeros(len(cells))
    values[numeric] = cells[numeric].map(cache(_number)).to_numpy(float)
    refuse(np.isinf(values), "is not a number")
    places = (rows[numeric], (np.cumsum(is_numeric) - 1)[columns[numeric]])
    matrix = csr_array((values[numeric], places), (len(numbers), int(is_numeric.sum())))
    others, groups = {}, pd.Series(np.flatnonzero(~numeric)).groupby(columns[~numeric]).agg(list)
    for at in np.flatnonzero(~is_numeric):
        attribute, given = attributes[at], groups.get(at, [])
        column = np.full(len(numbers), next(iter(attribute.levels), None), object)
        column[rows[given]] = [None if cell == "?" else _unquoted(cell) for cell in cells[given]]
        others[attribute.name] = pd.Categorical(column) if attribute.type == "nominal" else column
    about = pd.DataFrame(others, index=pd.RangeIndex(len(numbers)))
    sheet = Sheet.beside(matrix, about, _names(attributes, "numeric"))
    strings = tuple(_names(attributes, "string"))
    # Categories and dates are measured, which takes a column for each attribute.
    return sheet if len(strings) == len(others) else replace(sheet.merged(), keep=strings)


def _number(cell: str) -> float:
    """Return NaN for a gap, and infinity for what is no number."""
    try:
        return np.nan if cell == "?" else float(_unquoted(cell))
    except ValueError:
        return np.inf
