from io import StringIO

import numpy as np
import pandas as pd
import pytest
from Bio import Cluster, Phylo
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.hierarchy import cophenet, linkage
from scipy.spatial.distance import pdist, squareform

import distal

pytestmark = pytest.mark.filterwarnings("ignore::distal.DistalWarning")
LABELS = ["plain", "two words", "a(b):c,d;", "[note]", "$x^2$", "<b>&", "東京", "nan"]


@pytest.fixture
def table():
    values = np.random.default_rng(0).normal(size=(8, 6))
    return pd.DataFrame(values, pd.Index(LABELS, name="gene"), list("abcdef"))


def read_cdt(path):
    """Read with Biopython, whose reader knows the format but for the first column, which links rows to the tree."""
    lines = [line.split("\t") for line in path.read_text(encoding="utf-8").splitlines()]
    links = [line[0] for line in lines[2:]]
    lines[1][1] = lines[1][0]
    return Cluster.read(StringIO("\n".join("\t".join(line[1:]) for line in lines))), links


def similarities(path, links):
    """Return, for each pair of the CDT's rows, the similarity of the GTR's node at which they meet."""
    members, square = {link: [row] for row, link in enumerate(links)}, np.ones((len(links), len(links)))
    for node, left, right, similarity in map(str.split, path.read_text().splitlines()):
        square[np.ix_(members[left], members[right])] = float(similarity)
        members[node] = members.pop(left) + members.pop(right)
    assert list(members.values()) == [list(range(len(links)))], "the rows are not in the order of the tree's leaves"
    return square[np.triu_indices(len(links), 1)]


def test_biopython_reads_back_the_values_gaps_weights_and_labels(table, tmp_path):
    table.iloc[2, 5] = table.iloc[3, 0] = np.nan
    space = distal.fit(table.assign(phase=list("MSMSMSMS")), "pearson", keep=["phase"], weights={"b": 2})
    clustering = space.cluster("average", k=2)
    clustering.export(tmp_path / "genes.cdt")
    record, _ = read_cdt(tmp_path / "genes.cdt")
    ordered = table.iloc[clustering.tree.order]
    assert (record.uniqid, record.geneid, record.expid) == ("gene", list(ordered.index), list("abcdef"))
    assert_array_equal(np.where(record.mask, record.data, np.nan), ordered)
    assert list(record.eweight) == [1, 2, 1, 1, 1, 1]
    assert "plain | cluster 0 | phase M" in record.genename


@pytest.mark.parametrize("metric", ["correlation", "euclidean"])
def test_the_gtr_is_scipys_tree_as_similarities(table, tmp_path, metric):
    distal.fit(table, metric).cluster("average", k=2).export(tmp_path / "genes.cdt")
    record, links = read_cdt(tmp_path / "genes.cdt")
    heights = cophenet(linkage(table.loc[record.geneid], "average", metric))
    unit = 1 if metric == "correlation" else heights.max()
    assert_allclose(similarities(tmp_path / "genes.gtr", links), 1 - heights / unit, atol=1e-12)


def test_biopython_reads_back_the_newick_tree(table, tmp_path):
    distal.fit(table, "euclidean").cluster("complete", k=2).export(tmp_path / "genes.nwk")
    tree = Phylo.read(StringIO((tmp_path / "genes.nwk").read_text(encoding="utf-8")), "newick")
    leaves = {leaf.name: leaf for leaf in tree.get_terminals()}
    paths = [[tree.distance(leaves[first], leaves[second]) for second in LABELS] for first in LABELS]
    assert_allclose(paths, squareform(cophenet(linkage(pdist(table), "complete"))), atol=1e-12)


def test_tabs_and_line_ends_in_labels_shift_no_cell(table, tmp_path):
    table = table.rename(index={"plain": "a\tb\nc"}, columns={"a": "x\ty"})
    distal.fit(table).cluster(k=2).export(tmp_path / "genes.cdt")
    record, _ = read_cdt(tmp_path / "genes.cdt")
    assert record.data.shape == (8, 6)
    assert r"a\tb\nc" in record.geneid


def test_a_partition_is_a_cdt_without_a_tree(tmp_path):
    clustering = distal.fit(distal.Bits.from_hex(["f0", "0f", "f1", "1f"])).cluster("kmedoids", k=2)
    clustering.export(tmp_path / "bits.cdt")
    record = Cluster.read(StringIO((tmp_path / "bits.cdt").read_text()))
    assert record.geneid == ["0", "2", "1", "3"]
    assert list(record.data[0]) == [1, 1, 1, 1, 0, 0, 0, 0]
    assert [file.name for file in tmp_path.iterdir()] == ["bits.cdt"]


@pytest.mark.parametrize(
    ("method", "name", "message"),
    [("kmedoids", "t.nwk", "no tree"), ("average", "t.png", "ending"), ("average", "t.cdt", "precomputed")],
)
def test_what_cannot_be_exported_is_refused(tmp_path, method, name, message):
    with pytest.raises(distal.DistalError, match=message):
        distal.precomputed([1.0, 2, 3]).cluster(method, k=2).export(tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_a_gtr_that_cannot_be_written_leaves_the_old_cdt(table, tmp_path):
    (tmp_path / "genes.cdt").write_text("old")
    (tmp_path / "genes.gtr").mkdir()
    with pytest.raises(distal.DistalError, match=r"genes\.gtr"):
        distal.fit(table).cluster(k=2).export(tmp_path / "genes.cdt")
    assert (tmp_path / "genes.cdt").read_text() == "old"


def test_no_cell_of_a_cdt_is_a_formula(tmp_path):
    index = pd.Index(["=1+1", "@SUM(A1)", '"=2+2"', "-4.5"], name="+id")
    frame = pd.DataFrame({"=x": [0.0, -1, 5, 9]}, index)
    distal.fit(frame, "euclidean").cluster("single", k=2).export(tmp_path / "t.cdt")
    head, _, *lines = (line.split("\t") for line in (tmp_path / "t.cdt").read_text().splitlines())
    assert head == ["GID", "'+id", "NAME", "GWEIGHT", "'=x"]
    assert {line[1] for line in lines} == {"'=1+1", "'@SUM(A1)", '\'"=2+2"', "-4.5"}
    assert all(line[2].startswith("'") for line in lines)


@pytest.mark.parametrize(("method", "left"), [("kmedoids", ["g.cdt"]), ("average", ["g.cdt", "g.gtr"])])
def test_the_trees_of_an_earlier_cdt_do_not_stay_beside_a_new_one(table, tmp_path, method, left):
    for name in ("g.cdt", "g.gtr", "g.atr"):
        (tmp_path / name).write_text("old")
    distal.fit(table).cluster(method, k=2).export(tmp_path / "g.cdt")
    assert sorted(file.name for file in tmp_path.iterdir() if file.read_bytes() != b"old") == left
    assert len(list(tmp_path.iterdir())) == len(left)


def test_an_export_removes_no_file_that_was_fitted(table, tmp_path):
    table.to_csv(tmp_path / "g.gtr")
    with pytest.raises(distal.DistalError, match="is an input"):
        distal.fit(tmp_path / "g.gtr").cluster("kmedoids", k=2).export(tmp_path / "g.cdt")
    assert [file.name for file in tmp_path.iterdir()] == ["g.gtr"]
