"""What distal raises and warns, and the wording that its messages share."""

import os
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module
from typing import Any


class DistalError(ValueError):
    """Bad input. The message names the place, the cause and the fix."""

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the message and the fields as they are, whatever a subclass's constructor takes."""
        return _restored, (type(self), self.args), vars(self)


def _restored(kind: type[DistalError], args: tuple[Any, ...]) -> DistalError:
    return kind.__new__(kind, *args)


class DistalWarning(UserWarning):
    """A result that is right, but probably not what was meant."""


class Forecast(DistalWarning):
    """How long some work is about to take. The command shows it at once."""


class Caution(str):
    """A note that is also a warning. Cautions come first, wherever notes are listed."""

    __slots__ = ()


def as_keyword(name: str, value: object) -> str:
    """Spell an option as a Python keyword."""
    return name if value is ... else f"{name}={value!r}"


#: How messages spell an option. The command line sets its own spelling.
spelling: ContextVar[Callable[[str, object], str]] = ContextVar("spelling", default=as_keyword)


@contextmanager
def spelled_as(spell: Callable[[str, object], str]) -> Iterator[None]:
    """Spell options another way within a block."""
    token = spelling.set(spell)
    try:
        yield
    finally:
        spelling.reset(token)


def option(name: str, value: object = ...) -> str:
    """Spell an option as the user would type it: as a keyword in Python, as a flag on the command line.

    >>> option("scale", "zscore")
    "scale='zscore'"
    """
    return spelling.get()(name, value)


class Picked:
    """Some of the labels, looked up only if a message needs them. None stands for the positions."""

    def __init__(self, labels: Any, positions: Any) -> None:
        self._labels, self._positions = labels, positions

    def __len__(self) -> int:
        return len(self._positions)

    def __getitem__(self, position: int) -> Any:
        place = int(self._positions[position])
        return place if self._labels is None else self._labels[place]


def named(noun: str, positions: Iterable[Any], labels: Any = None, most: int = 3) -> str:
    """Name rows or columns by their labels, or by position where they have none.

    >>> named("row", [0, 2], ["a", "b", "c"])
    "rows 'a' and 'c'"
    >>> named("column", range(5))
    'columns 0, 1, 2 and 2 more'
    """
    places = list(positions)
    shown = [place if labels is None else labels[place] for place in places[:most]]
    words = [repr(str(label)) if isinstance(label, str) else str(label) for label in shown]
    words = [
        str(place) if word in ("nan", "None", "<NA>", "NaT") else word
        for place, word in zip(places, words, strict=False)
    ]
    if len(places) > most:
        words.append(f"{len(places) - most:,} more")
    return f"{noun} {words[0]}" if len(words) == 1 else f"{noun}s {', '.join(words[:-1])} and {words[-1]}"


def unknown(noun: str, name: object, choices: Iterable[object]) -> DistalError:
    """Return the error for a name that is not among the choices, with the nearest one that is.

    >>> print(unknown("method", "avrage", ["average", "ward"]))
    unknown method 'avrage'. Did you mean 'average'?
    """
    from difflib import get_close_matches

    known = {str(choice).lower(): str(choice) for choice in choices}
    if close := get_close_matches(str(name).lower(), known, n=1):
        return DistalError(f"unknown {noun} {name!r}. Did you mean {known[close[0]]!r}?")
    listed = ", ".join(map(repr, list(known.values())[:60])) + (", ..." if len(known) > 60 else "")
    return DistalError(f"unknown {noun} {name!r}. Choose from {listed}.")


def install_hint(what: str, extra: str) -> str:
    """Say which extra something needs, and how to get it."""
    return f'{what} needs the extra distal[{extra}]. Install it from a clone of distal with: pip install ".[{extra}]"'


def require_extra(module: str, what: str, extra: str) -> Any:
    """Import a module that an extra brings, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise DistalError(install_hint(what, extra)) from error


def warn(message: str, category: type[DistalWarning] = DistalWarning) -> None:
    """Warn at the user's own line, however deep in distal the cause was found."""
    package, frame, level = os.path.dirname(__file__) + os.sep, sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


#: False while `compare` tries its choices, since it reports on them itself.
warns_of_cautions = ContextVar("warns_of_cautions", default=True)


def caution(message: str) -> Caution:
    """Warn, and return the message to be kept among the notes."""
    if warns_of_cautions.get():
        warn(message)
    return Caution(message)


def cautions_first(notes: Iterable[str]) -> list[str]:
    """Return the cautions and then the other notes, each in their order."""
    return sorted(notes, key=lambda note: not isinstance(note, Caution))
