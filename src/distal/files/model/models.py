"""Saved models. docs/models.md gives the format.

A file holds what was learned, and not the way to learn it again, so a later release that infers types or chooses
defaults differently still gives the same answers. Each key is written out by name here, which keeps a change to a
class from changing the format.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from distal.clustered import ClusteredTable
from distal.engine.options import Options
from distal.engine.source import Source
from distal.errors import Caution, DistalError, option
from distal.files.model.archive import damage, read_archive, write_archive
from distal.files.model.consistency import are_positions, are_texts, check_clustering, check_recipe, check_rows, require
from distal.files.model.stored import restore_table, store_table
from distal.files.model.without_rows import centres_of, check_needs_no_rows, heading_of
from distal.files.witness import matches_witness, witness
from distal.formulas.catalogue import resolve
from distal.measured import MeasuredTable
from distal.overwriting import refuse_inputs
from distal.tables.recipe import Recipe
from distal.tables.scaling import Step
from distal.tables.schema import Column, Schema
from distal.tables.table import Table

#: These belong to a run on one machine, and change no answer.
_RUN_OPTIONS = ("threads", "progress", "client")


class SavedCentres(NamedTuple):
    """What a model without rows holds in their place."""

    #: The means of the scaled values, or else the medoids' measured cells.
    table: Table
    are_means: bool
    fences: dict[str, Any]


@dataclass(frozen=True)
class Saved:
    """What a file holds."""

    rows: Table
    #: None for a precomputed matrix, which is then in `given`.
    recipe: Recipe | None
    given: Any
    metric: Any
    params: dict[str, Any]
    options: Options
    notes: list[str]
    choices: dict[str, Any]
    origin: str | None
    clustering: dict[str, Any] | None
    #: What the user's own measure computed. None for a built-in one, and in early files.
    witness: dict[str, Any] | None
    #: For a model without rows. `rows` is then one blank row.
    centres: SavedCentres | None = None

    def verify(self, source: Source) -> None:
        """Check the rest of the file against the fitted rows under their measure."""
        require(len(source) == len(self.centres.table if self.centres else self.rows), "number of rows")
        if self.clustering is not None:
            check_clustering(self.clustering, source)
        if self.witness is None:
            return
        count = len(self.witness["distances"])
        require(all(are_positions(self.witness[end], len(source), count) for end in ("first", "second")), "witness")
        if not matches_witness(self.witness, source):
            raise DistalError(
                f"the measure {source.measure.name!r} that was passed computes other distances than the one of that "
                "name that the model was fitted with. Pass that one, or fit again with this one."
            )


def save(path: str | os.PathLike[str], space: MeasuredTable, clustering: ClusteredTable | None = None) -> None:
    """Write a fit, and a clustering of it if there is one."""
    _check_can_save(path, space)
    parts: list[MeasuredTable | ClusteredTable] = [space, clustering or space]
    document = _store_fit(space, space.source) | {
        "rows": store_table(space.rows),
        "matrix": None if space.given is None else np.asarray(space.given),
        "notes": space.notes,
        "clustering": None if clustering is None else clustering.state(),
        "cautions": sorted({note for part in parts for note in part.notes if isinstance(note, Caution)}),
    }
    write_archive(path, document)


def save_centres(path: str | os.PathLike[str], cuts: Sequence[ClusteredTable], is_several: bool) -> None:
    """Write only what `assign` needs, of one clustering or of one at each of a list of cutoffs."""
    _check_can_save(path, space := cuts[0].space)
    check_needs_no_rows(cuts[0])
    centres, source, (state, *others) = centres_of(cuts)
    document: dict[str, Any] = _store_fit(space, source) | {
        "rows": store_table(heading_of(space.rows)),
        "matrix": None,
        "notes": [],
        "clustering": state | {"other_cuts": others} if is_several else state,
        "centres": centres | {"fences": space.fences.state()},
    }
    write_archive(path, document)


def _check_can_save(path: str | os.PathLike[str], space: MeasuredTable) -> None:
    refuse_inputs((file for file in space.inputs if not file.is_model), path)
    if not space.source.local:
        raise DistalError(
            "a saved model holds the fitted rows, and these stay on the workers. Keep the labels or the table, or fit "
            "and save a sample."
        )


def _store_fit(space: MeasuredTable, saved_rows: Source) -> dict[str, Any]:
    measure, options = space.measure, space.source.options
    own = space.recipe is not None and not measure.builtin
    # A user's measure may have options of any type. Those that JSON and arrays cannot hold must come with it to `load`.
    params = {name: value for name, value in measure.params.items() if np.asarray(value).dtype != object}
    if own and measure.function and params.keys() != measure.params.keys():
        raise DistalError(
            f"the options {sorted(measure.params.keys() - params.keys())} of {measure.name!r} are not numbers, text or "
            "arrays, so they cannot be saved. Bind them to the function with functools.partial."
        )
    choices = {name: value for name, value in space.shareable_choices.items() if name not in _RUN_OPTIONS}
    dtype = None if options.dtype is None else options.dtype.name
    for name, text in (("metric", measure.name), ("dtype", dtype)):
        if not isinstance(choices.get(name, ""), str):
            choices[name] = text
    return {
        "measure": {
            "name": measure.name,
            "own": own,
            "params": params,
            "witness": witness(saved_rows) if own else None,
        },
        "options": {
            "missing": options.missing,
            "min_overlap": options.min_overlap,
            "undefined": options.undefined,
            "dtype": dtype,
        },
        "recipe": space.recipe and _store_recipe(space.recipe),
        "choices": choices,
        "origin": space.file_name or None,
    }


def read_model(path: str | os.PathLike[str], measure: Any = None) -> Saved:
    """Read a file of any format version so far. `measure` is the user's own, if the model has one."""
    document = read_archive(path)
    with damage(path):
        name, choices = document["measure"]["name"], document["choices"]
        if document["measure"]["own"] and measure is None:
            raise DistalError(
                f"{os.fspath(path)!r} was fitted with your own measure {name!r}, and a file holds no code. "
                f"Pass it again, in Python: distal.load(path, {option('measure')}=...)."
            )
        if measure is not None and (other := resolve(measure).name) != name:
            raise DistalError(
                f"{os.fspath(path)!r} was fitted with the measure {name!r}, not {other!r}. Pass that one."
            )
        if document["measure"]["own"]:
            choices["metric"] = measure
        elif measure is not None and not resolve(measure).builtin:
            raise DistalError(f"{os.fspath(path)!r} was fitted with the built-in {name}. Load it without a measure.")
        rows = restore_table(document["rows"])
        recipe = None if document["recipe"] is None else _restore_recipe(document["recipe"])
        check_rows(rows)
        if recipe is not None:
            check_recipe(recipe, rows)
        require((recipe is None) == isinstance(document["matrix"], np.ndarray), "matrix")
        require(are_texts([document["origin"] or ""]), "notes")
        require(isinstance(choices, dict), "choices")
        cautions = document.get("cautions", [])
        require(are_texts(cautions), "cautions")
        for part in filter(None, (document, document["clustering"])):
            require(are_texts(part["notes"]), "notes")
            part["notes"] = [Caution(note) if note in cautions else note for note in part["notes"]]
        return Saved(
            rows=rows,
            recipe=recipe,
            given=document["matrix"],
            metric=measure if document["measure"]["own"] else name,
            params=document["measure"]["params"],
            options=Options(**document["options"]),
            notes=document["notes"],
            choices=choices,
            origin=document["origin"],
            clustering=document["clustering"],
            witness=document["measure"].get("witness"),
            centres=_restore_centres(document["centres"]) if "centres" in document else None,
        )


