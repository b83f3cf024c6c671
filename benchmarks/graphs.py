"""Neighbours at a stated recall against NN-descent, and Ward's tree against the graph that it stands on."""

import numpy as np

import distal
from benchmarks.inputs import Case
from benchmarks.race import Contest, Job, Side

_K, _RECALL, _CHECKED_ROWS = 15, 0.96, 1000


def phrases(case):
    """Return unit rows like the embeddings of five-word phrases. Rare words have long vectors."""
    if case.is_real:
        return case.draw()[0]
    rng, count = np.random.default_rng(case.seed), 100_000
    odds = 1 / np.arange(10, count + 10)
    words = rng.standard_normal((count, 24)) @ rng.standard_normal((24, case.columns)) / 5
    words += rng.standard_normal(words.shape)
    words = (words * np.log(1 / odds)[:, None] * rng.lognormal(0, 0.4, (count, 1))).astype(case.dtype)
    rows = sum(words[rng.choice(count, case.rows, p=odds / odds.sum())] for _ in range(5))
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def graph(case):
    """The answers agree if distal's recall, on rows that are searched exactly, is within 0.02 of the peer's or over."""
    import faiss
    from pynndescent import NNDescent

    rows, checked = phrases(case), np.arange(min(_CHECKED_ROWS, case.rows))
    k = min(_K, case.rows - 1)
    true = distal.fit(rows, "euclidean").nearest(rows[checked], k=k + 1).indices[:, 1:]

    def recall(indices):
        return np.mean([np.isin(true[row], indices[row]) for row in checked])

    def by_faiss():
        if case.rows <= 200:  # Its NN-descent refuses so few.
            return faiss.knn(rows, rows, k + 1)[1]
        index = faiss.IndexNNDescentFlat(case.columns, 32)
        index.add(rows)
        return faiss.vector_to_array(index.nndescent.final_graph).reshape(case.rows, -1)

    peers = {
        "pynndescent": Side(lambda: NNDescent(rows, n_neighbors=2 * k, random_state=0).neighbor_graph[0], recall),
        "faiss NN-descent": Side(by_faiss, recall),
    }
    ours = Side(lambda: distal.fit(rows, "euclidean").nearest(k=k, recall=_RECALL).indices, recall)
    return Contest(ours, peers, 0.02, lambda ours, theirs: theirs - ours)


def ward(case):
    rows = phrases(case)
    tree = Side(lambda: distal.fit(rows, "euclidean").cluster("ward", k=10, recall=0.95), lambda _: np.ones(1))
    search = Side(lambda: distal.fit(rows, "euclidean").nearest(k=_K, recall=0.95), lambda _: np.ones(1))
    return Contest(tree, {"distal, nearest": search}, 0)


_SIZES = Case(100_000, 128, "float32"), Case(1_000_000, 128, "float32")
JOBS = [Job("graph-recall", graph, case, 2) for case in _SIZES]
BEYOND = [Job("graph-ward", ward, case, 1 / 4) for case in _SIZES]
