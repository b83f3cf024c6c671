"""The jobs on strings. A case's columns are the mean length of a string."""

from functools import partial

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import JaroWinkler, Levenshtein

import distal
from benchmarks.inputs import Case
from benchmarks.matrices import sample
from benchmarks.race import Contest, Job, Side

#: For each kind of string: its letters, commonest first, and the spread of the logarithm of its length.
KINDS = {"words": ("esiarnotlcudpmhgbyf'kvwzxjq", 0.3), "smiles": ("Cc()O1=N2[]@H3nSl4F+-#Br5P", 0.55)}


def strings(case):
    """Draw strings with about the lengths and letters of a dictionary's words, or of small molecules in SMILES."""
    rng, (letters, spread) = np.random.default_rng(case.seed), KINDS[case.data]
    lengths = np.ceil(case.columns * rng.lognormal(-(spread**2) / 2, spread, case.rows + case.queries)).astype(int)
    shares = 1 / np.arange(2, len(letters) + 2)
    text, ends = "".join(rng.choice(list(letters), lengths.sum(), p=shares / shares.sum())), lengths.cumsum()
    return [text[end - length : end] for end, length in zip(ends, lengths, strict=True)]


def string_matrix(case, metric, scorer):
    """All pairs against RapidFuzz, which has no condensed form, and gives its default type of four bytes."""
    texts = strings(case)
    ours = Side(lambda: distal.pdist(texts, metric), partial(sample, case))
    theirs = Side(lambda: process.cdist(texts, texts, scorer=scorer, workers=-1), partial(sample, case))
    return Contest(ours, {"RapidFuzz": theirs}, 1e-6)


levenshtein = partial(string_matrix, metric="levenshtein", scorer=Levenshtein.distance)
jaro_winkler = partial(string_matrix, metric="jaro_winkler", scorer=JaroWinkler.distance)

JOBS = [
    Job("levenshtein, words", levenshtein, Case(12_000, 9, "text", "words"), 1.5),
    Job("levenshtein, SMILES", levenshtein, Case(8_000, 45, "text", "smiles"), 1.5),
    Job("jaro_winkler, words", jaro_winkler, Case(8_000, 9, "text", "words"), 1.5),
]
