"""`distal tree` and `distal pcoa` give what the Python calls do."""

import io
import shlex
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose
from r_answers import COUNTS

import distal
from distal.cli.app import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    COUNTS[:9].assign(soil=list("abcabcabc")).rename_axis("site").to_csv("sites.csv")

    def run(line, status=0):
        with pytest.raises(SystemExit) as ending:
            main([*shlex.split(line), "--metric", "braycurtis", "--keep", "soil"])
        out, err = capsys.readouterr()
        assert (ending.value.code or 0) == status, err
        return err if status else out

    return run


def test_trees_with_support(run):
    space = distal.fit(COUNTS[:9], "braycurtis")
    assert run("tree sites.csv --optimal-ordering") == space.tree("average", True).to_newick() + "\n"
    for method, tree in (("NJ", space.nj()), ("upgma", space.tree("average"))):
        run(f"tree sites.csv --method {method} --support 5 --seed 3 --table t.csv -o t.nwk")
        support = tree.support(5, 3)
        assert Path("t.nwk").read_text() == tree.to_newick(support) + "\n"
        assert_allclose(pd.read_csv("t.csv")["bp"], support["bp"])


def test_maps_with_their_kept_columns(run):
    space = distal.fit(COUNTS[:9], "braycurtis")
    for line, expected in (("--method nmds --restarts 2", space.nmds(restarts=2)), ("sites.csv", space.pcoa())):
        found = pd.read_csv(io.StringIO(run(f"pcoa sites.csv {line}")), index_col="site")
        assert list(found) == [*expected.coordinates, "soil"]
        assert_allclose(found.iloc[:, :2], expected.points, atol=1e-12)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("tree sites.csv -o sites.csv", "is written as Newick"),
        ("tree sites.csv --support 5 --table sites.csv", "sites.csv"),
        ("tree sites.csv --method nk", "unknown method for a tree"),
        ("tree sites.csv --table t.csv", "Add --support 1000"),
        ("pcoa sites.csv --perplexity 3", "use --method tsne"),
        ("pcoa sites.csv sites.csv --method nmds", "cannot place new rows"),
    ],
)
def test_refusals(run, line, message):
    assert message in run(line, status=2)
