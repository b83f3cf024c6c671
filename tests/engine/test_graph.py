"""A search at a stated recall finds that share, gives exact distances, and repeats itself."""

import threading

import numpy as np
import pytest
from approximate import curved, never_exact
from scipy.spatial.distance import cdist, pdist

import distal
from distal import tuning
from distal.cli.app import main
from distal.engine.local import Rows
from distal.engine.search.approximate import steering
from distal.engine.search.approximate.exact_sample import ExactSample
from distal.engine.search.approximate.group_sweep import GroupSweep
from distal.engine.search.approximate.leader_cells import Cells, search_cells, sweep_cells
from distal.pairwise.neighbour_lists import vacant_lists

N = 1000
ROWS = curved(N)


@pytest.fixture
def approximate(monkeypatch):
    never_exact(monkeypatch)


def check(found, matrix, recall, own=True):
    """Hold the lists against the whole matrix, and return the share of true neighbours in them."""
    matrix, k = np.array(matrix, float), found.indices.shape[1]
    if own:
        np.fill_diagonal(matrix, np.inf)
    given = np.take_along_axis(matrix, found.indices, axis=1)
    np.testing.assert_allclose(found.distances, given, rtol=1e-4 if found.distances.itemsize == 4 else 1e-9, atol=1e-12)
    assert (np.diff(np.sort(found.indices)) > 0).all()
    steps = np.diff(found.distances)
    assert ((steps > 0) | ((steps == 0) & (np.diff(found.indices) > 0))).all()
    share = (given <= np.partition(matrix, k - 1)[:, k - 1 : k] * (1 + 1e-9)).mean()
    assert not found.exact
    assert min(share, found.recall) >= recall
    assert found.recall == pytest.approx(share, abs=0.05)
    return share


