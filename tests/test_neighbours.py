import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, pdist
from sklearn.cluster import DBSCAN
from sklearn.manifold import TSNE

import distal
from distal import DistalError

RNG = np.random.default_rng(0)
GRID = RNG.integers(0, 4, (80, 3)).astype(float)
QUERIES = RNG.integers(0, 5, (9, 3)).astype(float)


@pytest.mark.parametrize("other", [None, QUERIES])
def test_nearest_breaks_ties_by_position_and_skips_the_row_itself(other):
    square = cdist(GRID if other is None else other, GRID, "cityblock")
    if other is None:
        np.fill_diagonal(square, np.inf)
    expected = np.argsort(square, kind="stable")[:, :6]
    found = distal.fit(GRID, "manhattan").nearest(other, k=6)
    assert_array_equal(found.indices, expected)
    assert_array_equal(found.distances, np.take_along_axis(square, expected, axis=1))
    graph = found.graph()
    assert graph.shape == square.shape
    assert_array_equal(graph.indices, expected.ravel())
    assert_array_equal(graph.data, found.distances.ravel())


def test_the_table_has_labels_ranks_percentiles_and_kept_columns():
    table = {"name": list("abcd"), "x": [0, 1, 3, 7], "rank": [9, 8, 7, 6], "kind": list("ppqq")}
    space = distal.fit(table, "euclidean", keep=["rank", "kind"])
    expected = {"row": "z", "rank": [1, 2], "neighbour": ["c", "b"], "distance": [1.0, 3], "percentile": [100 / 6, 50]}
    expected |= {"neighbour_rank": [7, 8], "kind": ["q", "p"], "row_kind": "r", "note": "new"}
    found = space.nearest({"name": "z", "x": 4, "kind": "r", "note": "new"}, k=2)
    pd.testing.assert_frame_equal(found.table, pd.DataFrame(expected))
    assert "neighbour" in repr(found)


def test_percentiles_of_a_large_table_come_from_a_seeded_sample():
    points = RNG.normal(size=(3000, 2))
    first, second = (distal.fit(points, "euclidean").nearest(points[:20] * 3, k=1) for _ in range(2))
    exact = 100 * (pdist(points) <= first.distances).mean(axis=1)
    assert_allclose(first.table["percentile"], exact, atol=2)
    assert first.table.equals(second.table)
    assert "seeded sample" in first.notes[0]


def test_a_nearest_row_that_is_not_near_is_pointed_out():
    found = distal.fit(GRID, "euclidean").nearest(pd.DataFrame([GRID[0], [9, 9, 9]], index=["in", "out"]))
    assert found.far.tolist() == [False, True]
    assert "1 of 2 rows (row 'out') have no near" in found.notes[-1]


@pytest.mark.parametrize("other", [None, QUERIES])
def test_within_lists_each_pair_once_up_to_the_radius_itself(other):
    square = cdist(GRID if other is None else other, GRID, "cityblock")
    inside = square <= 2
    if other is None:
        np.fill_diagonal(inside, False)
    found = distal.fit(GRID, "manhattan").within(2, other)
    pairs = np.argwhere(np.triu(inside) if other is None else inside).tolist()
    assert len(found) == len(pairs)
    assert sorted(found.table[["row", "neighbour"]].to_numpy().tolist()) == pairs
    assert_array_equal(found.table["distance"], square[found.table["row"], found.table["neighbour"]])
    assert found.graph().nnz == inside.sum()
    assert_array_equal(found.graph().toarray(), square * inside)


def test_an_empty_result_still_has_its_table_and_graph():
    found = distal.fit([[0], [5]], "euclidean").within(1)
    assert (len(found), len(found.table), found.graph().shape, repr(found)) == (0, 0, (2, 2), "No pairs.")


def test_scikit_learn_takes_the_graphs_with_their_zeros():
    space = distal.fit(GRID, "manhattan")
    labels = DBSCAN(0.5, min_samples=3, metric="precomputed").fit_predict(space.within(0.5).graph())
    assert_array_equal(labels, DBSCAN(0.5, min_samples=3, metric="manhattan").fit_predict(GRID))
    embedder = TSNE(metric="precomputed", init="random", perplexity=3, max_iter=250, random_state=0)
    assert embedder.fit_transform(space.nearest(k=11).graph()).shape == (80, 2)


GAPPED = np.array([[0, 0, 0], [0, np.nan, np.nan], [1, 1, 1], [0, 2, np.nan], [5, 5, 5]])


def test_a_row_that_lacks_most_columns_is_no_ones_neighbour_but_has_its_own():
    space = distal.fit(GAPPED, "chebyshev")
    assert space.nearest(k=2).indices.tolist() == [[2, 3], [0, 3], [0, 3], [2, 0], [2, 0]]
    assert space.nearest([[0, 9, 9]], k=1).indices.tolist() == [[4]]
    found = space.within(0)
    assert found.table[["row", "neighbour"]].to_numpy().tolist() == [[1, 0], [1, 3]]
    assert found.graph().indices.tolist() == [0, 3]
    assert len(space.within(0, [[0, 9, 9]])) == 0
    assert "Row 1 lacks over half of the columns" in space.notes[-1]


def test_the_rule_on_gaps_gives_way_where_it_would_bar_most_rows():
    rows = np.full((4, 3), np.nan)
    rows[:, 0] = [0, 1, 3, 7]
    assert distal.fit(rows, "chebyshev").nearest(k=1).indices.tolist() == [[1], [0], [1], [2]]


def test_undefined_pairs_are_refused_or_left_out():
    rows = np.r_[GAPPED, [[np.nan, 1, 1]]]
    with pytest.raises(DistalError, match="rows 1 and 5"):
        distal.fit(rows, "chebyshev").nearest(k=1)
    assert len(distal.fit(rows, "chebyshev").nearest([[1, 1, 1]], k=1).table) == 1
    found = distal.fit(rows, "chebyshev", undefined=np.nan).nearest([[1, np.nan, np.nan]], k=5)
    assert found.indices.tolist() == [[2, 0, 3, 4, -1]]
    assert len(found.table) == found.graph().nnz == 4


@pytest.mark.parametrize("k", [0, 80, 2.5, "3"])
def test_a_k_that_the_rows_cannot_give_is_refused(k):
    with pytest.raises(DistalError, match="from 1 to 79"):
        distal.fit(GRID).nearest(k=k)


@pytest.mark.parametrize("radius", [-1, np.nan, "1"])
def test_a_radius_that_is_no_distance_is_refused(radius):
    with pytest.raises(DistalError, match="from 0 up"):
        distal.fit(GRID).within(radius)
