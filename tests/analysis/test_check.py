from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import pdist, squareform

import distal

pytestmark = pytest.mark.filterwarnings("error::distal.DistalWarning", "ignore:Column .* supplies")


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev", "canberra"])
def test_a_metric_passes_with_duplicates_and_rows_in_a_line(metric, dtype):
    rows = np.random.default_rng(0).normal(size=(40, 3))
    rows = np.vstack([rows, rows[:3], np.linspace(0.1, 7.3, 30)[:, None] * [0.1, 0.7, 1.3]]).astype(dtype)
    result = distal.fit(rows, metric).check()
    assert [axiom.holds for axiom in result] == [True, True, True]
    assert result.exhaustive
    assert "Exhaustive" in repr(result)


def test_cosine_breaks_the_triangle_and_the_rows_show_it():
    table = pd.DataFrame([[1, 0], [1, 1], [0, 1]], index=["east", "between", "north"], dtype=float)
    result = distal.fit(table, "cosine").check()
    assert not result
    assert result.triangle.rows in ((0, 1, 2), (2, 1, 0))
    assert "by way of row 'between'" in repr(result)
    assert result.identity.holds
    assert result.symmetry.holds


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_parallel_rows_break_identity_where_duplicates_do_not(form):
    rows = [[1.0, 0, 3], [5, 1, 2], [5, 1, 2], [0.3, 0, 0.9]]
    assert distal.fit(form(rows), "cosine").check().identity.rows == (0, 3)
    assert distal.fit(form(rows[:3]), "cosine").check().identity.holds


def test_a_row_that_is_not_at_zero_from_itself_breaks_identity():
    identity = distal.fit(distal.Bits.from_hex(["f0", "01", "ff"]), "russellrao").check().identity
    assert identity.rows == (1, 1)
    assert "itself" in identity.evidence


@pytest.mark.parametrize(
    "metric",
    [
        lambda u, v: np.maximum(u - v, 0).sum() + abs(u - v).sum(),
        distal.Measure("uphill", term=lambda x, y: distal.ops.maximum(x - y, 0) + abs(x - y)),
    ],
)
def test_a_one_way_formula_breaks_symmetry(metric):
    symmetry = distal.fit([[0.0, 0], [1, 0], [5, 5]], metric).check().symmetry
    assert not symmetry.holds
    assert set(symmetry.rows) == {0, 2}


@pytest.mark.parametrize("seed", range(12))
def test_the_triangle_verdict_on_a_matrix_is_that_of_a_loop_over_triples(seed):
    square = squareform(np.random.default_rng(seed).uniform(1, 2.5, 28))
    broken = any(square[x, z] > square[x, y] + square[y, z] for x, y, z in permutations(range(8), 3))
    triangle = distal.precomputed(square).check().triangle
    assert triangle.holds != broken
    if broken:
        x, y, z = triangle.rows
        assert square[x, z] > square[x, y] + square[y, z]


def test_one_bad_entry_among_many_rows_is_found():
    square = squareform(pdist(np.random.default_rng(0).normal(size=(600, 5))))
    square[17, 431] = square[431, 17] = 1.001 * np.delete(square[17] + square[431], [17, 431]).min()
    rows = distal.precomputed(square).check().triangle.rows
    assert {rows[0], rows[2]} == {17, 431}


def test_gaps_can_break_a_metric_and_undefined_pairs_are_counted():
    result = distal.fit([[0, 0], [0, np.nan], [0, 9], [np.nan, 1]], "euclidean").check()
    assert not result.identity.holds
    assert result.triangle.rows[1] == 1
    assert "skipped: 1" in result.note


def test_a_large_table_is_sampled_and_its_witnesses_are_positions_in_the_whole():
    rows = np.random.default_rng(1).normal(size=(5000, 2))
    result = distal.fit(rows, "sqeuclidean").check()
    assert not result.exhaustive
    assert "Sampled" in result.note
    xy, xz, yz = pdist(rows[list(result.triangle.rows)], "sqeuclidean")
    assert xz > xy + yz
