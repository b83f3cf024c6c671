"""The public functions that take a table or a model: `fit`, `precomputed`, `load` and `standardize`."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from distal.analysis.cautions import dominance_notes, gap_notes, genotype_notes
from distal.analysis.idle_options import idle_scaling_notes, idle_weight_notes
from distal.engine.options import split_options
from distal.engine.precomputed import given_matrix
from distal.engine.rows.checks import warn_if_distances
from distal.engine.source import Source
from distal.errors import DistalError, option, unknown
from distal.formulas.catalogue import resolve
from distal.formulas.measure import Domain, Measure
from distal.intake import source_of
from distal.loading import Input, is_sheet, opened, read, read_distances
from distal.measured import partition_key
from distal.remote.backend import LocalBackend, backend_for, is_collection, workers_of
from distal.space import Space
from distal.tables.auto_scaling import Survey
from distal.tables.bits import Bits
from distal.tables.defaults import default_measure
from distal.tables.draft import draft
from distal.tables.genotype_fits import genotypes_in, is_unscaled, refuse_scaled_genotypes
from distal.tables.recipe import Recipe, learn_encoding, learn_scaling
from distal.tables.scale_option import OTHERS, Scale, as_option, checked_scale, taken_pseudocount
from distal.tables.scaling import FLATTEN
from distal.tables.series import check_series_options, refuse_column_roles, series_table
from distal.tables.table import InputRows, Table, listed

if TYPE_CHECKING:
    from distal.centres_only import Centres
    from distal.clustering import Clustering

_KEYWORDS = (
    *("metric", "scale", "weights", "id", "keep", "types", "absent", "client", "transpose", "layer"),
    *("labels", "metadata"),
)


def fit(
    data: Any,
    metric: Any = None,
    *,
    scale: str | Sequence[str] | Mapping[Any, str | Sequence[str]] | None = None,
    weights: Any = None,
    id: Any = None,
    keep: Any = (),
    types: Mapping[Any, Any] | None = None,
    labels: Any = None,
    metadata: Any = None,
    transpose: bool = False,
    absent: float | None = None,
    new_columns: Collection[str] = (),
    client: Any = None,
    **options: Any,
) -> Space:
    """Learn a table's columns, scaling and weights. No distance is computed until one is asked for.

    Parameters
    ----------
    data : path, array, pandas, polars or Arrow table, sparse matrix, Bits or AnnData
        One row for each thing to compare. It is copied, and never changed. A PHYLIP file or a scikit-bio
        DistanceMatrix goes on to `precomputed`, unless a measure, scaling, weights or types are named.
    metric : str, Measure or callable, optional
        By default "euclidean" for numbers, "braycurtis" for counts that are mostly zeros, "jaccard" for flags,
        "haversine" for a latitude and a longitude, and "mixed" for any other table. A measure that is named is scaled
        only if `scale` says so.
    scale : str, list of str, or mapping, optional
        "auto" (the default: z-scores, after logarithms of skewed amounts and with wild values pulled in), "zscore",
        "zscore_sample", "range", "robust", "shift", "rank", "log", "log1p", "signed_log", "tame", "presence",
        "proportion", "row_zscore", "clr" or "none". A list is applied in order. A mapping gives columns steps of their
        own; the others get their default, or the steps under the key "*".
    weights : sequence, mapping or "variance", optional
        One for each measured column, or by name with 1 for the rest. A weight multiplies its column's term.
    id : str, optional
        The column of row labels.
    keep : str or list of str
        Columns that are carried into results, but not measured.
    types : mapping, optional
        From column to "numeric", "nominal", "ordinal", "binary", "asymmetric" or "text", or to an ordinal's levels in
        order.
    labels : sequence, optional
        Names for the rows of an array, a sparse matrix or `Bits`.
    metadata : path or table, optional
        Describes the rows, in any order. It is joined by label, after any transposing, and its columns are kept. A row
        that it lacks is an error. `types` may name its columns.
    transpose : bool
        Compare the columns, not the rows. `id` then names the column that becomes the header, and the columns in
        `keep` are left out. New rows are transposed too.
    absent : float, optional
        The value of a column that the fitted rows or new rows lack. Without it, a lacking column is an error.
    new_columns : collection of str
        Columns that new rows will have. `id` and `keep` may name them; with `absent`, they may name any.
    client : dask.distributed.Client, optional
        Runs the work on that cluster. `data` may then be a Dask array or data frame, which stays on the workers.
    **options
        `missing` ("pairwise", "drop" or "raise"), `min_overlap`, `undefined`, `dtype`, `threads` and `progress`; the
        measure's own, such as `p`; `pseudocount`, for "clr"; how to read a file, such as `sheet`; and `layer`,
        which picks a layer or an `obsm` key of AnnData.

    Returns
    -------
    Space

    Examples
    --------
    >>> import distal
    >>> space = distal.fit({"town": ["Ayr", "Ely", "Rye"], "rain": [950, 570, 750], "sun": [3.5, 4.3, 5.1]})
    >>> print(*space.notes, sep="\\n")
    Column 'town' names the rows, so it labels them and is not measured: id='town'.
    The columns are numbers, so the measure is metric='euclidean'.
    The numbers get z-scores: scale='zscore'.
    >>> space.condensed().round(2)
    array([2.74, 2.77, 1.69])
    """
    if absent is not None and (not isinstance(absent, Real) or np.isinf(float(absent))):
        raise DistalError(f"{option('absent', absent)} is not a value for a column. Give a number, such as 0.")
    columns = {"id": id, "keep": keep, "types": types, "weights": weights}
    if isinstance(metric, str | Measure) and (named := resolve(metric)).takes_series:
        check_series_options(named.name, scale, weights, absent, options.get("missing"))
        if not transpose and (series := series_table(data)) is not None:
            refuse_column_roles(id, keep, types)
            data = series
    data, description = opened(data, options | columns | {"metric": metric}), None
    if metadata is not None:
        from distal.files.read.describing import Description

        description, keep, types = Description.of(metadata, data, keep, types)
        columns |= {"keep": keep, "types": types}
    if is_sheet(data) and data.holds_distances and all(named is None for named in (metric, scale, weights, types)):
        for name, value in {"id": id, "keep": listed(keep) or None, "absent": absent, "client": client}.items():
            if value is not None:
                raise DistalError(
                    f"the data is a matrix of distances, to which {option(name)} does not apply. Leave it out."
                )
        described = {"metadata": metadata, "types": description.types or None} if description else {}
        return precomputed(data, labels=labels, **described, **options)
    if absent is not None and is_sheet(data) and data.value_names:
        data = data.merged()
    backend = backend_for(workers_of(client), data, absent)
    if transpose and is_collection(data):
        raise DistalError(f"{option('transpose', True)} does not turn a Dask collection. Turn it first, with .T.")
    given = read(backend.data, options | {"transpose": transpose}, **columns)
    if labels is not None:
        given = _labelled(given, labels, is_collection(data))
    shared, params = split_options(given.others, "pairwise")
    steps = None if scale is None else checked_scale(scale)
    pseudocount = taken_pseudocount(steps, params)
    measure, notes = None if metric is None else _resolved(metric, params), given.notes
    if measure and measure.takes_text and (steps or weights is not None):
        unwanted = option("scale" if steps else "weights")
        raise DistalError(f"{measure.name} compares whole strings, so it has no use for {unwanted}. Leave that out.")
    if measure is None and (kind := genotypes_in(given.table)) and (is_unscaled(scale) or not given.table.is_frame):
        measure = _resolved("mismatches", params)
        notes.append(f"The rows are {kind}, so the measure is {option('metric', measure.name)}.")
    columns |= {"id": given.id, "keep": given.keep, "new_columns": new_columns if absent is None else None}
    plan = draft(given.table, measure, notes, has_header=given.has_header, finds_codes=not transpose, **columns)
    dtype = plan.recipe.dtype if shared.dtype is None else shared.dtype
    recipe = replace(plan.recipe, dtype=dtype, lenient=shared.undefined != "raise", missing=shared.missing)
    refuse_scaled_genotypes(plan, scale, weights)
    table, seen, blocks = backend.laid_out(plan, recipe, notes)
    if description:
        table = description.joined_to(table, notes, from_file=bool(given.origin))
    may_scale = bool(steps) or measure is None or measure.divides_by_range
    if (steps or (measure is None and steps is None)) and len(seen) == recipe.width:
        _check_not_distances(recipe, seen)
    recipe, encoded = learn_encoding(recipe, blocks, notes, scaled=may_scale, variance=isinstance(weights, str))
    survey = None
    if measure is None:
        survey = Survey(encoded)
        name, steps, note = default_measure(seen, recipe, plan.types, steps, params, survey, weights is not None)
        measure = _resolved(name, params)
        notes.append(note)
    if steps and measure.domain is Domain.PLACES:
        raise DistalError(
            f"{measure.name} takes degrees, which no scaling leaves as they are. Leave {option('scale')} out."
        )
    recipe, scaling = replace(recipe, mixed=measure.takes_categories), steps or _guard(recipe, seen, measure)
    recipe, scaled, scaling = learn_scaling(
        recipe, encoded, scaling, notes, measure=measure, pseudocount=pseudocount, survey=survey
    )
    measure = plan.narrowed(measure, recipe)
    source, values = backend.measured(scaled, measure, lambda t, m: source_of(t, recipe, m, shared), table.labels)
    notes += genotype_notes(values, measure, recipe.schema, "na" in options)
    notes += plan.type_notes(recipe) + gap_notes(source)
    notes += dominance_notes(source, recipe, values, seen)
    if scale is not None and steps and scaling:
        notes += idle_scaling_notes(source, recipe, learns=measure.learned_option not in params)
    notes += idle_weight_notes(measure, recipe)
    choices: dict[str, Any] = {"metric": measure.name if metric is None else metric}
    choices |= {"scale": as_option(scaling)} if steps and scaling else {}
    # After transposing, `id` and `keep` would name the wrong columns, so they are not recorded.
    choices |= {name: v for name, v in plan.choices().items() if not (transpose and name in ("id", "keep"))}
    choices |= ({} if absent is None else {"absent": absent}) | given.others | given.choices
    choices = description.recorded_in(choices) if description else choices
    space = Space(source, table, recipe, values, notes, choices, given.origin)
    if not source.local:
        space.learn_fences(blocks)
    return space


def _labelled(given: Input, labels: Any, is_remote: bool) -> Input:
    from distal.files.read.describing import with_labels

    if given.id is not None or is_remote:
        has = (
            "a Dask collection takes its labels from its index" if is_remote else f"column {given.id!r} labels the rows"
        )
        raise DistalError(f"{has}, so {option('labels')} does not apply. Leave it out.")
    table = with_labels(given.table, labels)
    return replace(given, table=table, choices=given.choices | {"labels": table.labels.tolist()})


def _resolved(metric: Any, params: Mapping[str, Any]) -> Measure:
    """Resolve a measure, and tell a misspelt keyword of `fit` from an option that the measure does not take."""
    if params and isinstance(metric, str | Measure):
        from difflib import get_close_matches

        if "w" in params:
            raise DistalError(f"fit has no option 'w'. Give the weights as {option('weights')}.")
        for name in params.keys() - resolve(metric).options:
            if get_close_matches(name, _KEYWORDS, n=1, cutoff=0.75):
                raise unknown("option", name, _KEYWORDS)
    return resolve(metric, params)


def _check_not_distances(recipe: Recipe, table: Table) -> None:
    """Look at a square table before scaling, which would hide a matrix of distances from the engine's own check."""
    if not (recipe.schema and recipe.schema.categories):
        warn_if_distances(recipe.apply(table, []).cells)


