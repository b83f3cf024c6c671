"""The number of columns in which two rows differ: the SNP distance of alignments, and the allele distance of cgMLST."""

import operator
from typing import Any

from distal.errors import unknown
from distal.formulas.measure import METRIC, Measure

#: The letters that are values in each kind of aligned sequence, in either case. Any other character is a gap.
ALPHABETS = {
    "dna": "ACGT",
    "rna": "ACGTU",
    "protein": "ACDEFGHIKLMNOPQRSTUVWY",
    "symbols": "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ",
}


def _with_options(measure: Measure, alphabet: Any = None, na: Any = None) -> Measure:
    """Check the options. They say how cells are read, and so leave the formula as it is."""
    if alphabet is not None and (not isinstance(alphabet, str) or alphabet not in ALPHABETS):
        raise unknown("alphabet", alphabet, ALPHABETS)
    return measure


mismatches = Measure(
    "mismatches",
    operator.ne,
    axioms=METRIC,
    family="categorical",
    aliases=("snp",),
    text="the number of columns where both rows have a value and x != y",
    range="0 to inf",
    own_options=("alphabet", "na"),
    configure=_with_options,
    takes_categories=True,
    takes_genotypes=True,
    counts_matches=True,
    scaled_over_gaps=False,
)

MEASURES = (mismatches,)
