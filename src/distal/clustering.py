"""A clustering of a fitted table: its labels, its quality, and what can be done with it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar

import numpy as np

from distal.analysis.tamed_rows import tamed_stray_notes
from distal.analysis.verdict.judgement import Verdict
from distal.cluster import assigning
from distal.cluster.choosing import Solution, choose
from distal.cluster.discriminant import coordinate_blocks, place
from distal.cluster.hierarchy.tree import Tree
from distal.cluster.methods import METHODS
from distal.cluster.partition import Partition
from distal.cluster.preconditions import defined
from distal.clustered import OPTIONAL_ARRAYS, ClusteredTable
from distal.engine.source import Floats, Positions, Source
from distal.errors import caution, cautions_first
from distal.intake import NewRows, new_rows
from distal.measured import MeasuredTable, partition_key

if TYPE_CHECKING:
    import pandas as pd

Path = str | PathLike[str]
#: The type of `space`. It is `Space`, which imports this module.
Measured = TypeVar("Measured", bound=MeasuredTable)


def cluster(space: Measured, method: str | None, **request: Any) -> "Clustering[Measured]":
    """Cluster the rows of a space; `Space.cluster` describes the options."""
    solution = choose(space.source, method, **request)
    if method is None and request["k"] is None and request["cutoff"] is None:
        solution.notes.extend(tamed_stray_notes(space.recipe, space.rows, space.values))
    result = Clustering(space, solution)
    space.partitions.add(partition_key(result.labels))
    verdict = [result.verdict_reason] if solution.scores else []
    if verdict and result.verdict == "none":
        verdict = [caution(result.verdict_reason)]
    of_the_fit = [note for note in space.notes if note not in space.clustering_notes]
    result.notes[:] = space.notes[:] = cautions_first([*verdict, *of_the_fit, *solution.notes])
    space.clustering_notes[:] = [*verdict, *solution.notes]
    return result


@dataclass(frozen=True, eq=False, repr=False)
class Clustering(ClusteredTable, Generic[Measured]):
    """The rows of a space, in clusters.

    Attributes
    ----------
    space : Space
        What was clustered.
    notes : list of str
        The cautions, which were also warnings, and then the choices made for the user, by the fit and the clustering.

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

    space: Measured
    #: Whether the cutoffs came as a list, so that `assign` names its columns by them.
    _is_several: ClassVar[bool] = False

    def assign(self, new: Any) -> "pd.DataFrame":
        """Put new rows in the cluster of their nearest centre or, for a tree, of their nearest fitted row.

        refined_ward uses the rule that gave the fitted rows their clusters. Under dbscan and hdbscan, a row that no
        cluster reaches gets -1, and is `far`. Under any other method, no row gets -1.

        Parameters
        ----------
        new : table, array or path
            Matched to the fitted columns by name, and scaled as they were.

        Returns
        -------
        pandas.DataFrame
            The new rows, with their `cluster`, the `distance` to that centre or row, and `far`: whether that is more
            than the cutoff (for butina, and single, complete, average or weighted linkage) or else than for any fitted
            row, or whether the row has a wild value that the measure or the scaling hides. Under complete linkage,
            the cutoff applies to every row of the cluster.
        """
        from distal.cluster.profile import with_columns

        rows = new_rows(self.space, new)
        return with_columns(rows.rows.frame(copy=False), self._placed(rows))

    def _placed(self, rows: NewRows) -> dict[str, Any]:
        partition, places = self._solution.partition, METHODS[self.method].places
        if places:
            labels, distances = resolve_name(places)(
                defined(rows.fitted), defined(rows.source), partition, self.choices
            )
        elif partition.means is not None:
            labels, distances = self._to_means(rows)
        else:
            labels, distances = assigning.to_rows(defined(rows.fitted), defined(rows.source), partition)
        far = (labels < 0 if places else distances > self.reach) | self.space.fences.wild(rows.source, rows.matched)
        if METHODS[self.method].cutoff_is_diameter and "cutoff" in self.choices:
            fitted, source = defined(rows.fitted), defined(rows.source)
            far |= ~assigning.near_all_members(fitted, self.labels, source, labels, self.reach)
        return {"cluster": labels, "distance": distances, "far": far}

    def _to_means(self, rows: NewRows) -> tuple[Positions, Floats]:
        source, partition = defined(rows.source), self._solution.partition
        # The new rows may have brought columns that the fitted ones have as absent.
        widened, gapped = rows.fitted is not self.space.source, source.lacking() > 0
        complete: Callable[[Source], tuple[Positions, Floats]]
        if (rule := partition.rule) is not None:
            rule = rule.widened(next(coordinate_blocks(rows.fitted.take(self.clustered[:1])))[0]) if widened else rule
            complete, gapped = partial(place, rule=rule), gapped & source.measure.normalises
        else:
            means = assigning.means_of(rows.fitted.points(), self.labels) if widened else np.asarray(partition.means)
            complete = partial(assigning.to_means, means=means)
        if not gapped.any():
            return complete(source)
        labels, distances = np.empty(len(source), np.intp), np.empty(len(source))
        if not gapped.all():
            labels[~gapped], distances[~gapped] = complete(source.take(np.flatnonzero(~gapped)))
        # A row with gaps has no coordinates, but can be measured against the mean of each cluster's values.
        centres = rows.fitted.adopt(assigning.means_of(self.space.values, self.labels))
        labels[gapped], distances[gapped] = source.take(np.flatnonzero(gapped)).closest(centres)
        return labels, distances

    def plot(self, kind: str = "heatmap", ax: Any = None, **options: Any) -> Any:
        """Return a matplotlib figure, or draw on `ax`: any kind that `Space.plot` has, "silhouette" or "scores"."""
        from distal.plot.figures import plot

        return plot(self, kind, ax, **options)

    def report(self, path: Path, command: str | None = None, *, column_metadata: Any = None) -> None:
        """Write one HTML page to explore, which needs no network. It holds the rows.

        Parameters
        ----------
        path : path
        command : str, optional
            Shown as the way to repeat the result, beside the Python that does.
        column_metadata : path or table, optional
            A row for each measured column, matched by name. Its columns become strips above the heat map.
        """
        from distal.report.page import write_report

        first, *others = self._each_cut()
        write_report(first, path, command, others, column_metadata)

    def _each_cut(self) -> list[ClusteredTable]:
        return [self]

    def export(self, path: Path) -> None:
        """Write the tree as Newick (.nwk, .newick, .tree), or the data and the tree for TreeView (.cdt)."""
        from distal.files.write.treeview import export

        export(self, path)

    def save(self, path: Path, rows: bool = True) -> None:
        """Write the fit and the clusters to one file, for `distal.load`.

        Parameters
        ----------
        path : path
        rows : bool
            Whether the file holds the fitted rows. If not, it has only what `assign` needs: the scaling, and the means
            or the medoids' measured values. That is refused for a method with no centres, such as a tree.
        """
        from distal.files.model.models import save, save_centres

        if rows:
            save(path, self.space, self)
        else:
            save_centres(path, self._each_cut(), self._is_several)

    @classmethod
    def restored(cls, space: Measured, state: dict[str, Any]) -> Self:
        """Return the clustering whose `state` this is."""
        optional = {name: state[name] for name in OPTIONAL_ARRAYS if name in state}
        partition = Partition(state["labels"], float(state["cost"]), **optional)
        name = state["choices"]["method"]
        tree = Tree(state["linkage"], METHODS[name].linkage or name, space.source) if "linkage" in state else None
        scores = {int(k): score for k, score in state["scores"].tolist()}
        result = cls(space, Solution(partition, tree, state["choices"], [], scores), state["notes"])
        if "verdict" in state:  # Format 1 has none, and it is then worked out when it is asked for.
            vars(result)["_verdict"] = Verdict(**state["verdict"])
        if "reach" in state:  # The rows that it came from were not saved.
            vars(result)["reach"] = float(state["reach"])
        return result

    def __repr__(self) -> str:
        from distal.plot.display import text

        return text(self)

    def _repr_html_(self) -> str:
        from distal.plot.display import html

        return html(self)
