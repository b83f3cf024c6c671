import tracemalloc
import warnings

import numpy as np
import pytest
from legal_merges import assert_legal
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist
from shapes import SHAPES, table

import distal
from distal.cluster.hierarchy.lance_williams import RULES as METHODS


@pytest.fixture(autouse=True, params=["as tuned", "in rounds"])
def route(request, monkeypatch):
    """Small tables also take the ways of large ones."""
    for name in ("SQUARE_ROWS", "SQUARE_SINGLE_ROWS", "SQUARE_CENTROID_ROWS") * (request.param == "in rounds"):
        monkeypatch.setattr(f"distal.tuning.{name}", 40)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("n", "d"), [(2, 1), (3, 2), (45, 4), (700, 2), (1500, 24), (400, 300)])
def test_without_ties_the_linkage_is_scipys(method, n, d):
    rows = table("blobs", n, d, seed=n)
    expected = hierarchy.linkage(rows, method)
    assert_allclose(distal.linkage(rows, method), expected, rtol=1e-10)
    assert_allclose(distal.linkage(pdist(rows), method), expected, rtol=1e-10)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", SHAPES)
def test_every_merge_is_legal(method, shape):
    rows = table(shape, 420)
    condensed = pdist(rows)
    assert_legal(distal.linkage(rows, method), condensed, method)
    assert_legal(distal.linkage(condensed, method), condensed, method)


