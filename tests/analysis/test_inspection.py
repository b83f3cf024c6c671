from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import distal

EXAMPLES = Path(__file__).parents[2] / "examples"
pytestmark = pytest.mark.filterwarnings("ignore::distal.DistalWarning")


def test_kendall_on_four_columns_is_found_to_be_mostly_ties():
    text = repr(distal.fit(EXAMPLES / "usarrests.csv", "kendall", scale="zscore").inspect())
    assert "7 distinct values" in text
    assert "order of the rows" in text
    assert "Identity fails" in text


def test_gaps_are_counted_by_column_and_the_emptiest_rows_are_named():
    table = pd.read_csv(EXAMPLES / "penguins.csv", index_col="id").drop(columns=["species", "year"])
    result = distal.fit(table).inspect()
    assert result.table["gaps"].to_dict() == table.isna().sum().to_dict()
    assert result.table.loc["body_mass_g", "max"] == table["body_mass_g"].max()
    assert result.table["share"].sum() == pytest.approx(1)
    assert "rows 4 and 272" in repr(result)


def test_undefined_pairs_are_a_finding_and_not_an_error():
    assert "Undefined distances: 1 of" in repr(distal.fit([[1, np.nan], [np.nan, 2], [3, 4]], "euclidean").inspect())


def test_matrices_and_bits_can_be_inspected():
    assert "triangle inequality fails" in repr(distal.precomputed([1.0, 5, 1]).inspect())
    assert len(distal.fit(distal.Bits.from_hex(["f0", "3c", "0f"])).inspect().table) == 8


def test_column_names_stay_text():
    result = distal.fit({"<b>\x1b[31m": [1.0, 2, 4], "y": [3.0, 1, 2]}).inspect()
    assert "\x1b" not in repr(result)
    assert "<b>" not in result._repr_html_()
