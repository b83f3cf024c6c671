"""A fitted table as plain results, which the figures, files and searches read. `Space` adds the actions."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from distal.analysis.fences import Fences
from distal.analysis.sampling import lenient, sample_rows
from distal.engine.source import MAX_MISSING_FOR_NEIGHBOUR, Floats, Source
from distal.errors import cautions_first
from distal.formulas.measure import Measure
from distal.formulas.phylogeny import tree_file
from distal.overwriting import InputFile, input_files
from distal.tables.recipe import Recipe
from distal.tables.summaries import Held, TableBlocks
from distal.tables.table import Table, listed, without

if TYPE_CHECKING:
    import pandas as pd

    from distal.cluster.hierarchy.tree import Tree

#: Percentiles come from all pairs among this many fitted rows.
PERCENTILE_ROWS = 2000


def partition_key(labels: NDArray[np.intp]) -> int:
    """Return a hash that is the same for labels that put the same rows together, however they number the groups."""
    shifted, first = labels - labels.min(), np.empty(np.ptp(labels) + 1, np.int64)
    first[shifted[::-1]] = np.arange(len(labels))[::-1]
    return hash(first[shifted].tobytes())


@dataclass(frozen=True, eq=False, repr=False)
class MeasuredTable:
    """Rows under a measure, with the recipe and the choices that put them there."""

    source: Source
    rows: Table
    #: None for a precomputed matrix, which is then in `given`.
    recipe: Recipe | None
    values: Any = None
    notes: list[str] = field(default_factory=list)
    choices: dict[str, Any] = field(default_factory=dict)
    origin: str | None = None
    given: Any = None
    #: The files that the fitted rows and any new rows were read from. No output may replace them.
    inputs: set[InputFile] = field(default_factory=set)
    #: Those of the notes that came from the last clustering, and that the next one replaces.
    clustering_notes: list[str] = field(default_factory=list)
    #: The `partition_key` of each clustering of these rows. To test one on the same distances would be circular.
    partitions: set[int] = field(default_factory=set)
    #: The last tree of each linkage, any cut of which would be circular too.
    trees: "dict[str, Tree]" = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.notes[:] = cautions_first(self.notes)
        if not self.inputs:  # The matrix that was given may be mapped from a file.
            self.inputs.update(input_files([self.origin, getattr(self.given, "filename", None)]))
        if not self.inputs and self.origin:
            self.inputs.add(InputFile(None, (), name=self.file_name))
        self.inputs.update(input_files([tree_file(self.choices.get("tree")), self._metadata_file]))

    @property
    def places(self) -> list[Any]:
        """The measured columns if they are a latitude and a longitude, and else none."""
        return list(self.columns) if self.measure.geometry == "arc" else []

    def __len__(self) -> int:
        return len(self.source)

    @property
    def file_name(self) -> str:
        """The fitted file's name, for models and reports. Its folder is left out, since that can name a person."""
        return PurePath(self.origin or "").name

    @property
    def measure(self) -> Measure:
        """The measure, with all that it has learned in its `params`."""
        return self.source.measure

    @cached_property
    def labels(self) -> "pd.Index[Any]":
        """The labels of the rows; their positions in the data, where they have none."""
        return self.rows.index()

    @cached_property
    def columns(self) -> list[str]:
        """The names of the measured columns."""
        if self.recipe and self.recipe.schema is None and self.rows.names is not None:
            return [str(self.rows.names[position]) for position in self.recipe.names]
        return list(map(str, self.recipe.names)) if self.recipe else []

    @cached_property
    def types(self) -> dict[str, str]:
        """The type of each measured column."""
        if self.recipe and self.recipe.types:
            return dict(zip(self.columns, self.recipe.types, strict=True))
        return dict.fromkeys(self.columns, "asymmetric" if self.measure.domain == "binary" else "numeric")

    @property
    def weights(self) -> Floats | None:
        """The weight of each measured column, if there are weights."""
        return None if self.recipe is None or self.recipe.weights is None else self.recipe.weights.copy()

    @property
    def kept(self) -> list[str]:
        """The columns that are carried into results, but not measured."""
        own = self.recipe.schema.kept if self.recipe and self.recipe.schema else ()
        return [*own, *(() if self.rows.annotations is None else self.rows.annotations.columns)]

    @cached_property
    def table(self) -> "pd.DataFrame":
        """The fitted rows in their original units. Those of a frame keep its index; any others have their labels."""
        return self.rows.frame()

    @cached_property
    def interpreted_table(self) -> "pd.DataFrame":
        """The rows by their labels, with each column that is not measured as `interpreted_column` gives it."""
        frame = self.rows.by_label()
        for name in without(frame.columns, self.columns):
            frame[name] = self.interpreted_column(frame[name].reset_index(drop=True)).array
        return frame

    def interpreted_column(self, cells: "pd.Series[Any]") -> "pd.Series[Any]":
        """Read a kept column as `types` says. Without a type, a file's text becomes numbers or dates where it can."""
        from distal.tables.conversion import interpreted
        from distal.tables.kept_types import as_type

        name = str(cells.name)
        if (type := self.choices.get("types", {}).get(name)) is not None:
            return as_type(cells, type)
        return interpreted(cells) if self.is_from_file(name) else cells

    def is_from_file(self, name: str) -> bool:
        """Tell whether a kept column came from a file, so that its text is yet to be read."""
        in_metadata = self._metadata_file and self.rows.annotations is not None and name in self.rows.annotations
        return bool(self.origin or in_metadata) and name not in listed(self.choices.get("verbatim"))

    @property
    def shareable_choices(self) -> dict[str, Any]:
        """The choices for a model or a report: without the labels, a frame of metadata, or the folder of its file."""
        choices = {name: value for name, value in self.choices.items() if name not in ("labels", "metadata")}
        return choices | ({"metadata": PurePath(path).name} if (path := self._metadata_file) else {})

    @property
    def _metadata_file(self) -> str | None:
        return path if isinstance(path := self.choices.get("metadata"), str) else None

    @cached_property
    def fences(self) -> Fences:
        """The limits past which a value in a new row is wild."""
        return self._fences_from(Held(self.rows) if self.source.local else None)

    def learn_fences(self, given: TableBlocks) -> None:
        """Set `fences` now, from rows that stay on Dask workers and are not kept there unscaled."""
        vars(self)["fences"] = self._fences_from(given)

    def _fences_from(self, given: TableBlocks | None) -> Fences:
        assert self.recipe
        return Fences(self.source, self.recipe, given, by_variance=isinstance(self.choices.get("weights"), str))

    def percentiles(self, distances: ArrayLike, *, strictly: bool = False) -> Floats:
        """Return the percentage of the fitted pairs that are at most this far apart or, `strictly`, are closer."""
        fitted, asked = self._distances, np.asarray(distances)
        places = np.searchsorted(fitted, asked, "left" if strictly else "right")
        return np.where(np.isnan(asked), np.nan, 100 * places / (len(fitted) or np.nan))

    @cached_property
    def _distances(self) -> Floats:
        """The defined distances among the rows that may be neighbours, or a seeded sample of them, ascending."""
        eligible = self.source.candidates(MAX_MISSING_FOR_NEIGHBOUR)
        distances = lenient(self.source).take(eligible[sample_rows(len(eligible), PERCENTILE_ROWS)]).condensed()
        distances.sort()
        return distances[: np.searchsorted(distances, np.nan)]
