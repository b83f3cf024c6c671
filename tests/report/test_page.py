"""The page as text: what it says, and that its command and Python repeat each clustering that it offers."""

import html
import json
import re
import shlex
import zlib
from base64 import b64decode
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist

import distal
from distal.cli.app import main
from distal.report import limits, other_k

EXAMPLES = Path(__file__).parents[2] / "examples"
ROWS = np.random.default_rng(1).normal(size=(30, 4))
pytestmark = pytest.mark.filterwarnings("ignore::distal.DistalWarning")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(other_k, "_TREE_KS", 3)
    for name in ("STABILITY_TERMS", "OTHER_STABILITY_TERMS"):  # It is most of the work; the browser's tests read it.
        monkeypatch.setattr(limits, name, 0)


def unpacked(record):
    if "packed" not in record:
        return record
    dtype = np.dtype(record["packed"])
    planes = np.frombuffer(zlib.decompress(b64decode(record["bytes"])), np.uint8).reshape(dtype.itemsize, -1)
    return planes.T.copy().view(dtype).ravel().astype(float) / record.get("divisor", 1)


def read(path="r.html"):
    """Return the page's words, its data, and the command and the Python of each k."""
    page, data = re.search('(.*)<script id="data"[^>]*>(.*?)</script>', Path(path).read_text("utf-8"), re.S).groups()
    data, repeats = json.loads(data, object_hook=unpacked), {}
    for kind in ("command", "python"):
        texts = repeats[kind] = [
            html.unescape(text) for text in re.findall(f'<pre id="{kind}">(.*?)</pre>', page, re.S)
        ]
        texts[data["start"] + 1 : data["start"] + 1] = texts[:1]
        del texts[:1]
    return " ".join(html.unescape(page).split()), data, repeats


def report(clustering, **options):
    clustering.report("r.html", **options)
    return read()


def run(line):
    with pytest.raises(SystemExit, match="0"):
        main(shlex.split(line)[1:])


@pytest.mark.parametrize(
    ("flags", "ks"),
    [
        ("", range(2, 11)),
        ("--method kmeans -k2..4 --seed 3", range(2, 5)),
        ("--method average --cutoff=2 --min-size 2", range(2, 4)),
        ("--method single --cutoff 1.2 --cutoff 1.6", None),
    ],
)
def test_the_command_and_the_python_give_the_clusters_of_each_k(flags, ks):
    Path("it's.csv").write_text((EXAMPLES / "usarrests.csv").read_text())
    run(f"""distal cluster "it's.csv" {flags} -q -o out.csv --report r.html""")
    _, data, repeats = read()
    assert len(data["views"]) == 2 if ks is None else {*ks} <= {len(view["sizes"]) for view in data["views"]}
    every = list(zip(data["views"], repeats["command"], repeats["python"], strict=True))
    for view, command, python in (every[0], every[-1]):
        exec(python, again := {})
        assert_array_equal(again["clustering"].labels, view["columns"][0]["numbers"])
        run(command.replace("--report r.html", ""))
        assert_array_equal(pd.read_csv("out.csv").filter(like="cluster").iloc[:, 0], again["clustering"].labels)


def test_a_loaded_model_offers_the_same_k():
    result = distal.fit(ROWS, "manhattan").cluster(k=range(2, 5))
    result.save("model")
    views = [report(each)[1]["views"] for each in (result, distal.load("model"))]
    assert_array_equal(*([view["columns"][0]["numbers"] for view in each] for each in views))


def test_the_python_names_what_was_in_memory_and_spells_the_rest():
    frame = pd.DataFrame(ROWS, columns=list("abcd")).assign(w=np.arange(30) + 1)
    space = distal.fit(frame, "euclidean", keep="w", weights={"a": np.float64(2)}, dtype=np.float32)
    result = space.cluster(k=3, sample_weight="w")
    (python,) = report(result)[2]["python"]
    assert "# First set data to" in python
    exec(python, again := {"data": frame})
    assert_array_equal(again["clustering"].labels, result.labels)


@pytest.mark.parametrize(
    ("cluster", "figures"),
    [
        (lambda: distal.precomputed(distal.pdist(ROWS)).cluster("kmedoids", k=2), "map distances"),
        (lambda: distal.fit(sparse.csr_array(ROWS), "cosine").cluster(k=1), "map values distances shares"),
        (lambda: distal.fit(ROWS[:2, :1]).cluster(k=2), "map tree values distances"),
        (lambda: distal.fit(ROWS).cluster("dbscan", cutoff=1e-9), "map values distances shares"),
    ],
)
def test_each_kind_of_space_gets_the_figures_that_it_has(cluster, figures):
    words = report(cluster())[0]
    assert re.findall('<figure id="(.*?)"', words) == figures.split()
    assert "left out:" not in words
    assert not re.search(r"https?:|url\(|@import", Path("r.html").read_text("utf-8"))


