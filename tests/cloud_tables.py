"""Simulated tables that are one cloud, and others that have well-separated groups. Each takes `rng, n, p`."""

import numpy as np
import pandas as pd


def slanted(rng, n, p):
    return rng.normal(size=(n, 1)) * rng.uniform(1, 3, p) + rng.normal(size=(n, p))


def mixed(rng, n, p):
    numbers = pd.DataFrame(rng.normal(size=(n, p))).add_prefix("x")
    return numbers.assign(
        spend=rng.lognormal(3, 1, n), region=rng.choice(list("NESW"), n), sex=rng.choice(list("MF"), n)
    )


CLOUDS = {
    "independent": lambda rng, n, p: rng.normal(size=(n, p)),
    "slanted": slanted,
    "skewed": lambda rng, n, p: rng.lognormal(0, 1, (n, p)),
    "skewed and slanted": lambda rng, n, p: np.exp(slanted(rng, n, p) / 2.5),
    "uniform": lambda rng, n, p: rng.random((n, p)),
    "heavy-tailed columns": lambda rng, n, p: rng.standard_t(3, (n, p)),
    "heavy-tailed rows": lambda rng, n, p: rng.normal(size=(n, p)) / np.sqrt(rng.chisquare(3, (n, 1)) / 3),
    "counts": lambda rng, n, p: rng.poisson(rng.uniform(0.5, 4, p), (n, p)),
    "ratings": lambda rng, n, p: np.clip(np.rint(slanted(rng, n, p) / 2 + 3), 1, 5),
    "mixed": mixed,
}


def blobs(rng, n, p, shares=(1, 1, 1)):
    """Round groups with these shares of the rows. The closest two are 10 standard deviations apart, or sqrt(10p)."""
    k = len(shares)
    groups = rng.permutation(np.searchsorted(np.cumsum(shares) / sum(shares), (np.arange(n) + 0.5) / n))
    centres = rng.normal(size=(k, p)) if p > 1 else np.arange(k, dtype=float)[:, None]
    apart = np.linalg.norm(centres[:, None] - centres, axis=2)
    return centres[groups] * max(10, np.sqrt(10 * p)) / apart[apart > 0].min() + rng.normal(size=(n, p))


def apart_in_one_column(rng, n, p):
    table = rng.normal(size=(n, p))
    table[:, 0] += 10 * (np.arange(n) % 2)
    return table


def apart_in_categories(rng, n, p):
    """Three groups that answer at least four questions alike, but for one answer in twenty."""
    answers = (np.arange(n)[:, None] + np.arange(max(p, 4))) % 3
    answers = np.where(rng.random(answers.shape) < 0.05, rng.integers(0, 3, answers.shape), answers)
    return pd.DataFrame(np.array(list("abc"))[answers]).add_prefix("q")


GROUPS = {
    "three": blobs,
    "unequal": lambda rng, n, p: blobs(rng, n, p, (9, 1)),
    "many": lambda rng, n, p: blobs(rng, n, p, [1] * min(20, n // 8)),
    "in one column": apart_in_one_column,
    "in categories": apart_in_categories,
}
