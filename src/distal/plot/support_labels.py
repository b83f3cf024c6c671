"""The support for a tree's branches, marked where they join."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.lines import Line2D
from matplotlib.transforms import Bbox

from distal.engine.source import Floats
from distal.errors import DistalError, option
from distal.plot.colours import MUTED
from distal.plot.lettering import MAX_TICKS, SIZE, tag
from distal.plot.margin import Margin

#: The support from which a branch is usually taken to be real (Suzuki and Shimodaira, 2006; Hillis and Bull, 1993).
_WELL_SUPPORTED = {"au": 0.95, "bp": 0.70}
_SUPPORTED_COLOUR = "#b2182b"
#: The most branches for which room is sought to write a number.
_MAX_LABELS = 300


def support_shares(tree: Any, merges: int, columns: tuple[str, ...], support: Any, seed: int) -> Floats | None:
    """Return these columns for each merge, from the frame that was given or from so many resamples."""
    if support is None or support is False:
        return None
    if not isinstance(support, pd.DataFrame):
        support = tree.support(seed=seed) if support is True else tree.support(support, seed)
    if len(support) != merges or not set(columns) <= set(support.columns):
        raise DistalError(
            f"{option('support')} needs {' and '.join(columns)} for each of this tree's {merges:,} merges. Give the "
            f"frame from its support(), or a number of resamples, as in {option('support', 1000)}."
        )
    if "height" in support and not np.allclose(support.sort_index()["height"], tree.linkage[:, 2], rtol=1e-4, atol=0):
        raise DistalError(
            f"the heights in {option('support')} are not those of this {tree.method} tree. Draw the tree that they "
            f"came from, with {option('method')}, or give a number of resamples."
        )
    return np.asarray(support.sort_index()[list(columns)].to_numpy(float))


def label_support(margin: Margin, nodes: Floats, shares: Floats, columns: tuple[str, ...]) -> None:
    """Mark the nodes by their first share, and write all shares where there is room, for the earlier nodes first."""
    ax, least, known = margin.ax, _WELL_SUPPORTED[columns[0]], np.isfinite(shares).all(axis=1)
    nodes, shares = nodes[known], shares[known]
    colours = np.where(shares[:, 0] >= least, _SUPPORTED_COLOUR, MUTED)
    ax.scatter(nodes[:, 0], nodes[:, 1], s=12 if len(nodes) < MAX_TICKS else 3, c=colours, linewidths=0, zorder=3)
    taken: list[Bbox] = []
    for node, own, colour in zip(nodes[:_MAX_LABELS], shares, colours, strict=False):
        # Rounding down never shows 95 for a branch that falls short of it.
        words = "/".join(f"{np.floor(100 * share + 1e-9):.0f}" for share in own)
        text = tag(ax, words, node, (-2.5, 1.2), ha="right", va="bottom", fontsize=SIZE - 2.5, color=colour)
        if (box := text.get_window_extent()).count_overlaps(taken):
            text.remove()
        else:
            text.set_bbox({"facecolor": "white", "linewidth": 0, "pad": 0, "alpha": 0.8})
            taken.append(box)
    marks = [Line2D([], [], color=colour, marker="o", ms=4, ls="") for colour in (_SUPPORTED_COLOUR, MUTED)]
    sides = [f"{columns[0].upper()} {side} {100 * least:g}" for side in "≥<"]
    margin.legend(f"support: {'/'.join(columns).upper()}, %", marks, sides)
