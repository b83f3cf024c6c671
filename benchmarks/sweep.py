"""Random jobs over the whole surface, to find the shapes and data on which distal is slowest."""

import math
import random
from functools import partial

from benchmarks import clusters, matrices
from benchmarks.inputs import DATA, Case
from benchmarks.race import Job

#: The measures that some peer has, by variant.
_PLAIN = ("euclidean", "manhattan", "chebyshev", "cosine", "pearson", "canberra", "braycurtis")
_MEASURES = {
    "": (*_PLAIN, "sqeuclidean", "minkowski", "seuclidean", "chi_squared", "jensenshannon", "spearman", "kendall"),
    "weights": (*_PLAIN, "sqeuclidean", "minkowski"),
    "gaps": ("euclidean", "pearson", "spearman", "kendall"),
    "sparse": ("euclidean", "manhattan", "cosine"),
}
_POSITIVE = ("braycurtis", "chi_squared", "jensenshannon")
_TREES = ("single", "complete", "average", "weighted", "ward", "centroid", "median")

#: The most cells in an input or a result.
_CELLS = 60_000_000


def _spread(rng, low, high):
    return round(math.exp(rng.uniform(math.log(low), math.log(max(low, high)))))


def _matrix(rng):
    """Return a name, a contest, and the fields of its case."""
    if rng.random() < 0.08:
        return "jaccard", partial(matrices.matrix, metric="jaccard"), {"dtype": "bits", "data": "normal"}
    if rng.random() < 0.05:
        return "gower", matrices.mixed, {"dtype": "float64", "data": "normal", "columns": _spread(rng, 3, 100)}
    variant = rng.choice(["", "", "", "weights", "gaps", "sparse"])
    metric = rng.choice(_MEASURES[variant])
    options = {"p": rng.choice([0.5, 1.5, 2.7, 3, 4, 20])} if metric == "minkowski" else {}
    fields = {"variant": variant, "positive": metric in _POSITIVE}
    if variant in ("gaps", "sparse"):
        fields |= {"dtype": rng.choice(["float64", "float32"]), "data": "normal"}
    return " ".join([metric, *map(str, options.values())]), partial(matrices.matrix, metric=metric, **options), fields


def _from_rows(rng, call):
    """k is the number of neighbours or of clusters."""
    k = _spread(rng, 2, rng.choice([20, 500]))
    if call == "kmeans":
        return f"k={k}", partial(clusters.means, k=k), {}
    metric = "euclidean" if call in _TREES[4:] or rng.random() < 0.4 else rng.choice(_PLAIN)
    fields = {"positive": metric in _POSITIVE}
    if call in _TREES:
        return metric, partial(clusters.tree, method=call, metric=metric), fields
    contests = {"nearest": clusters.nearest, "within": clusters.within}
    contests |= {"kmedoids": clusters.medoids, "silhouette": clusters.silhouette}
    return f"{metric} k={k}", partial(contests[call], metric=metric, k=k), fields


def random_job(seed):
    """Return the job that a seed stands for. None may be slower than its peer, so the floor is 1."""
    rng = random.Random(seed)
    call = rng.choice(["pdist", "cdist", "nearest"] * 5 + ["within", "kmedoids", "kmeans", "silhouette", *_TREES])
    name, contest, fields = _matrix(rng) if call in ("pdist", "cdist") else _from_rows(rng, call)
    drawn = {"dtype": rng.choice(["float64", "float64", "float32", "float32", "int32"]), "data": rng.choice(list(DATA))}
    fields = drawn | {"columns": _spread(rng, 2, rng.choice([200, 20_000]))} | fields
    if fields["dtype"] == "bits":
        fields["columns"] = 64 * _spread(rng, 1, 64)
    elif name.split()[0] in ("pearson", "spearman", "kendall"):
        fields["columns"] += 3
    stacked = name in ("spearman", "kendall") or fields.get("variant") == "gaps" or name == "gower"
    two_sided = call == "cdist" or (call == "nearest" and rng.random() < 0.5)
    most = 1_000_000 if two_sided and not stacked else 50_000 if call in ("nearest", "within", "kmeans") else 10_000
    rows = _spread(rng, 10, min(most, _CELLS // fields["columns"]))
    queries = _spread(rng, 1, min(rows - 1, _CELLS // rows)) if two_sided else 0
    case = Case(rows, queries=queries, seed=seed, **fields)
    words = (f"#{seed}", call, name, case.variant, "" if case.data == "normal" else case.data)
    return Job(" ".join(filter(None, words)), contest, case, 1)
