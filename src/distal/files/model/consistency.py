"""Checks that the parts of a saved model agree with each other. Kernels trust these arrays, and check no index.

Each raises `ValueError`, which the reader reports as damage to the file.
"""

from typing import Any, get_args

import numpy as np

from distal.analysis.verdict.judgement import Level
from distal.cluster.hierarchy.tree import Tree
from distal.cluster.methods import METHODS, OWN_OPTIONS
from distal.cluster.own_options import own_options
from distal.engine.source import Source
from distal.errors import DistalError
from distal.formulas.mismatches import ALPHABETS
from distal.tables.aligned_sequences import AlignedSequences
from distal.tables.bits import Bits
from distal.tables.ragged import Ragged
from distal.tables.recipe import Recipe
from distal.tables.scaling import AUTO, FLATTEN, LINE_ROWS, SCALES
from distal.tables.table import Table, is_sparse


def require(holds: Any, what: str) -> None:
    """Raise unless a part of the model is as `save` writes it."""
    if not holds:
        raise ValueError(f"the model's {what} cannot be right")


def _is_array(value: Any, kinds: str, *shape: int | None) -> bool:
    """Tell whether this is an array of one of these dtype kinds and of this shape, where None is any length."""
    if not isinstance(value, np.ndarray) or value.dtype.kind not in kinds or value.ndim != len(shape):
        return False
    return value.dtype.isnative and all(wanted in (None, n) for wanted, n in zip(shape, value.shape, strict=True))


def are_positions(value: Any, among: int, count: int | None = None) -> bool:
    """Tell whether this is an array of `count` positions from 0 to `among` - 1."""
    return _is_array(value, "i", count) and bool(((value >= 0) & (value < among)).all())


def are_texts(value: Any) -> bool:
    """Tell whether this is a list of strings."""
    return isinstance(value, list | tuple) and all(isinstance(item, str) for item in value)


def check_rows(rows: Table) -> None:
    """Check the cells, and that all else has one entry for each row or column."""
    cells, given = rows.cells, rows.input
    if is_sparse(cells):
        cells.check_format()
        require(cells.has_canonical_format and cells.dtype.kind in "bf", "sparse rows")
    if isinstance(cells, Ragged):
        steps, starts = cells.sequences[0].items, cells.sequences[0].starts
        require(_is_array(steps, "f", None, None) and are_positions(starts, len(steps) + 1), "series")
        require(starts.dtype == np.int64 and starts[0] == 0 and starts[-1] == len(steps), "series")
        require((np.diff(starts) > 0).all(), "series")
    known = (
        rows.is_frame or is_sparse(cells) or isinstance(cells, Bits | Ragged) or _is_array(cells, "biuf", None, None)
    )
    if isinstance(cells, AlignedSequences):
        known = _is_array(cells.packed, "u", None, None) and cells.packed.itemsize == 1 and cells.alphabet in ALPHABETS
    require(known and len(rows), "rows")
    parts = {"labels": rows.labels, "kept columns": rows.annotations, "words": rows.spellings, "index": given.index}
    for what, part in parts.items():
        require(part is None or len(part) == len(rows), what)
    require(rows.names is None or (are_texts(rows.names) and len(rows.names) == cells.shape[1]), "column names")
    require(rows.named_columns is None or are_texts(list(rows.named_columns)), "column names")
    whole = given.positions is None and given.count == len(rows)
    require(isinstance(given.count, int) and are_texts(given.columns), "record of the input")
    require(whole or are_positions(given.positions, given.count, len(rows)), "record of the input")


def check_recipe(recipe: Recipe, rows: Table) -> None:
    """Check that the recipe reads columns that the rows have, and has one weight and one scaling for each."""
    require(isinstance(recipe.width, int) and recipe.dtype in (np.float32, np.float64), "recipe")
    require((recipe.schema is not None) == rows.is_frame, "schema")
    if schema := recipe.schema:
        names = [*schema.names, *schema.kept]
        require(len(set(names)) == len(names) and set(names) <= set(rows.cells.columns), "schema")
        require(len(schema.columns) == (1 if schema.is_fingerprint else recipe.width), "width")
        require(are_texts([*schema.ignored, schema.id or "", schema.new_id or ""]), "schema")
        for column in schema.columns:
            sound = column.reading in (
                "number",
                "date",
                "level",
                "hex",
                "bits",
                "allele",
                *ALPHABETS,
                "text",
            ) and are_texts(column.levels)
            require(sound and are_texts([column.type, column.unit or ""]), f"column {column.name!r}")
    used = recipe.used
    require(used is None or (are_positions(used, recipe.width) and (np.diff(used) > 0).all()), "columns")
    width = recipe.width if recipe.used is None else len(recipe.used)
    weights = np.ones(1) if recipe.weights is None else recipe.weights
    require(recipe.weights is None or _is_array(weights, "f", width), "weights")
    require(width and (np.isfinite(weights) & (weights > 0)).all(), "weights")
    scaled = recipe.types.count("numeric") if recipe.mixed and recipe.types else width
    for step in recipe.steps:
        require(step.name in (*SCALES, FLATTEN) and step.name not in (AUTO, "none"), "scaling")
        at = step.columns
        require(at is None or (are_positions(at, width) and (np.diff(at) > 0).all()), "scaling")
        shape = LINE_ROWS.get(step.name), scaled if at is None else len(at)
        require(_is_array(step.line, "f", *shape) if step.name in LINE_ROWS else step.line is None, "scaling")


