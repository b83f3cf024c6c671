import doctest
import shutil
from pathlib import Path

import pytest

import distal

ROOT = Path(__file__).parents[1]


def test_the_tutorial_runs_and_prints_what_it_shows(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    with pytest.warns(distal.DistalWarning, match="Assault"):
        result = doctest.testfile(
            str(ROOT / "docs" / "tutorial.md"), module_relative=False, optionflags=doctest.NORMALIZE_WHITESPACE
        )
    assert result.attempted > 15
    assert result.failed == 0
    assert {"heatmap.png", "report.html"} <= {file.name for file in tmp_path.iterdir()}
