"""The distances between strings, against plain loops and against values from RapidFuzz."""

import random
from fractions import Fraction
from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from string_oracle import edits, jaro_winkler, normalized, strings

import distal
from distal import tuning
from distal.formulas.catalogue import resolve
from distal.formulas.text.levenshtein import fill_edits
from distal.tables.strings import MAX_STRING_LENGTH, given_strings

MEASURES = {
    "levenshtein": ("levenshtein", {}, edits),
    "normalized": ("levenshtein", {"normalize": True}, normalized),
    "jaro_winkler": ("jaro_winkler", {}, jaro_winkler),
}
each_measure = pytest.mark.parametrize(("metric", "options", "oracle"), MEASURES.values(), ids=MEASURES)

#: From RapidFuzz 4.1: Levenshtein.distance and JaroWinkler.distance.
PUBLISHED = [
    ("kitten", "sitting", 3, 0.2539682539683),
    ("MARTHA", "MARHTA", 2, 0.0388888888889),
    ("DIXON", "DICKSONX", 4, 0.1866666666667),
    ("", "", 0, 0.0),
    ("", "abc", 3, 1.0),
    ("a", "b", 1, 1.0),
    ("ab", "ba", 2, 1.0),
    ("b", "bbbbbabbab", 9, 0.3),
    ("baabab", "bbbbb", 3, 0.3),
    ("abcdef", "bcadef", 2, 0.0555555555556),
    ("Acme Inc.", "ACME Inc", 4, 0.2458333333333),
    ("caf\xe9", "cafe\u0301", 2, 0.1516666666667),
    ("a\x00b", "a\x00c\x00", 2, 0.2222222222222),
    ("\U0001f600\U0001f601", "\U0001f600", 1, 0.15),
]


@pytest.mark.parametrize(("a", "b", "count", "distance"), PUBLISHED)
def test_values_from_rapidfuzz(a, b, count, distance):
    assert distal.pdist([a, b], "levenshtein").tolist() == [count]
    assert distal.pdist([b, a], "jaro_winkler")[0] == pytest.approx(distance, abs=1e-12)


