"""Creating a file or folder atomically, without replacing an existing one."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from yahtzee_agents.support.interrupts import if_killed
from yahtzee_env import InputError
from yahtzee_env.support.storage import PARTIAL_SUFFIX


def _check_new(target: Path) -> None:
    if os.path.lexists(target):
        raise InputError(f"{target} exists already. Choose another name, or delete it.")


def _publish(draft: Path, target: Path) -> None:
    for path in (draft, *draft.rglob("*")):
        if path.is_file():
            with path.open("r+b") as file:
                os.fsync(file.fileno())
    try:
        target.hardlink_to(draft)  # unlike a rename, this fails if the name has just been taken
    except OSError:  # the name is taken, or this is a folder, or the file system has no links
        _check_new(target)
        draft.rename(target)


@contextlib.contextmanager
def drafting(target: Path) -> Iterator[Path]:
    """A temporary path that becomes `target` if the block succeeds. Files beside it are deleted."""
    _check_new(target)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(PARTIAL_SUFFIX, ".", target.parent)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(target.parent)) from error
    with if_killed(lambda: shutil.rmtree(scratch.name)), scratch:
        draft = Path(scratch.name) / target.name
        try:
            yield draft
            _publish(draft, target)
        except OSError as error:
            if error.errno is None:
                raise
            # Name the file that the user knows, not the temporary one.
            raise OSError(error.errno, os.strerror(error.errno), str(target)) from error
