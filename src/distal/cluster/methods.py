"""The clustering methods. Their code is named and not imported, so that `--help` can read this without NumPy."""

from typing import NamedTuple

from distal.errors import unknown


class Method(NamedTuple):
    """What a method takes and gives. It is a linkage, whose tree is cut, unless it names its own code."""

    #: As "module:function". `by_k(source, ks, seed, restarts)` gives a `Partition` for each k, and
    #: `by_cutoff(source, cutoff)` gives one. New rows go to its means, or else its medoids, or else the nearest row.
    by_k: str = ""
    by_cutoff: str = ""
    #: Whether a row that is past the cutoff from its nearest row or centre could join no cluster.
    cutoff_is_reach: bool = False
    #: Whether a tree's heights are roots of sums of squares, which are its cost, and are not distances.
    sums_squares: bool = False
    #: Whether tied distances between rows can decide the clusters.
    feels_ties: bool = True
    #: Whether the table of results has each row's `centre`, and its `distance` to it.
    lists_centres: bool = False

    @property
    def is_linkage(self) -> bool:
        return not (self.by_k or self.by_cutoff)


METHODS = {
    **dict.fromkeys(("single", "complete", "average", "weighted"), Method(cutoff_is_reach=True)),
    "ward": Method(sums_squares=True),
    **dict.fromkeys(("centroid", "median"), Method()),
    "kmedoids": Method("distal.cluster.kmedoids:kmedoids"),
    "kmeans": Method("distal.cluster.kmeans:kmeans", feels_ties=False),
    "kcenter": Method("distal.cluster.kcenter:kcenter"),
    "butina": Method(by_cutoff="distal.cluster.butina:butina", cutoff_is_reach=True, lists_centres=True),
}
_SPELLINGS = {name: name for name in METHODS} | {"pam": "kmedoids"}


def method_name(given: object) -> str:
    """Return the name in `METHODS` for a user's spelling."""
    if (name := _SPELLINGS.get(str(given).lower().replace("-", "").replace("_", ""))) is None:
        raise unknown("method", given, _SPELLINGS)
    return name
