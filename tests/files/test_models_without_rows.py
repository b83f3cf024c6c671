"""A model saved with rows=False places new rows as the clustering does, and holds no more than its centres."""

import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from shapes import table

import distal
from distal import DistalError
from distal.files.model.archive import read_archive, write_archive

pytestmark = pytest.mark.filterwarnings("ignore::distal.DistalWarning")


def people(seed, n=90):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(table("blobs", n, seed=seed), columns=["x", "y", "z"]).mask(rng.random((n, 3)) < [0.1, 0, 0])
    more = {"colour": rng.choice(["red", "blue", "green"], n), "flat": 1.0, "secret": "confidential"}
    return frame.assign(name=[f"patient {row}" for row in range(n)], **more)


def numbers(seed):
    return table("blobs", 90, 4, seed) ** 2


def words(seed):
    return ["".join(letters) for letters in np.random.default_rng(seed).choice(list("abc"), (60, 7))]


FRAME = {"id": "name", "keep": "secret"}
CASES = {
    "default": (people, FRAME, {"k": 3}),
    "gower": (people, {"metric": "gower", **FRAME}, {"method": "kmedoids", "k": 3}),
    "weighted means": (numbers, {"metric": "euclidean", "weights": [1, 2, 3, 4]}, {"method": "kmeans", "k": 4}),
    "learned means": (numbers, {"metric": "mahalanobis"}, {"method": "kmeans", "k": 1}),
    "sparse means": (lambda seed: sparse.csr_array(numbers(seed)), {"metric": "cosine"}, {"method": "kmeans", "k": 3}),
    "cutoffs": (numbers, {"metric": "braycurtis"}, {"method": "butina", "cutoff": [0.1, 0.4], "min_size": 2}),
    "text": (words, {"metric": "levenshtein"}, {"method": "kcenter", "k": 4}),
}


@pytest.mark.parametrize("case", CASES)
def test_new_rows_are_placed_as_by_the_whole_clustering(case, tmp_path):
    make, fitting, request = CASES[case]
    result = distal.fit(make(0), **fitting).cluster(**request)
    result.save(tmp_path / "model", rows=False)
    model = distal.load(tmp_path / "model")
    assert (model.k, model.sizes.tolist(), model.verdict) == (result.k, result.sizes.tolist(), result.verdict)
    for new in (make(0), make(1), *([people(0).assign(flat=1e6)] if make is people else [])):
        pd.testing.assert_frame_equal(model.assign(new), result.assign(new), rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("method", ["kmeans", "kmedoids"])
def test_the_file_has_no_label_no_kept_value_and_no_row_but_a_medoid(method, tmp_path):
    frame = people(0).dropna()
    result = distal.fit(frame.drop(columns="colour"), "euclidean", weights={"x": 2}, **FRAME).cluster(method, k=3)
    result.save(tmp_path / "model", rows=False)
    with zipfile.ZipFile(tmp_path / "model") as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert b"patient" not in content
    assert b"confidential" not in content
    held = [row for row, x in enumerate(frame["x"].to_numpy()) if x.tobytes() in content]
    assert held == (sorted(result.medoids) if method == "kmedoids" else [])
    with pytest.raises(AttributeError, match=r"labels needs the fitted rows.*rows=False"):
        _ = distal.load(tmp_path / "model").labels


def test_a_clustering_that_needs_its_rows_is_refused_and_nothing_is_written(tmp_path):
    space = distal.fit(numbers(0), "euclidean")
    for result in (space.cluster("average", k=3), space.cluster("dbscan", cutoff=50)):
        with pytest.raises(DistalError, match="saves only the centres, but these clusters"):
            result.save(tmp_path / "model", rows=False)
    with pytest.raises(DistalError, match="a precomputed matrix has no measure"):
        distal.precomputed(space.condensed()).cluster("kmedoids", k=2).save(tmp_path / "model", rows=False)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("part", ["sizes", "medoids", "labels"])
def test_parts_that_disagree_are_damage(part, tmp_path):
    distal.fit(numbers(0), "euclidean").cluster("kmedoids", k=3).save(tmp_path / "model", rows=False)
    document = read_archive(tmp_path / "model")
    document["clustering"][part] = document["clustering"][part][:-1]
    write_archive(tmp_path / "model", document)
    with pytest.raises(DistalError, match="is damaged"):
        distal.load(tmp_path / "model")


def test_the_commands_save_and_use_such_a_model(tmp_path, monkeypatch):
    from distal.cli.app import main

    monkeypatch.chdir(tmp_path)
    people(0).to_csv("people.csv", index=False)
    fitting = "cluster people.csv --keep secret -k 3 --save model --no-rows -o fit.csv"
    for command in (fitting, "assign model people.csv -o new.csv"):
        with pytest.raises(SystemExit, match=r"^0$"):
            main(command.split())
    assert "centres" in read_archive("model")
    assert pd.read_csv("new.csv")["cluster"].equals(pd.read_csv("fit.csv")["cluster"])


def test_a_model_that_is_given_as_a_table_is_told_from_a_damaged_workbook(tmp_path):
    distal.fit([[0], [1], [5]], "euclidean").save(tmp_path / "rows.distal")
    with pytest.raises(distal.DistalError, match="it is a saved model, not a table"):
        distal.fit(tmp_path / "rows.distal")
