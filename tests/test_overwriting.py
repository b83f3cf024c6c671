"""No output replaces a file that was read, and none says in which folder that was."""

import os
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import distal
from distal.cli.app import main

TABLE = pd.DataFrame(np.random.default_rng(0).random((12, 3)), pd.Index(list("abcdefghijkl"), name="name"), list("xyz"))
OUTPUTS = {
    "write": (".npy", lambda result, path: result.space.write(path)),
    "save": (".csv", lambda result, path: result.save(path)),
    "save the fit": (".csv", lambda result, path: result.space.save(path)),
    "report": (".csv", lambda result, path: result.report(path)),
    "export": (".nwk", lambda result, path: result.export(path)),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "private").mkdir()
    monkeypatch.chdir(tmp_path / "private")
    return tmp_path / "private"


def refused():
    return pytest.raises(distal.DistalError, match="is an input")


@pytest.mark.parametrize(("ending", "write"), OUTPUTS.values(), ids=OUTPUTS)
def test_the_fitted_file_is_never_replaced_by_any_of_its_names(ending, write, folder):
    name = f"rows{ending}"
    np.save(name, TABLE) if ending == ".npy" else TABLE.to_csv(name)
    before, result = Path(name).read_bytes(), distal.fit(name).cluster(k=2)
    os.chdir("..")
    os.symlink(folder / name, f"soft{ending}")
    os.link(folder / name, f"hard{ending}")
    for path in (folder / name, f"private/../private/{name}", f"soft{ending}", f"hard{ending}"):
        with refused():
            write(result, path)
    with refused():
        write(result, (folder / name).rename(f"moved{ending}"))
    assert Path(f"moved{ending}").read_bytes() == before
    if ending != ".csv":
        write(result, name)  # In this folder the name is free.
        assert Path(name).read_bytes() != before


def test_the_file_of_new_rows_is_never_replaced():
    np.save("new.npy", TABLE)
    with refused():
        distal.fit(TABLE.to_numpy()).write("new.npy", "new.npy")
    np.testing.assert_array_equal(np.load("new.npy"), TABLE)


def test_a_file_beside_an_output_is_never_an_input():
    TABLE.to_csv("rows.gtr")
    with refused():
        distal.fit("rows.gtr").cluster(k=2).export("rows.cdt")
    distal.fit(TABLE).write("d.npy")
    space = distal.precomputed("d.npy")
    for attempt, path in ((space.write, "d.npy"), (space.write, "d.NPY"), (space.save, "d.labels.json")):
        with refused():
            attempt(path)
    with refused():
        distal.precomputed(np.load("d.npy", mmap_mode="r")).write("d.npy")
    assert list(distal.precomputed("d.npy").labels) == list(TABLE.index)


def test_a_store_that_was_read_is_never_changed():
    pytest.importorskip("zarr")
    distal.fit(TABLE).write("d.zarr")
    space = distal.precomputed("d.zarr")
    for attempt, path in ((space.write, "d.zarr/"), (space.save, "d.zarr/zarr.json"), (space.save, "d.zarr/c/0/0")):
        with refused():
            attempt(path)


def test_a_loaded_model_can_be_saved_over_but_replaced_by_nothing_else():
    distal.fit(TABLE).save("model")
    result = distal.load("model").cluster(k=2)
    with refused():
        result.report("model")
    result.save("model")
    assert distal.load("model").k == 2


def test_models_and_reports_name_the_file_but_not_its_folder(folder):
    TABLE.to_csv(folder / "rows.csv")
    distal.fit(folder / "rows.csv").cluster(k=2).report("python.html")
    outputs = [f"--report={folder}/command.html", "--save", f"{folder}/model", f"-o{folder}/out.csv"]
    with pytest.raises(SystemExit, match="0"):
        main(["cluster", f"{folder}/rows.csv", "-k", "2", *outputs])
    pages = [Path(name).read_text() for name in ("python.html", "command.html")]
    assert "distal cluster rows.csv -k 2 --report=command.html --save model -oout.csv" in pages[1]
    for text in (*pages, zipfile.ZipFile("model").read("model.json").decode()):
        assert "rows.csv" in text
        assert str(folder) not in text


def test_a_loaded_model_does_not_replace_its_fitted_file_in_another_folder():
    TABLE.to_csv("../rows.csv")
    before = Path("../rows.csv").read_bytes()
    distal.fit("../rows.csv").cluster(k=2).save("model")
    model = distal.load("model")
    for write in (model.save, model.report):
        with pytest.raises(distal.DistalError, match="is an input"):
            write("../rows.csv")
    assert Path("../rows.csv").read_bytes() == before
