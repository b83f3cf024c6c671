"""Where `fit` meets a cluster. Importing this loads no Dask."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from distal.engine.source import Source
from distal.errors import DistalError, option
from distal.formulas.measure import Measure
from distal.remote.connection import checked_client
from distal.tables.draft import Draft
from distal.tables.recipe import Recipe
from distal.tables.summaries import Blocks, Held
from distal.tables.table import Table

if TYPE_CHECKING:
    from distal.remote.partitions import Partitions
    from distal.remote.tasks import Workers


def is_collection(data: Any) -> bool:
    """Tell a Dask array or data frame."""
    return hasattr(type(data), "__dask_graph__")


def absent_refused() -> DistalError:
    """Return the error for columns that only one of two tables has, where one stays on the workers."""
    return DistalError(
        f"{option('absent')} fits again for each new table, which takes both in this process. Give the Dask collection "
        "and the other table the same columns instead."
    )


@dataclass(frozen=True)
class Site:
    """A cluster, and the data to be fitted on it."""

    workers: "Workers"
    #: The data or, if its `partitions` stay on the workers, a sample of it.
    data: Any = None
    partitions: "Partitions | None" = None

    @classmethod
    def of(cls, client: Any, data: Any = None, absent: float | None = None) -> "Site":
        """Check the client, and have its workers read a Dask collection."""
        checked_client(client)
        from distal.remote import means  # noqa: F401  (it registers k-means on a cluster)
        from distal.remote.learning import sample
        from distal.remote.partitions import Partitions, opened
        from distal.remote.tasks import Workers

        workers = Workers.of(client)
        data = opened(data, workers) if is_collection(data) else data
        if not isinstance(data, Partitions):
            return cls(workers, data)
        if absent is not None:
            raise absent_refused()
        return cls(workers, sample(data), data)

    def laid_out(self, plan: Draft, recipe: Recipe, notes: list[str]) -> tuple[Table, Blocks]:
        """Return the partitions' labels with their kept columns, and the partitions as the recipe takes them."""
        from distal.remote.learning import laid_out

        assert self.partitions
        return laid_out(self.partitions, plan, recipe, notes)

    def measured(
        self, scaled: Any, measure: Measure, make: Callable[[Table, Measure], Source], labels: Any
    ) -> tuple[Source, Any]:
        """Return the source of scaled blocks, and their values. `make` gives the source of a table at hand."""
        from distal.remote.learning import Values, measured

        if isinstance(scaled, Held):
            return self.spread(make(scaled.table, measure)), scaled.table.cells
        source = measured(scaled, measure, make, labels)
        return source, Values(source)

    def spread(self, rows: Any) -> Source:
        """Return rows of this process as a source whose work runs on the cluster."""
        from distal.remote.source import Spread

        return Spread.of(rows, self.workers)
