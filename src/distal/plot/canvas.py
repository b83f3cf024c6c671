"""The frame round every figure: its axes and title. Nothing here touches pyplot, or leaves a setting changed."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import Any, cast

import numpy as np
from matplotlib import rc_context, rcParams
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.transforms import Bbox
from numpy.typing import NDArray

from distal.analysis.wording import printable
from distal.plot.colours import FAINT, MUTED
from distal.plot.lettering import SIZE, literal, quiet_glyphs, warn_of_placeholders

#: The white margin round a figure, in inches.
_PAD = 0.12
#: The dots per inch that journals ask for.
PRINT_DPI = 300
_VECTOR_FORMATS = ("pdf", "svg", "svgz", "eps", "ps")


class Picture(Figure):
    """A figure that saves well for print, and shows itself in a notebook without pyplot."""

    def savefig(self, fname: Any, **options: Any) -> None:
        """Save as matplotlib does, but keep text as text in SVG and PDF, and give their images the dots for print."""
        named = isinstance(fname, str | PathLike) and Path(fname).suffix[1:]
        kind = str(options.get("format") or named or rcParams["savefig.format"]).lower()
        if kind in _VECTOR_FORMATS and rcParams["savefig.dpi"] == "figure":
            options.setdefault("dpi", PRINT_DPI)
        if not kind.startswith("svg"):  # The reader's own fonts draw the text of an SVG.
            warn_of_placeholders(self.axes)
        settings = {"svg.fonttype": "none", "svg.hashsalt": "distal", "pdf.fonttype": 42, "ps.fonttype": 42}
        with rc_context(cast(Any, settings)), quiet_glyphs():
            super().savefig(fname, **options)

    def _repr_png_(self) -> bytes:
        self.savefig(file := BytesIO(), format="png", dpi=100, metadata={"Software": None})
        return file.getvalue()


def blank(width: float, height: float) -> Picture:
    """Return an empty figure of this many inches."""
    figure = Picture(figsize=(width, height))
    figure.set_layout_engine("none")
    FigureCanvasAgg(figure)
    return figure


@contextmanager
def drawing(ax: Axes | None, width: float, height: float) -> Iterator[Axes]:
    """Yield the user's axes, or new ones of this size in inches, whose figure then grows to fit their labels."""
    own = ax is None
    ax = blank(width, height).add_axes((0, 0, 1, 1)) if ax is None else ax
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[:].set_color(FAINT)
    ax.tick_params(color=FAINT, labelsize=SIZE)
    yield ax
    if own:
        fit_figure(ax)


def fit_figure(ax: Axes) -> None:
    """Make a figure just large enough for its one set of axes, which keep their size, and for their labels."""
    figure = figure_of(ax)
    inside, whole = ax.get_position(original=True).transformed(figure.transFigure), cast(Bbox, ax.get_tightbbox())
    size = np.divide(inside.size, figure.dpi)
    # Hinting makes text a little longer at some resolutions, so the margins are given a little to spare.
    before = _PAD + 1.04 * np.subtract(inside.min, whole.min) / figure.dpi
    total = before + size + _PAD + 1.04 * np.subtract(whole.max, inside.max) / figure.dpi
    figure.set_size_inches(*total)
    ax.set_position((*(before / total), *(size / total)))


def figure_of(ax: Axes) -> Figure:
    """Return the whole figure that these axes are in."""
    return cast(Figure, ax.get_figure(root=True))


def caption(ax: Axes, title: str, detail: str = "", x: str = "", y: str = "") -> None:
    """Write a title, lines of detail under it, and the names of the axes."""
    above = 8 + 12 * len(detail.splitlines())
    literal(
        ax.set_title(title, loc="left", fontsize=SIZE + 2.5, fontweight="bold", pad=above, gid="title"),
        ax.annotate(detail, (0, 1), (0, 7), "axes fraction", "offset points", fontsize=SIZE, color=MUTED, gid="detail"),
        ax.set_xlabel(x, fontsize=SIZE),
        ax.set_ylabel(y, fontsize=SIZE),
    )


def retitle(ax: Axes, title: str) -> None:
    """Replace the title. An empty one takes the lines of detail with it, for a figure that will have a caption."""
    heading = next(text for text in ax.findobj(Text) if text.get_gid() == "title")
    heading.set_text(printable(title))
    literal(heading)
    for text in [text for text in ax.texts if text.get_gid() == "detail" and not title]:
        text.remove()


def rgba(colours: NDArray[np.str_]) -> NDArray[np.float64]:
    """Return the channels of many colours, along a new last axis. matplotlib would parse each one's name in turn."""
    distinct, codes = np.unique(colours, return_inverse=True)
    return np.asarray(to_rgba_array(distinct.tolist())[codes.reshape(colours.shape)])


def rule(ax: Axes, axis: Any) -> None:
    """Draw faint grid lines behind the data."""
    ax.grid(axis=axis, color=FAINT, linewidth=0.5)
    ax.set_axisbelow(True)
