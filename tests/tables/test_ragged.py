"""Ragged rows give back what lists of lists would."""

import numpy as np
import pytest

from distal.analysis.row_values import duplicate_groups
from distal.formulas.sequences import Sequences
from distal.tables.ragged import Ragged
from distal.tables.table import some_columns

LISTS = [[1, 2], [], [3], [1, 2], [2, 1], [4, 5, 6], []]
RUNS = Sequences.cut(np.array([item for each in LISTS for item in each]), list(map(len, LISTS)))


@pytest.mark.parametrize(
    "index", [slice(2, 5), slice(5, 2), slice(3, 99), slice(None, None, -2), np.array([5, 1, 5, -1]), np.arange(0)]
)
def test_rows_are_taken_and_stacked_as_from_a_list(index):
    wanted = [LISTS[at] for at in np.arange(len(LISTS))[index]]
    taken = Ragged.of(RUNS)[index]
    assert [run.tolist() for run in taken.sequences[0]] == wanted
    assert len(taken.sequences[0].items) == sum(map(len, wanted)) == taken.numbers.sum()
    assert [run.tolist() for run in Ragged.stacked([taken, Ragged.of(RUNS)]).sequences[0]] == wanted + LISTS


def test_columns_without_sequences_are_an_array():
    rows = Ragged(np.c_[np.arange(7.0), RUNS.lengths], {1: RUNS})
    assert some_columns(rows, np.array([0])).tolist() == [[at] for at in range(7)]
    assert some_columns(rows, np.array([1, 0])).sequences == {0: RUNS}


def test_duplicates_are_told_by_their_items():
    assert duplicate_groups(Ragged.of(RUNS), np.arange(7)).tolist() == [0, 1, 2, 0, 3, 4, 1]
