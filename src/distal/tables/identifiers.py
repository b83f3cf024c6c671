"""Columns that tell rows apart without describing them: free text, codes and row numbers. By default they are kept."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from distal.tables import tokens

if TYPE_CHECKING:
    import pandas as pd

#: In fewer rows than this, a measurement or a category may look like any of these by chance.
MIN_ROWS = 20
#: In fewer columns than this, one that counts the rows is as likely to be the time of a series.
MIN_COLUMNS = 3
#: More levels than the first are too many to be a scale's worded answers or its numbered bands. More than the second
#: are too many for any category: hardly a pair of rows would share one.
_MANY_LEVELS, _MAX_LEVELS = 20, 1000
#: Last words of the names of postcodes and telephone numbers; of other codes; and of serial numbers.
_ADDRESSES = frozenset({"zip", "zipcode", "postcode", "postalcode", "postal", "plz", "phone", "telephone", "tel"})
_CODES = frozenset({"id", "code", "sku"})
_SERIALS = frozenset({"no", "nr", "num", "number", "key"})


def _is_address(words: list[str]) -> bool:
    return bool(words) and (words[-1] in _ADDRESSES or (words[0] in _ADDRESSES and words[-1] in _CODES | _SERIALS))


def kind_of_text(name: str, counts: "pd.Series[int]") -> str | None:
    """Say what a column of words holds if that is no category, given how often each of its values occurs."""
    levels, present = len(counts), int(counts.sum())
    if levels < 3:
        return None
    if _is_address(tokens.name_words(name)):
        return "codes"
    texts = list(map(str, counts.index[:200]))
    words = np.mean([len(text.split()) for text in texts])
    if (words >= 3 and tokens.nearly_unique(levels, present)) or (words >= 5 and levels > _MANY_LEVELS):
        return "free text"
    if levels > _MANY_LEVELS and np.mean([any(map(str.isdigit, text)) for text in texts]) >= 0.9:
        return "codes"
    return "too many levels" if levels > min(max(_MANY_LEVELS / 2, present / 2), _MAX_LEVELS) else None


def is_named_as_code(name: str) -> bool:
    """Tell whether whole numbers under this name are codes and not amounts.

    >>> [is_named_as_code(name) for name in ("ZIP", "store_id", "Postal Code", "lines of code", "acid")]
    [True, True, True, False, False]
    """
    words = tokens.name_words(name)
    return _is_address(words) or (bool(words) and words[-1] in _CODES and "of" not in words)


def is_named_as_serial(name: str) -> bool:
    """Tell whether a first column of distinct whole numbers under this name identifies the rows.

    >>> [is_named_as_serial(name) for name in ("gene", "Account No", "population")]
    [True, True, False]
    """
    return tokens.names_rows(name) or not _SERIALS.isdisjoint(tokens.name_words(name)[-1:])


def are_whole(values: NDArray[Any]) -> bool:
    """Tell whether every present value is a whole number."""
    present = values[values == values]
    return bool((present == np.rint(present)).all())


def counts_rows(values: NDArray[Any], positions: NDArray[Any]) -> bool:
    """Tell whether a column holds whole numbers that rise just as the `positions` of the rows do."""
    start = float(values[0]) - positions[0]
    return bool(np.isfinite(start) and start % 1 == 0 and np.array_equal(values, start + positions))


def has_row_numbers(matrix: Any) -> bool:
    """Tell whether a matrix is an array with a column that counts its rows."""
    if not isinstance(matrix, np.ndarray) or len(matrix) < MIN_ROWS or matrix.shape[1] < MIN_COLUMNS:
        return False
    suspects = np.flatnonzero(matrix[-1] == matrix[0].astype(np.float64) + (len(matrix) - 1))
    return any(counts_rows(matrix[:, at], np.arange(len(matrix))) for at in suspects)
