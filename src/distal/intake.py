"""From a recipe's scaled rows to a source of distances, and from new data to rows that match a fit."""

import os
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from distal.engine.local import measure_rows
from distal.engine.options import Options
from distal.engine.precomputed import given_matrix
from distal.engine.source import Source
from distal.errors import DistalError, named, option, warn
from distal.formulas.catalogue import resolve
from distal.formulas.measure import Measure
from distal.loading import cell_options, is_sheet, opened_like, read
from distal.measured import MeasuredTable
from distal.overwriting import input_files
from distal.remote.backend import absent_refused, is_collection
from distal.tables.aligned_sequences import AlignedSequences
from distal.tables.code_arrays import as_alignments
from distal.tables.ragged import Ragged
from distal.tables.recipe import Recipe, learn
from distal.tables.scale_option import checked_scale
from distal.tables.series import series_table
from distal.tables.summaries import Held
from distal.tables.table import Table, complete_rows, is_sparse, without

if TYPE_CHECKING:
    from distal.remote.dask_source import DaskSource

#: The rows sampled from each table to estimate the share of a column that only one of them has.
_SAMPLED_ROWS = 40


def source_of(scaled: Table, recipe: Recipe, measure: Measure, options: Options) -> Source:
    """Return the source of distances between rows that the recipe has scaled."""
    if measure.takes_types and recipe.types:
        known = {"types": recipe.types, "levels": recipe.level_counts}
        measure = resolve(measure, {name: value for name, value in known.items() if name in measure.options})
    if options.missing == "drop" or recipe.makes_gaps:
        options = replace(options, missing="pairwise")
    return measure_rows(
        scaled.cells, measure, options, weights=recipe.weights, labels=scaled.labels, columns=recipe.names
    )


def unpowered(space: MeasuredTable) -> Source:
    """Return a space's rows under its measure without `factor` and `power`."""
    options, labels = space.source.options, space.rows.labels
    if space.recipe is None:
        return given_matrix(space.given, options, similarity=True, labels=labels)
    return source_of(Table(space.values, labels), space.recipe, space.measure.similarity_form(), options)


@dataclass(frozen=True, eq=False)
class NewRows:
    """New rows, matched to the fitted columns and scaled as the fitted rows were."""

    source: Source
    #: The fitted rows to compare them with. Under `absent` these gain the columns that only the new rows have.
    fitted: Source
    rows: Table
    #: The columns that are carried along unmeasured.
    carried: list[str]
    notes: list[str]
    #: The rows as the recipe takes them, before any scaling: a table, or its partitions on Dask workers.
    matched: Any


def new_rows(space: MeasuredTable, other: Any) -> NewRows:
    """Match rows to the fitted columns, and scale them as the fitted rows were."""
    if space.recipe is None:
        raise DistalError("a precomputed matrix has no measure for new rows. Fit the table that it was made from.")
    space.inputs.update(input_files([other] if isinstance(other, str | os.PathLike) else []))
    if is_collection(other) and hasattr(space.source, "remote"):
        return _partitioned(space, cast("DaskSource", space.source), other)
    recipe, fitted, lone = space.recipe, space.source, list[str]()
    if space.measure.takes_series and (series := series_table(other)) is not None:
        other = series
    schema, other = recipe.schema, opened_like(other, space.choices, space.columns, {})
    if isinstance(space.values, AlignedSequences) and isinstance(other, list | tuple | np.ndarray):
        other = as_alignments({"new": other})[0]
    if is_sheet(other) and schema and other.value_names:
        other = other.merged()
    column = hasattr(other, "to_frame") and (len(schema.columns) if schema else recipe.width) == 1
    column |= isinstance(space.values, AlignedSequences) and hasattr(other, "to_frame")
    given = read(other, cell_options(space.choices), one_row=not column)
    rows = matrix = given.table
    notes, carried = list[str](), [] if rows.annotations is None else list(rows.annotations.columns)
    if given.id is not None and not (schema and {schema.id, schema.new_id} & set(rows.cells.columns)):
        from distal.tables.roles import labelled_by

        rows = labelled_by(rows, given.id)
    if space.measure.takes_series:
        from distal.tables.series_columns import matched_series

        rows, matrix = matched_series(recipe, space.rows, rows, space.measure, notes)
        carried = without(rows.cells.columns, matrix.names or ()) if rows.is_frame else carried
        recipe = replace(recipe, schema=None, width=matrix.cells.shape[1])
    elif schema and (rows.is_frame or (isinstance(rows.cells, np.ndarray) and not schema.is_fingerprint)):
        from distal.tables.matching import match

        schema = replace(schema, ignored=(*schema.ignored, *without(space.kept, schema.kept)))
        found = match(schema, space.rows, rows, space.choices.get("absent"), notes)
        rows = matrix = found.table
        lone = [*found.lacking, *(column.name for column in found.added)]
        if found.added:
            recipe, fitted = _widened(space, recipe, found.added)
        carried = without(rows.cells.columns, [*schema.names, *lone])
        if found.lacking:
            rows = replace(rows, cells=rows.cells.drop(columns=list(found.lacking)))
    elif space.rows.names is not None and (rows.is_frame or rows.names is not None):
        from distal.tables.matching import in_fitted_order

        rows, matrix = in_fitted_order(space.rows, rows, notes)
        carried = without(list(rows.named_columns) if rows.named_columns is not None else [], space.rows.names)
    else:
        recipe = replace(recipe, schema=None) if schema else recipe
        if rows.is_frame:
            from distal.tables.matching import as_matrix

            rows, matrix = as_matrix(rows, recipe.width, space.measure, notes)
    if recipe.missing == "drop" and len(gapped := recipe.gapped(matrix)):
        matrix, (rows, dropped) = complete_rows(matrix, gapped)[0], complete_rows(rows, gapped)
        warn(dropped[0])
    scaled = recipe.apply(matrix, notes)
    source = fitted.adopt(_stored_like(space.values, scaled.cells), scaled.labels)
    if lone:
        _refuse_lone_column(space, recipe, fitted, scaled, lone)
    space.notes.extend(note for note in dict.fromkeys(notes) if note not in space.notes)
    return NewRows(source, fitted, rows, carried, given.notes + notes, matrix)


