"""Errors, warnings and notes. Control characters are spelled out, so a label cannot send escape codes."""

import errno
import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TextIO

from distal.errors import Forecast

#: Warnings wait here for the result, so that a run that fails shows its error alone.
pending: list[str] = []


@contextmanager
def piping() -> Iterator[None]:
    """Raise `BrokenPipeError` for a write to a closed pipe on Windows too, which calls that an invalid argument."""
    try:
        yield
    except OSError as error:
        if sys.platform == "win32" and error.errno == errno.EINVAL:
            raise BrokenPipeError from error
        raise


def say(text: str, stream: TextIO | None = None) -> None:
    """Write one message to standard error, wrapped at spaces if that is a terminal."""
    from distal.analysis.wording import printable

    stream, text = stream or sys.stderr, printable(text)
    if stream.isatty():
        width = shutil.get_terminal_size().columns
        text = textwrap.fill(text, width, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
    show([text], stream)


def show(lines: Iterable[str], stream: TextIO) -> None:
    """Write lines that are printable already, in whatever the stream can encode."""
    encoding = stream.encoding or "utf-8"
    with piping():
        stream.write("".join(f"{line}\n" for line in lines).encode(encoding, "backslashreplace").decode(encoding))
        stream.flush()


def warned(warning: Warning | str) -> None:
    """Hold a warning for the result, unless it says how long that is going to take."""
    if isinstance(warning, Forecast):
        say(f"warning: {warning}")
    else:
        pending.append(str(warning))


def lead_with(verdict: str, summary: Iterable[str]) -> None:
    """Show a verdict, as the warning that it may also be, and under it lines that are printable already."""
    say(f"warning: {verdict}" if verdict in pending else verdict)
    pending[:] = [warning for warning in pending if warning != verdict]
    show(summary, sys.stderr)


def tell(notes: Iterable[str], quiet: bool) -> None:
    """Show the warnings, and then the notes, each once."""
    warned = dict.fromkeys(pending)
    pending.clear()
    for warning in warned:
        say(f"warning: {warning}")
    for note in () if quiet else dict.fromkeys(notes):
        if note not in warned:
            say(f"note: {note}")
