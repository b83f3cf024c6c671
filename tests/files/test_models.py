import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import pdist

import distal
from distal import DistalError

RNG = np.random.default_rng(0)
COUNTS = RNG.poisson(2, (30, 6)) + np.eye(30, 6)
FRAME = pd.DataFrame(COUNTS, columns=["$array", *"bcdef"], index=[f"r{row}" for row in range(30)])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.distal"


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (COUNTS.astype("f4"), {"weights": [1, 0, 2, 1, 1, 1]}),
        (COUNTS, {"metric": "mahalanobis"}),
        (COUNTS, {"metric": "minkowski", "p": np.inf, "scale": ["log1p", "robust"], "dtype": np.float32}),
        (FRAME, {"metric": "spearman", "undefined": np.nan, "min_overlap": 2, "power": 0.5, "threads": 1}),
        (FRAME, {"metric": "braycurtis", "scale": "proportion", "absent": 0, "weights": {"$array": 2}, "keep": "b"}),
        (FRAME.astype(pd.SparseDtype(float, 0)), {"metric": "cosine"}),
        (FRAME, {"types": {"b": "nominal", "c": "ordinal"}, "weights": "variance"}),
        (sparse.csc_matrix(COUNTS), {"metric": "cosine", "scale": "log1p"}),
        (distal.Bits.from_dense(COUNTS > 1), {}),
        ([RNG.bytes(16).hex() for _ in range(9)], {}),
    ],
)
def test_a_loaded_fit_gives_the_same_answers(data, options, path):
    space = distal.fit(data, **options)
    space.save(path)
    loaded = distal.load(path)
    assert_array_equal(loaded.condensed(), space.condensed(), strict=True)
    pd.testing.assert_frame_equal(loaded.matrix(data[:3]), space.matrix(data[:3]), check_exact=True)
    pd.testing.assert_frame_equal(loaded.table, space.table)
    assert (loaded.notes, loaded.types, loaded.kept) == (space.notes, space.types, space.kept)
    assert_array_equal(distal.fit(data, **loaded.choices).condensed(), space.condensed())


def test_labels_and_kept_columns_keep_their_types(path):
    kept = {
        "text": ["é\n", None, "$float"],
        "mixed": [1, "a", 2.5],
        "nullable": pd.array([2**60 + 1, None, 3]),
        "flag": pd.array([True, None, False]),
        "level": pd.Categorical(["b", None, "a"], ["b", "a"], ordered=True),
        "zoned": pd.date_range("2020-03-28", periods=3, tz="Europe/Paris"),
        "wait": pd.to_timedelta([1, None, 3], "s"),
    }
    index = pd.MultiIndex.from_arrays([["a", "a", "b"], [1, 2, 1]], names=["site", None])
    space = distal.fit(pd.DataFrame({"x": [1, 2, 4]} | kept, index), keep=list(kept))
    space.save(path)
    pd.testing.assert_frame_equal(distal.load(path).table, space.table)


def test_a_precomputed_matrix_is_saved(path):
    space = distal.precomputed(FRAME.T.corr(), similarity=True, power=2)
    space.save(path)
    pd.testing.assert_frame_equal(distal.load(path).matrix(), space.matrix())


@pytest.mark.parametrize("method", ["ward", "kmeans", "kmedoids", "kcenter", "butina"])
def test_a_loaded_clustering_assigns_as_before(method, path):
    result = distal.fit(FRAME).cluster(method, **({"cutoff": 3} if method == "butina" else {"k": range(2, 5)}))
    result.save(path)
    loaded = distal.load(path)
    assert_array_equal(loaded.labels, result.labels)
    pd.testing.assert_frame_equal(loaded.assign(FRAME + 1), result.assign(FRAME + 1))


def test_a_measure_of_ones_own_is_passed_again(path):
    bounded = distal.Measure("bounded", term=lambda x, y: abs(x - y) / (1 + abs(x - y)))
    space = distal.fit(COUNTS, bounded)
    space.save(path)
    assert_array_equal(distal.load(path, measure=bounded).condensed(), space.condensed())
    with pytest.raises(DistalError, match="your own measure 'bounded'"):
        distal.load(path)
    with pytest.raises(DistalError, match="'bounded', not 'euclidean'"):
        distal.load(path, "euclidean")


def measure(term, **parts):
    return distal.Measure("m", term=term, **parts)


def manhattan(u, v):
    return abs(u - v).sum()


@pytest.mark.parametrize(
    "other",
    [
        measure(lambda x, y: abs(x - y) ** 4),
        measure(lambda x, y: abs(x - y), combine="max"),
        measure(lambda x, y: abs(x - y), finish=lambda total: 1.000001 * total),
        measure(lambda x, y: abs(x - y), transform=abs),  # These two agree on all the fitted rows.
        measure(lambda x, y: distal.ops.minimum(abs(x - y), 1e6)),
    ],
)
def test_another_formula_of_the_same_name_is_refused(other, path):
    distal.fit(COUNTS, measure(lambda x, y: abs(x - y))).cluster(k=2).save(path)
    with pytest.raises(DistalError, match="computes other distances"):
        distal.load(path, other)
    respelled = measure(lambda a, b: distal.ops.maximum(a, b) - distal.ops.minimum(a, b))
    assert_allclose(distal.load(path, respelled).space.condensed(), pdist(COUNTS, "cityblock"))


def test_a_function_is_known_by_what_it_computes(path):
    rows = RNG.random((3000, 2))
    distal.fit(rows, lambda u, v: abs(u - v).sum()).save(path)
    assert len(distal.load(path, lambda a, b: sum(abs(p - q) for p, q in zip(a, b, strict=True)))) == 3000
    with pytest.raises(DistalError, match="computes other distances"):
        distal.load(path, lambda u, v: abs(u - v).sum() + (rows[1234, 0] in (u[0], v[0])))


