"""PERMANOVA (Anderson, 2001, Austral Ecology 26), with terms added in order and whole rows permuted, as in vegan."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from distal.analysis.permutation import designs
from distal.analysis.permutation.explained import explained
from distal.analysis.permutation.model_terms import Model, Term, nested_models
from distal.analysis.permutation.shuffles import Shuffles, p_value, tie_tolerance
from distal.compiler.kernel import Doubles
from distal.engine.source import Source
from distal.engine.sweep import progress
from distal.errors import DistalError, caution, named, option

_COLUMNS = ["df", "sum_sq", "r2", "f", "p"]
#: With more groups, no pair's adjusted p value could be small, and there would be over 20,000 tests.
MAX_PAIRWISE_GROUPS = 200


def permanova(source: Source, terms: Sequence[Term], strata: Term | None, permutations: int, seed: int) -> pd.DataFrame:
    """Return a row for each term, `Residual` and `Total`."""
    models = _checked_models(source, terms)
    shuffles = designs.shuffles_for(terms, strata, permutations, seed)
    table = _analysis(source, models, shuffles)
    if not table[-1, 1]:
        raise designs.no_spread()
    designs.few_permutations(shuffles, terms)
    for term, row in zip(terms, table, strict=False):
        if not designs.varies_within(term, strata):
            row[-1] = np.nan
            caution(f"One p value is left out, since {designs.confounded(term, strata)}")
    index = pd.Index([*(term.name for term in terms), "Residual", "Total"], name="term")
    return _frame(table, index)


def _checked_models(source: Source, terms: Sequence[Term]) -> list[Model]:
    designs.check_source(source)
    for term in terms:
        designs.check_term(term)
    models = nested_models(terms)
    for at, df in enumerate(np.diff([0, *(model.df for model in models)])):
        term, names = terms[at], [term.name for term in terms]
        earlier = named("term", range(at), names) if at else "mean"
        if not df:
            raise DistalError(
                f"the term {term.name!r} is aliased: it follows from the {earlier}, and adds nothing. Leave it out, "
                "or put it first."
            )
        if term.is_grouping and not term.is_product and df < len(term.levels) - 1:
            caution(
                f"The term {term.name!r} is partly aliased with the {earlier}, so it adds only {df} of its "
                f"{len(term.levels) - 1} degrees of freedom."
            )
    if models[-1].df >= len(source) - 1:
        raise DistalError(
            f"the terms take all {len(source) - 1} degrees of freedom of the {len(source)} rows, and leave no residual "
            "to test them against. Leave a term out."
        )
    return models


def _analysis(source: Source, models: Sequence[Model], shuffles: Shuffles) -> Doubles:
    """Return the `_COLUMNS` of each term, the residual and the total."""
    total, cumulative = explained(source, models, shuffles)
    df = np.diff([0, *(model.df for model in models), len(source) - 1])
    squares = np.diff(cumulative, prepend=0, append=total)
    squares[abs(squares) < 1e-13 * total] = 0
    table = np.full((len(models) + 2, len(_COLUMNS)), np.nan)
    with np.errstate(divide="ignore", invalid="ignore"):
        f = squares[:, :-1] / df[:-1] / (squares[:, -1:] / df[-1])
        table[:, 0], table[:, 1] = [*df, len(source) - 1], [*squares[0], total]
        table[:, 2] = table[:, 1] / total
    table[:-2, 3], table[:-2, 4] = f[0], p_value(f[0], f[1:], tie_tolerance(source.dtype))
    return table


def pairwise_permanova(
    source: Source, terms: Sequence[Term], strata: Term | None, permutations: int, seed: int
) -> pd.DataFrame:
    """Test each two groups of the last term that has groups, on their own rows and with the same terms."""
    groupings = [at for at, term in enumerate(terms) if term.is_grouping]
    if not (groupings := [at for at in groupings if not terms[at].is_product] or groupings):
        raise DistalError(f"{option('pairwise', True)} compares groups, and every term is a covariate. Add a grouping.")
    at, tested = groupings[-1], terms[groupings[-1]]
    if len(tested.levels) > MAX_PAIRWISE_GROUPS:
        raise DistalError(
            f"{option('pairwise', True)} takes at most {MAX_PAIRWISE_GROUPS} groups, and {tested.name!r} has "
            f"{len(tested.levels):,}. Merge some, or test the rows of a few."
        )
    _checked_models(source, terms)
    designs.shuffles_for([tested], strata, permutations, seed)
    pairs = list(combinations(range(len(tested.levels)), 2))
    table, floors = np.full((len(pairs), len(_COLUMNS)), np.nan), np.zeros(len(pairs))
    with progress(source.options, "PERMANOVA", len(pairs)) as advance:
        for place, pair in enumerate(pairs):
            rows = np.flatnonzero(np.isin(tested.groups, pair))
            own, own_strata = [term.take(rows) for term in terms], strata and strata.take(rows)
            models = nested_models(own)
            table[place, 0] = models[at].df - (models[at - 1].df if at else 0)
            if table[place, 0] and models[-1].df < len(rows) - 1 and designs.varies_within(own[at], own_strata):
                shuffles = designs.shuffles_for(own, own_strata, permutations, seed)
                table[place] = _analysis(source.take(rows), models, shuffles)[at]
                floors[place] = designs.least_p(shuffles, own) if shuffles.is_complete else 0
            advance(1)
    index = pd.MultiIndex.from_arrays([tested.levels[list(side)] for side in zip(*pairs, strict=True)])
    _warn_of_pairs(index, np.isnan(table[:, -1]) & (permutations > 0), floors, permutations)
    return _frame(table, index.set_names(["first", "second"])).assign(p_adjusted=holm(table[:, -1]))


def _frame(table: Doubles, index: "pd.Index[Any]") -> pd.DataFrame:
    return pd.DataFrame(dict(zip(_COLUMNS, [table[:, 0].astype(int), *table.T[1:]], strict=True)), index)


def _warn_of_pairs(index: pd.MultiIndex, untested: Doubles, floors: Doubles, permutations: int) -> None:
    names = [f"{first} with {second}" for first, second in index]
    if untested.any():
        caution(
            f"There is no p value for {named('pair', np.flatnonzero(untested), names)}: on those rows the groups are "
            "aliased with the strata or an earlier term, or leave no residual."
        )
    if floors.any():
        caution(
            f"There are too few possible permutations for {named('pair', np.flatnonzero(floors), names)}. All were "
            f"tried, and for {names[floors.argmax()]!r} p cannot be below {floors.max():.3g}."
        )
    if (tests := len(untested) - np.count_nonzero(untested)) > 0.05 * (permutations + 1) > 0.05:
        caution(
            f"With {tests:,} pairs, no adjusted p value can be below {min(1, tests / (permutations + 1)):.2g}. Use "
            f"{option('permutations', 100 * tests - 1)} or more."
        )


def holm(p: Doubles) -> Doubles:
    """Adjust p values for their number (Holm, 1979). NaN is no test.

    >>> holm(np.array([0.04, 0.01, np.nan, 0.03])).tolist()
    [0.06, 0.03, nan, 0.06]
    """
    order, adjusted = np.argsort(p), np.empty(len(p))
    steps = p[order] * (np.count_nonzero(~np.isnan(p)) - np.arange(len(p)))
    adjusted[order] = np.minimum(np.maximum.accumulate(steps), 1)
    return adjusted
