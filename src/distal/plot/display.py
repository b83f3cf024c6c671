"""How a space and a clustering show in a terminal and in a notebook. Neither loads matplotlib."""

from html import escape
from typing import TYPE_CHECKING, cast

import pandas as pd

from distal.diagnose.wording import aligned, counted, marked_up, printable
from distal.plot.summary import measured, overview, size

if TYPE_CHECKING:
    from distal.clustering import Clustering
    from distal.space import Space

#: The most clusters or columns that are listed.
_MOST = 10


def text(result: "Space | Clustering") -> str:
    """Return a few lines of plain text."""
    heading, table = _parts(result)
    notes = [f"- {printable(note)}" for note in result.notes]
    return "\n".join([heading, *([aligned(table)] if len(table) else []), *notes])


def html(result: "Space | Clustering") -> str:
    """Return a fragment of HTML."""
    heading, table = _parts(result)
    return f"<p><strong>{escape(heading)}</strong></p>{marked_up(table, result.notes)}"


def _parts(result: "Space | Clustering") -> tuple[str, pd.DataFrame]:
    return _of_clustering(cast("Clustering", result)) if hasattr(result, "space") else _of_space(result)


def _of_space(space: "Space") -> tuple[str, pd.DataFrame]:
    names = space.columns[:_MOST]
    table = pd.DataFrame({"type": [space.types.get(name) for name in names]}, pd.Index(names, name="column"))
    first = f"; the first {_MOST} columns" if len(space.columns) > _MOST else ""
    return f"Space of {size(space)}, under {measured(space)}{first}", table


def _of_clustering(clustering: "Clustering") -> tuple[str, pd.DataFrame]:
    space, k = clustering.space, clustering.k
    heading = f"{counted(k, 'cluster')} of {size(space)}, by {clustering.method}, under {measured(space)}"
    return heading + (f"; the {_MOST} largest" if k > _MOST else ""), overview(clustering, _MOST)
