"""The order of a wide table's columns: those that set the clusters apart come first."""

from typing import Any

import numpy as np
import pandas as pd

from distal.analysis.sampling import sample_rows
from distal.engine.source import Floats, Positions
from distal.measured import MeasuredTable
from distal.report.page_cells import factorized

#: Up to this many measured columns keep the order of the table.
MAX_UNRANKED = 30
#: The ranking looks at a sample of rows with at most this many cells, and at this many of the largest clusters.
_MAX_CELLS, _MAX_CLUSTERS = 5_000_000, 50
#: A level counts as at least this variable, or any name that a single row has would set its cluster far apart.
_LEAST_VARIANCE = 0.05


class Contrasts:
    """The measured columns that the table has. A fingerprint's bits are not among them."""

    def __init__(self, space: MeasuredTable) -> None:
        table = space.table
        own = {str(name): name for name in table.columns}
        self.names: list[Any] = [own[name] for name in space.columns if name in own]
        self.is_wide = len(self.names) > MAX_UNRANKED
        if not self.is_wide:
            return
        self._rows = sample_rows(len(space), max(200, _MAX_CELLS // len(self.names)))
        frame = table[self.names].iloc[self._rows]
        nominal = [space.types[str(name)] == "nominal" for name in self.names]
        self._is_number = np.array([dtype.kind in "iufb" for dtype in frame.dtypes]) & ~np.array(nominal)
        self._scores = _z_scores(frame.loc[:, self._is_number].to_numpy(float, na_value=np.nan))
        self._codes = [factorized(cells)[0] for _, cells in frame.loc[:, ~self._is_number].items()]

    def ranked(self, labels: Positions) -> list[Any]:
        """Return the names: each cluster's most telling column, then each one's second, and so on.

        So a small cluster's markers come early, although they explain little of the whole table.
        """
        if not self.is_wide or not (sizes := np.bincount(labels[self._rows] + 1)[1:]).any():
            return self.names
        clusters = np.argsort(-sizes, kind="stable")[: min(_MAX_CLUSTERS, np.count_nonzero(sizes))]
        members = labels[self._rows] == clusters[:, None]
        shares = members / sizes[clusters, None]
        strength = np.empty((len(clusters), len(self.names)))
        strength[:, self._is_number] = abs(shares @ self._scores)
        groups = np.where(members.any(axis=0), members.argmax(axis=0), len(clusters))
        for at, codes in zip(np.flatnonzero(~self._is_number), self._codes, strict=True):
            strength[:, at] = _lifts(codes + 1, groups, sizes[clusters])
        places = np.argsort(np.argsort(-strength, axis=1, kind="stable"), axis=1)
        return [self.names[at] for at in np.lexsort((-(sizes[clusters] @ strength**2), places.min(axis=0)))]


def _z_scores(numbers: Floats) -> Floats:
    """Standardize the columns. A gap counts as its column's mean."""
    frame = pd.DataFrame(np.where(np.isfinite(numbers), numbers, np.nan))
    frame /= frame.abs().max()
    scores: Floats = ((frame - frame.mean()) / frame.std(ddof=0)).to_numpy()
    return np.nan_to_num(scores, posinf=0, neginf=0)


def _lifts(codes: Positions, groups: Positions, sizes: Positions) -> Floats:
    """Return, for each group, by how many standard deviations its most telling level is commoner than overall.

    `sizes` counts the rows of the first groups. Any other row is in the group after them.
    """
    usual = np.bincount(codes) / len(codes)
    counts = np.bincount(groups * len(usual) + codes, minlength=(len(sizes) + 1) * len(usual)).reshape(-1, len(usual))
    spread = np.sqrt(np.maximum(usual * (1 - usual), _LEAST_VARIANCE))
    return np.asarray(((counts[:-1] / sizes[:, None] - usual) / spread).max(axis=1))
