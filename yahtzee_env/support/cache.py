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
_OURS = re.compile(
    rf"(?:tables|kernels/[0-9a-f]{{16}})/"
    rf"(?:(?P<thing>[\w-]+)-[0-9a-f]{{16}}\.bin|\.[0-9a-f]{{32}}{re.escape(PARTIAL_SUFFIX)})"
)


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


def _prune(newest: Path) -> None:
    """Remove what has lain unused, and then the least recently used until the rest fits."""
    folder, files = cache_folder(), []
    for path in [*folder.glob("tables/*"), *folder.glob("kernels/*/*")]:
        with contextlib.suppress(OSError):  # another process may be pruning too
            if name := _OURS.fullmatch(path.relative_to(folder).as_posix()):
                files.append((path.stat(), path, name["thing"]))
    size, replaced = 0, (newest.parent, newest.name.rpartition("-")[0])
    for status, path, thing in sorted(files, key=lambda file: -file[0].st_mtime):
        # Another version's copy, or half a file, gets a day in case it is still in use.
        days = 1 if thing is None or (path.parent, thing) == replaced else 30
        is_full = thing is not None and size + status.st_size > MAX_BYTES
        if path == newest or not (is_full or time.time() - status.st_mtime > days * _DAY):
            size += status.st_size
            continue
        with contextlib.suppress(OSError):
            path.unlink()
            if path.parent.name != "tables":
                path.parent.rmdir()  # if that was the last
