"""Trees that hold no matrix of all the rows, and trees of rows that repeat."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from legal_merges import assert_legal
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist
from shapes import table

import distal
from distal import tuning
from distal.cluster.hierarchy import linkage, matrix_free

pytestmark = pytest.mark.filterwarnings("ignore::distal.DistalWarning")
REDUCIBLE = ["average", "complete", "weighted", "ward"]
N, RNG = 130, np.random.default_rng(0)
NORMAL = table("normal", N, 6)
HEAVY_TAILED = NORMAL * np.exp(2 * RNG.normal(size=(N, 1)))
GAPPED = np.where((RNG.random(NORMAL.shape) < 0.1) & (np.arange(6) > 0), np.nan, NORMAL)


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    """Make small tables take the ways of large ones, with clusters that outgrow a block."""
    limits = {"SQUARE_ROWS": 12, "SMALL_MATRIX_BYTES": 0, "SWEPT_MATRIX_ROWS": 24, "CENTRED_MATRIX_ROWS": 24}
    for name, value in (limits | {"SWEPT_PAIR_NS": np.inf, "SWEPT_CANDIDATES": 6, "FOLDED_BLOCK": (30, 50)}).items():
        monkeypatch.setattr(tuning, name, value)


def assert_legal_tree(space, method, rtol=1e-9):
    assert_legal(space.tree(method).linkage, space.condensed(), method, rtol)


@pytest.mark.parametrize("method", REDUCIBLE)
def test_without_ties_the_tree_is_scipys(method):
    for rows in (NORMAL, HEAVY_TAILED):
        expected = hierarchy.linkage(pdist(rows, "cityblock"), method)
        assert_allclose(distal.fit(rows, "cityblock").tree(method).linkage, expected, rtol=1e-10)


@pytest.mark.parametrize("method", REDUCIBLE)
@pytest.mark.parametrize("shape", ["lattice", "chain", "star", "simplex"])
def test_every_merge_is_legal(method, shape):
    assert_legal_tree(distal.fit(table(shape, N, 4), "cityblock"), method)


def test_a_cluster_that_takes_in_rows_one_by_one_takes_few_sweeps(monkeypatch):
    rounds, regrouped = [], matrix_free._regrouped
    monkeypatch.setattr(matrix_free, "_regrouped", lambda *both: rounds.append(1) or regrouped(*both))
    distal.fit(table("star", N), "cityblock").tree("average")
    assert 0 < len(rounds) <= 2 + N // tuning.SWEPT_MATRIX_ROWS


@pytest.mark.parametrize(
    ("rows", "metric"),
    [
        (NORMAL > 0.3, "hamming"),
        (sparse.csr_array(np.maximum(NORMAL, 0) * (np.arange(6) == RNG.integers(0, 6, (N, 1)))), "cityblock"),
        (["".join(RNG.choice(list("abc"), 3 + row % 5)) for row in range(N)], "levenshtein"),
        (pd.DataFrame({"size": GAPPED[:, 1], "age": NORMAL[:, 0], "kind": RNG.choice(list("ab"), N)}), "gower"),
    ],
    ids=["bits", "sparse", "strings", "mixed"],
)
def test_every_kind_of_rows_is_swept(rows, metric):
    assert_legal_tree(distal.fit(rows, metric), "average")


def test_a_given_matrix_is_swept_too():
    assert_legal_tree(distal.precomputed(RNG.integers(1, 400, N * (N - 1) // 2).astype(float)), "complete")


def test_a_function_that_is_not_symmetric_takes_each_pair_in_the_order_of_the_rows():
    assert_legal_tree(distal.fit(NORMAL[:40], lambda x, y: abs(x[0] - y[0]) * (1 + (x[1] > y[1]))), "average")


@pytest.mark.parametrize("scale", [1, 1e160, 1e-170])
def test_ward_on_rows_with_gaps_is_that_of_their_matrix(scale):
    space = distal.fit(GAPPED * scale, "euclidean", scale=None)
    expected = hierarchy.linkage(space.condensed() / scale, "ward")
    assert_allclose(space.tree("ward").linkage / [1, 1, scale, 1], expected, rtol=1e-9)


@pytest.mark.parametrize("method", ["average", "weighted"])
@pytest.mark.parametrize("metric", ["correlation", "cosine", "sqeuclidean"])
def test_under_a_squared_measure_means_and_variances_give_the_tree(method, metric, monkeypatch):
    monkeypatch.delattr(linkage, "swept_merges")
    for rows in (NORMAL, HEAVY_TAILED, table("normal", 1500, 3)):
        assert_allclose(distal.linkage(rows, method, metric), hierarchy.linkage(rows, method, metric), 1e-8, 1e-15)


@pytest.mark.parametrize("method", ["single", "average", "weighted", "ward", "median"])
def test_equal_rows_count_as_one_with_a_weight(method, monkeypatch):
    drawn, seen, heights = np.minimum(RNG.geometric(0.02, N), 60), [], linkage._heights
    monkeypatch.setattr(linkage, "_heights", lambda source, *rest: seen.append(len(source)) or heights(source, *rest))
    for rows, metric in ((NORMAL, "euclidean"), (GAPPED, "euclidean"), (NORMAL, "sqeuclidean")):
        assert_legal_tree(distal.fit(rows[drawn], metric), method)
    assert_legal_tree(distal.fit(NORMAL[drawn % 7], "euclidean"), method)
    assert seen == [len(set(drawn))] * 3 + [7]


def test_equal_rows_that_are_apart_stay_apart():
    rows = np.where(np.arange(N)[:, None] % 9 == 0, 1.0, NORMAL)
    assert_legal_tree(distal.fit(rows, "pearson", undefined=1), "average")


def test_an_undefined_pair_is_named():
    rows = table("normal", N, 2)
    rows[3, 0] = rows[7, 1] = np.nan
    with pytest.raises(distal.DistalError, match=r"rows 3 and 7.*undefined=1"):
        distal.fit(rows, "euclidean").tree("ward")


@pytest.mark.parametrize("method", ["average", "complete"])
def test_distances_that_overflow_are_an_error(method):
    with pytest.raises(distal.DistalError, match="too large"):
        distal.linkage(NORMAL * 1e200, method, "sqeuclidean")


def test_threads_and_blocks_change_no_bit():
    rows = np.round(table("normal", 700, 4), 1)
    assert_array_equal(*(distal.linkage(rows, "average", "cityblock", threads=threads) for threads in (1, 3)))


def test_memory_is_a_small_part_of_the_matrix(monkeypatch):
    monkeypatch.setattr(tuning, "SWEPT_MATRIX_ROWS", 400)
    monkeypatch.setattr(tuning, "FOLDED_BLOCK", (256, 256))
    rows = table("normal", 4000, 2)
    distal.linkage(rows[:700], "complete")
    tracemalloc.start()
    distal.linkage(rows, "complete", threads=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.25 * 8 * 4000**2 / 2


def test_more_rows_than_the_limit_are_refused_at_once(monkeypatch):
    monkeypatch.setattr(matrix_free, "MAX_SWEPT_ROWS", 100)
    with pytest.raises(distal.DistalError, match=r"at most 100 distinct rows, and there are 130.*method='single'"):
        distal.linkage(NORMAL, "complete")
