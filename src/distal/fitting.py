"""Where a table comes in: `fit`, `precomputed`, `load` and `standardize`."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from distal.engine.checks import warn_if_distances
from distal.engine.given import given_matrix
from distal.engine.options import Options, split_options
from distal.engine.source import CENTRE, NEIGHBOUR, Source
from distal.errors import DistalError, named, option, unknown, warn
from distal.formulas.catalogue import resolve
from distal.formulas.measure import Measure
from distal.intake import Input, read, source_of
from distal.space import Space
from distal.tables.bits import Bits
from distal.tables.defaults import content, default_measure
from distal.tables.recipe import Recipe, learn
from distal.tables.scaling import FLATTEN, scale_names
from distal.tables.schema import takes_categories
from distal.tables.summaries import Held
from distal.tables.table import LISTED, Table, as_table, complete_rows, float_type, is_sparse, listed
from distal.tables.weights import by_name, given_weights

if TYPE_CHECKING:
    from distal.clustering import Clustering

_KEYWORDS = ("metric", "scale", "weights", "id", "keep", "types", "absent")


def fit(
    data: Any,
    metric: Any = None,
    *,
    scale: str | Sequence[str] | None = None,
    weights: Any = None,
    id: Any = None,
    keep: Any = (),
    types: Mapping[Any, Any] | None = None,
    absent: float | None = None,
    new_columns: Collection[str] = (),
    **options: Any,
) -> Space:
    """Learn a table's columns, scaling and weights. No distance is computed until one is asked for.

    Parameters
    ----------
    data : path, array, pandas, polars or Arrow table, sparse matrix or Bits
        One row for each thing to compare. It is copied, and never changed.
    metric : str, Measure or callable, optional
        By default numbers get z-scores and Euclidean distance, flags Jaccard, and any other table Gower. A measure
        that is named is scaled only if `scale` says so.
    scale : str or list of str, optional
        "zscore", "zscore_sample", "range", "robust", "shift", "log1p", "presence", "proportion" or "none"; a list is
        applied in order.
    weights : sequence, mapping or "variance", optional
        One for each measured column, or by name with 1 for the rest. A weight multiplies its column's term.
    id : str, optional
        The column of row labels.
    keep : str or list of str
        Columns that are carried into results, but not measured.
    types : mapping, optional
        From column to "numeric", "nominal", "ordinal", "binary" or "asymmetric", or to an ordinal's levels in order.
    absent : float, optional
        The value of a column that the fitted rows or new rows lack. Without it, a lacking column is an error.
    new_columns : collection of str
        Columns that new rows will have. `id` and `keep` may name them; with `absent`, they may name any.
    **options
        `missing` ("pairwise", "drop" or "raise"), `min_overlap`, `undefined`, `dtype`, `threads` and `progress`; the
        measure's own, such as `p`; and how to read a file, such as `sheet`.

    Returns
    -------
    Space

    Examples
    --------
    >>> import distal
    >>> space = distal.fit({"town": ["Ayr", "Ely", "Rye"], "rain": [950, 570, 750], "sun": [3.5, 4.3, 5.1]})
    >>> print(*space.notes, sep="\\n")
    Column 'town' names the rows, so it labels them and is not measured: id='town'.
    The columns are numbers, so they get z-scores and Euclidean distance: metric='euclidean', scale='zscore'.
    >>> space.condensed().round(2)
    array([2.74, 2.77, 1.69])
    """
    if absent is not None and (not isinstance(absent, Real) or np.isinf(float(absent))):
        raise DistalError(f"{option('absent', absent)} is not a value for a column. Give a number, such as 0.")
    given = read(data, options, id=id, unmeasured=_unread(keep, types, weights))
    rest = {name: value for name, value in options.items() if name not in _reading_options(given)}
    shared, params = split_options(rest, "pairwise")
    measure = None if metric is None else _resolved(metric, params)
    steps, notes = None if scale is None else scale_names(scale), given.notes
    later = new_columns if absent is None else None
    draft = _draft(given, measure, shared, id=id, keep=keep, types=types, weights=weights, new_columns=later)
    table, recipe = draft.table, draft.recipe
    if shared.missing == "drop":
        table, dropped = complete_rows(table, recipe.gapped(table))
        notes += dropped
    if measure is None:
        metric, steps, note = default_measure(content(table, recipe.schema, recipe.used, draft.types), steps)
        measure = _resolved(metric, params)
        notes.append(note)
    recipe, scaled = _learned(recipe, table, measure, steps or (), isinstance(weights, str), notes)
    source = source_of(scaled, recipe, _narrowed(measure, draft, recipe), shared)
    choices = {"metric": metric, **({"scale": steps[0] if len(steps) == 1 else list(steps)} if steps else {})}
    choices |= _column_choices(recipe, draft, measure, weights) | ({} if absent is None else {"absent": absent})
    space = Space(source, table, recipe, scaled.cells, notes, choices | rest | given.choices, given.origin)
    notes += _type_notes(recipe, draft) + _gap_notes(source)
    if draft.named or scale is not None:
        _warn_of_dominance(space, steps or ())
    return space


def _reading_options(given: Input) -> Collection[str]:
    if given.table.rules is not None:
        return given.choices
    from distal.files.sheet import READING_OPTIONS

    return READING_OPTIONS


def _unread(keep: Any, types: Any, weights: Any) -> list[str]:
    """Return the columns in which a file's reader should accept any text."""
    levelled = [name for name, type in types.items() if type != "numeric"] if isinstance(types, Mapping) else []
    return listed(keep) + listed(levelled) + [name for name, weight in (by_name(weights) or {}).items() if weight == 0]


