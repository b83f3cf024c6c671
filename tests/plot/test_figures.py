import subprocess
import sys
import warnings
from io import BytesIO
from itertools import pairwise
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.cluster.hierarchy import dendrogram
from scipy.spatial.distance import pdist, squareform
from scipy.stats import zscore
from sklearn.metrics import silhouette_samples

import distal
from distal.plot.colours import CLUSTERS, GAP
from distal.plot.figures import KINDS

EXAMPLES = Path(__file__).parents[2] / "examples"
ARRESTS = pd.read_csv(EXAMPLES / "usarrests.csv", index_col=0)
#: t-SNE is slow, and is drawn as the other maps are.
QUICK_KINDS = [name for name in KINDS if name != "tsne"]
SPACE_KINDS = [name for name in QUICK_KINDS if not KINDS[name].needs_clusters]
AWKWARD = ["$5 or $6", r"$\frac{", "<b>&amp;", "_hidden", "'\"[]", "Ωμέγα", "100%"]


@pytest.fixture(scope="module")
def arrests():
    return distal.fit(ARRESTS, scale="zscore").cluster(k=range(3, 7))


def words(figure):
    return [text.get_text() for text in figure.findobj(Text) if text.get_visible()]


def names(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


@pytest.mark.parametrize("kind", ["heatmap", "dendrogram", "data", "silhouette"])
def test_all_fifty_names_are_legible_apart_and_inside_the_figure(arrests, kind):
    figure = arrests.plot(kind)
    figure.canvas.draw()
    labels = figure.axes[0].get_yticklabels()
    boxes = [label.get_window_extent() for label in labels]
    assert sorted(label.get_text() for label in labels) == sorted(ARRESTS.index)
    assert all(label.get_fontsize() >= 8 for label in labels)
    assert all(a.y0 - b.y0 >= 8 * figure.dpi / 72 for a, b in pairwise(sorted(boxes, key=lambda box: -box.y0)))
    assert all(figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max) for box in boxes)


def test_the_heat_map_holds_the_distances_in_the_order_of_its_names(arrests):
    ax = arrests.plot("heatmap").axes[0]
    assert names(ax) == list(ARRESTS.index[dendrogram(arrests.tree.linkage, no_plot=True)["leaves"]])
    assert_allclose(ax.images[0].get_array(), squareform(pdist(zscore(ARRESTS.loc[names(ax)]))), atol=1e-12)
    brightness = ax.images[0].cmap(np.linspace(0, 1, 20))[:, :3] @ [0.21, 0.72, 0.07]
    assert (np.diff(brightness) > 0).all(), "distances need a sequential palette"


def test_a_partitions_heat_map_keeps_each_cluster_together():
    clustering = distal.fit(ARRESTS, scale="zscore").cluster("kmedoids", k=4)
    assert clustering.table["cluster"][names(clustering.plot("heatmap").axes[0])].is_monotonic_increasing


def test_the_tree_has_scipys_corners_and_each_leaf_its_clusters_colour(arrests):
    ax = arrests.plot("dendrogram").axes[0]
    stems, reference = ax.collections[0], dendrogram(arrests.tree.linkage, no_plot=True)
    corners = {(round(y, 9), round(10 * x, 9)) for _, (y, x) in stems.get_segments()}
    links = zip(reference["icoord"], reference["dcoord"], strict=True)
    assert corners == {(round(ys[at], 9), round(xs[at], 9)) for xs, ys in links for at in (1, 2)}
    for ((height, place), _), colour in zip(stems.get_segments(), stems.get_colors(), strict=True):
        if height == 0:
            assert to_hex(colour) == CLUSTERS[arrests.table["cluster"][names(ax)[int(place)]]]


def test_the_data_heat_map_has_grey_gaps_and_a_legend_for_kept_columns():
    table = ARRESTS.assign(coast=["east", "west"] * 25, area=np.linspace(0, 1, 50))
    table.loc["Ohio", "Murder"] = np.nan
    figure = distal.fit(table, keep=["coast", "area"]).cluster("average", k=3).plot("data")
    image = figure.axes[0].images[0]
    assert np.argwhere(image.get_array().mask).tolist() == [[names(figure.axes[0]).index("Ohio"), 0]]
    assert to_hex(image.cmap.get_bad()) == GAP
    assert {"coast", "east  (25)", "west  (25)", "area", "gap"} <= set(words(figure))


def test_silhouette_bars_are_sklearns_widths(arrests):
    ax = arrests.plot("silhouette").axes[0]
    expected = pd.Series(silhouette_samples(zscore(ARRESTS), arrests.labels), ARRESTS.index)
    assert_allclose(np.concatenate([patch.get_data().values for patch in ax.patches]), expected[names(ax)])


def test_scores_and_shares_draw_the_results_numbers(arrests):
    assert_allclose(arrests.plot("scores").axes[0].lines[0].get_xydata(), arrests.scores.reset_index())
    assert_allclose([bar.get_width() for bar in arrests.plot("shares").axes[0].patches], 0.25)


def test_the_scatter_names_every_state_and_no_two_names_overlap(arrests):
    figure = arrests.plot("pcoa")
    figure.canvas.draw()
    boxes = [text.get_window_extent() for text in figure.axes[0].texts if text.get_text() in ARRESTS.index]
    assert len(boxes) == 50
    assert not any(box.padded(-1).overlaps(other) for at, box in enumerate(boxes) for other in boxes[:at])
    assert figure.axes[0].get_xlabel() == "PCo1 (62.0%)"


