"""The command and the Python that repeat a clustering, spelled so that they run as they are shown."""

import os
import shlex
from collections.abc import Mapping
from typing import Any

import numpy as np

from distal.clustered import ClusteredTable
from distal.formulas.catalogue import resolve
from distal.formulas.measure import Measure
from distal.formulas.phylogeny import tree_file
from distal.measured import MeasuredTable

#: The flags that fix the number of clusters, each of which takes one value.
_COUNT_FLAGS = ("-k", "--k", "--cutoff")
#: Weights for more rows than this are not spelled out.
_MAX_WEIGHTS = 1000


def own_choices(clustering: ClusteredTable) -> dict[str, Any]:
    """Return the options for these very clusters: of several k that were tried, the one that won."""
    choices = clustering.choices
    return choices | {"k": clustering.k} if "k" in choices else choices


def command_for(command: str, clustering: ClusteredTable) -> str | None:
    """Change a `distal cluster` command to give these clusters. Return None for any other text."""
    try:
        words = shlex.split(command)
    except ValueError:
        return None
    if words[:2] != ["distal", "cluster"]:
        return None
    end = words.index("--") if "--" in words else len(words)
    kept, rest = [], iter(words[:end])
    for word in rest:
        if word in _COUNT_FLAGS:
            next(rest, None)
        elif word.partition("=")[0] not in _COUNT_FLAGS and not word.startswith("-k"):
            kept.append(word)
    given, choices = {word.partition("=")[0] for word in kept}, own_choices(clustering)
    # Where the method and the strays were left open, naming k alone would change their defaults.
    for name, flag in {"method": "--method", "strays": "--strays", "k": "-k", "cutoff": "--cutoff"}.items():
        if name in choices and flag not in given:
            kept += [flag, str(choices[name])]
    return shlex.join(kept + words[end:])


def python_for(clustering: ClusteredTable) -> str:
    """Return a script. What it cannot spell, such as a table that was in memory, is a variable that a comment names."""
    space, needed = clustering.space, list[str]()
    start, data = ("precomputed", "matrix") if space.values is None else ("fit", "data")
    if space.file_name in ("", "-"):
        needed.append(data)
    else:
        data = repr(space.file_name)

    def arguments(choices: Mapping[str, Any]) -> list[str]:
        spelled = {name: _option(space, name, value) for name, value in choices.items()}
        needed.extend(name for name, source in spelled.items() if source is None)
        return [f"{name}={source or name}" for name, source in spelled.items()]

    calls = [
        _call(f"space = distal.{start}", [data, *arguments(_fit_choices(space))]),
        _call("clustering = space.cluster", arguments(own_choices(clustering))),
    ]
    comment = [f"# First set {' and '.join(needed)} to what you gave before."] if needed else []
    return "\n".join(["import distal", "", *comment, *calls])


def _fit_choices(space: MeasuredTable) -> dict[str, Any]:
    """Metadata that was in memory changes no distance, so it is left out, and the types of its columns with it."""
    choices = space.shareable_choices
    if "metadata" in space.choices and "metadata" not in choices and (types := choices.pop("types", None)):
        measured = {name: kind for name, kind in types.items() if name not in space.kept}
        choices |= {"types": measured} if measured else {}
    return choices


def _call(head: str, arguments: list[str]) -> str:
    line = f"{head}({', '.join(arguments)})"
    return line if len(line) <= 100 else "\n".join([f"{head}(", *(f"    {each}," for each in arguments), ")"])


def _option(space: MeasuredTable, name: str, value: Any) -> str | None:
    if name == "tree" and (path := tree_file(value)):
        return repr(os.path.basename(path))
    if name == "sample_weight":
        columns = (space.interpreted_table[kept] for kept in space.kept)
        spelled = repr(list(value)) if len(value) <= _MAX_WEIGHTS else None
        return next((repr(column.name) for column in columns if column.tolist() == list(value)), spelled)
    if isinstance(value, Measure):
        return repr(value.name) if _is_catalogued(value) else None
    try:
        return _literal(value)
    except TypeError:
        return None


def _is_catalogued(measure: Measure) -> bool:
    try:
        return resolve(measure.name) is measure
    except ValueError:
        return False


def _literal(value: Any) -> str:
    """Return a value as Python source, or raise TypeError. A path loses its folder, which can name a person."""
    if isinstance(value, np.ndarray | np.generic):
        return _literal(value.tolist())
    if isinstance(value, os.PathLike):
        return repr(os.path.basename(value))
    if isinstance(value, np.dtype) or (isinstance(value, type) and issubclass(value, float | np.floating)):
        return repr(np.dtype(value).name)
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_literal(key)}: {_literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple | set | frozenset):
        return "[" + ", ".join(map(_literal, value)) + "]"
    if isinstance(value, float) and not np.isfinite(value):
        return f"float('{value}')"
    if value is None or isinstance(value, str | int | float | range):
        return repr(value)
    raise TypeError(value)
