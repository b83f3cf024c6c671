"""Great-circle distances between cities, and UniFrac between samples of microbes.

The fastest UniFrac is QIIME 2's program `ssu`, from Debian's unifrac-tools. Without it, only scikit-bio is raced.
"""

import shutil
import subprocess
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.metrics.pairwise import haversine_distances

import distal
from benchmarks.inputs import Case
from benchmarks.matrices import sample
from benchmarks.race import Contest, Job, Side

_EARTH_RADIUS = 6371.0088
_SSU = shutil.which("ssu")


def great_circles(case):
    """Cities that crowd round a few hundred centres, some within a town and some across a country."""
    rng = np.random.default_rng(case.seed)
    centres, spreads = rng.uniform([-50, -170], [65, 170], (300, 2)), 10 ** rng.uniform(-1.5, 0.5, (300, 1))
    near = rng.integers(300, size=case.rows)
    places = centres[near] + spreads[near] * rng.normal(size=(case.rows, 2))
    peer = Side(partial(haversine_distances, np.radians(places)), lambda angles: _EARTH_RADIUS * sample(case, angles))
    return Contest(
        Side(partial(distal.pdist, places, "haversine"), partial(sample, case)), {"scikit-learn": peer}, 1e-9
    )


def _random_phylogeny(rng, taxa):
    clades = list(taxa)
    while len(clades) > 1:
        first, other = clades.pop(rng.integers(len(clades))), rng.integers(len(clades))
        clades[other] = f"({first}:{rng.exponential():.5f},{clades[other]}:{rng.exponential():.5f})"
    return clades[0] + ";"


def _by_ssu(case, counts, newick):
    """The program reads and writes files, which takes a small part of its time."""
    import biom
    import h5py

    folder = TemporaryDirectory()
    with h5py.File(Path(folder.name, "table.biom"), "w") as file:
        biom.Table(counts.to_numpy().T, list(counts), list(map(str, counts.index))).to_hdf5(file, "distal")
    Path(folder.name, "tree.nwk").write_text(newick)
    command = [_SSU, "-i", "table.biom", "-t", "tree.nwk", "-m", "unweighted", "-r", "hdf5_fp32", "-o", "out.h5"]

    def read(_):
        with h5py.File(Path(folder.name, "out.h5")) as file:
            return sample(case, file["matrix"][:])

    return Side(lambda: subprocess.run(command, cwd=folder.name, check=True, capture_output=True), read)


def unweighted_unifrac(case):
    """A few taxa are common and most are rare; a sample has about 5% of them."""
    from skbio import TreeNode
    from skbio.diversity import beta_diversity

    rng, taxa = np.random.default_rng(case.seed), [f"t{tip}" for tip in range(case.columns)]
    present = rng.random((case.rows, case.columns)) < rng.beta(0.3, 5.7, case.columns)
    counts = pd.DataFrame(present * rng.geometric(0.05, present.shape), columns=taxa)
    newick = _random_phylogeny(rng, taxa)
    by_skbio = partial(beta_diversity, "unweighted_unifrac", counts.to_numpy(), taxa=taxa, tree=TreeNode.read([newick]))
    peers = {"scikit-bio": Side(by_skbio, lambda matrix: sample(case, matrix.data))}
    peers |= {"ssu": _by_ssu(case, counts, newick)} if _SSU else {}
    return Contest(Side(partial(distal.pdist, counts, "unifrac", tree=newick), partial(sample, case)), peers, 1e-5)


JOBS = [
    Job("haversine", great_circles, Case(8000, 2), 20),
    Job("unifrac", unweighted_unifrac, Case(2000 if _SSU else 250, 10_000, "int64"), 4),
]
