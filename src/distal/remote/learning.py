"""Fitting rows that stay on the workers: column types come from a sample, and statistics from merged summaries."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from distal.engine.rows.held import ALL
from distal.engine.source import Positions
from distal.errors import DistalError, option
from distal.formulas.catalogue import resolve
from distal.formulas.measure import Measure
from distal.remote.dask_source import DaskSource
from distal.remote.partitions import Partitions, stacked
from distal.remote.remote_rows import RemoteRows
from distal.tables.alleles import called_like
from distal.tables.column_reader import ColumnReader
from distal.tables.columns import infer_columns, tidied
from distal.tables.draft import Draft
from distal.tables.ragged import Ragged, numbers_of
from distal.tables.recipe import Recipe
from distal.tables.roles import labelled_by
from distal.tables.schema import Schema
from distal.tables.series import at_steps, is_series
from distal.tables.summaries import Tally, fitted_columns
from distal.tables.table import InputRows, Table, as_table, complete_rows, framed, listed

#: The cells sampled to infer the column types, and the rows sampled to choose the form of the sums.
_SAMPLED_CELLS, _SAMPLED_ROWS = 1 << 20, 1000


class PartitionedBackend:
    """A Dask collection, whose partitions stay on the workers. Its methods are those of `LocalBackend`."""

    def __init__(self, partitions: Partitions) -> None:
        self.partitions = partitions
        #: Evenly spaced rows, as the user's kind of data, and rows with values that such a sample could miss.
        self.data = stacked(partitions.each(partial(_sampled, len(partitions))))

    def laid_out(self, plan: Draft, recipe: Recipe, notes: list[str]) -> tuple[Table, Table, Partitions]:
        """Read every partition as the sample was read."""
        partitions, schema = self.partitions, recipe.schema
        if schema:
            partitions = partitions.map(partial(_as_frame, schema.id, plan.table.rules))
            partitions = _with_levels(partitions, schema, plan, notes)
        partitions = partitions.kept("read")
        table = framed(pd.concat(partitions.each(partial(_carried, list(schema.kept) if schema else []))))
        table = replace(table, given=replace(plan.table.input, count=len(table), index=partitions.index))
        if recipe.missing == "drop":
            gapped, starts = partitions.each(recipe.gapped), np.cumsum([0, *partitions.lengths])
            table, dropped = complete_rows(table, np.concatenate(list(map(np.add, gapped, starts))))
            lengths = [n - len(rows) for n, rows in zip(partitions.lengths, gapped, strict=True)]
            left = Partitions(partitions.workers, list(compress(partitions.parts, lengths)), [n for n in lengths if n])
            partitions = left.map(lambda part: complete_rows(part, recipe.gapped(part))[0]).kept("drop")
            notes += dropped
        notes.append(f"The {len(table):,} rows stay on the workers, so tables of results have no measured columns.")
        return table, plan.table, partitions

    def measured(self, scaled: Any, measure: Measure, make: Callable[..., Any], labels: Any) -> tuple[DaskSource, Any]:
        """Fit the measure to a sample here, with the statistics of all rows, and put each partition under that fit."""
        scaled, step = scaled.kept("scale"), 1 + len(scaled) // _SAMPLED_ROWS
        samples = scaled.each(lambda part: part.take(np.arange(0, len(part), step)))
        index = stacked([part.index().to_series() for part in samples]).index
        rows = make(Table(stacked([part.cells for part in samples]), index), _taught(measure, scaled, samples[0].names))
        empty = rows.take(np.arange(0)).with_options(replace(rows.options, threads=1, progress=False))
        parts = scaled.map(lambda part: empty.adopt(part.cells, part.index())).started("check")
        source = DaskSource(RemoteRows.assembled(scaled.workers, parts, rows), rows.options, labels)
        return source, FetchedValues(source, samples[0].cells.shape[1])


def _taught(measure: Measure, scaled: Partitions, names: Any) -> Measure:
    """Return the measure with its `learned_option` worked out from all the partitions."""
    if not (measure.learn and (name := measure.learned_option)) or measure.params.get(name) is not None:
        return measure
    numbers = scaled.map(lambda part: replace(part, cells=numbers_of(part.cells)))
    learned = measure.learn(measure.params, fitted_columns(numbers, None, np.ones(len(names), bool), None, names))
    if learned.params.get(name) is None:
        raise DistalError(f"the variances of the columns are out of range. Scale them: {option('scale', 'zscore')}.")
    return resolve(measure, {name: learned.params[name]})


def _sampled(total: int, part: Any) -> Any:
    cells = part.cells if isinstance(part, Table) else part
    spaced = np.arange(0, cells.shape[0], 1 + total // int(np.clip(_SAMPLED_CELLS // cells.shape[1], 100, 20_000)))
    if isinstance(part, Table):
        rows, columns = part.where(lambda values: (values != 0) & (values != 1) & (values == values))
        return cells[np.union1d(spaced, rows[np.unique(columns, return_index=True)[1]])]
    return part.iloc[np.unique(np.concatenate([spaced, *(_first_distinct(column) for _, column in part.items())]))]


def _first_distinct(column: "pd.Series[Any]") -> Positions:
    """Return the rows of a column's first five distinct values, so that it is not mistaken for empty or binary."""
    for cells in (column.iloc[:64], column):
        firsts = np.flatnonzero(cells.notna() & ~(cells.astype(str) if cells.dtype == object else cells).duplicated())
        if len(firsts) >= 5:
            break
    return firsts[:5]


