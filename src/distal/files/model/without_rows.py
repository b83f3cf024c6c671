"""The parts of a model that holds no table: only the centres, and the limits by which `assign` calls a row far."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from distal.analysis.row_values import some_rows
from distal.cluster.partition import members
from distal.clustered import ClusteredTable
from distal.engine.source import Floats, Positions, Source
from distal.errors import DistalError, option
from distal.files.model.stored import store_table
from distal.measured import MeasuredTable
from distal.tables.table import Table, is_sparse, row_blocks


def check_needs_no_rows(clustering: ClusteredTable) -> None:
    """Refuse a clustering that places new rows by comparing them with the fitted ones."""
    space, refusal = clustering.space, f"{option('rows', False)} saves only the centres"
    if space.recipe is None:
        raise DistalError(f"{refusal}, for new rows, and a precomputed matrix has no measure for those. Leave it out.")
    if not clustering.has_centres:
        raise DistalError(
            f"{refusal}, but these clusters from {clustering.method} have none: a new row goes by the fitted rows "
            f"nearest to it. Save the rows too, or use {option('method', 'kmedoids')} or {option('method', 'kmeans')}."
        )
    if "absent" in space.choices:
        raise DistalError(
            f"{refusal}, but under {option('absent')} the rows are scaled again for each new column. Save them too."
        )


def heading_of(rows: Table) -> Table:
    """Return one blank row under the table's column names. It has a gap where a column has any."""

    def blank(frame: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame({name: [np.nan if cells.hasnans else 0.0] for name, cells in frame.items()})

    name = getattr(rows.labels, "name", None)
    cells = blank(rows.cells) if rows.is_frame else np.zeros((1, rows.cells.shape[1]), bool)
    annotations = None if rows.annotations is None else blank(rows.annotations)
    return Table(cells, None if name is None else pd.Index([0], name=name), rows.names, annotations=annotations)


def anchor(centres: Source) -> Floats:
    """Return the coordinates of the first centre. Means are saved from there, since their origin is a fitted row."""
    return np.nan_to_num(np.asarray(centres.take(np.arange(1)).gapped_points(), np.float64))


def centres_of(clusterings: Sequence[ClusteredTable]) -> tuple[dict[str, Any], Source, list[dict[str, Any]]]:
    """Return the centres as they are stored and as a source, and the state of each clustering of just those."""
    space, first = clusterings[0].space, clusterings[0]
    if first.means is not None:
        values = _mean_values(space, first.labels)
        source = space.source.adopt(values)
        own = {"labels": np.arange(first.k), "means": first.means - anchor(source)}
        return {"means": store_table(Table(values))}, source, [_state(first) | own]
    rows = np.unique(np.concatenate([each.medoids for each in clusterings]))
    cells, schema = space.rows.take(rows).cells, space.recipe and space.recipe.schema
    states = [
        _state(each)
        | {"labels": each.labels[rows], "medoids": rows.searchsorted(each.medoids), "distances": np.zeros(len(rows))}
        for each in clusterings
    ]
    return {"medoids": store_table(Table(cells[schema.names] if schema else cells))}, space.source.take(rows), states


def _state(clustering: ClusteredTable) -> dict[str, Any]:
    """Return what says nothing of any one row. Notes can name rows."""
    state = clustering.state()
    kept = {name: state[name] for name in ("cost", "scores", "verdict", "slopes", "offsets") if name in state}
    choices = {name: value for name, value in state["choices"].items() if name != "sample_weight"}
    return kept | {"choices": choices, "notes": [], "sizes": clustering.sizes, "reach": clustering.reach}


def _mean_values(space: MeasuredTable, labels: Positions) -> Any:
    """Return the mean of each cluster's scaled values, without the gaps, as sparse rows if those are."""
    values, width = space.values, space.values.shape[1]
    totals, counts = np.zeros((2, labels.max() + 1, width))
    for cluster, rows in enumerate(members(labels)):
        for block in row_blocks((len(rows), width)):
            part = some_rows(values, rows[block])
            part = np.asarray(part.toarray() if is_sparse(part) else part, float)
            totals[cluster] += np.nansum(part, axis=0)
            counts[cluster] += (~np.isnan(part)).sum(axis=0)
    means = (totals / np.maximum(counts, 1)).astype(space.source.dtype)
    return type(values)(means) if is_sparse(values) else means
