"""`distal test`, against the same tests in Python."""

import io
import shutil

import numpy as np
import pandas as pd
import pytest
from spreadsheets import EXAMPLES

import distal
from distal.cli.app import main

SOILS = "test soil_counts.csv --metadata soil_sites.csv --metric braycurtis"
SITES = pd.read_csv(EXAMPLES / "soil_sites.csv", index_col=0)
SPACE = distal.fit(EXAMPLES / "soil_counts.csv", "braycurtis", metadata=SITES)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    for name in ("soil_counts.csv", "soil_sites.csv"):
        shutil.copy(EXAMPLES / name, tmp_path)
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        with pytest.raises(SystemExit) as ending:
            main(line.split())
        out, err = capsys.readouterr()
        assert ending.value.code == status, err
        return pd.read_csv(io.StringIO(out), index_col=0) if out else None, err

    return run


def test_it_reports_the_dispersion_beside_permanova(run):
    table, said = run(f"{SOILS} --by moisture --by habitat --strata block")
    expected = SPACE.permanova(["moisture", "habitat"], strata="block")
    pd.testing.assert_frame_equal(table[expected.columns], expected)
    spread = SPACE.dispersion("habitat", strata="block")
    assert table.loc["habitat", ["dispersion_f", "dispersion_p"]].tolist() == pytest.approx([spread.f, spread.p])
    assert "Dispersion of 'habitat'" in said


def test_a_term_in_the_table_itself_is_not_measured(run):
    SPACE.table.drop(columns=["moisture", "grazed"]).to_csv("joined.csv")
    assert "--types block=nominal" in run("test joined.csv --by block --keep habitat", 2)[1]
    table, _ = run("test joined.csv --metric braycurtis --by habitat,block --types block=nominal --pairwise")
    expected = SPACE.permanova(["habitat", "block"], pairwise=True, types={"block": "nominal"})
    np.testing.assert_allclose(table["p_adjusted"], expected["p_adjusted"])


def test_a_files_gaps_and_spellings_are_read_as_in_any_table(run):
    expected = run(f"{SOILS} --by habitat")[0]
    SITES.assign(habitat=[SITES["habitat"].iloc[0].upper(), *SITES["habitat"].iloc[1:]]).to_csv("soil_sites.csv")
    pd.testing.assert_frame_equal(run(f"{SOILS} --by habitat")[0], expected)
    for column, cell, message in (("habitat", "NA", "a gap in row"), ("moisture", "dry", "is not a number")):
        SITES.assign(**{column: [cell, *SITES[column].iloc[1:]]}).to_csv("soil_sites.csv")
        said = run(f"{SOILS} --by {column}", 2)[1]
        assert message in said
        assert SITES.index[0] in said


def test_clusters_from_an_earlier_command_are_called_circular(run):
    run("cluster soil_counts.csv --metric braycurtis -k 2 -o found.csv")
    assert "circular" in run("test soil_counts.csv --metadata found.csv --by cluster --types cluster=nominal")[1]


def test_the_metadata_is_never_written_over(run):
    assert "is an input" in run(f"{SOILS} --by habitat -o soil_sites.csv", 2)[1]
