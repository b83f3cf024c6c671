import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from shapes import table

import distal
from distal.cluster.clusters import METHODS
from distal.kernels.loops import Loop

LOOP = """
from distal.kernels.loops import Loop
from sample.parts import step

@Loop
def walk(count):
    return count * step()
"""


@pytest.fixture
def package(tmp_path):
    (folder := tmp_path / "sample").mkdir()
    (folder / "loop.py").write_text(LOOP)
    (folder / "parts.py").write_text("def step():\n    return 2\n")
    return folder


def walk(package, steps, **environment):
    script = f"import sys, sample.loop; print(sample.loop.walk.sized({steps})(3), 'numba' in sys.modules)"
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"} | environment
    return subprocess.check_output([sys.executable, "-B", "-c", script], cwd=package.parent, env=environment, text=True)


def test_a_small_job_is_not_compiled(package):
    assert walk(package, 10) == "6 False\n"


def test_the_cache_follows_a_change_in_another_file(package):
    assert walk(package, 1e9) == "6 True\n"
    assert list(package.glob("__pycache__/*.nbc"))
    (package / "parts.py").write_text("def step():\n    return 5\n")
    assert walk(package, 1e9) == "15 True\n"


def test_a_loop_compiles_with_nowhere_to_cache_it(package):
    (blocked := package / "__pycache__").touch()
    assert walk(package, 1e9, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == "6 True\n"


def test_compiling_changes_no_bit(monkeypatch):
    space, results = distal.fit(table("normal", 330).astype(np.float32), "euclidean"), []
    for way in ("interpreted", "compiled"):
        monkeypatch.setattr(Loop, "sized", lambda loop, steps, way=way: getattr(loop, way))
        kendall = distal.pdist(table("normal", 12, 9), "kendall", w=np.linspace(0.5, 2, 9))
        results.append([space.tree("centroid").cophenetic_correlation(), *kendall])
    assert_array_equal(*results)


@pytest.mark.parametrize("method", [*METHODS, "kmedoids", "kmeans"])
def test_a_thousand_rows_are_clustered_without_numba(method):
    rows = "numpy.random.default_rng(0).random((1000, 5))"
    script = f"import sys, numpy, distal; distal.fit({rows}).cluster({method!r}); print('numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
