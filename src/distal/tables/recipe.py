"""How a table is encoded, weighted and scaled into the measured rows: learned once, and applied to any block."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from distal.errors import DistalError, named, option
from distal.tables.bits import Bits
from distal.tables.scaling import FLATTEN, Step, learn_step
from distal.tables.schema import Column, Schema
from distal.tables.series import is_series, scaled_series
from distal.tables.summaries import Moments, TableBlocks, Tally, Vector
from distal.tables.table import LISTED, Table, some_columns
from distal.tables.weights import variance_weights

B = TypeVar("B", bound=TableBlocks)


@dataclass(frozen=True, eq=False)
class Recipe:
    """Which columns are measured, and how they are read, weighted and scaled."""

    #: None for a matrix, which is measured whole.
    schema: Schema | None
    #: The number of columns of the matrix, or of the one that the schema reads.
    width: int
    #: The type of the scaled values.
    dtype: np.dtype[Any]
    #: The positions of the columns of weight above 0; None for all.
    used: NDArray[np.intp] | None = None
    #: One for each column that is used.
    weights: Vector | None = None
    steps: tuple[Step, ...] = ()
    #: Whether categories are compared as such, which leaves only the numeric columns to scale.
    mixed: bool = False
    #: Whether a row of total 0 becomes gaps under "proportion", and so gets the `undefined` distance, or is refused.
    lenient: bool = False
    #: The rule for gaps: "raise", "pairwise" or "drop".
    missing: str = "pairwise"

    @property
    def makes_gaps(self) -> bool:
        """Whether scaled rows can have gaps that the data did not have."""
        return self.lenient and any(step.name == "proportion" for step in self.steps)

    @cached_property
    def names(self) -> Sequence[Any]:
        """What messages call the measured columns: their names, or their positions in a matrix."""
        every: Sequence[Any] = self.schema.names if self.schema else range(self.width)
        if self.schema and self.schema.is_fingerprint:
            every = [f"{every[0]}[{bit}]" for bit in range(self.width)]
        return every if self.used is None else [every[at] for at in self.used.tolist()]

    @cached_property
    def types(self) -> list[str] | None:
        """The type of each measured column; None for a matrix."""
        if self.schema is None:
            return None
        types = [column.type for column in self.schema.columns] * (self.width if self.schema.is_fingerprint else 1)
        return types if self.used is None else [types[at] for at in self.used]

    @cached_property
    def _scaled(self) -> NDArray[np.intp] | None:
        """The positions of the measured columns that are scaled; None for all."""
        if not self.mixed or self.types is None or set(self.types) == {"numeric"}:
            return None
        return np.flatnonzero(np.equal(self.types, "numeric"))

    def weighted(self, weights: Vector | None) -> "Recipe":
        """Return the recipe with a weight for each measured column, less the columns where that is 0."""
        if weights is None or weights.all():
            return replace(self, weights=weights)
        used = np.flatnonzero(weights)
        return replace(self, used=used if self.used is None else self.used[used], weights=weights[used])

    def widened(self, columns: tuple[Column, ...]) -> "Recipe":
        """Return the recipe with more columns, of weight 1, and with its scaling yet to be learned."""
        assert self.schema
        added = np.arange(self.width, self.width + len(columns))
        return replace(
            self,
            schema=replace(self.schema, columns=self.schema.columns + columns),
            width=self.width + len(columns),
            used=None if self.used is None else np.r_[self.used, added],
            weights=None if self.weights is None else np.r_[self.weights, np.ones(len(columns))],
            steps=(),
        )

    def gapped(self, table: Table) -> NDArray[np.intp]:
        """Return the positions of the rows that lack a measured value."""
        if self.schema:
            return np.flatnonzero(table.part(self.schema.names).isna().any(axis=1))
        rows, columns = table.where(np.isnan)
        return np.unique(rows if self.used is None else rows[np.isin(columns, self.used)])

    def apply(self, table: Table, notes: list[str]) -> Table:
        """Return a block of rows as the matrix to measure. Anything that the user should know is added to `notes`."""
        table = self._encode(table, notes, check=bool(self.steps))
        for step in self.steps:
            table = self._scale(step, table, notes)
        return table

    def _encode(self, table: Table, notes: list[str], check: bool) -> Table:
        """Return the measured columns as a matrix. `check` refuses now what scaling would hide from the engine."""
        values = table.cells
        if self.schema:
            from distal.tables.columns import encode

            values = encode(self.schema, table, notes)
        if values.shape[1] != self.width:
            noun = "bits" if isinstance(values, Bits) else "columns"
            raise DistalError(
                f"the rows have {values.shape[1]:,} {noun}, and the fitted rows have {self.width:,}. "
                f"Give the same {noun}, in the same order."
            )
        values = values if self.used is None else some_columns(values, self.used)
        # Scaling reads the values row by row, several times, so one contiguous copy is quicker.
        values = np.ascontiguousarray(values) if check and isinstance(values, np.ndarray) else values
        encoded = Table(values, table.labels, self.names)
        if check and not isinstance(values, Bits) and values.dtype.kind == "f":
            encoded.refuse(np.isinf, "is infinite. Mend it, or make it NaN to treat it as a gap.")
            if self.lenient and self.missing == "raise":  # the engine may be told to let gaps through
                encoded.refuse(np.isnan, f"is missing. Fill it, or use {option('missing', 'pairwise')}.")
        return encoded

    def _scale(self, step: Step, table: Table, notes: list[str]) -> Table:
        if is_series(table.cells):
            return scaled_series(table, self.dtype, partial(self._scale, step, notes=notes))
        if isinstance(table.cells, Bits):
            if step.name == "presence":
                return table
            table = replace(table, cells=table.cells.unpacked())
        part, at = _part(self._scaled, table), self._scaled
        weights = self.weights if at is None or self.weights is None else self.weights[at]
        scaled = step.apply(part, self.dtype, weights, notes)
        if step.name == "proportion" and not self.lenient:
            _refuse_empty_rows(part, scaled)
        if at is None:
            return scaled
        values = table.cells.astype(self.dtype)
        values[:, at] = scaled.cells
        return replace(table, cells=values)


def _part(positions: NDArray[np.intp] | None, table: Table) -> Table:
    if positions is None:
        return table
    names = table.names and [table.names[at] for at in positions]
    return Table(some_columns(table.cells, positions), table.labels, names)


def _refuse_empty_rows(before: Table, after: Table) -> None:
    if not (gaps := after.where(np.isnan)[0]).size:
        return
    fresh = np.bincount(gaps, minlength=len(after)) > np.bincount(before.where(np.isnan)[0], minlength=len(after))
    if fresh.any():
        raise DistalError(
            f"{option('scale', 'proportion')} is undefined for {named('row', np.flatnonzero(fresh), after.labels)}: "
            f"the total is 0. Remove such rows, or give their pairs a distance with {option('undefined', 1)}."
        )


def learn(
    recipe: Recipe, blocks: B, scale: Sequence[str], notes: list[str], *, variance: bool = False, norm: bool = False
) -> tuple[Recipe, B]:
    """Learn the levels, the weights and each scaling in turn. Return the recipe, and the blocks as it leaves them.

    `variance` asks for weights by variance. `norm` says that the measure sees only differences between rows.
    """
    tally = Tally({})
    if recipe.schema and recipe.schema.categories:
        tally = blocks.summary(partial(Tally.of, recipe.schema.categories))
        recipe = replace(recipe, schema=recipe.schema.with_levels(tally))
    blocks, constant = blocks.map(partial(recipe._encode, notes=[], check=variance or bool(scale))), dict[int, None]()
    if variance:
        nominal = [(at, recipe.names[at]) for at, type in enumerate(recipe.types or ()) if type == "nominal"]
        counts = {at: list(tally.counts[name].values()) for at, name in nominal}
        weights = variance_weights(blocks.summary(Moments.of), counts)
        if (idle := np.flatnonzero(weights == 0)).size:
            notes.append(f"Constant, and so of weight 0: {named('column', idle, recipe.names, LISTED)}.")
            blocks = blocks.map(partial(_part, np.flatnonzero(weights)))
        recipe = recipe.weighted(weights)
    for position, name in enumerate(scale if recipe._scaled is None or len(recipe._scaled) else (), 1):
        centre_matters = not (norm and position == len(scale))
        step, flat = learn_step(name, blocks.map(partial(_part, recipe._scaled)), centre_matters)
        if name != FLATTEN or len(flat):
            constant |= dict.fromkeys((flat if recipe._scaled is None else recipe._scaled[flat]).tolist())
            blocks = blocks.map(partial(recipe._scale, step, notes=[]))
            recipe = replace(recipe, steps=(*recipe.steps, step))
    if constant:
        notes.append(f"Constant, and so 0 in every row: {named('column', constant, recipe.names, LISTED)}.")
    return recipe, blocks
