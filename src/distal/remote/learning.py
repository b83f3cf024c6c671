"""Fitting rows that stay on the workers: their columns from a sample, and all else from summaries that merge."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from distal.engine.local import Rows, measure_rows
from distal.engine.options import Options
from distal.engine.rows.held import ALL
from distal.engine.source import Positions
from distal.errors import DistalError, option
from distal.formulas.catalogue import resolve
from distal.formulas.measure import Measure
from distal.remote.dask_source import DaskSource
from distal.remote.partitions import Partitions, stacked
from distal.remote.remote_rows import RemoteRows
from distal.tables.bits import Bits
from distal.tables.column_reader import ColumnReader
from distal.tables.columns import infer_columns, tidied
from distal.tables.draft import Draft
from distal.tables.recipe import Recipe
from distal.tables.roles import labelled_by
from distal.tables.schema import Schema
from distal.tables.summaries import Moments, Tally, Vector
from distal.tables.table import InputRows, Table, as_table, complete_rows, framed, is_sparse, listed

#: Cells in the sample that settles the columns, and rows in the one that settles the form of the sums.
_SAMPLED_CELLS, _SAMPLED_ROWS = 1 << 20, 1000


def sample(partitions: Partitions) -> Any:
    """Return evenly spaced rows as the user's kind of data, with rows that show what else each column holds."""
    return stacked(partitions.each(partial(_sampled, len(partitions))))


