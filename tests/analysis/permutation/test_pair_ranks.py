"""Ranking bucket by bucket gives SciPy's ranks, in steps that are all short."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.stats import rankdata

from distal import tuning
from distal.analysis.permutation import pair_ranks
from distal.engine.options import Options


@pytest.mark.parametrize("count", [3, 150, 20_000])
@pytest.mark.parametrize("levels", [2, 40, 10**9])
@pytest.mark.parametrize("highest", [0.1, 1])
def test_ranks_are_scipys_and_no_sort_is_long(monkeypatch, count, levels, highest):
    sorts, average_ranks = [0], pair_ranks.average_ranks
    monkeypatch.setattr(tuning, "RANKED_BUCKET", 100)
    monkeypatch.setattr(pair_ranks, "average_ranks", lambda *two: (sorts.append(len(two[0])), average_ranks(*two)))
    values = np.minimum(np.random.default_rng(count).integers(levels, size=count) / levels, highest)
    expected = rankdata(values)
    pair_ranks.rank_in_place(values, Options(threads=3))
    assert_array_equal(values, expected)
    assert max(sorts) < 400
