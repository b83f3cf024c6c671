"""Colours that readers with any common colour blindness can tell apart, and their allotment to groups of rows."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from distal.engine.source import Positions

#: Clusters take Okabe and Ito's colours, then three of Tol's and black.
CLUSTERS = (
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#cc79a7",
    "#56b4e9",
    "#d55e00",
    "#332288",
    "#ddcc77",
    "#882255",
    "#111111",
)
#: The levels of metadata take colours that no cluster has. Dark and light take turns, so neighbours differ in grey too.
KEPT: tuple[str, ...] = (
    *("#6a3d9a", "#b5d95a", "#7a4a1e", "#ffc2d4", "#14532d", "#fbe94f", "#c2183f", "#a3e8d8", "#4a5568", "#b9a5f0"),
    *("#7f7f19", "#ffd0a0", "#e7298a", "#7fe07f", "#4d0f1f", "#fb8072", "#0b6b73", "#cfe3ff", "#5a5fe8", "#b08d6a"),
)
INK, MUTED, FAINT, GAP = "#1f2933", "#66717e", "#d5dae0", "#969696"

#: A ramp is evenly spaced colours, from the low end. None passes through grey, which marks gaps.
Ramp = tuple[str, ...]
#: Brewer's YlGnBu and RdBu.
SEQUENTIAL: Ramp = ("#ffffd9", "#edf8b1", "#c7e9b4", "#7fcdbb", "#41b6c4", "#1d91c0", "#225ea8", "#253494", "#081d58")
DIVERGING: Ramp = (
    *("#053061", "#2166ac", "#4393c3", "#92c5de", "#d1e5f0", "#f7f7f7"),
    *("#fddbc7", "#f4a582", "#d6604d", "#b2182b", "#67001f"),
)
#: For metadata that are numbers: from Brewer's RdPu, Greens, YlOrBr and Purples, without the white ends.
KEPT_RAMPS: tuple[Ramp, ...] = (
    ("#fcd5d0", "#fa9fb5", "#dd3497", "#7a0177"),
    ("#d5efcf", "#88cd87", "#2f984f", "#00441b"),
    ("#fee9a0", "#feb441", "#d65a09", "#662506"),
    ("#e0dfee", "#aeadd3", "#7566ae", "#3f007d"),
)


def along(ramp: Ramp, places: NDArray[np.float64]) -> NDArray[np.str_]:
    """Return the colours at these places, from 0 to 1, along a ramp. NaN gets the colour of a gap.

    >>> along(("#000000", "#ff0000"), np.array([0, 0.5, 1, np.nan])).tolist()
    ['#000000', '#800000', '#ff0000', '#969696']
    """
    channels = np.array([list(bytes.fromhex(colour[1:])) for colour in ramp]).T
    steps = np.column_stack([np.interp(np.arange(256), np.linspace(0, 255, len(ramp)), each) for each in channels])
    table = np.array([*(f"#{bytes(step).hex()}" for step in steps.round().astype(int).tolist()), GAP])
    return table[np.nan_to_num(np.clip(places, 0, 1) * 255, nan=256).round().astype(np.intp)]


@dataclass(frozen=True, eq=False)
class Groups:
    """Rows in named groups. The largest groups have a colour each, and any others share a faint one."""

    #: Each row's group, or -1 for a gap.
    codes: Positions
    names: "pd.Index[Any]"
    sizes: Positions
    #: The groups with a colour of their own: all in order or, where they are too many, the largest first.
    shown: Positions
    palette: tuple[str, ...]
    #: What the legend calls the rows that are in no group.
    lacking: str = "gap"

    @classmethod
    def of(cls, values: Any, palette: tuple[str, ...] = CLUSTERS) -> Self:
        """Group rows by their values."""
        codes, names = pd.factorize(pd.Series(values), sort=True)
        sizes = np.bincount(codes[codes >= 0], minlength=len(names))
        few = len(names) <= len(palette)
        shown = np.arange(len(names)) if few else np.argsort(-sizes, kind="stable")[: len(palette)]
        return cls(codes, pd.Index(names), sizes, shown, palette)

    @classmethod
    def of_clusters(cls, labels: Positions) -> Self:
        """Group rows by their cluster, where -1 is none."""
        return replace(cls.of(pd.Series(labels, dtype="Int64").where(labels >= 0)), lacking="none")

    @property
    def scattered(self) -> bool:
        """Whether the groups are so many and small that the coloured ones would be slivers beside the rest."""
        return bool(len(self.shown) < self.sizes[self.shown].sum() < self.sizes.sum() / 4)

    def places(self) -> Positions:
        """Return the rank of each row's group: in the order of the legend, and then by size. No group is last."""
        few = len(self.shown) == len(self.names)
        ranks = np.arange(len(self.names)) if few else np.argsort(np.argsort(-self.sizes, kind="stable"))
        return np.append(ranks, len(ranks))[self.codes]

    def colours(self) -> NDArray[np.str_]:
        """Return the colour of each group and, last, that of a gap, so that the codes index it."""
        colours = np.array([FAINT] * len(self.names) + [GAP])
        colours[self.shown] = self.palette[: len(self.shown)]
        return colours

    def key(self) -> list[tuple[str, str, int]]:
        """Return the colour, name and size of each entry of a legend."""
        colours = self.colours()
        entries = [(str(colours[group]), str(self.names[group]), int(self.sizes[group])) for group in self.shown]
        if others := len(self.names) - len(self.shown):
            entries.append((FAINT, f"{others:,} more", int(self.sizes.sum() - self.sizes[self.shown].sum())))
        if gaps := int((self.codes < 0).sum()):
            entries.append((GAP, self.lacking, gaps))
        return entries
