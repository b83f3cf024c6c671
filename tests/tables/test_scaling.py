from decimal import Decimal, localcontext
from fractions import Fraction
from functools import reduce

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist, pdist

import distal
from distal import DistalError
from distal.tables.recipe import Recipe, learn
from distal.tables.summaries import Held, Moments
from distal.tables.table import Table


def robust(x):
    low, median, high = np.nanpercentile(x, [25, 50, 75], axis=0)
    return (x - median) / np.where(high > low, high - low, np.nanstd(x, axis=0))


NAIVE = {
    "zscore": lambda x: (x - np.nanmean(x, axis=0)) / np.nanstd(x, axis=0),
    "zscore_sample": lambda x: (x - np.nanmean(x, axis=0)) / np.nanstd(x, axis=0, ddof=1),
    "range": lambda x: (x - np.nanmin(x, axis=0)) / (np.nanmax(x, axis=0) - np.nanmin(x, axis=0)),
    "robust": robust,
    "shift": lambda x: x - np.nanmin(x, axis=0),
    "log1p": np.log1p,
    "presence": lambda x: np.where(np.isnan(x), np.nan, x != 0),
    "proportion": lambda x: x / np.nansum(x, axis=1, keepdims=True),
    "none": lambda x: x,
}


def counts(shape, gaps=0.0, zeros=0.3):
    rng = np.random.default_rng(shape)
    values = rng.gamma(2, 5, shape) * (rng.random(shape) > zeros)
    values[rng.random(shape) < gaps] = np.nan
    values[:, 0] = rng.random(shape[0]) + 1
    return values


@pytest.mark.parametrize("scale", NAIVE)
@pytest.mark.parametrize(("shape", "gaps"), [((12, 3), 0), ((9000, 9), 0.1), ((700, 130), 0.1)])
def test_each_scaling_is_its_formula(scale, shape, gaps):
    values = counts(shape, gaps)
    assert_allclose(distal.standardize(values, scale), NAIVE[scale](values), rtol=1e-11, atol=1e-13)


def test_a_list_is_applied_in_order():
    values = counts((30, 4))
    expected = NAIVE["shift"](NAIVE["zscore"](np.log1p(values)))
    assert_allclose(distal.standardize(values, ["log1p", "zscore", "shift"]), expected, atol=1e-13)


def exact_zscores(column):
    exact = [Fraction(value) for value in column]
    mean = sum(exact) / len(exact)
    variance = sum((value - mean) ** 2 for value in exact) / len(exact)
    with localcontext(prec=40):
        squares = [((value - mean) ** 2 / variance, value > mean) for value in exact]
        return [float((Decimal(s.numerator) / s.denominator).sqrt()) * (1 if up else -1) for s, up in squares]


@pytest.mark.parametrize(
    ("unit", "offset"), [(1, 1.7e9), (0.1, -1e12), (1e160, 0), (1e-170, 0), (1e-20, 0), (5e-324, 0), (8e306, 0)]
)
def test_scaling_is_exact_at_any_size_and_offset(unit, offset):
    column = np.array([-20, -9, 0, 1, 7, 19, 22.0]) * unit + offset
    assert_allclose(distal.standardize(column), exact_zscores(column), rtol=1e-13)
    x = [Fraction(value) for value in column]
    assert_allclose(distal.standardize(column, "range"), [float((v - x[0]) / (x[6] - x[0])) for v in x], rtol=1e-13)
    spread = (x[4] + x[5] - x[1] - x[2]) / 2
    assert_allclose(distal.standardize(column, "robust"), [float((v - x[3]) / spread) for v in x], rtol=1e-13)


def test_a_huge_outlier_costs_robust_scaling_no_digits():
    column = np.array([-1e18, 0.1, 0.2, 0.3, 0.7])
    assert_allclose(distal.standardize(column, "robust")[1:], [-0.5, 0, 0.5, 2.5], atol=1e-14)


def test_proportions_of_huge_values_do_not_overflow():
    assert_allclose(distal.standardize([[1.5e308, 0.5e308]], "proportion"), [[0.75, 0.25]])


