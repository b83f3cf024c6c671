import shlex
import warnings
from io import BytesIO
from itertools import combinations
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex, to_rgb
from numpy.testing import assert_allclose
from scipy.cluster.hierarchy import cophenet, linkage
from scipy.spatial.distance import pdist, squareform
from scipy.stats import rankdata, zscore

import distal
from distal.cli.app import main
from distal.plot.abbreviation import abbreviated
from distal.plot.arrangement import arrange_clusters, arrange_space
from distal.plot.colours import CLUSTERS, GAP, KEPT, along
from distal.plot.data_map import colour_scale, data_map

EXAMPLES = Path(__file__).parents[2] / "examples"
GENES = pd.read_csv(EXAMPLES / "genes.csv", index_col=0).iloc[:24, :12]
SAMPLES = pd.read_csv(EXAMPLES / "samples.csv", index_col=0)


def shown(space, **options):
    """Return the heat map's content, and its values in the table's own order."""
    content = data_map(arrange_space(space), **options)
    return content, content.values[np.argsort(content.rows)][:, np.argsort(content.columns)]


def texts(svg):
    return [element.text for element in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")]


@pytest.mark.parametrize(
    ("metric", "seen"),
    [
        ("pearson", lambda x: zscore(x, axis=1, ddof=1)),
        ("spearman", lambda x: zscore(rankdata(x, axis=1), axis=1, ddof=1)),
        ("cosine", lambda x: x / np.sqrt((x * x).mean(axis=1, keepdims=True))),
        ("hellinger", lambda x: np.sqrt(x / x.sum(axis=1, keepdims=True))),
        ("aitchison", lambda x: np.log(x) - np.log(x).mean(axis=1, keepdims=True)),
        ("seuclidean", lambda x: zscore(x, ddof=1)),
        ("manhattan", lambda x: x),
    ],
)
def test_values_are_shown_as_the_measure_sees_them(metric, seen):
    assert_allclose(shown(distal.fit(GENES, metric))[1], seen(GENES.to_numpy()), atol=1e-12)


def test_a_row_with_gaps_is_scaled_on_what_it_has_and_a_column_of_no_weight_is_left_out():
    table = GENES.mask(np.random.default_rng(0).random(GENES.shape) < 0.1)
    values = shown(distal.fit(table, "pearson", weights=[0] + [1] * 11), column_tree=True)[1]
    assert_allclose(values, zscore(table.iloc[:, 1:], axis=1, ddof=1, nan_policy="omit"), atol=1e-12)


def test_the_tree_of_the_columns_is_scipys_on_the_values_drawn():
    content, _ = shown(distal.fit(GENES, "pearson"), column_tree=True)
    assert_allclose(cophenet(content.column_linkage), cophenet(linkage(content.values.T, "average", "correlation")))
    assert content.names == list(GENES.columns[content.columns])


def test_each_cell_and_strip_stands_under_its_own_name():
    result = distal.fit(GENES, "pearson").cluster("average", k=3)
    options = {"column_metadata": SAMPLES, "strips": "tissue", "limits": (-2, 2), "optimal_ordering": True}
    ax = result.plot("data", column_tree=True, **options).axes[0]
    genes, samples = ([label.get_text() for label in labels] for labels in (ax.get_yticklabels(), ax.get_xticklabels()))
    cells, clusters, tissues = ax.images
    assert_allclose(cells.get_array(), zscore(GENES.loc[genes, samples], axis=1, ddof=1), atol=1e-12)
    assert cells.get_clim() == (-2, 2)
    labels = result.table["cluster"][genes]
    assert [to_hex(colour) for colour in clusters.get_array()[:, 0]] == [CLUSTERS[label] for label in labels]
    levels = pd.factorize(SAMPLES["tissue"][samples], sort=True)[0]
    assert [to_hex(colour) for colour in tissues.get_array()[0]] == [KEPT[level] for level in levels]


def test_each_cluster_of_a_partition_has_its_own_tree():
    result = distal.fit(GENES, "pearson").cluster("kmedoids", k=2)
    order = arrange_clusters(result)
    assert list(order.subtrees) == [0, result.sizes[0]]
    for first, tree in order.subtrees.items():
        rows = GENES.iloc[order.rows[first : first + len(tree) + 1]]
        assert_allclose(cophenet(tree), cophenet(linkage(rows, "average", "correlation")))
    stems = result.plot("data").axes[0].collections[2].get_segments()
    assert min(segment[0, 1] for segment in stems) == result.sizes[0] + 0.5


def test_no_two_strips_share_a_colour_and_none_has_a_clusters():
    table = GENES.assign(arm=["p", "q"] * 12, dose=np.linspace(0, 1, 24))
    content, _ = shown(distal.fit(table, "pearson", keep=["arm", "dose"]), column_metadata=EXAMPLES / "samples.csv")
    strips = {strip.name: set(strip.colours()) for strip in (*content.row_strips, *content.column_strips)}
    assert list(strips) == ["arm", "dose", "tissue", "treatment", "age"]
    assert not any(first & second for first, second in combinations(strips.values(), 2))
    apart = squareform(pdist([to_rgb(colour) for colour in (*KEPT, *CLUSTERS, GAP)]))
    assert apart[: len(KEPT), len(KEPT) :].min() > 0.12


def test_zero_stays_white_between_uneven_limits():
    scale = colour_scale(np.array([[-5.0, 2.0]]), (-1, 3))
    assert along(scale.ramp, np.array([0.25]))[0] > "#f0f0f0"
    assert (scale.below, scale.above) == (True, False)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"limits": (2, 1)}, "not a range"),
        ({"column_metadata": SAMPLES.drop("S03")}, "lacks column 'S03'"),
        ({"column_metadata": SAMPLES, "strips": ["tisue"]}, "Did you mean 'tissue'"),
        ({"mark": "G0001"}, "Did you mean 'G001'"),
        ({"cmap": "viridus"}, "Did you mean 'viridis'"),
        ({"stability": True}, "needs clusters"),
        ({"log": True}, "These do: 'dendrogram'"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(distal.DistalError, match=message):
        distal.fit(GENES, "pearson").plot("data", **options)


def test_labels_that_differ_are_never_cut_to_the_same_stub():
    rng = np.random.default_rng(0)
    for _ in range(200):
        letters = np.where(rng.random((12, 90)) < 0.02, rng.choice(["b", "…"], (12, 90)), "a")
        labels = ["".join(row[:length]) for row, length in zip(letters, rng.choice([9, 60, 61, 90], 12), strict=True)]
        stubs = abbreviated(labels, 24)
        assert len(set(stubs)) == len(set(labels)) == len(set(zip(labels, stubs, strict=True)))
    assert max(map(len, abbreviated(f"{'x' * 50} {number} {'y' * 50}" for number in range(150)))) <= 40


def test_an_svg_keeps_any_script_as_text_without_a_warning():
    labels = ["東京 😀", "<script>&", "\U0010fff0"]
    with warnings.catch_warnings(action="error"):
        distal.fit(GENES[:3].set_axis(labels), "pearson").plot("data").savefig(svg := BytesIO(), format="svg")
    assert set(labels) <= set(texts(svg.getvalue()))


def run(*arguments):
    with pytest.raises(SystemExit) as ended:
        main(["plot", *map(str, arguments)])
    return ended.value.code


def test_one_command_gives_the_heat_map_the_modules_and_their_stability(tmp_path):
    flags = shlex.split(
        "data --metric pearson --method average -k 4 --stability --column-tree --limits -2,2 --mark G007"
    )
    files = ["--column-metadata", EXAMPLES / "samples.csv", "-o", tmp_path / "g.svg", "--table", tmp_path / "g.csv"]
    assert run(EXAMPLES / "genes.csv", *flags, "--title", "", "--dpi", 50, *files) == 0
    words = texts((tmp_path / "g.svg").read_bytes())
    assert {"row z-score", "liver  (8)", "0  (60)  stability 1.00", "G007"} <= set(words)
    assert not {"G008", "The data, as measured"} & set(words)
    modules = pd.read_csv(tmp_path / "g.csv")
    assert sorted(modules["cluster"].value_counts()) == [40, 45, 60, 95]
    assert modules["stability"].min() > 0.95


@pytest.mark.parametrize(("name", "start"), [("f.pdf", b"%PDF"), ("f.PNG", b"\x89PNG")])
def test_the_ending_names_the_format(tmp_path, name, start):
    assert run(EXAMPLES / "usarrests.csv", "shares", "--dpi", 50, "-o", tmp_path / name) == 0
    assert (tmp_path / name).read_bytes().startswith(start)


def test_the_command_refuses_before_it_writes(tmp_path, capsys):
    (about := tmp_path / "about.csv").write_text("sample,tissue\n")
    for arguments, message in [
        (["data"], "needs a file"),
        (["data", "-o", tmp_path / "f.jpg"], "names no format"),
        (["pcoa", "--column-tree", "-o", tmp_path / "f.png"], "does not take --column-tree"),
        (["data", "--column-metadata", about, "--table", about, "-o", tmp_path / "f.png"], "is an input"),
    ]:
        assert run(EXAMPLES / "genes.csv", *arguments) == 2
        assert message in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [about]
