from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist, squareform

import distal
from distal import tuning

EXAMPLES = Path(__file__).parents[2] / "examples"
pytestmark = pytest.mark.filterwarnings("ignore::distal.DistalWarning")


def by_the_book(condensed):
    squares = squareform(condensed) ** 2
    centring = np.eye(len(squares)) - 1 / len(squares)
    values, vectors = np.linalg.eigh(-0.5 * centring @ squares @ centring)
    return values[::-1], vectors[:, ::-1]


@pytest.mark.parametrize(
    ("metric", "scale", "expected"),
    [
        ("euclidean", "zscore", [124.01207895747456, 49.48825762699206, 17.828159029041476, 8.671504386491753]),
        ("manhattan", "range", [30.690370483794368, 10.273541134530733, 2.782658541967943, 2.266721342276659]),
    ],
)
def test_eigenvalues_are_those_of_rs_cmdscale(metric, scale, expected):
    result = distal.fit(EXAMPLES / "usarrests.csv", metric, scale=scale).pcoa(4)
    assert_allclose(result.eigenvalues, expected, rtol=1e-10)
    assert result.coordinates.index[0] == "Alabama"


@pytest.mark.parametrize("shape", [(30, 5), (20, 400), (400, 7), (320, 500)])
@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "cosine"])
def test_every_path_agrees_with_the_full_decomposition(metric, shape):
    rows = np.random.default_rng(0).normal(size=shape) + 3
    values, vectors = by_the_book(pdist(rows, metric))
    result = distal.fit(rows, metric).pcoa(3)
    assert_allclose(result.eigenvalues, values[:3], rtol=1e-10)
    assert_allclose(result.explained, values[:3] / values.sum(), rtol=1e-10)
    assert_allclose(abs(result.coordinates), abs(vectors[:, :3]) * values[:3] ** 0.5, atol=1e-6 * values[0] ** 0.5)
    assert result.most_negative == pytest.approx(min(0, values[-1]), abs=1e-4 * values[0])


def test_strips_that_are_not_kept_give_the_same_answer(monkeypatch):
    space = distal.fit(np.random.default_rng(1).normal(size=(350, 4)), "manhattan")
    monkeypatch.setattr(tuning, "PCOA_STRIP_DISTANCES", 1)
    monkeypatch.setattr(tuning, "PCOA_KEPT_BYTES", 200_000)
    assert_allclose(space.pcoa().eigenvalues, by_the_book(space.condensed())[0][:2], rtol=1e-10)


def test_threads_change_no_bit():
    rows = np.random.default_rng(1).normal(size=(1200, 4))
    one, three = (distal.fit(rows, "manhattan", threads=threads).pcoa().coordinates for threads in (1, 3))
    assert one.equals(three)


def test_euclidean_distances_come_back_and_no_eigenvalue_is_called_negative():
    condensed = pdist(np.random.default_rng(2).normal(size=(400, 3)))
    result = distal.precomputed(condensed).pcoa(5)
    assert_allclose(pdist(result.coordinates), condensed, atol=1e-7)
    assert list(result.eigenvalues[3:]) == [0, 0]
    assert result.most_negative == 0
    assert result.explained.sum() == pytest.approx(1)


def test_negative_eigenvalues_are_reported_and_their_axes_are_zero():
    result = distal.precomputed([1.0, 5, 1]).pcoa(3)
    assert result.most_negative == pytest.approx(result.eigenvalues[2])
    assert result.most_negative < 0
    assert not result.coordinates["PCo3"].any()
    assert "Some eigenvalues are negative" in repr(result)


def test_repeated_eigenvalues_are_each_found():
    turns = np.linspace(0, 2 * np.pi, 400, endpoint=False)
    result = distal.precomputed(pdist(np.column_stack([np.cos(turns), np.sin(turns)]))).pcoa()
    assert_allclose(result.eigenvalues, [200, 200], rtol=1e-10)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize("n", [3, 400])
def test_equal_rows_are_all_at_the_origin(metric, n):
    assert not distal.fit(np.ones((n, 2)), metric).pcoa().coordinates.any(axis=None)


@pytest.mark.parametrize("k", [0, 5, 1.5])
def test_a_wrong_number_of_axes_is_refused(k):
    with pytest.raises(distal.DistalError, match="number of axes"):
        distal.fit(np.eye(4, 2) * 3).pcoa(k)


def test_an_undefined_distance_is_refused_with_its_rows():
    with pytest.raises(distal.DistalError, match="rows 0 and 1"):
        distal.fit([[1, np.nan], [np.nan, 2], [3, 4]], "euclidean", undefined=np.nan).pcoa()


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_eigenvalues_past_the_range_of_a_float_are_refused(metric):
    with pytest.raises(distal.DistalError, match="too large"):
        distal.fit(np.eye(4, 3) * 1e160, metric).pcoa()
