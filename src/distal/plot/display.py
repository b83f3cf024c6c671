"""How a space and a clustering show in a terminal and in a notebook. Neither loads matplotlib."""

from html import escape

import pandas as pd

from distal.analysis.wording import aligned, counted, marked_up, printable
from distal.clustered import ClusteredTable
from distal.errors import Caution
from distal.measured import MeasuredTable
from distal.plot.summary import measured, overview, size

#: The most clusters or columns that are listed.
_MAX_LISTED = 10


def text(result: MeasuredTable | ClusteredTable) -> str:
    """Return a few lines of plain text."""
    heading, table = heading_and_table(result)
    notes = [f"- {printable(note)}" for note in _listed_notes(result)]
    return "\n".join([*map(printable, _verdict(result)), heading, *([aligned(table)] if len(table) else []), *notes])


def html(result: MeasuredTable | ClusteredTable) -> str:
    """Return a fragment of HTML."""
    heading, table = heading_and_table(result)
    lead = "".join(f"<p><strong>{escape(printable(line))}</strong></p>" for line in (*_verdict(result), heading))
    return f'<div class="tex2jax_ignore mathjax_ignore">{lead}{marked_up(table, _listed_notes(result))}</div>'


def _verdict(result: MeasuredTable | ClusteredTable) -> list[str]:
    return [result.verdict_reason] if isinstance(result, ClusteredTable) else []


def _listed_notes(result: MeasuredTable | ClusteredTable) -> list[str]:
    """Return the notes, less the verdict that leads the display, with the cautions marked."""
    notes = (note for note in result.notes if note not in _verdict(result))
    return [f"Warning: {note}" if isinstance(note, Caution) else note for note in notes]


def heading_and_table(result: MeasuredTable | ClusteredTable) -> tuple[str, pd.DataFrame]:
    """Return a line that describes the result, and a table of its first columns or its largest clusters."""
    if isinstance(result, MeasuredTable):
        names = result.columns[:_MAX_LISTED]
        table = pd.DataFrame({"type": [result.types.get(name) for name in names]}, pd.Index(names, name="column"))
        first = f"; the first {_MAX_LISTED} columns" if len(result.columns) > _MAX_LISTED else ""
        return f"Space of {size(result)}, under {measured(result)}{first}", table
    space, k = result.space, result.k
    heading = f"{counted(k, 'cluster')} of {size(space)}, by {result.method}, under {measured(space)}"
    return heading + (f"; the {_MAX_LISTED} largest" if k > _MAX_LISTED else ""), overview(result, _MAX_LISTED)
