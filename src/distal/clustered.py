"""A clustering as plain results, which the figures and files read. `Clustering` adds the actions."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from distal.analysis.verdict.judgement import Level, Verdict, judge
from distal.cluster import assigning
from distal.cluster.choosing import Solution
from distal.cluster.hierarchy.tree import Tree
from distal.cluster.methods import METHODS
from distal.cluster.number_of_clusters import SCORED_ROWS
from distal.cluster.partition import Partition, members
from distal.cluster.partitioner import seeded_sample
from distal.cluster.preconditions import defined
from distal.cluster.resampling import stability
from distal.cluster.silhouette import has_widths, sampled_width, widths
from distal.engine.source import MAX_MISSING_FOR_CENTRE, Floats, Positions, Source
from distal.measured import MeasuredTable

if TYPE_CHECKING:
    import pandas as pd

#: The arrays of a partition that only some methods have.
OPTIONAL_ARRAYS = ("medoids", "means", "distances", "slopes", "offsets", "cores", "reaches")


@dataclass(frozen=True, eq=False, repr=False)
class ClusteredTable:
    """The rows of a measured table, in clusters."""

    space: MeasuredTable
    _solution: Solution
    notes: list[str] = field(default_factory=list)

    @property
    def labels(self) -> Positions:
        """Each row's cluster, numbered from 0 by first appearance; -1 for a row in none."""
        return self._solution.partition.labels

    @property
    def method(self) -> str:
        """The method, as named or as chosen."""
        return str(self._solution.choices["method"])

    @property
    def k(self) -> int:
        """The number of clusters."""
        return self._solution.partition.k

    @property
    def sizes(self) -> Positions:
        """The number of rows in each cluster."""
        return np.bincount(self.labels + 1)[1:]

    @cached_property
    def clustered(self) -> Positions:
        """The positions of the rows that are in a cluster."""
        return np.flatnonzero(self.labels >= 0)

    @property
    def tree(self) -> Tree | None:
        """The tree that was cut; None for a partition. Under refined_ward, some rows then change cluster."""
        return self._solution.tree

    @property
    def choices(self) -> dict[str, Any]:
        """The options that repeat this result: `space.cluster(**choices)`."""
        return dict(self._solution.choices)

    @property
    def chose_k(self) -> bool:
        """Whether k was chosen from several."""
        return bool(self._solution.scores)

    @property
    def tried(self) -> dict[int, Partition]:
        """The partition for each k that was tried, before any strays joined it. A loaded model has none."""
        return dict(self._solution.tried)

    @property
    def means(self) -> Floats | None:
        """The coordinates of the centres, as they are measured, under kmeans and refined_ward."""
        return self._solution.partition.means

    @property
    def core_distances(self) -> Floats | None:
        """Under dbscan and hdbscan, how far round each row there are `min_samples` rows, itself included."""
        return self._solution.partition.cores

    @property
    def has_centres(self) -> bool:
        """Whether the method gave each cluster a medoid or a mean. Otherwise `medoids` takes a sweep of all pairs."""
        return self._solution.partition.medoids is not None or self._solution.partition.means is not None

    @property
    def cost(self) -> float:
        """The objective.

        For kmedoids, the sum of distances to the medoids. For kmeans, ward and refined_ward, the sum of squared
        distances to the means. For kcenter and butina, the largest distance to a centre. For other trees, the highest
        merge kept. For dbscan, the largest core distance of a core row. For leiden, minus the modularity.
        """
        return self._solution.partition.cost

    @cached_property
    def medoids(self) -> Positions:
        """The position of the row at the centre of each cluster.

        For kmeans and refined_ward it is nearest the mean, and for other trees it has the least sum of distances.
        """
        if (partition := self._solution.partition).medoids is not None:
            return partition.medoids
        if partition.means is None:
            return assigning.medoids_of(self._source, self.labels)
        barred = np.ones(len(self.labels), bool)
        barred[self._source.candidates(MAX_MISSING_FOR_CENTRE)] = False
        return np.array([rows[np.lexsort((self._distances[rows], barred[rows]))[0]] for rows in members(self.labels)])

    @cached_property
    def widths(self) -> Floats:
        """Each row's silhouette width; NaN for a row in no cluster, and if there is one cluster or one for each row."""
        if not has_widths(self.labels):
            return np.full(len(self.labels), np.nan)
        return widths(self._source, [self.labels])[:, 0]

    @cached_property
    def silhouette(self) -> float:
        """The mean silhouette width of the rows in clusters, from -1 to 1.

        With `recall`, past 20,000 such rows, it is that of a seeded 2,000 of them, since `widths` takes all pairs.
        """
        if "recall" in self.choices and len(rows := self.clustered) > SCORED_ROWS and has_widths(self.labels):
            sample = seeded_sample(len(rows), SCORED_ROWS // 10, self.choices["seed"])
            return sampled_width(self._source, self.labels, rows[sample])
        return float(self.widths[self.clustered].mean()) if self.k else np.nan

    @cached_property
    def stability(self) -> "pd.Series[float]":
        """Each cluster's mean Jaccard similarity with its best match, when resamples of the rows are clustered alike.

        Hennig (2007) takes a cluster above 0.75 to be recovered, and one at 0.5 or less to have dissolved.
        """
        import pandas as pd

        return pd.Series(stability(self._source, self.labels, self.choices), name="stability").rename_axis("cluster")

    @property
    def scores(self) -> "pd.Series[float]":
        """The mean silhouette of each k that was tried."""
        import pandas as pd

        return pd.Series(self._solution.scores or {self.k: self.silhouette}, name="silhouette").rename_axis("k")

    @property
    def verdict(self) -> Level:
        """Whether the rows fall into groups more than one cloud of such columns would: "clear", "weak" or "none"."""
        return self._verdict.level

    @property
    def verdict_reason(self) -> str:
        """The verdict in words, with what it rests on."""
        return self._verdict.reason

    @cached_property
    def _verdict(self) -> Verdict:
        return judge(self._source, self.space.types, self.labels, self.choices, chose_k=bool(self._solution.scores))

    @cached_property
    def table(self) -> "pd.DataFrame":
        """The input with a `cluster` column; for butina also each row's `centre` and its `distance` to it.

        An input column that has one of these names is kept, with `_input` after it.
        """
        from distal.cluster.profile import with_columns

        added: dict[str, Any] = {"cluster": self.labels}
        if METHODS[self.method].lists_centres:
            centres = self.space.labels[self.medoids[self.labels]]
            if len(self.clustered) < len(self.labels):
                centres = centres.to_flat_index().astype(object).where(self.labels >= 0)
            added |= {"centre": centres, "distance": self._distances}
        return with_columns(self.space.table, added)

    def profile(self) -> "pd.DataFrame":
        """Return a row for each cluster, in the original units.

        It has the `size`, the mean of each column of numbers or dates, and the commonest value of any other. The
        share of the cluster's rows that have that value follows it, as `NAME_share`.
        """
        from distal.cluster.profile import profile

        return profile(self.space.interpreted_table, self.space.types, self.labels, self.space.places)

    def crosstab(self, column: Any) -> "pd.DataFrame":
        """Count the rows of each cluster at each level of a column. Gaps, and rows in no cluster, are not counted.

        Parameters
        ----------
        column : column name, array or Series
            Usually a kept or nominal column. Other values are matched to the rows as for `Space.silhouette`.

        Examples
        --------
        >>> import distal
        >>> table = {"x": [0, 1, 2, 8, 9, 10], "kind": list("aabbbb")}
        >>> distal.fit(table, keep="kind").cluster(k=2).crosstab("kind")
        kind     a  b
        cluster
        0        2  1
        1        0  3
        """
        from distal.cluster.profile import crosstab
        from distal.tables.alignment import per_row

        return crosstab(per_row(self.space.rows, column, "the crosstab"), self.labels)

    @cached_property
    def reach(self) -> float:
        """The distance from its centre, or from its nearest fitted row, past which a new row is `far`."""
        if METHODS[self.method].cutoff_is_reach and "cutoff" in self.choices:
            return float(self.choices["cutoff"])
        if (partition := self._solution.partition).reaches is not None:
            reach = float(partition.reaches.max(initial=0))
        elif partition.means is None and partition.medoids is None:
            order = self.tree.order if self.tree else self.labels.argsort()
            source, rows = self._source, self.clustered
            if len(rows) < len(source):
                source, order = source.take(rows), np.searchsorted(rows, order[self.labels[order] >= 0])
            reach = assigning.largest_nearest_distance(source, order)
        else:
            reach = float(np.nanmax(self._distances[self._source.candidates(MAX_MISSING_FOR_CENTRE)], initial=0))
        return reach * assigning.rounding_allowance(self._source)

    @property
    def _source(self) -> Source:
        return defined(self.space.source)

    @cached_property
    def _distances(self) -> Floats:
        """The distance from each row to its cluster's centre. Trees have none."""
        return np.asarray(assigning.to_own_centres(self._source, self._solution.partition))

    def state(self) -> dict[str, Any]:
        """Return all that a saved model needs beside the space, as JSON values and arrays."""
        arrays = {name: getattr(self._solution.partition, name) for name in ("labels", *OPTIONAL_ARRAYS)}
        arrays |= {"linkage": self.tree and self.tree.linkage, "cost": np.array(self.cost)}
        arrays["scores"] = np.array(list(self._solution.scores.items()), np.float64).reshape(-1, 2)
        choices = {name: list(value) if isinstance(value, range) else value for name, value in self.choices.items()}
        words = {"choices": choices, "notes": self.notes, "verdict": self._verdict._asdict()}
        return words | {name: a for name, a in arrays.items() if a is not None}
