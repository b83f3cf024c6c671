"""Numbers as people write them: with either decimal mark, grouped digits, and a currency, percent sign or unit."""

import re
from typing import NamedTuple

# Not NFKC, which would turn a squared ten into 102.
_PLAIN_FORMS = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans(
    "\u2212\u2013\u2019\xa0\u2009\u202f", "--'   "
)
_CURRENCY = r"(?:[A-Z]{0,2}\$|[£¥€₹₩₽₺₪₫฿]|(?:USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|kr\.?|zł|Kč)(?![\w-]))"
_UNIT = r"(?:[%‰°]|°[CF]|[nµμmck]?[mg]|[mµμ][lLs]|mi|ft|in|lbs?|oz|ha|[ck]?m[²³]|km/h|mph|min|sec|k?Hz|kWh|kcal|[kMG]B)"
_NUMERAL = re.compile(
    rf"(?P<bracket>\()?(?P<sign>[-+])?(?:(?P<before>{_CURRENCY}) ?(?(sign)|(?P<inner>-)?))?"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]{0,400}\d)?\.?)(?P<exponent>[eE][-+]?\d+)?"
    rf"(?(before)|(?: ?(?P<after>{_CURRENCY}|{_UNIT}))?)(?(bracket)\))"
)
#: Digits under each decimal mark. Groups are of three, but for India's lakhs and crores.
_DIGITS = {
    mark: re.compile(rf"(?:\d*|[1-9]\d{{0,2}}(?:(?:[{group} ']\d{{3}})+|(?:,\d\d)+,\d{{3}}(?=\.|$)))(?:[{mark}]\d*)?")
    for mark, group in (".,", ",.")
}
#: The commonest case: digits that a point, if they have one, cannot be grouping.
_BARE = re.compile(r"-?(?![1-9]\d{0,2}\.\d{3}$)\d+(\.\d+)?")
_INFINITY = re.compile(r"[-+]?(?:inf|infinity|∞)", re.IGNORECASE)


class Numeral(NamedTuple):
    """A cell's value under a decimal point and under a decimal comma, None where it has none, and its sign or unit."""

    point: float | None
    comma: float | None
    unit: str = ""

    def under(self, mark: str) -> float | None:
        """Return the value under a decimal mark."""
        return self.point if mark == "." else self.comma

    @property
    def mark(self) -> str | None:
        """The decimal mark that this cell proves, if it has a value under only one."""
        return "." if self.comma is None else "," if self.point is None else None


def numeral(text: str) -> Numeral | None:
    """Read a cell as a number, or return None.

    >>> numeral("1.234,5 €"), numeral("(1,234)"), numeral("12 monkeys")
    (Numeral(point=None, comma=1234.5, unit='€'), Numeral(point=-1234.0, comma=-1.234, unit=''), None)
    """
    if bare := _BARE.fullmatch(text):
        return Numeral(value := float(text), None if bare[1] else value)
    found = _NUMERAL.fullmatch(text if text.isascii() else text.translate(_PLAIN_FORMS))
    if not found:
        infinite = float("-inf" if text.startswith("-") else "inf")
        return Numeral(infinite, infinite) if _INFINITY.fullmatch(text) else None
    sign = "-" if found["bracket"] or found["inner"] or found["sign"] == "-" else ""
    point, comma = (_value(sign, found["digits"], found["exponent"] or "", mark) for mark in ".,")
    return None if point is None and comma is None else Numeral(point, comma, found["before"] or found["after"] or "")


def _value(sign: str, digits: str, exponent: str, mark: str) -> float | None:
    if not _DIGITS[mark].fullmatch(digits):
        return None
    whole, _, fraction = digits.partition(mark)
    if not whole.isdigit() and whole:
        if exponent:
            return None
        whole = "".join(filter(str.isdigit, whole))
    return float(f"{sign}{whole}.{fraction}{exponent}")
