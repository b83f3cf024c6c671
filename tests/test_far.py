"""Which new rows are far from all clusters."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import distal

pytestmark = pytest.mark.filterwarnings("ignore::distal.DistalWarning")


@pytest.fixture
def frame():
    return pd.DataFrame(np.random.default_rng(0).normal(10, 1, (200, 6)), columns=list("abcdef"))


@pytest.mark.parametrize("method", ["single", "complete", "average", "weighted"])
def test_a_row_past_the_cutoff_is_far_in_a_saved_model_too(method, tmp_path):
    result = distal.fit({"x": [0, 3, 6, 500, 2000]}, "manhattan").cluster(method, cutoff=7)
    result.save(tmp_path / "model")
    for model in (result, distal.load(tmp_path / "model")):
        assert model.assign({"x": [4, 507, 507.5, 200]})["far"].tolist() == [False, False, True, True]


def test_a_row_within_the_cutoff_is_not_far_however_tight_the_fitted_rows():
    result = distal.fit({"x": [0, 0.1, 50, 50.1]}, "manhattan").cluster("single", cutoff=7)
    assert not result.assign({"x": [5]})["far"].any()


@pytest.mark.parametrize("method", ["kmedoids", "average"])
@pytest.mark.parametrize("value", [1e9, -1e9])
@pytest.mark.parametrize("metric", ["gower", "canberra", "cosine", "pearson", "spearman", "kendall", "chord"])
def test_a_wild_value_is_far_under_a_bounded_measure(frame, metric, value, method):
    result = distal.fit(frame, metric).cluster(method, k=2)
    assert result.assign(frame[:20].assign(a=value))["far"].all()
    assert not result.assign(frame)["far"].any()


def test_gower_keeps_its_distance_for_a_wild_value(frame):
    result = distal.fit(frame.assign(g=list("xy") * 100), "gower").cluster(k=2)
    assigned = result.assign(result.space.table.iloc[result.medoids[:1]].assign(a=25))
    assert (assigned["distance"].item(), assigned["far"].item()) == (pytest.approx(1 / 7), True)


@pytest.mark.parametrize("as_array", [False, True])
@pytest.mark.parametrize("constant", [0.0, 5.5])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"metric": "gower"},
        {"metric": "gower", "scale": "range"},
        {"metric": "seuclidean"},
        {"metric": "manhattan", "scale": "robust"},
        {"metric": "euclidean", "weights": "variance"},
    ],
)
def test_a_wild_value_is_far_in_a_column_that_was_constant(frame, options, constant, as_array, tmp_path):
    rows = frame.assign(c=constant)
    new = rows[:4].assign(c=[constant, constant + 0.1, 1e9, -1000])
    distal.fit(rows.to_numpy() if as_array else rows, **options).cluster(k=3).save(tmp_path / "model")
    far = distal.load(tmp_path / "model").assign(new.to_numpy() if as_array else new)["far"]
    assert far.tolist() == [False, False, True, True]


def test_a_wild_value_that_shift_clips_is_far(frame):
    result = distal.fit(frame, "euclidean", scale="shift").cluster(k=2)
    assert result.assign(frame.loc[[frame["a"].idxmin()] * 2].assign(a=[6, -1e9]))["far"].tolist() == [False, True]


def test_a_column_of_weight_0_makes_no_row_far(frame):
    result = distal.fit(frame.assign(c=1.5), "gower", weights={"c": 0}).cluster(k=2)
    assert not result.assign(frame.assign(c=1e9))["far"].any()


@pytest.mark.parametrize("held", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("metric", ["cosine", "hellinger"])
def test_a_row_that_is_only_larger_is_not_far_under_a_measure_that_ignores_size(metric, held):
    counts = np.random.default_rng(0).poisson(1, (80, 30)).astype(float)
    result = distal.fit(held(counts), metric).cluster("average", cutoff=1.4)
    new = counts[:2] * [[1e6], [1]]
    new[1, 0] = 1e9
    assert result.assign(held(new))["far"].tolist() == [False, True]


def test_a_new_allele_is_just_a_difference_under_hamming():
    alleles = np.random.default_rng(0).integers(1, 4, (20, 100))
    result = distal.fit(alleles, "hamming").cluster("single", cutoff=0.07)
    assert not result.assign(np.c_[[90_000], alleles[:1, 1:]])["far"].any()


@pytest.mark.parametrize("metric", [None, "gower"])
def test_the_neighbours_of_a_row_with_a_wild_value_are_not_near(frame, metric):
    rows = frame.assign(c=1.5)
    assert distal.fit(rows, metric).nearest(rows[:2].assign(c=[1.5, 1e9])).far.tolist() == [False, True]


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_under_complete_linkage_a_row_is_far_if_it_would_widen_its_cluster_past_the_cutoff(frame, dtype, monkeypatch):
    monkeypatch.setattr("distal.tuning.DISTANCES_PER_BLOCK", 5000)
    space = distal.fit(frame, "euclidean", dtype=dtype)
    cutoff = space.tree("complete").linkage[-12, 2]
    result, new = space.cluster("complete", cutoff=cutoff), np.random.default_rng(1).normal(10, 1, (90, 6))
    assigned = result.assign(new)
    widest = np.where(assigned[["cluster"]].to_numpy() == result.labels, cdist(new, frame), 0).max(axis=1)
    assert assigned["far"].tolist() == (widest > cutoff).tolist()
    assert (assigned["far"] & (assigned["distance"] < cutoff)).any()
    assert not result.assign(frame)["far"].any()


@pytest.mark.parametrize("metric", ["gower", "manhattan"])
def test_a_fill_value_is_far_in_an_ordinal_column_of_numbers(frame, metric):
    rows = frame.assign(rating=np.arange(200) % 5 + 1, size=list("SMLS") * 50)
    result = distal.fit(rows, metric, types={"rating": "ordinal", "size": list("SML")}).cluster("single", cutoff=0.9)
    new = rows.iloc[[4, 4, 4, 0]].assign(rating=[5, 6, 1e9, -99])
    assert result.assign(new)["far"].tolist() == [False, False, True, True]
