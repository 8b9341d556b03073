"""The user's cache folder. Each file starts with a digest, and a damaged one counts as missing.

A general cache such as joblib's has no checksums, and prunes only its own layout, so it would leave
behind the files of earlier releases.
"""

import contextlib
import functools
import hashlib
import os
import re
import time
from itertools import takewhile
from pathlib import Path

import numpy as np
import platformdirs

from yahtzee_env.support.storage import PARTIAL_SUFFIX, write_atomically

MAX_BYTES = 2 * 10**9
_DAY = 24 * 60 * 60
_DIGEST_SIZE = hashlib.sha256().digest_size
# The user may have chosen a folder that holds other things, so only these names are ever removed.
_HEX = "[0-9a-f]{16}"
_RULES = rf"(?:{_HEX}|(?:none|free|forced)-\d+)"  # a digest, or the first release's name
_COMPLETE = re.compile(rf"(?:tables/[\w-]+-{_RULES}|kernels/{_HEX}/\w+)-{_HEX}\.bin")
_PARTIAL = re.compile(rf"(?:tables|kernels/{_HEX})/\.{_HEX * 2}{re.escape(PARTIAL_SUFFIX)}")


def cache_folder() -> Path:
    chosen = os.environ.get("YAHTZEE_CACHE_DIR")
    if chosen:
        return Path(chosen).expanduser()
    return platformdirs.user_cache_path("yahtzee-env", appauthor=False)


@functools.cache
def fingerprint(source_file: str) -> str:
    """A digest of the code that `source_file` can depend on: its package, and the game."""
    folders = takewhile(lambda up: (up / "__init__.py").exists(), Path(source_file).parents)
    packages = {Path(__file__).parents[1], *list(folders)[-1:]}
    sources = {Path(source_file), *(file for one in packages for file in one.rglob("*.py"))}
    digest = hashlib.sha256()
    for source in sorted(sources):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:16]


def _digest(path: Path, content: bytes | memoryview) -> bytes:
    # The digest covers the name, so that a file copied over another one is refused too.
    digest = hashlib.sha256(path.name.encode())
    digest.update(content)
    return digest.digest()


def read_cached(path: Path) -> memoryview | None:
    """The content, or None if it is missing or damaged. It is a view, as tables can be large."""
    with contextlib.suppress(OSError):
        whole = np.fromfile(path, np.uint8).data
        if whole[:_DIGEST_SIZE] == _digest(path, whole[_DIGEST_SIZE:]):
            with contextlib.suppress(OSError):
                os.utime(path)  # `_prune` takes this as the time of last use
            return whole[_DIGEST_SIZE:]
    return None


def write_cached(path: Path, content: bytes | memoryview) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, _digest(path, content), content)
    _prune(path)


def _without_version(path: Path) -> str:
    return str(path).rpartition("-")[0]


def _cache_files(folder: Path) -> list[tuple[Path, os.stat_result]]:
    """The files that the cache wrote, with the most recently used first."""
    files = []
    for path in [*folder.glob("tables/*"), *folder.glob("kernels/*/*")]:
        name = path.relative_to(folder).as_posix()
        if _COMPLETE.fullmatch(name) or _PARTIAL.fullmatch(name):
            with contextlib.suppress(OSError):  # another process may be pruning too
                files.append((path, path.stat()))
    return sorted(files, key=lambda file: file[1].st_mtime, reverse=True)


def _prune(newest: Path) -> None:
    """Remove expired files, and then the least recently used until the rest fit."""
    size = 0
    for path, status in _cache_files(cache_folder()):
        is_partial = path.suffix == PARTIAL_SUFFIX
        # A partial file, or another version's copy of `newest`, may still be in use for a day.
        days = 1 if is_partial or _without_version(path) == _without_version(newest) else 30
        is_expired = time.time() - status.st_mtime > days * _DAY
        is_over_limit = not is_partial and size + status.st_size > MAX_BYTES
        if path == newest or not (is_expired or is_over_limit):
            size += status.st_size
            continue
        with contextlib.suppress(OSError):
            path.unlink()
            if path.parent.name != "tables":
                path.parent.rmdir()  # fails unless the folder is now empty
