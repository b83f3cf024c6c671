"""Where a fit runs: in this process, or on a Dask cluster. Importing this loads no Dask."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

from distal.engine.source import Source
from distal.errors import DistalError, option
from distal.formulas.measure import Measure
from distal.remote.connection import checked_client
from distal.tables.draft import Draft
from distal.tables.recipe import Recipe
from distal.tables.summaries import Blocks, Held
from distal.tables.table import Table, complete_rows

if TYPE_CHECKING:
    from distal.remote.partitions import Partitions
    from distal.remote.tasks import Workers

MakeSource = Callable[[Table, Measure], Source]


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
    """Data in this process. Given `workers`, the distances between its rows are computed on them."""

    data: Any
    workers: "Workers | None" = None

    def laid_out(self, plan: Draft, recipe: Recipe, notes: list[str]) -> tuple[Table, Table, Blocks]:
        """Return the table that results are labelled from, the rows that are at hand, and all rows to learn from."""
        table = plan.table
        if recipe.missing == "drop":
            table, dropped = complete_rows(table, recipe.gapped(table))
            notes += dropped
        return table, table, Held(table)

    def measured(self, scaled: Any, measure: Measure, make: MakeSource, labels: Any) -> tuple[Source, Any]:
        """Return the source of scaled blocks, and their values. `make` gives the source of a table at hand."""
        return self.spread(make(scaled.table, measure)), scaled.table.cells

    def spread(self, rows: Any) -> Source:
        """Return a source of this process as one whose work runs at this site."""
        if self.workers is None:
            return cast(Source, rows)
        from distal.remote.dask_source import DaskSource

        return DaskSource.of(rows, self.workers)


@dataclass(frozen=True, kw_only=True)
class _PartitionedSite(Site):
    """A Dask collection, whose partitions stay on the workers. `data` is a sample of it."""

    partitions: "Partitions"

    def laid_out(self, plan: Draft, recipe: Recipe, notes: list[str]) -> tuple[Table, Table, Blocks]:
        from distal.remote.learning import laid_out

        table, blocks = laid_out(self.partitions, plan, recipe, notes)
        return table, plan.table, blocks

    def measured(self, scaled: Any, measure: Measure, make: MakeSource, labels: Any) -> tuple[Source, Any]:
        from distal.remote.learning import Values, measured

        source = measured(scaled, measure, make, labels)
        return source, Values(source)


def site_of(client: Any, data: Any = None, absent: float | None = None) -> Site:
    """Check the client, if there is one, and have its workers read a Dask collection."""
    if client is None:
        return Site(data)
    checked_client(client)
    from distal.remote import remote_points  # noqa: F401  (it registers k-means on a cluster)
    from distal.remote.learning import sample
    from distal.remote.partitions import Partitions, opened
    from distal.remote.tasks import Workers

    workers = Workers.of(client)
    data = opened(data, workers) if is_collection(data) else data
    if not isinstance(data, Partitions):
        return Site(data, workers)
    if absent is not None:
        raise absent_refused()
    return _PartitionedSite(sample(data), workers, partitions=data)