@pytest.mark.parametrize("scale", ["zscore", "zscore_sample", "range", "robust", "shift"])
def test_a_column_that_varies_only_by_rounding_becomes_zero_and_is_named(scale):
    table = {"rounded": [0.3, 0.1 + 0.2, 0.3], "flat": [-7, -7, -7], "tiny": [1e-20, 2e-20, 3e-20]}
    table["stamp"] = 1.7e9 + np.array([0, 10, 40])
    space = distal.fit(table, "canberra", scale=scale)
    assert_array_equal(np.ptp(space.values, axis=0) > 0, [False, False, True, True])
    assert not space.values[:, :2].any()
    assert not np.signbit(space.values[:, :2]).any()
    assert "columns 'rounded' and 'flat'" in space.notes[0]


def test_whole_numbers_near_the_limit_of_the_type_are_not_rounding():
    assert_array_equal(distal.standardize(np.float32([1e7, 1e7 + 1, 1e7 + 2]), "range"), [0, 0.5, 1])


def test_gower_does_not_blow_rounding_up_into_a_difference():
    space = distal.fit({"a": [0.3, 0.1 + 0.2, 0.3], "b": ["x", "x", "y"]}, "gower")
    assert_allclose(space.condensed(), [0, 0.5, 0.5])


def test_summaries_of_blocks_merge_into_the_summary_of_the_whole():
    values = counts((400, 4), 0.2) * [1, 1e150, 1e-160, 1] + [1e9, 0, 0, 0]
    values[:150, 3] = np.nan
    parts = [Moments.of(Table(part)) for part in np.split(values, [0, 1, 150, 390])]
    merged, whole = reduce(Moments.merge, parts[::-1]), Moments.of(Table(values))
    for name in ("count", "low", "high", "rise", "squares"):
        assert_allclose(getattr(merged, name), getattr(whole, name), rtol=1e-13)


def test_a_recipe_gives_each_block_what_it_gives_the_whole():
    values = counts((5000, 11), 0.1)
    steps = ("log1p", "robust", "shift", "proportion")
    recipe, whole = learn(Recipe(None, 11, values.dtype), Held(Table(values)), steps, [])
    parts = [recipe.apply(Table(part), []).cells for part in np.split(values, [1, 777])]
    assert_array_equal(np.vstack(parts), whole.table.cells)


@pytest.mark.parametrize("scale", ["zscore", "robust", "proportion"])
def test_memory_layout_changes_no_bit(scale):
    values = counts((3000, 70))
    expected = distal.standardize(values, scale)
    for other in (np.asfortranarray(values), values.astype(">f8"), np.repeat(values, 2, axis=1)[:, ::2]):
        assert_array_equal(distal.standardize(other, scale), expected)
    assert_array_equal(distal.standardize(pd.DataFrame(values), scale), expected)


def test_new_rows_get_the_fitted_scaling():
    old, new = counts((40, 3)), counts((5, 3)) * 3
    expected = cdist(*((rows - old.mean(axis=0)) / old.std(axis=0) for rows in (new, old)))
    assert_allclose(distal.fit(old, scale="zscore").matrix(new), expected)


def test_new_values_below_a_shift_become_zero_with_a_note():
    space = distal.fit({"a": [1, 3], "b": [5, 6]}, "manhattan", scale="shift")
    assert_allclose(space.matrix({"a": [-10], "b": [6]}), [[1, 2]])
    assert "minimum of column 'a'" in space.notes[-1]


def test_proportions_are_of_the_weighted_total():
    space = distal.fit([[1, 1, 9], [3, 2, 9]], "manhattan", scale="proportion", weights=[2, 1, 0])
    assert_allclose(space.values, [[1 / 3, 1 / 3], [3 / 8, 2 / 8]])


@pytest.mark.parametrize("kind", [np.array, sparse.csr_array])
def test_a_row_with_no_total_is_undefined(kind):
    rows = kind([[1.0, 1], [0, 0], [1, 3]])
    with pytest.raises(DistalError, match=r"undefined for row 1: the total is 0"):
        distal.fit(rows, "manhattan", scale="proportion")
    for missing in ("raise", "pairwise", "drop"):
        space = distal.fit(rows, "manhattan", scale="proportion", undefined=9, missing=missing)
        assert_allclose(space.condensed(), [9, 0.5, 9])


