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


def deviations(clustering: ClusteredTable, columns: list[Any] | None = None) -> pd.DataFrame:
    """Return each cluster's mean in each numeric column, in standard deviations from the mean of all rows."""
    table = clustering.space.interpreted_table
    chosen = (table if columns is None else table[columns]).select_dtypes(["number", "bool"], exclude="timedelta")
    # As one array: pandas would go through a wide table's columns one by one, at every step.
    values = chosen.to_numpy(float, na_value=np.nan)[clustering.clustered]
    numbers = pd.DataFrame(np.where(np.isfinite(values), values, np.nan), columns=chosen.columns, copy=False)
    numbers = numbers / numbers.abs().max()
    return (numbers.groupby(clustering.labels[clustering.clustered]).mean() - numbers.mean()) / numbers.std(ddof=0)


def traits(clustering: ClusteredTable, clusters: Positions, columns: list[Any] | None = None) -> list[str]:
    """Say, for each of these clusters, which three measured columns set it apart most: of all, or of those given."""
    space, table, sizes = clustering.space, clustering.space.table, clustering.sizes
    names = [name for name in (space.columns if columns is None else columns) if name in table.columns]
    numeric = deviations(clustering, [name for name in names if space.types.get(name) != "nominal"])
    numeric = numeric.dropna(axis=1, how="all")
    others = [name for name in names if name not in numeric.columns and table[name].dtype.kind not in "mM"]
    levels = {name: _commonest(table[name], clustering, clusters) for name in others if space.types.get(name) != "text"}
    words = []
    for at, (cluster, row) in enumerate(zip(clusters, np.nan_to_num(numeric.to_numpy()[clusters]), strict=True)):
        least = max(1e-9, _TRAIT_DEVIATIONS * (1 - sizes[cluster] / sizes.sum()))
        top = np.argsort(-abs(row), kind="stable")[:3]
        found = [(abs(row[one]), f"{'high' if row[one] > 0 else 'low'} {numeric.columns[one]}") for one in top]
        found += [(each[at][0], f"{name} {each[at][1]}") for name, each in levels.items()]
        words.append(printable(", ".join(text for z, text in sorted(found, reverse=True)[:3] if z > least)))
    return words


def _commonest(column: "pd.Series[Any]", clustering: ClusteredTable, clusters: Positions) -> list[tuple[float, Any]]:
    """Return by how many standard deviations each cluster's commonest level is commoner than usual, and that level."""
    codes, levels = column.factorize()
    labels, codes = clustering.labels[codes >= 0], codes[codes >= 0]
    overall, found = np.bincount(codes) / max(1, len(codes)), list[tuple[float, Any]]()
    for cluster in clusters:
        counts = np.bincount(codes[labels == cluster])
        if len(counts) and (usual := overall[level := counts.argmax()]) < 1:
            found.append(((counts[level] / counts.sum() - usual) / (usual * (1 - usual)) ** 0.5, levels[int(level)]))
        else:
            found.append((0, ""))
    return found


def overview(clustering: ClusteredTable, most: int, columns: list[Any] | None = None) -> pd.DataFrame:
    """Return the size, medoid and traits of each cluster or, where there are more than `most`, of the largest."""
    sizes = clustering.sizes
    shown = np.arange(len(sizes)) if len(sizes) <= 10 else np.argsort(-sizes, kind="stable")[:most]
    frame = pd.DataFrame({"rows": sizes[shown]}, pd.Index(shown, name="cluster"))
    if clustering.has_centres or _terms(clustering.space, float(sizes @ sizes)) <= _MAX_TERMS:
        frame["typical row"] = cells(clustering.space.labels[clustering.medoids[shown]], 17)
    if any(words := traits(clustering, shown, columns)):
        frame["stands out for"] = words
    return frame
