"""A model whose parts disagree is refused when it is opened. It never opens and then fails."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import distal
from distal.files.model.archive import read_archive, write_archive

COUNTS = np.random.default_rng(0).poisson(2, (12, 4)) + np.eye(12, 4)
MIXED = pd.DataFrame(COUNTS, columns=list("abcd")).assign(
    id=list("abcdefghijkl"), kind=pd.Categorical(list("uvw") * 4), n=pd.array([1, None] * 6)
)
GAPPED = MIXED.assign(a=[np.nan, *COUNTS[1:, 0]])
OWN = distal.Measure("own", term=lambda x, y: abs(x - y))
MODELS = {
    "ward": (COUNTS, {"weights": [1, 0, 2, 1]}, {"k": 3}),
    "kmeans": (COUNTS, {"metric": "mahalanobis"}, {"method": "kmeans", "k": 3}),
    "mixed": (GAPPED, {"keep": "n", "scale": "range", "missing": "drop"}, {"k": range(2, 4)}),
    "sparse": (sparse.csr_array(COUNTS), {"metric": "cosine"}, {"method": "kcenter", "k": 3}),
    "bits": (distal.Bits.from_dense(COUNTS > 1), {}, {"method": "butina", "cutoff": 0.4}),
    "own": (COUNTS, {"metric": OWN}, {"k": 2}),
    "matrix": (None, {}, {"method": "average", "k": 3}),
}


def arrays(node):
    """Yield the container and the key of each array in a document."""
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        if isinstance(value, np.ndarray):
            yield node, key
        elif isinstance(value, dict | list):
            yield from arrays(value)


def misshapen(array):
    """Yield arrays that cannot be right in its place."""
    yield array[None]
    if array.ndim:
        yield from (array[:-1], np.r_[array, array[-1:]])
    if array.ndim == 2:
        yield array[:, :-1]
    if array.dtype.kind == "i":
        yield from (array + 100, array - 100)


@pytest.mark.parametrize(("data", "options", "clustering"), MODELS.values(), ids=MODELS)
def test_no_misshapen_array_fails_after_loading(data, options, clustering, tmp_path):
    space = distal.precomputed(distal.cdist(COUNTS, COUNTS)) if data is None else distal.fit(data, **options)
    result, path, refusals = space.cluster(**clustering), tmp_path / "model", 0
    result.save(path)
    document = read_archive(path)
    for node, key in arrays(document):
        sound = node[key]
        for node[key] in misshapen(sound):
            write_archive(path, document)
            try:
                loaded = distal.load(path, OWN if options.get("metric") is OWN else None)
            except distal.DistalError:
                refusals += 1
                continue
            # What opens differs only in values that nothing else depends on.
            assert loaded.table["cluster"].tolist() == result.labels.tolist()
            assert loaded.medoids.tolist() == result.medoids.tolist()
            assert loaded.space.condensed().shape == space.condensed().shape
            assert data is None or len(loaded.assign(MIXED if data is GAPPED else data)) == 12
        node[key] = sound
    assert refusals > 10


@pytest.mark.parametrize(
    ("method", "key", "change"),
    [
        ("ward", "labels", lambda labels: 2 * labels),
        ("ward", "labels", lambda labels: np.roll(labels, 1)),
        ("ward", "labels", lambda labels: labels.astype(float)),
        ("ward", "linkage", lambda linkage: linkage[::-1]),
        ("ward", "linkage", None),
        ("kmedoids", "medoids", lambda medoids: medoids[::-1]),
        ("kmedoids", "distances", None),
        ("kmeans", "means", lambda means: means * np.nan),
        ("kmeans", "choices", lambda _: {"method": "kmedoids"}),
    ],
)
def test_a_clustering_that_contradicts_itself_is_refused(method, key, change, tmp_path):
    distal.fit(COUNTS).cluster(method, k=3).save(path := tmp_path / "model")
    document = read_archive(path)
    value = document["clustering"].pop(key)
    document["clustering"] |= {key: change(value)} if change else {}
    write_archive(path, document)
    with pytest.raises(distal.DistalError, match="is damaged"):
        distal.load(path)
