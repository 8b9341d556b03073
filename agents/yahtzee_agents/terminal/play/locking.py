"""Locking a game's file, so that only one process plays it at a time."""

import contextlib
import hashlib
import os
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from yahtzee_agents.terminal.saved import USUAL_STEM
from yahtzee_env import InputError
from yahtzee_env.support.storage import is_writable, real_path

_LONGEST_NAME = 200  # in bytes; with more, the lock's own name might not fit


class TakenError(InputError):
    """The file belongs to another game."""


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Lock a separate file, since each save replaces the game's. Killing the process unlocks it."""
    file = real_path(path)
    if not is_writable(file.parent):
        yield  # nothing can be overwritten here, and a finished game can still be shown
        return
    raw = os.fsencode(file.name)
    name = file.name if len(raw) <= _LONGEST_NAME else hashlib.sha256(raw).hexdigest()
    lock = FileLock(file.parent / f".{name}.lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise TakenError(f"{path} is being played in another window. Quit there first.") from None
    try:
        yield
    finally:
        # Remove it before releasing it, or this could remove the next process's lock.
        with contextlib.suppress(OSError):
            Path(lock.lock_file).unlink()
        lock.release()


@contextlib.contextmanager
def saved_file(path: Path) -> Iterator[Path]:
    """Lock the file of a saved game. Call this before reading it."""
    path.stat()  # if it is missing, say so, and make no folder for a lock
    with _locked(path):
        yield path


@contextlib.contextmanager
def new_file(path: Path | None) -> Iterator[Path]:
    """Lock a new file: `path`, or the first free one with the default name."""
    with contextlib.ExitStack() as stack:
        if path is None:
            for number in count(1):
                name = f"{USUAL_STEM}.json" if number == 1 else f"{USUAL_STEM}-{number}.json"
                if not os.path.lexists(name):
                    with contextlib.suppress(TakenError):
                        path = stack.enter_context(new_file(Path(name)))
                        break
            assert path is not None
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(_locked(path))
            if path.exists():
                raise TakenError(f"{path} already exists. Choose another file, or use --resume.")
        yield path
