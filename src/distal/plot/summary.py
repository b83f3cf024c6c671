"""A clustering in a few numbers and words, for figures, the report and displays alike."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from distal.analysis.sampling import sample_rows
from distal.analysis.wording import cells, counted, printable, titled
from distal.cluster.silhouette import silhouette
from distal.clustered import ClusteredTable
from distal.engine.source import Floats, Positions
from distal.measured import MeasuredTable
from distal.tables.scale_option import scale_names

#: Past this many terms (pairs times columns), a second or two of work, silhouettes are sampled and medoids left out.
_MAX_TERMS = 2e10
#: A cluster stands out in a column if its mean is this many standard deviations from that of the other rows.
_TRAIT_DEVIATIONS = 0.5


@dataclass(frozen=True, eq=False)
class Widths:
    """The silhouette widths of all rows in clusters, or of a sample among themselves."""

    rows: Positions
    values: Floats


def _terms(space: MeasuredTable, pairs: float) -> float:
    return pairs * min(max(len(space.columns), 8), 2000)


def widths(clustering: ClusteredTable) -> Widths | None:
    """Return the silhouette widths, or None where there is one cluster or each row has its own."""
    space = clustering.space
    clustered = clustering.clustered
    rows = clustered[sample_rows(len(clustered), int((_MAX_TERMS / _terms(space, 1)) ** 0.5))]
    labels = clustering.labels[rows]
    if not 1 < len(np.unique(labels)) < len(rows):
        return None
    whole = len(rows) == len(clustered)
    return Widths(rows, clustering.widths[rows] if whole else silhouette(space.source.take(rows), labels))


def scores(clustering: ClusteredTable) -> "pd.Series[float]":
    """Return the mean silhouette of each k that has one. That of a single k is sampled, if its widths are."""
    if clustering.chose_k:
        return clustering.scores.dropna()
    found = widths(clustering)
    return pd.Series({} if found is None else {clustering.k: found.values.mean()}, dtype=float)


def scaling(space: MeasuredTable) -> str:
    """Name the scaling, if there is one."""
    return ", ".join(scale_names(space.choices.get("scale")))


def measured(space: MeasuredTable) -> str:
    """Name the measure and the scaling."""
    return titled(space.measure) + (f" after {scaling(space)}" if scaling(space) else "")


def size(space: MeasuredTable) -> str:
    """Count the rows and the measured columns."""
    rows = counted(len(space), "row")
    return f"{rows} by {counted(len(space.columns), 'column')}" if space.columns else rows


def deviations(clustering: ClusteredTable) -> pd.DataFrame:
    """Return each cluster's mean in each numeric column, in standard deviations from the mean of all rows."""
    numbers = clustering.space.interpreted_table.select_dtypes(["number", "bool"], exclude="timedelta").astype(float)
    numbers = numbers.where(np.isfinite(numbers)).iloc[clustering.clustered]
    numbers = numbers / numbers.abs().max()
    return (numbers.groupby(clustering.labels[clustering.clustered]).mean() - numbers.mean()) / numbers.std(ddof=0)


def traits(clustering: ClusteredTable, clusters: Positions) -> list[str]:
    """Say, for each of these clusters, which three measured columns set it apart most."""
    space, table = clustering.space, clustering.space.table
    numeric = deviations(clustering).reindex(columns=[c for c in space.columns if space.types.get(c) != "nominal"])
    numeric = numeric.dropna(axis=1, how="all")
    others = [name for name in space.columns if name in table.columns and name not in numeric.columns]
    others = [name for name in others if table[name].dtype.kind not in "mM" and space.types[name] != "text"]
    overall = {name: table[name].value_counts(normalize=True) for name in others}
    words = []
    for cluster in clusters:
        least = max(1e-9, _TRAIT_DEVIATIONS * float(np.mean(clustering.labels[clustering.clustered] != cluster)))
        row: Any = numeric.loc[cluster].dropna()
        row = row[row.abs().nlargest(3).index]
        found = [(abs(z), f"{'high' if z > 0 else 'low'} {name}") for name, z in row.items()]
        for name in others:
            shares = table[name][clustering.labels == cluster].value_counts(normalize=True)
            if len(shares) and 0 < (usual := overall[name][level := shares.index[0]]) < 1:
                found.append(((shares.iloc[0] - usual) / (usual * (1 - usual)) ** 0.5, f"{name} {level}"))
        words.append(printable(", ".join(text for z, text in sorted(found, reverse=True)[:3] if z > least)))
    return words


def overview(clustering: ClusteredTable, most: int) -> pd.DataFrame:
    """Return the size, medoid and traits of each cluster or, where there are more than `most`, of the largest."""
    sizes = clustering.sizes
    shown = np.arange(len(sizes)) if len(sizes) <= 10 else np.argsort(-sizes, kind="stable")[:most]
    frame = pd.DataFrame({"rows": sizes[shown]}, pd.Index(shown, name="cluster"))
    if clustering.has_centres or _terms(clustering.space, float(sizes @ sizes)) <= _MAX_TERMS:
        frame["typical row"] = cells(clustering.space.labels[clustering.medoids[shown]], 17)
    if any(words := traits(clustering, shown)):
        frame["stands out for"] = words
    return frame
