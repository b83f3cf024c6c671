"""Arrays for running a kernel as plain Python. They refuse the indices that compiled code would follow blindly."""

from typing import Any

import numpy as np


class StrictArray(np.ndarray[Any, Any]):
    """A view that takes no negative index and no slice past its end. Its elements are Python's own numbers."""

    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(self._checked(index))
        return found.item() if isinstance(found, np.generic) else found

    def __setitem__(self, index: Any, value: Any) -> None:
        super().__setitem__(self._checked(index), value)

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    __str__ = __repr__

    def _checked(self, index: Any) -> Any:
        for part, length in zip(index if isinstance(index, tuple) else (index,), self.shape, strict=False):
            if isinstance(part, slice):
                inside = 0 <= (part.start or 0) <= (length if part.stop is None else part.stop) <= length
            else:
                inside = 0 <= part < length if isinstance(part, int) else ((part >= 0) & (part < length)).all()
            if not inside:
                raise IndexError(f"index {part} is outside an axis of length {length}")
        return index


def strict(value: Any) -> Any:
    """Return a kernel's argument with strict views in place of its arrays, and Python's numbers for NumPy's."""
    if isinstance(value, np.ndarray):
        return value.view(StrictArray)
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make(map(strict, value))
    return value.item() if isinstance(value, np.generic) else value
