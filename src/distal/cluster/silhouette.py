"""Silhouette widths (Rousseeuw, 1987), exact and without a matrix."""

from collections.abc import Sequence
from functools import partial
from typing import Any, cast

import numpy as np

from distal import tuning
from distal.cluster.partition import by_first_appearance
from distal.cluster.preconditions import defined
from distal.engine.source import Floats, Positions, Source
from distal.engine.tiled import TiledSource
from distal.errors import DistalError, named
from distal.tables.table import row_blocks


def silhouette(source: Source, labels: Any) -> Floats:
    """Return each row's width under these labels, which may be of any type. A row alone in its cluster gets 0."""
    values, n = np.asarray(labels), len(source)
    if values.dtype.kind in "iub":
        codes = np.unique(values, return_inverse=True)[1]
    else:
        import pandas as pd

        codes = pd.factorize(values)[0]
    if (lacking := np.flatnonzero(codes < 0)).size:
        raise DistalError(f"the label is missing for {named('row', lacking, source.labels)}. Give every row one.")
    if not 1 < (k := codes.max() + 1) < n:
        raise DistalError(
            f"a silhouette needs at least 2 clusters and fewer than the {n:,} rows, and the labels give {k:,}. "
            "Give labels that group the rows."
        )
    return widths(source, [codes])[:, 0]


def widths(source: Source, partitions: Sequence[Positions]) -> Floats:
    """Return rows by partitions, each of which numbers its clusters from 0, with no number unused.

    A row labelled -1 is in no cluster: it has a width of NaN, and no part in the others'.
    The partitions together cut the rows into cells. One sweep sums the distances to each cell, and every cluster of
    every partition is a union of cells.
    """
    source, cells, count = defined(source), partitions[0] - partitions[0].min(), 1
    if len(source) <= tuning.SILHOUETTE_MATRIX_ROWS and source.local:
        unions = [_Unions(labels, np.arange(len(source))) for labels in partitions]
        return _reduce(unions, slice(None), source.matrix().astype(np.float64))
    for labels in partitions[1:]:
        finer = np.unique(cells * (labels.max() + 2) + labels + 1, return_inverse=True)[1]
        if finer.max() > max(len(source) // tuning.SILHOUETTE_CELL_ROWS, 8 * tuning.SILHOUETTE_CELL_ROWS):
            break
        cells, count = finer, count + 1
    found = source.sums(cells, partial(_reduce, [_Unions(labels, cells) for labels in partitions[:count]]))
    return found if count == len(partitions) else np.hstack([found, widths(source, partitions[count:])])


class _Unions:
    """A partition's clusters, as unions of cells."""

    def __init__(self, labels: Positions, cells: Positions) -> None:
        # The rows in no cluster, if any, become a first union that is never a row's neighbour.
        self.leaves_out = bool(labels.min() < 0)
        labels, cluster = labels + self.leaves_out, np.empty(cells.max() + 1, np.intp)
        cluster[cells] = labels
        self.labels, self.sizes = labels, np.bincount(labels)
        self.order = np.argsort(cluster, kind="stable")
        self.starts = np.searchsorted(cluster[self.order], np.arange(len(self.sizes)))

    def widths(self, rows: slice | Positions, sums: Floats) -> Floats:
        """Return the widths of these rows, given their summed distances to each cell."""
        totals = sums[:, self.order]
        if len(self.starts) < len(self.order):
            totals = np.add.reduceat(totals, self.starts, axis=1)
        own = np.arange(len(sums)), self.labels[rows]
        others = self.sizes[own[1]] - 1
        inside = totals[own] / np.maximum(others, 1)
        totals /= self.sizes
        totals[own] = np.inf
        outside = totals[:, int(self.leaves_out) :].min(axis=1)
        larger = np.maximum(inside, outside)
        found = np.zeros(len(sums))
        np.divide(outside - inside, larger, out=found, where=(others > 0) & (larger > 0))
        if self.leaves_out:
            found[own[1] == 0] = np.nan
        return found


def _reduce(partitions: list[_Unions], rows: slice, sums: Floats) -> Floats:
    return np.column_stack([partition.widths(rows, sums) for partition in partitions])


def has_widths(labels: Positions) -> bool:
    """Tell whether there are at least 2 clusters, and fewer than they have rows."""
    return bool(0 < labels.max() < np.count_nonzero(labels >= 0) - 1)


def mean_widths(source: Source, partitions: Sequence[Positions], sample: Positions | None = None) -> Floats:
    """Return each partition's mean width, over all rows or within a sample. NaN where it has only one cluster."""
    if sample is not None:
        source, partitions = source.take(sample), [by_first_appearance(labels[sample])[0] for labels in partitions]
    means = np.full(len(partitions), np.nan)
    if scored := [at for at, labels in enumerate(partitions) if has_widths(labels)]:
        means[scored] = np.nanmean(np.ascontiguousarray(widths(source, [partitions[at] for at in scored]).T), axis=1)
    return means


def sampled_width(source: Source, labels: Positions, sample: Positions) -> float:
    """Return the mean of some rows' widths among all rows. However many clusters there are, it is unbiased."""
    held = source if isinstance(source, TiledSource) else source.fetch(np.arange(len(source)))
    rows, cells = cast(TiledSource, defined(held)), labels - labels.min()
    unions, found = _Unions(labels, cells), []
    for block in row_blocks((len(sample), len(unions.sizes)), 1, tuning.TRIANGLE_SUMS):
        some = rows.take(sample[block])
        sums = np.zeros((len(unions.sizes), len(some)))
        some.add_sums(sums, cells, rows)
        found.append(unions.widths(sample[block], sums.T))
    return float(np.concatenate(found).mean())
