"""Where a fit keeps its rows: in this process, or on Dask workers. Importing this loads no Dask."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

from distal.engine.source import Source
from distal.errors import DistalError, option, warn
from distal.formulas.measure import Measure
from distal.remote.connection import check_client
from distal.tables.draft import Draft
from distal.tables.recipe import Recipe
from distal.tables.summaries import Held, TableBlocks
from distal.tables.table import Table, complete_rows

if TYPE_CHECKING:
    from distal.remote.learning import PartitionedBackend
    from distal.remote.tasks import Workers


def is_collection(data: Any) -> bool:
    """Tell whether the data is a Dask array or data frame."""
    return hasattr(type(data), "__dask_graph__")


def absent_refused() -> DistalError:
    """Return the error for the option `absent` with rows that stay on the workers."""
    return DistalError(
        f"{option('absent')} fits again for each new table, which needs both tables in this process. Give the Dask "
        "collection and the other table the same columns instead."
    )


@dataclass(frozen=True)
class LocalBackend:
    """Data in this process. Given `workers`, the distances between its rows are computed on them."""

    data: Any
    workers: "Workers | None" = None

    def laid_out(self, plan: Draft, recipe: Recipe, notes: list[str]) -> tuple[Table, Table, TableBlocks]:
        """Return the table that labels the results, the rows that are in this process, and all rows to learn from."""
        table = plan.table
        if recipe.missing == "drop":
            table, dropped = complete_rows(table, recipe.gapped(table))
            notes += dropped
        return table, table, Held(table)

    def measured(self, scaled: Any, measure: Measure, make: Callable[..., Source], labels: Any) -> tuple[Source, Any]:
        """Return the source of scaled blocks, and their values. `make(table, measure)` gives a local table's source."""
        return self.source_for(make(scaled.table, measure)), scaled.table.cells

    def source_for(self, rows: Any) -> Source:
        """Return local rows as a source whose work runs on the workers, if there are any."""
        if self.workers is None:
            return cast(Source, rows)
        from distal.remote.dask_source import DaskSource

        return DaskSource.of(rows, self.workers)


def workers_of(client: Any) -> "Workers | None":
    """Check the client, if there is one, and return its workers. Warn if nothing would run yet."""
    if client is None:
        return None
    check_client(client)  # before the import, which needs Dask
    from distal.remote.tasks import Workers

    if not (workers := Workers(client)).threads():
        address = client.scheduler.address
        warn(f"the Dask scheduler has no workers, so the work waits for one. Start one with: dask worker {address}")
    return workers


def backend_for(workers: "Workers | None", data: Any, absent: float | None) -> "LocalBackend | PartitionedBackend":
    """Have the workers read a Dask collection. It stays on them unless it is small."""
    if workers is None or not is_collection(data):
        return LocalBackend(data, workers)
    from distal.remote.learning import PartitionedBackend
    from distal.remote.partitions import Partitions, opened

    if not isinstance(data := opened(data, workers), Partitions):
        return LocalBackend(data, workers)
    if absent is not None:
        raise absent_refused()
    return PartitionedBackend(data)