def _guard(recipe: Recipe, table: Table, measure: Measure) -> Scale:
    """Return the step that unscaled columns need before they are divided by their ranges."""
    bits = isinstance(table.cells, Bits) or (recipe.schema and recipe.schema.is_fingerprint)
    return (FLATTEN,) if measure.divides_by_range and not bits else ()


def precomputed(
    matrix: Any,
    *,
    similarity: bool = False,
    labels: Any = None,
    metadata: Any = None,
    types: Mapping[Any, Any] | None = None,
    **options: Any,
) -> Space:
    """Take distances or similarities that were computed elsewhere.

    Parameters
    ----------
    matrix : array, data frame, path, scikit-bio DistanceMatrix, or list of pairs
        Square, condensed in SciPy's order, or a row (a, b, distance) for each pair of labels. It is checked and never
        changed. An array is not copied, so leave it as it is while the space is in use. A .npy file or Zarr store is
        read a piece at a time.
    similarity : bool
        Whether it holds similarities S, which become the distances `factor` * (1 - S) ** `power`.
    labels : sequence, optional
        Names for the rows. A frame or file brings its own.
    metadata : path or table, optional
        Describes the rows, as for `fit`.
    types : mapping, optional
        The types of the metadata's columns.
    **options
        `factor` and `power`; `undefined`, `dtype`, `threads` and `progress`; and how to read a file.

    Examples
    --------
    >>> import distal
    >>> distal.precomputed([[1, 0.75], [0.75, 1]], similarity=True).condensed()
    array([0.25])
    """
    given = Input(Table(matrix))
    if isinstance(matrix, str | os.PathLike) and Path(matrix).suffix.lower() in (".npy", ".zarr"):
        from distal.files.matrix.mapped import open_matrix

        given = Input(Table(*open_matrix(matrix)), origin=os.fspath(matrix))
    elif not isinstance(matrix, np.ndarray) or (matrix.shape[1:] == (3,) and len(matrix) != 3):
        given, options = read_distances(matrix, similarity, options)
    table = given.table
    if labels is not None:
        import pandas as pd

        from distal.tables.alignment import per_row

        by_label = isinstance(labels, pd.Series) and table.labels is not None
        labels = pd.Index(per_row(table, labels, "the labels") if by_label else labels)
    cells, labels = table.cells, table.labels if labels is None else labels
    source = _given(cells, labels, similarity, options)
    choices = ({"similarity": True} if similarity else {}) | options | given.choices
    placed = InputRows(len(source), is_array=True) if cells is matrix else table.given
    rows = Table(np.empty((len(source), 0)), labels, given=placed)
    if metadata is not None:
        from distal.files.read.describing import Description

        description, _, types = Description.of(metadata, None, (), types)
        for name in types or ():
            raise unknown("column", name, description.metadata.frame.columns)
        rows = description.joined_to(rows, given.notes, from_file=bool(given.origin))
        choices = description.recorded_in(choices | ({"labels": labels.tolist()} if labels is not table.labels else {}))
    elif types:
        raise DistalError(f"a matrix of distances has no columns for {option('types')}. Add {option('metadata')}.")
    return Space(source, rows, None, None, given.notes, choices, given.origin, cells)


