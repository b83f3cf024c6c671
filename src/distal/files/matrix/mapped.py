"""Matrices on disk, read a piece at a time, and the labels that go with them."""

import hashlib
import json
import mmap
import os
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distal import tuning
from distal.engine.machine import require_memory
from distal.errors import DistalError, require_extra, warn
from distal.files.matrix.chunks import marks
from distal.overwriting import labels_file


@dataclass(frozen=True)
class Mapped:
    """A matrix in a grid of files, each of which holds plain rows of numbers. It is indexed as an array is."""

    shape: tuple[int, int]
    dtype: np.dtype[Any]
    #: The shape of the part that one file holds, and the bytes of header before it.
    piece: tuple[int, int]
    offset: int
    #: A .npy file, or a Zarr store with a file for each chunk.
    place: Path

    ndim = 2
    #: The blocks in which it is best read.
    chunks = (1024, 1024)

    def __getitem__(self, index: Any) -> NDArray[Any]:
        rows, columns = index if isinstance(index, tuple) else (index, slice(None))
        if isinstance(rows, slice):
            return self._block(range(self.shape[0])[rows], range(*columns.indices(self.shape[1])))
        return self._cells(np.ravel(rows), np.ravel(columns)).reshape(np.shape(rows))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        require_memory(self.shape[0] * self.shape[1] * self.dtype.itemsize, "the matrix", "Use it from its file.")
        return np.asarray(self[:], dtype)

    @property
    def _height(self) -> int:
        return max(1, tuning.MAPPED_BYTES // (self.piece[1] * self.dtype.itemsize))

    def _window(self, i: int, j: int, rows: range) -> NDArray[Any]:
        """Map some rows of one file. The mapping is closed when the array is freed."""
        start = self.offset + rows.start * self.piece[1] * self.dtype.itemsize
        before, count = start % mmap.ALLOCATIONGRANULARITY, len(rows) * self.piece[1]
        path = self.place / "c" / str(i) / str(j) if self.place.is_dir() else self.place
        try:
            with path.open("rb") as file:
                length = before + count * self.dtype.itemsize
                pages = mmap.mmap(file.fileno(), length, access=mmap.ACCESS_READ, offset=start - before)
        except (OSError, ValueError) as error:
            raise DistalError(f"cannot read {str(path)!r}: {error}. Write the matrix again.") from error
        return np.frombuffer(pages, self.dtype, count, before).reshape(len(rows), -1)

    def _block(self, rows: range, columns: range) -> NDArray[Any]:
        block = np.empty((len(rows), len(columns)), self.dtype)
        for (i, down, top), (j, across, left) in product(*map(_overlaps, (rows, columns), self.piece)):
            for start in range(0, len(down), self._height):
                run = down[start : start + self._height]
                cells = self._window(i, j, run)[:, across.start : across.stop]
                block[top + start : top + start + len(run), left : left + len(across)] = cells
        return block

    def _cells(self, rows: NDArray[np.intp], columns: NDArray[np.intp]) -> NDArray[Any]:
        (i, down), (j, across) = np.divmod(rows, self.piece[0]), np.divmod(columns, self.piece[1])
        cells, tops = np.empty(len(rows), self.dtype), down - down % self._height
        windows = (j * self.shape[0] + i * self.piece[0]) + tops
        order = np.argsort(windows, kind="stable")
        for share in np.split(order, 1 + np.flatnonzero(np.diff(windows[order]))) if len(order) else ():
            first, top = share[0], int(tops[share[0]])
            window = self._window(int(i[first]), int(j[first]), range(top, int(down[share].max()) + 1))
            cells[share] = window[down[share] - top, across[share]]
        return cells


def _overlaps(span: range, size: int) -> list[tuple[int, range, int]]:
    """Return each piece that a span crosses, the span's part within it, and where that part starts in the span."""
    overlaps = []
    for number in range(span.start // size, -(-span.stop // size)):
        start, stop = max(span.start, number * size), min(span.stop, (number + 1) * size)
        overlaps.append((number, range(start - number * size, stop - number * size), start - span.start))
    return overlaps


def open_matrix(path: str | os.PathLike[str]) -> tuple[Any, Any]:
    """Open a .npy file or a Zarr array without loading it. Return it, and its labels if it has any."""
    place = Path(os.path.expanduser(path)).absolute()
    try:
        matrix, attributes = _open_npy(place) if place.suffix.lower() == ".npy" else _open_zarr(place)
        if "columns" in attributes:
            raise DistalError(f"{os.fspath(path)!r} compares two tables. Give the square matrix of one.")
        return matrix, _restored_labels(attributes)
    except DistalError:
        raise
    except (OSError, ValueError, EOFError, TypeError) as error:
        raise DistalError(f"cannot read {os.fspath(path)!r} as an array of numbers: {error}") from error


def _open_npy(path: Path) -> tuple[Any, dict[str, Any]]:
    matrix = np.lib.format.open_memmap(path, "r")
    if matrix.ndim != 2 or not matrix.flags.c_contiguous or not matrix.size:
        return matrix, {}
    attributes = written_labels(beside := labels_file(path))
    if attributes and attributes["first_row"] != first_row_digest(path):
        warn(f"{beside.name!r} was written for another matrix than {path.name!r}, so its labels are not used.")
        attributes = {}
    return Mapped(matrix.shape, matrix.dtype, matrix.shape, matrix.offset, path), attributes


def _open_zarr(folder: Path) -> tuple[Any, dict[str, Any]]:
    zarr = require_extra("zarr", "a Zarr store", "dask")
    if marks(folder):
        raise DistalError(f"{str(folder)!r} is unfinished. Write it again with the same data and options to resume.")
    array = zarr.open_array(folder, mode="r")
    codecs = [codec.to_dict() for codec in getattr(array.metadata, "codecs", ())]
    plain = array.ndim == 2 and codecs == [{"name": "bytes", "configuration": {"endian": "little"}}]
    if plain and sum(1 for _ in folder.glob("c/*/*")) == array.nchunks:
        return Mapped(array.shape, array.dtype, array.chunks, 0, folder), dict(array.attrs)
    return array, dict(array.attrs)


def written_labels(path: Path) -> dict[str, Any]:
    """Return what a file of labels holds; nothing if it is not there, or if it is some other file of that name."""
    with suppress(OSError, ValueError):
        if isinstance(held := json.loads(path.read_bytes()), dict) and "first_row" in held:
            return held
    return {}


def first_row_digest(path: Path) -> str:
    """Return a hash of a .npy matrix's first row, which shows whether a file of labels was written for it."""
    return hashlib.sha256(np.lib.format.open_memmap(path, "r")[0].tobytes()).hexdigest()[:16]


def stored_labels(labels: Any, count: int) -> dict[str, Any]:
    """Return labels as JSON values. Those that are neither text, numbers nor several of these become text."""

    def plain(label: Any) -> Any:
        if isinstance(label, tuple):
            return list(map(plain, label))
        is_json = isinstance(label, str | int) or (isinstance(label, float) and np.isfinite(label))
        return label if is_json else str(label)

    if labels is None:
        return {"labels": list(range(count))}
    names = list(getattr(labels, "names", ()))
    named = {"label_names": [name if name is None else plain(name) for name in names]} if any(names) else {}
    return {"labels": list(map(plain, labels.tolist())), **named}


def _restored_labels(attributes: dict[str, Any]) -> Any:
    labels, names = attributes.get("labels"), attributes.get("label_names")
    if not isinstance(labels, list) or (not names and labels == list(range(len(labels)))):
        return None
    import pandas as pd

    index = pd.Index([tuple(label) if isinstance(label, list) else label for label in labels])
    return index.set_names(names) if names else index
