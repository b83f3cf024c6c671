"""Every sink, on every kind of tiles, gives what the matrix does: bit for bit, and with ties by position."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist, pdist, squareform
from search_oracle import assert_nearest, assert_within, without

import distal
from distal.compiler.cpu import host
from distal.engine import sums
from distal.engine.local import euclidean_rows, measure_rows
from distal.engine.options import Options
from distal.engine.precomputed import given_matrix
from distal.engine.search.box_tree import box_tiles
from distal.engine.search.int8_screen import screen
from distal.formulas.catalogue import resolve

OPTIONS = Options(missing="pairwise", undefined=1, threads=3)
rng = np.random.default_rng(0)


def source(values, metric, **params):
    return measure_rows(values, resolve(metric, params), OPTIONS)


def gapped(n_rows, n_columns, share):
    return np.where(rng.random((n_rows, n_columns)) < share, np.nan, rng.integers(0, 9, (n_rows, n_columns)))


SOURCES = {
    "ties": lambda: source(rng.integers(0, 3, (700, 4)), "manhattan"),
    "expanded": lambda: source(rng.normal(size=(700, 40)).astype(np.float32), "euclidean"),
    "centred": lambda: source(rng.integers(0, 5, (700, 30)) + 1e9, "sqeuclidean"),
    "very wide": lambda: source(rng.normal(size=(400, 700)), "pearson"),
    "huge": lambda: source(rng.normal(size=(300, 3)) * 1e160, "minkowski", p=2.7),
    "gaps": lambda: source(gapped(500, 6, 0.3), "pearson"),
    "bits": lambda: source(rng.random((700, 70)) < 0.1, "jaccard"),
    "signs": lambda: source(gapped(400, 9, 0.1), "kendall"),
    "ranks": lambda: source(gapped(150, 7, 0.05), "spearman"),
    "sparse": lambda: source(sparse.random_array((600, 300), density=0.02, rng=1), "cosine"),
    "one way": lambda: source(rng.random((400, 5)), distal.Measure("up", lambda x, y: distal.ops.maximum(y - x, 0))),
    "function": lambda: source(rng.random((70, 3)), lambda u, v: abs(u - v).max()),
    "square": lambda: given_matrix(squareform(pdist(rng.integers(0, 5, (500, 3)))), OPTIONS),
    "condensed": lambda: given_matrix(pdist(rng.integers(0, 5, (500, 3))), OPTIONS),
}


@pytest.fixture(scope="module", params=SOURCES)
def rows(request):
    return SOURCES[request.param]()


def test_square_condensed_rectangle_and_pairs_agree(rows):
    square, some = rows.matrix(), np.arange(3, len(rows), 7)
    assert_array_equal(square[np.triu_indices(len(rows), 1)], rows.condensed())
    assert np.array_equal(square, square.T) == (rows.symmetric or rows.measure.function is not None)
    apart = some[:, None] != np.arange(len(rows))
    assert_array_equal(rows.matrix(rows.take(some))[apart], square[some][apart])
    # Listed pairs of sparse rows are merged, and blocks of them go by columns, so they round differently.
    rounding = 1e-14 if sparse.issparse(rows.values) else 0
    assert_allclose(rows.paired(some, some - 2), square[some, some - 2], rounding)


@pytest.mark.parametrize("k", [1, 11, 60])
def test_nearest(rows, k):
    square, groups = rows.matrix(), np.arange(len(rows)) % 3
    assert_nearest(rows.nearest(k), without(square, np.eye(len(rows), dtype=bool)), k)
    assert_nearest(rows.nearest(k, None, (groups, groups)), without(square, groups[:, None] == groups), k)
    for queries in (rows.take(np.array([5, 1])), rows.take(np.arange(len(rows))[::-1])):
        assert_nearest(rows.nearest(k, queries), rows.matrix(queries), k)


@pytest.mark.parametrize("k", [8, 48, 49, 85, 466, 699])
@pytest.mark.parametrize("column", [rng.integers(0, 9, 700), np.zeros(700), np.arange(700) ** 2, -np.sqrt(range(700))])
def test_many_neighbours(column, k):
    rows = source(column[:, None], "manhattan")
    assert_nearest(rows.nearest(k), without(rows.matrix(), np.eye(700, dtype=bool)), k)
    assert_nearest(rows.nearest(k, rows.take(np.array([699, 0]))), rows.matrix()[[699, 0]], k)


def test_closest_centre(rows):
    centres = rows.take(np.array([9, 4, 30, 4]))
    best, least = rows.closest(centres)
    assert_nearest((best[:, None], least[:, None]), rows.matrix(centres).T, 1)


def test_within_includes_the_radius(rows):
    square, queries = rows.matrix(), rows.take(np.arange(0, len(rows), 9))
    for share in (0.01, 0.6):
        radius = np.quantile(square, share, method="lower")
        assert_within(rows.within(radius), without(square, np.tri(len(rows), dtype=bool)), radius)
        assert_within(rows.within(radius, queries), rows.matrix(queries), radius)


def test_sums_by_cell(rows):
    cells = np.arange(len(rows)) % 4
    expected = rows.matrix().astype(float).T @ np.eye(4)[cells]
    assert_allclose(rows.sums(cells, lambda _, held: held), expected, 1e-12)


@pytest.mark.parametrize("side", [64, 192])
def test_sums_from_a_triangle_have_the_bits_of_those_from_a_square(rows, side, monkeypatch):
    cells, found = np.random.default_rng(1).integers(0, 7, len(rows)), []
    monkeypatch.setattr(sums, "_side", lambda _: side)
    for triangle in (False, True):
        monkeypatch.setattr(sums, "repays_a_triangle", lambda *_, answer=triangle: answer)
        found.append(rows.sums(cells, lambda _, held: held))
    assert_array_equal(*found)


def test_an_undefined_pair_ends_the_sums_of_a_triangle():
    values = rng.random((3000, 40))
    values[700, :20] = values[2900, 20:] = np.nan
    strict = measure_rows(values, resolve("euclidean", {}), Options(missing="pairwise", threads=2))
    with pytest.raises(distal.DistalError, match=r"rows 700 and 2900: they share no column\. Remove"):
        strict.sums(np.arange(3000) % 3, lambda _, held: held)


def test_both_ways_in_one_sweep():
    rows = SOURCES["ties"]()
    first, second = rows.take(np.arange(300)), rows.take(np.arange(300, 700))
    there, back = first.mutual_nearest(4, second)
    assert_nearest(there, second.matrix(first), 4)
    assert_nearest(back, first.matrix(second), 4)


def test_places_without_a_neighbour_are_marked():
    indices, distances = source(np.eye(3)[:, :2], "manhattan").nearest(3)
    assert_array_equal(indices, [[2, 1, -1], [2, 0, -1], [0, 1, -1]])
    assert np.isnan(distances[:, -1]).all()


@pytest.mark.parametrize(
    ("metric", "params", "n_columns", "dtype"),
    [
        ("euclidean", {}, 2, float),
        ("minkowski", {"p": 0.7}, 1, np.float32),
        ("chebyshev", {}, 3, float),
        ("cosine", {}, 3, float),
    ],
)
def test_boxes_give_the_sweeps_answer_on_a_grid(metric, params, n_columns, dtype):
    rows = source((rng.integers(1, 40, (2101, n_columns)) / 10).astype(dtype), metric, **params)
    queries, square = rows.adopt(rng.normal(2, 3, (600, n_columns)).round(1) + 0.05), rows.matrix()
    assert box_tiles(None, rows, 5)
    assert box_tiles(queries, rows, 5)
    groups, radius = (rows.values[:, 0] * 2).astype(int), np.quantile(square, 0.05, method="lower")
    assert_nearest(rows.nearest(5), without(square, np.eye(len(rows), dtype=bool)), 5)
    assert_nearest(rows.nearest(2, None, (groups, groups)), without(square, groups[:, None] == groups), 2)
    assert_nearest(rows.nearest(5, queries), rows.matrix(queries), 5)
    assert_nearest(rows.nearest(150, queries), rows.matrix(queries), 150)
    assert_within(rows.within(radius), without(square, np.tri(len(rows), dtype=bool)), radius)
    assert_within(rows.within(radius, queries), rows.matrix(queries), radius)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "pearson"])
@pytest.mark.parametrize("kind", ["line", "far line", "tight clusters", "duplicates"])
def test_boxes_give_the_sweeps_answer_on_wide_rows_that_fill_little_space(kind, metric, dtype, monkeypatch):
    monkeypatch.setattr("distal.tuning.BOX_PROBE_NS", 0)
    places = rng.normal(size=(120, 24))[rng.permutation(1500) % 120]
    line = np.linspace(0, 1, 1500)[:, None] * places[0] * 50 + places[1] * 20
    values = {"line": line.round(1), "far line": line + 1000, "duplicates": places}.get(kind)
    rows = source((places + 1e-4 * rng.normal(size=places.shape) if values is None else values).astype(dtype), metric)
    square, even = rows.matrix(), source(rng.normal(size=(1500, 24)).astype(dtype), metric)
    assert box_tiles(None, rows, 5)
    assert not box_tiles(None, even, 5)
    assert_nearest(rows.nearest(5), without(square, np.eye(len(rows), dtype=bool)), 5)
    radius = np.quantile(square, 0.005, method="lower")
    assert_within(rows.within(radius), without(square, np.tri(len(rows), dtype=bool)), radius)


@pytest.mark.parametrize("k", [1, 7, 55])
@pytest.mark.parametrize("n_queries", [30, 400])
def test_a_sorted_table_gives_the_same_neighbours(n_queries, k):
    rows = source(np.cumsum(rng.integers(0, 2, (4000, 14)), axis=0) // 8, "euclidean")
    queries = rows.adopt(rows.values[rng.integers(4000, size=n_queries)] + rng.integers(0, 3, (n_queries, 1)))
    assert rows._looks_sorted
    assert_nearest(rows.nearest(k, queries), rows.matrix(queries), k)


@pytest.mark.filterwarnings("ignore:Column .* supplies")
@pytest.mark.parametrize("metric", ["gower", "mixed"])
def test_boxes_give_the_sweeps_answer_on_weighted_columns_of_mixed_types(metric, monkeypatch):
    monkeypatch.setattr("distal.tuning.BOX_PROBE_NS", 0)
    columns = {"a": rng.normal(size=1500).round(2), "b": 1e3 * rng.random(1500), "c": rng.choice(list("xyz"), 1500)}
    rows = distal.fit(columns, metric, weights={"b": 0.01}).source
    square, groups = rows.matrix(), np.unique(columns["c"], return_inverse=True)[1]
    assert box_tiles(None, rows, 4)
    assert_nearest(rows.nearest(4), without(square, np.eye(1500)), 4)
    assert_nearest(rows.nearest(1, None, (groups, groups)), without(square, groups[:, None] == groups), 1)
    radius = np.quantile(square, 0.25, method="lower")  # Some rows then have hundreds of pairs, and others few.
    assert_within(rows.within(radius), without(square, np.tri(1500)), radius)


def test_boxes_are_not_used_on_many_categories(monkeypatch):
    monkeypatch.setattr("distal.tuning.BOX_ROWS", 20)
    monkeypatch.setattr("distal.tuning.BOX_PROBE_NS", 0)
    assert not box_tiles(None, source(rng.integers(0, 20, (1500, 7)), "gower", types=["nominal"] * 7), 4)


def test_wards_distance_through_boxes_on_wide_rows(monkeypatch):
    monkeypatch.setattr("distal.tuning.BOX_PROBE_NS", 0)
    points = np.linspace(0, 9, 1500)[:, None] * rng.normal(size=30) + 1e-3 * rng.normal(size=(1500, 30))
    rows = euclidean_rows(points, OPTIONS, sizes=rng.integers(1, 100, 1500))
    assert box_tiles(None, rows, 3)
    assert_nearest(rows.nearest(3), without(rows.matrix(), np.eye(1500, dtype=bool)), 3)


@pytest.mark.parametrize("n_columns", [2, 30])
def test_wards_distance(n_columns):
    points, sizes = rng.normal(size=(1500, n_columns)), rng.integers(1, 100, 1500)
    rows = euclidean_rows(points, OPTIONS, sizes=sizes)
    square = rows.matrix()
    assert_allclose(square, cdist(points, points) * np.sqrt(2 / np.add.outer(1 / sizes, 1 / sizes)), 1e-10)
    assert_nearest(rows.nearest(3), without(square, np.eye(1500, dtype=bool)), 3)


@pytest.mark.skipif(not host().multiplies_bytes, reason="this processor has no products of bytes")
@pytest.mark.parametrize(
    ("metric", "kind"),
    [
        *(("euclidean", kind) for kind in ("offset", "duplicates", "spikes")),
        *(("cosine", kind) for kind in ("offset", "one tight cluster")),
    ],
)
def test_the_screen_changes_no_answer(metric, kind, monkeypatch):
    monkeypatch.setattr("distal.tuning.SCREEN_ROWS_PER_NEIGHBOUR", 40)
    values = rng.normal(size=(1000, 259)).astype(np.float32)
    if kind == "offset":
        values += 50
    elif kind == "duplicates":
        values[::5] = values[:300] = values[0]
    elif kind == "one tight cluster":
        values[:200] = values[0] + 1e-4 * values[200:400]
    elif kind == "spikes":
        values[::20, 7] *= 300
    rows, groups = source(values, metric), np.minimum(np.arange(1000) % 500, 2)
    queries, square = rows.adopt(values[:600] * np.float32(1.01)), rows.matrix()
    assert_nearest(screen(None, rows, 3, share=np.inf).nearest(), without(square, np.eye(len(rows))), 3)
    assert_nearest(screen(queries, rows, 3, share=np.inf).nearest(), rows.matrix(queries), 3)
    if kind == "duplicates":
        found = screen(None, rows, 5, (groups, groups), share=np.inf).nearest()
        assert_nearest(found, without(square, groups[:, None] == groups), 5)


@pytest.mark.parametrize(
    "make", [SOURCES["signs"], lambda: source(sparse.random_array((90, 40), density=0.3, rng=2), "chebyshev")]
)
def test_rows_that_are_prepared_a_block_at_a_time(make, monkeypatch):
    rows = make()
    expected, some = rows.matrix(), np.arange(1, 80)
    monkeypatch.setattr("distal.tuning.PREPARED_BYTES", 5000)
    again = rows.take(np.arange(len(rows)))
    assert_array_equal(again.matrix(), expected)
    assert_array_equal(again.paired(some, some - 1), expected[some, some - 1])


@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis", "gower", "hellinger"])
def test_fitted_rows_survive_pickling(metric):
    rows = measure_rows(rng.random((30, 4)), resolve(metric), OPTIONS, weights=[1, 0, 2, 3])
    assert_array_equal(pickle.loads(pickle.dumps(rows)).condensed(), rows.condensed())


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "seuclidean", "mahalanobis", "pearson", "hellinger"])
def test_points_reproduce_the_distances_far_from_the_origin(metric):
    rows = measure_rows(
        rng.random((30, 4)) + 1e9 * (metric != "hellinger"), resolve(metric), OPTIONS, weights=[1, 5, 2, 3]
    )
    assert_allclose(
        pdist(rows.points(), "euclidean" if rows.measure.geometry == "E" else "sqeuclidean"), rows.condensed(), 1e-9
    )