def _sampled(total: int, part: Any) -> Any:
    cells = part.cells if isinstance(part, Table) else part
    spaced = np.arange(0, cells.shape[0], 1 + total // int(np.clip(_SAMPLED_CELLS // cells.shape[1], 100, 20_000)))
    if isinstance(part, Table):
        rows, columns = part.where(lambda values: (values != 0) & (values != 1) & (values == values))
        return cells[np.union1d(spaced, rows[np.unique(columns, return_index=True)[1]])]
    return part.iloc[np.unique(np.concatenate([spaced, *(_witnesses(column) for _, column in part.items())]))]


def _witnesses(column: "pd.Series[Any]") -> Positions:
    """Return where the first few values first occur: then no column passes for empty, or for flags, that is not."""
    for cells in (column.iloc[:64], column):
        firsts = np.flatnonzero(cells.notna() & ~(cells.astype(str) if cells.dtype == object else cells).duplicated())
        if len(firsts) >= 5:
            break
    return firsts[:5]


def laid_out(partitions: Partitions, plan: Draft, recipe: Recipe, notes: list[str]) -> tuple[Table, Partitions]:
    """Read every partition as the sample was read. Return the labels with the kept columns, and the tidy partitions."""
    schema = recipe.schema
    if schema:
        partitions = partitions.map(partial(_as_frame, schema.id, plan.table.rules))
        partitions = _with_levels(partitions, schema, plan, notes)
    partitions = partitions.kept("read")
    table = carried(partitions.each(partial(_carried, list(schema.kept) if schema else [])))
    table = replace(table, given=replace(plan.table.input, count=len(table), index=partitions.index))
    if recipe.missing == "drop":
        gapped, starts = partitions.each(recipe.gapped), np.cumsum([0, *partitions.lengths])
        table, dropped = complete_rows(table, np.concatenate(list(map(np.add, gapped, starts))))
        left = [
            (part, n - len(rows)) for part, n, rows in zip(partitions.parts, partitions.lengths, gapped, strict=True)
        ]
        parts, lengths = map(list, zip(*(pair for pair in left if pair[1]), strict=True))
        partitions = Partitions(partitions.workers, parts, lengths).map(partial(_complete, recipe)).kept("drop")
        notes += dropped
    notes.append(f"The {len(table):,} rows stay on the workers, so tables of results have no measured columns.")
    return table, partitions


def _as_frame(label: str | None, rules: Mapping[str, Any] | None, part: Any) -> Table:
    table = replace(as_table(part.frame() if isinstance(part, Table) else part), rules=rules)
    return replace(table, labels=table.index()) if label is None else labelled_by(table, label)


def _with_levels(partitions: Partitions, schema: Schema, plan: Draft, notes: list[str]) -> Partitions:
    """Tidy the cells. Which spellings of a category are one, and which are gaps, is settled over all partitions."""
    literal = [*plan.types, *listed((plan.table.rules or {}).get("verbatim"))]
    literal = [name for name in schema.categories if name in literal or plan.table.cells[name].dtype == "category"]
    changes, words = {}, [name for name in schema.categories if name not in literal]
    for name, counts in partitions.summary(partial(Tally.of, words)).counts.items() if words else ():
        # The column in miniature: every value, about as often as it occurs.
        repeats = np.ceil(np.array(list(counts.values())) * min(1, _SAMPLED_CELLS / len(partitions))).astype(np.intp)
        cells = pd.Series(list(counts), name=name).repeat(repeats).reset_index(drop=True)
        reader = ColumnReader(Table(cells.to_frame(), rules=plan.table.rules))
        reader.place = lambda _: "some row"
        with reader.gathering():
            changes[name] = dict(zip(counts, reader.words(name).iloc[repeats.cumsum() - 1], strict=True))
        reader.conclude(found := list[str]())
        notes += [note for note in found if note not in notes]
    others = replace(schema, columns=tuple(column for column in schema.columns if column.reading != "level"))
    return partitions.map(partial(_tidy, others, literal, plan.types, changes))


def _tidy(
    others: Schema, literal: list[str], types: Mapping[str, Any], changes: Mapping[str, Any], table: Table
) -> Table:
    table = infer_columns(tidied(others, table, []), literal, types, [])[1]
    return replace(table, cells=table.cells.assign(**{name: table.cells[name].map(to) for name, to in changes.items()}))


def _complete(recipe: Recipe, table: Table) -> Table:
    return complete_rows(table, recipe.gapped(table))[0]


def _carried(names: list[str], table: Table) -> pd.DataFrame:
    return table.cells[names].set_axis(table.index()) if names else pd.DataFrame(index=table.index())


def carried(frames: list[pd.DataFrame]) -> Table:
    """Return each partition's labels and unmeasured columns as one table."""
    return framed(pd.concat(frames))


def measured(scaled: Partitions, measure: Measure, make: Callable[[Table, Measure], Any], labels: Any) -> DaskSource:
    """Put scaled partitions under a measure. `make` does that for a table at hand."""
    scaled = scaled.kept("scale")
    samples = scaled.each(partial(_spaced, 1 + len(scaled) // _SAMPLED_ROWS))
    table = Table(
        stacked([part.cells for part in samples]), stacked([part.index().to_series() for part in samples]).index
    )
    rows: Rows = make(table, _taught(measure, scaled, samples[0].names))
    parts = scaled.map(partial(_adopted, rows.take(np.arange(0)))).started("check")
    return DaskSource(RemoteRows.assembled(scaled.workers, parts, rows), rows.options, labels)


def _spaced(step: int, table: Table) -> Table:
    return table.take(np.arange(0, len(table), step))


def _adopted(like: Rows, table: Table) -> Rows:
    return like.with_options(replace(like.options, threads=1, progress=False)).adopt(table.cells, table.index())


def _taught(measure: Measure, scaled: Partitions, names: Any) -> Measure:
    """Give a measure what it would learn from all the rows, by way of a few made-up rows with the same spread."""
    name = next((name for name in ("ranges", "V", "VI") if name in measure.options), None)
    if not measure.builtin or name is None or measure.params.get(name) is not None:
        return measure
    moments = scaled.summary(Moments.of)
    if name == "ranges":
        return resolve(measure, {name: np.nan_to_num(np.c_[moments.low, moments.high])})
    if name == "V":
        root = (moments.deviation(1) / moments.factor)[None]
    else:
        root = scaled.summary(partial(_Scatter.of, moments)).root / moments.factor / np.sqrt(max(len(scaled) - 1, 1))
    rows = np.r_[root, -root] * np.sqrt(len(root) - 0.5)
    learned = measure_rows(rows, measure, Options(missing="pairwise"), columns=names).measure
    if learned.params.get(name) is None:
        raise DistalError(f"the variances of the columns are out of range. Scale them: {option('scale', 'zscore')}.")
    return learned


@dataclass(frozen=True)
class _Scatter:
    """R of the QR decomposition of the centred rows. R'R is their scatter, and no square is ever formed."""

    root: Vector

    @classmethod
    def of(cls, moments: Moments, table: Table) -> "_Scatter":
        """Summarise a partition about the mean of all, in the units of `moments`."""
        centred = _dense(table.cells) * moments.factor - moments.low * moments.factor - moments.rise
        gaps = np.isnan(centred).any(axis=0)  # They are passed on, for the measure to refuse.
        return cls(np.where(gaps, np.nan, np.linalg.qr(np.nan_to_num(centred), "r")))

    def merge(self, other: "_Scatter") -> "_Scatter":
        both = np.r_[self.root, other.root]
        return _Scatter(np.where(np.isnan(both).any(axis=0), np.nan, np.linalg.qr(np.nan_to_num(both), "r")))


def _dense(cells: Any) -> NDArray[Any]:
    return np.asarray(cells.unpacked() if isinstance(cells, Bits) else cells.toarray() if is_sparse(cells) else cells)


@dataclass(frozen=True)
class Values:
    """The scaled rows of a fit, which are fetched as they are indexed."""

    source: DaskSource

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.source), self.source.shelf.like.fitted.n_columns

    def __getitem__(self, rows: Any) -> NDArray[Any]:
        return self.source.fetch(np.arange(len(self.source))[rows]).dense(ALL)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self[:], dtype)


def adopted(
    partitions: Partitions, fitted: DaskSource, make: Callable[[Any], Any]
) -> tuple[DaskSource, Table, list[str]]:
    """Put new rows under a fit. `make` does that for data at hand, and gives its source, rows, carried and notes.

    Return their source, their labels with the columns that are carried along, and the notes.
    """
    partitions = partitions.map(partial(_matched, make)).kept("adopt")
    found = partitions.each(lambda new: (_carried(new.carried, new.rows), new.rows.input, new.notes))
    frames, inputs, notes = zip(*found, strict=True)
    starts = np.cumsum([0, *partitions.lengths[:-1]])
    taken = np.concatenate([start + given.taken for start, given in zip(starts, inputs, strict=True)])
    given = InputRows(len(partitions), index=partitions.index, columns=inputs[0].columns).take(taken)
    table, parts = replace(carried(list(frames)), given=given), partitions.map(attrgetter("source")).started("check")
    source = DaskSource(
        RemoteRows.assembled(partitions.workers, parts, fitted.shelf.like), fitted.options, table.labels
    )
    return source, table, list(dict.fromkeys(note for told in notes for note in told))


def _matched(make: Callable[[Any], Any], part: Any) -> Any:
    if not isinstance(part, Table):
        return make(part)
    new = make(part.cells)  # An array has no labels, so its rows are named by their positions in the collection.
    new.source.labels = labels = part.index()[new.rows.index()]
    return replace(new, rows=replace(new.rows, labels=labels))
