"""The verdict: clusters are scored on a sample of the rows, and so are draws of one cloud that are clustered alike."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from distal.analysis.verdict.clouds import Clouds, as_squares, clouds_like, unit_distances
from distal.analysis.verdict.indices import Separation
from distal.analysis.verdict.unimodal import split_evidence
from distal.cluster.partition import members
from distal.cluster.resampling import cluster_alike
from distal.engine.source import MAX_MISSING_FOR_CENTRE, Floats, Positions, Source

Level = Literal["clear", "weak", "none"]

_DRAWS = 12
#: What messages call a cloud.
_CLOUD = "similar random data without groups"
#: The rows that are sampled evenly; those that each cluster is topped up to; and the most clusters that are.
_SAMPLE_ROWS, _ROWS_PER_CLUSTER, _MAX_CLUSTERS = 300, 12, 40
#: A cluster of fewer rows is a few strays and no group, unless the typical cluster is hardly larger.
_MIN_GROUP_ROWS = 5
#: Among fewer rows, chance makes gaps as wide as those between plain groups.
_FEW_ROWS = 25
#: By how many standard deviations an index must exceed the clouds'. The bars were set on simulated clouds and groups.
_WEAK, _CLEAR = 2.3, 4.0
#: What the bars rise by where k was the best of several on the rows. The clouds are clustered at that k alone.
_CHOSEN_K = 0.5
#: A silhouette this high needs so much less of an excess. A small, far group gives the clouds a long tail, whose few
#: rows then make their silhouettes vary widely.
_COMPACT_SILHOUETTE, _COMPACT_ALLOWANCE = 0.85, 1.3
#: For each index, the least standard deviation that the clouds are taken to have, on the scale of `_stretched`. It
#: stands for the ways in which real clouds differ from drawn ones, and keeps a trifling excess from counting.
_LEAST_SPREAD = (0.03, 0.08, 0.15)
#: The evidence from which one column shows groups by itself. It rises by the log of the number of columns.
_SPLIT_EVIDENCE = 6.0


class Verdict(NamedTuple):
    """Whether the rows fall into groups, and a sentence or two that say so."""

    level: Level
    reason: str


def judge(
    source: Source, types: Mapping[str, str], labels: Positions, choices: Mapping[str, Any], *, chose_k: bool
) -> Verdict:
    """Judge the clusters that these `choices` gave. `types` has each measured column's, by its name."""
    rng = np.random.default_rng(choices.get("seed", 0))
    rows = _sampled_rows(source, labels, rng)
    sample = source.fetch(rows).with_options(replace(source.options, threads=1, progress=False))
    clouds = clouds_like(sample, list(types.values()))
    excess = _excess(clouds, _labels_for_all(sample, labels[rows]), choices, rng) - _CHOSEN_K * chose_k
    level: Level
    if excess >= _CLEAR:
        level, why = "clear", f"The rows fall into groups, far more distinct than the clusters in {_CLOUD}."
    elif excess >= _WEAK:
        level, why = "weak", f"These clusters are only a little more distinct than those in {_CLOUD}."
    elif (split := _split_column(clouds)) is not None:
        where = f"column {list(types)[split]!r}" if clouds.from_columns else f"principal coordinate {split + 1}"
        level, why = "weak", f"The rows fall into groups in {where}, but these clusters do not stand out."
    elif excess == -math.inf:
        level, why = "none", "The rows may have no real clusters: fewer than two of these hold more than a few rows."
    elif len(rows) < _FEW_ROWS:
        level, why = "none", f"The rows may have no real clusters: {len(rows)} are too few to tell these from chance."
    else:
        level, why = "none", f"The rows may have no real clusters: {_CLOUD} divides just as well."
    basis = " This rests on the distances alone, in which unrelated categories look like groups too."
    return Verdict(level, f"Verdict: {level}. {why}{'' if clouds.from_columns else basis}")


