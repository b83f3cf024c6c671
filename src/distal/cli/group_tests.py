"""The command that tests whether groups of rows differ."""

# ruff: noqa: PT028  (`test` is the name of the command)

import re
from typing import TYPE_CHECKING, Annotated

from distal.cli.option_groups import Common, File
from distal.cli.parsing import Flag
from distal.errors import DistalError, warns_of_cautions

if TYPE_CHECKING:
    from distal.analysis.permutation.dispersion import Dispersion

#: Below this p value, the groups are said to differ in spread.
_UNEQUAL_SPREAD = 0.05


def test(
    file: File,
    by: Annotated[
        list[str] | None, Flag("Groups or a covariate; a:b is an interaction. Repeatable, added in order.", "COLUMN")
    ] = None,
    strata: Annotated[str | None, Flag("Permute only within the groups of this column.", "COLUMN")] = None,
    pairwise: Annotated[bool, Flag("Test each two groups of the last grouping.")] = False,
    permutations: Annotated[int, Flag("By default, 999.", "N")] = 999,
    seed: Annotated[int, Flag("For the permutations. By default, 0.", "N")] = 0,
    *,
    common: Common,
) -> None:
    """Test whether groups differ (PERMANOVA), and whether they differ in spread (dispersion).

    The columns in --by and --strata are not measured. They may be in FILE or in --metadata.

    Examples:
      distal test counts.csv --metadata sites.csv --metric braycurtis --by moisture --by habitat
      distal test penguins.csv --keep island,sex,year --missing drop --by species --pairwise
    """
    from distal import significance
    from distal.analysis.permutation.designs import varies_within
    from distal.analysis.permutation.dispersion import EqualSpreadError, dispersion
    from distal.analysis.permutation.permanova import pairwise_permanova, permanova
    from distal.cli import inputs, outputs

    if not by:
        raise DistalError("there is nothing to test. Name the groups or a covariate with --by COLUMN.")
    outputs.check([file], common.out)
    columns = [name.strip() for value in by for name in (value, *re.split("[,:*]", value))]
    space = inputs.fitted_with(file, None, common, unmeasured=[*columns, *filter(None, [strata])])[0]
    names = [name for value in by for name in ([value] if value in space.kept else value.split(","))]
    terms, blocks = significance.terms_of(space, names), significance.strata_of(space, strata)
    table = (pairwise_permanova if pairwise else permanova)(space.source, terms, blocks, permutations, seed)
    groupings = [term for term in terms if term.is_grouping and not term.is_product]
    findings, spreads = list[str](), dict[str, tuple[float, float]]()
    token = warns_of_cautions.set(False)  # PERMANOVA has warned of the same design.
    try:
        for term in groupings:
            try:
                found = dispersion(
                    space.source, term, blocks if varies_within(term, blocks) else None, permutations, seed, None
                )
            except EqualSpreadError as error:
                findings.append(f"No test of dispersion: {error}")
                continue
            spreads[term.name] = found.f, found.p
            findings.append(_spread(term.name, found))
    finally:
        warns_of_cautions.reset(token)
    if pairwise:
        table = table.reset_index("second")
    else:
        for at, column in enumerate(("dispersion_f", "dispersion_p")):
            table[column] = table.index.map({name: pair[at] for name, pair in spreads.items()}).astype(float)
    outputs.emit(table, common.out, space.notes, rows=100, findings=findings)


def _spread(name: str, found: "Dispersion") -> str:
    means, result = found.groups["mean_distance"], f"Dispersion of {name!r}: F = {found.f:.3g}, p = {found.p:.3g}."
    if not found.p < _UNEQUAL_SPREAD:
        return f"{result} There is no clear difference in spread." if found.p == found.p else result
    return (
        f"{result} The groups differ in spread, from {means.min():.3g} ({means.idxmin()}) to {means.max():.3g} "
        f"({means.idxmax()}), and that alone can make PERMANOVA's p small."
    )
