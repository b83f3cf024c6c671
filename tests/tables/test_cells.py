"""Cells to numbers, dates and words."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from distal import DistalError
from distal.tables import tokens
from distal.tables.column_reader import ColumnReader
from distal.tables.dates import date
from distal.tables.numerals import numeral
from distal.tables.table import Table


def read(cells):
    return ColumnReader(Table(pd.DataFrame({"c": cells}, dtype=object))).values("c")


@pytest.mark.parametrize(
    ("text", "point", "comma"),
    [
        ("12", 12, 12),
        ("-.5", -0.5, None),
        ("5.", 5, None),
        ("0.123", 0.123, None),
        ("0,123", None, 0.123),
        ("1.234", 1.234, 1234),
        ("1234.567", 1234.567, None),
        ("1,234,567", 1234567, None),
        ("12,34,567.5", 1234567.5, None),
        ("1 234,5", None, 1234.5),
        ("1,5E-3", None, 0.0015),
        ("\u22123.5", -3.5, None),
        ("($1,200.50)", -1200.5, None),
        ("-$5", -5, -5),
        ("$-5", -5, -5),
        ("CHF 1'200", 1200, 1200),
        ("-Inf", -np.inf, -np.inf),
    ],
)
def test_numeral_under_each_decimal_mark(text, point, comma):
    assert numeral(text)[:2] == (point, comma)


@pytest.mark.parametrize(
    "text", ["1.2.3", "1,2,3", "1 2", "10²", "½", "1_0", "0x1f", "3a", "1-2", "(5", "-$-5", "e5", "$"]
)
def test_what_is_no_numeral(text):
    assert numeral(text) is None


@pytest.mark.parametrize(("thousands", "decimal"), [(",", "."), (".", ","), (" ", ","), ("'", "."), ("", ",")])
def test_random_numbers_read_back_in_each_style(thousands, decimal):
    generator = np.random.default_rng(0)
    values = (generator.normal(size=300) * 10.0 ** generator.integers(0, 10, 300)).round(2)
    style = {ord(","): thousands, ord("."): decimal}
    assert read([f"{value:,.2f}".translate(style) for value in values]).tolist() == values.tolist()


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%m-%Y", "%d %B %Y", "%d-%b-%y"),
        *("%b %d, %Y", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%SZ", "%m/%d/%Y %I:%M %p", "%d.%m.%Y %H:%M"),
    ],
)
def test_dates_read_as_strptime_reads_them(form):
    texts = [(datetime(1999, 1, 1) + timedelta(hours=173.5 * step)).strftime(form) for step in range(100)]
    assert read(texts).tolist() == [datetime.strptime(text, form) for text in texts]


def test_time_zones_become_utc():
    assert date("2024-01-01T00:30:00+02:00").dmy == datetime(2023, 12, 31, 22, 30)


def test_numbers_and_text_in_one_column_of_a_frame():
    assert read([1.234, "2,5", np.int64(3), None]).tolist()[:3] == [1.234, 2.5, 3]
    with pytest.raises(DistalError, match="'True' in row 2"):
        read([1.5, 2.5, True])


def test_stray_token_is_found_outside_the_sample():
    with pytest.raises(DistalError, match="'x' in row 4321"):
        read(["1"] * 4321 + ["x"] + ["2"] * 999)


def test_numbers_are_found_in_a_nearly_empty_column():
    assert read([None] * 4321 + ["1,5"] + [None] * 999).sum() == 1.5


@pytest.mark.parametrize("levels", [["AA", "Aa", "aa"], ["+", "-"], ["none", "some"], ["Na+", "K+"]])
def test_levels_that_look_like_gaps_or_like_each_other_stay(levels):
    assert read(levels * 5).tolist() == levels * 5


def test_disarming_can_always_be_undone():
    generator = np.random.default_rng(0)
    for _ in range(2000):
        text = "".join(generator.choice(list("'=+-@ \ta1."), generator.integers(0, 5)))
        safe = tokens.disarmed(text)
        assert tokens.rearmed(safe) == text
        assert not safe.lstrip(" ").startswith(("=", "@")) and not safe.startswith("\t")  # noqa: PT018
        assert safe in ("+", "-") or not safe.startswith(("+", "-")) or np.isfinite(float(safe))


def test_damaged_fingerprint_does_not_hide_the_rest():
    assert tokens.fingerprint(["0" * 32, "f" * 32, "0" * 31]) == "hex"
    assert tokens.fingerprint(["1700000000000000000", "1700000000000000001"]) is None
