"""The whole catalogue as test parameters, rows that suit each measure, and the accuracy that is promised."""

from dataclasses import dataclass, field

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose

import distal
from distal.formulas.catalogue import CATALOGUE, resolve


@dataclass(frozen=True)
class Case:
    """A measure at some parameters."""

    name: str
    params: dict = field(default_factory=dict)

    def __str__(self):
        return "-".join([self.name, *(f"{key}={value}" for key, value in self.params.items())])

    @property
    def measure(self):
        return resolve(self.name, self.params)

    @property
    def domain(self):
        return self.measure.domain.name

    @property
    def normalises(self):
        """Whether the measure first normalises rows or takes their roots, and so may be held to an absolute error."""
        others = ("squared_chord", "hellinger", "chord", "aitchison", "jensenshannon", "horn", "chisq", "wasserstein")
        return self.measure.family == "correlation" or self.name in others

    def into_domain(self, rows):
        if self.domain == "BINARY":
            return (rows > 0).astype(rows.dtype)
        if self.domain == "POSITIVE":
            return np.where(rows == 0, np.abs(rows).max() / 8, np.abs(rows))
        return rows if self.domain == "ANY" else np.abs(rows)

    def rows(self, n, columns, dtype=np.float64, seed=0):
        """Draw rows with zeros, ties within and between rows, and one row repeated."""
        rng = np.random.default_rng(seed)
        rows = rng.normal(size=(n, columns))
        rows = np.where(rng.random(rows.shape) < 0.3, rng.choice([0, 0, 1, 2], rows.shape), rows)
        rows[-1] = rows[0]
        return self.into_domain(rows.astype(dtype))

    def pdist(self, rows, **options):
        return distal.pdist(rows, self.name, **{"undefined": np.nan, **self.params, **options})

    def cdist(self, first, second, **options):
        return distal.cdist(first, second, self.name, **{"undefined": np.nan, **self.params, **options})

    def expected(self, rows, pairs=None, **options):
        return oracle.distances(self.name, rows, pairs, **self.params, **options)

    def assert_accurate(self, result, expected):
        """Hold a result to the promise for its type, wherever that type can hold the right answer."""
        limits = np.finfo(result.dtype)
        rtol, atol = (1e-4, 1e-6) if result.dtype == np.float32 else (1e-10, 1e-12)
        assert not (result < 0).any()
        with np.errstate(over="ignore"):
            rounded = expected.astype(result.dtype)
        assert_allclose(result, rounded, rtol, atol if self.normalises else rtol * float(limits.smallest_normal))

    def assert_matches_oracle(self, rows, **options):
        given = {"missing": "pairwise", "min_overlap": 2} if np.isnan(rows).any() else {}
        result = self.pdist(rows, **given, **options)
        assert result.dtype == rows.dtype
        self.assert_accurate(result, self.expected(rows, min_overlap=given.get("min_overlap", 1), **options))


#: The measures of numbers. Those of strings have `tests/measures/test_strings.py`.
#: A measure that takes no gaps reads a whole row at once, and has a file of tests to itself.
CASES = [
    *(
        Case(name)
        for name in CATALOGUE
        if name != "minkowski" and CATALOGUE[name].takes_gaps and not CATALOGUE[name].takes_text
    ),
    *(Case("minkowski", {"p": p}) for p in (0.5, 2.7, 3, 100, np.inf)),
    Case("kendall", {"variant": "a"}),
]


def each_measure(*, but=(), where=lambda case: True):
    """Run a test for every measure that goes column by column, so that a new one is tested by being declared."""
    cases = [case for case in CASES if not case.measure.takes_series]
    return pytest.mark.parametrize("case", [c for c in cases if c.name not in but and where(c)], ids=str)


def is_binary(case):
    return case.measure.family == "binary"


def takes_numbers(case):
    return case.domain != "BINARY"


each_type = pytest.mark.parametrize("dtype", [np.float64, np.float32])


def with_gaps(rows, share=0.2, seed=0):
    return np.where(np.random.default_rng(seed).random(rows.shape) < share, np.nan, rows)


def uneven_weights(columns):
    return np.random.default_rng(1).uniform(1, 4, columns)
