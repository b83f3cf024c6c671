"""Lost workers, absent schedulers, the size of the graph, and the command line."""

import io
import os
import signal
import socket
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import psutil
import pytest
import zarr
from distributed import Client

import distal
from distal import tuning
from distal.engine.search.nearest import Shortlists
from distal.files.matrix import chunks, stores
from distal.remote import connection, remote_rows

DATA = np.random.default_rng(3).normal(size=(900, 6))


def command(*arguments):
    return subprocess.run([sys.executable, "-m", "distal", *map(str, arguments)], capture_output=True, text=True)


@pytest.fixture
def table(tmp_path):
    np.savetxt(tmp_path / "rows.csv", DATA[:40], delimiter=",", header="a,b,c,d,e,f", comments="")
    return tmp_path / "rows.csv"


@pytest.mark.minutes
def test_a_worker_killed_in_mid_run_changes_no_answer(client, monkeypatch):
    space, before = distal.fit(DATA, client=client), client.run(os.getpid)
    offer, calls = Shortlists.take_in, []

    def offer_and_kill(*arguments):
        calls.append(offer(*arguments))
        if len(calls) == 3:
            os.kill(min(before.values()), signal.SIGKILL)

    monkeypatch.setattr(Shortlists, "take_in", offer_and_kill)
    found, expected = space.nearest(), distal.fit(DATA).nearest()
    np.testing.assert_array_equal(found.indices, expected.indices)
    np.testing.assert_array_equal(found.distances, expected.distances)
    client.wait_for_workers(2, timeout=60)
    assert len(set(client.run(os.getpid).values()) - set(before.values())) == 1


def test_the_scheduler_knows_of_few_tasks_at_once(client):
    workers, drawn, most = distal.fit(DATA, client=client).source.remote.workers, [], 0

    def jobs():
        for number in range(30):
            drawn.append(number)
            yield number, workers.put(number * number)

    for done, (number, square) in enumerate(workers.stream(jobs())):
        assert square == number * number
        most = max(most, len(drawn) - done)
    assert (len(drawn), most) == (30, 4)


@pytest.mark.parametrize("threads", [2, 64, 512])
def test_a_million_rows_make_a_few_thousand_tasks_at_most(threads):
    blocks = -(-1_000_000 // remote_rows.block_size(1_000_000, threads))
    assert 8 * threads <= blocks * (blocks + 1) // 2 < 5000


@pytest.mark.parametrize("name", ["d.npy", "d.zarr"])
def test_a_matrix_is_written_from_a_cluster(client, tmp_path, monkeypatch, name):
    monkeypatch.setattr(tuning, "STORE_BLOCK_ROWS", 400)
    if name == "d.zarr":  # The workers see the folder, so no chunk passes through this process.
        monkeypatch.setattr(stores, "ThreadPoolExecutor", lambda _: open(os.devnull))  # noqa: SIM115
    distal.fit(DATA, client=client).write(tmp_path / name)
    written = np.load(tmp_path / name) if name == "d.npy" else zarr.open_array(tmp_path / name, mode="r")[:]
    np.testing.assert_array_equal(written, distal.fit(DATA).matrix())


def test_a_worker_that_does_not_see_the_store_sends_its_block_back(tmp_path):
    elsewhere = chunks.Chunks.towards(tmp_path / "d.zarr", (2, 2), 2, np.dtype(float), "0" * 31 + "1")
    block = np.eye(2)
    assert stores._written_if_shared(lambda *_: block, elsewhere, True, 0, 0) is block
    assert not list(tmp_path.iterdir())


def test_a_run_stopped_on_one_machine_resumes_on_a_cluster(client):
    here, there = (stores._digest(stores.Matrix(distal.fit(DATA, client=c).source)) for c in (None, client))
    assert here == there


def test_a_local_cluster_listens_on_loopback_alone(client):
    workers = map(psutil.Process, client.run(os.getpid).values())
    sockets = [each for process in (psutil.Process(), *workers) for each in process.net_connections()]
    assert {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN} == {"127.0.0.1"}


def test_a_closed_client_and_a_wrong_one_are_refused(client):
    with Client(client.scheduler.address, set_as_default=False) as second:
        space = distal.fit(DATA, client=second)
    with pytest.raises(distal.DistalError, match="client is closed"):
        space.nearest()
    with pytest.raises(distal.DistalError, match=r"Client\(address\)"):
        distal.fit(DATA, client="tcp://127.0.0.1:8786")


def test_a_measure_that_cannot_be_sent_is_refused(client):
    lock = threading.Lock()
    with pytest.raises(distal.DistalError, match="cannot be sent to the workers"):
        distal.fit(DATA[:5], lambda u, v: float(lock.locked()), client=client).condensed()


def test_without_the_extra_the_error_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(distal.DistalError, match=r'distal\[dask\].*pip install "\.\[dask\]"'):
        distal.fit(DATA, client=object())


@pytest.mark.minutes
def test_the_command_line_joins_a_scheduler_or_starts_one(client, table):
    expected = command("nearest", table).stdout
    for flags in (["--scheduler", client.scheduler.address], ["--workers", 1]):
        done = command("nearest", table, "--quiet", *flags)
        assert (done.returncode, done.stdout, done.stderr) == (0, expected, "")


def test_an_unreachable_scheduler_is_one_clear_error(table):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        done = command("nearest", table, "--scheduler", address)
    assert done.returncode == 2
    assert done.stderr.startswith(f"error: cannot reach a Dask scheduler at '{address}'")
    assert "Traceback" not in done.stderr


@pytest.mark.minutes
def test_the_command_line_leaves_folders_to_the_workers(client, table, tmp_path):
    there, folder, model = ["--scheduler", client.scheduler.address], tmp_path / "rows", tmp_path / "model"
    folder.mkdir()
    for number in range(2):
        pd.read_csv(table)[20 * number : 20 * number + 20].to_parquet(folder / f"{number}.parquet", index=False)
    zarr.create_array(tmp_path / "rows.zarr", data=DATA[:40])
    for rows in (folder, tmp_path / "rows.zarr"):
        assert command("matrix", rows, *there, "-o", tmp_path / "d.npy").returncode == 0
        np.testing.assert_allclose(np.load(tmp_path / "d.npy"), distal.fit(DATA[:40]).matrix(), rtol=1e-10)
    (result := distal.fit(table).cluster(k=3)).save(model)
    assigned = pd.read_csv(io.StringIO(command("assign", model, folder, *there).stdout))
    np.testing.assert_array_equal(assigned["cluster"], result.labels)
    assert "add --workers N" in command("nearest", folder).stderr


def test_starting_workers_leaves_this_process_its_threads(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setenv("MKL_NUM_THREADS", "3")
    with connection.connected(None, 1):
        assert "OMP_NUM_THREADS" not in os.environ
        assert os.environ["MKL_NUM_THREADS"] == "3"
