"""What single cells and column names mean: the rules that files and data frames share."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from typing import Any, Literal

#: What may surround a cell without being part of it: spaces of all widths, NUL padding and byte-order marks.
PADDING = " \t\r\n\x00\xa0\u2009\u200b\u202f\u3000\ufeff"

_ERRORS = {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#nv"}
_MISSING = frozenset({"", "na", "n/a", "n.a.", "n.a", "nan", "-nan", "nat", "null", "<na>", "\\n", "?", ".", *_ERRORS})
#: Gaps among numbers, but possible levels among words: the minus strand, a house whose garage is "none".
_NO_NUMBER = frozenset(
    {"-", "--", "---", "\u2013", "\u2014", "..", "...", "none", "nil", "missing", "unknown", "nd", "n.d.", "n/d"}
)

_YES = frozenset({"yes", "y", "true", "t", "1", "ja", "oui", "si", "sí", "wahr", "vrai"})
_NO = frozenset({"no", "n", "false", "f", "0", "nein", "non", "falsch", "faux"})

_IDENTIFIER = re.compile(
    r"|unnamed_0|index|row_?(name|number)s?|(.+_)?(id|uuid|identifier)|id_.+|(customer|patient|row|sample|user)id"
)
_HEX = re.compile(r"[0-9a-fA-F]+")


def level(text: str) -> str:
    """Return what the spellings of one category share, whatever their case, spacing, width or closing full stop.

    >>> level(" Biscoe.") == level("BISCOE")
    True
    """
    return " ".join(unicodedata.normalize("NFKC", text).strip(PADDING).casefold().split()).removesuffix(".")


def column_key(name: object) -> str:
    """Return what the spellings of one column name share.

    >>> column_key("Body Mass (g)") == column_key("body_mass_g"), column_key("UrbanPop") == column_key("urban pop")
    (True, True)
    """
    return re.sub(r"[\s_.()\[\]]+|(?<=\w)-(?=\w)", "", level(str(name)))


def is_missing(text: str, among_numbers: bool = False) -> bool:
    """Tell whether a cell is a usual spelling of a gap. A label never is.

    >>> is_missing("N/A"), is_missing("none"), is_missing("none", among_numbers=True)
    (True, False, True)
    """
    word = text.strip(PADDING).casefold()
    return word in _MISSING or (among_numbers and word in _NO_NUMBER)


def yes_no(distinct: Iterable[Any]) -> dict[Any, bool] | None:
    """Return the truth of each of a column's distinct values, gaps left out, or None unless all say yes or no.

    >>> yes_no(["Yes", "no", "NA"]), yes_no(["F", "M"])
    ({'Yes': True, 'no': False}, None)
    """
    truth = {}
    for value in distinct:
        word = level(str(value))
        if word in _YES or word in _NO:
            truth[value] = word in _YES
        elif not is_missing(str(value), among_numbers=True):
            return None
    # A column of nothing but F may as well be one of females.
    return truth if {level(str(value)) for value in truth} - {"f"} else None


def fingerprint(values: Iterable[Any]) -> Literal["bits", "hex"] | None:
    """Tell from a column's first cells whether it holds long strings of one length, and in which alphabet.

    A few damaged cells do not change the answer, so that they are reported and the column is not taken for a category.

    >>> fingerprint(["00010010", "10000001"]), fingerprint(["0" * 15 + "8"]), fingerprint(["20240101"])
    ('bits', 'hex', None)
    """
    texts = [value for value in islice(values, 1000) if isinstance(value, str)]
    if max(map(len, texts), default=0) < 8 or not (texts := [t.strip(PADDING) for t in texts if not is_missing(t)]):
        return None
    length = Counter(map(len, texts)).most_common(1)[0][0]
    sound = [text for text in texts if len(text) == length and _HEX.fullmatch(text)] if length >= 8 else []
    if 2 * len(sound) <= len(texts):
        return None
    # Up to 19 digits may be a count or a time stamp, unless a letter or a leading zero shows otherwise.
    no_number = length >= 20 or any(text[0] == "0" or not text.isdigit() for text in sound)
    if not any(text.strip("01") for text in sound):
        return "bits" if no_number or length >= 16 else None
    return "hex" if no_number and length >= 16 else None


def is_identifier(name: object) -> bool:
    """Tell whether a column's name plainly says that it identifies the rows.

    >>> [is_identifier(name) for name in ("", "ID", "customerId", "Sample ID", "acid")]
    [True, True, True, True, False]
    """
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)).casefold())
    return bool(_IDENTIFIER.fullmatch("_".join(words))) and (bool(words) or not str(name).strip())


def nearly_unique(n_distinct: int, n_rows: int) -> bool:
    """Tell whether a text column names its rows, though a few names may repeat, rather than sorting them into kinds."""
    return n_distinct >= 0.8 * n_rows or (n_rows >= 4 and n_distinct == n_rows - 1)


#: A spreadsheet runs a cell that starts like this. Apostrophes count, so that adding one can always be undone.
#: The quantifiers are possessive, which keeps the time linear in a long run of digits, spaces or apostrophes.
_FORMULA = re.compile(r"'*+(?:[\t\r]|\s*+(?![-+](?:\d*+\.)?+\d++(?:[eE][-+]?\d++)?\Z)[-+=@])")


def disarmed(text: str) -> str:
    """Return text as CSV must hold it for a spreadsheet to show it and not run it.

    >>> disarmed("=1+1"), disarmed("-4.5"), disarmed("'tis")
    ("'=1+1", '-4.5', "'tis")
    """
    return "'" + text if _FORMULA.match(text) else text


def rearmed(text: str) -> str:
    """Undo `disarmed`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text, 1) else text
