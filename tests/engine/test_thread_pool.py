"""The threads that are kept between calls, and the work that they share."""

import gc
import os
import threading
import weakref
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import distance

import distal
from distal.compiler.jit import address
from distal.engine.options import Options
from distal.engine.search import nearest
from distal.engine.sweep import run, spans

ROWS = np.random.default_rng(0).random((700, 20))


def helpers():
    return {thread for thread in threading.enumerate() if thread.name == "distal"}


def test_later_calls_start_no_more_threads():
    distal.pdist(ROWS, threads=3)
    first = helpers()
    for _ in range(20):
        distal.pdist(ROWS, threads=3)
    assert len(first) >= 2
    assert helpers() == first


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_fork_meets_no_helper():
    expected = distal.pdist(ROWS, threads=3)
    if not (child := os.fork()):
        os._exit(0)
    os.waitpid(child, 0)
    assert not helpers()
    assert_array_equal(distal.pdist(ROWS, threads=3), expected)


def test_many_brief_calls_from_several_callers_each_get_their_own_answer():
    tables = [ROWS[: 200 + 37 * at] + at for at in range(12)]
    expected = [distance.pdist(table) for table in tables]

    def wrong(turn):
        return not np.allclose(distal.pdist(tables[turn % 12], threads=2 + turn % 3), expected[turn % 12], 1e-12)

    with ThreadPoolExecutor(4) as pool:
        assert not any(pool.map(wrong, range(600)))


def test_an_idle_helper_holds_nothing_of_the_last_call():
    both = threading.Barrier(2, timeout=60)

    def task():
        both.wait()
        return np.zeros(3)

    left = [weakref.ref(result) for result in run([task, task], Options(threads=2))]
    for _ in range(1000):
        gc.collect()
        if not any(result() is not None for result in left):
            break
    assert [result() for result in left] == [None, None]


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_the_undefined_pairs_of_all_threads_are_counted(threads):
    rows = ROWS.copy()
    rows[5::100, :10] = rows[50::100, 10:] = np.nan
    with pytest.raises(distal.DistalError, match=r"rows 5 and 50: they share no column.* 48 more pairs"):
        distal.pdist(rows, missing="pairwise", threads=threads)


@pytest.mark.parametrize("count", range(1, 10))
def test_a_tournament_meets_each_pair_once_and_no_row_twice_in_a_round(count):
    bands, met = spans(600 * count - 70, 600), Counter()
    for blocks in (*nearest._inside(bands), *nearest._between(bands)):
        busy = Counter(row for rows, columns in blocks for row in {*rows, *columns})
        assert set(busy.values()) <= {1}
        met.update(
            (i, j) for rows, columns in blocks for i in rows if not i % 50 for j in columns if i < j and not j % 50
        )
    assert met == Counter(combinations(range(0, bands[-1].stop, 50), 2))


@pytest.mark.parametrize("view", [ROWS, ROWS[3:], ROWS[::-1], ROWS.T[2], ROWS.view(np.recarray), np.array(1.5)])
def test_an_address_is_numpys(view):
    assert address(view) == view.ctypes.data


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int32, np.uint64, ">f8", np.float16])
def test_any_type_and_order_of_numbers_gives_scipys_distances(dtype):
    rows = np.asfortranarray((ROWS * 120).astype(dtype))[::2]
    assert_allclose(distal.pdist(rows), distance.pdist(rows.astype(float)), 1e-6)
    assert_allclose(distal.cdist(rows[:9], rows), distance.cdist(rows[:9].astype(float), rows.astype(float)), 1e-6)
