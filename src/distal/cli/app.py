"""The entry point: it runs a command, and turns what goes wrong into one message and a status."""

import gc
import os
import shlex
import signal
import sys
import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from contextvars import copy_context

from distal.cli import commands, messages
from distal.cli.flags import as_flag
from distal.cli.option_groups import resources
from distal.cli.parsing import parsed
from distal.errors import DistalError, DistalWarning, spelling


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command line, or else this process's own, and exit with its status."""
    if arguments is not None:
        sys.exit(copy_context().run(_run, list(arguments)))
    # Unwinding, rather than dying on the spot, removes a half-written draft.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    # A small job is mostly imports. Searching them for garbage, as they load and at exit, takes a fifth of its time.
    gc.set_threshold(200_000)
    status = _run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)


def _run(arguments: list[str]) -> int:
    spelling.set(as_flag)
    commands.invocation.set(shlex.join(["distal", *arguments]))
    messages.pending.clear()
    try:
        with warnings.catch_warnings(), ExitStack() as stack:
            resources.set(stack)
            warnings.simplefilter("always", DistalWarning)
            warnings.filterwarnings("ignore", "DataFrame is highly fragmented")  # pandas, on adding to a wide table.
            warnings.showwarning = lambda message, *where, **more: messages.warned(message)
            parsed(commands.ALL, arguments)()
    except BrokenPipeError:
        # The reader has what it wanted. Python would complain once more, on flushing at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (DistalError, OSError) as error:
        messages.say(f"error: {error}")
        return 2
    except MemoryError:
        messages.say("error: out of memory. Use fewer rows, --dtype float32, or a method that needs no matrix.")
        return 2
    except KeyboardInterrupt:
        return 130
    return 0
