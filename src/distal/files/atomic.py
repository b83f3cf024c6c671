"""Replacing a file whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from distal.errors import DistalError


def check_writable(path: str | os.PathLike[str]) -> Path:
    """Return the file that writing to `path` would replace, links followed, or say why it cannot be written."""
    target = Path(os.path.realpath(os.path.expanduser(path)))
    if target.exists() and not target.is_file():
        cause = f"it is {'a folder' if target.is_dir() else 'not a plain file'}. Give the name of a file"
    elif not target.parent.is_dir():
        cause = f"there is no folder {str(Path(path).parent)!r}. Make it first"
    elif not os.access(target.parent, os.W_OK) or (target.exists() and not os.access(target, os.W_OK)):
        cause = "it or its folder is read-only. Choose another place"
    else:
        return target
    raise DistalError(f"cannot write {os.fspath(path)!r}: {cause}.")


def check_closed(path: str | os.PathLike[str]) -> None:
    """Refuse, before any work, a file that another program has locked, as Excel does on Windows."""
    if (target := Path(path).expanduser()).is_file():
        try:
            os.close(os.open(target, os.O_WRONLY))
        except PermissionError:
            raise DistalError(
                f"cannot write {os.fspath(path)!r}: another program has it open. Close it, or choose another name."
            ) from None


def _put_in_place(draft: Path, target: Path) -> None:
    """Rename the draft. If the target has been locked meanwhile, the work is kept under another name."""
    try:
        draft.replace(target)
    except PermissionError as error:
        kept = draft.rename(target.with_name(f"new-{os.urandom(3).hex()}-{target.name}"))
        raise DistalError(
            f"cannot replace {str(target)!r}, which another program may have open. The result is in {str(kept)!r}."
        ) from error


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a new, empty file beside `path`, with its ending, that takes its place if the block ends well.

    An earlier file keeps its contents until then, and its permissions after.
    """
    target = check_writable(path)
    draft = target.with_name(f".distal-{os.urandom(6).hex()}{Path(path).suffix}")
    try:
        draft.touch(0o600 if target.exists() else 0o666, exist_ok=False)
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        _put_in_place(draft, target)
    except OSError as error:
        raise DistalError(f"cannot write {os.fspath(path)!r}: {error.strerror or error}.") from error
    finally:
        draft.unlink(missing_ok=True)
