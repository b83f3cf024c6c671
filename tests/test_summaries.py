"""What a result says first, and its profiles and crosstabs."""

import html
import warnings

import numpy as np
import pandas as pd
import pytest
from cloud_tables import blobs
from spreadsheets import EXAMPLES

import distal
from distal.cli.app import main
from distal.cluster.profile import crosstab, profile

pytestmark = pytest.mark.filterwarnings("ignore::distal.DistalWarning")
PENGUINS = pd.read_csv(EXAMPLES / "penguins.csv")
#: Groups in columns a and b, which the unit of column c drowns.
DROWNED = pd.DataFrame(blobs(np.random.default_rng(0), 90, 2), columns=["a", "b"]).assign(
    id=[f"r{row}" for row in range(90)], c=np.random.default_rng(1).normal(0, 1e4, 90)
)


@pytest.fixture(scope="module")
def penguins():
    return distal.fit(PENGUINS, keep=["species", "year"]).cluster(k=3)


def in_order(text, *parts):
    places = [text.index(part) for part in parts]
    return places == sorted(places)


def test_the_verdict_leads_and_cautions_come_before_notes_also_once_saved(tmp_path):
    result = distal.fit(DROWNED, "euclidean").cluster(k=3)
    assert "supplies" in result.space.notes[0]
    result.save(tmp_path / "m.distal")
    for one in (result, distal.load(tmp_path / "m.distal")):
        one.report(tmp_path / "r.html")
        assert repr(one).startswith(one.verdict_reason)
        for shown in (repr(one), one._repr_html_(), (tmp_path / "r.html").read_text()):
            assert in_order(html.unescape(shown), one.verdict_reason, "Warning", "'c' supplies", "identifies the rows")


@pytest.mark.parametrize("terminal", [True, False])
def test_the_command_gives_the_verdict_once_and_warnings_before_notes(terminal, tmp_path, monkeypatch, capsys):
    DROWNED[["id", "c"]].assign(d=DROWNED["c"].to_numpy()[::-1] / 1e4).to_csv(tmp_path / "t.csv", index=False)
    monkeypatch.setenv("COLUMNS", "300")
    monkeypatch.setattr("sys.stderr.isatty", lambda: terminal)
    with pytest.raises(SystemExit, match="0"):
        main(["cluster", str(tmp_path / "t.csv"), "--metric", "euclidean"])
    told = capsys.readouterr().err
    assert told.count("warning: Verdict: none") == told.count("Verdict") == 1
    assert told.rindex("warning: ") < told.index("note: ")
    assert not terminal or in_order(told, "Verdict", "clusters of 90 rows", "supplies")


def test_compare_gives_the_verdicts_that_its_choices_would_get_and_no_warning_of_them():
    cloud = np.random.default_rng(2).normal(size=(120, 1)) * [3, 2, 1] + np.random.default_rng(3).normal(size=(120, 3))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        found = distal.compare(cloud, ["euclidean", "manhattan"])
    assert (found.table["silhouette"] > found.table["shuffled"] + 0.05).all()
    assert found.table["verdict"].tolist() == ["none", "none"]
    assert any("no more than chance" in finding for finding in found.findings)
    assert distal.compare(DROWNED[["a", "b"]], ["euclidean"]).table["verdict"].tolist() == ["clear"]


def test_a_profile_has_each_categorys_share_after_its_name(penguins):
    found = penguins.profile()
    for name in ("species", "island", "sex"):
        counts = pd.crosstab(penguins.labels, PENGUINS[name])
        assert found.columns[found.columns.get_loc(name) + 1] == f"{name}_share"
        assert found[f"{name}_share"].tolist() == (counts.max(axis=1) / penguins.sizes).tolist()


def test_a_share_does_not_replace_a_column_of_the_users():
    found = profile(pd.DataFrame({"a": list("xxy"), "a_share": [1, 2, 6]}), {}, np.zeros(3, int))
    assert found.to_dict("list") == {"size": [3], "a": ["x"], "a_share_": [2 / 3], "a_share": [3]}


@pytest.mark.parametrize("name", ["species", "sex", "year"])
def test_a_crosstab_is_pandas_own(penguins, name):
    expected = pd.crosstab(pd.Series(penguins.labels, name="cluster"), PENGUINS[name])
    for column in (name, PENGUINS[name].astype("category")):
        pd.testing.assert_frame_equal(penguins.crosstab(column), expected, check_column_type=False)


def test_rows_in_no_cluster_are_in_no_profile_or_crosstab():
    table, labels = pd.DataFrame({"kind": list("aazbb"), "x": [1, 3, 99, 5, 7]}), np.array([0, 0, -1, 1, 1])
    assert crosstab(table["kind"], labels).to_dict("list") == {"a": [2, 0], "b": [0, 2]}
    assert profile(table, {}, labels)[["size", "x"]].to_dict("list") == {"size": [2, 2], "x": [2, 6]}


def test_a_crosstab_refuses_an_unknown_column_and_a_vast_table(penguins):
    with pytest.raises(distal.DistalError, match="Did you mean 'species'"):
        penguins.crosstab("specie")
    with pytest.raises(distal.DistalError, match="too large a table"):
        crosstab(pd.Series(np.arange(8000)), np.arange(8000))


@pytest.mark.filterwarnings("error::pandas.errors.PerformanceWarning")
def test_a_wide_table_is_profiled_and_assigned_without_a_warning_from_pandas(tmp_path):
    calls = np.repeat([["1"] * 120, ["2"] * 120], 3, axis=0).astype(object)
    calls[0, 0] = "LNF"
    pd.DataFrame(calls, pd.Index(list("abcdef"), name="FILE")).add_prefix("locus").to_csv(path := tmp_path / "a.csv")
    result = distal.fit(path).cluster("single", cutoff=7)
    assert result.profile().columns[:3].tolist() == ["size", "locus0", "locus0_share"]
    assert result.assign(path)["cluster"].tolist() == [0, 0, 0, 1, 1, 1]
