"""Matrices on disk, as .npy or Zarr: written a block at a time, and never taken for whole before they are."""

import hashlib
import io
import json
import os
import shutil
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from distal import tuning
from distal.analysis.sampling import lenient
from distal.engine.machine import in_units
from distal.engine.source import Floats, Source
from distal.engine.sweep import progress
from distal.engine.tiled import TiledSource
from distal.errors import DistalError, option, require_extra
from distal.files.atomic import check_closed, check_writable, replacing
from distal.files.matrix.chunks import Chunks, check_folder, strips
from distal.files.matrix.mapped import first_row_digest, stored_labels, written_labels
from distal.files.matrix.resuming import holds_distances, measure_name, rows_name
from distal.overwriting import labels_file
from distal.tables.recipe import Recipe
from distal.tables.table import Table

Name = str | os.PathLike[str]
Put = Callable[[int, int, Floats], None]


@dataclass(frozen=True)
class Matrix:
    """The distances to write: among a source's rows, or from its queries to them."""

    source: Source
    queries: Source | None = None
    #: Whether to write 1 - d.
    similarity: bool = False
    #: What identifies a run that resumes: the fit's recipe and choices, and each side's measured columns as given.
    recipe: Recipe | None = None
    choices: dict[str, Any] = field(default_factory=dict)
    unscaled: Sequence[Table] = ()

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.source if self.queries is None else self.queries), len(self.source)

    @property
    def side(self) -> int:
        """The side of a block. It divides the matrix evenly, so that Zarr's padding of the last chunks is slight."""
        return -(-(longest := max(self.shape)) // -(-longest // tuning.STORE_BLOCK_ROWS))

    @property
    def mirrored(self) -> bool:
        return self.queries is None and self.source.symmetric

    def places(self) -> Iterator[tuple[int, int]]:
        """Yield the blocks to work out. A mirrored matrix has only its upper triangle."""
        down, across = (-(-length // self.side) for length in self.shape)
        return ((i, j) for i in range(down) for j in range(i if self.mirrored else 0, across))

    def labels(self) -> dict[str, Any]:
        """Return the labels of the rows, and those of the columns if they differ."""
        own = stored_labels(self.source.labels, len(self.source))
        if self.queries is None:
            return own
        return stored_labels(self.queries.labels, len(self.queries)) | {"columns": own["labels"]}


def is_store(path: Name) -> bool:
    """Tell whether a path's ending is that of a matrix on disk."""
    return Path(path).suffix.lower() in (".npy", ".zarr")


def checked_target(path: Name) -> Path:
    """Return where a matrix would be written, or say why it cannot be."""
    if not is_store(path):
        raise DistalError(
            f"cannot stream a matrix to {os.fspath(path)!r}. End its name in .npy or .zarr; other formats come from "
            "the whole matrix in memory."
        )
    if Path(path).suffix.lower() == ".npy":
        target = check_writable(path)
        check_closed(path)
        return target
    require_extra("zarr", "a Zarr store", "dask")
    return check_folder(path)


def write_matrix(matrix: Matrix, path: Name) -> None:
    """Write a matrix in the format that the path's ending names. An earlier one stays until the new one is whole."""
    target = checked_target(path)
    try:
        (_write_npy if Path(path).suffix.lower() == ".npy" else _write_zarr)(matrix, target)
    except OSError as error:
        raise DistalError(f"cannot write {os.fspath(path)!r}: {error.strerror or error}.") from error


def _require_disk(matrix: Matrix, n_bytes: int, folder: Path, freed: int = 0) -> None:
    if n_bytes > (free := shutil.disk_usage(folder).free + freed):
        halve = f"halve it with {option('dtype', 'float32')}, " * (matrix.source.dtype.itemsize == 8)
        raise DistalError(
            f"the matrix of {matrix.shape[0]:,} by {matrix.shape[1]:,} needs {in_units(n_bytes)} of disk, and "
            f"{str(folder)!r} has {in_units(free)} free. Write it elsewhere, {halve}or use nearest or within, which "
            "need no matrix."
        )


def _block(similarity: bool, i: int, j: int, x: Source | None, y: Source) -> Floats:
    block = y.matrix(x)
    return np.subtract(1, block, out=block) if similarity else block


def _both_ways(put: Put, mirrored: bool, i: int, j: int, block: Floats) -> None:
    put(i, j, block)
    if mirrored and i != j:
        put(j, i, block.T)


def _stream(matrix: Matrix, places: list[tuple[int, int]], call: Callable[..., Floats | None], put: Put) -> None:
    """Work out the blocks, and write those that were not written where they were made."""
    source, writing = matrix.source, deque[Future[None]]()
    with (
        progress(source.options, "writing", len(places)) as advance,
        ThreadPoolExecutor(tuning.STORE_WRITERS) as writers,
    ):
        for i, j, block in source.crossed(call, matrix.side, places, matrix.queries):
            if block is not None:
                writing.append(writers.submit(_both_ways, put, matrix.mirrored, i, j, block))
            if len(writing) > tuning.STORE_WRITERS:
                writing.popleft().result()
            advance(1)
        for future in writing:
            future.result()


def _write_npy(matrix: Matrix, target: Path) -> None:
    (height, width), dtype, side, header = matrix.shape, matrix.source.dtype, matrix.side, io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": dtype.str, "fortran_order": False, "shape": matrix.shape})
    start = len(header.getvalue())
    _require_disk(matrix, start + height * width * dtype.itemsize, target.parent)
    labelled, beside = matrix.source.labels is not None or matrix.queries is not None, labels_file(target)
    if labelled and check_writable(beside).exists() and not written_labels(beside):
        raise DistalError(f"the labels would replace {str(beside)!r}, which is some other file. Choose another name.")

    def put(i: int, j: int, block: Floats) -> None:
        with draft.open("r+b") as file:
            for top, strip in strips(block):
                for row, distances in enumerate(strip, i * side + top):
                    file.seek(start + (row * width + j * side) * dtype.itemsize)
                    file.write(distances.data)

    with replacing(target) as draft:
        _stream(matrix, list(matrix.places()), partial(_block, matrix.similarity), put)
        with draft.open("r+b") as file:  # Last, so that a killed run leaves no valid .npy file.
            file.write(header.getvalue())
        if labelled:
            with replacing(beside) as labels:
                labels.write_text(json.dumps(matrix.labels() | {"first_row": first_row_digest(draft)}))
    if not labelled and written_labels(beside):
        beside.unlink()


def _write_zarr(matrix: Matrix, target: Path) -> None:
    source, side = matrix.source, matrix.side
    chunks = Chunks.towards(target, matrix.shape, side, source.dtype, _digest(matrix))
    _require_disk(matrix, chunks.count * chunks.size, target.parent, freed=len(chunks.written()) * chunks.size)
    done = chunks.begin(partial(_is_sound, matrix, chunks))
    places = [(i, j) for i, j in matrix.places() if (i, j) not in done or (matrix.mirrored and (j, i) not in done)]
    call: Callable[..., Any] = partial(_block, matrix.similarity)
    if not isinstance(source, TiledSource):
        call = partial(_written_if_shared, call, chunks, matrix.mirrored)
    _stream(matrix, places, call, chunks.put)
    chunks.finish(target, matrix.labels() | {"metric": source.measure.name, "similarity": matrix.similarity})


def _written_if_shared(
    make: Callable[..., Floats], chunks: Chunks, mirrored: bool, i: int, j: int, *sides: Source | None
) -> Floats | None:
    """Work out a block on a worker, which writes it if it sees the store, and else sends it back."""
    block = make(i, j, *sides)
    if not chunks.under_way:
        return block
    _both_ways(chunks.put, mirrored, i, j, block)
    return None


def _digest(matrix: Matrix) -> str:
    """Name a run by all that its distances depend on, which leaves out the processor, threads, workers and labels."""
    recipe, sides = matrix.recipe, [matrix.source] if matrix.queries is None else [matrix.source, matrix.queries]
    steps = [step.name for step in recipe.steps] if recipe else []
    settings = steps, recipe and recipe.schema and recipe.schema.columns, matrix.similarity, matrix.shape, matrix.side
    digest = hashlib.sha256(repr(settings).encode() + measure_name(matrix.source, matrix.choices))
    for source, unscaled in zip_longest(sides, matrix.unscaled if steps else ()):
        digest.update(rows_name(source, unscaled))
    return digest.hexdigest()[:32]


def _is_sound(matrix: Matrix, chunks: Chunks, done: set[tuple[int, int]]) -> bool:
    """Test a stopped run's chunks: all for a Python function, and one for a formula, which the digest covers."""
    source, queries = lenient(matrix.source), lenient(matrix.queries or matrix.source)
    places = [place for place in matrix.places() if place in done]
    for i, j in places if source.measure.function else places[:1]:
        x = queries.take(np.arange(len(queries))[i * matrix.side :][: matrix.side])
        y = source.take(np.arange(len(source))[j * matrix.side :][: matrix.side])
        block = chunks.get(i, j)[: len(x), : len(y)]
        if not holds_distances(block, x, y, matrix.similarity, above_diagonal=matrix.queries is None and i == j):
            return False
    return True
