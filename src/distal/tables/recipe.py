"""How a table is encoded, weighted and scaled into the measured rows: learned once, and applied to any block."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from distal.errors import DistalError, named, option
from distal.formulas.measure import Measure
from distal.formulas.mismatches import ALPHABETS
from distal.formulas.mixed_euclidean import ORDERED
from distal.tables.aligned_sequences import AlignedSequences
from distal.tables.auto_scaling import Survey, automatic_steps
from distal.tables.bits import Bits
from distal.tables.scale_option import Scale, as_option, by_column, spelled_out, stages
from distal.tables.scaling import AUTO, FLATTEN, Step, learn_step
from distal.tables.schema import Column, Schema
from distal.tables.series import is_series, scaled_series
from distal.tables.summaries import Moments, TableBlocks, Tally, Vector
from distal.tables.table import LISTED, Table, float_type, is_sparse, some_columns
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

    @property
    def level_counts(self) -> list[int]:
        """The number of codes of each measured column of a frame, were it a category. Flags and bits have two."""
        columns = {column.name: column for column in self.schema.columns} if self.schema else {}
        levelled = {name: len(column.levels) for name, column in columns.items() if column.reading == "level"}
        return [levelled.get(name, 2) for name in self.names]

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
        if self.schema and self.schema.columns[0].reading in ALPHABETS:
            return np.unique(self._encode(table, [], check=False).where(np.isnan)[0])
        if self.schema:
            return np.flatnonzero(table.part(self.schema.names).isna().any(axis=1))
        rows, columns = table.where(np.isnan)
        return np.unique(rows if self.used is None else rows[np.isin(columns, self.used)])

    def apply(self, table: Table, notes: list[str]) -> Table:
        """Return a block of rows as the matrix to measure. Anything that the user should know is added to `notes`."""
        table = self._encode(table, notes, check=bool(self.steps))
        for step in self.steps:
            table = self._scale(step, table, notes)
        return self._rounded(table) if self.steps else table

    def _rounded(self, table: Table) -> Table:
        """Return scaled rows in the type that they are measured in."""
        if isinstance(table.cells, Bits) or table.cells.dtype == self.dtype:
            return table
        with np.errstate(over="ignore"):
            return replace(table, cells=table.cells.astype(self.dtype))

    def _encode(self, table: Table, notes: list[str], check: bool) -> Table:
        """Return the measured columns as a matrix. `check` refuses now what scaling would hide from the engine."""
        values = table.cells
        if self.schema:
            from distal.tables.columns import encode

            values = encode(self.schema, table, notes)
        if values.shape[1] != self.width:
            noun = {Bits: "bits", AlignedSequences: "sites"}.get(type(values), "columns")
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
        at = self._scaled if step.columns is None else step.columns
        part, weights = _part(at, table), self.weights if at is None or self.weights is None else self.weights[at]
        # Values that are yet to be centred keep all their digits, which a large offset would need.
        is_partial = step.columns is not None or step.name in ("log", "tame")
        dtype = np.promote_types(float_type(table.cells), self.dtype) if is_partial else self.dtype
        scaled = step.apply(part, dtype, weights, notes)
        if step.name == "proportion" and not self.lenient:
            _refuse_empty_rows(part, scaled)
        return (
            scaled if at is None else replace(table, cells=_with_columns(table.cells.astype(dtype), at, scaled.cells))
        )


def _with_columns(values: Any, positions: NDArray[np.intp], columns: Any) -> Any:
    """Return a matrix with other values in some columns. An array is overwritten."""
    if not is_sparse(values):
        values[:, positions] = columns
        return values
    from scipy.sparse import hstack

    rest = np.delete(np.arange(values.shape[1]), positions)
    joined = hstack([values[:, rest], columns], "csr")[:, np.argsort(np.r_[rest, positions])]
    joined.sort_indices()
    return joined


def _part(positions: NDArray[np.intp] | None, table: Table) -> Table:
    if positions is None:
        return table
    names = positions.tolist() if table.names is None else [table.names[at] for at in positions]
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


def learn(recipe: Recipe, blocks: B, scale: Scale, notes: list[str], **options: Any) -> tuple[Recipe, B]:
    """Learn a whole recipe, and return it with the blocks as it leaves them. The options are `learn_scaling`'s."""
    recipe, blocks = learn_encoding(recipe, blocks, notes, scaled=bool(scale))
    return learn_scaling(recipe, blocks, scale, notes, **options)[:2]


