"""The statistics equal vegan's, and the p values agree as far as random permutations can."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from spreadsheets import EXAMPLES

import distal

pytestmark = pytest.mark.filterwarnings("ignore::distal.DistalWarning")

ANSWERS = pd.read_csv(Path(__file__).with_name("vegan_answers.csv")).groupby(["case", "name"])["value"].apply(np.array)
COUNTS = pd.read_csv(EXAMPLES / "soil_counts.csv", index_col=0)
SITES = pd.read_csv(EXAMPLES / "soil_sites.csv", index_col=0, dtype={"block": str})
SITES["wet"] = np.where(SITES["habitat"] == "bog", "bog", np.where(SITES["moisture"] > 40, "damp", "dry"))
BRAY = distal.fit(COUNTS, "braycurtis", metadata=SITES)
MANY = 4999


def check(case, found, exact=False):
    for name, expected in ANSWERS[case].items():
        ours = np.atleast_1d(np.asarray(getattr(found, name), float))
        if name != "p" or exact:
            np.testing.assert_allclose(ours, expected, rtol=1e-11, err_msg=name)
        else:
            error = np.sqrt(expected * (1 - expected) * (1 / MANY + 1 / 19999)) + 1e-4
            np.testing.assert_allclose(np.nan_to_num((ours - expected) / error), 0, atol=3.5)
            assert np.array_equal(np.isnan(ours), np.isnan(expected))


@pytest.mark.parametrize(
    "by",
    [
        *("habitat", "grazed", "moisture", "moisture + habitat", "habitat + moisture + grazed", "grazed + block"),
        *("grazed*habitat", "moisture*habitat", "habitat + wet"),
    ],
)
def test_permanova(by):
    check(by, BRAY.permanova(by.split(" + "), permutations=MANY))


def test_permanova_of_points():
    space = distal.fit(COUNTS, "euclidean", metadata=SITES)
    check("euclidean", space.permanova(["moisture", "habitat", "grazed"], permutations=MANY))


def test_permanova_within_strata():
    check("strata", BRAY.permanova("grazed", strata="habitat", permutations=MANY))


def test_pairwise_permanova_keeps_the_covariate():
    found = BRAY.permanova(["moisture", "block"], pairwise=True, permutations=MANY)
    assert found.index[:2].tolist() == [("1", "2"), ("1", "3")]
    check("pairwise", found)
    assert found["p_adjusted"].min() == pytest.approx(min(1, 6 * found["p"].min()))


@pytest.mark.parametrize("by", ["habitat", "block"])
def test_dispersion(by):
    check(f"dispersion {by}", BRAY.dispersion(by, permutations=MANY))


@pytest.mark.parametrize("by", ["habitat", "grazed"])
def test_anosim(by):
    check(f"anosim {by}", BRAY.anosim(by, permutations=MANY))


@pytest.mark.parametrize("method", ["pearson", "spearman"])
def test_mantel_matches_rows_by_label(method):
    other = distal.fit((SITES[["grazed"]] == "yes").astype(float), "euclidean")
    check(f"mantel {method}", BRAY.mantel(other, method, permutations=MANY))


def test_few_rows_give_the_exact_p_value():
    few = distal.fit(COUNTS.iloc[1:7], "braycurtis", metadata=SITES)
    check("complete", few.permanova(["moisture", "habitat"]), exact=True)
    check("complete anosim", few.anosim("habitat"), exact=True)
    check("complete mantel", few.mantel(distal.fit(SITES[["moisture"]], "euclidean")), exact=True)
