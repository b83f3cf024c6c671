"""Clusters in the terms of the user's own table."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from distal.engine.source import Positions
from distal.errors import DistalError
from distal.formulas import sphere

#: The most counts in a table of clusters by levels: 400 MB.
_MAX_CROSSTAB_CELLS = 50_000_000


def with_columns(table: pd.DataFrame, added: Mapping[str, Any]) -> pd.DataFrame:
    """Return the table with these columns at its end. An input column of the same name is renamed."""
    taken = {name: free_name(name, table.columns) for name in added if name in table.columns}
    # One join, since pandas warns of each column that is inserted into a wide table of many blocks.
    parts = [table.rename(columns=taken) if taken else table, pd.DataFrame(dict(added), table.index)]
    joined = pd.concat(parts, axis=1)
    joined.columns.name = table.columns.name
    return joined


def free_name(name: str, taken: Collection[Any]) -> str:
    """Return what an input column is called when a result needs its name.

    >>> free_name("cluster", ["cluster", "cluster_input"])
    'cluster_input_input'
    """
    while name in taken:
        name += "_input"
    return name


def mean_places(table: pd.DataFrame, places: Sequence[Any], labels: Positions, weights: Any = 1) -> pd.DataFrame:
    """Return the place above each cluster's mean unit vector. A plain mean fails across the date line."""
    if not len(places) or not set(places) <= set(table.columns):
        return pd.DataFrame()
    names = list(places)[:: -1 if sphere.latitude_column(places) else 1]
    latitudes, longitudes = table[names].to_numpy(float).T
    x, y, z = (
        np.bincount(labels, axis * weights) for axis in sphere.unit_vectors(latitudes, sphere.wrapped(longitudes)).T
    )
    north, east = np.degrees([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)])
    return pd.DataFrame({names[0]: north, names[1]: east % 360 if longitudes.max(initial=0) > 180 else east})


def typical_values(
    table: pd.DataFrame, types: Mapping[str, str], labels: Positions, places: Sequence[Any] = ()
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return each cluster's mean in each column of numbers or dates, or its commonest value in any other.

    The second frame has the share of the cluster's rows that have that value. Rows labelled -1 are left out.
    `places` names a latitude and a longitude, which are averaged on the sphere.
    """
    if (labels < 0).any():
        table, labels = table[labels >= 0], labels[labels >= 0]
    averaged = [
        name for name, dtype in table.dtypes.items() if dtype.kind in "iufbmM" and types.get(str(name)) != "nominal"
    ]
    means = table[averaged].groupby(labels).mean()
    for name, degrees in mean_places(table, places, labels).items():
        means[name] = degrees
    found = {name: _commonest(table[name], labels) for name in table.columns.difference(averaged, sort=False)}
    modes, shares = (pd.DataFrame({name: both[at] for name, both in found.items()}, means.index) for at in (0, 1))
    return pd.concat([means, modes], axis=1)[list(table.columns)], shares


def profile(
    table: pd.DataFrame, types: Mapping[str, str], labels: Positions, places: Sequence[Any] = ()
) -> pd.DataFrame:
    """Return each cluster's size and typical values, with each category's share in a column after it."""
    summary, shares = typical_values(table, types, labels, places)
    headings: dict[Hashable, str] = {}
    taken = set[Hashable](summary.columns)  # The user's own column keeps its name.
    for name in shares.columns:
        heading = f"{name}_share"
        while heading in taken:
            heading += "_"
        taken.add(heading)
        headings[name] = heading
    order = [each for name in summary.columns for each in ([name, headings[name]] if name in headings else [name])]
    summary = pd.concat([summary, shares.rename(columns=headings)], axis=1)[order]
    summary = with_columns(summary, {"size": np.bincount(labels[labels >= 0])})
    return summary[["size", *summary.columns[:-1]]].rename_axis("cluster")


def crosstab(column: "pd.Series[Any]", labels: Positions) -> pd.DataFrame:
    """Count each cluster's rows at each level of a column. Gaps and rows labelled -1 are not counted."""
    counted, k = column[labels >= 0], labels.max() + 1
    codes, levels = pd.factorize(counted if counted.dtype != object else counted.map(_hashable), sort=True)
    if k * len(levels) > _MAX_CROSSTAB_CELLS:
        raise DistalError(
            f"{k:,} clusters by {len(levels):,} distinct values is too large a table. Give a column of categories; "
            "profile() has the means of numbers."
        )
    cells = (labels[labels >= 0] * len(levels) + codes)[codes >= 0]
    counts = np.bincount(cells, minlength=k * len(levels)).reshape(k, len(levels))
    return pd.DataFrame(counts, pd.RangeIndex(k, name="cluster"), pd.Index(np.asarray(levels), name=column.name))


def _hashable(cell: Any) -> Any:
    return cell if isinstance(cell, Hashable) else str(cell)


def _commonest(column: "pd.Series[Any]", labels: Positions) -> tuple["pd.Series[Any]", "pd.Series[float]"]:
    """Return each cluster's mode and its share: of tied values the first in the table, and gaps if there is none."""
    codes, values = pd.factorize(column if column.dtype != object else column.map(_hashable))
    pairs, counts = np.unique((labels * len(values) + codes)[codes >= 0], return_counts=True)
    order, sizes = np.argsort(-counts, kind="stable"), np.bincount(labels)
    cluster, code = np.divmod(pairs[order], max(len(values), 1))
    present, first = np.unique(cluster, return_index=True)
    modes, shares = (
        pd.Series(values.take(code[first]), present),
        pd.Series(counts[order][first] / sizes[present], present),
    )
    return modes.reindex(range(len(sizes))), shares.reindex(range(len(sizes)))
