"""distal reads back every table that it writes, with the same rows, columns and numbers."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import distal
from distal.cli.app import main
from distal.files.read.reading import read_table

FORMATS = ["csv", "tsv", "csv.gz", "xlsx", "parquet", "json"]
LABELS = {
    "words": ["Ash", "=Elm", "Fir, red", "NA", "Oak; old", "Yew", "Box", "Lime", "Pine", "Teak", "Mean", "Note"],
    "numbers": [str(7 * at % 13 + 100) for at in range(12)],
    "decimals": ["7.1", "7.10", *(f"{at}.5" for at in range(10))],
    "repeated": ["a", "b", "a", *"cdefghijk"],
    "dates": [f"2024-01-{at:02}" for at in range(1, 13)],
    "padded": [f"{at:03}" for at in range(12)],
    "none": None,
}
COMMANDS = {
    "cluster": ["-k", "2"],
    "nearest": ["-k", "2"],
    "pick": ["-n", "4"],
    **{command: [] for command in ("matrix", "pcoa", "standardize", "inspect", "compare")},
}


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main([*map(str, arguments), "-q"])
    assert stop.value.code == 0


@pytest.fixture(params=LABELS)
def labels(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 3)).round(3), columns=list("abc"))
    labels = LABELS[request.param]
    (frame.assign(id=labels) if labels else frame).to_csv("in.csv", index=False)
    return labels


def assert_read_back(name):
    """Compare each format with what pandas reads from the CSV file."""
    expected = pd.read_csv(f"{name}.csv", keep_default_na=False, na_values=[""], float_precision="round_trip")
    expected = expected.dropna(axis=1, how="all")
    numbers = [at for at, dtype in enumerate(expected.dtypes) if dtype.kind in "if"]
    for ending in FORMATS:
        frame = read_table(f"{name}.{ending}").frame.dropna(axis=1, how="all")
        assert frame.shape == expected.shape, ending
        assert list(frame.columns[1:]) == [name.lstrip("'") for name in expected.columns[1:]], ending
        assert_allclose(frame.iloc[:, numbers].astype(float), expected.iloc[:, numbers], rtol=1e-15, err_msg=ending)
        assert len(distal.fit(f"{name}.{ending}")) == len(expected)


@pytest.mark.parametrize("labels", ["words", "none"], indirect=True)
@pytest.mark.parametrize("command", COMMANDS)
def test_each_commands_table(labels, command):
    for ending in FORMATS:
        run(command, "in.csv", *COMMANDS[command], "-o", f"out.{ending}")
    assert_read_back("out")


@pytest.mark.parametrize("labels", ["words", "numbers"], indirect=True)
def test_a_profile_and_assigned_rows(labels):
    for ending in FORMATS:
        run("cluster", "in.csv", "-k", 3, "--save", "model", "--profile", f"profile.{ending}", "-o", "out.csv")
        run("assign", "model", "in.csv", "-o", f"new.{ending}")
    assert_read_back("profile")
    assert_read_back("new")


def test_the_list_of_measures(tmp_path):
    for ending in FORMATS:
        run("metrics", "-o", tmp_path / f"out.{ending}")
    assert_read_back(tmp_path / "out")


@pytest.mark.parametrize("ending", [*FORMATS, "npy", "zarr"])
def test_a_matrix_is_the_same_distances(labels, ending):
    run("matrix", "in.csv", "-o", path := f"d.{ending}")
    space, back = distal.fit("in.csv"), distal.precomputed(path)
    assert_allclose(back.condensed(), space.condensed(), rtol=1e-15)
    assert ending == "npy" or list(map(str, back.labels)) == list(map(str, space.labels))


@pytest.mark.parametrize("ending", [*FORMATS, "npy"])
def test_standardized_rows_are_the_same_rows(labels, ending):
    run("standardize", "in.csv", "-o", path := Path(f"z.{ending}"))
    space, back = distal.fit("in.csv"), distal.fit(path, "euclidean")
    assert_allclose(back.condensed(), space.condensed(), rtol=1e-12)
    assert ending == "npy" or list(back.labels) == list(space.labels)


@pytest.mark.parametrize(("label", "first"), [("gene", "w"), ("NAME", "w"), ("gene", "NAME")])
def test_a_cdt_gives_back_its_labels_and_distances(tmp_path, label, first):
    labels = pd.Index(["007", "=1+1", "NA", "g 4", "7.10"], name=label)
    frame = pd.DataFrame({first: [1, 2, 5, 0, 3], "=x": [2, None, 5, 1, 3], "y z": [3, 1, 1, 9, 3]}, labels)
    frame.to_csv(table := tmp_path / "t.csv")
    flags = ["--id", label, "--metric", "euclidean", "--method", "average", "-k", "2", "-q"]
    with pytest.raises(SystemExit, match="0"):
        main(["cluster", str(table), *flags, "--export", str(tmp_path / "t.cdt")])
    again = distal.fit(tmp_path / "t.cdt", "euclidean").matrix().loc[labels, labels]
    np.testing.assert_allclose(again, distal.fit(frame, "euclidean").matrix())
