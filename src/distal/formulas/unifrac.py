"""UniFrac (Lozupone and Knight, 2005; Lozupone and others, 2007), which compares samples along a phylogeny.

A "column" here is a branch. Its value is its length, times the share of the sample that lies below it or, unweighted,
times whether any does. On those values the three forms are Ruzicka, Manhattan and Bray-Curtis.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from distal.errors import DistalError, option
from distal.formulas.abundance import braycurtis, ruzicka
from distal.formulas.measure import PSEUDOMETRIC, SYMMETRIC, FittedColumns, Learned, Measure
from distal.formulas.phylogeny import branches_above, newick_text, read_newick


def _learn_branches(params: Mapping[str, Any], columns: FittedColumns) -> Learned:
    """The options that it returns hold the tree's text, so that a saved model or a worker needs no file."""
    if params.get("tree") is None:
        raise DistalError(f"UniFrac needs a tree whose tips name the columns. Give a Newick file as {option('tree')}.")
    if params.get("taxa") is None:
        taxa = np.full(len(columns.used), "", object)
        taxa[columns.used] = [str(name) for name in columns.names]
    elif (taxa := np.array(params["taxa"], object)).shape != columns.used.shape:
        raise DistalError(f"{option('taxa')} does not fit the {len(columns.used)} columns. List a tip for each.")
    text, taxa = newick_text(params["tree"]), taxa.astype(str)
    branches = branches_above(read_newick(text), taxa[columns.used].tolist())
    return Learned({**params, "tree": text, "taxa": taxa.tolist()}, np.asarray, branches=branches)


def _with_normalizing(measure: Measure, normalize: Any = False, **_: Any) -> Measure:
    if normalize not in (False, True):
        raise DistalError(f"{option('normalize', normalize)} is neither true nor false. Give one of those.")
    return replace(measure, finish=braycurtis.finish, highest=1, axioms=SYMMETRIC) if normalize else measure


unifrac = replace(
    ruzicka,
    name="unifrac",
    family="phylogenetic",
    aliases=("unweighted_unifrac",),
    text="the branch length that leads to only one of the rows / that which leads to either",
    axioms=PSEUDOMETRIC,
    own_options=("tree", "taxa"),
    learned_option="taxa",
    learn=_learn_branches,
    sees="branch presence",
    takes_weights=False,
    takes_gaps=False,
    reads_names=True,
)
weighted_unifrac = replace(
    unifrac,
    name="weighted_unifrac",
    finish=lambda apart, _: apart,
    aliases=(),
    text="sum over branches of length times abs(x - y), for the rows' proportions below the branch",
    range="0 to inf",
    highest=np.inf,
    complement=False,
    own_options=("tree", "taxa", "normalize"),
    configure=_with_normalizing,
    sees="branch shares",
)

MEASURES = (unifrac, weighted_unifrac)
