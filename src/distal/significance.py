"""From what a user names or passes to the terms of a permutation test. `Space` describes the options."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import reduce
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from distal.analysis.permutation import matrix_tests
from distal.analysis.permutation.dispersion import Dispersion
from distal.analysis.permutation.dispersion import dispersion as tested_dispersion
from distal.analysis.permutation.matrix_tests import Correlation
from distal.analysis.permutation.model_terms import Term
from distal.analysis.permutation.permanova import pairwise_permanova
from distal.analysis.permutation.permanova import permanova as tested_terms
from distal.clustered import ClusteredTable
from distal.engine.source import Positions
from distal.errors import DistalError, caution, named, option, unknown
from distal.loading import cell_options
from distal.measured import MeasuredTable, partition_key
from distal.tables.alignment import per_row
from distal.tables.cells import is_text
from distal.tables.column_reader import ColumnReader
from distal.tables.kept_types import as_type, check_type
from distal.tables.roles import find_columns
from distal.tables.table import Table, distinct_names, listed

#: Whole numbers with at most this many values may be codes for groups.
_FEW_VALUES = 10
_CLUSTERS = re.compile(r"clusters?(_.*|\d*)|.*_clusters?", re.IGNORECASE)


def permanova(
    space: MeasuredTable, by: Any, strata: Any, pairwise: bool, types: Any, permutations: int, seed: int
) -> pd.DataFrame:
    """Test the terms, or each two groups."""
    test = pairwise_permanova if pairwise else tested_terms
    return test(space.source, terms_of(space, by, types), strata_of(space, strata), permutations, seed)


def dispersion(space: MeasuredTable, by: Any, strata: Any, permutations: int, seed: int) -> Dispersion:
    """Test the spread of groups."""
    term, index = _grouping(space, by, "dispersion"), space.rows.result_index().copy()
    return tested_dispersion(space.source, term, strata_of(space, strata), permutations, seed, index)


def anosim(space: MeasuredTable, by: Any, strata: Any, permutations: int, seed: int) -> Correlation:
    """Test groups by the ranks of the distances."""
    return matrix_tests.anosim(
        space.source, _grouping(space, by, "anosim"), strata_of(space, strata), permutations, seed
    )


def mantel(space: MeasuredTable, other: Any, method: str, strata: Any, permutations: int, seed: int) -> Correlation:
    """Test the distances against those of another space, whose rows are matched by label."""
    if not isinstance(other, MeasuredTable):
        raise DistalError("mantel compares two spaces. Make the other with distal.fit or distal.precomputed.")
    theirs = other.source if space.labels.equals(other.labels) else other.source.take(_matched(space, other))
    return matrix_tests.mantel(space.source, theirs, method, strata_of(space, strata), permutations, seed)


def _matched(space: MeasuredTable, other: MeasuredTable) -> Positions:
    """Return the position in the other space of each row. If one has no labels, the rows are taken in order."""
    from distal.files.read.metadata import Metadata, join_metadata

    spaces = space, other
    # Rows without labels are known by their positions, which the bare index of a reordered frame still has.
    by_position = all(each.labels.names == [None] and each.labels.isin(range(len(space))).all() for each in spaces)
    if (unlabelled := [each for each in spaces if each.rows.labels is None]) and not by_position:
        if len(space) != len(other):
            raise DistalError(
                f"the spaces have {len(space):,} and {len(other):,} rows, and one has no labels to match them by. "
                f"Give it {option('labels')}."
            )
        if not unlabelled[0].rows.input.is_array:
            caution("One of the spaces has no labels, so the rows are paired in their order.")
        return np.arange(len(space))
    index = other.labels if other.labels.nlevels > 1 else other.labels.rename("label")
    positions = Metadata(pd.DataFrame({"position": np.arange(len(other)) + 0.5}, index), "the other space", [])
    found = join_metadata(positions, space.labels)[0]["position"].to_numpy(np.intp)
    if len(repeated := np.flatnonzero(space.labels.duplicated())):
        label = named("label", repeated[:1], space.labels)
        raise DistalError(f"more than one row has the {label}, so the spaces cannot be matched. Give each its own.")
    if len(spare := np.delete(np.arange(len(other)), found)):
        caution(f"Left out of the test, since only the other space has them: {named('row', spare, other.labels)}.")
    return found


def terms_of(space: MeasuredTable, by: Any, types: Any = None) -> list[Term]:
    """Return the terms that `by` names or holds. A name may be a:b, for an interaction, or a*b, for a, b and a:b."""
    if not (given := _listed_terms(space, by)):
        raise DistalError(f"{option('by')} has no term. Name a column, or give a value for each row.")
    if types is not None and not isinstance(types, Mapping):
        raise DistalError(
            f"{option('types')} maps terms to their types, as in {option('types', {'block': 'nominal'})}."
        )
    asked, read = {str(name): check_type(type) for name, type in (types or {}).items()}, dict[str, Term]()
    terms = list[Term]()
    for name, values in given:
        for parts in _products(space, values) if isinstance(values, str) else [[values]]:
            own = []
            for part in parts:
                if not isinstance(part, str) or part not in read:
                    read[str(part) if isinstance(part, str) else name] = term = _term(space, part, name, asked)
                own.append(read[part] if isinstance(part, str) else term)
            terms.append(reduce(Term.times, own))
    names = [term.name for term in read.values()]
    for name in asked.keys() - find_columns(asked, names).keys():
        raise unknown("term", name, names)
    return [
        replace(t, name=name)
        for t, name in zip(terms, distinct_names([t.name for t in terms], ("Residual", "Total")), strict=True)
    ]


def _listed_terms(space: MeasuredTable, by: Any) -> list[tuple[str, Any]]:
    """Return each term's name, if it has none of its own, and its values or the name of its column."""
    if isinstance(by, pd.DataFrame) or (isinstance(by, Mapping) and all(map(pd.api.types.is_list_like, by.values()))):
        return [
            (str(name), values.rename(str(name)) if isinstance(values, pd.Series) else values)
            for name, values in by.items()
        ]
    if isinstance(by, np.ndarray) and by.ndim == 2:
        by = list(by.T)
    if not isinstance(by, list | tuple):
        return [("by", by)]
    are_scalars = not any(pd.api.types.is_list_like(part) or isinstance(part, ClusteredTable) for part in by)
    if by and are_scalars and not any(isinstance(part, str) and _column(space, part) for part in by[:1]):
        if len(by) in (len(space), space.rows.input.count) or len(set(by)) < len(by) or not isinstance(by[0], str):
            return [("by", by)]
    elif are_scalars and len(by) == len(space) > len(set(by)):
        return [("by", by)]
    return [(f"by[{at}]", part) for at, part in enumerate(by)]


