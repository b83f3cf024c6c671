import doctest
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    "page",
    [
        "clustering",
        "default-clustering",
        "communities",
        "places",
        "data",
        "density",
        "single-cells",
        "expression",
        "figures",
        "genotypes",
        "maps",
        "neighbours",
        "significance",
        "sklearn",
        "trees",
        "verdict",
    ],
)
def test_the_examples_of_a_page_run(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    result = doctest.testfile(f"docs/{page}.md", module_relative=False, optionflags=doctest.NORMALIZE_WHITESPACE)
    assert result.attempted
    assert not result.failed
