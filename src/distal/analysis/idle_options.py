"""Notes on scalings and weights that were asked for, but that change no distance."""

import numpy as np

from distal.engine.source import Source
from distal.errors import DistalError, option
from distal.formulas.measure import Measure
from distal.tables.recipe import Recipe
from distal.tables.scaling import AFFINE, ALONG_ROWS, Step
from distal.tables.table import Table

#: The scalings that are the same for every column, and that a measure which normalises each row may undo.
_UNIFORM = ("log1p", "signed_log", *ALONG_ROWS)


def idle_scaling_notes(source: Source, recipe: Recipe, learns: bool) -> list[str]:
    """Say so if the user's scaling, or its last step, changes no distance.

    `learns` says that the measure learned its ranges or variances from the scaled rows, and was not given them.
    """
    measure = source.measure
    if not recipe.steps:
        return [f"{option('scale')} changes nothing, since it gives no step to a measured column of numbers."]
    step = recipe.steps[-1]
    if step.name in AFFINE and learns and (measure.divides_by_range or measure.standardizes or measure.mixes_columns):
        reason = "puts each column on one scale itself"
    elif step.name == "shift" and (measure.is_norm or measure.takes_types):
        reason = "sees only the differences between rows"
    elif step.name in _UNIFORM and step.columns is None and _is_undone(step, source, recipe):
        reason = "rescales or ranks each row itself"
    else:
        return []
    return [f"{option('scale', step.name)} changes nothing here, since {measure.name} {reason}."]


def _is_undone(step: Step, source: Source, recipe: Recipe) -> bool:
    """Try the step on a few made-up rows. A measure that gives them the same distances ignores it on any rows."""
    if not source.measure.normalises or source.measure.learn or not source.local:
        return False
    rows = np.random.default_rng(0).lognormal(size=(5, len(recipe.names))) * np.arange(1, 6)[:, None]
    scaled = step.apply(Table(rows), rows.dtype, recipe.weights, []).cells
    try:
        before, after = (source.with_undefined(np.nan).adopt(values).condensed() for values in (rows, scaled))
    except DistalError:
        return False
    return bool(np.allclose(before, after, rtol=1e-5, atol=0))


def idle_weight_notes(measure: Measure, recipe: Recipe) -> list[str]:
    """Say so if weights were given that change no distance."""
    weights = recipe.weights
    if weights is None or recipe.used is not None or (recipe.schema and recipe.schema.ignored) or not measure.builtin:
        return []
    if any(step.name in ALONG_ROWS for step in recipe.steps):
        return []
    if measure.combine == "max" and not measure.normalises:
        return [f"{option('weights')} above 0 change nothing, since {measure.name} takes the largest difference."]
    return [f"{option('weights')} change nothing, since each is 1."] if (weights == 1).all() else []
