"""Free memory under control groups and resource limits, and what it may decide."""

import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

import distal
from distal.engine import machine

MB = 1 << 20
TWO_THREADS = {"OMP_NUM_THREADS": "2"}


def version_2(limit, used, cached=0):
    stat = f"anon 1\nfile {9999 * MB}\nactive_file {cached * MB // 2}\ninactive_file {cached * MB // 2}\n"
    return {"memory.max": limit * MB if limit else "max", "memory.current": used * MB, "memory.stat": stat}


def version_1(limit, used, cached=0):
    stat = f"inactive_file 0\ntotal_active_file {cached * MB // 2}\ntotal_inactive_file {cached * MB // 2}\n"
    limit = limit * MB if limit else 9223372036854771712
    return {"memory.limit_in_bytes": limit, "memory.usage_in_bytes": used * MB, "memory.stat": stat}


@pytest.mark.parametrize(
    ("files", "membership", "mount"),
    [(version_2, "0::/job/step", ""), (version_1, "5:pids:/\n4:memory:/job/step\n0::/", "memory")],
)
@pytest.mark.parametrize(
    ("groups", "free"),
    [
        ({"job/step": (1000, 900)}, 100),
        ({"job/step": (1000, 900, 500)}, 600),
        ({"job/step": (None, 50), "job": (2000, 1800)}, 200),
        ({"job/step": (1000, 50), "job": (2000, 1700)}, 300),
        ({"": (1000, 600)}, 400),  # A container sees its own group at the root.
        ({"job/step": (1000, 1100)}, 0),
        ({"job/step": (None, 900)}, 8000),
    ],
)
def test_what_other_processes_hold_in_a_cgroup_is_not_free(
    monkeypatch, tmp_path, files, membership, mount, groups, free
):
    for folder, sizes in groups.items():
        (tmp_path / mount / folder).mkdir(parents=True, exist_ok=True)
        for name, text in files(*sizes).items():
            (tmp_path / mount / folder / name).write_text(f"{text}\n")
    (tmp_path / "membership").write_text(membership)
    mocks = {"_CGROUPS": tmp_path, "_MEMBERSHIP": tmp_path / "membership", "_THREAD_BYTES": 0, "_resource_limits": dict}
    for name, mock in (mocks | {"_groups": machine._groups.__wrapped__, "cores": lambda: 1}).items():
        monkeypatch.setattr(machine, name, mock)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=8000 * MB))
    assert machine.free_memory() == free * MB


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")
@pytest.mark.parametrize(("limit", "counted"), [("RLIMIT_DATA", "data"), ("RLIMIT_AS", "vms")])
def test_under_a_resource_limit_a_matrix_is_computed_or_refused(limit, counted):
    code = f"""
import resource, numpy, psutil, distal
rows = numpy.random.default_rng(0).random((7000, 3))
distal.pdist(rows[:1500], threads=2)
resource.setrlimit(resource.{limit}, (psutil.Process().memory_info().{counted} + 50_000_000, -1))
for n in (1000, 3800, 7000):
    try:
        print(len(distal.pdist(rows[:n], threads=2)))
    except distal.DistalError as error:
        print("would take" in str(error))
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=os.environ | TWO_THREADS)
    assert done.stdout.split() == ["499500", "True", "True"], done.stderr


def test_lack_of_memory_refuses_the_default_method_and_does_not_change_it(monkeypatch):
    rows = np.random.default_rng(0).random((6000, 4))
    rows[::9, 0] = np.nan
    monkeypatch.setattr(machine, "free_memory", lambda: 80 * MB)
    with pytest.raises(distal.DistalError, match="ward"):
        distal.fit(rows).cluster(k=3)
