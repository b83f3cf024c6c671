"""Ward's tree, whose cuts are refined by moving rows between the clusters.

A merge is never undone, so a cut leaves rows on the wrong side of a border. Lloyd's steps move each to its nearest
mean. Classification EM (Celeux and Govaert, 1992) then fits Gaussians that share one covariance, so that borders follow
the slant of the clusters and their sizes. Both start from the cut, so neither is random.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from distal.cluster import assigning
from distal.cluster.discriminant import Discriminant, classify, coordinate_blocks, coordinate_count, has_coordinates
from distal.cluster.hierarchy.linkage import quiet_linkage
from distal.cluster.hierarchy.tree import Tree
from distal.cluster.partition import Partition, members
from distal.cluster.partitioner import Partitioner, Settings, cut_at, seeded_sample
from distal.cluster.preconditions import unit_of
from distal.engine.local import euclidean_rows
from distal.engine.source import Floats, Positions, Source
from distal.errors import DistalError, option

#: A tree takes time as the square of its rows. The default grows one on up to so many. Ward's takes several times as
#: long with gaps, so past the second number it is grown on rows whose gaps are filled.
_TREE_ROWS, _GAPPED_TREE_ROWS = 100_000, 30_000
#: The rows in the sample that the refinement works on, and that the tree is grown on where all are too many.
_SAMPLE_ROWS = 10_000
#: With more coordinates than this the cut stands as it is; and with more than the second number, no covariance is used.
_MAX_COORDINATES, _COVARIANCE_COORDINATES = 1_000, 300
#: The most steps of each kind.
_LLOYD_STEPS, _COVARIANCE_STEPS = 50, 20
#: The steps stop once under this share of the rows moves.
_SETTLED = 5e-4
#: The share by which the covariance is shrunk towards its mean variance, since few rows estimate it badly.
_SHRINKAGE = 0.1
#: A large cluster's weight can drain a small one, so the covariance's steps must leave each this share of its rows.
_KEPT_SHARE = 0.5
#: Clusters whose variance is under this share of their means' squared spread are past what products can resolve.
_LEAST_VARIANCE = 1e-8
#: The rows of each cluster that are added to the refinement's sample, so that a small cluster has a mean.
_ROWS_PER_CLUSTER = 20


def is_refinable(source: Source) -> bool:
    """Tell whether the rows have coordinates, and few enough."""
    return has_coordinates(source) and coordinate_count(source) <= _MAX_COORDINATES


def has_whole_tree(source: Source) -> bool:
    """Tell whether the rows are few enough for a tree of them all to be the default."""
    return len(source) <= _TREE_ROWS


class RefinedWard(Partitioner):
    """The refined cuts of Ward's tree of all the rows or, where they are too many, of a sample."""

    def __init__(self, source: Source, settings: Settings, tree: Tree | None = None) -> None:
        if source.measure.geometry not in ("E", "arc"):
            raise DistalError(
                f"refined_ward needs the coordinates of a Euclidean measure, and {source.measure.name} has none. "
                f"{option('method', 'average')} and {option('method', 'kmedoids')} suit any measure."
            )
        super().__init__(source, settings)
        n = len(source)
        self._refinable, self._sample = is_refinable(source), seeded_sample(n, _SAMPLE_ROWS, settings.seed)
        self.is_seeded = self._refinable and n > _SAMPLE_ROWS
        if not self._refinable or has_whole_tree(source):
            self.tree = self._grown = tree or self._ward(source)
            return
        self.tree, self._grown = None, self._ward(source.take(self._sample))
        self.notes = (
            f"A tree of {n:,} rows would take long, so the clusters come from a seeded sample of {_SAMPLE_ROWS:,}, "
            f"and every row is then assigned. {option('method', 'ward')} grows the whole tree.",
        )

    def _ward(self, rows: Source) -> Tree:
        if len(rows) <= _GAPPED_TREE_ROWS or not self._refinable or not rows.lacking().any():
            return Tree(quiet_linkage(rows, "ward"), "ward", rows)
        self.notes = (
            f"To save time, the tree of these {len(rows):,} rows counts a gap as its column's mean. "
            f"{option('method', 'ward')} grows it from the columns that each pair shares.",
        )
        points = np.concatenate(list(coordinate_blocks(rows)))
        np.copyto(points, _column_means(points), where=np.isnan(points))
        return Tree(quiet_linkage(euclidean_rows(points, rows.options), "ward"), "ward", rows)

    def at(self, ks: list[int]) -> dict[int, Partition]:
        least = self.settings.least
        if self.tree is None:  # A cluster of the least size has about this many rows in the sample.
            least = max(min(least, 2), least * _SAMPLE_ROWS // len(self.source))
        cuts = {k: cut for k in ks if k <= len(self._grown) and (cut := cut_at(self._grown, k, least))}
        rules = {k: rule for k, cut in cuts.items() if (rule := self._rule(cut.labels, least))}
        refined = dict(zip(rules, classify(self.source, list(rules.values())), strict=True)) if rules else {}
        found = {k: self._partition(cut, rules.get(k), refined.get(k)) for k, cut in cuts.items()}
        return {k: partition for k, partition in found.items() if self._holds(partition.labels, k)}

    @cached_property
    def _points(self) -> Floats:
        return self._coordinates(self._sample)

    def _coordinates(self, rows: Positions) -> Floats:
        return np.concatenate(list(coordinate_blocks(self.source.take(rows))))

    def _rule(self, cut: Positions, least: int) -> Discriminant | None:
        if not self._refinable:
            return None
        points, labels = self._points, cut
        if len(cut) > len(points):
            extra = np.setdiff1d(np.concatenate([rows[:_ROWS_PER_CLUSTER] for rows in members(cut)]), self._sample)
            points = np.concatenate([points, self._coordinates(extra)]) if len(extra) else points
            labels, least = cut[np.r_[self._sample, extra]], min(least, _ROWS_PER_CLUSTER)
        return refine(points[labels >= 0], labels[labels >= 0], least)

    def _holds(self, labels: Positions, k: int) -> bool:
        return bool(np.bincount(labels[labels >= 0], minlength=k).min() >= self.settings.least)

    def _partition(self, cut: Partition, rule: Discriminant | None, labels: Positions | None) -> Partition:
        """Return the refined clusters, less the rows that the cut left over; or else the cut as it stands."""
        left_over = np.flatnonzero(cut.labels < 0) if self.tree else self._sample[cut.labels < 0]
        if rule is not None and labels is not None:
            labels[left_over] = -1
            if self._holds(labels, cut.k):
                return Partition(labels, np.nan, **rule._asdict()).relabelled(labels)
        if self.tree:
            return cut
        medoids = self._sample[assigning.medoids_of(self._grown.source, cut.labels)]
        return Partition.around(self.source, medoids).without(left_over)

    def finished(self, partition: Partition) -> Partition:
        distances = assigning.to_own_centres(self.source, partition)
        if distances is None:
            return partition
        with np.errstate(over="ignore"):
            return replace(partition, cost=float(np.square(distances[np.isfinite(distances)]).sum()))


def _column_means(points: Floats) -> Floats:
    """Return the mean of each column's values; 0 where it has none."""
    present = ~np.isnan(points)
    return np.asarray(points.sum(axis=0, where=present) / np.maximum(present.sum(axis=0), 1))


def _suits_gaussians(points: Floats) -> bool:
    """Tell whether the coordinates are few, and mostly amounts. One with two values, as for a level, is no Gaussian."""
    if points.shape[1] > _COVARIANCE_COORDINATES:
        return False
    lowest, highest = np.fmin.reduce(points), np.fmax.reduce(points)
    graded = ((points > lowest) & (points < highest)).any(axis=0)
    return bool(2 * np.count_nonzero(graded) >= np.count_nonzero(lowest < highest))


def refine(points: Floats, labels: Positions, least: int = 1) -> Discriminant | None:
    """Return the rule that the steps from these labels end with. No step may leave a cluster under `least` rows.

    None if not even one step can be taken.
    """
    origin, k, present = _column_means(points), labels.max() + 1, ~np.isnan(points)
    known = np.where(present, points - origin, 0)
    known /= (unit := unit_of(known))
    complete = present.all()
    points, rule = known if complete else np.where(present, known, np.nan), None

    def means_of(labels: Positions) -> Floats:
        order, sizes = np.argsort(labels.astype(np.min_scalar_type(k)), kind="stable"), np.bincount(labels)
        starts = sizes.cumsum() - sizes
        counts = sizes[:, None] if complete else np.add.reduceat(present[order], starts, dtype=np.intp)
        return np.asarray(np.add.reduceat(known[order], starts) / np.maximum(counts, 1))

    def by_distance(labels: Positions) -> Discriminant:
        means = means_of(labels)
        slopes = means - means.mean(axis=0)
        return Discriminant(means, slopes, np.square(slopes).sum(axis=1) / 2)

    def by_covariance(labels: Positions) -> Discriminant | None:
        means = means_of(labels)
        residuals = (known - means[labels]) * present
        covariance = residuals.T @ residuals / len(known)
        if (variance := covariance.trace()) < _LEAST_VARIANCE:
            return None
        covariance = (1 - _SHRINKAGE) * covariance + _SHRINKAGE * variance / len(origin) * np.eye(len(origin))
        centred = means - means.mean(axis=0)
        slopes = np.linalg.solve(covariance, centred.T).T
        return Discriminant(means, slopes, (slopes * centred).sum(axis=1) / 2 - np.log(np.bincount(labels)))

    is_sharp = np.square((known - means_of(labels)[labels]) * present).sum() < _LEAST_VARIANCE * len(known)
    # Clusters so sharp need no refining. A row that a step would move shows that rounding has taken over.
    if is_sharp and (by_distance(labels).labels(points) != labels)[present.all(axis=1)].any():
        return None

    def iterate(fit: Callable[[Positions], Discriminant | None], steps: int, fewest: Any) -> None:
        nonlocal rule, labels
        for _ in range(steps):
            if (step := fit(labels)) is None or (np.bincount(moved := step.labels(points), minlength=k) < fewest).any():
                return
            rule, settled, labels = step, np.mean(moved != labels) < _SETTLED, moved
            if settled:
                return

    iterate(by_distance, _LLOYD_STEPS, least)
    if _suits_gaussians(points):
        iterate(by_covariance, _COVARIANCE_STEPS, np.maximum(least, _KEPT_SHARE * np.bincount(labels)))
    return rule and Discriminant(rule.means * unit + origin, rule.slopes / unit, rule.offsets)