def _column(space: MeasuredTable, name: str) -> str | None:
    return find_columns([name], listed(getattr(space.rows.named_columns, "columns", None))).get(name)


def _products(space: MeasuredTable, name: str) -> list[list[str]]:
    """Return the columns of each term that a name stands for."""
    if _column(space, name) or not re.search("[:*]", name):
        return [[name]]
    factors = [[column.strip() for column in factor.split(":")] for factor in name.split("*")]
    chosen = (some for size in range(len(factors)) for some in combinations(factors, size + 1))
    return [[column for factor in some for column in factor] for some in chosen]


def _grouping(space: MeasuredTable, by: Any, test: str) -> Term:
    if len(given := _listed_terms(space, by)) != 1:
        raise DistalError(f"{test} takes one grouping. For the combinations of two columns, name them as 'a:b'.")
    name, values = given[0]
    parts = _products(space, values)[-1] if isinstance(values, str) else [values]
    return replace(
        reduce(Term.times, (_term(space, part, name, {}, groups_for=test) for part in parts)), is_product=False
    )


def strata_of(space: MeasuredTable, strata: Any) -> Term | None:
    """Return the strata as groups, whatever type their values have."""
    return None if strata is None else _groups(space, _cells(space, strata, "strata", {})[0], option("strata"))


def _cells(space: MeasuredTable, given: Any, name: str, types: Mapping[str, Any]) -> tuple["pd.Series[Any]", bool]:
    """Return a value for each row under the term's name, and whether the user has said what type they have."""
    cells = per_row(
        space.rows, given.labels if isinstance(given, ClusteredTable) else given, option(name.partition("[")[0])
    )
    cells = cells.rename(name if cells.name is None else str(cells.name))
    is_column, name = bool(np.isscalar(given)), str(cells.name)
    type = next((types[key] for key in find_columns(types, [name])), None)
    type = space.choices.get("types", {}).get(name) if type is None and is_column else type
    if is_column and space.is_from_file(name) and is_text(cells.dtype) and cells.dtype != "category":
        reader = ColumnReader(Table(cells.to_frame(), space.rows.labels, rules=cell_options(space.choices)))
        with reader.gathering():
            cells = (reader.values if type in (None, "numeric") else reader.words)(name).rename(name)
        reader.conclude(space.notes)
    cells = cells.infer_objects()
    return (cells, False) if type is None else (as_type(cells, type), True)