def _given(matrix: Any, labels: Any, similarity: bool, options: Mapping[str, Any]) -> Source:
    shared, params = split_options(dict(options), "raise")
    if labels is not None and np.shape(matrix) not in ((n := len(labels), n), (n * (n - 1) // 2,)):
        rows = len(given_matrix(matrix, shared, similarity=similarity, params=params))
        raise DistalError(f"there are {n:,} labels for {rows:,} rows. Give one for each.")
    return given_matrix(matrix, shared, similarity=similarity, labels=labels, params=params)


def load(
    path: str | os.PathLike[str], measure: Any = None, *, client: Any = None, **options: Any
) -> "Space | Clustering[Space] | Centres":
    """Open what `Space.save` or `Clustering.save` wrote. Nothing in the file is run.

    A model that was saved with `rows=False` gives `Centres`, which can only `assign`.

    Parameters
    ----------
    path : path
    measure : Measure or callable, optional
        The measure of your own that the model was fitted with. A file holds its name and some of its distances, and
        any other measure is refused.
    client : dask.distributed.Client, optional
        Runs the work on that cluster.
    **options
        `threads` and `progress`.
    """
    from distal.files.model.archive import damage
    from distal.files.model.models import read_model
    from distal.overwriting import input_files

    if measure is not None and "metric" in options:
        raise DistalError("measure and metric are two names of one option. Give one of them.")
    saved = read_model(path, options.pop("metric", measure))
    for name in options.keys() - {"threads", "progress"}:
        raise unknown("option", name, ("measure", "client", "threads", "progress"))
    shared, values = replace(saved.options, **options), None
    with damage(path):
        if saved.centres:
            from distal.centres_only import Centres

            return Centres.restored(saved, shared, LocalBackend(None, workers_of(client)))
        if saved.recipe is None:
            given = {**vars(shared), **saved.params}
            source = _given(saved.given, saved.rows.labels, saved.choices.get("similarity", False), given)
        else:
            scaled = saved.recipe.apply(saved.rows, [])
            source, values = source_of(scaled, saved.recipe, resolve(saved.metric, saved.params), shared), scaled.cells
        saved.verify(source)
        source = source if saved.recipe is None else LocalBackend(None, workers_of(client)).source_for(source)
        space = Space(source, saved.rows, saved.recipe, values, saved.notes, saved.choices, saved.origin, saved.given)
        space.inputs.update(input_files([path], is_model=True))
        if saved.clustering is None:
            return space
        from distal.clustering import Clustering
        from distal.cuts import Cuts

        result = (Cuts if "other_cuts" in saved.clustering else Clustering).restored(space, saved.clustering)
        space.partitions.add(partition_key(result.labels))
        return result


def standardize(
    data: Any, scale: str | Sequence[str] | Mapping[Any, str | Sequence[str]] = "zscore", **options: Any
) -> Any:
    """Scale the columns of numbers, and return the same kind of object. A file or AnnData gives a pandas frame.

    Labels, text, dates and the columns named in `id` or `keep` stay as they are, and so do gaps.

    Parameters
    ----------
    data, scale, **options
        As for `fit`. The options are `id`, `keep`, `pseudocount` and those for reading a file. Columns that a mapping
        does not name get z-scores.

    Examples
    --------
    >>> import distal
    >>> distal.standardize([[1, 10], [2, 10], [3, 40]], "range")
    array([[0. , 0. ],
           [0.5, 0. ],
           [1. , 1. ]])
    """
    return standardized(data, scale, **options)[0]


def standardized(
    data: Any, scale: Any = "zscore", *, id: Any = None, keep: Any = (), **options: Any
) -> tuple[Any, list[str]]:
    """Return what `standardize` does, and the notes."""
    from distal.tables.standard import scaled_frame, scaled_matrix

    steps = checked_scale({OTHERS: "zscore", **scale} if isinstance(scale, Mapping) else scale)
    pseudocount = taken_pseudocount(steps, options)
    flat = isinstance(data, np.ndarray | list | tuple) and np.shape(data[:1]) == (1,)
    flat = flat and not isinstance(data[0], Mapping | np.void)
    data = opened(data, options | {"id": id, "keep": keep})
    data = data.merged() if is_sheet(data) else data
    given = read(np.asanyarray(data)[:, None] if flat else data, options, id=id, keep=keep)
    original = None if "transpose" in given.choices else data
    if "pseudocount" in given.others:
        raise DistalError(f"{option('pseudocount')} belongs to {option('scale', 'clr')}. Name that, or leave it out.")
    for name in given.others:
        raise unknown("option", name, ("scale", "id", "keep"))
    if given.table.is_frame:
        result = scaled_frame(
            original, given.table, steps, given.notes, given.id, given.keep, given.has_header, pseudocount=pseudocount
        )
    elif id is not None or listed(keep):
        raise DistalError(f"an array is scaled whole, so it takes no {option('id')} or {option('keep')}. Slice it.")
    else:
        result = scaled_matrix(original, given.table, steps, given.notes, pseudocount=pseudocount)
    return (result[:, 0] if flat else result), given.notes
