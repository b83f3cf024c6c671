"""Each command, run in this process, against SciPy or plain arithmetic."""

import dataclasses
import inspect
import io
import os
import re
import shlex
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist, pdist, squareform
from scipy.stats import zscore
from spreadsheets import EXAMPLES, rows_of, save_xlsx

import distal
from distal.cli import commands
from distal.cli import option_groups as options
from distal.cli.app import main
from distal.engine.options import NAMES
from distal.files.read.sheet import READING_OPTIONS

US = pd.read_csv(EXAMPLES / "usarrests.csv", index_col=0)
Z = zscore(US.to_numpy())


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command line in a folder that holds the examples."""
    for name in ("usarrests.csv", "penguins.csv"):
        shutil.copy(EXAMPLES / name, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")

    def run(line, status=0, stdin="", terminal=False):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        for stream in (sys.stdout, sys.stderr):
            monkeypatch.setattr(stream, "isatty", lambda: terminal)
        with pytest.raises(SystemExit) as ending:
            main(shlex.split(line))
        out, err = capsys.readouterr()
        assert ending.value.code == status, err
        return SimpleNamespace(out=out, err=err, table=lambda: pd.read_csv(io.StringIO(out), index_col=0))

    return run


def by_appearance(labels):
    return pd.factorize(labels)[0].tolist()


def test_cluster_adds_wards_clusters_to_the_table(run):
    result = run("cluster usarrests.csv -k 4 --method ward --scale zscore")
    pd.testing.assert_frame_equal(result.table().drop(columns="cluster"), US)
    assert result.table()["cluster"].tolist() == by_appearance(fcluster(linkage(Z, "ward"), 4, "maxclust"))
    assert "--scale zscore --scale Rape=log,zscore" in run("cluster usarrests.csv -k 4").err
    assert run("cluster usarrests.csv -k 4 --quiet").err == ""


def test_an_outbreak_at_several_cutoffs(run):
    Path("old.fasta").write_text(">a\nAAAAAAAA\n>b\nAAAAAAAC\n>c\nAAAAGGGG\n")
    Path("new.fasta").write_text(">d\nTTNAGGGG\n")
    table = run("cluster old.fasta --method single --cutoff 1 --cutoff 4 --save model --export tree.nwk").table()
    assert table[["cluster_1", "cluster_4"]].to_numpy().tolist() == [[0, 0], [0, 0], [1, 0]]
    placed = run("assign model new.fasta").table()
    assert placed.iloc[0, -6:].tolist() == [1, 2, True, 0, 2, False]


def test_cutoff_and_range(run):
    expected = fcluster(linkage(Z, "average"), 2.0, "distance")
    assert run("cluster usarrests.csv --cutoff 2 --scale zscore").table()["cluster"].tolist() == by_appearance(expected)
    assert run("cluster usarrests.csv -k 3..6 --scale zscore").table()["cluster"].nunique() == 4


@pytest.mark.parametrize("line", ["cluster usarrests.csv", "cluster penguins.csv --keep species --seed 3"])
def test_notes_hold_flags_that_repeat_the_run(run, line):
    first = run(line)
    flags = re.findall(r"(?<![\w-])(?:-k|--[a-z]+) [\w=]+(?:,\w+)*", first.err)
    assert len(flags) >= 4
    assert run(f"{line} {' '.join(flags)}").table().equals(first.table())


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", lambda: pdist(zscore(US.assign(Rape=np.log(US["Rape"]))))),
        ("--scale zscore", lambda: pdist(Z)),
        ("--metric Minkowski --param p=3", lambda: pdist(US, "minkowski", p=3)),
        ("--metric cityblock --weights Murder=2,Rape=0", lambda: pdist(US, "cityblock", w=[2, 1, 1, 0])),
        ("--metric cityblock --weights 1,2,3,4 --threads 1", lambda: pdist(US, "cityblock", w=[1, 2, 3, 4])),
        ("--metric seuclidean --param V=1,2,3,4", lambda: pdist(US, "seuclidean", V=[1, 2, 3, 4])),
        ("--scale log1p,zscore", lambda: pdist(zscore(np.log1p(US.to_numpy())))),
        ("--keep murder,Rape --id state", lambda: pdist(Z[:, 1:3])),
        ("--metric pearson --transpose", lambda: pdist(US.T, "correlation")),
        ("--metric cosine --transpose --keep Rape", lambda: pdist(US.T[:3], "cosine")),
    ],
)
def test_matrix_under_each_option(run, flags, expected):
    table = run(f"matrix usarrests.csv {flags}").table()
    np.testing.assert_allclose(table, squareform(expected()), rtol=1e-10)
    assert (
        list(table.index) == list(table.columns) == list(US.columns if "transpose" in flags else US.index)[: len(table)]
    )


def test_matrix_of_other_rows_and_of_similarities(run):
    US.iloc[:3, ::-1].assign(remark=["1", "2", "see"]).to_csv("new.csv", sep=";", decimal=",")
    np.testing.assert_allclose(
        run("matrix usarrests.csv -q new.csv --scale zscore").table(), cdist(Z[:3], Z), atol=1e-12
    )
    np.testing.assert_allclose(run("matrix usarrests.csv --transpose --metric pearson --similarity").table(), US.corr())


def test_naming_the_inferred_type_changes_nothing(run):
    text = "n,c,v\na,x,1\nb,X,1\nc,x,1\nd,y,2\ne,NA,2\nf,y,3\n"
    for flags in ("", "--types c=nominal"):
        assert run(f"matrix - --metric gower {flags}", 0, text).table().loc["a"].tolist() == [0, 0, 0, 0.75, 0.5, 1]


def test_types_gaps_and_undefined_pairs(run):
    text = "n,size,v\na,S,1\nb,L,3\nc,M,\nd,,2\n"
    assert "--undefined 1" in run("matrix - --types 'size=S<M<L'", 2, text).err
    table = run("matrix - --metric gower --types 'size=S<M<L' --undefined 9", 0, text).table()
    assert table.loc["c"].tolist() == [0.5, 0.5, 0, 9]
    assert list(run("matrix - --missing drop", 0, text).table().index) == ["a", "b"]


@pytest.mark.parametrize("name", ["d.csv", "d.tsv", "d.xlsx", "d.parquet", "d.npy", "d.zarr"])
@pytest.mark.parametrize("source", ["usarrests.csv", "bare.csv"])
def test_written_matrix_clusters_as_the_table_does(run, source, name):
    US.to_csv("bare.csv", index=False, header=False)
    run(f"matrix {source} --scale zscore -o {name}")
    expected = by_appearance(fcluster(linkage(Z, "complete"), 5, "maxclust"))
    assert (
        run(f"cluster {name} --precomputed --method complete -k 5").table().reset_index()["cluster"].tolist()
        == expected
    )


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        (",a,b,c\na,0,,\nb,0.25,0,\nc,0.5,0.75,0\n", ""),
        (",a,b,c\na\nb,0.25\nc,0.5,0.75\n", "--pad"),
        ("a;b;c\n-;0,25;0,5\n;-;0,75\n;;-\n", ""),
        ("7,3,5\n0,.25,.5\n.25,0,.75\n.5,.75,0\n", ""),
        ("1,.75,.5\n.75,1,.25\n.5,.25,1\n", "--similarity"),
    ],
)
def test_matrix_as_people_type_it(run, text, flags):
    assert squareform(run(f"matrix - --precomputed {flags}", 0, text).table()).tolist() == [0.25, 0.5, 0.75]


def test_nearest_and_within(run):
    distances = squareform(pdist(Z)) + np.diag(np.full(50, np.inf))
    assert run("nearest usarrests.csv -k 1 --scale zscore").table()["neighbour"].tolist() == list(
        US.index[distances.argmin(1)]
    )
    assert len(run("nearest usarrests.csv --within 1 --scale zscore").table()) == (pdist(Z) <= 1).sum()
    assert len(run("nearest -", 0, "a,b\n1,2\n3,5\n4,1\n").table()) == 6


def test_nearest_with_columns_that_only_one_file_has(run, tmp_path):
    (tmp_path / "old.csv").write_text("site,heat,a,b\nx,5,9,1\ny,25,1,9\n")
    new = "depth,b,a,c\n0.50,8,1,1\n10,0,5,0\n"
    result = run("nearest old.csv - -k 1 --metric manhattan --keep heat --id depth --absent 0", 0, new)
    rows = [line.split(",") for line in result.out.splitlines()[1:]]
    assert [[row[at] for at in (0, 2, 3, -1)] for row in rows] == [["0.50", "y", "2", "25"], ["10", "x", "5", "5"]]


def test_assign_gives_a_row_its_fitted_cluster_alone_or_in_company(run):
    fitted = run("cluster penguins.csv --keep species --keep year -k 3 --save m.distal").table()["cluster"]
    header, *rows = rows_of("penguins")
    save_xlsx("new.xlsx", data=[[name.upper() for name in header], *rows[100:300:20]])
    assert run("assign m.distal new.xlsx").table()["cluster"].to_dict() == fitted.iloc[100:300:20].to_dict()
    one = run("assign m.distal -", 0, f"{','.join(header)}\n{','.join(rows[8])}\n").table()
    assert one["cluster"].to_dict() == {9: fitted[9]}


def test_cluster_writes_its_other_files(run, tmp_path):
    line = "cluster usarrests.csv -k 2 --report r.html --export t.nwk --export t.cdt --profile p.csv -o l.npy"
    assert run(line).out == ""
    assert f"distal {line}" in (tmp_path / "r.html").read_text("utf-8")
    assert (tmp_path / "t.nwk").read_text().count(",") == 49
    assert (tmp_path / "t.gtr").exists()
    np.testing.assert_allclose(pd.read_csv("p.csv")[US.columns], US.groupby(np.load("l.npy")).mean())


def test_standardize_pick_and_pcoa(run):
    np.testing.assert_allclose(run("standardize usarrests.csv").table(), Z)
    assert run("standardize usarrests.csv --scale range --keep Rape").table().max().tolist() == [1, 1, 1, 46]
    picked = US.index.get_indexer(run("pick usarrests.csv -n 3 --scale zscore").table().index)
    assert picked[2] == cdist(Z[picked[:2]], Z).min(0).argmax()
    np.testing.assert_allclose(pdist(run("pcoa usarrests.csv -k 4 --scale zscore").table()), pdist(Z))


def test_inspect_compare_and_metrics(run):
    result = run("inspect usarrests.csv --metric euclidean")
    np.testing.assert_allclose(result.table()["share"], US.var() / US.var().sum())
    assert "warning: Column 'Assault' supplies 9" in result.err
    assert "triangle inequality holds" in result.err
    assert (
        len(run("compare usarrests.csv --metric euclidean,manhattan --scale zscore --scale log1p+range").table()) == 4
    )
    assert run("compare penguins.csv --target species --keep year --metric gower").table()["agreement"].max() > 0.9
    assert list(run("metrics").table().index) == list(distal.measures().index)
    assert "a / (a + b + c)" in run("metrics Tanimoto", terminal=True).out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("cluster absent.csv", "no such file"),
        ("cluster .", "cannot read"),
        ("cluster usarrests.csv -k many", "-k 2..8"),
        ("cluster usarrests.csv -k 99", "99"),
        ("cluster usarrests.csv --metric euclidian", "Did you mean 'euclidean'"),
        ("cluster usarrests.csv --metric cosine --metric pearson", "distal compare"),
        ("cluster usarrests.csv --metric minkowski --param p=-1", "--param p=-1"),
        ("cluster usarrests.csv --param p", "p=3"),
        ("cluster usarrests.csv --param keep=x", "not an option of a measure"),
        ("cluster usarrests.csv --weights Murder=x", "not a number"),
        ("cluster usarrests.csv --min-overlap 0", "--min-overlap 0"),
        ("cluster usarrests.csv --keep Murdr", "Did you mean 'Murder'"),
        ("cluster usarrests.csv --precomputed --scale zscore", "--scale does not apply"),
        ("cluster usarrests.csv --similarity", "--precomputed"),
        ("cluster penguins.csv --metric euclidean", "--keep species --keep island"),
        ("cluster penguins.csv --transpose", "--keep species"),
        ("cluster usarrests.csv -o out.doc", "End its name in"),
        ("cluster usarrests.csv -o ./usarrests.csv", "never writes over"),
        ("cluster usarrests.csv --save usarrests.csv", "never writes over"),
        ("cluster usarrests.csv -o a.csv --profile a.csv", "two outputs"),
        ("cluster usarrests.csv -o a.csv --report absent/r.html", "no folder"),
        ("cluster usarrests.csv --method kmeans --export t.nwk --save m", "tree"),
        ("matrix usarrests.csv penguins.csv -o penguins.csv", "never writes over"),
        ("matrix - -", "only once"),
        ("nearest usarrests.csv -k 2 --within 1", "one of them"),
        ("assign usarrests.csv usarrests.csv", "usarrests.csv"),
        ("cluster", "required: FILE"),
        ("clutser usarrests.csv", "the nearest is cluster"),
        ("usarrests.csv", "distal cluster usarrests.csv"),
        ("cluster usarrests.csv --metrc cosine", "the nearest is --metric"),
        ("cluster usarrests.csv --cutoff far", "--cutoff"),
        ("completion dos", "bash"),
        ("metrics nonesuch", "unknown"),
    ],
)
def test_bad_input_is_one_message_and_changes_nothing(run, tmp_path, line, message):
    result = run(line, 2)
    assert message in result.err
    assert result.out == ""
    assert len(result.err.splitlines()) == 1
    assert sorted(os.listdir()) == ["penguins.csv", "usarrests.csv"]
    assert all((tmp_path / name).read_bytes() == (EXAMPLES / name).read_bytes() for name in os.listdir())


def test_input_under_another_name_is_not_overwritten(run):
    os.link("usarrests.csv", "same.csv")
    assert "never writes over" in run("cluster usarrests.csv -o same.csv", 2).err


def test_terminal_gets_a_preview_that_fits_and_a_summary(run):
    result = run("cluster penguins.csv -k 3", terminal=True)
    lines = result.out.splitlines()
    assert lines[0].endswith("cluster")
    assert "324 more rows" in lines[21]
    assert max(map(len, [*lines, *result.err.splitlines()])) <= 100
    assert "3 clusters of 344 rows by 8 columns, by refined_ward" in result.err


@pytest.mark.parametrize("line", ["cluster - -k 2", "matrix -", "inspect -", "nearest -", "matrix - --metric jaccard"])
def test_labels_cannot_steer_the_terminal(run, line):
    text = "n\x1b[2J,a\x9b,b\n\x1b]0;x\x07,1,2\n[bold]B[/],2,9\nC\u202e,7,4\n"
    result = run(line, 2 if "jaccard" in line else 0, text, terminal=True)
    assert not set(result.out + result.err) & set("\x1b\x07\x9b\u202e")
    assert "[bold]B[/]" in result.out or line.startswith("inspect") or "jaccard" in line


@pytest.mark.parametrize("command", [command.__name__ for command in commands.ALL])
def test_help_has_an_example(run, command):
    assert f"  distal {command}" in run(f"{command} --help").out
    assert command in run("--help").out


def test_version(run):
    assert run("--version").out == f"distal {distal.__version__}\n"


def test_every_option_of_fit_has_a_flag_of_its_name():
    groups = (field.type for field in dataclasses.fields(options.Common))
    flags = {field.name for group in groups for field in dataclasses.fields(group)}
    keywords = {*inspect.signature(distal.fit).parameters, *NAMES, *READING_OPTIONS}
    assert keywords - flags <= {"data", "options", "new_columns", "client", "labels"}  # A file's labels are its --id.
