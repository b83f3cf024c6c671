"""Variances, covariances and ranges are learned in the same way from dense rows and from sparse ones."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial import distance

import distal

RNG = np.random.default_rng(3)
ROWS = RNG.normal(size=(60, 5)) * (RNG.random((60, 5)) < 0.5)


@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("units", [1, [1e-9, 1, 1e9, 3, 1], 1e200])
def test_the_units_of_the_columns_do_not_matter(metric, form, units):
    assert_allclose(distal.pdist(form(ROWS * units), metric), distance.pdist(ROWS, metric), rtol=1e-10)


def test_sparse_rows_with_gaps_have_the_variances_of_their_present_values():
    gapped = np.where(np.eye(60, 5), np.nan, ROWS)
    learned = distal.fit(sparse.csr_array(gapped), "seuclidean").measure.params["V"]
    assert_allclose(learned, np.nanvar(gapped, axis=0, ddof=1))
    with pytest.raises(distal.DistalError, match="cannot skip the gaps in columns 0, 1"):
        distal.fit(sparse.csr_array(gapped), "mahalanobis")


def test_a_singular_sparse_covariance_gets_its_pseudo_inverse():
    rows = np.c_[ROWS, np.zeros(60)]
    learned = distal.fit(sparse.csr_array(rows), "mahalanobis").measure.params["VI"]
    assert_allclose(learned, np.linalg.pinv(np.cov(rows.T)), atol=1e-12)


def test_the_covariance_of_very_wide_sparse_rows_is_refused():
    with pytest.raises(distal.DistalError, match="at most 10,000 sparse columns"):
        distal.pdist(sparse.eye_array(3, 10_001, format="csr"), "mahalanobis")


def test_given_ranges_may_include_columns_of_weight_zero():
    space = distal.fit(ROWS, "gower", weights=[1, 0, 1, 1, 1], ranges=[[-10, 10]] * 5)
    assert_allclose(space.condensed(), distance.pdist(ROWS[:, [0, 2, 3, 4]], "cityblock") / 20 / 4)
