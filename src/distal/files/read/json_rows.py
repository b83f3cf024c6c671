"""JSON as distal writes it, a list with an object for each row, to a grid of cells."""

from itertools import chain
from typing import Any

import orjson

from distal.engine.machine import require_memory
from distal.errors import DistalError
from distal.files.read.grid import Grid, stripped


def json_grid(data: bytes) -> Grid:
    """Return the keys as the first row, and each object's values under them. A key that one lacks is a gap."""
    instead = "Save the table as CSV or Parquet."
    require_memory(12 * len(data), "reading it", instead)
    try:
        objects = orjson.loads(data)
    except orjson.JSONDecodeError as error:
        raise DistalError(f"it is damaged JSON ({error}). Save it again.") from None
    if stray := next((number for number, row in enumerate(objects, 1) if not isinstance(row, dict)), None):
        raise DistalError(f"item {stray} of its list is not an object. Give one object for each row.")
    names = list(dict.fromkeys(chain.from_iterable(objects)))
    require_memory(64 * len(names) * len(objects), "reading it", instead)
    rows = [names, *([_cell(row.get(name)) for name in names] for row in objects)]
    # The keys count as row 1, as a header does in a spreadsheet.
    return Grid([stripped(row) for row in rows], range(1, len(rows) + 1), "row")


def _cell(value: Any) -> Any:
    """Spell what is neither a float nor text as a CSV file would. That keeps every digit of a long integer."""
    return value if value is None or isinstance(value, float | str) else orjson.dumps(value).decode()
