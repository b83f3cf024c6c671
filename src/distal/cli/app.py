"""The entry point: it hands the commands to Typer, and turns what goes wrong into one message and a status."""

import inspect
import os
import shlex
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import is_dataclass
from typing import Annotated, Any

import typer

import distal
from distal.cli import commands
from distal.cli.flags import as_flag
from distal.errors import DistalError, DistalWarning, spelling

_HELP = """Distances, neighbours and clusters for the rows of a table.

\b
Examples:
  distal cluster usarrests.csv --report report.html
  distal cluster penguins.xlsx --keep species -k 3 -o clusters.xlsx
  distal nearest penguins.csv -k 3
  distal cluster --help
"""


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line, and exit with its status."""
    arguments = sys.argv[1:] if arguments is None else list(arguments)
    app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode="rich")
    app.callback(help=_HELP, context_settings={"help_option_names": ["-h", "--help"]})(_root)
    # Typer spends a few milliseconds on each command, so it gets only the one that is to run, if that is known.
    for command in [command for command in commands.ALL if arguments[:1] == [command.__name__]] or commands.ALL:
        app.command(command.__name__)(_flattened(command))
    commands.invocation.set(shlex.join(["distal", *arguments]))
    app(arguments, prog_name="distal")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"distal {distal.__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    pass


def _flattened(command: Callable[..., None]) -> Callable[..., None]:
    """Return a command as Typer must see it: with the options of each group among its own parameters."""

    def run(**values: Any) -> None:
        with _as_command():
            _called(command, values)

    parameters = list(_leaves(command))
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    run.__doc__ = command.__doc__
    return run


def _leaves(function: Any) -> Iterator[inspect.Parameter]:
    for parameter in inspect.signature(function).parameters.values():
        if is_dataclass(parameter.annotation):
            yield from _leaves(parameter.annotation)
        else:
            yield parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)


def _called(function: Any, values: dict[str, Any]) -> Any:
    parameters = inspect.signature(function).parameters.values()
    return function(
        **{p.name: _called(p.annotation, values) if is_dataclass(p.annotation) else values[p.name] for p in parameters}
    )


@contextmanager
def _as_command() -> Iterator[None]:
    """Spell options as flags, gather warnings, and end as a command should."""
    from distal.cli import terminal

    spelled = spelling.set(as_flag)
    if threading.current_thread() is threading.main_thread():
        # Unwinding, rather than dying on the spot, removes a half-written draft.
        signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", DistalWarning)
            warnings.showwarning = lambda message, *where, **more: terminal.pending.append(str(message))
            yield
    except BrokenPipeError:
        # The reader has what it wanted. Python would complain once more, on flushing at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (DistalError, OSError) as error:
        terminal.say(f"error: {error}")
        sys.exit(2)
    except MemoryError:
        terminal.say("error: out of memory. Use fewer rows, --dtype float32, or a method that needs no matrix.")
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        terminal.pending.clear()
        spelling.reset(spelled)
