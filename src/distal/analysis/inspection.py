"""What to know of a table before trusting its distances: column shares, gaps, ties and the axioms."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from distal.analysis.axioms import Axioms, check
from distal.analysis.sampling import lenient, sample_rows
from distal.analysis.shares import explain, has_shares
from distal.analysis.wording import aligned, counted, marked_up
from distal.cluster.ties import heavy_ties
from distal.engine.source import MAX_MISSING_FOR_CENTRE, Floats, Source
from distal.errors import DistalError, named, option

#: The distances and their ties are described from a sample of at most this many rows.
_SAMPLED_ROWS = 2000


@dataclass(frozen=True, eq=False)
class Inspection:
    """The result of `Space.inspect`.

    Attributes
    ----------
    table : pandas.DataFrame
        For each measured column: its type, gaps, distinct values, least and greatest value, and share of the distance.
    axioms : Axioms
        As from `Space.check`.
    findings : list of str
        The shares, gaps, distances, ties and axioms, in sentences.
    """

    table: pd.DataFrame
    axioms: Axioms
    findings: list[str]

    def __repr__(self) -> str:
        return "\n".join([aligned(self.table), "", *self.findings] if len(self.table) else self.findings)

    def _repr_html_(self) -> str:
        return marked_up(self.table, self.findings)


def inspect(source: Source, values: Any, types: dict[str, str], rows: pd.DataFrame) -> Inspection:
    """Gather the diagnostics of a source, given its scaled `values`, its columns' `types` and its `rows` as read."""
    if len(source) < 2:
        raise DistalError("one row has no distances to inspect. Give at least two rows.")
    table, findings = _columns(types, rows), []
    if values is not None and has_shares(source.measure):
        shares = explain(source, list(types))
        table["share"] = shares.to_numpy()
        top = shares.nlargest(3)
        listed = ", ".join(f"{name!r} {share:.1%}" for name, share in top.items())
        findings += [f"Largest shares of the distance: {listed}. {shares.attrs['note']}", _gap_finding(source)]
    sample = sample_rows(len(source), _SAMPLED_ROWS)
    findings += _distance_findings(lenient(source).take(sample).condensed(), len(sample) < len(source))
    findings += heavy_ties(lenient(source))
    axioms = check(source, values)
    size = counted(len(source), "row") + (f" by {counted(len(table), 'column')}" if len(table) else "")
    findings = [f"{size}, under {source.measure.name}.", *findings, *map(repr, axioms), axioms.note]
    return Inspection(table, axioms, findings)


def _columns(types: dict[str, str], rows: pd.DataFrame) -> pd.DataFrame:
    """Describe each measured column in its original units. Bits and sparse rows have no such columns in the table."""
    table = pd.DataFrame({"type": list(types.values())}, pd.Index(list(types), name="column"))
    if types and set(types) <= set(rows.columns):
        given: Any = rows[list(types)]
        numbers = given.select_dtypes("number")
        table = table.assign(gaps=given.isna().sum(), distinct=given.nunique(), min=numbers.min(), max=numbers.max())
    return table


def _gap_finding(source: Source) -> str:
    lacking = source.lacking()
    if not lacking.any():
        return "No row has a gap."
    text = f"Gaps: {lacking.mean():.1%} of the values, in {np.count_nonzero(lacking):,} of the {len(source):,} rows."
    if len(worst := np.flatnonzero(lacking > MAX_MISSING_FOR_CENTRE)):
        rows = named("row", worst[np.argsort(-lacking[worst], kind="stable")], source.labels)
        text += f" Over a quarter of the columns are missing in {rows}; such a row looks close to everything."
    return text


def _distance_findings(distances: Floats, sampled: bool) -> list[str]:
    """Describe the range of the distances, their ties, and the undefined pairs."""
    known = np.sort(distances[~np.isnan(distances)])
    pairs, findings = f"{'a sample of' if sampled else 'all'} {counted(len(distances), 'pair')}", []
    if len(known):
        # Values that differ only by rounding are ties too.
        distinct = 1 + int((np.diff(known) > 8 * np.finfo(known.dtype).eps * known[1:]).sum())
        findings += [
            f"Distances over {pairs}: least {known[0]:.4g}, median {np.median(known):.4g}, greatest {known[-1]:.4g}.",
            f"Ties: the distances take {counted(distinct, 'distinct value')}, and {int((known == 0).sum()):,} are 0.",
        ]
    if undefined := len(distances) - len(known):
        findings.append(
            f"Undefined distances: {undefined:,} of {pairs}. To cluster, remove their rows or give them a distance, "
            f"as with {option('undefined', 1)}."
        )
    return findings
