"""Other people's machines, each mocked where it differs from Linux on x86."""

import codecs
import errno
import io
import multiprocessing
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import llvmlite.binding as llvm
import pandas as pd
import psutil
import pytest

import distal
from distal import DistalError
from distal.cli import messages
from distal.cli.app import main
from distal.compiler.cpu import host
from distal.engine import machine
from distal.files.write import writing

GB = 10**9
TOWNS = pd.DataFrame({"x": [1.0, 2, 4], "y": [3.0, 1, 2]}, index=pd.Index(["Ayr", "Ely", "Rye"], name="town"))


class System:
    """The module `sys` of another platform."""

    def __init__(self, platform):
        self.platform = platform

    def __getattr__(self, name):
        return getattr(sys, name)


@pytest.fixture
def pretend(monkeypatch):
    def pretend(platform):
        for module in (machine, messages, writing):
            monkeypatch.setattr(module, "sys", System(platform))

    monkeypatch.setattr(machine, "_groups", list)
    monkeypatch.setattr(machine, "_core_quota", lambda: float("inf"))
    for name in ("OMP_NUM_THREADS", "DISTAL_MEMORY"):
        monkeypatch.delenv(name, raising=False)
    return pretend


@pytest.fixture
def status(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TOWNS.to_csv("towns.csv")

    def status(line):
        with pytest.raises(SystemExit) as ending:
            main(line.split())
        return ending.value.code

    return status


@pytest.mark.parametrize("model", ["generic", "neoverse-v2"])
def test_a_guest_that_lists_sve2_alone_gets_no_scalable_vectors(monkeypatch, model):
    monkeypatch.delenv("DISTAL_CPU", raising=False)
    listed = llvm.FeatureMap({"neon": True, "sve": False, "sve2": True, "sve2-aes": True, "sme": True})
    monkeypatch.setattr(llvm, "get_process_triple", lambda: "aarch64-unknown-linux-gnu")
    monkeypatch.setattr(llvm, "get_host_cpu_features", lambda: llvm.FeatureMap(listed))
    monkeypatch.setattr(llvm, "get_host_cpu_name", lambda: model)
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    product = "define <2 x i64> @f(<2 x i64> %a, <2 x i64> %b) { %c = mul <2 x i64> %a, %b ret <2 x i64> %c }"

    def uses_sve(features):
        target = llvm.Target.from_triple(cpu.triple).create_target_machine(cpu.model, features)
        return "z0" in target.emit_assembly(llvm.parse_assembly(product))

    cpu = host.__wrapped__()
    assert (cpu.name, uses_sve(listed.flatten()), uses_sve(cpu.features)) == ("neon", True, False)


@pytest.mark.parametrize("command", ["matrix towns.csv", "tree towns.csv", "metrics"])
@pytest.mark.parametrize(("platform", "expected"), [("win32", 0), ("linux", 2)])
def test_a_closed_pipe_is_an_invalid_argument_on_windows(pretend, status, monkeypatch, command, platform, expected):
    class Closed(io.FileIO):
        def write(self, data):
            raise OSError(errno.EINVAL, "Invalid argument")

    pretend(platform)
    with Closed("pipe", "w") as pipe:
        monkeypatch.setattr(sys, "stdout", SimpleNamespace(buffer=pipe, isatty=pipe.isatty, fileno=pipe.fileno))
        assert status(command) == expected


def refuse(*_):
    raise PermissionError(errno.EACCES, "The file is being used by another process")


def test_an_output_that_excel_holds_is_refused_before_the_work(status, monkeypatch, capsys):
    Path("out.csv").write_text("earlier")
    opened = os.open
    monkeypatch.setattr(os, "open", lambda path, *more: (refuse if "out.csv" in str(path) else opened)(path, *more))
    Path("towns.csv").write_text("")  # Reading it would be another error.
    assert status("cluster towns.csv -o out.csv") == 2
    assert "another program has it open" in capsys.readouterr().err


def test_a_result_is_kept_if_excel_opens_the_output_meanwhile(status, monkeypatch, capsys):
    Path("out.csv").write_text("earlier")
    monkeypatch.setattr(Path, "replace", refuse)
    assert status("standardize towns.csv -o out.csv") == 2
    (kept,) = set(os.listdir()) - {"towns.csv", "out.csv"}
    assert kept in capsys.readouterr().err
    assert (Path("out.csv").read_text(), pd.read_csv(kept).shape) == ("earlier", (3, 3))


@pytest.mark.parametrize(
    ("platform", "name", "table", "marked"),
    [
        ("win32", "t.csv", TOWNS.rename({"Rye": "Köln"}), True),
        ("win32", "t.tsv", TOWNS.rename(columns={"y": "µ"}), True),
        ("win32", "t.csv", TOWNS.assign(kind=pd.Categorical(["a", None, "é"])), True),
        ("win32", "t.csv", TOWNS.assign(kind=["a", None, "b"]), False),
        ("linux", "t.csv", TOWNS.rename({"Rye": "Köln"}), False),
    ],
)
def test_only_what_excel_would_garble_gets_a_mark(pretend, tmp_path, platform, name, table, marked):
    pretend(platform)
    writing.write_table(table, tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(codecs.BOM_UTF8) == marked
    labels = distal.fit(tmp_path / name).labels
    assert (labels.name, list(labels)) == ("town", list(table.index))


@pytest.mark.parametrize(("allowed", "expected"), [([0, 2, 4], 3), ([], 128)])
def test_windows_keeps_to_its_affinity(pretend, monkeypatch, allowed, expected):
    pretend("win32")
    monkeypatch.delattr(os, "sched_getaffinity", raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 128)
    monkeypatch.setattr(psutil.Process, "cpu_affinity", lambda _: allowed, raising=False)
    assert machine.cores() == expected


@pytest.fixture
def laptop(monkeypatch, pretend):
    monkeypatch.setattr(
        psutil, "virtual_memory", lambda: SimpleNamespace(total=16 * GB, available=2 * GB, wired=3 * GB)
    )
    monkeypatch.setattr(machine, "_resident", lambda: GB)
    monkeypatch.setattr(machine, "_resource_limits", dict)


@pytest.mark.parametrize(("platform", "free"), [("darwin", 12), ("linux", 2)])
def test_what_macos_can_compress_is_free(laptop, pretend, platform, free):
    pretend(platform)
    assert machine.free_memory() == free * GB


def test_a_user_can_insist_on_more_memory_but_not_past_a_limit(laptop, pretend, monkeypatch):
    pretend("darwin")
    with pytest.raises(DistalError, match="set DISTAL_MEMORY=20GB"):
        machine.require_memory(15 * GB, "it", "Give less.")
    monkeypatch.setenv("DISTAL_MEMORY", "20GB")
    assert machine.free_memory() == 19 * GB
    monkeypatch.setattr(machine, "_room_in_groups", lambda resident: [8 * GB])
    with pytest.raises(DistalError, match=r"Give less\.$"):
        machine.require_memory(15 * GB, "it", "Give less.")
    monkeypatch.setenv("DISTAL_MEMORY", "20")
    with pytest.raises(DistalError, match="not a size"):
        machine.free_memory()


@pytest.mark.parametrize(
    ("at_start", "is_worker", "expected"), [({}, False, 8), ({"OMP_NUM_THREADS": "3"}, False, 3), ({}, True, 1)]
)
def test_a_local_cluster_leaves_its_owner_all_threads(pretend, monkeypatch, at_start, is_worker, expected):
    import dask
    import distributed  # noqa: F401

    pretend("linux")
    monkeypatch.setattr(machine, "_cores_allowed", lambda: 8)
    monkeypatch.setattr(machine, "_threads_asked_at_start", machine._threads_asked_at_start.__wrapped__)
    monkeypatch.setattr(psutil.Process, "environ", lambda _: at_start)
    monkeypatch.setattr(multiprocessing, "parent_process", lambda: is_worker or None)
    for name, value in (dask.config.get("distributed.nanny.pre-spawn-environ") | {"PYTHONHASHSEED": 6640}).items():
        monkeypatch.setenv(name, str(value))
    assert machine.cores() == expected
