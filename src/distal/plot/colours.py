"""Colours that readers with any common colour blindness can tell apart, and their allotment to groups of rows."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from distal.engine.source import Positions

#: Clusters take Okabe and Ito's colours, then three of Tol's; kept columns take Tol's muted set, so the two differ.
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
KEPT: tuple[str, ...] = (
    "#332288",
    "#ddcc77",
    "#cc6677",
    "#88ccee",
    "#117733",
    "#882255",
    "#44aa99",
    "#999933",
    "#aa4499",
    "#111111",
)
INK, MUTED, FAINT, GAP = "#1f2933", "#66717e", "#d5dae0", "#969696"
#: None of these colour maps passes through grey, which marks gaps.
SEQUENTIAL, DIVERGING, KEPT_SCALE = "YlGnBu", "RdBu_r", "RdPu"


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
