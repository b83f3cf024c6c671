"""Columns of text, from files and frames to searches, clusters and models: alone, and beside others under Gower."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from string_oracle import edits, normalized, strings

import distal
from distal.cli.app import main

pytestmark = pytest.mark.filterwarnings("ignore:Column 'name' supplies")

NAMES = ["Acme Inc.", "Acme Inc", "ACME", "Globex", "Globex Co", "Initech", "Initeck", "NA", "007", "a\0b", "a\0c", ""]
TYPES = {"name": "text", "street": "text", "rare": "asymmetric"}
WEIGHTS = {"name": 3, "age": 0.5, "street": 1, "city": 1, "rare": 2}


def records(n, seed=0):
    rng = np.random.default_rng(seed)
    columns = {"name": strings(n, 12, seed), "age": rng.uniform(20, 60, n), "street": strings(n, 70, seed + 1)}
    frame = pd.DataFrame(columns | {"city": rng.choice(["Ayr", "Ely"], n), "rare": rng.integers(0, 2, n)})
    return frame.mask((rng.random(frame.shape) < 0.15) & (frame.columns != "city"))


def gower(a, b, span, least=1):
    terms = {"name": normalized, "street": normalized, "age": lambda x, y: min(abs(x - y) / span, 1)}
    shared = [name for name in WEIGHTS if pd.notna(a[name]) and pd.notna(b[name])]
    compared = [name for name in shared if name != "rare" or a[name] or b[name]]
    total = sum(WEIGHTS[name] * terms.get(name, lambda x, y: x != y)(a[name], b[name]) for name in compared)
    return total / sum(map(WEIGHTS.get, compared)) if len(shared) >= least else np.nan


@pytest.mark.parametrize("options", [{}, {"min_overlap": 4, "undefined": np.nan}, {"factor": 2, "power": 0.5}])
def test_gower_takes_the_normalised_edit_distance_of_text(options):
    fitted, new = records(23), records(6, seed=5)
    space, span = distal.fit(fitted, types=TYPES, weights=WEIGHTS, **options), fitted.age.max() - fitted.age.min()
    ours, theirs = fitted.to_dict("records"), new.to_dict("records")
    wanted = np.array([[gower(a, b, span, options.get("min_overlap", 1)) for b in ours] for a in theirs + ours])
    wanted = options.get("factor", 1) * wanted ** options.get("power", 1)
    assert (space.measure.name, "triangle" in space.measure.axioms) == ("gower", False)
    assert_allclose(space.matrix(new), wanted[:6], rtol=1e-12)
    assert_allclose(space.condensed(), wanted[6:][np.triu_indices(23, 1)], rtol=1e-12)
    assert_array_equal(space.source.paired(*np.triu_indices(23, 1)), space.condensed())


def test_a_text_column_gets_its_share_and_is_never_scaled():
    frame = pd.DataFrame({"name": ["abcd", "abce"], "same": [5, 5], "flag": ["p", "q"]})
    for scale in (None, "zscore"):
        space = distal.fit(frame, types={"name": "text", "flag": "nominal"}, scale=scale)
        assert space.condensed() == pytest.approx([1.25 / 3])
        assert space.explain().tolist() == pytest.approx([0.2, 0, 0.8])


def test_a_column_that_only_new_rows_have_stands_beside_text():
    space = distal.fit({"name": ["abcd", "wxyz"], "n": [0, 2]}, types={"name": "text"}, absent=0)
    found = space.matrix({"name": ["abce"], "n": [1], "more": [0]})
    assert_allclose(found, [[0.75 / 3, 1.5 / 3]])


def test_searches_and_trees_follow_the_distances():
    texts = strings(70, 14)
    space, square = distal.fit(texts, "levenshtein"), np.array([[edits(a, b) for b in texts] for a in texts], float)
    others = square + np.diag([np.inf] * 70)
    assert_array_equal(space.nearest(k=3).indices, np.argsort(others, kind="stable")[:, :3])
    found = space.within(3)
    assert sorted(zip(found.rows, found.indices, strict=True)) == list(map(tuple, np.argwhere(np.triu(others <= 3, 1))))
    assert_array_equal(space.tree("single").linkage[:, 2], hierarchy.linkage(squareform(square), "single")[:, 2])


@pytest.mark.parametrize("options", [{"metric": "levenshtein", "normalize": True}, {"metric": "jaro_winkler"}, {}])
@pytest.mark.parametrize("method", ["average", "kmedoids"])
def test_a_saved_clustering_places_new_strings(options, method, tmp_path):
    frame = pd.DataFrame({"name": NAMES, "n": 1})
    result = distal.fit(frame, types={"name": "text"}, **options).cluster(method, k=5)
    result.save(tmp_path / "names.distal")
    loaded = distal.load(tmp_path / "names.distal")
    assert loaded.space.table["name"].tolist() == NAMES
    assert_array_equal(loaded.space.condensed(), result.space.condensed())
    placed = loaded.assign(pd.DataFrame({"name": ["Initek", "Globex Inc"], "n": 1}))
    assert placed["cluster"].tolist() == result.labels[[5, 3]].tolist()


def test_the_report_shows_the_strings_as_text(tmp_path):
    distal.fit([*NAMES[:7], "<b>$x^$"], "levenshtein").cluster("average", k=3).report(tmp_path / "names.html")
    page = (tmp_path / "names.html").read_text()
    assert "Globex Co" in page
    assert "<b>$x" not in page
    assert "no values to draw" not in page


def test_measures_of_strings_can_be_compared():
    frame = pd.DataFrame({"name": NAMES, "kind": list("aaabbccddddd")})
    for given in ({"metrics": ["levenshtein", "jaro_winkler"]}, {"types": {"name": "text"}}):
        assert {"levenshtein", "jaro_winkler"} <= set(distal.compare(frame, target="kind", k=3, **given).table.index)


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("code\n007\n7\n1e3\n1.50\n", ["007", "7", "1e3", "1.50"]),
        ("name\nNA\nnull\n-\nTotal\nMean\n", ["NA", "null", "-", "Total", "Mean"]),
        ("name\nAnn Lee\nBo Chan\nAnne Lee\n", ["Ann Lee", "Bo Chan", "Anne Lee"]),
        ("full name\nAnn Lee\nBo Chan\n", ["Ann Lee", "Bo Chan"]),
        ("day\n2020-01-02\n2020-1-2\n", ["2020-01-02", "2020-1-2"]),
        (",name\n0,Ann Lee\n1,Bo\n", ["Ann Lee", "Bo"]),
        ("name,spend\nAcme Inc.,3\nacme inc.,4\n", ["Acme Inc.", "acme inc."]),
        ("order_id;name;city\nA1;Ann Lee;Ayr\nA2;Bo;Ayr\nA3;Cy;Ayr\n", ["Ann Lee", "Bo", "Cy"]),
    ],
)
def test_a_files_strings_are_measured_as_typed(text, wanted, tmp_path):
    (path := tmp_path / "list.csv").write_text(text)
    space = distal.fit(path, "levenshtein")
    assert space.table[space.columns[0]].tolist() == wanted
    assert_array_equal(space.matrix(path), [[edits(a, b) for b in wanted] for a in wanted])


def test_the_command_matches_two_lists_and_shows_the_names(tmp_path):
    ours, theirs, out = (tmp_path / name for name in ("ours.csv", "theirs.csv", "out.csv"))
    ours.write_text("name\nAcme Inc.\nInitech Ltd\nGlobex Co\n")
    theirs.write_text("id,company\n7,Initeck Ltd\n8,Hooli\n9,Acme Inc\n")
    options = ["--metric", "levenshtein", "--param", "normalize=true", "--within", "0.2", "-o", str(out)]
    with pytest.raises(SystemExit, match="0"):
        main(["nearest", str(ours), str(theirs), *options])
    found = pd.read_csv(out)[["row", "row_name", "neighbour"]]
    assert found.to_numpy().tolist() == [[7, "Initeck Ltd", "Initech Ltd"], [9, "Acme Inc", "Acme Inc."]]


def test_only_nulls_and_named_values_are_gaps():
    frame = pd.DataFrame({"name": ["ab", None, "", "?", "NA"]})
    assert distal.fit(frame, "levenshtein", na=["?"], missing="drop").table["name"].tolist() == ["ab", "", "NA"]


def test_one_long_string_is_held_once():
    space = distal.fit(["ab"] * 1000 + ["a" * 100_000], "levenshtein")
    assert space.values.nbytes < 500_000
    assert space.nearest(["b"], k=1001).distances[0, -2:].tolist() == [1, 100_000]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "levenshtein"}, "any of columns 'name', 'street' and 'city'"),
        ({"metric": "levenshtein", "types": {"name": "text"}, "scale": "zscore"}, "no use for scale"),
        ({"metric": "jaro_winkler", "types": {"name": "text"}, "weights": {"name": 2}}, "no use for weights"),
        ({"metric": "levenshtein", "types": {"name": "text", "age": "numeric"}}, "cannot measure column 'age'"),
        ({"metric": "hamming", "types": {"name": "text"}}, "hamming cannot measure the text in column 'name'"),
        ({"types": {"name": "text"}, "weights": "variance"}, "text has no variance"),
    ],
)
def test_what_has_no_meaning_for_text_is_refused(options, message):
    with pytest.raises(distal.DistalError, match=message):
        distal.fit(records(20), **options)
