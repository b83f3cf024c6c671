"""Samples of the rows, clustered as the whole table was, and how well the clusters hold up in them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from distal.cluster.contingency import best_jaccard
from distal.cluster.methods import METHODS, OWN_OPTIONS
from distal.cluster.partition import Partition
from distal.cluster.partitioner import Settings, distinct_rows, partitioner
from distal.cluster.preconditions import TooFewRowsError, defined
from distal.cluster.strays import joined, stray_limit
from distal.engine.source import Floats, Positions, Source
from distal.engine.sweep import progress

#: The share of the rows in a resample. They are drawn without replacement, since a repeated row is its own neighbour.
_RESAMPLED_SHARE = 0.7
#: The resamples behind `stability`, and the most rows in one.
_RESAMPLES, _RESAMPLE_ROWS = 20, 1_500


def resamples(rows: Positions, count: int, most: int, seed: int) -> list[Positions]:
    """Return so many seeded samples of these rows, each in ascending order and of at most `most`."""
    rng, size = np.random.default_rng(seed), min(round(_RESAMPLED_SHARE * len(rows)), most)
    return [np.sort(rng.choice(rows, size, replace=False)) for _ in range(count)]


class SampleClusters:
    """A method at work on a small sample, with one start and no progress bar. Only strays are left over."""

    def __init__(self, sample: Source, settings: Settings) -> None:
        self.source = defined(sample.with_options(replace(sample.options, progress=False)))
        least = min(settings.least, stray_limit(len(sample)) + 1)
        self.partitioner = partitioner(self.source, settings._replace(restarts=1, least=least))

    def at(self, ks: list[int]) -> list[Partition | None]:
        """Return the clusters for each k, or for the most that the distinct rows allow; None if they are too small."""
        if self.partitioner.tree is None:
            most = distinct_rows(self.source, max(ks))
            ks = [min(k, most) for k in ks]
        try:
            found = self.partitioner.at(sorted(set(ks)))
        except TooFewRowsError:
            return self.at([min(ks) - 1] * len(ks))
        return [found.get(k) for k in ks]


def _own_choices(choices: Mapping[str, Any]) -> dict[str, Any]:
    return {name: choices[name] for name in OWN_OPTIONS if name in choices}


def cluster_alike(sample: Source, choices: Mapping[str, Any], k: int) -> Positions:
    """Return labels from 0 for a small sample, by the method in a result's `choices`, in at most k clusters."""
    settings = Settings(choices["method"], choices.get("seed", 0), **_own_choices(choices))._replace(recall=None)
    if METHODS[settings.method].by_cutoff:
        return SampleClusters(sample, settings).partitioner.at_cutoff(choices["cutoff"]).labels
    if (k := distinct_rows(defined(sample), k)) == 1:
        return np.zeros(len(sample), np.intp)
    least = choices.get("min_size", choices.get("strays", 0) + 1)
    found = SampleClusters(sample, settings._replace(least=least)).at([k])[0]
    found = found or SampleClusters(sample, settings).at([k])[0]
    assert found
    return joined(defined(sample), found).labels


def stability(source: Source, labels: Positions, choices: Mapping[str, Any]) -> Floats:
    """Return each cluster's mean Jaccard similarity with its best match, over resamples (Hennig, 2007).

    A resample is cut into as many clusters as it has rows from. A cluster that is in no resample gets NaN.
    """
    totals, counts = np.zeros((2, labels.max() + 1))
    if (method := METHODS[choices["method"]]).partitioner and "k" not in method.counted_by:
        return _stability_in_all_rows(source, labels, choices)
    for rows in resamples(np.flatnonzero(labels >= 0), _RESAMPLES, _RESAMPLE_ROWS, choices.get("seed", 0)):
        present, own = np.unique(labels[rows], return_inverse=True)
        totals[present] += best_jaccard(own, cluster_alike(source.take(rows), choices, len(present)))
        counts[present] += 1
    return np.asarray(totals / np.where(counts, counts, np.nan))


def _stability_in_all_rows(source: Source, labels: Positions, choices: Mapping[str, Any]) -> Floats:
    """For a method that goes by each row's neighbours, which a small sample lacks. Its counts shrink with the rows."""
    seed, (totals, counts) = choices.get("seed", 0), np.zeros((2, labels.max() + 1))
    own, least = _own_choices(choices), choices.get("min_size", 1)
    if "min_samples" in own:
        own["min_samples"] = 1 + round(_RESAMPLED_SHARE * (own["min_samples"] - 1))
    if "neighbours" in own:
        own["neighbours"] = round(_RESAMPLED_SHARE * own["neighbours"])
    settings = Settings(choices["method"], seed, least=max(min(2, least), round(_RESAMPLED_SHARE * least)), **own)
    with progress(source.options, "resampling", _RESAMPLES) as advance:
        for turn in range(_RESAMPLES if len(counts) and len(source) > 2 else 0):
            (rows,) = resamples(np.arange(len(source)), 1, len(source), seed + turn)
            worker = partitioner(source.take(rows), settings)
            found = worker.at_cutoff(choices["cutoff"]) if "cutoff" in choices else worker.unprompted()
            present = np.flatnonzero(np.bincount(labels[rows] + 1)[1:])
            totals[present] += best_jaccard(labels[rows], found.labels)[present]
            counts[present] += 1
            advance(1)
    return np.asarray(totals / np.where(counts, counts, np.nan))
