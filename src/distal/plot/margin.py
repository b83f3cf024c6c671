"""The keys of a figure: its legends and colour bars."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Colormap, LinearSegmentedColormap, Normalize
from matplotlib.legend import Legend
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import ScaledTranslation

from distal.plot.abbreviation import abbreviated, shortened
from distal.plot.canvas import figure_of
from distal.plot.colours import GAP, INK, Groups, Ramp
from distal.plot.lettering import SIZE, literal
from distal.plot.strips import Gradient, Strip

#: In inches: the space between two keys, the length of a colour bar, and how far keys may run down beside small axes.
_SPACE, _BAR, _LEAST_DEPTH = 0.18, 1.25, 4.2
#: The most characters of a name in a key, and along a colour bar.
_MAX_LETTERS, _BAR_LETTERS = 28, 19


def colour_map(ramp: Ramp) -> Colormap:
    """Return a ramp as matplotlib takes it."""
    return LinearSegmentedColormap.from_list("distal", ramp).with_extremes(bad=GAP)


def _round_numbers(low: float, high: float) -> dict[float, str]:
    """Return as many round numbers between the ends of a colour bar as fit along it, with their text."""
    for bins in (6, 4, 3, 2):
        values = [
            value for value in MaxNLocator(bins, steps=[1, 2, 5, 10]).tick_values(low, high) if low <= value <= high
        ]
        ticks = {value: f"{value + 0:.8g}".replace("-", "\N{MINUS SIGN}") for value in values}
        if sum(len(text) + 2 for text in ticks.values()) <= _BAR_LETTERS:
            break
    return ticks


class Margin:
    """Keys stacked down the right of the axes, clear of any names there, in as many columns as they need.

    They start `drop` inches below the top of the axes, and leave `indent` inches for other text.
    """

    def __init__(self, ax: Axes, drop: float = 0, indent: float = 0) -> None:
        self.ax, self.dpi = ax, figure_of(ax).dpi
        names = ax.yaxis.get_tightbbox()
        self.x = self.right = _SPACE + 1.04 * max(indent, ((names.x1 if names else 0) - ax.bbox.x1) / self.dpi)
        self.y = self.top = -drop
        self.bottom = -max(ax.bbox.height / self.dpi + 0.3, drop + _LEAST_DEPTH)
        #: Inches from the top right corner of the axes.
        self.inches = figure_of(ax).dpi_scale_trans + ScaledTranslation(1, 1, cast(Any, ax.transAxes))

    def _place(self, width: float, height: float) -> tuple[float, float]:
        """Return the top left corner of the next key, which has this size."""
        if self.y < self.top and self.y - height < self.bottom:
            self.x, self.y = self.right + 1.5 * _SPACE, self.top
        corner = self.x, self.y
        self.y, self.right = self.y - height - _SPACE, max(self.right, self.x + 1.04 * width)
        return corner

    def legend(self, title: Any, marks: Sequence[Artist], names: Sequence[str]) -> None:
        """Add a legend."""
        legend = Legend(
            self.ax,
            marks,
            names,
            title=shortened(title, _MAX_LETTERS) if title != "" else None,
            loc="upper left",
            alignment="left",
            frameon=False,
            borderpad=0,
            borderaxespad=0,
            handlelength=0.9,
            handleheight=0.9,
            handletextpad=0.5,
            labelspacing=0.3,
            fontsize=SIZE,
            title_fontproperties={"size": SIZE, "weight": "bold"},
        )
        literal(legend.get_title(), *legend.get_texts())
        self.ax.add_artist(legend).set_clip_on(False)
        legend.set_bbox_to_anchor(self._place(*np.divide(legend.get_window_extent().size, self.dpi)), self.inches)

    def groups(
        self, title: Any, groups: Groups, marks: Sequence[Artist] | None = None, remarks: Sequence[str] = ()
    ) -> None:
        """Add a legend of groups and their sizes, with a remark after each of the first few."""
        colours, names, sizes = zip(*groups.key(), strict=True)
        after = [*remarks, *[""] * len(names)]
        entries = zip(abbreviated(names, _MAX_LETTERS), sizes, after, strict=False)
        lines = [f"{name}  ({size:,})  {remark}".rstrip() for name, size, remark in entries]
        self.legend(title, marks or [Patch(facecolor=colour) for colour in colours], lines)

    def scale(self, title: Any, colours: ScalarMappable, extend: Any = "neither", *, dates: bool = False) -> None:
        """Add a colour bar."""
        heading = self.ax.text(0, 0, shortened(title, _MAX_LETTERS), transform=self.inches, va="top")
        heading.set(fontsize=SIZE, fontweight="bold")
        literal(heading)
        x, y = self._place(max(heading.get_window_extent().width / self.dpi, _BAR + 0.1), 0.5)
        heading.set_position((x, y))
        bar = self.ax.inset_axes((x, y - 0.33, _BAR, 0.13), transform=self.inches)
        drawn = figure_of(self.ax).colorbar(colours, cax=bar, orientation="horizontal", extend=extend, extendfrac=0.07)
        drawn.outline.set_visible(False)
        bar.tick_params(labelsize=SIZE - 1, length=2, pad=2, color=INK)
        low, high = colours.get_clim()
        if dates:
            drawn.set_ticks([low, high], labels=[str(np.datetime64(int(day // 1), "D")) for day in (low, high)])
            for label, side in zip(bar.get_xticklabels(), ("left", "right"), strict=True):
                label.set(horizontalalignment=side, fontsize=SIZE - 2)
        else:
            ticks = _round_numbers(low, high)
            drawn.set_ticks(list(ticks), labels=list(ticks.values()))

    def gaps(self, name: str = "gap") -> None:
        """Say what grey stands for."""
        self.legend("", [Patch(facecolor=GAP)], [name])

    def strip(self, strip: Strip, marks: Sequence[Artist] | None = None) -> None:
        """Add the key to a column's colours."""
        if isinstance(key := strip.key, Gradient):
            self.scale(strip.name, ScalarMappable(Normalize(key.low, key.high), colour_map(key.ramp)), dates=key.dates)
            if np.isnan(key.numbers).any():
                self.gaps()
        else:
            self.groups(strip.name, key, marks)