@pytest.mark.usefixtures("approximate")
class TestApproximate:
    @pytest.mark.parametrize(("k", "recall"), [(1, 0.8), (15, 0.5), (15, 0.95), (50, 0.9)])
    def test_the_recall_is_reached(self, k, recall):
        share = check(distal.fit(ROWS, "euclidean").nearest(k=k, recall=recall), cdist(ROWS, ROWS), recall)
        assert share < 1

    def test_bits_with_many_ties(self):
        rows = curved(N, 70) > 0.2
        check(distal.fit(rows, "jaccard").nearest(k=7, recall=0.9), cdist(rows, rows, "jaccard"), 0.9)

    def test_a_python_function_stays_on_one_thread(self):
        threads = set()

        def gap(x, y):
            threads.add(threading.get_ident())
            return abs(x[0] - y[0])

        rows = distal.fit(ROWS[:60, :1], gap, threads=3).source
        cells = Cells.of(np.int16(np.arange(60)[:, None] % 12), 12)
        search_cells(rows, cells, 2, vacant_lists(60, 8, rows.dtype))
        assert threads == {threading.get_ident()}

    def test_new_rows(self):
        found = distal.fit(ROWS[:650], "euclidean").nearest(ROWS[650:], k=5, recall=0.9)
        check(found, cdist(ROWS[650:], ROWS[:650]), 0.9, own=False)
        assert f"found {found.recall:.1%} of the true neighbours" in repr(found)

    def test_many_equal_rows(self, monkeypatch):
        monkeypatch.setattr(tuning, "EQUALS_SAMPLED_ROWS", 0)
        rows = np.where(np.arange(N)[:, None] % 3, ROWS, ROWS[1])
        check(distal.fit(rows, "euclidean").nearest(k=5, recall=0.9), cdist(rows, rows), 0.9)

    def test_a_row_with_many_gaps_is_no_neighbour_and_has_its_own(self, monkeypatch):
        monkeypatch.setattr(Rows, "lacking", lambda rows: 0.9 * (np.arange(len(rows)) % 100 == 0) * (len(rows) == N))
        found, matrix = distal.fit(ROWS, "euclidean").nearest(k=5, recall=0.9), cdist(ROWS, ROWS)
        matrix[:, ::100] = np.inf
        check(found, matrix, 0.9)

    def test_the_seed_decides_and_threads_do_not(self, monkeypatch):
        monkeypatch.setattr(tuning, "CALL_NS", 2e4)
        monkeypatch.setattr("distal.engine.search.approximate.descent._BATCH_CENTRES", 50)
        monkeypatch.setattr(tuning, "DESCENT_PAIR_NS", -4)
        one, three, other = (
            distal.fit(ROWS // 0.25, "euclidean", threads=threads).nearest(k=15, recall=0.9, seed=seed)
            for threads, seed in ((1, 0), (3, 0), (1, 1))
        )
        assert np.array_equal(one.indices, three.indices)
        assert one.recall == three.recall
        assert not np.array_equal(one.indices, other.indices)

    def test_a_search_that_falls_short_goes_on(self, monkeypatch):
        rounds = []
        monkeypatch.setattr(
            steering.SteeredSearch, "_rounds", lambda *_: rounds.append(1) or [steering.SearchRound(1, 1, 1, 1)]
        )
        check(distal.fit(ROWS, "euclidean").nearest(k=5, recall=0.9), cdist(ROWS, ROWS), 0.9)
        assert len(rounds) > 1

    def test_the_sample_that_is_reported_did_not_steer(self, monkeypatch):
        drawn, of = [], ExactSample.of
        monkeypatch.setattr(ExactSample, "of", lambda *arguments: drawn.append(arguments[3]) or of(*arguments))
        space = distal.fit(ROWS, "euclidean")
        found, true = space.nearest(k=10, recall=0.7), space.nearest(k=10).indices
        assert not np.isin(drawn[-1], np.concatenate(drawn[:-1])).any()
        assert found.recall == pytest.approx(np.mean([np.isin(true[row], found.indices[row]) for row in drawn[-1]]))

    def test_an_undefined_pair_that_is_met_is_named(self):
        values = ROWS[:20].copy()
        values[7, :6] = values[8, 6:] = np.nan
        rows = distal.fit(values, "euclidean").source
        with pytest.raises(distal.DistalError, match=r"rows 7 and 8: they share no column"):
            sweep_cells(GroupSweep.of(rows), Cells.of(np.zeros((20, 1), np.int16), 1), vacant_lists(20, 8, rows.dtype))

    def test_the_command(self, tmp_path):
        np.save(tmp_path / "rows.npy", ROWS)
        flags = ["--metric", "euclidean", "--recall", "0.6", "--seed", "3", "-o", str(tmp_path / "found.csv")]
        with pytest.raises(SystemExit, match="0"):
            main(["nearest", str(tmp_path / "rows.npy"), *flags])
        written = np.loadtxt(tmp_path / "found.csv", delimiter=",", skiprows=1, usecols=2)
        assert np.array_equal(written, distal.fit(ROWS, "euclidean").nearest(recall=0.6, seed=3).indices.ravel())

    def test_a_given_matrix_is_searched_exactly(self):
        found = distal.precomputed(pdist(ROWS[:700])).nearest(k=3, recall=0.5)
        assert (found.exact, found.recall) == (True, 1)


def test_few_rows_are_searched_exactly():
    space = distal.fit(ROWS, "euclidean")
    found = space.nearest(k=3, recall=0.5)
    assert (found.exact, found.recall, found.notes) == (True, 1, [])
    assert np.array_equal(found.indices, space.nearest(k=3).indices)


@pytest.mark.parametrize("recall", [0, 95, -0.5, np.nan, True, "high"])
def test_a_recall_is_a_share(recall):
    with pytest.raises(distal.DistalError, match="is not a share of the true neighbours"):
        distal.fit(ROWS[:9], "euclidean").nearest(recall=recall)


def test_a_tie_with_the_last_neighbour_makes_up_for_no_nearer_one():
    true = np.array([[1, 2, 2, 2], [1, 2, np.nan, np.nan], [np.nan] * 4])
    sample = ExactSample(3, np.arange(3), np.zeros((3, 4), int), true)
    assert sample.missed(np.array([[2, 2, 2], [1, 2, np.nan], [np.nan] * 3])) == pytest.approx([1 / 3, 0, 0])
