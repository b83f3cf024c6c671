"""Whether the choice of measure matters for a table and, given a target, which choice serves it best."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from distal.analysis.agreement import MAX_CLASSES, is_quantity, neighbour_scores
from distal.analysis.alternatives import Choice, default_choices, rows_of, shuffled
from distal.analysis.outcomes import Comparison, Outcome, judge
from distal.analysis.sampling import sample_pairs, sample_rows
from distal.engine.options import NAMES
from distal.engine.source import MAX_MISSING_FOR_NEIGHBOUR, Positions
from distal.engine.sweep import progress
from distal.errors import DistalError, named, option, warn, warns_of_cautions
from distal.fitting import fit
from distal.formulas.catalogue import resolve
from distal.formulas.mixed_euclidean import ORDERED
from distal.space import Space
from distal.tables.alignment import per_row
from distal.tables.ragged import numbers_of
from distal.tables.scale_option import checked_scale
from distal.tables.scaling import AUTO
from distal.tables.table import Table

#: The most rows that are compared, and the most pairs over which distances are correlated.
_MAX_ROWS, _MAX_PAIRS = 2000, 200_000
#: A choice that leaves more than this share of the rows with undefined distances is skipped. Up to it, the rows are.
_MAX_UNDEFINED_SHARE = 0.05


def compare(
    data: Any, metrics: Any = None, scales: Any = None, target: Any = None, *, k: int | None = None, **options: Any
) -> Comparison:
    """Try several measures and scalings on one table, and tell how far they agree.

    No winner is named without a target: silhouettes and other internal indices do not pick the better measure.

    Parameters
    ----------
    data
        Anything that `fit` takes. Past 2,000 rows, a seeded sample is compared.
    metrics : sequence of str, Measure or callable, optional
        By default, those that suit the table.
    scales : sequence, optional
        Each is tried with each measure. Named measures are unscaled by default, as in `fit`.
    target : str or sequence, optional
        A column, which is then not measured, or a value for each row, as for `Space.silhouette`.
        The choices are ranked by how well each row's nearest other row predicts it.
    k : int, optional
        The number of k-medoids clusters. By default, that of the target's classes, or the first choice's best.
    **options
        As for `fit`. A measure's own, such as `p`, go to the measures that take them.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> import distal
    >>> table = {"signal": [0, 1, 2, 8, 9, 10], "noise": [0, 500, 900, 10, 510, 890], "kind": list("aaabbb")}
    >>> distal.compare(table, ["manhattan"], ["none", "range"], target="kind").table["agreement"]
    choice
    manhattan, range    1.0
    manhattan           0.0
    Name: agreement, dtype: float64
    """
    metrics, scales = _listed(metrics), _listed(scales)
    measures = [resolve(metric) for metric in metrics or ()]
    own = {name: options.pop(name) for name in list(options) if any(name in m.options for m in measures)}
    measures = [resolve(m, {name: own[name] for name in own if name in m.options}) if own else m for m in measures]
    for scale in scales or ():
        if isinstance(checked_scale(scale), dict):
            raise DistalError("compare scales all the columns alike. Scale single ones first, with standardize.")
    token = warns_of_cautions.set(False)
    try:
        sample, goal = _SampledTable.of(data, target, options, measures)
        choices = sample.choices(measures, scales)
        rows = sample.comparable(choices)
        result = sample.run(choices, rows, None if goal is None else goal.iloc[rows], k)
    finally:
        warns_of_cautions.reset(token)
    if sample.skipped and (metrics or scales):
        warn(" ".join(sample.skipped))
    return result


def _listed(given: Any) -> list[Any] | None:
    return (
        None
        if given is None
        else [given]
        if isinstance(given, str | Mapping) or not np.iterable(given)
        else list(given)
    )


@dataclass
class _SampledTable:
    """The sampled rows as unscaled numbers, on which each choice is fitted anew."""

    space: Space
    cells: Any
    rows: Table
    options: dict[str, Any]
    notes: list[str]
    skipped: list[str] = field(default_factory=list)

    @classmethod
    def of(
        cls, data: Any, target: Any, options: dict[str, Any], measures: list[Any]
    ) -> "tuple[_SampledTable, pd.Series[Any] | None]":
        """Read and sample the table, and return it with the sample's target."""
        options = {"undefined": np.nan, **options}
        if np.isscalar(target):
            options["keep"] = [target, *(name for name in _listed(options.get("keep")) or () if name != target)]
        space = fit(data, next((each for each in measures if each.takes_text), None), scale="none", **options)
        if len(space) < 4:
            raise DistalError(f"{len(space)} rows are too few to compare measures on. Give at least four.")
        table = replace(space.rows, cells=space.interpreted_table) if np.isscalar(target) else space.rows
        goal = None if target is None else per_row(table, target, "the target")
        rows, notes = sample_rows(len(space), _MAX_ROWS), []
        if len(rows) < len(space):
            notes.append(f"A seeded sample of {len(rows):,} of the {len(space):,} rows was compared.")
        cells = space.values[rows]
        if isinstance(numbers_of(cells), np.ndarray):
            texts = {name: space.rows.column(name).array[rows] for name in space.types if space.types[name] == "text"}
            cells = pd.DataFrame(numbers_of(cells), space.labels[rows], space.columns).assign(**texts)
        shared = {name: value for name, value in options.items() if name in NAMES}
        return cls(space, cells, space.rows.take(rows), shared, notes), None if goal is None else goal.iloc[rows]

    def choices(self, measures: list[Any], scales: list[Any] | None) -> list[Choice]:
        """Pair the measures with the scalings. On a mixed table, a numeric measure gets the numeric columns."""
        types = self.space.types
        pairs: Any = product(measures, scales or ["none"])
        if not measures:
            pairs = default_choices(self._default(), self.cells, types.values(), scales)
        numeric = [name for name, type in types.items() if type == "numeric"]
        some = numeric if self.space.measure.takes_types and len(numeric) < len(types) else None
        choices = [(resolve(metric), scale or "none") for metric, scale in pairs]
        return [
            Choice(measure, scale, None if measure.takes_types or measure.takes_text else some)
            for measure, scale in choices
        ]

    def _default(self) -> tuple[str, str]:
        """Return the measure and the scaling that `fit` takes when none is named."""
        if self.space.measure.takes_types:
            is_scaled = not self.space.measure.divides_by_range and set(ORDERED) & set(self.space.types.values())
            return self.space.measure.name, AUTO if is_scaled else "none"
        if self.space.measure.counts_matches:
            return self.space.measure.name, "none"
        chosen = fit(self.cells, types=self.space.types if isinstance(self.cells, pd.DataFrame) else None).choices
        scale = chosen.get("scale", "none")
        return chosen["metric"], scale if isinstance(scale, str) else AUTO

    def fitted(self, choice: Choice, cells: Any) -> Space:
        """Fit one choice, with the weights and types of the whole table."""
        space, types, weights = self.space, None, self.space.weights
        if isinstance(cells, pd.DataFrame):
            cells = cells if choice.columns is None else cells[choice.columns]
            types = {name: space.types[name] for name in cells.columns}
            weights = None if weights is None else pd.Series(weights, space.columns)[cells.columns].to_numpy()
        return fit(cells, choice.measure, scale=choice.scale, weights=weights, types=types, **self.options)

    def comparable(self, choices: list[Choice]) -> Positions:
        """Drop the choices that cannot measure this table, and return the rows that all the others can."""
        kept = np.ones(len(self.rows), bool)
        for choice in list(choices):
            try:
                defined = _defined_rows(self.fitted(choice, self.cells))
                if (lost := int((~defined).sum())) > max(2, _MAX_UNDEFINED_SHARE * len(kept)):
                    raise DistalError(f"{lost:,} rows have undefined distances. Try {option('undefined', 1)}.")
                kept &= defined
            except DistalError as error:
                self.skipped.append(f"Skipped {choice.name}: {error}")
                choices.remove(choice)
        if not choices:
            raise DistalError(f"no choice can measure this table. {' '.join(self.skipped)}")
        if not kept.all():
            lost_rows = named("row", np.flatnonzero(~kept), self.rows.labels, 10)
            self.notes.append(f"Left out {lost_rows}, since some choice leaves their distances undefined.")
        return np.flatnonzero(kept)

    def run(self, choices: list[Choice], rows: Positions, goal: "pd.Series[Any] | None", k: int | None) -> Comparison:
        """Cluster the rows, and their shuffled columns, under each choice."""
        cells, outcomes = rows_of(self.cells, rows), []
        if goal is not None and not 1 < goal.nunique() < (np.inf if is_quantity(goal) else goal.count()):
            raise DistalError(
                f"the target has {goal.nunique():,} distinct values in {goal.count():,} rows, so no row can predict "
                "another's. Give a column of classes or of quantities."
            )
        if k is None and goal is not None and not is_quantity(goal) and goal.nunique() <= MAX_CLASSES:
            k = goal.nunique()
        permuted, pairs = shuffled(cells), sample_pairs(len(rows), _MAX_PAIRS)
        with progress(self.space.source.options, "Comparing", len(choices)) as advance:
            for choice in choices:
                try:
                    clustering = self.fitted(choice, cells).cluster("kmedoids", k=k)
                except DistalError as error:
                    if choice is choices[0]:
                        raise
                    self.skipped.append(f"Skipped {choice.name}: {error}")
                    continue
                k, source = clustering.k, clustering.space.source
                square, scores = source.matrix(), None
                if goal is not None:
                    known = np.flatnonzero(goal.notna())
                    voters = np.isin(known, source.candidates(MAX_MISSING_FOR_NEIGHBOUR))
                    scores = neighbour_scores(square[np.ix_(known, known)], goal.iloc[known], voters)
                quality = clustering.silhouette, self._baseline(choice, permuted, k), clustering.verdict
                outcomes.append(Outcome(choice, square[pairs], clustering.labels, *quality, scores))
                advance(1)
        return judge(outcomes, self.rows.take(rows), goal, [*self.notes, *self.skipped])

    def _baseline(self, choice: Choice, permuted: Any, k: int) -> float:
        """Return the choice's silhouette on the shuffled table, which has no clusters."""
        try:
            rows = np.flatnonzero(_defined_rows(self.fitted(choice, permuted)))
            return float(self.fitted(choice, rows_of(permuted, rows)).cluster("kmedoids", k=k).silhouette)
        except DistalError:
            return np.nan


def _defined_rows(space: Space) -> Any:
    """Flag rows among which every distance is defined, leaving out first those with the most undefined pairs."""
    undefined = ~np.isfinite(space.source.matrix())
    counts, kept = undefined.sum(axis=1), np.ones(len(space), bool)
    while counts[kept].any():
        kept[worst := np.where(kept, counts, 0).argmax()] = False
        counts -= undefined[worst]
    return kept
