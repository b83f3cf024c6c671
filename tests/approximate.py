"""Making small tables take the approximate search."""

import numpy as np

from distal import tuning
from distal.engine.local import Rows
from distal.engine.search.approximate import steering


def never_exact(patch, sample_rows=150):
    """Make an exact search look slow, and let the samples be small."""
    patch.setattr(Rows, "nearest_nanoseconds", lambda self, k, queries=None: 1e12 * (len(self) > 500))
    patch.setattr(steering, "_SAMPLE_ROWS", sample_rows)
    patch.setattr(tuning, "CELL_CALL_NS", 0)


def curved(n, columns=12, seed=0):
    """Return rows that lie near a curved surface of six dimensions."""
    rng = np.random.default_rng(seed)
    return np.tanh(rng.normal(size=(n, 6)) @ rng.normal(size=(6, columns)) / 2) + rng.normal(0, 0.05, (n, columns))
