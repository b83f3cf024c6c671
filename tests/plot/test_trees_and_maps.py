import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import PathCollection
from matplotlib.colors import to_hex
from numpy.testing import assert_allclose
from scipy import sparse

import distal
from distal.plot.colours import GAP, INK, KEPT, KEPT_RAMPS
from distal.plot.phylogram import _from_midpoint

TABLE = pd.DataFrame(np.random.default_rng(0).gamma(2, size=(9, 12))).add_prefix("x").assign(soil=list("aab") * 3)


@pytest.fixture(scope="module")
def space():
    return distal.fit(TABLE, "euclidean", keep="soil", threads=1)


def coloured_points(ax):
    """Return each point's colour, by its place."""
    layers = (layer for layer in ax.collections if isinstance(layer, PathCollection))
    return {
        tuple(point.round(6)): to_hex(colour)
        for layer in layers
        for point, colour in zip(
            layer.get_offsets().data,
            np.broadcast_to(layer.get_facecolors(), (len(layer.get_offsets()), 4)),
            strict=True,
        )
    }


@pytest.mark.parametrize(("kind", "spelling"), [("pcoa", "color"), ("nmds", "colour"), ("tsne", "colour")])
def test_a_map_has_the_spaces_own_points_in_a_columns_colours(space, kind, spelling):
    if kind == "tsne":
        pytest.importorskip("openTSNE")
    options = {"restarts": 2} if kind == "nmds" else {}
    drawn = coloured_points(space.plot(kind, names=False, **{spelling: "soil"}, **options).axes[0])
    points = getattr(space, kind)(**options).points.round(6)
    assert [drawn[tuple(point)] for point in points] == [KEPT[soil == "b"] for soil in TABLE["soil"]]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_measured_column_colours_a_map_along_a_ramp(form):
    values = TABLE.iloc[:, :3].to_numpy()
    space = distal.fit(form(values), "euclidean")
    drawn, points = coloured_points(space.plot("pcoa", colour=1, names=False).axes[0]), space.pcoa().points.round(6)
    assert drawn[tuple(points[values[:, 1].argmin()])] == KEPT_RAMPS[0][0]
    assert drawn[tuple(points[values[:, 1].argmax()])] == KEPT_RAMPS[0][-1]


def test_a_log_axis_holds_every_merge_even_of_equal_rows():
    ax = distal.fit([[0], [0], [0.01], [1], [500]], "euclidean").plot("dendrogram", method="single", log=True).axes[0]
    heights, (top, floor) = np.concatenate(ax.collections[0].get_segments())[:, 0], ax.get_xlim()
    assert ax.get_xscale() == "log"
    assert_allclose(np.unique(heights), [floor, 0.01, 0.99, 499])
    assert 0 < floor < 0.01 < 499 < top


def test_support_is_written_at_its_own_merge(space):
    support = space.tree("average").support(20).assign(au=np.linspace(0.2, 0.9, 8), bp=np.linspace(0.1, 0.8, 8))
    ax = space.plot("dendrogram", method="average", support=support).axes[0]
    written = {text.get_text(): text.xy[0] for text in ax.texts if "/" in text.get_text()}
    assert written == {f"{20 + 10 * merge}/{10 + 10 * merge}": support["height"][merge] for merge in range(7)}
    with pytest.raises(distal.DistalError, match="not those of this single tree"):
        space.plot("dendrogram", method="single", support=support)


def test_rows_in_no_cluster_are_grey_and_are_not_drawn_as_a_group():
    rows = np.array([0, 1, 2.1, 10, 11, 12.1, 50, 50.5])[:, None]
    result = distal.fit(rows, "euclidean").cluster("average", cutoff=5, min_size=3)
    stems = result.plot("dendrogram").axes[0].collections[0]
    colours = [
        (start[0], to_hex(colour)) for (start, _), colour in zip(stems.get_segments(), stems.get_colors(), strict=True)
    ]
    assert [height for height, colour in colours if colour == GAP] == [0, 0]
    assert (0.5, INK) in colours
    assert result.plot("silhouette").axes[0].texts[0].get_text().endswith("6 rows; not the 2 in no cluster")


@pytest.mark.parametrize("seed", range(6))
def test_hanging_a_tree_from_its_midpoint_keeps_every_path(seed):
    tree = distal.fit(np.random.default_rng(seed).integers(0, 3, (3 + 2 * seed, 4)), "euclidean").nj()
    hung, n = _from_midpoint(tree), len(tree)

    def paths(parents, lengths):
        passes = np.zeros((n, len(parents)), bool)
        for leaf in range(n):
            node = leaf
            while node >= 0 and not passes[leaf, node]:
                passes[leaf, node], node = True, parents[node]
        return (passes[:, None] ^ passes) @ lengths

    expected = paths(tree.parents, np.maximum(tree.lengths, 0))
    assert_allclose(paths(hung.above, hung.depth - hung.depth[hung.above]), expected, atol=1e-12)
    assert hung.depth.max() == pytest.approx(expected.max() / 2)


def test_a_neighbour_joining_tree_has_each_leaf_at_its_depth_and_support_on_its_branch():
    tree = distal.precomputed([3, 7, 8, 6, 7, 3], labels=list("abcd")).nj()
    ax = tree.plot(support=pd.DataFrame({"bp": [0.87, np.nan]})).axes[0]
    tips = {place: depth for depth, place in (segment[-1] for segment in ax.collections[0].get_segments()[:4])}
    assert {label.get_text(): tips[label.get_position()[1]] for label in ax.get_yticklabels()} == {
        "a": 4,
        "b": 3,
        "c": 3,
        "d": 4,
    }
    assert [text.xy[0] for text in ax.texts if text.get_text() == "87"] == [2, 2]
