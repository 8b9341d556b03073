"""Atomic writes, and a record of the files that were read, which outputs must not replace."""

import contextlib
import errno
import itertools
import os
import shutil
import tempfile
import uuid
from collections.abc import Callable
from pathlib import Path

PARTIAL_SUFFIX = ".partial"
_ticks = itertools.count()
_last_read: dict[Path, int] = {}


def real_path(path: Path) -> Path:
    """`path` with links resolved. `Path.resolve` would raise RuntimeError for a loop of links."""
    return Path(os.path.realpath(path))


def note_read(path: Path) -> None:
    _last_read[path.absolute()] = next(_ticks)


def watch_reads() -> Callable[[], list[Path]]:
    """A function that lists the files read since this call."""
    began = next(_ticks)
    return lambda: [path for path, tick in _last_read.copy().items() if tick > began]


def write_atomically(path: Path, *content: bytes | memoryview | str) -> None:
    """Replace the whole file, or leave it as it was. Permissions and symbolic links are kept."""
    target = real_path(path)
    partial = target.parent / f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}"
    try:
        if os.path.lexists(target) and not target.is_file():  # such as a device behind a link
            raise OSError(errno.EISDIR if target.is_dir() else errno.EINVAL, "Not a file")
        with partial.open("wb") as file:
            with contextlib.suppress(OSError):  # the file may be new, or its disk have no modes
                shutil.copymode(target, partial)
            for piece in content:
                file.write(piece.encode() if isinstance(piece, str) else piece)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        # Name the file that the user knows, not the temporary one.
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def append_whole(path: Path, content: bytes) -> None:
    """Add all of `content` to the file, or none of it: a full disk takes a part and then fails."""
    with path.open("ab", buffering=0) as file:
        size = file.tell()
        try:
            while content:
                content = content[file.write(content) :]
        except OSError as error:
            file.truncate(size)
            raise OSError(error.errno, error.strerror, str(path)) from error


def is_writable(folder: Path) -> bool:
    """Make `folder` if it is missing, and try a write, since permission bits can mislead."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True
