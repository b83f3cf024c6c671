"""What makes a design untestable or weak, said plainly."""

from collections import Counter
from collections.abc import Sequence
from math import factorial, prod

import numpy as np

from distal.analysis.permutation.model_terms import Term, kinds_of
from distal.analysis.permutation.shuffles import Shuffles
from distal.engine.source import Source
from distal.errors import DistalError, caution, named, option


def check_source(source: Source) -> None:
    """Refuse too few rows, and a measure that has no single distance for a pair."""
    if len(source) < 3:
        raise DistalError(f"a test needs at least 3 rows, and there are {len(source)}.")
    if not source.symmetric and not source.measure.function:
        raise DistalError(
            f"{source.measure.name} gives a pair another distance each way round, and a test needs one. Use a "
            "symmetric measure."
        )


def check_term(term: Term) -> list[str]:
    """Refuse a term that is constant or has no replicates. Warn of groups of one, and return that note."""
    if term.is_product:
        return []
    if len(term.levels) == 1 and (term.values is None or not np.ptp(term.values)):
        value = str(term.levels[0]) if term.values is None else float(term.values[0])
        raise DistalError(f"the term {term.name!r} is constant: every row has {value!r}. Leave it out.")
    if not term.is_grouping or not len(alone := np.flatnonzero(term.sizes == 1)):
        return []
    if len(alone) == len(term.groups):
        raise DistalError(
            f"the term {term.name!r} puts each row in a group of one, so there is nothing to compare the groups with. "
            f"Give groups that have replicates or, if it is a covariate, say {option('types', {term.name: 'numeric'})}."
        )
    message = (
        f"The term {term.name!r} has only one row in {named('group', alone, term.levels)}. A group of one has no "
        "spread, so it can stand out by chance alone."
    )
    return [caution(message)]


def varies_within(term: Term, strata: Term | None) -> bool:
    """Tell whether some stratum has rows that differ in the term."""
    return strata is None or kinds_of([strata, term]).max() >= len(strata.levels)


def confounded(term: Term, strata: Term | None) -> str:
    """Say that permuting within the strata cannot test the term."""
    return (
        f"{term.name!r} does not vary within any stratum of {strata and strata.name!r}, so no permutation within "
        f"{option('strata')} changes it. To test it, average each stratum's rows into one."
    )


def shuffles_for(terms: Sequence[Term], strata: Term | None, permutations: int, seed: int) -> Shuffles:
    """Return the permutations of a design. Refuse one that has none."""
    if not any(varies_within(term, strata) for term in terms):
        raise DistalError(f"the term {confounded(terms[0], strata)}")
    return Shuffles(kinds_of(terms), None if strata is None else strata.groups, permutations, seed)


def least_p(shuffles: Shuffles, terms: Sequence[Term] = ()) -> float:
    """Return a bound below the p value of a complete enumeration. Groups of one size can swap names, and so tie."""
    if len(terms) != 1 or not terms[0].is_grouping:
        return 1 / shuffles.arrangements
    strata = np.zeros(len(shuffles.kinds), np.intp) if shuffles.strata is None else shuffles.strata
    profiles = Counter(np.sort(strata[terms[0].groups == group]).tobytes() for group in range(len(terms[0].levels)))
    return prod(map(factorial, profiles.values())) / shuffles.arrangements


def few_permutations(shuffles: Shuffles, terms: Sequence[Term] = ()) -> list[str]:
    """Warn if there are fewer arrangements than permutations were asked for, and return that note."""
    if not shuffles.is_complete:
        return []
    where = "" if shuffles.strata is None else " within the strata"
    message = (
        f"There are only {shuffles.arrangements:,} possible permutations{where}, which is too few for "
        f"{option('permutations', shuffles.permutations)}. All were tried, and p cannot be below "
        f"{least_p(shuffles, terms):.3g}. Only more rows can lower that."
    )
    return [caution(message)]


def no_spread() -> DistalError:
    """Return the error for rows that are all alike."""
    return DistalError("every distance is 0, so there is nothing to test. Check which columns are measured.")
