"""Equal rows are found in every kind of table."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import distal
from distal.engine.rows import equal_rows as module
from distal.engine.rows.equal_rows import coinciding_rows, equal_rows

RNG = np.random.default_rng(0)
DRAWN = RNG.integers(0, 15, 60)
NUMBERS = RNG.normal(size=(15, 20))
NUMBERS[1], NUMBERS[1, 7] = NUMBERS[0], 9
WORDS = np.array(["ab", "ba", "a", "abc", "b", *(f"word{i}" for i in range(10))])
SERIES = [np.arange(2.0 + i % 4) + i // 4 for i in range(15)]
KINDS = {
    "floats": (NUMBERS[DRAWN], "euclidean"),
    "gaps": (np.where(NUMBERS > 1, np.nan, NUMBERS)[DRAWN].astype("f4"), "cityblock"),
    "bits": ((np.arange(1, 16)[:, None] >> np.arange(5) & 1).astype(bool)[DRAWN], "jaccard"),
    "sparse": (sparse.csr_array(np.maximum(NUMBERS, 0)[DRAWN]), "cosine"),
    "strings": (list(WORDS[DRAWN]), "levenshtein"),
    "series": ([SERIES[i] for i in DRAWN], "dtw"),
}


@pytest.mark.parametrize("collide", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_rows_are_in_one_set_only_if_they_are_equal(kind, collide, monkeypatch):
    if collide:
        monkeypatch.setattr(module, "_row_hashes", lambda rows, glance: np.zeros(len(rows), np.uint64))
    equal = equal_rows(distal.fit(*KINDS[kind], scale=None).source)
    expected = pd.factorize(np.where(collide & (DRAWN[0] != DRAWN), -1 - np.arange(60), DRAWN))[0]
    assert equal.sets.tolist() == expected.tolist()
    assert equal.firsts.tolist() == np.unique(expected, return_index=True)[1].tolist()
    assert equal.counts.tolist() == np.bincount(expected).tolist()


def test_zero_has_no_sign_and_distinct_rows_give_none():
    assert equal_rows(distal.fit(np.array([[0.0, 1], [2, 3], [-0.0, 1]]), scale=None).source).sets.tolist() == [0, 1, 0]
    assert equal_rows(distal.fit(NUMBERS, scale=None).source) is None
    assert equal_rows(distal.precomputed(np.ones(3)).source) is None


def test_equal_rows_that_are_not_at_distance_zero_do_not_coincide():
    rows = np.array([[1.0, 1, 1], [1, 2, 4], [1, 1, 1], [1, 2, 4]])
    source = distal.fit(rows, "pearson", scale=None, undefined=1).source
    assert equal_rows(source).sets.tolist() == [0, 1, 0, 1]
    assert coinciding_rows(source).sets.tolist() == [0, 1, 2, 1]