def _resolved(metric: Any, params: Mapping[str, Any]) -> Measure:
    from difflib import get_close_matches

    if isinstance(metric, str | Measure) and params:
        if "w" in params:
            raise DistalError(f"fit has no option 'w'. Give the weights as {option('weights')}.")
        for name in params.keys() - resolve(metric).options:
            if get_close_matches(name, _KEYWORDS, n=1, cutoff=0.75):
                raise unknown("option", name, _KEYWORDS)
    return resolve(metric, params)


@dataclass(frozen=True)
class _Draft:
    """A table whose columns have their roles and types, and a recipe that has learned nothing yet."""

    table: Table
    recipe: Recipe
    #: The types that the user gave, and whether they named the measure.
    types: dict[str, Any]
    named: bool


def _draft(given: Input, measure: Measure | None, options: Options, *, weights: Any, **columns: Any) -> _Draft:
    table, has_header = given.table, given.has_header
    if not table.is_frame and (columns["id"] is not None or listed(columns["keep"]) or columns["types"]):
        if not isinstance(table.cells, np.ndarray):
            raise DistalError(
                f"bits and sparse matrices are measured whole, so they take no {option('id')}, {option('keep')} or "
                f"{option('types')}. To leave a column out, give it weight 0."
            )
        table = as_table(table.frame())
    if table.is_frame:
        from distal.tables.columns import frame_type
        from distal.tables.layout import lay_out

        layout = lay_out(table, measure, given.notes, weights=weights, has_header=has_header, **columns)
        table, types, vector = layout.table, layout.types, layout.weights
        recipe = Recipe(layout.schema, layout.width, frame_type(table.cells[layout.schema.names]))
    else:
        recipe, types = Recipe(None, table.cells.shape[1], float_type(table.cells)), {}
        vector = given_weights(weights, recipe.width, None)
    dtype = recipe.dtype if options.dtype is None else options.dtype
    recipe = replace(recipe, dtype=dtype, lenient=options.undefined != "raise", missing=options.missing)
    return _Draft(table, recipe.weighted(vector), types, measure is not None)


def _learned(
    recipe: Recipe, table: Table, measure: Measure, steps: tuple[str, ...], variance: bool, notes: list[str]
) -> tuple[Recipe, Table]:
    """Return the recipe as learned from the table, and the table as it leaves it."""
    if steps and len(table) == recipe.width:  # scaling would hide it from the engine's own check
        warn_if_distances(recipe.apply(table, []).cells if not (recipe.schema and recipe.schema.categories) else None)
    if measure.family == "mixed" and not steps and not isinstance(table.cells, Bits):
        steps = () if recipe.schema and recipe.schema.is_fingerprint else (FLATTEN,)
    recipe = replace(recipe, mixed=takes_categories(measure))
    recipe, blocks = learn(recipe, Held(table), steps, notes, variance=variance, norm=measure.family == "norm")
    return recipe, blocks.table


