"""Neighbour joining, the optimal order of leaves, and the support of a tree's merges.

Support is raced against R's pvclust, from Debian's r-cran-pvclust. Without R, that job is left out.
"""

import shutil
import subprocess
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

import distal
from benchmarks.inputs import Case
from benchmarks.race import Contest, Job, Side

_RSCRIPT = shutil.which("Rscript")
_PVCLUST = """
columns <- t(read.table("rows.txt"))
found <- pvclust::pvclust(columns, "average", "correlation", nboot = 100, parallel = TRUE, quiet = TRUE)
write(found$edges$bp, "bp.txt", ncolumns = 1)
"""


def joining(case):
    """Both sides start from the matrix, and the trees' lengths are compared. anjl works in float32."""
    import anjl

    cells = pdist(case.draw()[0])
    square = squareform(cells).astype(np.float32)
    peers = {
        f"anjl{' on threads' * parallel}": Side(
            partial(anjl.dynamic_nj, square, disallow_negative_distances=False, parallel=parallel),
            lambda joins: joins[:, 2:4].sum(dtype=float),
        )
        for parallel in (False, True)
    }
    return Contest(Side(lambda: distal.precomputed(cells).nj(), lambda tree: tree.lengths.sum()), peers, 1e-3)


def leaf_order(case):
    """SciPy's order is not always the best, so distal's path through the leaves need only be no longer."""
    rows = case.draw()[0]

    def side(linkage):
        run = partial(linkage, rows, "average", optimal_ordering=True)
        return Side(run, lambda tree: np.linalg.norm(np.diff(rows[hierarchy.leaves_list(tree)], axis=0), axis=1).sum())

    return Contest(side(distal.linkage), {"SciPy": side(hierarchy.linkage)}, 1e-12, lambda a, b: a / b - 1)


def support(case):
    """100 resamples at each of ten scales. The two draw different ones, so their bp agree only on average."""
    rows, folder = case.draw()[0], TemporaryDirectory()
    np.savetxt(Path(folder.name, "rows.txt"), rows)
    peer = Side(
        lambda: subprocess.run([_RSCRIPT, "-e", _PVCLUST], cwd=folder.name, check=True, capture_output=True),
        lambda _: np.loadtxt(Path(folder.name, "bp.txt")),
    )
    ours = Side(lambda: distal.fit(rows, "pearson").tree("average").support(100), lambda found: found["bp"].to_numpy())
    return Contest(ours, {"pvclust": peer}, 0.03, lambda a, b: np.abs(a - b).mean())


JOBS = [
    Job("neighbour joining", joining, Case(4000, 50, data="blobs"), 1.2),
    Job("optimal leaf order", leaf_order, Case(2500, 50, data="blobs"), 20),
    *([Job("tree support", support, Case(100, 784, data="blobs"), 20)] if _RSCRIPT else []),
]
