"""Seeded tables of the shapes that trouble clustering."""

import numpy as np

SHAPES = {
    "normal": lambda rng, n, d: rng.normal(size=(n, d)),
    "blobs": lambda rng, n, d: rng.uniform(-20, 20, (6, d))[rng.integers(0, 6, n)] + rng.normal(size=(n, d)),
    "specks": lambda rng, n, d: rng.normal(size=(n // 12 + 1, d))[np.arange(n) // 12] + rng.normal(0, 1e-3, (n, d)),
    "duplicates": lambda rng, n, d: rng.normal(size=(12, d))[rng.integers(0, 12, n)],
    "lattice": lambda rng, n, d: rng.integers(0, 4, (n, d)).astype(float),
    "chain": lambda rng, n, d: np.outer(np.arange(n, 0, -1) ** 1.5, np.ones(d)),
    "star": lambda rng, n, d: np.diag(1 + rng.random(n)),
    "simplex": lambda rng, n, d: np.eye(n),
    "constant": lambda rng, n, d: np.full((n, d), 0.1),
}


def table(shape, n, d=3, seed=0):
    return SHAPES[shape](np.random.default_rng(seed), n, d)