def learn_encoding(
    recipe: Recipe, blocks: B, notes: list[str], *, scaled: bool, variance: bool = False
) -> tuple[Recipe, B]:
    """Learn the levels and, with `variance`, the weights. Return the recipe, and the blocks as unscaled matrices."""
    tally = Tally({})
    if recipe.schema and recipe.schema.categories:
        tally = blocks.summary(partial(Tally.of, recipe.schema.categories))
        recipe = replace(recipe, schema=recipe.schema.with_levels(tally))
    blocks = blocks.map(partial(recipe._encode, notes=[], check=variance or scaled))
    if variance:
        nominal = [(at, recipe.names[at]) for at, type in enumerate(recipe.types or ()) if type == "nominal"]
        counts = {at: list(tally.counts[name].values()) for at, name in nominal}
        weights = variance_weights(blocks.summary(Moments.of), counts)
        if (idle := np.flatnonzero(weights == 0)).size:
            notes.append(f"Constant, and so of weight 0: {named('column', idle, recipe.names, LISTED)}.")
            blocks = blocks.map(partial(_part, np.flatnonzero(weights)))
        recipe = recipe.weighted(weights)
    return recipe, blocks


def learn_scaling(
    recipe: Recipe,
    blocks: B,
    scale: Scale,
    notes: list[str],
    *,
    measure: Measure | None = None,
    pseudocount: float = 0,
    survey: Survey | None = None,
) -> tuple[Recipe, B, Scale]:
    """Learn each scaling in turn. Return the recipe, the blocks as it leaves them, and `scale` with `auto` spelled out.

    A `survey` of all the measured columns may be given, to save taking it again.
    """
    if not scale:
        return recipe, blocks, scale
    usual = np.arange(len(recipe.names)) if recipe._scaled is None else recipe._scaled
    ranks_count = measure is not None and measure.takes_types and not measure.divides_by_range
    scalable = np.flatnonzero(np.isin(recipe.types, ORDERED)) if ranks_count and recipe.types else usual
    steps = by_column(scale, recipe.names, scalable)
    if open_places := [at for at, each in enumerate(steps) if each == (AUTO,)]:
        columns, alone = scalable[open_places], len(open_places) == len(recipe.names)
        if survey is None or not alone:
            survey = Survey(blocks.map(partial(_as_numbers, None if alone else columns)))
        chosen = iter(automatic_steps(survey, [recipe.names[at] for at in columns], alone, notes))
        steps = [next(chosen) if each == (AUTO,) else each for each in steps]
        scale = spelled_out(steps, [recipe.names[at] for at in scalable], scale)
        if any(steps):
            lead = "The numbers get z-scores" if scale == ("zscore",) else "The numbers are put on one scale"
            notes.append(f"{lead}: {option('scale', as_option(scale))}.")
    constant = dict[int, None]()
    for name, columns, is_last in stages(steps, scalable):
        own = None if np.array_equal(columns, usual) else columns
        part = blocks.map(partial(_part, recipe._scaled if own is None else own))
        step, flat = learn_step(name, part, not (is_last and measure is not None and measure.is_norm), pseudocount)
        if name != FLATTEN or len(flat):
            step = replace(step, columns=own)
            constant |= dict.fromkeys(columns[flat].tolist())
            blocks = blocks.map(partial(recipe._scale, step, notes=[]))
            recipe = replace(recipe, steps=(*recipe.steps, step))
    if constant:
        notes.append(f"Constant, and so 0 in every row: {named('column', constant, recipe.names, LISTED)}.")
    return recipe, blocks.map(recipe._rounded) if recipe.steps else blocks, scale


def _as_numbers(positions: NDArray[np.intp] | None, table: Table) -> Table:
    table = _part(positions, table)
    return replace(table, cells=table.cells.unpacked()) if isinstance(table.cells, Bits) else table
