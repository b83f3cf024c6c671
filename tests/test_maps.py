"""NMDS against vegan and a plain stress, t-SNE, and rows placed on principal coordinates."""

import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from r_answers import ANSWERS, COUNTS
from scipy.optimize import isotonic_regression
from scipy.spatial.distance import pdist
from shapes import table

import distal
from distal.errors import DistalError

pytestmark = pytest.mark.filterwarnings("ignore::distal.DistalWarning")


def plain_stress(distances, points):
    apart = pdist(points)
    apart = apart[np.lexsort((apart, distances.round(11)))]
    return np.linalg.norm(apart - isotonic_regression(apart).x) / np.linalg.norm(apart)


@pytest.mark.parametrize("k", [1, 2, 3])
@pytest.mark.parametrize("metric", ["braycurtis", "jaccard"])
def test_the_stress_is_no_worse_than_vegans(metric, k):
    space = distal.fit(COUNTS > 0 if metric == "jaccard" else COUNTS, metric)
    found = space.nmds(k)
    assert found.stress <= ANSWERS[f"stress_{metric}"][k - 1] + 1e-7
    assert_allclose(found.stress, plain_stress(space.condensed(), found.points), rtol=1e-9)
    assert_allclose(found.points.T @ found.points, np.diag(np.sort((found.points**2).sum(axis=0))[::-1]), atol=1e-9)


@pytest.mark.parametrize("shape", ["lattice", "duplicates", "simplex", "constant", "specks"])
def test_the_stress_is_that_of_the_map_under_any_ties(shape):
    distances = pdist(table(shape, 40, 4), "cityblock")
    found = distal.precomputed(distances).nmds(restarts=3)
    assert np.isfinite(found.points).all()
    assert_allclose(found.stress, plain_stress(distances, found.points) if distances.any() else 0, atol=1e-8)


def test_nmds_undoes_any_rising_function_of_the_distances():
    distances = pdist(table("normal", 30, 2))
    found = distal.precomputed(1e-200 * np.expm1(distances)).nmds(restarts=3)
    assert np.corrcoef(pdist(found.points * 1e200), distances)[0, 1] > 0.999


def test_the_seed_decides_and_the_threads_do_not():
    one, three, other = (
        distal.fit(COUNTS, "braycurtis", threads=threads).nmds(restarts=9, seed=seed).points
        for threads, seed in ((1, 0), (3, 0), (1, 1))
    )
    assert_array_equal(one, three)
    assert not np.array_equal(one, other)


def test_coordinates_carry_the_id_and_the_kept_columns():
    frame = pd.DataFrame(
        {"name": list("abcd"), "x": [0, 1, 5, 9], "y": [2, 0, 1, 7], "PCo1": list("uuvv")}, [7, 5, 3, 1]
    )
    space = distal.fit(frame, "euclidean", id="name", keep="PCo1")
    assert list(space.nmds(restarts=1).coordinates) == ["NMDS1", "NMDS2", "name", "PCo1"]
    for found in (space.pcoa().coordinates, space.pcoa().place(frame)):
        assert list(found) == ["PCo1", "PCo2", "name", "PCo1_input"]
        assert (
            found.iloc[:, 2:].reset_index().to_numpy().tolist()
            == frame[["name", "PCo1"]].reset_index().to_numpy().tolist()
        )


def test_placed_rows_are_where_r_has_them():
    space = distal.fit(COUNTS[:20], "braycurtis")
    placed = space.pcoa().place(COUNTS[20:])
    assert_allclose(abs(placed), abs(np.reshape(ANSWERS["placed"], (4, 2))), atol=1e-11)
    given = distal.precomputed(space.matrix()).pcoa().place(space.matrix(COUNTS[20:]).iloc[:, ::-1])
    pd.testing.assert_frame_equal(given, placed)


@pytest.mark.parametrize(
    ("metric", "options"), [("euclidean", {"scale": "zscore"}), ("mahalanobis", {}), ("cosine", {})]
)
def test_a_fitted_row_lands_on_itself(metric, options):
    rows = table("blobs", 30) + 100
    found = distal.fit(rows, metric, **options).pcoa(5)
    assert_allclose(found.place(rows[::-3]), found.points[::-3], atol=1e-7)


def test_similarities_are_placed_as_they_were_fitted():
    similar = distal.fit(COUNTS, "cosine").similarity()
    found = distal.precomputed(similar, similarity=True).pcoa()
    assert_allclose(found.place(similar), found.points, atol=1e-10)
    for wrong, message in (
        (similar + 1, "row 's01' has 2.0"),
        (similar.iloc[:, 1:], "s01"),
        ([1, 2], "each of those 24"),
    ):
        with pytest.raises(DistalError, match=message):
            found.place(wrong)


def test_tsne_keeps_groups_apart_in_any_unit(monkeypatch):
    monkeypatch.setattr("distal.analysis.tsne._LANDMARKS", 20)
    rows = table("normal", 45, 5) + 8 * np.eye(5)[groups := np.arange(45) % 3]
    points = distal.precomputed(pdist(rows) * 1e-80, threads=1).tsne(perplexity=5).points
    assert (groups[distal.fit(points, "euclidean").nearest(k=5).indices] == groups[:, None]).all()


def test_options_that_make_no_map_are_refused(monkeypatch):
    space = distal.fit(table("normal", 6), "euclidean")
    monkeypatch.setitem(sys.modules, "openTSNE", None)
    monkeypatch.setattr("distal.analysis.nmds.search.MAX_ROWS", 6)
    for call, message in (
        (lambda: space.nmds(6), "k=6 is not a number of axes"),
        (lambda: space.nmds(restarts=0), "restarts=0"),
        (lambda: space.nmds(seed=-1), "not a seed"),
        (distal.fit(table("normal", 7), "euclidean").nmds, "from 3 to 6 rows"),
        (lambda: space.tsne(perplexity=30), "from 1 to 4"),
        (space.tsne, r"distal\[map\]"),
    ):
        with pytest.raises(DistalError, match=message):
            call()
