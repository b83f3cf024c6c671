"""With the shipped thresholds, inputs on either side of one take different routes to the right answer."""

import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial import KDTree, distance
from scipy.stats import kendalltau
from shapes import table

import distal
from distal import tuning
from distal.compiler.cpu import host
from distal.engine.formula_tiles import FormulaTiles

SIDES = pytest.mark.parametrize("past", [False, True], ids=["under", "past"])


@SIDES
@pytest.mark.parametrize("metric", ["euclidean", "cityblock"])
def test_expanded_sums(metric, past):
    columns = 64
    rows = table("blobs", int((tuning.EXPANSION_TERMS / columns) ** 0.5) + past, columns) + 1000
    space = distal.fit(rows, metric)
    assert_allclose(space.condensed(), distance.pdist(rows, metric), rtol=1e-10)
    assert (space.source.fitted.form != "differences") == past


@SIDES
@pytest.mark.parametrize(
    ("method", "n"),
    [("single", tuning.SQUARE_SINGLE_ROWS), ("ward", tuning.SQUARE_ROWS), ("median", tuning.SQUARE_ROWS)],
)
def test_trees(method, n, past):
    rows = table("blobs", n + past, 5)
    for given in (rows, distance.pdist(rows)):
        assert_allclose(distal.linkage(given, method), hierarchy.linkage(rows, method), rtol=1e-10)


@SIDES
@pytest.mark.parametrize("k", [tuning.SORTED_LIST_LENGTH, tuning.SORTED_LIST_LENGTH + 1])
def test_box_trees_with_sorted_lists_and_pools(k, past):
    rows = table("normal", int(tuning.BOX_ROWS * tuning.BOX_GROWTH**2) + past, 2)
    space = distal.fit(rows, "euclidean")
    assert_allclose(space.nearest(k=k).distances, KDTree(rows).query(rows, k + 1)[0][:, 1:], rtol=1e-10)
    assert space.source.remembers("boxes") == past


@SIDES
def test_the_int8_screen(past):
    rows = table("normal", 4 * tuning.SCREEN_ROWS_PER_NEIGHBOUR, tuning.SCREEN_WIDE_ROW_BYTES // 8 - 1 + past)
    queries, space = rows[: tuning.INDEXED_QUERIES] + 0.1, distal.fit(rows, "euclidean")
    assert_allclose(space.nearest(queries, k=1).distances[:, 0], distance.cdist(queries, rows).min(axis=1), rtol=1e-10)
    assert space.source.remembers("bytes") == (past and host().multiplies_bytes)


@SIDES
def test_sparse_rows_as_dense_blocks(past):
    rows = sparse.random_array((40, 100), density=tuning.SPARSE_DENSITY + (0.01 if past else -0.01), rng=0)
    source = distal.fit(rows, "manhattan").source
    assert_allclose(source.condensed(), distance.pdist(rows.toarray(), "cityblock"), rtol=1e-10)
    assert isinstance(source.tiles(source), FormulaTiles) == past


@SIDES
def test_kendall_by_signs_and_by_swaps(past):
    rows = table("normal", 2, tuning.SIGN_COLUMNS + past).round(2)
    source = distal.fit(rows, "kendall").source
    assert_allclose(source.condensed(), 1 - kendalltau(*rows).statistic, rtol=1e-10)
    assert isinstance(source.tiles(source), FormulaTiles) != past