@each_measure
@pytest.mark.parametrize("longest", [8, 16, 32, 64, 128, 300])
def test_each_width_of_lanes_gives_the_plain_loops_answer(metric, options, oracle, longest):
    x = strings(5, longest, seed=1) + strings(1, 3 * longest, seed=2)
    y = [*strings(2000 // longest, longest), "a" * longest, "b" * (longest - 1) + "a", x[0], ""]
    wanted = [[float(oracle(a, b)) for b in y] for a in x]
    assert distal.cdist(x, y, metric, **options).tolist() == wanted
    assert distal.cdist(y, x, metric, **options).T.tolist() == wanted


@each_measure
def test_threads_runs_and_listed_pairs_change_no_bit(metric, options, oracle, monkeypatch):
    texts = strings(600, 12) + strings(20, 150)
    random.Random(0).shuffle(texts)
    square = distal.cdist(texts, texts, metric, threads=1, **options)
    for name in ("STRING_RUN_LETTERS", "STRING_CALL_STEPS", "STRING_PAIRS_LETTERS"):
        monkeypatch.setattr(tuning, name, 300)
    assert_array_equal(distal.pdist(texts, metric, threads=3, **options), square[np.triu_indices(620, 1)])
    first, second = np.random.default_rng(0).integers(0, 620, (2, 200))
    source = distal.fit(texts, metric, **options).source
    assert_array_equal(source.paired(first, second), square[first, second])
    assert_array_equal(distal.cdist(texts[:9], texts, metric, dtype="float32", **options), square[:9].astype("f4"))


@pytest.mark.parametrize("options", [{"metric": "levenshtein"}, {"metric": "jaro_winkler"}, {"types": {0: "text"}}])
def test_long_strings_skip_only_the_pairs_that_are_not_wanted(options, monkeypatch):
    monkeypatch.setattr(tuning, "STRING_RUN_LETTERS", 300)
    space = distal.fit(texts := strings(30, 250), **options)
    square = np.asarray(space.matrix(texts))
    assert_array_equal(space.condensed(), square[np.triu_indices(30, 1)])
    assert_array_equal(space.matrix(), square)
    assert_array_equal(space.nearest(k=2).distances, np.sort(square)[:, 1:3])
    assert_array_equal(
        space.cluster("kmedoids", k=3).labels, distal.precomputed(square).cluster("kmedoids", k=3).labels
    )


@each_measure
def test_declared_axioms_hold_and_denied_ones_have_a_counterexample(metric, options, oracle):
    texts = ["".join(letters) for n in range(5) for letters in product("abc", repeat=n)]
    d = distal.cdist(texts, texts, metric, **options)
    holds = {
        "identity": ((d == 0) == np.eye(len(texts))).all(),
        "symmetry": (d == d.T).all(),
        "triangle": (d[:, None] <= d[:, :, None] + d + 1e-9).all(),
    }
    assert {axiom for axiom in holds if holds[axiom]} == resolve(metric, options).axioms
    assert d.max() <= resolve(metric, options).highest


def test_jaro_winkler_is_one_less_a_similarity():
    texts = ["MARTHA", "MARHTA", "MARTHA"]
    plain = distal.pdist(texts, "jaro_winkler")
    assert_allclose(distal.pdist(texts, "jaro_winkler", factor=3, power=0.5), 3 * plain**0.5)
    assert_allclose(np.asarray(distal.fit(texts, "jaro_winkler", power=2).similarity())[0, 1:], 1 - plain[:2])


def test_the_longest_strings_keep_their_digits():
    n = MAX_STRING_LENGTH
    first, second = "ab" * (n // 2), "ab" * (n // 2 - 1) + "ac"
    assert distal.pdist([first, second], "jaro_winkler")[0] == pytest.approx(float(Fraction(2, 3 * n) * 6 / 10), 1e-14)
    assert distal.cdist(["bba", "", "c"], [first, "ba"], "levenshtein").tolist() == [[n - 3, 1], [n, 2], [n, 2]]


def test_a_long_pair_is_measured_in_short_calls():
    x, y = (given_strings([letters * 10_000], "", "").sequences[0] for letters in ("ab", "ba"))
    calls = len(list(fill_edits(x, y, out := np.full((1, 1), np.nan))))
    assert out[0, 0] == 2
    assert calls >= 20_000 * 20_000 / 128 / tuning.STRING_CALL_STEPS


@pytest.mark.parametrize("form", [tuple, np.array, pd.Series, pd.DataFrame, lambda texts: [[text] for text in texts]])
def test_any_column_of_strings_will_do(form):
    texts = form(["007", "7", "NA", ""])
    wanted = [2, 3, 3, 2, 1, 2]
    assert distal.pdist(texts, "levenshtein").tolist() == wanted
    assert distal.fit(texts, "levenshtein").condensed().tolist() == wanted
    assert distal.linkage(texts, "single", "levenshtein")[:, 2].tolist() == [1, 2, 2]


def test_a_lone_surrogate_is_a_code_point():
    assert distal.pdist(["a\ud83d", "a\ude00", "a\U0001f600"], "levenshtein").tolist() == [1, 1, 1]


def test_a_null_is_a_gap_and_not_the_empty_string():
    found = distal.pdist(["a", None, ""], "levenshtein", missing="pairwise", undefined=9)
    assert found.tolist() == [9, 1, 9]


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (["a", 7], {}, "row 1 of X holds 7, which is not a string"),
        (["a", b"b"], {}, "Decode it"),
        (["a", None], {}, "row 1.* is missing"),
        ("abc", {}, "X is a str"),
        (np.eye(3), {}, r"compares strings, and X has shape \(3, 3\)"),
        ([["a", "b"], ["c", "d"]], {}, "not a string"),
        (["a", "b"], {"w": [2]}, "no use for weights"),
        (["a", "b"], {"normalize": "yes"}, "neither True nor False"),
        (["a", "b" * (MAX_STRING_LENGTH + 1)], {}, "row 1 of X has 1,000,001 characters, and the limit is 1,000,000"),
    ],
    ids=range(9),
)
def test_what_cannot_be_measured_is_refused(rows, options, message):
    with pytest.raises(distal.DistalError, match=message):
        distal.pdist(rows, "levenshtein", **options)


@pytest.mark.parametrize(("normalize", "oracle"), [(False, edits), (True, normalized)])
def test_a_few_queries_are_measured_as_many_are(monkeypatch, normalize, oracle):
    monkeypatch.setattr(tuning, "PASSING_STRINGS", 1)
    monkeypatch.setattr(tuning, "STRING_CALL_STEPS", 50)
    queries = ["", "\0", "ab" * 32, "b" * 63, "na\xefve", "a", "ba", "abba", "\U0001f600b", "cab"]
    texts = [*queries, "ba" * 50, "\U0010ffff", "\0\0a"]
    expected = [[float(oracle(query, text)) for text in texts] for query in queries]
    assert_allclose(distal.cdist(queries, texts, "levenshtein", normalize=normalize), expected, rtol=1e-15)
