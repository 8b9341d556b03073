"""The user's cache folder. Each file carries a digest, so a damaged one counts as missing."""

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
_RULES = rf"(?:{_HEX}|(?:none|free|forced)-\d+)"  # a digest, or as the first release had them
_OURS = re.compile(rf"(?:tables/[\w-]+-{_RULES}|kernels/{_HEX}/\w+)-{_HEX}\.bin")
_HALF_WRITTEN = re.compile(rf"(?:tables|kernels/{_HEX})/\.{_HEX * 2}{re.escape(PARTIAL_SUFFIX)}")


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
    # With the name in the digest, a sound file in another's place is refused too.
    digest = hashlib.sha256(path.name.encode())
    digest.update(content)
    return digest.digest()


def read_cached(path: Path) -> memoryview | None:
    """Read without a copy, since a table may be hundreds of MB."""
    with contextlib.suppress(OSError):
        whole = np.fromfile(path, np.uint8).data
        if whole[:_DIGEST_SIZE] == _digest(path, whole[_DIGEST_SIZE:]):
            with contextlib.suppress(OSError):
                os.utime(path)  # `_prune` goes by the last use
            return whole[_DIGEST_SIZE:]
    return None


def write_cached(path: Path, content: bytes | memoryview) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, _digest(path, content), content)
    _prune(path)


def _without_version(path: Path) -> str:
    return str(path).rpartition("-")[0]


def _prune(newest: Path) -> None:
    """Remove what has lain unused, and then the least recently used until the rest fits."""
    folder, files = cache_folder(), []
    for path in [*folder.glob("tables/*"), *folder.glob("kernels/*/*")]:
        with contextlib.suppress(OSError):  # another process may be pruning too
            name = path.relative_to(folder).as_posix()
            if (is_whole := bool(_OURS.fullmatch(name))) or _HALF_WRITTEN.fullmatch(name):
                files.append((path.stat(), path, is_whole))
    size = 0
    for status, path, is_whole in sorted(files, key=lambda file: -file[0].st_mtime):
        # Another version's copy, or half a file, gets a day in case it is still in use.
        days = 30 if is_whole and _without_version(path) != _without_version(newest) else 1
        is_full = is_whole and size + status.st_size > MAX_BYTES
        if path == newest or not (is_full or time.time() - status.st_mtime > days * _DAY):
            size += status.st_size
            continue
        with contextlib.suppress(OSError):
            path.unlink()
            if path.parent.name != "tables":
                path.parent.rmdir()  # if that was the last
