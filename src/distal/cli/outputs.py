"""From a command's result to its files and standard output."""

import os
import sys
from collections.abc import Iterable
from io import BytesIO
from typing import Any

import pandas as pd

from distal.analysis.wording import counted, printable
from distal.cli import messages
from distal.cli.option_groups import Output
from distal.cli.preview import preview
from distal.engine.options import Options
from distal.engine.sweep import progress
from distal.errors import DistalError
from distal.files.atomic import check_closed, check_writable
from distal.files.matrix.stores import checked_target
from distal.files.write.writing import format_of, write_array, write_delimited, write_table
from distal.overwriting import input_files, refuse_inputs

Name = str | os.PathLike[str] | None


def destination(out: Output) -> str | None:
    """Return the file that the result goes to, or None for standard output."""
    return None if out.output == "-" else out.output


def check(
    inputs: Iterable[str | None],
    out: Output,
    tables: Iterable[Name] = (),
    others: Iterable[Name] = (),
    streamed: bool = False,
) -> None:
    """Before any work, refuse an output that cannot be written, is an input, or is named twice."""
    tables = [destination(out), *tables]
    for table in () if streamed else filter(None, tables):
        format_of(table)
    read = input_files(inputs)
    written = set()
    for path in (path for path in (*tables, *others) if path is not None):
        target = checked_target(path) if streamed else check_writable(path)
        refuse_inputs(read, path)
        check_closed(path)
        if target in written:
            raise DistalError(f"{os.fspath(path)!r} is named for two outputs. Give each its own name.")
        written.add(target)


def watched(out: Output) -> bool:
    """Tell whether standard error is a terminal and --quiet is off, so that a summary is welcome."""
    return sys.stderr.isatty() and not out.quiet


def emit(
    table: pd.DataFrame,
    out: Output,
    notes: Iterable[str] = (),
    *,
    options: Options | None = None,
    answer: int = 0,
    array: Any = None,
    rows: int = 20,
    findings: Iterable[str] = (),
    summary: tuple[str, list[str]] | None = None,
) -> None:
    """Write a result, and then its notes and the findings, which are part of the result.

    A terminal gets `rows` rows, always with the last `answer` columns. A .npy file gets `array`, if there is one.
    `summary` is a verdict and the lines under it, which come before the notes.
    """
    path, notes = destination(out), list(notes)
    if path is None and sys.stdout.isatty() and out.output is None:
        messages.show([*preview(table, rows, answer), *[""] * (bool(notes) and not out.quiet)], sys.stdout)
    elif path and array is not None and format_of(path) == ".npy":
        write_array(array, path)
    else:
        options = options or Options(progress=False if out.quiet else None)
        try:
            with progress(options, "writing", len(table)) as advance:
                if path:
                    write_table(table, path, advance)
                elif sys.stdout.isatty():
                    write_delimited(table, text := BytesIO())
                    messages.show(map(printable, text.getvalue().decode().split("\n")[:-1]), sys.stdout)
                else:
                    with messages.piping():
                        write_delimited(table, sys.stdout.buffer, ",", advance)
                        sys.stdout.buffer.flush()
        except BrokenPipeError:
            messages.tell((), quiet=True)  # What was read of the result still needs its warnings.
            raise
    if summary:
        messages.lead_with(*summary)
        notes = [note for note in notes if note != summary[0]]
    conclude(out, len(table), notes, findings)


def conclude(out: Output, n_rows: int, notes: Iterable[str], findings: Iterable[str] = ()) -> None:
    """Show the warnings, notes and findings of a result that has been written."""
    messages.tell(notes, out.quiet)
    for finding in findings:
        messages.say(finding)
    if destination(out) and watched(out):
        messages.say(f"Wrote {counted(n_rows, 'row')} to {destination(out)}.")
