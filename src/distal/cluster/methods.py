"""The clustering methods. Their code is named and not imported, so that `--help` can read this without NumPy."""

from typing import Literal, NamedTuple

from distal.errors import unknown


class Method(NamedTuple):
    """What a method takes and gives."""

    #: A tree, which is cut at k or a cutoff; or centres. New rows go to the nearest centre, or else the nearest row.
    gives: Literal["linkage", "medoids", "means"] = "linkage"
    #: Its code, as "module:function". `by_k(source, ks, seed, restarts)` returns a `Partition` for each k, and
    #: `by_cutoff(source, cutoff)` returns one.
    by_k: str = ""
    by_cutoff: str = ""
    #: Like `by_k`, with a weight for each row as one more argument.
    by_weighted_k: str = ""
    #: For a method that goes on from a linkage's cuts: that linkage, and its own subclass of `Partitioner`.
    linkage: str = ""
    partitioner: str = ""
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
    #: Whether the table of results has each row's `centre`, and its `distance` to it.
    lists_centres: bool = False


METHODS = {
    "single": Method(cutoff_is_reach=True),
    "complete": Method(cutoff_is_reach=True, cutoff_is_diameter=True),
    **dict.fromkeys(("average", "weighted"), Method(cutoff_is_reach=True)),
    "ward": Method(sums_squares=True),
    "refined_ward": Method(linkage="ward", partitioner="distal.cluster.refined_ward:RefinedWard", sums_squares=True),
    **dict.fromkeys(("centroid", "median"), Method()),
    "kmedoids": Method("medoids", "distal.cluster.kmedoids.kmedoids:kmedoids"),
    "kmeans": Method(
        "means",
        "distal.cluster.kmeans.kmeans:kmeans",
        by_weighted_k="distal.cluster.kmeans.kmeans:weighted_kmeans",
        sensitive_to_ties=False,
    ),
    "kcenter": Method("medoids", "distal.cluster.kcenter:kcenter", cost_is_largest=True),
    "butina": Method(
        "medoids", "", "distal.cluster.butina:butina", cost_is_largest=True, cutoff_is_reach=True, lists_centres=True
    ),
}
ALIASES = {"pam": "kmedoids", "upgma": "average", "wpgma": "weighted"}
_SPELLINGS = {name.replace("_", ""): name for name in METHODS} | ALIASES


def method_name(given: object) -> str:
    """Return the name in `METHODS` for a user's spelling."""
    if (name := _SPELLINGS.get(str(given).lower().replace("-", "").replace("_", ""))) is None:
        raise unknown("method", given, [*METHODS, *ALIASES])
    return name
