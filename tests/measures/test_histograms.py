"""The chi-squared and earth mover's distances, Morisita-Horn and bicor, against their peers and plain loops."""

import numpy as np
import pandas as pd
import pytest
from catalogue_cases import Case, each_type, uneven_weights
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from scipy.spatial.distance import squareform

import distal

POSITIONS = [3, -2.5, 7, 7, 0.1, 40]
CASES = [Case("chisq"), Case("wasserstein"), Case("wasserstein", {"positions": POSITIONS})]
each_case = pytest.mark.parametrize("case", CASES, ids=str)
COUNTS = np.array([[10, 0, 3, 7, 1], [0, 4, 4, 1, 12], [5, 5, 0, 0, 2]], float)
#: From vegan 2.7-5's vegdist, and from Astropy 8.0's biweight_midcorrelation.
REFERENCE = {
    "horn": [0.81547619047619, 0.438921001926782, 0.550200803212851],
    "chisq": [1.60943525095498, 1.41875881643185, 1.34794592319431],
    "bicor": [1.7239692986186321, 0.9613460102216781, 1.1285325721668447],
}


@pytest.mark.parametrize(("name", "expected"), REFERENCE.items())
def test_the_answers_of_vegan_and_astropy(name, expected):
    assert_allclose(distal.pdist(COUNTS, name), expected, 1e-12)


def test_wasserstein_is_scipys():
    rows = Case("wasserstein").rows(5, 6)
    expected = [[stats.wasserstein_distance(POSITIONS, POSITIONS, x, y) for y in rows] for x in rows]
    assert_allclose(distal.cdist(rows, rows, "wasserstein", positions=POSITIONS), expected, 1e-12)


@each_type
@each_case
def test_hard_rows_dense_and_sparse(case, dtype):
    rows, limits = case.rows(7, 6, dtype), np.finfo(dtype)
    scales = np.resize([limits.max / 64, 1, limits.smallest_normal * 64], 7).astype(dtype)
    nearly_equal = (rows[0] + 3) * (1 + 300 * limits.eps * rows)
    for hard in (rows, rows + 5e4, rows * scales[0], rows * scales[:, None], rows * scales[:6], nearly_equal):
        case.assert_matches_oracle(hard)
    rows[2] = rows[:, 4] = 0
    case.assert_accurate(case.pdist(sparse.csr_array(rows)), case.expected(rows))


@each_type
@pytest.mark.parametrize("name", ["chisq", "wasserstein"])
def test_close_wide_rows_keep_their_digits_and_equal_ones_are_at_zero(name, dtype):
    rng, case = np.random.default_rng(0), Case(name)
    rows = (rng.uniform(1, 9, (3, 200))[np.arange(420) % 3] * (1 + 1e-4 * rng.normal(size=(420, 200)))).astype(dtype)
    rows[419] = rows[2]
    square = case.cdist(rows, rows.copy())
    pairs = [(0, 1), (0, 3), (100, 250), (2, 419)]
    case.assert_accurate(square[tuple(np.transpose(pairs))], case.expected(rows, pairs))
    assert_array_equal(square, square.T)
    assert square[2, 419] == 0
    assert (square[:40, None, :40] <= (square[:40, :40, None] + square[None, :40, :40]) * 1.001).all()


def test_chisq_weighs_a_column_as_so_many_copies_and_is_euclidean():
    Case("chisq").assert_matches_oracle(Case("chisq").rows(7, 6), w=uneven_weights(6))
    space = distal.fit(COUNTS, "chisq", weights=[2, 1, 0, 3, 1])
    assert_allclose(space.condensed(), distal.pdist(COUNTS.repeat([2, 1, 0, 3, 1], axis=1), "chisq"), 1e-12)
    assert_allclose(distal.pdist(space.source.points()), space.condensed(), 1e-12)


@pytest.mark.parametrize("name", ["chisq", "wasserstein", "bicor"])
def test_new_rows_and_a_saved_model_are_measured_as_the_fitted_rows_were(name, tmp_path):
    rows = np.random.default_rng(0).uniform(0, 9, (12, 7))
    space = distal.fit(rows, name)
    space.save(tmp_path / "model.distal")
    again = distal.load(tmp_path / "model.distal").source
    assert_allclose(again.matrix(again.adopt(rows[:2] * 3)), squareform(space.condensed())[:2], 1e-12, 1e-14)


@pytest.mark.parametrize("name", ["chisq", "wasserstein"])
def test_gaps_and_empty_rows_are_named(name):
    rows = COUNTS.copy()
    rows[1] = 0
    with pytest.raises(distal.DistalError, match="undefined for row 1: all its values are 0"):
        distal.pdist(rows, name)
    rows[1, 2] = np.nan
    with pytest.raises(distal.DistalError, match=f"row 1, column 2 is missing .* {name} has no meaning"):
        distal.fit(rows, name)


def test_wasserstein_refuses_weights_bad_positions_and_a_bin_of_unknown_place():
    with pytest.raises(distal.DistalError, match="weights have no meaning"):
        distal.pdist(COUNTS, "wasserstein", w=[1, 2, 1, 1, 1])
    for positions in ([1, 2], [1, 2, 3, 4, np.nan], "abcde"):
        with pytest.raises(distal.DistalError, match="positions"):
            distal.pdist(COUNTS, "wasserstein", positions=positions)
    frame = pd.DataFrame(COUNTS, columns=list("abcde"))
    with pytest.raises(distal.DistalError, match="no place for column 'f'"):
        distal.fit(frame, "wasserstein", absent=0).nearest(frame.assign(f=1.0), k=1)


def test_a_bin_of_weight_zero_is_removed_with_its_position():
    for options, kept in (({}, {}), ({"positions": [0, 1, 5, 6, 9]}, {"positions": [0, 5, 6, 9]})):
        expected = distal.pdist(COUNTS[:, [0, 2, 3, 4]], "wasserstein", **kept)
        assert_array_equal(distal.pdist(COUNTS, "wasserstein", w=[1, 0, 1, 1, 1], **options), expected)
        assert_array_equal(distal.fit(COUNTS, "wasserstein", weights=[1, 0, 1, 1, 1], **options).condensed(), expected)
