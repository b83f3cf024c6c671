"""From a command's signature to its argparse parser, and from the parsed values back to a call.

A parameter is annotated with a `Flag`, or has a group of options, which is a dataclass of such fields, as its type.
"""

import argparse
import inspect
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, is_dataclass
from difflib import get_close_matches
from pkgutil import resolve_name
from typing import Any, NoReturn, get_args, get_origin

from distal.errors import DistalError
from distal.version import __version__

Command = Callable[..., None]

_ABOUT = "Distances, neighbours and clusters for the rows of a table."
_EXAMPLES = """Examples:
  distal cluster usarrests.csv --report report.html
  distal cluster penguins.xlsx --keep species -k 3 -o clusters.xlsx
  distal nearest penguins.csv -k 3
  distal cluster --help"""
#: The values that name a file, by their metavar.
_FILES = ("FILE", "OTHER", "MODEL", "OUT", "R.html", "P.csv", "T.nwk", "FIGURE.pdf")


@dataclass(frozen=True)
class Flag:
    """How a parameter appears on the command line. Its type and default come from the signature."""

    help: str
    metavar: str | None = None
    #: Its spellings, if they are not just its name.
    names: tuple[str, ...] = ()
    heading: str = "options"
    positional: bool = False
    #: The collection of usual values, as "module:name". It is imported only for the shell's completion.
    suggestions: str | None = None


class _Parser(argparse.ArgumentParser):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        # Whatever starts as a negative number does is a value, such as that of --limits -3,3, and not a flag.
        self._negative_number_matcher = re.compile(r"-\.?\d")

    def error(self, message: str) -> NoReturn:
        raise DistalError(f"{message}. See `{self.prog} --help`.")


class _Once(argparse.Action):
    """Stores a flag's one value. argparse's own action lets a second value replace the first without a word."""

    def __call__(self, parser: Any, namespace: argparse.Namespace, values: Any, option_string: Any = None) -> None:
        typed = option_string if self.nargs == 0 else f"{option_string} {values}"
        value = not option_string.startswith("--no-") if self.nargs == 0 else values
        first, first_typed = vars(namespace).setdefault("_given", {}).setdefault(self.dest, (value, typed))
        if first != value and first_typed != typed:
            parser.error(f"{first_typed} and {typed} set the same option. Give one of them")
        setattr(namespace, self.dest, value)


class _OnceOrNegated(_Once, argparse.BooleanOptionalAction):
    """A switch that also has a --no- form."""


def _parser(name: str, about: str, examples: str, make: Callable[..., _Parser] = _Parser, **more: Any) -> _Parser:
    layout = argparse.RawDescriptionHelpFormatter
    return make(name, description=about, epilog=examples, formatter_class=layout, allow_abbrev=False, **more)


def _flags(function: Any) -> Iterator[tuple[inspect.Parameter, Any, Flag]]:
    for parameter in inspect.signature(function).parameters.values():
        if is_dataclass(parameter.annotation):
            yield from _flags(parameter.annotation)
        else:
            kind, flag = get_args(parameter.annotation)
            yield parameter, kind, flag


def _add(parser: _Parser, command: Command, completing: bool) -> None:
    groups: dict[str, Any] = {"options": parser}
    usage = []
    for parameter, hint, flag in _flags(command):
        kind = next(iter(get_args(hint)), hint)
        settings: dict[str, Any] = {"help": flag.help, "metavar": flag.metavar}
        if flag.positional:
            optional = parameter.default is None
            action = parser.add_argument(parameter.name, nargs="?" if optional else None, **settings)
            usage.append(f"[{flag.metavar}]" if optional else f"{flag.metavar}")
        else:
            if kind is bool:
                settings = {"help": flag.help, "action": "store_true" if hint is bool else _OnceOrNegated}
            else:
                settings |= {"action": "append"} if get_origin(kind) is list else {"action": _Once, "type": kind}
            group = groups.get(flag.heading) or groups.setdefault(flag.heading, parser.add_argument_group(flag.heading))
            names = flag.names or ["--" + parameter.name.replace("_", "-")]
            action = group.add_argument(*names, dest=parameter.name, default=parameter.default, **settings)
        if completing:
            _suggest(action, flag)
    parser.usage = " ".join(["%(prog)s", *usage, "[options]"])


def _suggest(action: Any, flag: Flag) -> None:
    from shtab import FILE

    if flag.suggestions:
        action.choices = list(resolve_name(flag.suggestions))
    elif flag.metavar in _FILES:
        action.complete = FILE


def build(commands: Sequence[Command], completing: bool = False) -> tuple[_Parser, dict[str, _Parser]]:
    """Return the parser of the program, and that of each command."""
    root, parsers = _parser("distal", _ABOUT, _EXAMPLES), {}
    root.add_argument("--version", action="version", version=f"distal {__version__}")
    choices = root.add_subparsers(title="commands", metavar="COMMAND", prog="distal")
    for command in commands:
        about, *examples = inspect.cleandoc(command.__doc__ or "").split("\n\n")
        parsers[command.__name__] = _parser(
            command.__name__, about, "\n\n".join(examples), choices.add_parser, help=about
        )
        _add(parsers[command.__name__], command, completing)
    return root, parsers


def parsed(commands: Sequence[Command], arguments: list[str]) -> Callable[[], None]:
    """Return the call that a command line asks for."""
    by_name = {command.__name__: command for command in commands}
    name, *rest = arguments or ["--help"]
    if name not in by_name:
        root = build(commands)[0]
        if not name.startswith("-"):
            root.error(f"there is no command {name!r}{_nearest(name, by_name) or f'. Try: distal cluster {name}'}")
        root.parse_args([name])
        root.error("name a command")
    parser = build([by_name[name]])[1][name]
    values, unknown = parser.parse_known_intermixed_args(rest)
    if unknown:
        known = (f"--{parameter.name.replace('_', '-')}" for parameter, _, _ in _flags(by_name[name]))
        parser.error(f"{name} does not take {unknown[0]!r}{_nearest(unknown[0], known)}")
    return lambda: _called(by_name[name], vars(values))


def _nearest(word: str, known: Any) -> str:
    return "".join(f"; the nearest is {close}" for close in get_close_matches(word, list(known), n=1, cutoff=0.7))


def _called(function: Any, values: dict[str, Any]) -> Any:
    parameters = inspect.signature(function).parameters.values()
    return function(
        **{p.name: _called(p.annotation, values) if is_dataclass(p.annotation) else values[p.name] for p in parameters}
    )
