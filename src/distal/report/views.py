"""What the page says of each clustering that it offers: labels for the script, and tables for the template."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from distal.analysis.sampling import sample_rows
from distal.analysis.wording import cells, counted, printable
from distal.cluster.methods import METHODS
from distal.cluster.partition import by_first_appearance, members
from distal.cluster.preconditions import defined
from distal.cluster.profile import typical_values
from distal.cluster.silhouette import has_widths, widths
from distal.clustered import ClusteredTable
from distal.engine.source import Floats, Positions
from distal.plot import summary
from distal.plot.colours import Groups
from distal.report import limits
from distal.report.page_cells import column_record

#: The steps in the outline of a cluster's silhouettes.
_OUTLINE_STEPS = 40


@dataclass(frozen=True, eq=False)
class View:
    """One of the clusterings on a page."""

    clustering: ClusteredTable
    #: The measured columns that its profile lists.
    measured: list[Any]
    #: Each row's silhouette width; NaN outside the sample, if there is one.
    widths: Floats
    has_stability: bool

    @property
    def name(self) -> str:
        """What the reader picks it by."""
        choices, clusters = self.clustering.choices, counted(self.clustering.k, "cluster")
        return f"{clusters} at {choices['cutoff']:g}" if "cutoff" in choices else clusters

    @cached_property
    def groups(self) -> Groups:
        """The clusters' colours."""
        return Groups.of_clusters(self.clustering.labels)

    @cached_property
    def colours(self) -> list[str]:
        """Each cluster's colour."""
        return list(map(str, self.groups.colours()))

    @property
    def silhouette(self) -> float | None:
        """The mean silhouette width, if there is one."""
        return float(np.nanmean(self.widths)) if np.isfinite(self.widths).any() else None

    @cached_property
    def overview(self) -> list[dict[str, Any]]:
        """A line for each of the largest clusters."""
        table = summary.overview(self.clustering, limits.OVERVIEW_CLUSTERS, self.measured)
        if self.silhouette is not None:
            every = members(self.clustering.labels)
            known = [(own := self.widths[every[cluster]])[np.isfinite(own)] for cluster in table.index]
            table["silhouette"] = [f"{own.mean():.2f}" if len(own) else "" for own in known]
            table["outline"] = list(map(_outline, known))
        if self.has_stability:
            table["stability"] = self.clustering.stability.map("{:.2f}".format, na_action="ignore").fillna("")
        return [{str(name): cell for name, cell in line.items()} for line in table.reset_index().to_dict("records")]

    @cached_property
    def profiled(self) -> list[int]:
        """The clusters in the table of profiles."""
        return [line["cluster"] for line in self.overview[: limits.PROFILE_CLUSTERS]]

    def profile(self) -> list[tuple[str, bool, list[tuple[str, float, float]]]]:
        """Return each column's name, whether it is kept, and a cell for each profiled cluster.

        A cell has its text, its deviation from the mean of all rows, and for a category the share that has it.
        """
        space, labels = self.clustering.space, self.clustering.labels
        names = [*space.kept[: limits.LISTED_COLUMNS], *self.measured]
        if not names or not self.profiled:
            return []
        table = space.interpreted_table[names].copy()  # A copy joins the columns, which pandas then takes together.
        means, shares = (part.iloc[self.profiled] for part in typical_values(table, space.types, labels, space.places))
        deviations = summary.deviations(self.clustering, names).iloc[self.profiled]
        numbers = table[deviations.columns].astype(float)
        spans, lines = (numbers.max() - numbers.min()).to_dict(), []
        for name, line in means.items():
            blank = [0.0] * len(line)
            if name in shares:
                parts = cells(line), blank, shares[name].tolist()
            elif name in deviations:
                parts = _means(line, spans[name]), np.nan_to_num(deviations[name].to_numpy()).tolist(), blank
            else:
                parts = cells(line), blank, blank
            lines.append((printable(name), name in space.kept, list(zip(*parts, strict=True))))
        return lines

    def record(self, with_widths: bool) -> dict[str, Any]:
        """Return what the script needs: the colours, and the columns that these clusters add to the table."""
        clustering, colours = self.clustering, self.colours
        added = {"cluster": pd.Series(clustering.labels)}
        if with_widths:
            added["silhouette"] = pd.Series(self.widths.round(3) + 0.0)
        if METHODS[clustering.method].lists_centres:
            added |= {name: clustering.table[name] for name in ("centre", "distance")}
        return {
            "sizes": clustering.sizes.tolist(),
            "coloured": {int(cluster): colours[cluster] for cluster in self.groups.shown},
            "columns": [column_record(name, column) for name, column in added.items()],
        }


def silhouette_widths(clusterings: Sequence[ClusteredTable]) -> tuple[Floats, Positions]:
    """Return rows by clusterings, from one sweep of all rows or of a sample, and the positions of those rows."""
    space = clusterings[0].space
    rows = sample_rows(len(space), int((limits.SILHOUETTE_TERMS / limits.terms_per_pair(space)) ** 0.5))
    source = defined(space.source) if len(rows) == len(space) else defined(space.source).take(rows)
    partitions = [by_first_appearance(each.labels[rows])[0] for each in clusterings]
    found = np.full((len(space), len(partitions)), np.nan)
    if scored := [at for at, labels in enumerate(partitions) if has_widths(labels)]:
        found[rows[:, None], scored] = widths(source, [partitions[at] for at in scored])
    return found, rows


def _outline(widths: Floats) -> str:
    """Return the corners of a polygon: the widths from the best to the worst, with 0 at y = 0 and 1 at y = -100."""
    if not len(widths):
        return ""
    steps = np.quantile(widths, np.linspace(1, 0, _OUTLINE_STEPS + 1), method="nearest")
    return " ".join(["0,0", *(f"{x},{-100 * width:.0f}" for x, width in enumerate(steps)), f"{_OUTLINE_STEPS},0"])


def _means(line: "pd.Series[Any]", span: float) -> list[str]:
    """Three digits of a column's range are enough to tell its means apart."""
    if not 1e-6 < span < 1e15:
        return cells(line, 6)
    places = max(0, 3 - int(np.ceil(np.log10(span / 5))))
    return ["" if np.isnan(mean) else f"{mean:z.{places}f}" for mean in line.to_numpy(float, na_value=np.nan).tolist()]