@pytest.mark.parametrize("scale", ["zscore", "presence", "proportion", None])
def test_infinity_is_refused_by_cell_whatever_the_scaling(scale):
    table = pd.DataFrame({"a": [1, 2.0], "b": [3, np.inf]}, index=["p", "q"])
    with pytest.raises(DistalError, match="row 'q', column 'b' is infinite"):
        distal.fit(table, "euclidean", scale=scale)


def test_bad_scalings_name_the_fix():
    with pytest.raises(DistalError, match="Did you mean 'zscore'"):
        distal.standardize([[1], [2]], "z-score")
    with pytest.raises(DistalError, match=r"row 1, column 0 is -1 or less.*shift"):
        distal.standardize([[1], [-1]], "log1p")


@pytest.mark.parametrize("scale", ["range", "shift", "log1p", "presence", "proportion"])
@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array, sparse.lil_matrix])
def test_sparse_rows_stay_sparse(scale, kind):
    values = counts((40, 12), zeros=0.8)
    scaled = distal.standardize(kind(values), scale)
    assert type(scaled) is kind
    assert scaled.nnz <= np.count_nonzero(values)
    assert_allclose(scaled.toarray(), NAIVE[scale](values))


@pytest.mark.parametrize("scale", ["zscore", "robust", "range"])
def test_a_norm_scales_sparse_rows_without_centring_them(scale):
    values = counts((60, 8), zeros=0.6) * [1, 1, 1, 1, -1, -1, -1, -1] + [1e9, *[0] * 7]
    values[5:, 3] = 0
    new = values[:5] * [0, *[2] * 7]
    space, dense = (distal.fit(rows, "manhattan", scale=scale) for rows in (sparse.csr_array(values), values))
    assert space.values.nnz == np.count_nonzero(values)
    assert_allclose(space.condensed(), pdist(NAIVE[scale](values - values[0]), "cityblock"), rtol=1e-11)
    assert_allclose(space.matrix(sparse.csr_array(new)), dense.matrix(new), rtol=1e-11)


def test_a_scaling_that_would_fill_a_sparse_matrix_is_refused():
    rows = sparse.csr_array(counts((20, 5)))
    with pytest.raises(DistalError, match="fill in the zeros"):
        distal.fit(rows, "cosine", scale="zscore")
    with pytest.raises(DistalError, match="fill in the zeros"):
        distal.standardize(rows)


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.table])
def test_standardize_returns_the_same_kind_of_table(kind):
    table = kind({"id": [7, 8, 9], "x": [1.0, None, 3.0], "kind": ["a", "a", "b"], "y": [10, 20, 50], "z": [1, 2, 3]})
    result = distal.standardize(table, "range", keep="z")
    assert type(result) is type(table)
    expected = {"id": [7, 8, 9], "x": [0.0, None, 1], "kind": ["a", "a", "b"], "y": [0.0, 0.25, 1], "z": [1, 2, 3]}
    assert result.equals(kind(expected))


def test_standardize_keeps_series_masks_labels_and_float32():
    series = pd.Series([1, 3], ["a", "b"], name=4)
    pd.testing.assert_series_equal(distal.standardize(series), pd.Series([-1.0, 1], ["a", "b"], name=4))
    assert_array_equal(distal.standardize([1, None, 3]), [-1, np.nan, 1])
    assert distal.standardize(pa.chunked_array([[1, 3]])).to_pylist() == [-1, 1]
    assert distal.standardize(pl.LazyFrame({"x": [1, 3]})).collect()["x"].to_list() == [-1, 1]
    assert distal.standardize(pl.Series("x", [1, 3])).to_list() == [-1, 1]
    assert distal.standardize(np.ma.masked_equal([[1], [99], [3]], 99)).tolist() == [[-1], [None], [1]]
    assert distal.standardize(np.float32([[1], [3]])).dtype == np.float32
    frame = pd.DataFrame(np.float32([[1, 2], [3, 0]]), index=[5, 6])
    pd.testing.assert_frame_equal(distal.standardize(frame), pd.DataFrame(np.float32([[-1, 1], [1, -1]]), [5, 6]))
