"""A clustering that was saved without its rows."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from distal.analysis.fences import Fences
from distal.analysis.verdict.judgement import Level
from distal.clustering import Clustering
from distal.cuts import Cuts
from distal.engine.options import Options
from distal.engine.source import Positions
from distal.errors import option
from distal.files.model.consistency import check_centres
from distal.files.model.models import Saved
from distal.files.model.without_rows import anchor
from distal.formulas.catalogue import resolve
from distal.intake import source_of
from distal.measured import MeasuredTable
from distal.remote.backend import LocalBackend

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Centres:
    """What `load` gives for a model saved with `rows=False`. It places new rows as the clustering did.

    Attributes
    ----------
    sizes : array
        The number of fitted rows in each cluster.
    of_centres : Clustering
        The clustering of the centres alone, through which new rows are placed.

    Examples
    --------
    >>> import distal
    >>> from tempfile import TemporaryDirectory
    >>> result = distal.fit([[0], [1], [2], [8], [10]], "euclidean").cluster("kmeans", k=2)
    >>> with TemporaryDirectory() as folder:
    ...     result.save(f"{folder}/model.distal", rows=False)
    ...     model = distal.load(f"{folder}/model.distal")
    >>> model
    The centres of 2 clusters of 5 rows, by kmeans, under euclidean
    >>> model.assign([[1.5], [30]])[["cluster", "distance", "far"]]
       cluster  distance    far
    0        0       0.5  False
    1        1      21.0   True
    """

    sizes: Positions
    of_centres: Clustering[MeasuredTable]

    @classmethod
    def restored(cls, saved: Saved, options: Options, backend: LocalBackend) -> Self:
        """Return the model that a file holds."""
        recipe, centres, state = saved.recipe, saved.centres, saved.clustering
        if not (recipe and centres and state):
            raise ValueError("the model's centres cannot be right")
        scaled = centres.table if centres.are_means else recipe.apply(centres.table, [])
        source = source_of(scaled, recipe, resolve(saved.metric, saved.params), options)
        saved.verify(source)
        states = [state, *state.get("other_cuts", ())]
        check_centres(states, centres.fences)
        if centres.are_means:
            state["means"] = state["means"] + anchor(source)
        source = backend.source_for(source)
        space = MeasuredTable(source, saved.rows, recipe, scaled.cells, [], saved.choices, saved.origin)
        vars(space)["fences"] = Fences.restored(source, recipe, centres.fences)
        return cls(state["sizes"], (Cuts if "other_cuts" in state else Clustering).restored(space, state))

    def assign(self, new: Any) -> "pd.DataFrame":
        """Return new rows with their `cluster`, `distance` and `far`, as `Clustering.assign` does."""
        return self.of_centres.assign(new)

    @property
    def k(self) -> int:
        """The number of clusters."""
        return len(self.sizes)

    @property
    def method(self) -> str:
        """The method that found them."""
        return self.of_centres.method

    @property
    def choices(self) -> dict[str, Any]:
        """The options of `cluster` that found them."""
        return self.of_centres.choices

    @property
    def verdict(self) -> Level:
        """The verdict on the fitted rows."""
        return self.of_centres.verdict

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and (hasattr(Clustering, name) or name == "space"):
            raise AttributeError(
                f"{name} needs the fitted rows, and this model was saved with {option('rows', False)}."
            )
        raise AttributeError(f"'Centres' object has no attribute {name!r}")

    def __repr__(self) -> str:
        measure = self.of_centres.space.measure.name
        return f"The centres of {self.k:,} clusters of {self.sizes.sum():,} rows, by {self.method}, under {measure}"