def test_a_measure_of_ones_own_does_not_stand_in_for_a_built_in_one(path):
    distal.fit(COUNTS, "manhattan").save(path)
    with pytest.raises(DistalError, match="built-in manhattan"):
        distal.load(path, manhattan)


def test_a_model_without_a_witness_takes_any_measure_of_its_name(path):
    distal.fit(COUNTS, manhattan).save(path)
    rewritten(path, measure={"name": "manhattan", "own": True, "params": {}})
    assert_allclose(distal.load(path, manhattan).condensed(), pdist(COUNTS, "cityblock"))


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("role", ["id", "keep", "nominal", "index", "level", "unweighted"])
def test_no_model_or_report_names_rows_that_were_filtered_out(role, ordered, path):
    frame = pd.DataFrame({"x": range(40), "who": pd.Categorical([f"person{n}" for n in range(40)], ordered=ordered)})
    frame = {"index": frame.set_index("who"), "level": frame.set_index("who", append=True)}.get(role, frame)
    options = {"nominal": {"types": {"who": "nominal"}}, "unweighted": {"weights": {"who": 0}}}
    result = distal.fit(frame[:20], **options.get(role, {role: "who"} if role in ("id", "keep") else {})).cluster(k=2)
    result.save(path)
    assert b"person19" in (text := zipfile.ZipFile(path).read("model.json"))
    assert b"person39" not in text
    if role == "nominal":
        result.report(page := path.with_suffix(".html"))
        assert "person39" not in page.read_text()


def test_a_measured_ordinal_keeps_the_levels_that_are_its_scale(path):
    sizes = pd.DataFrame({"size": pd.Categorical(["S", "XL", "S", "M"], ["S", "M", "L", "XL"], ordered=True)})
    distal.fit(sizes[:3]).save(path)
    assert_allclose(distal.load(path).matrix(sizes[3:]), [[1 / 3, 2 / 3, 1 / 3]])


def test_a_function_is_loaded_with_its_keywords(path):
    def stretched(u, v, by):
        return by * abs(u - v).max()

    distal.fit(COUNTS, stretched, by=3).save(path)
    assert_allclose(distal.load(path, stretched).condensed(), 3 * pdist(COUNTS, "chebyshev"))


def test_a_file_of_format_version_1_still_opens():
    """The file was saved from four rows: x = 0, 1, 9, 10 and kind = a, a, b, b, with weights 3 and 1."""
    result = distal.load(Path(__file__).with_name("version1.distal"))
    assert result.labels.tolist() == [0, 0, 1, 1]
    assert result.table["note"].tolist() == ["p", "q", "r", "s"]
    x = np.log1p([0, 1, 9, 10]) / np.log(11)
    assert_allclose(result.space.condensed(), 0.75 * pdist(x[:, None]) + 0.25 * np.array([0, 1, 1, 1, 1, 0]))
    assigned = result.assign({"name": ["new"], "kind": ["c"], "x": [10]})
    assert assigned.loc["new", ["cluster", "distance"]].tolist() == [1, 0.25]


def test_a_file_of_format_version_2_still_opens():
    """The file was saved from x = 0, 1, 2, 9, 10, 11 under log1p, kind = a, a, b, b, b, b, and the default k = 2."""
    result = distal.load(Path(__file__).with_name("version2.distal"))
    assert (result.method, result.labels.tolist()) == ("refined_ward", [0, 0, 0, 1, 1, 1])
    assert result.table["note"].tolist() == list("pqrstu")
    x, kind = np.log1p([[0], [1], [2], [9], [10], [11]]), np.array([[0], [0], [1], [1], [1], [1]])
    assert_allclose(result.space.condensed(), np.hypot(pdist(x), pdist(kind)))
    assigned = result.assign({"name": ["new"], "kind": ["b"], "x": [20]})
    assert_allclose(assigned.loc["new", ["cluster", "distance"]].tolist(), [1, np.log(21) - x[3:].mean()])


def rewritten(path, **changes):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members["model.json"] = json.dumps(json.loads(members["model.json"]) | changes)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.unlink(), "cannot read"),
        (lambda path: path.write_text("a,b\n1,2\n"), "not a saved distal model"),
        (lambda path: path.write_bytes(b""), "not a saved distal model"),
        (lambda path: zipfile.ZipFile(path, "w").close(), "not a saved distal model"),
        (lambda path: rewritten(path, format="other"), "not a saved distal model"),
        (lambda path: rewritten(path, version=3), "version 3, from a newer distal"),
        (lambda path: rewritten(path, recipe={"width": 6}), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-200]), "damaged"),
    ],
)
def test_a_damaged_foreign_or_newer_file_is_a_clear_error(spoil, message, path):
    distal.fit(COUNTS).save(path)
    spoil(path)
    with pytest.raises(DistalError, match=message):
        distal.load(path)


def test_no_flipped_byte_changes_an_answer(path):
    space = distal.fit(COUNTS[:4])
    space.save(path)
    sound = path.read_bytes()
    for place in range(0, len(sound), 7):
        path.write_bytes(sound[:place] + bytes([sound[place] ^ 0x10]) + sound[place + 1 :])
        try:
            loaded = distal.load(path)
        except DistalError:
            continue
        assert_array_equal(loaded.condensed(), space.condensed())


def test_a_failed_save_leaves_the_earlier_file_whole(path, monkeypatch):
    distal.fit(COUNTS).save(path)
    earlier = path.read_bytes()

    def disk_full(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np.lib.format, "write_array", disk_full)
    with pytest.raises(DistalError, match="No space"):
        distal.fit(FRAME).save(path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [earlier]
