"""Run folders: recognising, finding, creating and locking them."""

import contextlib
import errno
import os
import re
import shlex
import subprocess
from collections.abc import Iterator
from datetime import datetime
from itertools import count
from pathlib import Path

from filelock import FileLock, SoftFileLock, Timeout

from yahtzee_env import InputError, Rules, resolve_rules
from yahtzee_env.game.rules import digest, same_card, title
from yahtzee_env.support.documents import read_json

SHIPPED = ("ppo", "ppo-versus", "td", "td-versus")  # the runs that come with the package
RUNS_FOLDER = Path("runs")
RECIPE_FILE = "recipe.yaml"
RUN_FILE = "run.json"
RESULT_FILE = "result.json"
FINAL_FILE = "final.json"
CHECKPOINT_FILE = "checkpoint.safetensors"
WEIGHTS_FILE = "weights.safetensors"
DESCRIPTION_FILE = "weights.json"
START_FOLDER = "start"
KEPT_FOLDER = "checkpoints"
SHARING_FILE = "baselines.txt"
LOCK_FILE = ".lock"
EVENTS_PREFIX = "events.out.tfevents."
BASELINES_FOLDER = "~baselines"  # sorts last, so that runs come first in each legend
RUN_FORMAT_VERSION = 1
_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)  # as on some clusters' file systems


class TakenError(InputError):
    """A file or folder is in use by someone else."""


def is_run(folder: Path) -> bool:
    return any((folder / name).is_file() for name in (RECIPE_FILE, DESCRIPTION_FILE))


def run_files(folder: Path) -> list[Path]:
    """The files that make up the run in `folder`, if there is one."""
    names = RECIPE_FILE, RUN_FILE, RESULT_FILE, FINAL_FILE, CHECKPOINT_FILE, f"{EVENTS_PREFIX}*"
    places = ".", START_FOLDER, f"{KEPT_FOLDER}/*"
    weights = (f"{at}/{name}" for at in places for name in (WEIGHTS_FILE, DESCRIPTION_FILE))
    patterns = (*names, *weights) if is_run(folder) else ()
    return [path for pattern in patterns for path in folder.glob(pattern)]


def has_only_charts(folder: Path) -> bool:
    """Whether `folder` is no run, but holds baselines or the curves of a user's own loop."""
    if not os.path.isdir(folder) or is_run(folder):  # noqa: PTH112 - Path raises if too long
        return False
    return BASELINES_FOLDER in folder.parts or any(folder.glob(f"{EVENTS_PREFIX}*"))


def kept_checkpoints(folder: Path) -> list[Path]:
    """The weights that a run kept, oldest first, if `folder` is where it keeps them."""
    if folder.name != KEPT_FOLDER or is_run(folder):
        return []
    return sorted(path.parent for path in folder.glob(f"*/{WEIGHTS_FILE}"))


def require_run(folder: Path, with_recipe: bool = False) -> Path:
    """`folder`, if it is a run. Weights alone are enough to play, though not to train."""
    if not ((folder / RECIPE_FILE).is_file() if with_recipe else is_run(folder)):
        raise InputError(f"{folder} is not a run folder: it has no {RECIPE_FILE}.")
    return folder


def trained_rules(folder: Path) -> Rules | None:
    """The rules of the weights in `folder`, or None if unreadable. Loading them reports why."""
    with contextlib.suppress(OSError, InputError, KeyError, TypeError):
        return resolve_rules(read_json(folder / DESCRIPTION_FILE).content["rules"])
    return None


def shell_word(path: Path) -> str:
    """`path` as it must be typed in this system's shell."""
    return subprocess.list2cmdline([path]) if os.name == "nt" else shlex.quote(str(path))


def resume_command(folder: Path) -> str:
    return f"yahtzee train --resume {shell_word(folder)}"


def newest_run(rules: Rules | None = None) -> Path | None:
    """The run under `runs/` whose weights were written last, among those that can play `rules`."""
    weights = [
        path
        for path in RUNS_FOLDER.glob(f"*/{WEIGHTS_FILE}")
        if rules is None or same_card(trained_rules(path.parent) or rules, rules)
    ]
    newest = max(weights, key=lambda path: path.stat().st_mtime, default=None)
    return newest and newest.parent


def rules_label(rules: Rules) -> str:
    """A short name that is safe in a path or a tag, and different for each set of rules."""
    text = title(rules)
    label = re.sub("[^a-z0-9]+", "-", text.lower())[:24].strip("-")
    return label if label == text else f"{label}-{digest(rules)[:6]}"


def new_run_folder(name: str, rules: Rules, seed: int) -> Path:
    """Make a folder under `runs/` that no other run has. TensorBoard names the run after it."""
    game = "" if rules == Rules() or rules_label(rules) == name else f"-{rules_label(rules)}"
    stem = f"{name}{game}-seed{seed}-{datetime.now():%Y%m%d-%H%M%S}"
    RUNS_FOLDER.mkdir(exist_ok=True)
    for number in count(1):
        folder = RUNS_FOLDER / (stem if number == 1 else f"{stem}-{number}")
        with contextlib.suppress(FileExistsError):
            folder.mkdir()
            break
    return folder


@contextlib.contextmanager
def file_lock(path: Path, if_taken: str, wait: float = 0, remove: bool = False) -> Iterator[None]:
    """Hold the lock file `path`, or raise TakenError with the message `if_taken`.

    Killing the process releases the lock. Without `flock`, a second file's existence is the lock,
    and filelock can clear it only for a dead process of the same machine.
    """
    with contextlib.ExitStack() as stack:
        try:
            try:  # filelock's own fallback would delete a lock that is being held
                stack.enter_context(FileLock(path, wait, fallback_to_soft=False))
            except OSError as error:
                if error.errno not in _NO_FLOCK:
                    raise
                if_taken += f" If it was killed, delete {path}.held."
                stack.enter_context(SoftFileLock(f"{path}.held", wait))
        except Timeout:
            raise TakenError(if_taken) from None
        try:
            yield
        finally:
            if remove:  # before the release, or this could remove the next process's lock
                with contextlib.suppress(OSError):
                    path.unlink()


def locked(folder: Path, wait: float = 0) -> contextlib.AbstractContextManager[None]:
    """Lock `folder` against other processes, waiting up to `wait` seconds for it."""
    if_taken = f"Another process is working in {folder}. Let it end first."
    return file_lock(folder / LOCK_FILE, if_taken, wait)
