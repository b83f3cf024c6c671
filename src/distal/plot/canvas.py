"""The frame round every figure: its axes, title and keys. Nothing here touches pyplot or matplotlib's settings."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import BytesIO
from typing import Any, cast

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox, ScaledTranslation

from distal.plot.abbreviation import shortened
from distal.plot.colours import FAINT, INK, MUTED, Groups
from distal.plot.lettering import SIZE, literal

#: The white margin round a figure, in inches.
_PAD = 0.12


class Picture(Figure):
    """A figure that shows itself in a notebook, which a plain one does only once pyplot has been used."""

    def png(self, dpi: float = 100) -> bytes:
        """Return the figure as a PNG file's bytes."""
        file = BytesIO()
        self.savefig(file, format="png", dpi=dpi, metadata={"Software": None})
        return file.getvalue()

    def _repr_png_(self) -> bytes:
        return self.png()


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
        figure = figure_of(ax)
        box = cast(Bbox, ax.get_tightbbox()).transformed(figure.dpi_scale_trans.inverted())
        # Hinting makes text a little longer at some resolutions, so the margins are given a little to spare.
        left, bottom = _PAD - 1.04 * box.x0, _PAD - 1.04 * box.y0
        across = left + width + 1.04 * (box.x1 - width) + _PAD
        up = bottom + height + (box.y1 - height) + _PAD
        figure.set_size_inches(across, up)
        ax.set_position((left / across, bottom / up, width / across, height / up))


def figure_of(ax: Axes) -> Figure:
    """Return the whole figure that these axes are in."""
    return cast(Figure, ax.get_figure(root=True))


def caption(ax: Axes, title: str, detail: str = "", x: str = "", y: str = "") -> None:
    """Write a title, a line of detail under it, and the names of the axes."""
    literal(
        ax.set_title(title, loc="left", fontsize=SIZE + 2.5, fontweight="bold", pad=20 if detail else 8),
        ax.annotate(detail, (0, 1), (0, 7), "axes fraction", "offset points", fontsize=SIZE, color=MUTED),
        ax.set_xlabel(x, fontsize=SIZE),
        ax.set_ylabel(y, fontsize=SIZE),
    )


def rule(ax: Axes, axis: Any) -> None:
    """Draw faint grid lines behind the data."""
    ax.grid(axis=axis, color=FAINT, linewidth=0.5)
    ax.set_axisbelow(True)


class Margin:
    """Legends and colour bars, stacked down the right of the axes, clear of any names there."""

    def __init__(self, ax: Axes) -> None:
        self.ax, self.dpi = ax, figure_of(ax).dpi
        names = ax.yaxis.get_tightbbox()
        self.x, self.y = 0.2 + 1.04 * max(0, (names.x1 if names else 0) - ax.bbox.x1) / self.dpi, 0.0
        #: Inches from the top right corner of the axes.
        self.inches = figure_of(ax).dpi_scale_trans + ScaledTranslation(1, 1, cast(Any, ax.transAxes))

    def legend(self, title: Any, marks: Sequence[Artist], names: Sequence[str]) -> None:
        """Add a legend."""
        legend = Legend(
            self.ax,
            marks,
            names,
            title=shortened(title, 24) if title != "" else None,
            loc="upper left",
            bbox_to_anchor=(self.x, self.y),
            bbox_transform=self.inches,
            alignment="left",
            frameon=False,
            borderpad=0,
            borderaxespad=0,
            handlelength=1,
            handletextpad=0.5,
            labelspacing=0.35,
            fontsize=SIZE,
            title_fontsize=SIZE,
        )
        literal(legend.get_title(), *legend.get_texts())
        self.ax.add_artist(legend).set_clip_on(False)
        self.y -= legend.get_window_extent().height / self.dpi + 0.2

    def groups(self, title: Any, groups: Groups, marks: Sequence[Artist] | None = None) -> None:
        """Add a legend of groups and their sizes."""
        key = groups.key()
        names = [f"{shortened(name, 24)}  ({size:,})" for _, name, size in key]
        self.legend(title, marks or [Patch(facecolor=colour) for colour, _, _ in key], names)

    def scale(self, title: Any, colours: ScalarMappable, extend: Any = "neither") -> None:
        """Add a colour bar."""
        bar = self.ax.inset_axes((self.x, self.y - 1.45, 0.13, 1.2), transform=self.inches)
        figure_of(self.ax).colorbar(colours, cax=bar, extend=extend, ticks=MaxNLocator(4)).outline.set_visible(False)
        bar.tick_params(labelsize=SIZE - 1, length=2, color=INK)
        bar.yaxis.get_offset_text().set_fontsize(SIZE - 2)
        literal(self.ax.text(self.x, self.y, shortened(title, 24), transform=self.inches, va="top", fontsize=SIZE))
        self.y -= 1.7
