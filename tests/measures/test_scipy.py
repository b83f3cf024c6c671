"""Changing the import is the whole migration from SciPy, but for the differences that docs/migrating.md lists."""

import numpy as np
import pytest
import scipy
from catalogue_cases import Case, uneven_weights
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from scipy.spatial import distance

import distal

#: SciPy 1.17 removed kulczynski1, a similarity.
METRICS = [name for name in distance._METRICS_NAMES if name != "kulczynski1"]
NAMES = sorted(alias for name in METRICS for alias in distance._METRICS[name].aka)
ROWS = np.random.default_rng(0).random((14, 9))


def rows_for(name):
    return ROWS > 0.5 if "bool" in distance._METRIC_ALIAS[name].types else ROWS


def assert_same(metric, rows, **options):
    assert_allclose(distal.pdist(rows, metric, **options), distance.pdist(rows, metric, **options), 1e-10)
    sides = rows[:5], rows[5:]
    assert_allclose(distal.cdist(*sides, metric, **options), distance.cdist(*sides, metric, **options), 1e-10)


@pytest.mark.parametrize("name", NAMES)
def test_every_name_in_any_letter_case(name):
    assert_same(name, rows_for(name))
    assert_same(name.upper(), rows_for(name))


@pytest.mark.parametrize("name", sorted(set(METRICS) - {"jensenshannon", "mahalanobis", "seuclidean"}))
def test_weights(name):
    if name == "yule" and np.lib.NumpyVersion(scipy.__version__) < "1.17.0":
        pytest.skip("older SciPy cuts yule's weighted counts to integers")
    assert_same(name, rows_for(name), w=uneven_weights(9))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("minkowski", {"p": 3.2}),
        ("minkowski", {"p": 0.5, "w": uneven_weights(9)}),
        ("minkowski", {"p": np.inf, "w": np.arange(9)}),
        ("minkowski", {"p": np.float32(1.5)}),
        ("seuclidean", {"V": list(uneven_weights(9))}),
        ("seuclidean", {"V": None}),
        ("mahalanobis", {"VI": np.eye(9) + 0.3}),
        ("mahalanobis", {"VI": None}),
        ("euclidean", {"w": None, "out": None}),
    ],
)
def test_every_keyword(name, options):
    assert_same(name, ROWS, **options)


@pytest.mark.parametrize("name", METRICS)
def test_scipys_own_functions_as_the_metric(name):
    assert_same(getattr(distance, name), rows_for(name))
    assert_same(getattr(distance, name), ROWS > 0.5)


def test_a_plain_function_gets_its_keywords_and_its_rows_in_order():
    def lopsided(u, v, extra, w):
        return extra + np.sum(w * np.abs(u - 2 * v))

    assert_same(lopsided, ROWS, extra=3, w=uneven_weights(9))


def test_hamming_compares_text():
    codes = (ROWS * 4).astype(int)
    text = np.array(list("acgt"))[codes]
    assert_allclose(distal.pdist(text, "hamming"), distance.pdist(codes, "hamming"))
    assert_allclose(
        distal.cdist(text[:1, :3], text[1:, :3], "hamming"), distance.cdist(codes[:1, :3], codes[1:, :3], "hamming")
    )


def test_the_result_goes_into_out():
    condensed, block = np.empty(91), np.empty((5, 9))
    assert distal.pdist(ROWS, out=condensed) is condensed
    assert distal.cdist(ROWS[:5], ROWS[5:], out=block) is block
    assert_allclose(condensed, distance.pdist(ROWS))
    assert_allclose(block, distance.cdist(ROWS[:5], ROWS[5:]))


def test_a_float64_out_suits_float32_rows_as_it_does_in_scipy():
    rows = ROWS.astype(np.float32)
    assert_allclose(distal.pdist(rows, out=np.empty(91)), distance.pdist(rows), 1e-10)


@pytest.mark.parametrize("out", [np.empty(90), np.empty(91, int), np.empty(182)[::2], np.empty((91, 1)), [0.0] * 91])
def test_an_unsuitable_out_is_refused(out):
    with pytest.raises(distal.DistalError, match="out"):
        distal.pdist(ROWS, out=out)


@pytest.mark.parametrize("name", ["euclidean", "cosine", "spearman", "kendall", "hamming", "gower"])
def test_one_row_or_none_gives_an_empty_result(name):
    assert distal.pdist(ROWS[:1], name).shape == distal.pdist(ROWS[:0], name).shape == (0,)
    assert distal.cdist(ROWS[:0], ROWS, name).shape == (0, 14)
    assert distal.cdist(ROWS, ROWS[:0], name).shape == (14, 0)


@pytest.mark.parametrize("method", ["single", "complete", "average", "weighted", "ward", "centroid", "median"])
@pytest.mark.parametrize("optimal_ordering", [False, True])
@pytest.mark.filterwarnings("error")
def test_linkage_of_rows_and_of_a_condensed_matrix(method, optimal_ordering):
    for given in (ROWS, distance.pdist(ROWS)):
        found = distal.linkage(given, method, optimal_ordering=optimal_ordering)
        if optimal_ordering:  # Only the sides of a merge can differ. test_leaf_order.py checks those.
            found[:, :2].sort(axis=1)
        assert_allclose(found, hierarchy.linkage(given, method), 1e-10)


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("euclidean", [[0, np.nan], [1, 2]]),
        ("euclidean", [[0, np.inf], [1, 2]]),
        ("cosine", [[0, 0], [1, 2]]),
        ("correlation", [[1, 1, 1], [1, 2, 3]]),
        ("braycurtis", [[-1, 2], [1, 2]]),
        ("jaccard", [[0, 2], [1, 2]]),
        ("yule", [[0, 0], [1, 0]]),
    ],
)
def test_what_scipy_lets_through_is_refused(name, rows):
    assert distance.pdist(rows, name).shape == (1,)
    with pytest.raises(distal.DistalError):
        distal.pdist(rows, name)


@pytest.mark.parametrize("name", ["dice", "sokalsneath", "braycurtis"])
def test_two_empty_rows_are_at_zero_where_scipy_gives_nan(name):
    assert np.isnan(distance.pdist(np.zeros((2, 3)), name)).all()
    assert_array_equal(Case(name).pdist(np.zeros((2, 3))), [0])