def check_clustering(state: dict[str, Any], source: Source) -> None:
    """Check that the labels, centres and tree describe one clustering of these rows."""
    n, labels, choices = len(source), state["labels"], state["choices"]
    method = choices["method"]
    for other in state.get("other_cuts", ()):
        require("cutoff" in choices and "cutoff" in other["choices"], "cutoff")
        check_clustering(other, source)
    require(method in METHODS and are_texts(state["notes"]), "clustering")
    if verdict := state.get("verdict"):
        require(verdict["level"] in get_args(Level) and are_texts([verdict["reason"]]), "verdict")
    lowest = -1 if "min_size" in choices or METHODS[method].places else 0
    require(_is_array(labels, "i", n) and are_positions(labels - lowest, n - lowest, n), "cluster labels")
    require((labels.max() >= 0 or METHODS[method].places) and np.bincount(labels + 1)[1:].all(), "cluster labels")
    counts = [choices.get(name, 0) for name in ("min_size", "strays", "seed")]
    require(all(isinstance(count, int) and count >= 0 for count in counts), "clustering")
    require(_is_array(state["cost"], "f") and _is_array(state["scores"], "f", None, 2), "scores")
    require(
        isinstance(choices.get("cutoff", None if METHODS[method].counted_by == ("cutoff",) else 0), int | float),
        "cutoff",
    )
    try:
        own = own_options(method, n, {name: choices[name] for name in OWN_OPTIONS if name in choices})
    except DistalError as error:
        raise ValueError(error) from None
    require(own.items() <= choices.items(), "options")
    if METHODS[method].places:
        require(_is_array(state["cores"], "f", n) and "min_samples" in choices, "core distances")
    if METHODS[method].places or "reaches" in state:
        require(_is_array(state["reaches"], "f", labels.max() + 1), "clusters' reach")
    k, parts = labels.max() + 1, {"linkage", "means", "medoids", "slopes", "offsets"}.intersection(state)
    # Refined clusters have a rule, with or without a tree. Where none could be fitted, they have a cut or medoids.
    rule = {"means", "slopes", "offsets"}
    forms = [rule, rule | {"linkage"}, {"linkage"}, {"medoids"}] if METHODS[method].linkage else []
    require(parts in (forms or [{str(METHODS[method].gives)} - {"labels"}]), "clustering")
    if "medoids" in state:
        medoids = state["medoids"]
        require(are_positions(medoids, n, k) and np.array_equal(labels[medoids], np.arange(k)), "medoids")
    if "medoids" in state or "distances" in state:
        require(_is_array(state["distances"], "f", n), "distances to the centres")
    if "means" in state:
        point = source.take(np.arange(1)).gapped_points()
        require(point is not None and _is_array(state["means"], "f", k, point.shape[1]), "means")
        require(np.isfinite(state["means"]).all(), "means")
    if "slopes" in state:
        slopes, offsets = state["slopes"], state["offsets"]
        require(_is_array(slopes, "f", *state["means"].shape) and _is_array(offsets, "f", k), "rule for new rows")
        require(np.isfinite(slopes).all() and np.isfinite(offsets).all(), "rule for new rows")
    if "linkage" in state:
        require(_is_array(state["linkage"], "f", n - 1, 4) and not np.isnan(state["linkage"]).any(), "tree")
        try:
            order = Tree(state["linkage"], method, source).order
        except DistalError:
            order = np.arange(0)
        along = labels[order][labels[order] >= 0]
        is_cut = "slopes" not in state and "cores" not in state and not choices.get("strays")
        require(len(order) and (not is_cut or np.count_nonzero(np.diff(along)) == k - 1), "tree")


def check_centres(states: list[dict[str, Any]], fences: dict[str, Any]) -> None:
    """Check what a model without rows holds in their place."""
    for state in states:
        require(_is_array(state["sizes"], "i", state["labels"].max() + 1) and state["reach"] >= 0, "clusters' sizes")
        require("verdict" in state and ("means" in state or "medoids" in state), "centres")
    for fence in filter(None, (fences["flattened"], fences["bounded"])):
        require(_is_array(fence["lower"], "f", None) and _is_array(fence["upper"], "f", len(fence["lower"])), "limits")
