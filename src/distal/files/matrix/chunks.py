"""A Zarr array while it is written: chunks first, and last the metadata, without which no reader takes it for one.

Distances hardly compress, so a chunk is a file of its plain bytes. An unfinished store holds a mark: a subfolder named
after the run's hash, in which chunks are drafted. A run that finds its own mark resumes.
"""

import os
import re
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from distal.engine.source import Floats
from distal.errors import DistalError, warn
from distal.files.atomic import check_writable

#: The files that describe an array, in versions 3 and 2 of Zarr.
_METADATA = ("zarr.json", ".zarray", ".zattrs")


def marks(folder: Path) -> list[Path]:
    """Return the marks in a folder. Any one shows that it is an unfinished store."""
    return list(folder.glob("unfinished-" + "[0-9a-f]" * 32))


def _void_mark(folder: Path) -> Path:
    """Return a mark that belongs to no run, which shows a store to be unfinished while it is being cleared."""
    return folder / f"unfinished-{0:032}"


def _chunk_files(folder: Path, key: str = r"c/\d+/\d+") -> list[Path]:
    """Return the files whose path in the folder has this pattern."""
    paths = (path for path in folder.rglob("*") if re.fullmatch(key, path.relative_to(folder).as_posix()))
    return [path for path in paths if not path.is_dir()]


def _remove_array(folder: Path) -> None:
    """Remove an array's chunks and metadata, whatever wrote it, and no other file."""
    import zarr

    chunks = _chunk_files(folder)
    if _is_array(folder):
        array = zarr.open_array(folder, mode="r")
        chunks += _chunk_files(
            folder, re.escape(array.metadata.encode_chunk_key((0,) * array.ndim)).replace("0", r"\d+")
        )
    for path in (*chunks, *(folder / name for name in _METADATA)):
        path.unlink(missing_ok=True)
    _prune(folder, chunks)


def _prune(folder: Path, gone: list[Path]) -> None:
    """Remove the folders within this one that these files have left empty."""
    parents = {folder / parent for path in gone for parent in path.relative_to(folder).parents[:-1]}
    for parent in sorted(parents, reverse=True):
        with suppress(OSError):  # It holds other files.
            parent.rmdir()


def _is_array(folder: Path) -> bool:
    import zarr

    try:
        zarr.open_array(folder, mode="r")
    except (OSError, ValueError, KeyError, TypeError):
        return False
    return True


def _beside(target: Path) -> Path:
    return target.with_name(f"{target.name}.unfinished")


def check_folder(path: str | os.PathLike[str]) -> Path:
    """Return the folder that a store at `path` would replace, or refuse to lose what is there."""
    target = Path(os.path.realpath(os.path.expanduser(path)))
    for folder in (target, _beside(target)):
        if not folder.exists():
            check_writable(path if folder == target else folder)
        elif not folder.is_dir() or not (marks(folder) or _is_array(folder) or not os.listdir(folder)):
            raise DistalError(f"cannot write {str(folder)!r}: it exists, and is not a Zarr array. Choose another name.")
        elif not os.access(folder, os.W_OK):
            raise DistalError(f"cannot write {str(folder)!r}: it is read-only. Choose another place.")
    return target


def strips(block: Floats) -> Iterator[tuple[int, Floats]]:
    """Yield runs of a block's rows, contiguous, each with its first position. A transposed run of 32 stays in cache."""
    for top in range(0, len(block), 32):
        yield top, np.ascontiguousarray(block[top : top + 32])


