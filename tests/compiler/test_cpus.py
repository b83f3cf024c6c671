"""The kernels' tests again, under each other instruction set."""

import os
import subprocess
import sys
from pathlib import Path

import llvmlite.binding as llvm
import pytest

import distal
from distal import DistalError
from distal.compiler.cpu import CPUS, host

TESTS = Path(__file__).parents[1]
#: These reach every kernel and the tile. `make test-long` runs the others too.
EVERY_KERNEL = ["compiler/test_maths.py", "compiler/test_both_ways.py"]
ANSWERS = [
    "pairwise/test_bounds.py",
    "measures/test_paths.py::test_every_small_pattern_of_zeros_ties_and_gaps",
    "engine/test_sinks.py",
    "engine/test_ordering.py",
    "tables/test_scaling.py",
    "cluster/test_partitions.py",
    "cluster/hierarchy/test_linkage.py::test_every_merge_is_legal",
]


@pytest.mark.parametrize(
    ("name", "also_for", "suite"),
    [
        ("avx2", "avx512", EVERY_KERNEL),
        ("baseline", "neon", EVERY_KERNEL),
        pytest.param("baseline", None, EVERY_KERNEL + ANSWERS, marks=pytest.mark.minutes),
        pytest.param("avx2", "avx512", ANSWERS, marks=pytest.mark.minutes),
        pytest.param("baseline", "neon", ANSWERS, marks=pytest.mark.minutes),
    ],
)
def test_the_kernels_hold(name, also_for, suite):
    if not llvm.get_host_cpu_features().get(CPUS[name].needs):
        pytest.skip(f"this processor lacks {name}")
    # The rest of the suite runs this processor's best set, so the other of AVX2 and AVX-512 is left to test.
    also_for = None if also_for == host().name == "avx512" else also_for
    plugins = ["-p", "also_for"] if also_for else []
    command = [sys.executable, "-m", "pytest", "-q", "-x", "-p", "no:cacheprovider", *plugins, *suite]
    paths = os.pathsep.join([str(TESTS), str(Path(distal.__file__).parents[1])])
    environment = os.environ | {"DISTAL_CPU": name, "ALSO_FOR": also_for or "", "PYTHONPATH": paths}
    result = subprocess.run(command, cwd=TESTS, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]


def test_an_instruction_set_that_is_unknown_or_lacking_is_refused(monkeypatch):
    monkeypatch.setenv("DISTAL_CPU", "avx")
    with pytest.raises(DistalError, match="Did you mean 'avx2'"):
        host.__wrapped__()
    monkeypatch.setenv("DISTAL_CPU", "neon" if llvm.get_process_triple().startswith("x86") else "avx2")
    with pytest.raises(DistalError, match="not an instruction set of this processor"):
        host.__wrapped__()
