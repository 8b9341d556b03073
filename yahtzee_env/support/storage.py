"""Atomic writes, and a record of the files that were read, which outputs must not replace.

Libraries such as boltons replace a symbolic link instead of its target, lose the file's owner, and
do not wait for a reader on Windows.
"""

import contextlib
import errno
import itertools
import os
import stat
import sys
import tempfile
import time
import uuid
from collections.abc import Callable
from pathlib import Path

PARTIAL_SUFFIX = ".partial"
_READER_SECONDS = 5.0
_HELD_ON_WINDOWS = (5, 32)  # ERROR_ACCESS_DENIED and ERROR_SHARING_VIOLATION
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
        before = _existing_file(target)
        with partial.open("wb") as file:
            if before:
                _copy_permissions(before, file.fileno())
            for piece in content:
                file.write(piece.encode() if isinstance(piece, str) else piece)
            file.flush()
            os.fsync(file.fileno())
        _replace(partial, target)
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


def _existing_file(path: Path) -> os.stat_result | None:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    if not stat.S_ISREG(status.st_mode):  # never replace a device that a link points to
        raise OSError(errno.EISDIR if stat.S_ISDIR(status.st_mode) else errno.EINVAL, "Not a file")
    return status


def _copy_permissions(status: os.stat_result, descriptor: int) -> None:
    """Copy the owner and mode where that is allowed. On Windows, files inherit the folder's."""
    if sys.platform != "win32":
        for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
            with contextlib.suppress(OSError):
                os.fchown(descriptor, owner, group)
        with contextlib.suppress(OSError):
            os.fchmod(descriptor, status.st_mode & 0o777)


def _replace(partial: Path, target: Path) -> None:
    """Rename, and retry on Windows while a reader, such as a virus scanner, has a file open."""
    deadline = time.monotonic() + _READER_SECONDS
    while True:
        try:
            partial.replace(target)
            return
        except PermissionError as error:
            if getattr(error, "winerror", 0) not in _HELD_ON_WINDOWS or time.monotonic() > deadline:
                raise
        time.sleep(0.02)


def is_writable(folder: Path) -> bool:
    """Make `folder` if it is missing, and try a write, since permission bits can mislead."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True