def _narrowed(measure: Measure, draft: _Draft, recipe: Recipe) -> Measure:
    """Take the columns of weight 0 out of a `V` or `VI` that was given for all."""
    every: Sequence[Any] = range(recipe.width)
    if recipe.schema:
        every = [name for name in draft.table.cells.columns if name not in recipe.schema.kept]
    for name in ("V", "VI") if measure.builtin else ():
        values = np.asarray(measure.params.get(name))
        if len(every) > len(recipe.names) and set(values.shape) == {len(every)}:
            used = np.flatnonzero(np.isin(every, recipe.names))
            measure = resolve(measure, {name: values[np.ix_(*[used] * values.ndim)]})
    return measure


def _column_choices(recipe: Recipe, draft: _Draft, measure: Measure, weights: Any) -> dict[str, Any]:
    choices, schema = dict[str, Any](), recipe.schema
    if weights is not None:
        by_column = by_name(weights)
        choices["weights"] = weights if isinstance(weights, str) else by_column or np.asarray(weights).tolist()
    if schema is None:
        return choices
    label = schema.id if schema.new_id is None or schema.id is not None else schema.new_id
    kept = [*schema.kept, *(name for name in schema.ignored if name not in draft.table.cells.columns)]
    choices |= {"id": schema.new_id or label} if label is not None else {}
    return choices | ({"keep": kept} if kept else {}) | ({"types": draft.types} if draft.types else {})


def _type_notes(recipe: Recipe, draft: _Draft) -> list[str]:
    columns = [] if recipe.schema is None or recipe.schema.is_fingerprint else recipe.schema.columns
    notes = []
    inferred = {c.name: c.type for c in columns if c.type != "numeric" and c.name not in draft.types}
    if inferred and recipe.mixed:
        notes.append(f"The columns that are not numeric are taken as {option('types', inferred)}.")
    if dates := [column.name for column in columns if column.reading == "date"]:
        notes.append(f"Dates are measured as seconds, in {named('column', range(len(dates)), dates, LISTED)}.")
    for column in (column for column in columns if column.reading == "level"):
        dtype, name = draft.table.cells[column.name].dtype, column.name
        if draft.types.get(name) == "ordinal" and dtype.kind in "OUS" and dtype != "category":
            order = option("types", {name: list(column.levels[:LISTED])})
            notes.append(f"The levels of column {name!r} are taken in alphabetical order. To change it, edit {order}.")
            warn(notes[-1])
        elif column.type == "nominal" and len(column.levels) > max(20, 0.8 * len(draft.table)):
            notes.append(f"Column {name!r} differs in nearly every row. To leave it out, say {option('keep', name)}.")
    return notes


def _gap_notes(source: Source) -> list[str]:
    lacking, notes = source.lacking(), []
    if not lacking.any():
        return []
    gapped = f"{np.count_nonzero(lacking):,} of {len(lacking):,} rows"
    notes.append(
        f"With gaps in {gapped}, each pair is compared on the columns that both have: {option('missing', 'pairwise')}."
    )
    for limit, share, role in (
        (CENTRE, "a quarter", "medoid, centre or pick"),
        (NEIGHBOUR, "half", "other row's neighbour"),
    ):
        if len(barred := np.delete(np.arange(len(lacking)), source.candidates(limit))):
            notes.append(
                f"No {role}, for lack of over {share} of the columns: {named('row', barred, source.labels, LISTED)}."
            )
    return notes


def _warn_of_dominance(space: Space, steps: tuple[str, ...]) -> None:
    from distal.diagnose.shares import dominant

    assert space.recipe
    if isinstance(space.values, Bits) or is_sparse(space.values) or space.measure.domain == "binary":
        return
    if found := dominant(space.source, space.recipe.names):
        (column, share), scaled = found, bool({"zscore", "zscore_sample", "range"} & set(steps))
        level = option("scale", "zscore" if space.measure.domain == "any" else "range")
        fix = f"Give it a lower weight in {option('weights')}" if scaled or space.recipe.mixed else f"Use {level}"
        space.notes.append(f"Column {column!r} supplies {share:.1%} of the distance. {fix} to give the others a say.")
        warn(space.notes[-1])


