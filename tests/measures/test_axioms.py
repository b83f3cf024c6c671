"""Each axiom that a measure declares holds, and each that it denies has a counterexample."""

from itertools import product

import numpy as np
import pytest
from catalogue_cases import CASES, Case

import distal

RESHAPED = [
    Case("jaccard", {"power": 2}),
    Case("jaccard", {"power": 0.5, "factor": 3}),
    Case("hamming", {"power": 0}),
    Case("cosine", {"power": 0.5}),
    Case("pearson", {"power": 0.5}),
    Case("cosine", {"power": 0.75}),
    Case("minkowski", {"p": 1}),
    Case("minkowski", {"p": 0.99}),
]
SLACK = 1e-9


def witnesses(case):
    """Return every short row over a few values, which is where counterexamples lie, and random rows after them."""
    values, columns = {
        "BINARY": ([0, 1], 5),
        "POSITIVE": ([1, 2, 4, 9], 3),
        "NON_NEGATIVE": ([0, 1, 2, 4], 3),
        "ANY": ([-3, 0, 1, 2, 4], 3),
    }[case.domain]
    return np.vstack([list(product(values, repeat=columns)), case.rows(30, columns)])


def violations(case, rows):
    """Return the rows that break each axiom, or None. An undefined pair breaks nothing."""
    d = case.cdist(rows, rows)
    equal = (rows[:, None] == rows[None]).all(axis=2)
    broken = {
        "identity": np.where(equal, d > 0, d < SLACK),
        "symmetry": np.abs(d - d.T) > 0,
        "triangle": d[:, None, :] > (d[:, :, None] + d[None, :, :]) * (1 + SLACK) + SLACK,
    }
    return {
        axiom: np.unravel_index(found.argmax(), found.shape) if found.any() else None for axiom, found in broken.items()
    }


@pytest.mark.parametrize("case", CASES + RESHAPED, ids=str)
def test_declared_axioms_hold_and_denied_ones_have_a_counterexample(case):
    rows = witnesses(case)
    found = violations(case, rows)
    assert {axiom for axiom, witness in found.items() if witness is None} == case.measure.axioms
    if found["triangle"] is not None:
        x, y, z = found["triangle"]
        direct, first, second = case.expected(rows, [(x, z), (x, y), (y, z)])
        assert direct > first + second
    if found["identity"] is not None:
        x, y = found["identity"]
        assert (case.expected(rows, [(x, y)])[0] < 1e-20) != np.array_equal(rows[x], rows[y])


@pytest.mark.parametrize("case", CASES + RESHAPED, ids=str)
def test_declared_axioms_hold_on_longer_random_rows(case):
    found = violations(case, case.rows(60, 12, seed=5))
    assert [axiom for axiom in case.measure.axioms if found[axiom] is not None] == []


@pytest.mark.parametrize("case", [case for case in CASES if case.measure.geometry], ids=str)
def test_a_euclidean_mark_means_that_the_rows_embed_in_euclidean_space(case):
    """Schoenberg's criterion: the doubly centred matrix of squared distances has no negative eigenvalue."""
    rows = case.rows(30, 9)
    squared = case.cdist(rows, rows) ** {"E": 2, "E2": 1}[case.measure.geometry]
    centring = np.eye(30) - 1 / 30
    eigenvalues = np.linalg.eigvalsh(-centring @ squared @ centring)
    assert eigenvalues.min() > -SLACK * eigenvalues.max()


@pytest.mark.parametrize(
    ("name", "rows"),
    [("cosine", [[1, 0], [1, 1], [0, 1]]), ("squared_chord", [[0], [1], [4]]), ("chi_squared", [[0], [1], [4]])],
)
def test_the_textbook_counterexamples_to_the_triangle_inequality(name, rows):
    first, direct, second = distal.pdist(rows, name, min_overlap=1)
    assert direct > first + second


def test_gaps_break_the_triangle_inequality_even_for_a_metric():
    first, direct, second = distal.pdist([[0, 0], [0, np.nan], [0, 5]], missing="pairwise")
    assert (first, direct, second) == (0, 5, 0)


def norm(rows, p):
    return distal.cdist(rows, np.zeros((1, rows.shape[1])), "minkowski", p=p)[:, 0]


@pytest.fixture
def vectors():
    rng = np.random.default_rng(0)
    return rng.normal(size=(2, 300, 6)) * 10 ** rng.uniform(-2, 2, (2, 300, 6))


each_power = pytest.mark.parametrize(("p", "q"), [(1, np.inf), (1.5, 3), (2, 2), (3, 1.5), (np.inf, 1)])


@each_power
def test_hoelders_inequality(vectors, p, q):
    x, y = vectors
    assert (np.abs(x * y).sum(axis=1) <= norm(x, p) * norm(y, q) * (1 + SLACK)).all()


def test_hoelder_is_an_equality_for_proportional_powers_and_not_for_proportional_rows(vectors):
    x = vectors[0]
    assert np.abs(x**3).sum(axis=1) == pytest.approx(norm(x, 3) * norm(x**2, 1.5), rel=1e-10)
    x = np.array([[1.0, 2.0]])
    assert np.sum(x * x) < 0.99 * norm(x, 3) * norm(x, 1.5)


@each_power
def test_minkowskis_inequality_and_the_order_of_the_norms(vectors, p, q):
    x, y = vectors
    assert (norm(x + y, p) <= (norm(x, p) + norm(y, p)) * (1 + SLACK)).all()
    assert (norm(x, p) <= norm(x, 1) * (1 + SLACK)).all()
    assert (norm(x, 1) <= 6 ** (1 / q) * norm(x, p) * (1 + SLACK)).all()
    assert norm(np.ones((1, 6)), 1) == pytest.approx(6 ** (1 / q) * norm(np.ones((1, 6)), p), rel=1e-10)