def _partitioned(space: MeasuredTable, fitted: "DaskSource", collection: Any) -> NewRows:
    """Take a Dask collection as new rows. Each partition is matched where it is, to a space with one fitted row."""
    from distal.remote.learning import adopted
    from distal.remote.partitions import Partitions, opened

    if not isinstance(data := opened(collection, fitted.remote.workers), Partitions):
        return new_rows(space, data)
    if "absent" in space.choices:
        raise absent_refused()
    first = fitted.fetch(one := np.arange(1))
    stand_in = replace(space, source=first, rows=space.rows.take(one), values=first.values, notes=[], trees={})
    source, rows, notes, matched = adopted(data, fitted, partial(new_rows, stand_in))
    space.notes.extend(note for note in notes if note not in space.notes)
    return NewRows(source, fitted, rows, list(rows.cells.columns), notes, matched)


def _stored_like(fitted: Any, values: Any) -> Any:
    """Return new values as sparse or dense, as the fitted ones are."""
    if is_sparse(fitted) == is_sparse(values):
        return values
    return values.toarray() if is_sparse(values) else type(fitted)(getattr(values, "unpacked", lambda: values)())


def _widened(space: MeasuredTable, recipe: Recipe, added: tuple[Any, ...]) -> tuple[Recipe, Source]:
    """Fit again as if the fitted rows had had these columns all along, with the `absent` value throughout."""
    from distal.tables.matching import filled

    names, measure = [column.name for column in added], space.measure
    given = measure.learned_option in space.choices and not measure.takes_types
    if measure.mixes_columns or measure.orders_columns or given:
        lack = "variance" if measure.is_norm else "place"
        raise DistalError(
            f"{measure.name} has no {lack} for {named('column', range(len(names)), names)}, which only the new rows "
            f"have. Remove that from them, or carry it along with {option('keep', names)}."
        )
    if measure.builtin:
        learned = ("types", measure.learned_option)
        measure = resolve(measure.name, {name: v for name, v in measure.params.items() if name not in learned})
    table, scale = filled(space.rows, names, space.choices["absent"]), tuple(step.name for step in recipe.steps)
    by_column = any(step.columns is not None for step in recipe.steps)
    steps = checked_scale(space.choices["scale"]) if by_column else scale
    pseudocount = space.choices.get("pseudocount", 0)
    recipe, blocks = learn(recipe.widened(added), Held(table), steps, [], measure=measure, pseudocount=pseudocount)
    return recipe, source_of(blocks.table, recipe, measure, space.source.options)


def _refuse_lone_column(space: MeasuredTable, recipe: Recipe, fitted: Source, scaled: Table, lone: list[str]) -> None:
    """Refuse a column that one table lacks, if it would dominate the distance. It is then unlikely to be a count."""
    from distal.analysis.row_values import some_rows
    from distal.analysis.sampling import lenient, sample_rows
    from distal.tables.matching import filled

    ours = space.rows.take(sample_rows(len(space), _SAMPLED_ROWS))
    ours = filled(ours, [name for name in lone if name not in ours.cells], space.choices["absent"])
    sides = recipe.apply(ours, []).cells, scaled.cells[sample_rows(len(scaled), _SAMPLED_ROWS)]
    old, new = (_stored_like(None, some_rows(side, np.arange(side.shape[0]))) for side in sides)
    first, second = np.indices((len(old), len(new))).reshape(2, -1)
    stacked = Ragged.stacked(sides) if isinstance(scaled.cells, Ragged) else np.concatenate([old, new])
    both = lenient(fitted).adopt(_stored_like(space.values, stacked))
    terms = both.terms(first, second + len(old))
    apart = np.abs(old[first].astype(np.float64) - new[second])
    # A measure that rescales each row spreads one column's effect over all the terms, so there the values count too.
    evidence = [apart] if terms is None else [terms, apart] if space.measure.transform else [terms]
    shares = np.max([np.nansum(parts, axis=0) / (np.nansum(parts) or 1) for parts in evidence], axis=0)
    if recipe.steps and recipe.steps[-1].name == "proportion":
        shares = np.maximum(shares, np.nansum(apart, axis=0) / len(apart))
    shares[~np.isin(recipe.names, lone)] = 0
    if shares.max() > max(0.5, 4 / (len(shares) + 3)):  # among very few columns, half is no surprise
        name = recipe.names[int(shares.argmax())]
        raise DistalError(
            f"column {name!r} is in only one of the two tables, and as {option('absent', space.choices['absent'])} in "
            f"the other it would supply {shares.max():.0%} of the distance. If it is no count, fit with "
            f"{option('id', name)} or {option('keep', name)}; if it is, add it to the other table."
        )
