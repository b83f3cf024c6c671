"""Scalings by column, those that bend or rank values or work along rows, and options that change nothing."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import pdist
from scipy.stats import rankdata, zscore

import distal
from distal import DistalError
from distal.cli.app import main
from distal.sklearn import Standardizer

pytestmark = pytest.mark.filterwarnings("ignore:Column .* supplies")

COUNTS = np.random.default_rng(0).poisson([2, 5, 9, 30], (30, 4)).astype(float)
FRAME = pd.DataFrame(COUNTS, columns=list("abcd"))


def clr(values):
    return np.log(values) - np.log(values).mean(axis=1, keepdims=True)


@pytest.mark.parametrize(
    ("scale", "values", "expected"),
    [
        ("signed_log", COUNTS - 6, np.sign(COUNTS - 6) * np.log(1 + abs(COUNTS - 6))),
        ("rank", COUNTS, (rankdata(COUNTS, axis=0) - 1) / 29),
        ("row_zscore", COUNTS * 1e200, zscore(COUNTS, axis=1)),
        ("row_zscore", COUNTS + 1e12, zscore(COUNTS, axis=1)),
        ("clr", COUNTS + 1, clr(COUNTS + 1)),
        ("log", COUNTS + 1, np.log(COUNTS + 1)),
    ],
)
def test_a_scaling_is_its_formula_in_every_call(scale, values, expected, tmp_path):
    space = distal.fit(values, "manhattan", scale=scale)
    for scaled in (space.values, distal.standardize(values, scale), Standardizer(scale).fit_transform(values)):
        assert_allclose(scaled, expected, atol=1e-12)
    space.save(tmp_path / "m.distal")
    assert_array_equal(distal.load(tmp_path / "m.distal").matrix(values[:3]), space.matrix().iloc[:3])


def test_new_values_rank_between_their_neighbours_and_gaps_stay():
    ranks = Standardizer("rank").fit([[1], [2], [2], [np.nan], [4]]).transform([[0], [2], [3], [9], [np.nan]])
    assert_array_equal(ranks[:, 0], [0, 0.5, 0.75, 1, np.nan])


def test_rows_are_scaled_over_the_values_that_they_have():
    scaled = distal.standardize([[1, np.nan, 3], [5, 5, 5]], "row_zscore")
    assert_array_equal(scaled, [[-1, np.nan, 1], [0, 0, 0]])


def test_a_pseudocount_serves_clr_and_aitchison(tmp_path):
    expected = clr(COUNTS + 0.5)
    assert_allclose(distal.standardize(COUNTS, "clr", pseudocount=0.5), expected)
    assert_allclose(distal.pdist(COUNTS, "aitchison", pseudocount=0.5), pdist(expected))
    assert_allclose(distal.pdist(sparse.csr_array(COUNTS), "aitchison", pseudocount=0.5), pdist(expected))
    space = distal.fit(COUNTS, scale="clr", pseudocount=0.5)
    assert_allclose(distal.fit(COUNTS, **space.choices).condensed(), pdist(expected))
    FRAME.to_csv(path := tmp_path / "t.csv", index=False)
    out = str(tmp_path / "z.npy")
    with pytest.raises(SystemExit, match="0"):
        main(["standardize", str(path), "--scale", "clr", "--pseudocount", "0.5", "-o", out])
    assert_allclose(np.load(out), expected)


def test_columns_that_are_not_named_get_their_default():
    own = {"A": ["log1p", "range"]}
    logs = np.log1p(FRAME["a"])
    first = (logs - logs.min()) / np.ptp(logs)
    assert_allclose(distal.fit(FRAME, "manhattan", scale=own).values, FRAME.assign(a=first))
    assert_allclose(distal.standardize(FRAME, own), FRAME.apply(zscore).assign(a=first))
    assert_allclose(distal.fit(FRAME, scale=own).values, np.c_[first, distal.fit(FRAME[["b", "c", "d"]]).values])


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (FRAME, {"scale": {"e": "range"}}, "unknown measured column in scale"),
        (FRAME.assign(e=list("xyz") * 10), {"scale": {"e": "range"}}, "'e' is compared by its levels"),
        (FRAME, {"scale": ["log1p", "auto"]}, "Give it alone"),
        (FRAME + 1, {"scale": {"a": "clr", "b": ["clr", "zscore"]}}, "Give them the same steps"),
        (FRAME, {"scale": "clr"}, "column 'b' is 0.*pseudocount=1"),
        (FRAME - 1, {"scale": "log"}, "column 'b' is negative.*signed_log"),
        ((FRAME * 1e200).assign(e=list("xyz") * 10), {"metric": "mixed"}, "too large for mixed"),
        (FRAME, {"pseudocount": 1}, "belongs to aitchison"),
        (sparse.csr_array(COUNTS), {"scale": "rank"}, "fill in the zeros"),
    ],
)
def test_a_scaling_that_cannot_be_done_is_refused(data, options, message):
    with pytest.raises(DistalError, match=message):
        distal.fit(data, **options)


@pytest.mark.parametrize("scale", ["zscore", "shift", "log1p", "proportion", "row_zscore"])
@pytest.mark.parametrize("metric", ["gower", "seuclidean", "manhattan", "cosine", "pearson", "spearman"])
def test_a_scaling_says_so_exactly_when_it_changes_nothing(metric, scale):
    values = np.random.default_rng(1).lognormal(size=(20, 6))
    space = distal.fit(values, metric, scale=scale)
    is_idle = np.allclose(space.condensed(), distal.fit(values, metric).condensed())
    assert any("changes nothing" in note for note in space.notes) == is_idle
