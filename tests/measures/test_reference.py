"""Answers from R, Biopython, scikit-learn and exact arithmetic. reference/README.md has the sources."""

import json
from pathlib import Path

import numpy as np
import oracle
import pandas as pd
import pytest
from catalogue_cases import Case
from numpy.testing import assert_allclose
from scipy.spatial.distance import squareform

import distal

HERE = Path(__file__).parent
USARRESTS = pd.read_csv(HERE.parents[1] / "examples" / "usarrests.csv", index_col=0)


def each_in(file, where=lambda answer: True):
    answers = json.loads((HERE / "reference" / file).read_text())
    return pytest.mark.parametrize("answer", [a for a in answers if where(a)], ids=lambda answer: answer["id"])


def rows_and_options(answer):
    rows = np.array([[np.nan if value is None else value for value in row] for row in answer["rows"]], answer["dtype"])
    return rows, {key: float(value) for key, value in answer["params"].items()} | {"w": answer["weights"]}


@each_in("usarrests.json")
@pytest.mark.filterwarnings("ignore::distal.DistalWarning")
def test_usarrests(answer):
    options = {key: answer[key] for key in ("scale", "weights")} | answer["params"]
    result = distal.fit(USARRESTS, answer["measure"], **options).condensed()
    assert_allclose(result[::7], answer["expected"], rtol=1e-10, atol=1e-12)


@each_in("usarrests.json", lambda answer: not answer["scale"])
def test_the_oracle_agrees_on_usarrests(answer):
    pairs = np.transpose(np.triu_indices(50, 1))[::7]
    result = oracle.distances(answer["measure"], USARRESTS, pairs, w=answer["weights"], **answer["params"])
    assert_allclose(result, answer["expected"], rtol=1e-10, atol=1e-12)


@each_in("hard.json", lambda answer: answer["expected"] != "error")
def test_the_oracle_agrees_on_the_faults_of_other_libraries(answer):
    rows, options = rows_and_options(answer)
    assert_allclose(oracle.distances(answer["measure"], rows, **options), answer["expected"], rtol=1e-14, atol=1e-55)


@each_in("hard.json", lambda answer: answer["expected"] != "error")
@pytest.mark.parametrize("copies", [1, 200])
def test_the_faults_of_other_libraries_are_absent(answer, copies):
    rows, options = rows_and_options(answer)
    index = np.tile(np.arange(len(rows)), copies)
    result = distal.pdist(rows[index], answer["measure"], **options)
    first, second = (index[side] for side in np.triu_indices(len(index), 1))
    Case(answer["measure"]).assert_accurate(result, squareform(answer["expected"])[first, second])
    assert not result[first == second].any()


@each_in("hard.json", lambda answer: answer["expected"] == "error")
@pytest.mark.parametrize("copies", [1, 200])
def test_what_other_libraries_let_through_is_refused(answer, copies):
    rows, options = rows_and_options(answer)
    with pytest.raises(distal.DistalError, match=r"row|column"):
        distal.pdist(np.tile(rows, (copies, 1)), answer["measure"], **options)
