from pathlib import Path

import pandas as pd

import distal

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_a_clustering_says_what_sets_each_cluster_apart():
    table = pd.DataFrame({"mass": [1, 1.2, 1.1, 9, 9.2, 9.1], "home": ["fen"] * 3 + ["hill"] * 3}, list("abcdef"))
    result = distal.fit(table, "gower").cluster(k=2)
    verdict, heading, _, first, second, *_ = repr(result).splitlines()
    assert verdict == result.verdict_reason
    assert heading == "2 clusters of 6 rows by 2 columns, by kmedoids, under gower"
    assert first.split()[:3] == ["0", "3", "c"]
    assert all(words in first for words in ("low mass", "home fen"))
    assert all(words in second for words in ("high mass", "home hill"))


def test_a_space_shows_its_measure_columns_and_notes():
    space = distal.fit(EXAMPLES / "usarrests.csv")
    assert repr(space).startswith("Space of 50 rows by 4 columns, under euclidean after log, zscore")
    assert all(words in repr(space) for words in (*space.columns, *space.notes))


def test_labels_reach_neither_a_notebook_as_markup_nor_a_terminal_as_controls():
    names = [f"<img src=x>\x1b[2J{number}" for number in range(4)]
    space = distal.fit(pd.DataFrame([[0, 1], [1, 0], [8, 9], [9, 8]], names, names[:2]))
    for result in (space, space.cluster(k=2)):
        assert "&lt;img src=x&gt;" in result._repr_html_()
        assert "<img" not in result._repr_html_()
        assert "\x1b" not in repr(result)
