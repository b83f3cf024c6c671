"""Many threads change no result, and do not multiply the work."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import distal
from distal import tuning
from distal.engine.formula_tiles import FormulaTiles

ROWS = np.random.default_rng(0).integers(0, 9, (3000, 24)).astype(float)


def nearest(threads, queries):
    return distal.fit(ROWS, "manhattan", threads=threads).nearest(queries, k=10)


@pytest.mark.parametrize("count", [1, 300, 900])
def test_any_grid_of_queries_and_rows_gives_the_same_neighbours(monkeypatch, count):
    monkeypatch.setattr(tuning, "EXTRA_THREAD_NS", 1)
    monkeypatch.setattr(tuning, "SHARE_FILLINGS", 0.1)
    queries = ROWS[:count, ::-1]
    expected = distal.cdist(queries, ROWS, "manhattan").argsort(kind="stable")[:, :10]
    for threads in (1, 3, 7, 64):
        assert_array_equal(nearest(threads, queries).indices, expected)


def test_threads_keep_no_lists_for_all_queries():
    def peak(threads):
        tracemalloc.start()
        nearest(threads, ROWS[:2000])
        held = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return held

    nearest(2, ROWS[:2000])
    assert peak(64) < 64 * 2000 * 10 * 16 / 2


def test_blocks_do_not_grow_as_the_square_of_the_threads(monkeypatch):
    blocks, sweep = [], FormulaTiles.sweep

    def counted(tiles, sink, arguments, some, pairs):
        blocks.extend(some)
        sweep(tiles, sink, arguments, some, pairs)

    monkeypatch.setattr(FormulaTiles, "sweep", counted)
    found = nearest(64, None)
    assert 0 < len(blocks) < 100
    assert_array_equal(found.indices, nearest(1, None).indices)
