"""Figures, and how results show in a notebook or a terminal. matplotlib loads on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from distal.plot.balls import gallery, unit_ball

__all__ = ["gallery", "unit_ball"]


def __getattr__(name: str) -> Any:
    if name in __all__:
        return getattr(import_module("distal.plot.balls"), name)
    raise AttributeError(f"module 'distal.plot' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