def _as_frame(label: str | None, rules: Mapping[str, Any] | None, part: Any) -> Table:
    table = replace(as_table(part.frame() if isinstance(part, Table) else part), rules=rules)
    return replace(table, labels=table.index()) if label is None else labelled_by(table, label)


def _with_levels(partitions: Partitions, schema: Schema, plan: Draft, notes: list[str]) -> Partitions:
    """Tidy the cells. All the partitions together decide which spellings are one category, and which are gaps."""
    hashed = replace(schema, columns=tuple(c for c in schema.columns if c.is_locus and c.reading == "level"))
    if hashed.columns:
        partitions = partitions.map(partial(_called, hashed))
    literal = [*plan.types, *listed((plan.table.rules or {}).get("verbatim"))]
    literal = [name for name in schema.categories if name in literal or plan.table.cells[name].dtype == "category"]
    changes, words = {}, [name for name in schema.categories if name not in literal]
    for name, counts in partitions.summary(partial(Tally.of, words)).counts.items() if words else ():
        # A short stand-in for the column, with every value in about its true proportion.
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


def _called(schema: Schema, table: Table) -> Table:
    return called_like(schema, table)[1]


def _tidy(
    others: Schema, literal: list[str], types: Mapping[str, Any], changes: Mapping[str, Any], table: Table
) -> Table:
    table = infer_columns(tidied(others, table, []), literal, types, [])[1]
    return replace(table, cells=table.cells.assign(**{name: table.cells[name].map(to) for name, to in changes.items()}))


def _carried(names: list[str], table: Table) -> pd.DataFrame:
    return table.cells[names].set_axis(table.index()) if names else pd.DataFrame(index=table.index())


@dataclass(frozen=True)
class FetchedValues:
    """The scaled rows of a fit, which are fetched as they are indexed."""

    source: DaskSource
    n_columns: int

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.source), self.n_columns

    def __getitem__(self, rows: Any) -> Any:
        fetched = self.source.fetch(np.arange(len(self.source))[rows])
        if is_series(fetched.values):
            return at_steps(fetched.values.sequences[0], np.arange(self.n_columns))[:, 0]
        return fetched.values if isinstance(fetched.values, Ragged) else fetched.dense(ALL)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self[:], dtype)


def adopted(
    partitions: Partitions, fitted: DaskSource, make: Callable[[Any], Any]
) -> tuple[DaskSource, Table, list[str], Partitions]:
    """Return the source of new partitions, their labels with the unmeasured columns, and the notes.

    `make` is `new_rows` for one partition.
    """
    partitions = partitions.map(partial(_matched, make)).kept("adopt")
    found = partitions.each(lambda new: (_carried(new.carried, new.rows), new.rows.input, new.notes))
    frames, inputs, notes = zip(*found, strict=True)
    starts = np.cumsum([0, *partitions.lengths[:-1]])
    taken = np.concatenate([start + given.taken for start, given in zip(starts, inputs, strict=True)])
    given = InputRows(len(partitions), index=partitions.index, columns=inputs[0].columns).take(taken)
    table = replace(framed(pd.concat(frames)), given=given)
    parts, like = partitions.map(attrgetter("source")).started("check"), fitted.remote.like
    source = DaskSource(RemoteRows.assembled(partitions.workers, parts, like), fitted.options, table.labels)
    distinct = list(dict.fromkeys(note for told in notes for note in told))
    return source, table, distinct, partitions.map(attrgetter("matched"))


def _matched(make: Callable[[Any], Any], part: Any) -> Any:
    if not isinstance(part, Table):
        return make(part)
    new = make(part.cells)  # An array has no labels, so its rows are named by their positions in the collection.
    new.source.labels = labels = part.index()[new.rows.index()]
    return replace(new, rows=replace(new.rows, labels=labels))
