"""The result of `compare`: the outcome of each measure and scaling, and how far they agree."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from distal.analysis.agreement import is_quantity, renumbered
from distal.analysis.alternatives import Choice
from distal.analysis.wording import aligned, counted, marked_up
from distal.cluster.contingency import adjusted_rand
from distal.engine.source import Floats, Positions
from distal.errors import named, option
from distal.tables.table import Table

#: The adjusted Rand indices from which two partitions count as nearly the same, and as similar.
_ARI_SAME, _ARI_ALIKE = 0.9, 0.65


@dataclass(frozen=True, eq=False)
class Outcome:
    """What one choice gave."""

    choice: Choice
    #: The distances of a sample of pairs, which is the same for every choice.
    distances: Floats
    labels: Positions
    silhouette: float
    shuffled: float
    verdict: str
    #: For each row that has a target, how well its nearest neighbour predicts that.
    scores: Floats | None


@dataclass(frozen=True, eq=False)
class Comparison:
    """The result of `distal.compare`.

    Attributes
    ----------
    table : pandas.DataFrame
        For each choice: its `metric` and `scale`; its `silhouette`, and that of the `shuffled` table; the
        `verdict` on its clusters; and its mean agreement with the other choices, in `distances` and in `partitions`.
        With a target, its leave-one-out `agreement`, by which the rows are then sorted.
    distances, partitions : pandas.DataFrame
        Each choice against each: the rank correlation of their distances, and their clusters' adjusted Rand index.
    moves : pandas.DataFrame
        The rows whose cluster depends on the choice, the least settled first: under how many choices each has `moved`
        from its commonest cluster, and its cluster under each. They are indexed as `Space.table` is.
    best : str or None
        The choice that agrees best with the target. None without one.
    k : int
        The number of clusters.
    findings, notes : list of str
        The conclusions, in sentences; and what was sampled, left out or skipped.
    """

    table: pd.DataFrame
    distances: pd.DataFrame
    partitions: pd.DataFrame
    moves: pd.DataFrame
    best: str | None
    k: int
    findings: list[str]
    notes: list[str]

    def __repr__(self) -> str:
        return "\n".join([aligned(self._brief(), 60), "", *self.findings, *self.notes])

    def _repr_html_(self) -> str:
        return marked_up(self._brief(), [*self.findings, *self.notes])

    def _brief(self) -> pd.DataFrame:
        return self.table.drop(columns=["metric", "scale"]).map(
            lambda cell: cell if isinstance(cell, str) else f"{cell:.3f}"
        )


def judge(outcomes: list[Outcome], rows: Table, target: "pd.Series[Any] | None", notes: list[str]) -> Comparison:
    """Set the outcomes side by side, ranked only if there is a target."""
    names, k = _names(outcomes), int(outcomes[0].labels.max()) + 1
    ranks = pd.DataFrame(np.column_stack([one.distances for one in outcomes]), columns=names).rank()
    distances = ranks.corr()
    partitions = pd.DataFrame([[adjusted_rand(a.labels, b.labels) for b in outcomes] for a in outcomes], names, names)
    others = ~np.eye(len(names), dtype=bool)
    table = pd.DataFrame(
        [(one.choice.measure.name, one.choice.scaling, one.silhouette, one.shuffled, one.verdict) for one in outcomes],
        names,
        ["metric", "scale", "silhouette", "shuffled", "verdict"],
    ).assign(distances=distances.where(others).mean(), partitions=partitions.where(others).mean())
    moves = _moves(outcomes, int(partitions.sum().argmax()), names)
    moved = rows.take(moves.index.to_numpy())
    findings = [*_whether_it_matters(partitions, moved.index(), len(rows), k), _structure(table)]
    moves = replace(moved, cells=moves).frame()
    if target is None:
        findings.append(
            "No winner is named: silhouettes cannot be compared between measures. To rank the choices, give known "
            f"classes or values with {option('target')}."
        )
    else:
        scores = pd.DataFrame(np.column_stack([np.asarray(one.scores) for one in outcomes]), columns=names)
        table.insert(2, "agreement", scores.mean())
        table = table.sort_values("agreement", ascending=False, kind="stable")
        findings.insert(0, _winner(scores, target))
    best = None if target is None else table.index[0]
    return Comparison(table, distances, partitions, moves, best, k, findings, notes)


def _names(outcomes: list[Outcome]) -> "pd.Index[str]":
    """Name the choices, numbering those that would share a name, as two lambdas do."""
    names = [one.choice.name for one in outcomes]
    numbered = [
        f"{name} #{names[: at + 1].count(name)}" if names.count(name) > 1 else name for at, name in enumerate(names)
    ]
    return pd.Index(numbered, name="choice")


def _moves(outcomes: list[Outcome], central: int, names: "pd.Index[str]") -> pd.DataFrame:
    clusters = np.column_stack([renumbered(one.labels, outcomes[central].labels) for one in outcomes])
    moved = len(names) - (clusters[:, :, None] == clusters[:, None, :]).sum(axis=2).max(axis=1)
    moves = pd.DataFrame(clusters, columns=names.rename(None))
    moves.insert(0, "moved", moved)
    return moves.query("moved > 0").sort_values("moved", ascending=False, kind="stable")


def _whether_it_matters(partitions: pd.DataFrame, moved: "pd.Index[Any]", n: int, k: int) -> list[str]:
    if len(partitions) < 2:
        return []
    first, second = np.triu_indices(len(partitions), 1)
    indices = partitions.to_numpy()[first, second]
    worst, typical = int(indices.argmin()), float(np.median(indices))
    verdict = (
        "hardly matters" if indices[worst] >= _ARI_SAME else "matters in part" if typical >= _ARI_ALIKE else "matters"
    )
    agreement = (
        f"The choice {verdict}: with {k} k-medoids clusters, the partitions agree at a median adjusted Rand index of "
        f"{typical:.2f}. The least alike, at {indices[worst]:.2f}, are {partitions.index[first[worst]]!r} and "
        f"{partitions.index[second[worst]]!r}."
    )
    if not len(moved):
        return [agreement, "Every row stays in its cluster under every choice."]
    least_stable = named("row", range(min(5, len(moved))), moved, 5)
    return [
        agreement,
        f"Under some choice, {len(moved):,} of the {n:,} rows move to another cluster; most often {least_stable}.",
    ]


def _structure(table: pd.DataFrame) -> str:
    counts = table["verdict"].value_counts()
    tally = ", ".join(f"{level!r} under {counts[level]}" for level in ("clear", "weak", "none") if level in counts)
    doubt = " The clusters may be no more than chance." if 2 * counts.get("none", 0) > len(table) else ""
    return f"Of {counted(len(table), 'choice')}, the verdict against one cloud is {tally}.{doubt}"


def _winner(scores: pd.DataFrame, target: "pd.Series[Any]") -> str:
    best = scores.mean().idxmax()
    behind = scores.rsub(scores[best], axis=0).drop(columns=best)
    close = int((behind.mean() <= 2 * behind.sem()).sum())
    if is_quantity(target):
        result = f"each row's nearest neighbour predicts it with R squared {scores[best].mean():.3f}"
    else:
        counts = target.value_counts()
        chance = (counts * (counts - 1)).sum() / (counts.sum() * (counts.sum() - 1))
        result = (
            f"{scores[best].mean():.1%} of rows share it with their nearest neighbour, against {chance:.1%} by chance"
        )
    doubt = f" Within two standard errors of it: {counted(close, 'other choice')}." if close else ""
    name = "the target" if target.name is None else repr(target.name)
    return f"Best for {name}: {best!r}, under which {result}.{doubt}"
