"""Seeded samples of rows and of pairs, which take everything where there is little enough."""

import numpy as np

from distal.engine.source import Positions, Source


def sample_rows(n: int, most: int) -> Positions:
    """Return the positions of all n rows, or of `most` of them, ascending."""
    return np.arange(n) if n <= most else np.sort(np.random.default_rng(0).choice(n, most, replace=False))


def sample_pairs(n: int, most: int) -> tuple[Positions, Positions]:
    """Return the two positions of every pair of n rows, or of `most` pairs.

    The first rows of the pairs are evenly spaced, so that a few extreme rows are not missed or repeated by chance.
    """
    if n * (n - 1) // 2 <= most:
        first, second = np.triu_indices(n, 1)
        return first, second
    first = np.arange(most) * n // most
    return first, (first + np.random.default_rng(0).integers(1, n, most)) % n


def lenient(source: Source) -> Source:
    """Return the source with NaN for undefined pairs, in place of an error, so that a diagnostic can skip them."""
    return source.with_undefined(np.nan) if source.options.undefined == "raise" else source
