"""A column that is not measured, read as the type that the user gave it."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from distal.errors import DistalError, option, unknown
from distal.tables.cells import is_text
from distal.tables.conversion import interpreted
from distal.tables.schema import level_name

_TYPES = ("numeric", "nominal", "ordinal", "binary", "asymmetric", "text")


def check_type(type: Any) -> Any:
    """Return a type's name or a list of levels. Refuse anything else."""
    if not pd.api.types.is_list_like(type) and type not in _TYPES:
        raise unknown("type", type, _TYPES)
    return type if isinstance(type, str) else list(type)


def as_type(cells: "pd.Series[Any]", type: str | Sequence[Any]) -> "pd.Series[Any]":
    """Return a column as floats if it is "numeric", and else as categories, in their order if they are listed.

    >>> as_type(pd.Series([2, 1]), "numeric").tolist(), as_type(pd.Series([2, 1]), "nominal").dtype.name
    ([2.0, 1.0], 'category')
    """
    if isinstance(type, str) and type == "numeric":
        numbers = interpreted(cells.astype(object) if cells.dtype == "category" else cells).infer_objects()
        if is_text(numbers.dtype):
            raise DistalError(f"column {cells.name!r} holds text, so {option('types')} cannot make it numeric.")
        return numbers.astype(float) if numbers.dtype.kind in "iub" else numbers
    present = cells.where(interpreted(cells).notna())
    if isinstance(type, str):
        return present.astype("category")
    names, levels = present.map(level_name, na_action="ignore"), list(dict.fromkeys(map(level_name, type)))
    if len(others := names.dropna()[~names.dropna().isin(levels)]):
        raise DistalError(
            f"column {cells.name!r} has {others.iloc[0]!r}, which {option('types')} lacks. Add that level."
        )
    return names.astype(pd.CategoricalDtype(levels, ordered=True))
