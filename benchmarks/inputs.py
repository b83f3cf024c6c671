"""Seeded inputs of every shape and kind. No peer is imported here, so that the memory jobs can use them."""

from dataclasses import dataclass, replace

import numpy as np

from benchmarks import real_tables


@dataclass(frozen=True)
class Case:
    """What to draw: `rows` by `columns`, and for a two-sided call, `queries` more rows of the same kind."""

    rows: int
    columns: int
    dtype: str = "float64"
    data: str = "normal"
    variant: str = ""
    queries: int = 0
    positive: bool = False
    seed: int = 0

    def __str__(self):
        rows = f"{self.queries:,} by {self.rows:,}" if self.queries else f"{self.rows:,}"
        return f"{rows} x {self.columns:,} {self.dtype}"

    @property
    def is_real(self):
        """Whether `data` names a real table, whose first rows and columns are then taken."""
        return self.data in real_tables.TABLES

    def resized(self, rows):
        """Return the case on another number of rows, with the queries in proportion."""
        return replace(self, rows=rows, queries=-(-self.queries * rows // self.rows))

    def draw(self):
        """Return the rows and the queries (or None)."""
        rng = np.random.default_rng(self.seed)
        shape = (self.rows + self.queries, self.columns)
        if self.is_real:
            values = np.array(real_tables.rows(self.data)[: shape[0], : shape[1]], self.dtype)
        elif self.dtype == "bits":
            values = fingerprints(rng, *shape)
        elif self.variant == "sparse":
            values = sparse_rows(rng, *shape).astype(self.dtype)
        else:
            values = DATA[self.data](rng, *shape)
            values = np.abs(values) + 0.1 if self.positive else values
            values = (np.ceil(values * 10) if self.dtype == "int32" else values).astype(self.dtype)
        if self.variant == "gaps":
            values[:, 4:][rng.random((shape[0], max(shape[1] - 4, 0))) < 0.1] = np.nan
        return values[: self.rows], values[self.rows :] if self.queries else None

    def weights(self):
        """Return a weight a column, or None unless the variant asks for them."""
        return np.random.default_rng(self.seed).uniform(0.5, 2, self.columns) if self.variant == "weights" else None


def normal(rng, rows, columns):
    return rng.standard_normal((rows, columns))


def blobs(rng, rows, columns, count=40, spread=1.0):
    return normal(rng, count, columns)[rng.integers(count, size=rows)] + spread * normal(rng, rows, columns)


def ties(rng, rows, columns):
    values = rng.integers(1, 4, (rows, columns)).astype(float)
    values[:, 0] += 3  # no row is constant, so that correlations stay defined
    return values


DATA = {
    "normal": normal,
    "blobs": blobs,
    "ties": ties,
    "duplicates": lambda rng, rows, columns: blobs(rng, rows, columns, count=max(rows // 20, 10), spread=0),
    "far": lambda rng, rows, columns: 1000 + 100 * blobs(rng, rows, columns, count=5, spread=1e-3),
    "sorted": lambda rng, rows, columns: np.cumsum(rng.random((rows, columns)), axis=0),
}

#: The data on which peers that work from dot products lose their digits, and may differ from the exact peer.
CANCELLING = ("duplicates", "far", "sorted", "ties")


def fingerprints(rng, rows, n_bits):
    """Return packed rows in families of about five, as in a compound library: 3% of bits set, a few of them flipped."""
    families = rng.integers(256, size=(5, rows // 5 + 1, n_bits // 8), dtype=np.uint8)
    packed = np.bitwise_and.reduce(families)[rng.integers(families.shape[1], size=rows)]
    for _ in range(3):
        packed[np.arange(rows), rng.integers(n_bits // 8, size=rows)] |= 1 << rng.integers(8, size=rows, dtype=np.uint8)
    return packed


def sparse_rows(rng, rows, columns):
    """Return counts with about 1% of the cells filled, and at least three draws a row."""
    from scipy import sparse

    row = np.repeat(np.arange(rows, dtype=np.int32), max(3, columns // 100))
    column = rng.integers(columns, size=len(row), dtype=np.int32)
    return sparse.csr_array((rng.integers(1, 9, len(row)), (row, column)), shape=(rows, columns))
