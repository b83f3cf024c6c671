"""Dates as people write them: year first, day first, month first, or with the month's name."""

import re
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:size]: number for number, name in enumerate(_MONTHS.split(), 1) for size in (3, 4, 9)}
_YEAR = r"(?P<year>\d{4}|\d\d)"
_TIME = r"(?:,? (?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:\.\d+)?))? ?(?:(?P<half>[ap])\.?m\.?)?)?"
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d[\d:.]*(?:Z| ?[-+]\d\d:?\d*)?)?")
_FORMS = [
    re.compile(form + _TIME, re.IGNORECASE)
    for form in (
        r"(?P<year>\d{4})([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)",
        # Dots go with the day first wherever they are used. 1.2.30 is more likely a version than a date.
        rf"(?=\d\d\.\d\d\.|.*\.\d{{4}})(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?{_YEAR}",
        rf"(?P<first>\d\d?)([-/])(?P<other>\d\d?)\2{_YEAR}",
        rf"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[- /]?(?P<month>[a-z]{{3,9}})[.,]?[- /]?{_YEAR}",
        rf"(?P<month>[a-z]{{3,9}})\.?[- ](?P<day>\d\d?)(?:st|nd|rd|th)?,?[- ]{_YEAR}",
    )
]


class Date(NamedTuple):
    """A cell's moment if days come before months and if months come before days; None where there is no such day."""

    dmy: datetime | None
    mdy: datetime | None

    def under(self, order: str) -> datetime | None:
        """Return the moment under an order."""
        return self.dmy if order == "dmy" else self.mdy

    @property
    def order(self) -> str | None:
        """The order that this cell proves, if it is a date under only one."""
        return "dmy" if self.mdy is None else "mdy" if self.dmy is None else None


def date(text: str) -> Date | None:
    """Read a cell as a date, or return None. A moment with a time zone is given in UTC.

    >>> date("31/1/2024").order, date("1/2/2024").order, date("Mar 5, 2024").dmy, date("31/31/2024")
    ('dmy', None, datetime.datetime(2024, 3, 5, 0, 0), None)
    """
    if _ISO.fullmatch(text):
        try:
            moment = datetime.fromisoformat(text)
            moment = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
        except (ValueError, OverflowError):
            return None
        return Date(moment, moment)
    found = next(filter(None, (form.fullmatch(text) for form in _FORMS)), None) if text[-1:].isalnum() else None
    if found is None:
        return None
    parts = found.groupdict()
    day, month = parts.get("day") or parts["first"], parts.get("month") or parts["other"]
    dmy = _moment(day, month, parts)
    mdy = _moment(month, day, parts) if "first" in parts else dmy
    return Date(dmy, mdy) if dmy or mdy else None


def _moment(day: str, month: str, parts: dict[str, str]) -> datetime | None:
    year, hour = int(parts["year"]), int(parts["hour"] or 0)
    if len(parts["year"]) == 2:
        year += 2000 if year < 69 else 1900  # POSIX's rule for %y
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"].lower() == "p")
    try:
        start = datetime(year, int(_MONTH_NUMBERS.get(month.lower(), month)), int(day), hour, int(parts["minute"] or 0))
    except ValueError:
        return None
    return start + timedelta(seconds=float(parts["second"] or 0))
