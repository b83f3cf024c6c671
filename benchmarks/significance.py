"""PERMANOVA and Mantel's test against scikit-bio, and how often each test rejects a true null.

scikit-bio uses its binaries (scikit-bio-binaries, on conda-forge) if libskbb.so is on the library path. For the rates
of rejection: python -m benchmarks.significance
"""

import warnings
from functools import partial
from operator import attrgetter, itemgetter

import numpy as np
import pandas as pd
from scipy.spatial.distance import squareform
from scipy.stats import kstest

import distal
from benchmarks.inputs import Case
from benchmarks.race import Contest, Job, Side

_ENGINES = {"scikit-bio": {}, "scikit-bio, Numba": {"engine": "numba"}}


def _groups(rows):
    """Four groups that do not differ, which is distal's slower case: some permutations are then summed twice."""
    return np.random.default_rng(1).choice(list("abcd"), rows)


def _matrices(rows):
    from skbio import DistanceMatrix

    square = squareform(distal.pdist(rows, "braycurtis"))
    return distal.precomputed(square), DistanceMatrix(square)


def permanova(case):
    """Each side starts from its own checked matrix."""
    from skbio.stats import distance

    (ours, theirs), groups = _matrices(case.draw()[0]), _groups(case.rows)
    test, read = partial(distance.permanova, theirs, groups), itemgetter("test statistic")
    peers = {name: Side(partial(test, **options), read) for name, options in _ENGINES.items()}
    # The binaries add up in float32.
    return Contest(Side(lambda: ours.permanova(groups), lambda table: table["f"].iloc[0]), peers, 1e-2)


def mantel(case):
    from skbio.stats import distance

    ours, theirs = zip(*map(_matrices, np.array_split(case.draw()[0], 2, axis=1)), strict=True)
    test = partial(distance.mantel, *theirs, alternative="greater")
    peers = {name: Side(partial(test, **options), itemgetter(0)) for name, options in _ENGINES.items()}
    return Contest(Side(lambda: ours[0].mantel(ours[1]), attrgetter("r")), peers, 1e-8)


JOBS = [
    Job("permanova", permanova, Case(3000, 32, positive=True), 1.5),
    Job("mantel", mantel, Case(3000, 32, positive=True), 5),
]


def null_p_values(seed, rows=30):
    """Return each test's p value on counts that have nothing to do with the tested term."""
    rng, options = np.random.default_rng(seed), {"permutations": 199, "seed": seed}
    groups, blocks, x = np.repeat(list("abc"), rows // 3), np.arange(rows) % 2, rng.normal(size=rows)

    def space(effect=0):
        logs = rng.normal(1.5, 0.7, (rows, 20)) + np.outer(effect, rng.normal(size=20))
        return distal.fit(rng.poisson(np.exp(logs)), "braycurtis")

    plain, treated = space(), rng.random(rows) < 0.25 + 0.5 * blocks
    return {
        "groups": plain.permanova(groups, **options)["p"].iloc[0],
        "a covariate": plain.permanova(x, **options)["p"].iloc[0],
        "groups after an idle covariate": plain.permanova([x, groups], **options)["p"].iloc[1],
        "groups after a strong covariate": space(x / 2).permanova([x, groups], **options)["p"].iloc[1],
        "within strata that differ": space(blocks).permanova(treated, strata=blocks, **options)["p"].iloc[0],
        "dispersion": plain.dispersion(groups, **options).p,
        "anosim": plain.anosim(groups, **options).p,
        "mantel": plain.mantel(space(), **options).p,
    }


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore", category=distal.DistalWarning):
        p = pd.DataFrame(map(null_p_values, range(1000)))
    # Spread each p value over its step, so that it can be compared with a continuous law.
    smooth = p - np.random.default_rng(0).random(p.shape) / 200
    rates = {f"p <= {level}": (p <= level).mean() for level in (0.01, 0.05, 0.5)}
    print(pd.DataFrame(rates | {"uniform, p": kstest(smooth, "uniform").pvalue}).round(3))
