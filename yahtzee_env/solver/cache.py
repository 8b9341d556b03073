"""Tables that are built on first use and kept in the user's cache folder."""

import os
import sys
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import numpy as np

from yahtzee_env.game.rules import Rules, digest, title
from yahtzee_env.support.arrays import Floats
from yahtzee_env.support.cache import cache_folder, fingerprint, read_cached, write_cached
from yahtzee_env.support.documents import read_number
from yahtzee_env.support.errors import InputError, whole_number

_MEMORY_VARIABLE = "YAHTZEE_SOLVER_MB"
_DEFAULT_MEGABYTES = 400
OnShare = Callable[[float], None]  # called with the share of the work that is done
Build = Callable[[Rules, OnShare], Floats]
_QUIET_SECONDS = 3.0
_SECONDS_BETWEEN_LINES = 15.0  # in a log. A terminal's one line is rewritten at each step.


class TooLargeError(InputError):
    """A table would need more memory than it is allowed."""


def check_memory(what: str, rules: Rules, size: int, default: int = _DEFAULT_MEGABYTES) -> None:
    allowed = read_number(os.environ.get(_MEMORY_VARIABLE, "").strip()) or default
    allowed, needed = whole_number(_MEMORY_VARIABLE, allowed, 1, 10**9), -(-size // 10**6)
    if needed > allowed:
        raise TooLargeError(
            f"The game {title(rules)} is too large {what}: that would need {needed:,} MB of "
            f"memory, and the limit is {allowed:,}. To go ahead, set {_MEMORY_VARIABLE}={needed}."
        )


class Progress:
    """Unlike rich's bar, it is silent for a quick build, and reports to a log as it goes."""

    status = ""  # how far the present build is, for a page to show

    def __init__(self, heading: str = "") -> None:
        if heading:
            print(heading, file=sys.stderr)
        Progress.status = heading
        self._first: tuple[float, float] | None = None  # not the start, which includes compiling
        self._next = time.monotonic() + _QUIET_SECONDS
        self._in_place = sys.stderr.isatty()
        self._shown = False

    def __call__(self, share: float) -> None:
        now = time.monotonic()
        self._first = began, share_then = self._first or (now, share)
        if now - began < _QUIET_SECONDS or share <= share_then:
            return
        left = (now - began) * (1 - share) / (share - share_then)
        Progress.status = f"{share:4.0%} done, about {left:,.0f} s left"
        if now >= self._next:
            end = "\r" if self._in_place else "\n"
            print(f"  {Progress.status}".ljust(40), end=end, file=sys.stderr, flush=True)
            self._next, self._shown = now + _SECONDS_BETWEEN_LINES * (not self._in_place), True

    def close(self) -> None:
        Progress.status = ""
        if self._shown and self._in_place:
            print(file=sys.stderr)


def table_path(name: str, rules: Rules, build: Callable[..., object]) -> Path:
    code = fingerprint(build.__code__.co_filename)
    return cache_folder() / "tables" / f"{name}-{digest(rules)[:16]}-{code}.bin"


def stored_tables(prefix: str, rules: Rules, build: Callable[..., object]) -> dict[str, Path]:
    """The cached tables whose names start with `prefix`, by the rest of their names."""
    pattern = table_path(f"{prefix}*", rules, build)
    suffix = pattern.name.partition("*")[2]
    return {
        path.name[len(prefix) : -len(suffix)]: path for path in pattern.parent.glob(pattern.name)
    }


def cached_table(name: str, rules: Rules, build: Build) -> Floats:
    """What `build` gives, flattened: from the cache if it is there and intact, or else built."""
    path = table_path(name, rules, build)
    if (content := read_cached(path)) is not None:  # the table is empty if the dice never matter
        return np.frombuffer(content, np.float32)
    with closing(Progress(f"Building the {name} table for the rules: {title(rules)}.")) as progress:
        table = build(rules, progress).ravel()
    try:
        write_cached(path, table.data.cast("B"))
    except OSError as error:
        print(
            f"It cannot be kept in {path.parent} ({error.strerror}), so it will be built again "
            "next time. Set YAHTZEE_CACHE_DIR to a folder that can be written.",
            file=sys.stderr,
        )
    return table