def precomputed(matrix: Any, *, similarity: bool = False, labels: Any = None, **options: Any) -> Space:
    """Take distances or similarities that were computed elsewhere.

    Parameters
    ----------
    matrix : array, data frame or path
        Square, or condensed in SciPy's order. It is checked and never changed. An array is not copied, so leave it as
        it is while the space is in use.
    similarity : bool
        Whether it holds similarities S, which become the distances `factor` * (1 - S) ** `power`.
    labels : sequence, optional
        Names for the rows. A frame or file brings its own.
    **options
        `factor` and `power`; `undefined`, `dtype`, `threads` and `progress`; and how to read a file.

    Examples
    --------
    >>> import distal
    >>> distal.precomputed([[1, 0.75], [0.75, 1]], similarity=True).condensed()
    array([0.25])
    """
    given = Input(Table(matrix))
    if isinstance(matrix, str | os.PathLike) and os.fspath(matrix).lower().endswith(".npy"):
        given = Input(Table(_mapped(matrix)), origin=os.fspath(matrix))
    elif isinstance(matrix, str | os.PathLike) or hasattr(matrix, "columns") or hasattr(matrix, "has_header"):
        from distal.tables.square import square

        given = read(matrix, options)
        options = {name: value for name, value in options.items() if name not in _reading_options(given)}
        given = replace(given, table=square(given.table, given.has_header))
    if labels is not None:
        import pandas as pd

        labels = pd.Index(labels)
    cells, labels = given.table.cells, given.table.labels if labels is None else labels
    source = _given(cells, labels, similarity, options)
    choices = ({"similarity": True} if similarity else {}) | options | given.choices
    return Space(
        source, Table(np.empty((len(source), 0)), labels), None, None, given.notes, choices, given.origin, cells
    )


def _given(matrix: Any, labels: Any, similarity: bool, options: Mapping[str, Any]) -> Source:
    shared, params = split_options(dict(options), "raise")
    if labels is not None and np.shape(matrix) not in ((n := len(labels), n), (n * (n - 1) // 2,)):
        rows = len(given_matrix(matrix, shared, similarity=similarity, params=params))
        raise DistalError(f"there are {n:,} labels for {rows:,} rows. Give one for each.")
    return given_matrix(matrix, shared, similarity=similarity, labels=labels, params=params)


def _mapped(path: str | os.PathLike[str]) -> Any:
    try:
        return np.load(os.path.expanduser(path), mmap_mode="r")
    except (OSError, ValueError, EOFError) as error:
        raise DistalError(f"cannot read {os.fspath(path)!r} as an array of numbers: {error}") from error


def load(path: str | os.PathLike[str], measure: Any = None, **options: Any) -> "Space | Clustering":
    """Open what `Space.save` or `Clustering.save` wrote. Nothing in the file is run.

    Parameters
    ----------
    path : path
    measure : Measure or callable, optional
        The measure of your own that the model was fitted with; a file holds only its name.
    **options
        `threads` and `progress`.
    """
    from distal.files.archive import damage
    from distal.files.models import read_model

    saved = read_model(path, options.pop("metric", measure))
    for name in options.keys() - {"threads", "progress"}:
        raise unknown("option", name, ("measure", "threads", "progress"))
    shared, values = replace(saved.options, **options), None
    with damage(path):
        if saved.recipe is None:
            given = {**vars(shared), **saved.params}
            source = _given(saved.given, saved.rows.labels, saved.choices.get("similarity", False), given)
        else:
            scaled = saved.recipe.apply(saved.rows, [])
            source, values = source_of(scaled, saved.recipe, resolve(saved.metric, saved.params), shared), scaled.cells
        space = Space(source, saved.rows, saved.recipe, values, saved.notes, saved.choices, saved.origin, saved.given)
        if saved.clustering is None:
            return space
        from distal.clustering import Clustering

        return Clustering.restored(space, saved.clustering)


def standardize(data: Any, scale: str | Sequence[str] = "zscore", **options: Any) -> Any:
    """Scale the columns of numbers, and return the same kind of object. A file comes back as a pandas frame.

    Labels, text, dates and the columns named in `id` or `keep` stay as they are, and so do gaps.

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

    flat = isinstance(data, np.ndarray | list | tuple) and len(data) > 0 and np.isscalar(np.ma.getdata(data[:1])[0])
    given = read(np.asanyarray(data)[:, None] if flat else data, options, id=id, unmeasured=keep)
    for name in options.keys() - _reading_options(given):
        raise unknown("option", name, ("scale", "id", "keep"))
    if given.table.is_frame:
        return scaled_frame(data, given.table, scale_names(scale), given.notes, id, keep, given.has_header), given.notes
    if id is not None or listed(keep):
        raise DistalError(f"an array is scaled whole, so it takes no {option('id')} or {option('keep')}. Slice it.")
    result = scaled_matrix(data, given.table, scale_names(scale), given.notes)
    return (result[:, 0] if flat else result), given.notes
