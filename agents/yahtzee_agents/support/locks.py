"""File locks between processes, also on file systems that have no `flock`."""

import contextlib
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, SoftFileLock, Timeout

from yahtzee_env import InputError


class TakenError(InputError):
    """A file or folder is in use by someone else."""


def _lacks_flock(folder: Path) -> bool:
    """Test on a file of our own. FileLock's fallback would delete a lock that is being held."""
    if sys.platform != "win32":
        import fcntl

        # If the folder cannot be written, the lock itself reports that.
        with contextlib.suppress(OSError), tempfile.TemporaryFile(dir=folder) as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError:
                return True
    return False


@contextlib.contextmanager
def file_lock(path: Path, if_taken: str, wait: float = 0, remove: bool = False) -> Iterator[None]:
    """Hold the lock file `path`, or raise TakenError with the message `if_taken`.

    Killing the process releases the lock. Without `flock`, the file's existence is the lock, and
    filelock can clear it only for a dead process of the same machine.
    """
    is_soft = _lacks_flock(path.parent)
    lock = (SoftFileLock if is_soft else FileLock)(path, timeout=wait)
    try:
        lock.acquire()
    except Timeout:
        raise TakenError(if_taken + f" If it was killed, delete {path}." * is_soft) from None
    try:
        yield
    finally:
        if remove and not is_soft:
            # Remove it before releasing it, or this could remove the next process's lock.
            with contextlib.suppress(OSError):
                path.unlink()
        lock.release()
