"""The scaling `auto`, which a table gets by default: the steps for each column, chosen from its values."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from distal.tables.shared_units import are_sparse_counts, shared_unit
from distal.tables.summaries import Moments, TableBlocks, Vector
from distal.tables.table import Table, columns_named, is_sparse, row_blocks, some_columns
from distal.tables.taming import OrderedColumns, logged, percentile_sample

Flags = NDArray[np.bool_]

#: How many columns a note on a rule names.
_NAMED = 8


@dataclass(frozen=True)
class Survey:
    """What the default rules ask of some columns of numbers. Each statistic is taken once, if it is needed."""

    blocks: TableBlocks

    @cached_property
    def moments(self) -> Moments:
        """Those of all the rows."""
        return self.blocks.summary(Moments.of)

    @cached_property
    def sample(self) -> Any:
        """The rows on which percentiles are taken."""
        return percentile_sample(self.blocks, len(self.moments.low))

    @property
    def are_sparse_counts(self) -> bool:
        """Whether these are abundances, as of species in samples."""
        return are_sparse_counts(self.sample, self.moments)

    def two_valued(self) -> Flags:
        """Tell which columns hold exactly two values."""
        found = self.moments.seems_two_valued.copy()
        if len(at := np.flatnonzero(found)):
            ends = self.moments.low[at], self.moments.high[at]
            found[at] = ~self.blocks.summary(partial(_Between.of, at, *ends)).found
        return found

    def skewed_and_wild(self) -> tuple[Flags, Flags]:
        """Tell which columns are skewed amounts, and which have wild values once those are logarithms."""
        skewed, wild = np.zeros((2, len(self.moments.low)), bool)
        for part in OrderedColumns.of(self.sample):
            ends = np.array([self.moments.low[part.positions], self.moments.high[part.positions]])
            skewed[part.positions] = amounts = part.skewed_amounts(*ends)
            if amounts.any():
                line = part.log_line(*ends)[:, amounts]
                part.values[amounts] = logged(part.values[amounts], *line[:, :, None])
                ends[:, amounts] = logged(ends[:, amounts], *line)
            _, lower, upper, _, _ = part.tame_line(*ends)
            wild[part.positions] = (ends[0] < lower) | (ends[1] > upper)
        return skewed, wild


@dataclass(frozen=True)
class _Between:
    """Whether each of some columns has a value strictly between its lowest and its highest."""

    found: Flags

    @classmethod
    def of(cls, columns: NDArray[np.intp], low: Vector, high: Vector, table: Table) -> Self:
        found = np.zeros(len(columns), bool)
        if is_sparse(table.cells):
            cells = table.cells[:, columns].tocoo()
            found[cells.col[(cells.data > low[cells.col]) & (cells.data < high[cells.col])]] = True
            return cls(found | ((low < 0) & (high > 0) & (np.bincount(cells.col, minlength=len(low)) < len(table))))
        for rows in row_blocks(table.cells.shape, 8):
            block = some_columns(table.cells[rows], columns)
            found |= ((block > low) & (block < high)).any(axis=0)
        return cls(found)

    def merge(self, other: Self) -> Self:
        return type(self)(self.found | other.found)


def automatic_steps(survey: Survey, names: Sequence[Any], alone: bool, notes: list[str]) -> list[tuple[str, ...]]:
    """Return each column's steps, and note the rules that applied. `alone`: no other column is measured."""
    if alone and (reason := shared_unit(survey.sample, survey.moments)):
        notes.append(f"{reason}, so the columns share one unit and are not scaled.")
        return [()] * len(names)
    flags = survey.two_valued()
    skewed, wild = survey.skewed_and_wild()
    findings = {
        "Skewed amounts are measured by their logarithms ('log')": skewed,
        "Values over three deviations out are pulled in ('tame')": wild & ~flags,
        "Two values become 0 and 1 ('range'), which counts for less than a z-score": flags,
    }
    for rule, found in findings.items():
        if found.any():
            notes.append(f"{rule}: {columns_named([names[int(at)] for at in np.flatnonzero(found)], _NAMED)}.")
    # `tame` leaves a column without wild values as it is, so all can share one list of steps.
    usual = ("tame", "zscore") if (wild & ~flags).any() else ("zscore",)
    kinds = [usual, ("log", *usual), ("range",)]
    return [kinds[kind] for kind in np.where(flags, 2, skewed).tolist()]