def _term(space: MeasuredTable, given: Any, name: str, types: Mapping[str, Any], groups_for: str = "") -> Term:
    cells, is_typed = _cells(space, given, name, types)
    name, kind, what = str(cells.name), cells.dtype.kind, f"the term {cells.name!r}"
    are_clusters = _warn_if_circular(space, given, cells)
    if kind not in "iufmM" or are_clusters:
        return _groups(space, cells, what)
    values = (((cells - cells.min()).dt.total_seconds()) if kind in "mM" else cells).to_numpy(
        np.float64, na_value=np.nan
    )
    _refuse_gaps(space, np.isnan(values), what)
    if len(infinite := np.flatnonzero(np.isinf(values))):
        raise DistalError(f"{what} is infinite for {named('row', infinite, space.rows.labels)}. Give finite numbers.")
    if groups_for:
        if kind == "f" and (is_typed or (values % 1).any()):
            raise DistalError(
                f"{groups_for} compares groups, and {what} is a covariate. Cut it into groups, or if its numbers are "
                f"codes, fit with {option('types', {name: 'nominal'})}."
            )
        return _groups(space, cells, what)
    if kind in "iu" and 1 < (count := len(np.unique(values))) <= _FEW_VALUES:
        raise DistalError(
            f"{what} has {count} different whole numbers, which could be groups or a covariate. Say which, with "
            f"{option('types', {name: 'nominal'})} or {option('types', {name: 'numeric'})}."
        )
    return Term.covariate(name, values)


def _refuse_gaps(space: MeasuredTable, gaps: ArrayLike, what: str) -> None:
    if len(rows := np.flatnonzero(gaps)):
        raise DistalError(
            f"{what} has a gap in {named('row', rows, space.rows.labels)}, and a test needs a value for every row. "
            "Fill in what is missing, or leave such rows out of the data."
        )


def _groups(space: MeasuredTable, cells: "pd.Series[Any]", what: str) -> Term:
    groups, levels = cells.array.factorize()
    names = np.asarray(levels)
    _refuse_gaps(space, np.append([name == "" for name in names.tolist()], True)[groups], what)
    order = pd.factorize(levels if cells.dtype == "category" else names, sort=True)[0]
    return Term(str(cells.name), order[groups], pd.Index(names[order.argsort()], tupleize_cols=False))


def _warn_if_circular(space: MeasuredTable, given: Any, cells: "pd.Series[Any]") -> bool:
    """Warn of a term that was made from the distances. Return whether it is clusters that were found on them."""
    name, is_column = str(cells.name), bool(np.isscalar(given))
    why = "so the test is circular: p will be small even where the rows have no groups."
    # A column that the fit was given may equal the clusters because they found it.
    if (not is_column or _CLUSTERS.fullmatch(name)) and _are_clusters(space, given, cells):
        caution(f"The term {name!r} is the clusters that were found on these distances, {why} See the verdict instead.")
        return True
    if _CLUSTERS.fullmatch(name):
        caution(
            f"If the term {name!r} holds clusters that were found on these distances, they were made to differ, {why}"
        )
    elif is_column and name in space.columns:
        caution(f"The term {name!r} is one of the measured columns, {why} Fit with {option('keep', name)}.")
    return isinstance(given, ClusteredTable)


def _are_clusters(space: MeasuredTable, given: Any, cells: "pd.Series[Any]") -> bool:
    if isinstance(given, ClusteredTable) and given.space is space:
        return True
    if not (space.partitions or space.trees):
        return False
    groups, levels = pd.factorize(cells)
    if not 1 < len(levels) <= len(space) / 2:
        return False
    cuts = (partition_key(tree.cut(len(levels))) for tree in space.trees.values())
    return (key := partition_key(groups)) in space.partitions or key in cuts