def _split_column(clouds: Clouds) -> int | None:
    """Return the column that most plainly falls into groups by itself, if any does. The clusters may have missed it."""
    evidence = {at: split_evidence(column, _MIN_GROUP_ROWS) for at, column in clouds.numbers.items()}
    best = max(evidence, key=evidence.__getitem__, default=None)
    return best if best is not None and evidence[best] >= _SPLIT_EVIDENCE + math.log(len(evidence)) else None


def _sampled_rows(source: Source, labels: Positions, rng: "np.random.Generator") -> Positions:
    """Return a sample that has some rows of each cluster in it, and no row that has too many gaps to be placed."""
    rows = rng.permutation(source.candidates(MAX_MISSING_FOR_CENTRE))
    if (k := labels.max() + 1) <= _MAX_CLUSTERS:
        firsts = [places[:_ROWS_PER_CLUSTER] for places in members(labels[rows] + 1)[1:]]
        return np.unique(rows[np.concatenate([np.arange(len(rows))[:_SAMPLE_ROWS], *firsts])])
    # Clusters picked at random would have gaps between them even in one cloud, so one neighbourhood is taken whole.
    rows = rows[: k * _ROWS_PER_CLUSTER]
    distances = source.take(rows).closest(source.take(rows[:1]))[1]
    return np.sort(rows[np.argsort(distances, kind="stable")[: _MAX_CLUSTERS * _ROWS_PER_CLUSTER]])


def _labels_for_all(sample: Source, labels: Positions) -> Positions:
    """Give each row that has no cluster that of its nearest row. Leaving such rows out would cut gaps in one cloud."""
    if (clustered := labels >= 0).any() and not clustered.all():
        labels = np.where(clustered, labels, labels[clustered][sample.matrix()[:, clustered].argmin(axis=1)])
    return np.unique(labels, return_inverse=True)[1]


def _excess(clouds: Clouds, labels: Positions, choices: Mapping[str, Any], rng: "np.random.Generator") -> float:
    """Return by how many standard deviations the best index exceeds the clouds'; -inf if there is nothing to score."""
    sizes = np.bincount(labels)
    least = int(np.clip(np.median(sizes[labels]) // 2, 2, _MIN_GROUP_ROWS))
    if (observed := _separation(clouds.sample, labels, least)) is None:
        return -math.inf
    scored = (_cloud_separation(clouds.draw(rng), choices, len(sizes), least) for _ in range(_DRAWS))
    drawn = np.array([_stretched(separation) for separation in scored if separation])
    if len(drawn) < 2:
        return -math.inf
    excess = (_stretched(observed) - drawn.mean(axis=0)) / np.hypot(drawn.std(axis=0, ddof=1), _LEAST_SPREAD)
    excess[0] += _COMPACT_ALLOWANCE * (observed.silhouette > _COMPACT_SILHOUETTE)
    return float(excess.max())


def _separation(source: Source, labels: Positions, least: int) -> Separation | None:
    """Score the clusters of at least so many rows, if there are two."""
    kept = np.flatnonzero(np.bincount(labels)[labels] >= least)
    clusters, labels = np.unique(labels[kept], return_inverse=True)
    if len(clusters) < 2:
        return None
    distances = unit_distances(source.take(kept))
    return Separation.of(distances, as_squares(source, distances), labels)


def _cloud_separation(cloud: Source, choices: Mapping[str, Any], k: int, least: int) -> Separation | None:
    """Score a cloud, clustered alike. Where that only splits off strays, as single linkage does, Ward divides it."""
    attempts = [(choices, k), *(({"method": "ward"}, k + strays) for strays in (0, 3, 12))]
    return next(filter(None, (_separation(cloud, cluster_alike(cloud, *attempt), least) for attempt in attempts)), None)


def _stretched(separation: Separation) -> Floats:
    """Put the indices on log scales, on which a step near an index's ceiling counts for more than one far below."""
    return np.log([1 / (1.05 - separation.silhouette), 1 / (1.02 - separation.connectivity), 3 + separation.valley])
