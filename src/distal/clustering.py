"""A clustering of a fitted table: its labels, its quality, and what can be done with it."""

from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from distal.cluster import assigning
from distal.cluster.choosing import Outcome, choose
from distal.cluster.methods import METHODS
from distal.cluster.partition import Partition, members
from distal.cluster.rows import defined
from distal.cluster.silhouette import widths
from distal.cluster.tree import Tree
from distal.engine.source import CENTRE, Floats, Positions, Source

if TYPE_CHECKING:
    import pandas as pd

    from distal.space import Space

Path = str | PathLike[str]
#: The arrays of a partition that only some methods have.
_OPTIONAL = ("medoids", "means", "distances")


class _Remark(str):
    """A note on a clustering. The space shows those of its latest, and each clustering only its own."""

    __slots__ = ()


def cluster(space: "Space", method: str | None, **request: Any) -> "Clustering":
    """Cluster the rows of a space; `Space.cluster` describes the options."""
    outcome = choose(space.source, method, **request)
    space.notes[:] = [*(note for note in space.notes if not isinstance(note, _Remark)), *map(_Remark, outcome.notes)]
    return Clustering(space, outcome, list(map(str, space.notes)))


@dataclass(frozen=True, eq=False, repr=False)
class Clustering:
    """The rows of a space, in clusters.

    Attributes
    ----------
    space : Space
        What was clustered.
    notes : list of str
        The choices made for the user and the caveats: the fit's, then the clustering's.

    Examples
    --------
    >>> import distal
    >>> result = distal.fit([[0], [1], [2], [8], [9], [10]], "manhattan").cluster()
    >>> result.method, result.k, result.cost
    ('kmedoids', 2, 4.0)
    >>> result.labels, result.medoids
    (array([0, 0, 0, 1, 1, 1]), array([1, 4]))
    >>> result.assign([[1.5], [30]])[["cluster", "distance", "far"]]
       cluster  distance    far
    0        0       0.5  False
    1        1      21.0   True
    """

    space: "Space"
    _outcome: Outcome
    notes: list[str] = field(default_factory=list)

    @property
    def labels(self) -> Positions:
        """Each row's cluster, numbered from 0 by first appearance."""
        return self._outcome.partition.labels

    @property
    def method(self) -> str:
        """The method, as named or as chosen."""
        return str(self._outcome.choices["method"])

    @property
    def k(self) -> int:
        """The number of clusters."""
        return self._outcome.partition.k

    @property
    def sizes(self) -> Positions:
        """The number of rows in each cluster."""
        return np.bincount(self.labels)

    @property
    def tree(self) -> Tree | None:
        """The tree that was cut; None for a partition."""
        return self._outcome.tree

    @property
    def choices(self) -> dict[str, Any]:
        """The options that repeat this result: `space.cluster(**choices)`."""
        return dict(self._outcome.choices)

    @property
    def cost(self) -> float:
        """The objective.

        For kmedoids, the sum of distances to the medoids. For kmeans and ward, the sum of squared distances to the
        means. For kcenter and butina, the largest distance to a centre. For other trees, the highest merge kept.
        """
        return self._outcome.partition.cost

    @cached_property
    def medoids(self) -> Positions:
        """The position of the row at the centre of each cluster.

        For kmeans it is the row nearest the mean, and for a tree the one with the least sum of distances.
        """
        if (partition := self._outcome.partition).medoids is not None:
            return partition.medoids
        if partition.means is None:
            return assigning.medoids_of(self._source, self.labels)
        return np.array([rows[self._distances[rows].argmin()] for rows in members(self.labels)])

    @cached_property
    def widths(self) -> Floats:
        """Each row's silhouette width; NaN if there is one cluster, or one a row."""
        if not 1 < self.k < len(self.labels):
            return np.full(len(self.labels), np.nan)
        return widths(self._source, [self.labels])[:, 0]

    @cached_property
    def silhouette(self) -> float:
        """The mean silhouette width of all rows, from -1 to 1."""
        return float(self.widths.mean())

    @property
    def scores(self) -> "pd.Series[float]":
        """The mean silhouette of each k that was tried."""
        import pandas as pd

        return pd.Series(self._outcome.scores or {self.k: self.silhouette}, name="silhouette").rename_axis("k")

    @cached_property
    def table(self) -> "pd.DataFrame":
        """The input with a `cluster` column; for butina also each row's `centre` and its `distance` to it.

        An input column that has one of these names is kept, with `_input` after it.
        """
        from distal.cluster.profile import with_columns

        added: dict[str, Any] = {"cluster": self.labels}
        if METHODS[self.method].lists_centres:
            added |= {"centre": self.space.labels[self.medoids[self.labels]], "distance": self._distances}
        return with_columns(self.space.table, added)

    def profile(self) -> "pd.DataFrame":
        """Return a row for each cluster, in the original units.

        It has the `size`, the mean of each column of numbers or dates, and the commonest value of any other.
        """
        from distal.cluster.profile import profile

        return profile(self.space.interpreted_table, self.space.types, self.labels)

    def assign(self, new: Any) -> "pd.DataFrame":
        """Put new rows in the cluster of their nearest centre or, for a tree, of their nearest fitted row.

        Parameters
        ----------
        new : table, array or path
            Matched to the fitted columns by name, and scaled as they were.

        Returns
        -------
        pandas.DataFrame
            The new rows, with their `cluster`, the `distance` to that centre or row, and `far`: whether that is more
            than the cutoff (for butina, and single, complete, average or weighted linkage) or else than for any fitted
            row, or whether the row has a wild value that the measure or the scaling hides.
        """
        from distal.cluster.profile import with_columns

        rows, partition = self.space.new_rows(new), self._outcome.partition
        if partition.means is not None:
            labels, distances = self._to_means(rows)
        else:
            nearest, distances = assigning.to_rows(defined(rows.fitted), defined(rows.source), partition.medoids)
            labels = self.labels[nearest]
        far = (distances > self._reach) | self.space._wild(rows)
        return with_columns(rows.rows.frame(copy=False), {"cluster": labels, "distance": distances, "far": far})

    def _to_means(self, rows: Any) -> tuple[Positions, Floats]:
        source, means = defined(rows.source), np.asarray(self._outcome.partition.means)
        if rows.fitted is not self.space.source:  # The new rows brought columns that the fitted ones have as absent.
            means = assigning.means_of(rows.fitted.points(), self.labels)
        if not (gapped := source.lacking() > 0).any():
            return assigning.to_means(source, means)
        labels, distances = np.empty(len(source), np.intp), np.empty(len(source))
        if not gapped.all():
            labels[~gapped], distances[~gapped] = assigning.to_means(source.take(np.flatnonzero(~gapped)), means)
        # A row with gaps has no coordinates, but can be measured against the mean of each cluster's values.
        centres = rows.fitted.adopt(assigning.means_of(self.space.values, self.labels))
        labels[gapped], distances[gapped] = source.take(np.flatnonzero(gapped)).closest(centres)
        return labels, distances

    @property
    def _source(self) -> Source:
        return defined(self.space.source)

    @cached_property
    def _distances(self) -> Floats:
        """From each row of a partition to its centre."""
        if (partition := self._outcome.partition).means is None:
            return np.asarray(partition.distances)
        return assigning.to_means(self._source, partition.means)[1]

    @cached_property
    def _reach(self) -> float:
        if METHODS[self.method].cutoff_is_reach and "cutoff" in self.choices:
            return float(self.choices["cutoff"])
        if (partition := self._outcome.partition).means is None and partition.medoids is None:
            reach = assigning.widest_gap(self._source, self.tree.order if self.tree else self.labels.argsort())
        else:
            reach = float(self._distances[self._source.candidates(CENTRE)].max())
        return reach * (1 + 16 * float(np.finfo(self._source.dtype).eps))

    def plot(self, kind: str = "heatmap", ax: Any = None, **options: Any) -> Any:
        """Return a matplotlib figure, or draw on `ax`: heatmap, dendrogram, data, silhouette, scores, pcoa, shares."""
        from distal.plot.figures import plot_clustering

        return plot_clustering(self, kind, ax, **options)

    def report(self, path: Path, command: str | None = None) -> None:
        """Write one self-contained HTML page; `command` is shown as the way to repeat it."""
        from distal.plot.report import write_report

        write_report(self, path, command)

    def export(self, path: Path) -> None:
        """Write the tree as Newick (.nwk, .newick, .tree), or the data and the tree for TreeView (.cdt)."""
        from distal.files.treeview import export

        export(self, path)

    def save(self, path: Path) -> None:
        """Write the fit and the clusters to one file, for `distal.load`. The file holds the fitted rows."""
        from distal.files.models import save

        save(path, self.space, self)

    def state(self) -> dict[str, Any]:
        """Return all that a saved model needs beside the space, as JSON values and arrays."""
        arrays = {name: getattr(self._outcome.partition, name) for name in ("labels", *_OPTIONAL)}
        arrays |= {"linkage": self.tree and self.tree.linkage, "cost": np.array(self.cost)}
        arrays["scores"] = np.array(list(self._outcome.scores.items()), np.float64).reshape(-1, 2)
        choices = {name: list(value) if isinstance(value, range) else value for name, value in self.choices.items()}
        return {"choices": choices, "notes": self.notes} | {name: a for name, a in arrays.items() if a is not None}

    @classmethod
    def restored(cls, space: "Space", state: dict[str, Any]) -> Self:
        """Return the clustering whose `state` this is."""
        optional = {name: state[name] for name in _OPTIONAL if name in state}
        partition = Partition(state["labels"], float(state["cost"]), **optional)
        tree = Tree(state["linkage"], state["choices"]["method"], space.source) if "linkage" in state else None
        scores = {int(k): score for k, score in state["scores"].tolist()}
        return cls(space, Outcome(partition, tree, state["choices"], [], scores), state["notes"])

    def __repr__(self) -> str:
        from distal.plot.display import text

        return text(self)

    def _repr_html_(self) -> str:
        from distal.plot.display import html

        return html(self)