def test_profiles_give_the_share_of_a_commonest_value_and_bear_any_kept_column():
    table = pd.DataFrame({"x": [0.0, 1, 2, 3, 20, 21], "kind": list("aaabbb"), "wait": pd.to_timedelta(range(6), "D")})
    words = report(distal.fit(table, keep=["kind", "wait"]).cluster("kmedoids", k=2))[0]
    assert "a <small>75%</small>" in words
    assert ">20.50<" in words


def test_a_wide_table_leads_with_the_columns_that_set_even_a_small_cluster_apart(monkeypatch):
    monkeypatch.setattr(limits, "HELD_COLUMNS", 8)
    monkeypatch.setattr(limits, "LISTED_COLUMNS", 4)
    rows = np.random.default_rng(0).normal(size=(60, 120))
    rows[:30, 100:110] += 9
    rows[:3, 119] += 40
    words, data, _ = report(distal.fit(pd.DataFrame(rows).add_prefix("c"), "manhattan").cluster("kmedoids", k=3))
    held = [int(column["name"][1:]) for column in data["columns"]]
    assert 119 in held[:3]
    assert len({*held[:3]} & {*range(100, 110)}) >= 1
    assert "lists 4 of the 8 columns" in words
    assert "no room for 112 more columns" in words
    assert "116 more are left out" in words


def test_a_wide_table_of_categories_leads_with_those_that_set_the_clusters_apart():
    cells = np.random.default_rng(0).choice(list("abc"), (40, 50))
    cells[:, 30:] = np.where(np.arange(40)[:, None] < 15, "a", "b")
    data = report(distal.fit(pd.DataFrame(cells).add_prefix("c"), "hamming").cluster("kmedoids", k=2))[1]
    assert {column["name"] for column in data["columns"][:20]} == {f"c{at}" for at in range(30, 50)}


def test_past_its_limits_a_page_samples_and_says_so_but_has_every_label_and_cluster(monkeypatch):
    lower = {"HEAT_ROWS": 10, "DISTANCE_ROWS": 12, "ORDERED_ROWS": 9, "AXIS_ROWS": 11, "MAP_ROWS": 20, "DATA_BYTES": 0}
    for name, value in (lower | {"SILHOUETTE_TERMS": 8 * 15**2, "NEIGHBOUR_TERMS": 8 * 30 * 7}).items():
        monkeypatch.setattr(limits, name, value)
    result = distal.fit(ROWS, "manhattan").cluster("kmedoids", k=2)
    words, data, _ = report(result)
    for phrase in (
        "10 of the 30",
        "12 of the 30",
        "20 of the 30 rows, on the axes of 11",
        "sample of 15",
        "4 more col",
    ):
        assert phrase in words
    assert_array_equal(data["label"]["numbers"], range(30))
    assert_array_equal(data["views"][0]["columns"][0]["numbers"], result.labels)
    assert_array_equal(np.sort(data["order"]), range(30))
    found = data["neighbours"]["rows"].reshape(30, 5)
    asked = found[:, 0] >= 0
    assert asked.sum() == 7
    assert_array_equal(found[asked], cdist(ROWS, ROWS, "cityblock").argsort()[asked, 1:6])


def test_a_page_for_many_rows_of_20_columns_takes_under_250_bytes_for_each():
    """So 100,000 rows take under 25 MB. Random doubles are the worst case, and the figures' samples do not grow."""
    from distal.report.packing import as_json
    from distal.report.page_cells import column_record

    column = pd.Series(np.random.default_rng(0).normal(size=20_000))
    assert 20 * len(as_json(column_record("x", column))) / len(column) < 190


def test_the_report_is_not_written_over_the_columns_metadata_nor_in_a_missing_folder():
    result = distal.fit(pd.DataFrame(ROWS, columns=list("abcd")), "manhattan").cluster("kmedoids", k=2)
    Path("about.csv").write_text("name,kind\na,x\nb,x\nc,y\nd,y\n")
    with pytest.raises(distal.DistalError, match="is an input"):
        result.report("about.csv", column_metadata="about.csv")
    with pytest.raises(distal.DistalError, match="no folder"):
        result.report("absent/r.html")
    assert [path.name for path in Path().iterdir()] == ["about.csv"]
