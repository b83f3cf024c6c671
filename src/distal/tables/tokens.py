"""What single cells and column names mean: the rules that files and data frames share."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from itertools import islice
from typing import Any, Literal

#: What may surround a cell without being part of it: spaces of all widths, NUL padding and byte-order marks.
PADDING = " \t\r\n\x00\xa0\u2009\u200b\u202f\u3000\ufeff"

#: The spellings of a gap, as they are usually typed. They count in any letter case.
GAPS = (
    *("", "NA", "na", "N/A", "n/a", "n.a.", "n.a", "<NA>", "?", "."),
    *("NaN", "nan", "-nan", "NaT", "NULL", "null", "\\N"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#NV"),
)
#: Gaps among numbers, but possible levels among words: the minus strand, a house whose garage is "none".
GAPS_AMONG_NUMBERS = (
    *("-", "--", "---", "\u2013", "\u2014", "..", "...", ":"),
    *("None", "nil", "missing", "unknown", "ND", "n.d.", "n/d"),
)
_MISSING, _NO_NUMBER = (frozenset(map(str.casefold, gaps)) for gaps in (GAPS, GAPS_AMONG_NUMBERS))

#: The ways to spell a flag, as (false, true). A column uses one.
_FLAG_PAIRS = (
    *(("no", "yes"), ("n", "y"), ("false", "true"), ("f", "t"), ("0", "1")),
    *(("nein", "ja"), ("non", "oui"), ("no", "si"), ("no", "sí"), ("falsch", "wahr"), ("faux", "vrai")),
)
_TRUTH = {word: bool(truth) for pair in _FLAG_PAIRS for truth, word in enumerate(pair)}

#: Beside one of these regions, NA may be North America, however long the other names are.
_REGIONS = frozenset({"EU", "EMEA", "APAC", "APJ", "LATAM"})
#: Names under which 01 to 09 are numbers that a calendar or a clock has padded.
_CALENDAR = frozenset(
    {"year", "yr", "yy", "month", "mon", "mo", "mm", "week", "wk", "day", "dd", "hour", "hr", "hh", "minute", "second"}
)
#: What a table's corner may call its rows, beside the names of identifiers.
_ROW_NOUNS = frozenset(
    {"name", "label", "sample", "item", "country", "state", "region", "city", "site", "gene", "species", "product"}
    | {"taxon", "taxa", "otu", "asv", "symbol", "plot", "station", "probe", "feature"}
)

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
    """Tell whether a cell is a usual spelling of a gap. Do not ask this of a label, for which NA is a name.

    >>> is_missing("N/A"), is_missing("none"), is_missing("none", among_numbers=True)
    (True, False, True)
    """
    word = text.strip(PADDING).casefold()
    return word in _MISSING or (among_numbers and word in _NO_NUMBER)


def truth(value: Any) -> bool | None:
    """Return what a cell says if it is any spelling of yes or no."""
    return _TRUTH.get(level(value)) if isinstance(value, str) else bool(value) if value in (0, 1) else None


def flag_pair(values: Iterable[Any]) -> tuple[str, str] | None:
    """Return the one pair of spellings, for no and yes, that a column's values use. Gaps are passed over.

    >>> flag_pair(["Yes", "no", "NA"]), flag_pair(["T", "Y"]), flag_pair(["F"])
    (('no', 'yes'), None, None)
    """
    words = set()
    for text in map(str, values):
        if level(text) in _TRUTH:
            words.add(level(text))
        elif not is_missing(text, among_numbers=True):
            return None
    # A column of nothing but F may as well be one of females.
    return next((pair for pair in _FLAG_PAIRS if words <= set(pair)), None) if words - {"f"} else None


def may_be_a_code(gap: str, levels: Collection[str]) -> bool:
    """Tell whether a spelling of a gap could be one more of these levels, as NA is for North America or Namibia.

    >>> [may_be_a_code("NA", levels) for levels in (["EU", "AS"], ["AA", "AG", "GG"], ["MALE", "FEMALE"])]
    [True, False, False]
    """
    if gap.casefold() != "na" or flag_pair(levels):
        return False
    codes = [text.upper() for text in levels if len(text) == 2 and text.isalpha() and text.islower() == gap.islower()]
    letters = set("".join(codes))
    genotypes = any(code[0] == code[1] for code in codes) and (len(letters) <= 2 or letters <= set("ACGT"))
    return (2 * len(codes) > len(levels) and not genotypes) or any(text.upper() in _REGIONS for text in levels)


def are_padded_codes(name: object, numerals: Collection[str]) -> bool:
    """Tell whether a column's numerals are codes, such as postcodes, whose leading zeros are part of them.

    >>> are_padded_codes("zip", ["02139", "10001"]), are_padded_codes("month", ["01", "12"])
    (True, False)
    """
    longest = max((len(text) for text in numerals if text[0] == "0"), default=0)
    if longest < 2 or not all(map(str.isdigit, numerals)):
        return False
    return longest > 2 or (min(map(len, numerals)) == 2 and _CALENDAR.isdisjoint(name_words(name)))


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
    words = name_words(name)
    return bool(_IDENTIFIER.fullmatch("_".join(words))) and (bool(words) or not str(name).strip())


def names_rows(name: object) -> bool:
    """Tell whether the cell in a table's corner says what the rows are.

    >>> [names_rows(name) for name in ("Taxon", "gene names", "#OTU ID", "site 1")]
    [True, True, True, False]
    """
    return is_identifier(name) or all({word, word.removesuffix("s")} & _ROW_NOUNS for word in name_words(name) or [""])


def name_words(name: object) -> list[str]:
    """Return the words of a column's name, in lower case."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)).casefold())


def nearly_unique(n_distinct: int, n_rows: int) -> bool:
    """Tell whether a text column names its rows, though a few names may repeat, rather than sorting them into kinds."""
    return n_distinct >= 0.8 * n_rows or (n_rows >= 4 and n_distinct == n_rows - 1)


#: A spreadsheet runs a cell that starts like this, unless it is a number or a sign alone. Apostrophes count,
#: so that adding one can always be undone.
#: The quantifiers are possessive, which keeps the time linear in a long run of digits, spaces or apostrophes.
_FORMULA = re.compile(r"'*+(?:[\t\r]|\s*+(?![-+](?:(?:\d*+\.)?+\d++(?:[eE][-+]?\d++)?)?\Z)[-+=@])")


def disarmed(text: str) -> str:
    """Return text as CSV must hold it for a spreadsheet to show it and not run it.

    >>> disarmed("=1+1"), disarmed("-4.5"), disarmed("'tis")
    ("'=1+1", '-4.5', "'tis")
    """
    return "'" + text if _FORMULA.match(text) else text


def rearmed(text: str) -> str:
    """Undo `disarmed`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text, 1) else text
