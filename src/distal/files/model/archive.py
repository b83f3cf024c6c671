"""The container of a saved model: a ZIP file of one JSON document and the arrays that it refers to."""

import io
import json
import math
import os
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from distal.engine.machine import require_memory
from distal.errors import DistalError
from distal.files.atomic import replacing
from distal.version import __version__

FORMAT = "distal model"
#: Raised by any change that an older release would misread. Every later release opens every earlier version.
VERSION = 2
_DOCUMENT = "model.json"


def write_archive(path: str | os.PathLike[str], document: Mapping[str, Any]) -> None:
    """Write a document of JSON values and arrays, atomically. The same document gives the same bytes."""
    arrays: dict[str, Any] = {}
    plain = {"format": FORMAT, "version": VERSION, "written_by": __version__, **_plain(document, arrays)}
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), json.dumps(plain, allow_nan=False), zipfile.ZIP_DEFLATED)
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def _plain(value: Any, arrays: dict[str, Any]) -> Any:
    """Return a value as strict JSON, with its arrays moved to `arrays`."""
    if isinstance(value, Mapping):
        return {("$" if key[:1] == "$" else "") + key: _plain(item, arrays) for key, item in value.items()}
    if isinstance(value, np.ndarray):
        arrays[name := f"arrays/{len(arrays)}.npy"] = value
        return {"$array": name}
    if isinstance(value, list | tuple | range):
        return [_plain(item, arrays) for item in value]
    if isinstance(value, np.bool_ | np.integer | np.floating):
        value = float(value) if isinstance(value, np.floating) else value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": repr(value)}
    return value if value is None or isinstance(value, str | int | float) else str(value)


@contextmanager
def damage(path: str | os.PathLike[str]) -> Iterator[None]:
    """Report any failure to make sense of a file's contents as damage to the file."""
    try:
        yield
    except (DistalError, ImportError):
        raise
    except Exception as error:
        raise DistalError(
            f"{os.fspath(path)!r} is damaged ({type(error).__name__}: {error}). Restore a copy, or fit and save again."
        ) from error


def read_archive(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Return the document that `write_archive` wrote. Each member is checked against its CRC."""
    name = repr(os.fspath(path))
    foreign = DistalError(f"{name} is not a saved distal model. Give a file that save wrote.")
    try:
        file = open(os.path.expanduser(path), "rb")  # noqa: SIM115
    except OSError as error:
        raise DistalError(f"cannot read {name}: {error.strerror}.") from error
    with file, damage(path):
        if file.read(2) != b"PK":
            raise foreign
        archive = zipfile.ZipFile(file)
        if _DOCUMENT not in archive.namelist():
            raise foreign
        size = sum(member.file_size for member in archive.infolist())
        require_memory(2 * size, f"opening {name}", "Open it on a machine with more memory.")
        document = json.loads(archive.read(_DOCUMENT))
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise foreign
        if document["version"] > VERSION:
            raise DistalError(
                f"{name} is in format version {document['version']}, from a newer distal, and distal {__version__} "
                f"reads up to version {VERSION}. Upgrade distal."
            )
        return dict(_restored(document, archive))


def _restored(value: Any, archive: zipfile.ZipFile) -> Any:
    if isinstance(value, list):
        return [_restored(item, archive) for item in value]
    if not isinstance(value, dict):
        return value
    if "$array" in value:
        return np.lib.format.read_array(io.BytesIO(archive.read(value["$array"])), allow_pickle=False)
    if "$float" in value:
        return float(value["$float"])
    return {key.removeprefix("$"): _restored(item, archive) for key, item in value.items()}
