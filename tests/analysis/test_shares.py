import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import pdist

import distal

EXAMPLES = Path(__file__).parents[2] / "examples"
pytestmark = pytest.mark.filterwarnings("ignore::distal.DistalWarning")


def warnings_of(*args, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        distal.fit(*args, **options)
    return [str(warning.message) for warning in caught]


def test_unscaled_assault_is_nearly_all_of_the_squared_distance():
    table = pd.read_csv(EXAMPLES / "usarrests.csv", index_col=0)
    shares = distal.fit(table, "euclidean").explain()
    assert_allclose(shares, table.var() / table.var().sum(), rtol=1e-10)
    assert shares["Assault"] == pytest.approx(0.9565, abs=1e-4)
    assert (shares.name, shares.attrs["method"], shares.attrs["sampled"]) == ("share", "additive", False)


@pytest.mark.parametrize(("metric", "term"), [("manhattan", "cityblock"), ("canberra", "canberra")])
def test_additive_shares_are_the_weighted_sums_of_terms(metric, term):
    rows, weights = np.random.default_rng(0).gamma(2, size=(30, 4)) * [1, 2, 3, 4], np.array([2, 1, 0.5, 1])
    totals = weights * [pdist(column[:, None], term).sum() for column in rows.T]
    assert_allclose(distal.fit(rows, metric, weights=weights).explain(), totals / totals.sum(), rtol=1e-10)


def test_a_column_of_weight_zero_has_no_share():
    rows = np.random.default_rng(0).normal(size=(20, 3))
    assert list(distal.fit(rows, weights=[1, 0, 1]).explain().index) == ["0", "2"]


def test_gower_shares_show_what_the_categories_supply():
    table = pd.read_csv(EXAMPLES / "penguins.csv", index_col="id").drop(columns=["species", "year"]).dropna()
    totals = pd.Series(
        {
            name: pdist(column.to_numpy(float)[:, None] / np.ptp(column), "cityblock").sum()
            if column.dtype.kind in "fi"
            else pdist(pd.factorize(column)[0][:, None], "hamming").sum()
            for name, column in table.items()
        }
    )
    assert_allclose(distal.fit(table, "gower").explain(), totals / totals.sum(), rtol=1e-10)


@pytest.mark.parametrize("metric", ["chebyshev", "cosine", "correlation"])
def test_other_measures_leave_each_column_out_and_say_so(metric):
    rows = np.random.default_rng(1).normal(size=(25, 5)) * [1, 3, 1, 2, 1]
    moves = np.array([abs(pdist(np.delete(rows, j, 1), metric) - pdist(rows, metric)).sum() for j in range(5)])
    shares = distal.fit(rows, metric).explain()
    assert_allclose(shares, moves / moves.sum(), rtol=1e-8)
    assert shares.name == "leave-one-out share"


def test_mahalanobis_is_left_out_by_column_and_not_by_whitened_axis():
    rows = np.random.default_rng(1).normal(size=(25, 3)) @ [[1, 2, 0], [0, 1, 3], [1, 0, 1]]
    whole, inverse = pdist(rows, "mahalanobis"), np.linalg.inv(np.cov(rows.T))
    moves = np.array([abs(pdist(rows * kept, "mahalanobis", VI=inverse) - whole).sum() for kept in 1 - np.eye(3)])
    assert_allclose(distal.fit(rows, "mahalanobis").explain(), moves / moves.sum(), rtol=1e-8)


def test_a_very_wide_cosine_is_split_by_the_terms_of_its_unit_rows():
    rows = np.random.default_rng(1).normal(size=(10, 600))
    variances = (rows / np.linalg.norm(rows, axis=1, keepdims=True)).var(axis=0)
    assert_allclose(distal.fit(rows, "cosine").explain(), variances / variances.sum(), rtol=1e-8)


def test_a_large_table_is_sampled_repeatably_and_says_so():
    rows = np.random.default_rng(2).normal(size=(2000, 30)) * np.arange(1, 31)
    shares = distal.fit(rows, "euclidean").explain()
    assert_allclose(shares, rows.var(axis=0) / rows.var(axis=0).sum(), atol=2e-3)
    assert shares.attrs["sampled"]
    assert "sampled" in shares.name
    assert shares.equals(distal.fit(rows, "euclidean").explain())


@pytest.mark.parametrize("metric", ["manhattan", "cosine", "jaccard"])
def test_sparse_rows_have_the_shares_of_dense_ones(metric):
    rows = (np.random.default_rng(3).random((30, 9)) < 0.5) * 1.0
    assert_allclose(
        distal.fit(sparse.csr_array(rows), metric).explain(), distal.fit(rows, metric).explain(), atol=1e-10
    )


@pytest.mark.parametrize("size", [1e-170, 1e160])
def test_extreme_sizes_change_no_share(size):
    rows = np.random.default_rng(4).normal(size=(12, 3))
    assert_allclose(distal.fit(rows * size, "euclidean").explain(), rows.var(axis=0) / rows.var(axis=0).sum())


@pytest.mark.parametrize("metric", ["euclidean", "pearson"])
def test_gaps_and_undefined_pairs_leave_shares_that_sum_to_one(metric):
    rows = np.random.default_rng(5).normal(size=(12, 8))
    rows[0, :4] = rows[1, 4:] = np.nan
    shares = distal.fit(rows, metric).explain()
    assert (shares > 0).all()
    assert shares.sum() == pytest.approx(1)


def test_equal_rows_give_equal_shares():
    assert list(distal.fit(np.ones((4, 2)), "euclidean").explain()) == [0.5, 0.5]


def test_a_matrix_has_no_columns_to_explain():
    with pytest.raises(distal.DistalError, match="precomputed"):
        distal.precomputed([1.0, 2, 3]).explain()


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
def test_fit_warns_of_a_dominant_column(metric):
    (message,) = warnings_of(EXAMPLES / "usarrests.csv", metric)
    assert "Assault" in message


@pytest.mark.parametrize("spreads", [[1], [1, 1.5], [1, 1, 1.6], [1] * 10])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
def test_fit_is_quiet_about_columns_of_like_spread(metric, spreads):
    assert not warnings_of(np.random.default_rng(6).normal(size=(300, len(spreads))) * spreads, metric)
