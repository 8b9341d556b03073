"""Locking a game's file, so that only one process plays it at a time."""

import contextlib
import hashlib
import os
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from yahtzee_agents.support.locks import TakenError, file_lock
from yahtzee_agents.support.outputs import Outputs
from yahtzee_agents.terminal.saved import USUAL_STEM
from yahtzee_env.support.storage import is_writable, real_path

_LONGEST_NAME = 200  # in bytes; with more, the lock's own name might not fit


def _locked(path: Path) -> contextlib.AbstractContextManager[None]:
    """Lock a separate file, since each save replaces the game's."""
    file = real_path(path)
    if not is_writable(file.parent):
        # Nothing can be overwritten here, and a finished game can still be shown.
        return contextlib.nullcontext()
    raw = os.fsencode(file.name)
    name = file.name if len(raw) <= _LONGEST_NAME else hashlib.sha256(raw).hexdigest()
    if_taken = f"{path} is being played in another window. Quit there first."
    return file_lock(file.parent / f".{name}.lock", if_taken, remove=True)


@contextlib.contextmanager
def saved_file(path: Path) -> Iterator[Path]:
    """Lock the file of a saved game. Call this before reading it."""
    path.stat()  # if it is missing, say so, and make no folder for a lock
    with _locked(path):
        yield path


@contextlib.contextmanager
def new_file(path: Path | None, outputs: Outputs | None = None) -> Iterator[Path]:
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
            stack.enter_context(_locked(path))
            try:
                (outputs or Outputs(overwrite=False)).claim(path)
            except TakenError as error:
                error.add_note("To go on with a saved game, use --resume.")
                raise
        yield path
