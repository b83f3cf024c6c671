"""What `fit` decides for genotypes: that they get `mismatches`, and no scaling. Importing this loads no pandas."""

from typing import Any

from distal.errors import DistalError, option
from distal.formulas.mismatches import ALPHABETS
from distal.tables.aligned_sequences import AlignedSequences
from distal.tables.draft import Draft
from distal.tables.table import Table, listed


def genotypes_in(table: Table) -> str | None:
    """Name what a table holds, if only a count of mismatches suits it."""
    if not table.is_frame:
        return "aligned sequences" if isinstance(table.cells, AlignedSequences) else None
    from distal.tables.genotypes import holds_allele_calls

    return "allele calls" if holds_allele_calls(table) else None


def is_unscaled(scale: Any) -> bool:
    """Tell whether the option `scale` asks for no scaling."""
    return listed(scale) in ([], ["none"])


def refuse_scaled_genotypes(plan: Draft, scale: Any, weights: Any) -> None:
    """Refuse the options that would take a letter or an allele's number for an amount."""
    columns = plan.recipe.schema.columns if plan.recipe.schema else ()
    by_site = isinstance(plan.table.cells, AlignedSequences) or any(c.reading in ALPHABETS for c in columns[:1])
    if not is_unscaled(scale) and (by_site or any(column.is_locus for column in columns)):
        raise DistalError(f"letters and alleles are only equal or not, so {option('scale')} has no use. Leave it out.")
    if by_site and isinstance(weights, str):
        raise DistalError(f"sites have no variance for {option('weights', weights)}. Give a weight for each site.")
