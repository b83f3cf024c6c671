"""The clustering methods. Their code is named and not imported, so that `--help` can read this without NumPy."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from distal.errors import unknown


class Method(NamedTuple):
    """What a method takes and gives."""

    #: A tree; centres; or only labels. New rows go to the nearest centre, or else the nearest row.
    gives: Literal["linkage", "medoids", "means", "labels"] = "linkage"
    #: Its code, as "module:function". `by_k(source, ks, seed, restarts)` returns a `Partition` for each k, and
    #: `by_cutoff(source, cutoff)` returns one. `by_k` gets those of `takes` that are given, by name.
    by_k: str = ""
    by_cutoff: str = ""
    #: Like `by_k`, with a weight for each row as one more argument.
    by_weighted_k: str = ""
    #: For a linkage that takes `recall`: `on_graph(source, recall, seed)` returns SciPy's Z, and the graph if any.
    on_graph: str = ""
    #: For a method that goes on from a linkage's cuts, that linkage; and for any, its own subclass of `Partitioner`.
    linkage: str = ""
    partitioner: str = ""
    #: What may fix the number of clusters. With neither, the method finds that itself.
    counted_by: tuple[Literal["k", "cutoff"], ...] = ("k", "cutoff")
    #: Its options among `OWN_OPTIONS`, with their defaults; and that of `min_size`, if it has one.
    takes: Mapping[str, Any] = {}
    min_size: int | None = None
    #: For a method that leaves sparse rows in no cluster: `places(fitted, new, partition, choices)` returns the
    #: clusters of new rows, which may be -1 too, and their distances.
    places: str = ""
    #: Whether the cost is the largest distance to a centre, and not a sum.
    cost_is_largest: bool = False
    #: Whether a row that is past the cutoff from its nearest row or centre could join no cluster.
    cutoff_is_reach: bool = False
    #: Whether the cutoff bounds every distance within a cluster, so that a new row must be that near to all of it.
    cutoff_is_diameter: bool = False
    #: Whether a tree's heights are roots of sums of squares, which are its cost, and are not distances.
    sums_squares: bool = False
    #: Whether tied distances between rows can decide the clusters.
    sensitive_to_ties: bool = True
    #: Whether one row can join two clusters, by lying near both.
    chains: bool = False
    #: Whether the table of results has each row's `centre`, and its `distance` to it.
    lists_centres: bool = False


#: The options of `cluster` that only some methods take.
OWN_OPTIONS = ("min_samples", "neighbours", "resolution", "recall", "max_steps")

METHODS = {
    "single": Method(
        on_graph="distal.cluster.density.reachability:single_on_graph",
        takes={"recall": None},
        cutoff_is_reach=True,
        chains=True,
    ),
    "complete": Method(cutoff_is_reach=True, cutoff_is_diameter=True),
    **dict.fromkeys(("average", "weighted"), Method(cutoff_is_reach=True)),
    "ward": Method(
        on_graph="distal.cluster.hierarchy.ward_on_graph:ward_on_graph", takes={"recall": None}, sums_squares=True
    ),
    "refined_ward": Method(
        linkage="ward", partitioner="distal.cluster.refined_ward:RefinedWard", counted_by=("k",), sums_squares=True
    ),
    **dict.fromkeys(("centroid", "median"), Method()),
    "kmedoids": Method("medoids", "distal.cluster.kmedoids.kmedoids:kmedoids", counted_by=("k",)),
    "kmeans": Method(
        "means",
        "distal.cluster.kmeans.kmeans:kmeans",
        by_weighted_k="distal.cluster.kmeans.kmeans:weighted_kmeans",
        counted_by=("k",),
        takes={"max_steps": None},
        sensitive_to_ties=False,
    ),
    "kcenter": Method("medoids", "distal.cluster.kcenter:kcenter", counted_by=("k",), cost_is_largest=True),
    "butina": Method(
        "medoids",
        "",
        "distal.cluster.butina:butina",
        counted_by=("cutoff",),
        cost_is_largest=True,
        cutoff_is_reach=True,
        lists_centres=True,
    ),
    "dbscan": Method(
        "labels",
        partitioner="distal.cluster.density.dbscan:Dbscan",
        counted_by=("cutoff",),
        takes={"min_samples": 5},
        places="distal.cluster.density.new_rows:to_core_rows",
        cost_is_largest=True,
        sensitive_to_ties=False,
    ),
    "hdbscan": Method(
        partitioner="distal.cluster.density.hdbscan:Hdbscan",
        counted_by=(),
        takes={"min_samples": None, "recall": None},
        min_size=5,
        places="distal.cluster.density.new_rows:to_reachable_rows",
        cost_is_largest=True,
    ),
    "leiden": Method(
        "labels",
        partitioner="distal.cluster.leiden:Leiden",
        counted_by=(),
        takes={"neighbours": 15, "resolution": 1.0, "recall": None},
    ),
}
ALIASES = {"pam": "kmedoids", "upgma": "average", "wpgma": "weighted"}
_SPELLINGS = {name.replace("_", ""): name for name in METHODS} | ALIASES


def methods_that_take(option: str) -> list[str]:
    """Return the names of the methods that take one of `OWN_OPTIONS`."""
    return [name for name, method in METHODS.items() if option in method.takes]


def method_name(given: object) -> str:
    """Return the name in `METHODS` for a user's spelling."""
    if (name := _SPELLINGS.get(str(given).lower().replace("-", "").replace("_", ""))) is None:
        raise unknown("method", given, [*METHODS, *ALIASES])
    return name
