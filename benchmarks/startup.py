"""The jobs where fixed costs decide: new processes, small inputs, and reading a file."""

import compileall
import io
import subprocess
import sys
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.spatial import distance

import distal
from benchmarks.inputs import Case
from benchmarks.race import Contest, Job, Side

_SCRATCH = TemporaryDirectory(prefix="distal-bench-")

_FIRST_CALL = """
import numpy
from {module} import pdist
print(pdist(numpy.random.default_rng({case.seed}).random(({case.rows}, {case.columns}))).sum())
"""

_SCRIPT = """
import sys
import pandas
from scipy.cluster.hierarchy import fcluster, linkage
table = pandas.read_csv(sys.argv[1])
table["cluster"] = fcluster(linkage((table - table.mean()) / table.std(ddof=0), "ward"), 4, "maxclust")
table.to_csv(sys.stdout, index=False)
"""


@cache
def _compile_sources():
    """pip does this for each peer as it installs it, but not for an editable install."""
    compileall.compile_dir(Path(distal.__file__).parent, quiet=1)


def _python(*arguments):
    _compile_sources()
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def _csv(case):
    """Write the case to a file. A long one repeats its first 10,000 rows, since formatting numbers is slow."""
    path, block = Path(_SCRATCH.name, "table.csv"), case.resized(min(case.rows, 10_000)).draw()[0]
    header, *lines = pd.DataFrame(block).add_prefix("c").to_csv(index=False, float_format="%.6f").splitlines()
    path.write_text("\n".join([header, *(lines * -(-case.rows // len(lines)))[: case.rows], ""]))
    return path


def first_call(case):
    def side(module):
        return Side(lambda: _python("-c", _FIRST_CALL.format(module=module, case=case)), float)

    return Contest(side("distal"), {"SciPy": side("scipy.spatial.distance")}, 1e-10)


def warm_call(case):
    x, _ = case.draw()
    return Contest(Side(lambda: distal.pdist(x)), {"SciPy": Side(lambda: distance.pdist(x))}, 1e-10)


def command(case):
    """Ward's linkage on z-scores. distal's time also covers the verdict on the clusters."""
    path = _csv(case)

    def ours():
        return _python("-m", "distal", "cluster", path, "--scale", "zscore", "--method", "ward", "-k", 4)

    def labels(text):
        return pd.factorize(pd.read_csv(io.StringIO(text))["cluster"])[0]

    return Contest(Side(ours, labels), {"pandas + SciPy": Side(lambda: _python("-c", _SCRIPT, path), labels)}, 0)


def reading(case):
    """distal's time also covers typing the columns and checking every value."""
    path = _csv(case)
    ours = Side(lambda: distal.fit(path, "euclidean"), lambda space: np.asarray(space.table))
    return Contest(ours, {"pandas": Side(lambda: pd.read_csv(path))}, 1e-12)


JOBS = [
    Job("new-process", first_call, Case(50, 4), 1),
    Job("warm-small", warm_call, Case(300, 20), 1.5),
    Job("warm-tiny", warm_call, Case(50, 4), 0.25),
    Job("command", command, Case(50, 4), 0.8),
    Job("command-larger", command, Case(3000, 12), 0.8),
    Job("read-100-mb", reading, Case(530_000, 20), 0.7),
]
