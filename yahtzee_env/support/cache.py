"""The user's cache folder. Each file carries a digest, so a damaged one counts as missing."""

import contextlib
import functools
import hashlib
import os
from itertools import takewhile
from pathlib import Path

import numpy as np
import platformdirs

from yahtzee_env.support.storage import write_atomically

_DIGEST_SIZE = hashlib.sha256().digest_size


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
            return whole[_DIGEST_SIZE:]
    return None


def write_cached(path: Path, content: bytes | memoryview) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, _digest(path, content), content)
