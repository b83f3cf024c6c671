"""Clusters in the terms of the user's own table."""

from collections.abc import Collection, Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from distal.engine.source import Positions


def with_columns(table: pd.DataFrame, added: Mapping[str, Any]) -> pd.DataFrame:
    """Return the table with these columns at its end. An input column of the same name is renamed."""
    taken = {name: free_name(name, table.columns) for name in added if name in table.columns}
    return (table.rename(columns=taken) if taken else table).assign(**added)


def free_name(name: str, taken: Collection[Any]) -> str:
    """Return what an input column is called when a result needs its name.

    >>> free_name("cluster", ["cluster", "cluster_input"])
    'cluster_input_input'
    """
    while name in taken:
        name += "_input"
    return name


def profile(table: pd.DataFrame, types: Mapping[str, str], labels: Positions) -> pd.DataFrame:
    """Return each cluster's size, the mean of each column of numbers or dates, and the commonest value of the rest."""
    averaged = [
        name for name, dtype in table.dtypes.items() if dtype.kind in "iufbmM" and types.get(str(name)) != "nominal"
    ]
    means = table[averaged].groupby(labels).mean()
    modes = {name: _commonest(table[name], labels) for name in table.columns.difference(averaged, sort=False)}
    summary = pd.concat([means, pd.DataFrame(modes, index=means.index)], axis=1)[list(table.columns)]
    summary = with_columns(summary, {"size": np.bincount(labels)})
    return summary[["size", *summary.columns[:-1]]].rename_axis("cluster")


def _hashable(cell: Any) -> Any:
    return cell if isinstance(cell, Hashable) else str(cell)


def _commonest(column: "pd.Series[Any]", labels: Positions) -> Any:
    """Return each cluster's mode: of tied values the first in the table, and a gap if the cluster has no value."""
    codes, values = pd.factorize(column if column.dtype != object else column.map(_hashable))
    pairs, counts = np.unique((labels * len(values) + codes)[codes >= 0], return_counts=True)
    cluster, code = np.divmod(pairs[np.argsort(-counts, kind="stable")], max(len(values), 1))
    present, first = np.unique(cluster, return_index=True)
    return pd.Series(values.take(code[first]), present).reindex(range(labels.max() + 1))
