"""The centres of clusters as rows of the user's own table, and the distances from any rows to all of them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from distal.cluster.discriminant import coordinate_blocks
from distal.cluster.partition import members
from distal.cluster.profile import mean_places, typical_values
from distal.engine.local import euclidean_rows
from distal.engine.options import Options
from distal.engine.source import Floats, Positions, Source
from distal.formulas.sphere import arcs_to
from distal.tables.table import is_sparse


def mean_rows(
    rows: Any, types: dict[str, str], labels: Positions, weights: Floats | None, places: Sequence[Any] = ()
) -> Any:
    """Return each cluster's weighted mean row. A frame's category has its commonest value."""
    weights = np.ones(len(labels)) if weights is None else weights
    if is_sparse(rows):
        return np.vstack([weights[own] @ rows.tocsr()[own] / weights[own].sum() for own in members(labels)])
    frame = pd.DataFrame(rows).reset_index(drop=True)
    centres = typical_values(frame, types, labels)[0]
    numbers = frame[centres.select_dtypes("number").columns].select_dtypes(["number", "bool"]).astype(float)
    numbers = numbers.loc[:, [types.get(str(name)) != "nominal" for name in numbers]]
    totals, masses = (part.mul(weights, axis=0).groupby(labels).sum() for part in (numbers, numbers.notna()))
    centres[numbers.columns] = totals / masses
    places = [column for column in frame.columns if str(column) in map(str, places)]
    for name, degrees in mean_places(frame, places, labels, weights).items():
        centres[name] = degrees
    return centres


def distances_to_means(rows: Source, means: Floats) -> Floats:
    """Return rows by means, under the rows' measure. A row with gaps is measured on the coordinates that it has."""
    if rows.measure.geometry == "arc":
        return np.concatenate([arcs_to(points[:, None], means) for points in coordinate_blocks(rows)])
    options, squared = Options(missing="pairwise", threads=rows.options.threads), rows.measure.geometry == "E2"
    centres = euclidean_rows(means, options, squared=squared)
    return np.concatenate([centres.matrix(centres.adopt(points)) for points in coordinate_blocks(rows)])
