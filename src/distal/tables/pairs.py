"""A list of pairs, each (a, b, distance), as a matrix."""

from operator import length_hint
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from distal.errors import DistalError, named, option
from distal.tables.cells import is_text, text_of
from distal.tables.table import Table

#: The columns of the table that `within` and `nearest` give.
_NEIGHBOUR_COLUMNS = ["row", "neighbour", "distance"]
_NOT_PAIRS = "If these are observations and not pairs, give them to fit instead."
#: The most pairs that a list may leave out for `undefined` to fill: 8 GB of them.
_MAX_FILLED_PAIRS = 1_000_000_000


def pairs_in(data: Any) -> pd.DataFrame | None:
    """Return the three columns of a frame or of a sequence of rows, if it lists pairs and is not a small matrix."""
    if not isinstance(data, pd.DataFrame):
        if (odd := next((at for at, row in enumerate(data) if length_hint(row) != 3), None)) is not None:
            raise DistalError(f"item {odd} of the list is {data[odd]!r:.60}. Give each as (a, b, distance).")
        data = pd.DataFrame(data if isinstance(data, np.ndarray) else list(data)).infer_objects()
    frame: pd.DataFrame = data[_NEIGHBOUR_COLUMNS] if set(_NEIGHBOUR_COLUMNS) <= set(data.columns) else data
    if frame.shape[1] != 3 or list(frame.columns) == _NEIGHBOUR_COLUMNS:
        return frame if frame.shape[1] == 3 else None
    first, second = frame.iloc[:, 0], frame.iloc[:, 1]
    if is_text(first.dtype) and pd.to_numeric(second.astype(object), errors="coerce").isna().sum() > len(frame) / 2:
        return frame if second.notna().sum() > len(frame) / 2 else None
    a, b, labels = _numbered(frame)
    if len(frame) > 3:  # The labels of pairs repeat, whereas measurements seldom do.
        return frame if len(labels) <= len(frame) + 1 or is_text(first.dtype) else None
    # Up to three rows are taken for a matrix, unless they list each pair of their labels once.
    distinct = {frozenset(pair) for pair in np.c_[a, b][(a != b) & (a >= 0) & (b >= 0)].tolist()}
    return frame if len(distinct) == len(frame) == len(labels) * (len(labels) - 1) // 2 else None


def _numbered(pairs: pd.DataFrame) -> tuple[NDArray[np.intp], NDArray[np.intp], "pd.Index[Any]"]:
    """Return the position of each pair's two labels, and the labels in the order in which they first appear."""
    sides = [pairs.iloc[:, side].astype(object) for side in (0, 1)]
    if is_text(pairs.dtypes.iloc[0]) != is_text(pairs.dtypes.iloc[1]):  # Only one side has labels that are no numbers.
        sides = [side.map(text_of, na_action="ignore") for side in sides]
    codes, labels = pd.factorize(np.column_stack(sides).ravel())
    return codes[::2], codes[1::2], pd.Index(labels.tolist(), tupleize_cols=False)


def from_pairs(pairs: pd.DataFrame, similarity: bool, gaps_allowed: bool) -> Table:
    """Return the condensed matrix of a list in which each pair stands once, or once each way with equal values.

    A label may be paired with itself. With `gaps_allowed`, a pair that is not listed is NaN.
    """
    a, b, labels = _numbered(pairs)
    n, given, own = len(labels), pairs.iloc[:, 2], float(similarity)
    numbers = pd.to_numeric(given.astype(object) if is_text(given.dtype) else given, errors="coerce")
    values = numbers.to_numpy(np.float64, na_value=np.nan)

    def refuse(bad: NDArray[np.bool_], cause: str) -> None:
        if bad.any():
            at, more = int(bad.argmax()), int(bad.sum()) - 1
            pair = named("row", [a[at], b[at]], labels) + (f" (and {more:,} more)" if more else "")
            raise DistalError(f"the pair of {pair} {cause.format(value=given.iloc[at])}")

    if (unlabelled := (a < 0) | (b < 0)).any():
        raise DistalError(f"pair {unlabelled.argmax() + 1:,} of the list lacks a label. Give each pair both.")
    refuse(np.isnan(values) & given.notna().to_numpy(), "has the value {value!r}, which is not a number. Mend it.")
    refuse(pd.Index(a * n + b).duplicated(), f"is listed twice. List it once. {_NOT_PAIRS}")
    other = f"If the values are {'distances' if own else 'similarities'}, say {option('similarity', not own)}."
    refuse((a == b) & (np.abs(values - own) > 1e-7), f"has the value {{value}}, and must have {own:g}. {other}")
    low, high = np.minimum(a, b), np.maximum(a, b)
    places, apart, count = low * n - low * (low + 1) // 2 + high - low - 1, a != b, n * (n - 1) // 2
    listed, first, again = np.unique(places[apart], return_index=True, return_inverse=True)
    earlier = values.copy()
    earlier[apart] = values[apart][first][again]
    if (differs := ~np.isclose(values, earlier, 1e-7, 0, equal_nan=True)).any():
        refuse(differs, f"has {earlier[differs.argmax()]:.10g} one way and {{value}} the other. Give it one value.")
    if len(listed) < count and not (gaps_allowed and count <= _MAX_FILLED_PAIRS):
        lacking = int(np.append(listed != np.arange(len(listed)), True).argmax())
        starts = np.cumsum(np.arange(n, 0, -1)) - np.arange(n, 0, -1) - np.arange(n)
        row = int(np.searchsorted(starts, lacking, "right")) - 1
        fill = f", or give the rest a distance with {option('undefined', 1)}" if count <= _MAX_FILLED_PAIRS else ""
        raise DistalError(
            f"the list lacks {count - len(listed):,} of the {count:,} pairs of its {n:,} labels, such as "
            f"{named('row', [row, row + 1 + lacking - starts[row]], labels)}. List them all{fill}. {_NOT_PAIRS}"
        )
    condensed = np.full(count, np.nan)
    condensed[listed] = values[apart][first]
    return Table(condensed, labels)
