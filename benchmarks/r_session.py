"""One R process that stays open, so that a peer in R is timed without R's start or the reading of its input."""

import atexit
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.race import Side


@cache
def _session():
    folder = tempfile.TemporaryDirectory()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    process = subprocess.Popen(["R", "--no-echo", "--vanilla"], cwd=folder.name, text=True, **pipes)
    atexit.register(lambda: (process.communicate(), folder.cleanup()))
    return process, Path(folder.name) / "values"


def _printed(code):
    process, _ = _session()
    print(f'{code}; cat("\\n"); flush(stdout())', file=process.stdin, flush=True)
    if not (line := process.stdout.readline()):
        raise RuntimeError(f"R stopped at: {code}")
    return line.strip()


@cache
def has_package(name):
    return bool(shutil.which("R")) and _printed(f'cat(requireNamespace("{name}", quietly = TRUE))') == "TRUE"


def square_side(call, rows, read):
    """Return the side that makes a square matrix by `call`, from an `x` that has these rows as its columns."""
    path, (n, columns) = _session()[1], rows.shape
    rows.astype(float).tofile(path)
    _printed(f'x <- matrix(readBin("values", "double", {rows.size}), {columns}, {n})')

    def fetched(_):
        _printed('writeBin(as.vector(found), "values")')
        return read(np.fromfile(path).reshape(n, n))

    return Side(lambda: _printed(f"found <- {call}"), fetched)