@pytest.mark.parametrize("method", METHODS)
def test_merges_are_legal_on_distances_that_break_the_triangle_inequality(method):
    condensed = np.random.default_rng(1).integers(1, 400, 450 * 449 // 2).astype(float)
    given = condensed.copy()
    assert_legal(distal.linkage(given, method), condensed, method)
    assert_array_equal(given, condensed)


@pytest.mark.parametrize("method", ["single", "ward"])
@pytest.mark.parametrize("shape", ["specks", "chain", "normal"])
def test_matrix_free_methods_match_scipy_where_lists_run_out(method, shape):
    rows = table(shape, 3000, 5) + table("normal", 3000, 5, seed=1) * 1e-5
    assert_allclose(distal.linkage(rows, method), hierarchy.linkage(rows, method), rtol=1e-10)


@pytest.mark.parametrize("method", ["ward", "centroid"])
def test_tight_clusters_far_from_each_other_keep_their_heights(method):
    rows = table("normal", 900) * 1e-3 + np.array([-3e9, 1e9, 7e9])[np.arange(900) % 3, None]
    assert_allclose(distal.linkage(rows, method)[:, 2], hierarchy.linkage(rows, method)[:, 2], rtol=1e-10)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n", [30, 500])
@pytest.mark.parametrize("scale", [1e160, 1e-170])
def test_heights_whose_squares_are_out_of_range_are_returned(method, n, scale):
    rows = table("normal", n)
    assert_allclose(distal.linkage(rows * scale, method)[:, 2] / scale, hierarchy.linkage(rows, method)[:, 2], 1e-10)


@pytest.mark.parametrize("method", ["average", "ward", "single"])
def test_float32_rows_merge_legally_to_their_precision(method):
    rows = table("blobs", 500, 20).astype(np.float32)
    linkage = distal.linkage(rows, method)
    assert linkage.dtype == np.float64
    assert_legal(linkage, pdist(rows), method, rtol=1e-4)


@pytest.mark.parametrize("method", METHODS)
def test_threads_change_no_bit(method):
    rows = table("lattice", 1800, 6)
    assert_array_equal(distal.linkage(rows, method, threads=1), distal.linkage(rows, method, threads=3))


@pytest.mark.parametrize("method", ["single", "ward"])
def test_single_and_ward_hold_no_matrix(method):
    rows = table("blobs", 8000, 8)
    distal.linkage(rows, method)
    tracemalloc.start()
    distal.linkage(rows, method)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.1 * 8 * 8000**2 / 2


def test_ward_on_another_measure_warns_and_uses_that_measures_distances():
    rows = table("normal", 400)
    with pytest.warns(distal.DistalWarning, match="Euclidean, and manhattan"):
        tree = distal.fit(rows, "manhattan").tree("ward")
    assert_allclose(tree.linkage, hierarchy.linkage(pdist(rows, "cityblock"), "ward"), rtol=1e-10)


@pytest.mark.parametrize("metric", ["hellinger", "chord", "aitchison", "seuclidean", "mahalanobis"])
def test_ward_without_a_matrix_holds_for_every_euclidean_measure(metric):
    space = distal.fit(np.exp(table("normal", 400, 5)), metric, weights=[1, 2, 0.5, 1, 3])
    with warnings.catch_warnings(action="error"):
        assert_allclose(space.tree("ward").linkage, hierarchy.linkage(space.condensed(), "ward"), rtol=1e-9)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n", [20, 400])
def test_a_pair_left_undefined_is_an_error_that_names_it(method, n):
    rows = table("normal", n, 2)
    rows[3, 0] = rows[7, 1] = np.nan
    with pytest.raises(distal.DistalError, match=r"rows 3 and 7.*undefined=1"):
        distal.fit(rows, "euclidean", undefined=np.nan).tree(method)


@pytest.mark.parametrize("method", ["single", "average"])
@pytest.mark.parametrize("n", [20, 400])
def test_distances_that_overflow_are_an_error(method, n):
    with pytest.raises(distal.DistalError, match="too large"):
        distal.linkage(table("normal", n) * 1e200, method, "sqeuclidean")


def test_one_row_or_an_unknown_method_is_refused():
    with pytest.raises(distal.DistalError, match="at least 2 rows"):
        distal.linkage([[1.0, 2.0]])
    with pytest.raises(distal.DistalError, match="Did you mean 'average'"):
        distal.linkage([[1.0], [2.0]], "avrage")


def test_a_matrix_past_memory_is_refused_with_alternatives():
    with pytest.raises(distal.DistalError, match=r"TB.*method='average' need no matrix"):
        distal.linkage(np.arange(2e6)[:, None], "centroid", "cityblock")


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "cityblock"])
@pytest.mark.parametrize("d", [2, 20])
def test_single_linkage_joins_large_parts_by_their_shortest_edges(metric, d):
    ring = table("normal", 900, d, seed=2)
    rows = np.vstack([table("blobs", 1500, d), 60 * ring / np.linalg.norm(ring, axis=1, keepdims=True)])
    for count in (len(rows), 1500):
        expected = hierarchy.linkage(rows[:count], "single", metric)[:, 2]
        assert_allclose(distal.linkage(rows[:count], "single", metric)[:, 2], expected, rtol=1e-10, atol=1e-14)


@pytest.mark.parametrize("method", ["ward", "centroid", "median"])
@pytest.mark.parametrize(("dtype", "huge"), [("f4", 1e25), ("f4", 9.96921e36), ("f8", 1e170), ("f8", 1e250)])
def test_one_huge_value_leaves_the_other_heights_alone(method, dtype, huge):
    rows = table("blobs", 300, 4).astype(dtype)
    expected = hierarchy.linkage(rows[1:].astype(float), method)[:, 2]
    rows[0, 1] = huge
    for given in (rows, distal.pdist(rows)):
        heights = distal.linkage(given, method)[:, 2]
        assert_allclose(heights[:-1], expected, rtol=1e-4 if dtype == "f4" else 1e-10)
        assert huge * 0.99 < heights[-1] < huge * 1.5


def test_a_range_that_no_squares_can_hold_is_refused_with_the_row():
    rows = table("normal", 100) * 1e-20
    rows[7, 1] = 1e300
    with pytest.raises(distal.DistalError, match=r"\b7\b.* too far apart.*method='average'"):
        distal.linkage(rows, "ward")