def _restore_centres(stored: dict[str, Any]) -> SavedCentres:
    check_rows(table := restore_table(stored.get("means") or stored["medoids"]))
    return SavedCentres(table, "means" in stored, stored["fences"])


def _store_recipe(recipe: Recipe) -> dict[str, Any]:
    schema = recipe.schema
    return {
        "schema": schema
        and {
            "columns": [
                {"name": c.name, "type": c.type, "reading": c.reading, "levels": c.levels, "unit": c.unit}
                for c in schema.columns
            ],
            "id": schema.id,
            "kept": schema.kept,
            "ignored": schema.ignored,
            "new_id": schema.new_id,
        },
        "width": recipe.width,
        "dtype": recipe.dtype.name,
        "used": recipe.used,
        "weights": recipe.weights,
        "steps": [{"name": step.name, "line": step.line, "columns": step.columns} for step in recipe.steps],
        "mixed": recipe.mixed,
        "lenient": recipe.lenient,
        "missing": recipe.missing,
    }


def _restore_recipe(stored: dict[str, Any]) -> Recipe:
    if schema := stored["schema"]:
        columns = tuple(
            Column(c["name"], c["type"], c["reading"], tuple(c["levels"]), c.get("unit")) for c in schema["columns"]
        )
        schema = Schema(columns, schema["id"], tuple(schema["kept"]), tuple(schema["ignored"]), schema["new_id"])
    return Recipe(
        schema=schema,
        width=stored["width"],
        dtype=np.dtype(stored["dtype"]),
        used=stored["used"],
        weights=stored["weights"],
        steps=tuple(Step(step["name"], step["line"], step.get("columns")) for step in stored["steps"]),
        mixed=stored["mixed"],
        lenient=stored["lenient"],
        missing=stored["missing"],
    )
