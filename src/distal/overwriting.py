"""The guard that keeps every output, in Python and on the command line, off the files that were read."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from distal.errors import DistalError

Name = str | os.PathLike[str]


@dataclass(frozen=True)
class InputFile:
    """A file or folder that was read, as it was then. It is recognised after a rename or a change of directory."""

    #: With links followed. None for standard input.
    path: Path | None
    #: Device, inode, size and time of change. The last two tell it from a later file that is given the same inode.
    identity: tuple[int, ...]
    #: A saved model, which may be saved over, since the new one holds the same rows.
    is_model: bool = False
    #: Set for the fitted file of a loaded model, which records only the name. Any file of that name may be the one.
    name: str | None = None

    def is_harmed_by(self, target: Path) -> bool:
        """Tell whether replacing this existing file or folder would replace the input, a part of it, or its folder."""
        if self.path and self.path.exists() and (target.is_relative_to(self.path) or self.path.is_relative_to(target)):
            return True
        return target.name == self.name or _identity(target.stat()) == self.identity


def _identity(status: os.stat_result) -> tuple[int, ...]:
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


def _resolved(path: Name) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))


def labels_file(path: Path) -> Path:
    """Return the file that holds a .npy matrix's labels.

    >>> labels_file(Path("towns.npy")).name
    'towns.labels.json'
    """
    return path.with_suffix(".labels.json")


def _with_sidecar(path: Name) -> list[Path]:
    """Return the file and, for a .npy matrix, its labels, which may lie beside a link or beside what that leads to."""
    places = [Path(path), _resolved(path)] if Path(path).suffix.lower() == ".npy" else []
    return [_resolved(place) for place in (path, *map(labels_file, places))]


def input_files(paths: Iterable[Name | None], *, is_model: bool = False) -> set[InputFile]:
    """Identify those of the paths that exist. "-" is standard input, which may come from a file."""
    found = set()
    for path in filter(None, paths):
        if path == "-":
            with suppress(OSError, ValueError):
                found.add(InputFile(None, _identity(os.fstat(sys.stdin.fileno()))))
            continue
        for place in _with_sidecar(path):
            with suppress(OSError):
                found.add(InputFile(place, _identity(place.stat()), is_model))
    return found


def refuse_inputs(inputs: Iterable[InputFile], *outputs: Name) -> None:
    """Raise if writing any of the outputs would replace one of the inputs."""
    inputs = list(inputs)
    for output in outputs:
        for sidecar, target in enumerate(_with_sidecar(output)):
            if os.path.exists(target) and any(file.is_harmed_by(target) for file in inputs):
                name = repr(os.fspath(output))
                subject = f"{target.name!r}, where the labels of {name} would go," if sidecar else name
                raise DistalError(f"{subject} is an input, and distal never writes over one. Choose another name.")