@pytest.mark.parametrize("kind", QUICK_KINDS)
def test_each_kind_draws_on_the_users_axes_and_leaves_the_figure_as_it_was(arrests, kind):
    figure = Figure(figsize=(9, 5))
    other, ax = figure.subplots(1, 2)
    assert arrests.plot(kind, ax=ax) is figure
    assert ax.has_data()
    assert not other.has_data()
    assert list(figure.get_size_inches()) == [9, 5]


@pytest.mark.parametrize("kind", SPACE_KINDS)
def test_awkward_labels_stay_text(kind):
    values = np.random.default_rng(0).normal(size=(7, 7)) + 1
    table = pd.DataFrame(values, AWKWARD, AWKWARD).assign(**{"$\\kept": AWKWARD})
    with warnings.catch_warnings(action="error"):
        figure = distal.fit(table, keep=["$\\kept"]).plot(kind)
        figure.savefig(BytesIO(), format="png")
    assert set(AWKWARD) <= set(words(figure))
    assert not any(text.get_parse_math() for text in figure.findobj(Text) if "$" in text.get_text())


def test_a_script_that_the_usual_font_lacks_is_set_in_another():
    fraktur = "\N{MATHEMATICAL FRAKTUR CAPITAL A}"  # in the STIX fonts that come with matplotlib
    with warnings.catch_warnings(action="error"):
        figure = distal.fit(pd.DataFrame(np.eye(3, 2) * 2, [fraktur, "b", "c"])).plot("dendrogram")
        figure.savefig(BytesIO(), format="png")
    assert fraktur in words(figure)


def test_characters_that_no_font_has_give_one_warning():
    table = pd.DataFrame(np.eye(4, 3) * [2, 3, 4], ["東京", "大阪\t府", "\U0010fff0", "\U0010fff1"])
    with warnings.catch_warnings(record=True, action="always") as caught:
        figure = distal.fit(table).plot("heatmap")
        figure.savefig(BytesIO(), format="png")
    assert [warning.category for warning in caught] == [distal.DistalWarning]
    assert {"東京", r"大阪\t府"} <= set(words(figure))


@pytest.mark.parametrize("kind", ["heatmap", "data"])
def test_a_large_table_is_drawn_from_a_sample_and_says_so(kind, monkeypatch):
    monkeypatch.setattr("distal.plot.figures._PRINTED_ROWS", 1000)
    figure = distal.fit(np.random.default_rng(0).normal(size=(1200, 3))).cluster("kmedoids", k=2).plot(kind)
    assert len(figure.axes[0].images[0].get_array()) == 1000
    assert any("a sample of 1,000 of the 1,200 rows" in text for text in words(figure))


@pytest.mark.parametrize("form", [sparse.csr_array, distal.Bits.from_dense])
def test_wide_data_shows_the_columns_that_vary(form, monkeypatch):
    monkeypatch.setattr("distal.plot.figures._PRINTED_COLUMNS", 400)
    bits = np.zeros((30, 1000), bool)
    bits[:, 900:] = np.random.default_rng(0).random((30, 100)) < 0.5
    shown = distal.fit(form(bits)).plot("data").axes[0].images[0].get_array()
    assert shown.shape == (30, 400)
    assert shown.sum() == bits.sum()


def test_many_small_clusters_are_shown_by_the_largest_alone():
    rows = np.concatenate([np.arange(10.0).repeat(2) + [0, 0.01] * 10, np.arange(20.0, 100)])[:, None]
    figure = distal.fit(rows, "euclidean").cluster("butina", cutoff=0.1).plot("heatmap")
    assert sorted(map(int, names(figure.axes[0]))) == list(range(20))
    assert "euclidean, 20 rows of the 10 largest clusters" in words(figure)


def test_nominal_columns_have_legends_and_are_not_on_the_scale():
    figure = distal.fit(EXAMPLES / "penguins.csv", keep=["species", "year"]).plot("data")
    assert figure.axes[0].images[0].get_array().shape == (344, 4)
    assert {"Biscoe  (168)", "female  (165)", "gap  (11)"} <= set(words(figure))


def test_past_ten_clusters_the_largest_have_colours_and_the_rest_are_counted():
    assert any(text.startswith("15 more") for text in words(distal.fit(ARRESTS).cluster(k=25).plot("silhouette")))


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda space: space.plot("dendogram"), "Did you mean 'dendrogram'"),
        (lambda space: space.plot("heatmap", camp="gray"), "Did you mean 'cmap'"),
        (lambda space: space.plot("silhouette"), "needs clusters"),
        (lambda space: space.cluster("kmeans", k=2).plot("dendrogram"), "no tree"),
        (lambda space: space.cluster(k=1).plot("silhouette"), "at least two clusters"),
        (lambda space: distal.precomputed(space.condensed()).plot("data"), "no data"),
    ],
)
def test_what_cannot_be_drawn_is_refused(draw, message):
    with pytest.raises(distal.DistalError, match=message):
        draw(distal.fit(ARRESTS))


def test_a_figure_shows_in_a_notebook_and_changes_no_setting(arrests):
    before = dict(matplotlib.rcParams.copy().find_all("^(?!backend)"))
    assert arrests.plot("scores")._repr_png_().startswith(b"\x89PNG")
    assert dict(matplotlib.rcParams.find_all("^(?!backend)")) == before


def test_displays_load_no_matplotlib_and_figures_no_pyplot():
    script = """
import sys, distal
clustering = distal.fit([[0, 1], [1, 3], [5, 5], [6, 7]]).cluster(k=2)
repr(clustering), clustering._repr_html_()
assert "matplotlib" not in sys.modules
clustering.plot()
assert "matplotlib.pyplot" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
