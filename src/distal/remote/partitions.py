"""A Dask array or data frame, as tables on the workers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd
from dask.sizeof import sizeof

from distal import tuning
from distal.engine.source import Positions
from distal.engine.sweep import spans
from distal.errors import DistalError
from distal.remote.tasks import Future, Workers
from distal.tables.ragged import Ragged
from distal.tables.summaries import Held, S, Vector
from distal.tables.table import Table, as_table, is_sparse, some_columns

T = TypeVar("T")
Change = Callable[[Any], Any]


@dataclass(frozen=True)
class Partitions:
    """Blocks of consecutive rows, none of them empty, and the functions that are yet to be applied to each."""

    workers: Workers
    parts: list[Future]
    lengths: list[int]
    changes: tuple[Change, ...] = ()
    #: The index of a data frame, which results keep.
    index: "pd.Index[Any] | None" = None

    def __len__(self) -> int:
        return sum(self.lengths)

    def map(self, change: Change) -> Self:
        return replace(self, changes=(*self.changes, change))

    def started(self, name: str) -> list[Future]:
        """Start the changes, and leave their results on the workers."""
        call = partial(reduce, lambda value, change: change(value), self.changes)
        return [self.workers.submit(name, call, part) for part in self.parts]

    def kept(self, name: str) -> Self:
        """Return the partitions with their changes made once and for all."""
        return replace(self, parts=self.started(name), changes=())

    def each(self, call: Callable[[Any], T]) -> list[T]:
        """Return a call's result for each partition, in order."""
        return self.workers.gather(self.map(call).started("summary"))

    def summary(self, of: Callable[[Table], S]) -> S:
        return reduce(lambda first, second: first.merge(second), self.each(of))

    def rows(self, positions: Positions) -> Any:
        starts = np.cumsum([0, *self.lengths])
        wanted = np.split(positions, positions.searchsorted(starts[1:-1]))
        pieces = [
            self.workers.submit("sample", partial(_cells_at, rows - start), part)
            for part, rows, start in zip(self.started("scale"), wanted, starts, strict=False)
        ]
        return stacked(self.workers.gather(pieces))

    def ranked(self, ranks: Positions) -> Vector:
        """Sort a few whole columns at a time on one worker, so that no worker needs the whole table."""
        parts, submit = self.started("scale"), self.workers.submit

        def job(columns: range) -> Future:
            wanted = ranks[:, columns]
            pieces = [submit("columns", lambda t: some_columns(t.cells, np.array(columns)), part) for part in parts]
            return submit("rank", lambda *pieces: Held(Table(stacked(pieces))).ranked(wanted), *pieces)

        groups = spans(ranks.shape[1], max(1, tuning.SORTED_COLUMN_BYTES // (8 * len(self))))
        found = np.empty(ranks.shape)
        for columns, values in self.workers.stream((columns, job(columns)) for columns in groups):
            found[:, columns] = values
        return found


def _cells_at(positions: Positions, table: Table) -> Any:
    return table.cells[positions]


def stacked(pieces: Sequence[Any]) -> Any:
    """Return frames, arrays, `Bits`, `Ragged` rows or sparse matrices, one below the other."""
    if isinstance(pieces[0], pd.DataFrame | pd.Series):
        return pd.concat(pieces)
    if is_sparse(pieces[0]):
        from scipy.sparse import vstack

        return vstack(pieces, "csr")
    if isinstance(pieces[0], Ragged):
        return Ragged.stacked(pieces)
    if hasattr(pieces[0], "packed"):
        return replace(pieces[0], packed=np.concatenate([bits.packed for bits in pieces]))
    return (np.ma.concatenate if any(map(np.ma.isMaskedArray, pieces)) else np.concatenate)(pieces)


def _numbered(start: int | None, part: Any) -> Any:
    """Label a partition's rows by their positions from `start`. With None, it keeps its own labels."""
    if start is None:
        return part
    positions = pd.RangeIndex(start, start + part.shape[0])
    if isinstance(part, pd.DataFrame):
        return part.set_axis(positions)
    return replace(as_table(part), labels=positions)


def _delayed(collection: Any) -> list[Any]:
    if hasattr(collection, "to_frame"):
        collection = collection.to_frame()
    if hasattr(collection, "columns"):
        return list(collection.to_delayed())
    if getattr(collection, "ndim", None) != 2:
        raise DistalError("the Dask collection is not rows by columns. Give a data frame or a two-dimensional array.")
    if collection.numblocks[1] > 1:
        collection = collection.rechunk({1: -1} | ({} if np.isnan(collection.shape[0]) else {0: "auto"}))
    return list(collection.to_delayed()[:, 0])


@dataclass(frozen=True)
class Folder:
    """A collection that distal opened itself. As with any file, its results are indexed by their labels."""

    collection: Any

    def __dask_graph__(self) -> Any:
        return self.collection.__dask_graph__()


def from_folder(folder: Path) -> Folder:
    """Return a Zarr array, or else a folder of Parquet files, as a collection. The workers must see the same path."""
    import dask.array
    import dask.dataframe

    try:
        if folder.suffix.lower() == ".zarr":
            return Folder(dask.array.from_zarr(str(folder.absolute())))
        import pyarrow as pa

        # Beside a null, pandas would round a long integer to a float.
        exact = {"types_mapper": {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}.get}
        return Folder(dask.dataframe.read_parquet(str(folder.absolute()), arrow_to_pandas=exact))
    except (OSError, ValueError) as error:
        raise DistalError(
            f"cannot read {str(folder)!r}: {error}. Give a folder of Parquet files, or a Zarr array named .zarr."
        ) from error


def opened(collection: Any, workers: Workers) -> Any:
    """Compute a collection on the workers. Return `Partitions` of frames or tables or, if it is small, the data."""
    if is_folder := isinstance(collection, Folder):
        collection = collection.collection
    parts = workers.client.compute(_delayed(collection))
    survey = Partitions(workers, parts, []).each(lambda p: (p.shape[0], sizeof(p), getattr(p, "index", None)))
    lengths, sizes, indexes = zip(*survey, strict=True)
    index = None if indexes[0] is None else indexes[0].append(list(indexes[1:]))
    # Each file of a Parquet folder counts its rows from 0, and such numbers cannot label them.
    counted = index is not None and index.name is None and index.dtype.kind in "iu" and index.has_duplicates
    if sum(sizes) <= tuning.FETCHED_BYTES or not sum(lengths):
        table = as_table(stacked(workers.gather(parts)), one_row=True)
        return replace(table, labels=None if counted else table.labels, given=None if is_folder else table.given)
    numbered, starts = counted or not hasattr(collection, "index"), np.cumsum([0, *lengths]).tolist()
    parts = [
        workers.submit("label", partial(_numbered, start if numbered else None), part)
        for part, start, length in zip(parts, starts, lengths, strict=False)
        if length
    ]
    return Partitions(workers, parts, [length for length in lengths if length], index=None if is_folder else index)
