"""Exact, fast distance measures and clustering for real tables.

A measure is written once, as a formula (`formulas`). A table becomes checked, scaled rows (`tables`). The formula
is compiled into a register tile (`pairwise`), which the `engine` sweeps over pairs of rows, and `cluster` works on
what the sweep keeps. Names load on first use, so that `pdist` costs neither pandas nor SciPy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from distal.errors import DistalError, DistalWarning
from distal.version import __version__ as __version__

if TYPE_CHECKING:
    from distal import ops, plot
    from distal import sklearn as sklearn
    from distal.arrays import cdist, linkage, pdist
    from distal.centres_only import Centres
    from distal.cluster.hierarchy.tree import Tree
    from distal.clustering import Clustering
    from distal.comparison import compare
    from distal.fitting import fit, load, precomputed, standardize
    from distal.formulas.measure import Measure
    from distal.listing import measures
    from distal.space import Space
    from distal.tables.bits import Bits

__all__ = [
    "Bits",
    "Centres",
    "Clustering",
    "DistalError",
    "DistalWarning",
    "Measure",
    "Space",
    "Tree",
    "cdist",
    "compare",
    "fit",
    "linkage",
    "load",
    "measures",
    "ops",
    "pdist",
    "plot",
    "precomputed",
    "standardize",
]

_HOMES = {
    "arrays": ("cdist", "linkage", "pdist"),
    "listing": ("measures",),
    "cluster.hierarchy.tree": ("Tree",),
    "centres_only": ("Centres",),
    "clustering": ("Clustering",),
    "comparison": ("compare",),
    "fitting": ("fit", "load", "precomputed", "standardize"),
    "formulas.measure": ("Measure",),
    "space": ("Space",),
    "tables.bits": ("Bits",),
}


def __getattr__(name: str) -> Any:
    if name in ("ops", "plot", "sklearn"):
        return import_module(f"distal.{name}")
    for module, names in _HOMES.items():
        if name in names:
            value = globals()[name] = getattr(import_module(f"distal.{module}"), name)
            return value
    raise AttributeError(f"module 'distal' has no attribute {name!r}")


def __dir__() -> list[str]:
    from importlib.util import find_spec

    # help() fetches every name that is listed, which for this one fails without the extra.
    return [*__all__, "sklearn"] if find_spec("sklearn") else list(__all__)
