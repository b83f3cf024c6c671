"""Threads, interruption, forks, progress and what is loaded."""

import multiprocessing
import os
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import distal
from distal.engine import machine
from distal.engine.options import Options
from distal.engine.sweep import checkpoint, run

#: Enough to be cut into several tasks on any number of threads, without which there is no progress to show.
MANY_TASKS = np.random.default_rng(1).random((4000, 300))
ROWS = np.random.default_rng(0).random((900, 20))


def python(code, **environment):
    command = [sys.executable, "-c", textwrap.dedent(code)]
    return subprocess.run(
        command, capture_output=True, text=True, check=True, timeout=120, env=os.environ | environment
    )


def test_a_first_pdist_loads_no_heavy_library():
    code = """
        import sys, distal
        distal.pdist([[0, 1], [2, 3], [5, 5]])
        print([name for name in ("pandas", "scipy", "rich", "matplotlib") if name in sys.modules])
    """
    assert python(code).stdout.strip() == "[]"


def test_several_callers_compile_and_sweep_at_once():
    powers = [1.1, 1.1, 3.5, 3.5, 2, 1]
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda p: distal.pdist(ROWS, "minkowski", p=p), powers))
    for p, result in zip(powers, results, strict=True):
        assert_array_equal(result, distal.pdist(ROWS, "minkowski", p=p, threads=1))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_sweeps_and_compiles():
    expected = distal.pdist(ROWS, threads=2)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(distal.pdist, (ROWS,), {"threads": 2}).get(60), expected)
        result = pool.apply_async(distal.pdist, (ROWS, "minkowski"), {"p": 4.25}).get(60)
    assert_array_equal(result, distal.pdist(ROWS, "minkowski", p=4.25))


@pytest.mark.parametrize("threads", [1, 3])
def test_ctrl_c_ends_a_sweep_of_hours_and_leaves_no_thread(threads):
    code = f"""
        import _thread, threading, numpy as np, distal
        space = distal.fit(np.random.default_rng(0).random((300_000, 30)), "minkowski", p=2.7, threads={threads})
        timer = threading.Timer(1, _thread.interrupt_main)
        timer.start()
        try:
            space.nearest(k=1)
        except KeyboardInterrupt:
            timer.join()
            print("stopped with", threading.active_count())
    """
    assert python(code).stdout.strip() == "stopped with 1"


def test_a_failed_task_stops_the_others():
    started = threading.Event()

    def endless():
        started.set()
        while True:
            checkpoint()

    def failing():
        started.wait()
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        run([endless, failing, endless], Options(threads=2))


def test_a_bar_shows_when_asked_and_never_in_a_pipe(capsys, monkeypatch):
    monkeypatch.setattr("distal.tuning.PROGRESS_SECONDS", 0)
    distal.pdist(MANY_TASKS)
    assert capsys.readouterr() == ("", "")
    distal.pdist(ROWS, progress=True)
    shown = capsys.readouterr()
    assert "100%" in shown.err
    assert not shown.out


def test_long_work_shows_a_bar_on_a_terminal(capsys, monkeypatch):
    monkeypatch.setattr("distal.tuning.PROGRESS_SECONDS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    distal.pdist(MANY_TASKS, progress=False)
    assert not capsys.readouterr().err
    distal.pdist(MANY_TASKS)
    assert "Measuring" in capsys.readouterr().err


def test_threads_follow_omp_num_threads_and_the_quota(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1,4")
    assert machine.cores() == 1
    monkeypatch.setenv("OMP_NUM_THREADS", "nonsense")
    monkeypatch.setattr(machine, "_core_quota", lambda: 1)
    assert machine.cores() == 1


@pytest.mark.parametrize("call", [distal.pdist, lambda rows: distal.cdist(rows, rows)])
def test_a_matrix_past_memory_is_refused_with_its_size_and_the_alternatives(call):
    with pytest.raises(distal.DistalError, match=r"would take \d+\.\d TB.*nearest.*write"):
        call(np.zeros((2_000_000, 1)))


def test_a_radius_that_takes_in_too_many_pairs_is_refused(monkeypatch):
    monkeypatch.setattr(machine, "free_memory", lambda: 100 << 20)
    with pytest.raises(distal.DistalError, match="smaller distance"):
        distal.fit(np.random.default_rng(0).random((6000, 20)), "euclidean").within(10)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "canberra", "squared_chord", "jensenshannon"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_short_way_gives_the_engines_bits(metric, dtype):
    x, y = ROWS[:40].astype(dtype), ROWS[40:70].astype(dtype)
    assert_array_equal(distal.pdist(x, metric), distal.pdist(x, metric, threads=1))
    assert_array_equal(distal.cdist(x, y, metric), distal.cdist(x, y, metric, threads=1))


@pytest.mark.parametrize("weights", [None, np.arange(1, 21)])
def test_bools_in_column_order(weights):
    bools = ROWS[:50] > 0.5
    assert_array_equal(
        distal.pdist(np.asfortranarray(bools), "jaccard", w=weights), distal.pdist(bools, "jaccard", w=weights)
    )


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev", "cosine", "abs_pearson"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_one_row_against_very_many_is_still_checked(metric, dtype):
    many = np.tile(ROWS, (60, 1)).astype(dtype)
    many[7] *= np.finfo(dtype).max ** 0.7
    many[8] *= np.finfo(dtype).max ** -0.7
    for one in (many[:1], many[8:9] * 2):
        expected = distal.cdist(one, many, metric, threads=1)
        assert_allclose(distal.cdist(one, many, metric), expected, 1e-5, 1e-6 * (metric in ("cosine", "abs_pearson")))
        assert_allclose(distal.cdist(many, one, metric), expected.T, 1e-5, 1e-6 * (metric in ("cosine", "abs_pearson")))
    for value, cause in ((np.nan, "missing"), (np.inf, "infinite"), (-np.inf, "infinite")):
        many[50_000, 3] = value
        with pytest.raises(distal.DistalError, match=f"row 50000 of XB, column 3 is {cause}"):
            distal.cdist(many[:1], many, metric)
