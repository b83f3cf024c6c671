"""The clusters of one table at several cutoffs, such as the thresholds at which an outbreak is reported."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

from distal.cluster.choosing import choose
from distal.clustered import ClusteredTable
from distal.clustering import Clustering, Measured, cluster
from distal.engine.cutoffs import checked_threshold
from distal.errors import option
from distal.intake import new_rows

if TYPE_CHECKING:
    import pandas as pd


def cluster_at_each(space: Measured, method: str | None, cutoffs: list[Any], **request: Any) -> "Cuts[Measured]":
    """Cluster the rows at each cutoff. A tree is grown once."""
    lead, *rest = dict.fromkeys(checked_threshold("cutoff", cutoff) for cutoff in cutoffs)
    first = cluster(space, method, cutoff=lead, **request)
    solutions = (choose(space.source, first.method, cutoff=cutoff, tree=first.tree, **request) for cutoff in rest)
    others = tuple(Clustering(space, solution, solution.notes) for solution in solutions)
    counts = ", ".join(f"{each.k:,} at {_named(each)}" for each in (first, *others))
    note = f"Clusters: {counts}. Summaries and figures are of the first, {option('cutoff', lead)}."
    return Cuts(space, first._solution, [*first.notes, note], others)


def _named(clustering: Clustering[Any]) -> str:
    return repr(float(clustering.choices["cutoff"])).removesuffix(".0")


@dataclass(frozen=True, eq=False, repr=False)
class Cuts(Clustering[Measured]):
    """The clustering at the first of several cutoffs, whose `table` and `assign` have columns for all of them.

    Examples
    --------
    >>> import distal
    >>> result = distal.fit([[0], [1], [5], [20]], "manhattan").cluster("single", cutoff=[2, 10])
    >>> result.table
        0  cluster_2  cluster_10
    0   0          0           0
    1   1          0           0
    2   5          1           0
    3  20          2           1
    >>> result.cuts[10].sizes
    array([3, 1])
    """

    _others: tuple[Clustering[Measured], ...] = ()
    _is_several: ClassVar[bool] = True

    @cached_property
    def cuts(self) -> dict[float, Clustering[Measured]]:
        """The clustering at each cutoff, in the order given."""
        every = (Clustering(self.space, self._solution, self.notes), *self._others)
        return {each.choices["cutoff"]: each for each in every}

    @cached_property
    def table(self) -> "pd.DataFrame":
        """The input with a column of labels for each cutoff, such as `cluster_7`."""
        from distal.cluster.profile import with_columns

        labels = {f"cluster_{_named(each)}": each.labels for each in self.cuts.values()}
        return with_columns(self.space.table, labels)

    def assign(self, new: Any) -> "pd.DataFrame":
        """Return new rows with `cluster`, `distance` and `far` for each cutoff, named as in `cluster_7`."""
        from distal.cluster.profile import with_columns

        rows, added = new_rows(self.space, new), dict[str, Any]()
        for each in self.cuts.values():
            added |= {f"{name}_{_named(each)}": column for name, column in each._placed(rows).items()}
        return with_columns(rows.rows.frame(copy=False), added)

    def _each_cut(self) -> list[ClusteredTable]:
        return list(self.cuts.values())

    def state(self) -> dict[str, Any]:
        """Return all that a saved model needs beside the space."""
        return super().state() | {"other_cuts": [each.state() for each in self._others]}

    @classmethod
    def restored(cls, space: Measured, state: dict[str, Any]) -> Self:
        """Return the clusterings whose `state` this is."""
        result = super().restored(space, state)
        vars(result)["_others"] = tuple(Clustering.restored(space, other) for other in state["other_cuts"])
        return result