@dataclass(frozen=True)
class Chunks:
    """The chunks of one run."""

    mark: Path
    shape: tuple[int, int]
    chunk: tuple[int, int]
    dtype: np.dtype[Any]
    #: The whole array that this run will replace, if there is one.
    earlier: Path | None = None

    @classmethod
    def towards(cls, target: Path, shape: tuple[int, int], side: int, dtype: np.dtype[Any], run: str) -> Self:
        """Plan to write at the target or, if a complete array is there, beside it."""
        earlier = target if not marks(target) and _is_array(target) else None
        folder = _beside(target) if earlier else target
        return cls(folder / f"unfinished-{run}", shape, (min(side, shape[0]), min(side, shape[1])), dtype, earlier)

    @property
    def folder(self) -> Path:
        return self.mark.parent

    @property
    def size(self) -> int:
        """The bytes in a chunk."""
        return self.chunk[0] * self.chunk[1] * self.dtype.itemsize

    @property
    def count(self) -> int:
        """The chunks in the whole array."""
        return -(-self.shape[0] // self.chunk[0]) * -(-self.shape[1] // self.chunk[1])

    @property
    def under_way(self) -> bool:
        """Whether this process sees the run's folder, and may write there."""
        return os.access(self.mark, os.W_OK)

    def written(self) -> set[tuple[int, int]]:
        """Return the chunks that the folder has, of whichever run."""
        paths = (path for path in self.folder.glob("c/*/*") if (path.parent.name + path.name).isdecimal())
        return {(int(path.parent.name), int(path.name)) for path in paths if path.stat().st_size == self.size}

    def begin(self, is_sound: Callable[[set[tuple[int, int]]], bool] = lambda _: True) -> set[tuple[int, int]]:
        """Return the chunks that this run wrote before it was stopped, if they pass the test. Others are removed."""
        if self.under_way and is_sound(done := self.written()):
            return done
        void = _void_mark(self.folder)
        others = [mark for mark in marks(self.folder) if mark != void]
        void.mkdir(parents=True, exist_ok=True)
        if self.earlier:  # The new distances are as private as the old, from the start.
            shutil.copymode(self.earlier, self.folder)
        if others and _chunk_files(self.folder):
            warn(f"the unfinished {str(self.folder)!r} is of other rows or options, so it is written afresh.")
        for mark in others:
            shutil.rmtree(mark)
        _remove_array(self.folder)
        void.rename(self.mark)
        return set()

    def get(self, i: int, j: int) -> Floats:
        """Read a chunk, with its padding."""
        return np.fromfile(self.folder / "c" / str(i) / str(j), self.dtype).reshape(self.chunk)

    def put(self, i: int, j: int, block: Floats) -> None:
        """Write a chunk, which is whole once it has its name."""
        draft, path = self.mark / os.urandom(8).hex(), self.folder / "c" / str(i) / str(j)
        with draft.open("wb") as file:
            for _, strip in strips(block):
                spare = self.chunk[1] - strip.shape[1]
                file.write((np.pad(strip, ((0, 0), (0, spare))) if spare else strip).data)
            file.truncate(self.size)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.replace(path)

    def finish(self, target: Path, attributes: dict[str, Any]) -> None:
        """Make the folder an array, and put it in the target's place."""
        import zarr

        if not self.under_way or len(self.written()) != self.count:
            raise DistalError(f"something else changed {str(self.folder)!r} while it was written. Write it again.")
        mode = self._move_to(target) if self.folder != target else 0
        (target / "zarr.json").unlink(missing_ok=True)
        layout: dict[str, Any] = {"shape": self.shape, "chunks": self.chunk, "dtype": self.dtype, "fill_value": np.nan}
        zarr.create_array(target, **layout, compressors=None, zarr_format=3, attributes=attributes)
        for path in (target / "zarr.json", *_chunk_files(target)) if mode else ():
            path.chmod(mode)
        shutil.rmtree(target / self.mark.name)

    def _move_to(self, target: Path) -> int:
        """Put the chunks and the mark in the place of an earlier array's, and return the mode of its files.

        The target stays the same folder, so that its permissions and any other files in it stay too.
        """
        mode = next(((target / name).stat().st_mode for name in _METADATA if (target / name).exists()), 0)
        _void_mark(target).mkdir(exist_ok=True)
        _remove_array(target)
        for chunk in (chunks := _chunk_files(self.folder)):
            moved = target / chunk.relative_to(self.folder)
            for folder in (folder for folder in (moved.parent.parent, moved.parent) if not folder.exists()):
                folder.mkdir()
                shutil.copymode(target, folder)
            chunk.replace(moved)
        _void_mark(target).rename(target / self.mark.name)
        shutil.rmtree(self.mark)
        _prune(self.folder, chunks)
        with suppress(OSError):  # Someone has put another file there.
            self.folder.rmdir()
        return stat.S_IMODE(mode)
