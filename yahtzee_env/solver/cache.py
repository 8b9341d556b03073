"""Tables that are built on first use and kept in the user's cache folder."""

import contextlib
import hashlib
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

from yahtzee_env.arrays import Floats
from yahtzee_env.rules import Rules, bonus_limit
from yahtzee_env.storage import cache_folder, fingerprint, write_atomically

_DIGEST_SIZE = hashlib.sha256().digest_size


def _digest(path: Path, table: bytes) -> bytes:
    # With the name in the digest, a sound table for other rules is refused too.
    digest = hashlib.sha256(path.name.encode())
    digest.update(table)
    return digest.digest()


def _read(path: Path) -> Floats | None:
    with contextlib.suppress(OSError), path.open("rb") as file:
        digest, table = file.read(_DIGEST_SIZE), file.read()
        if digest == _digest(path, table):
            return np.frombuffer(table, np.float32).copy()
    return None


def cached_table(name: str, rules: Rules, build: Callable[[Rules], Floats]) -> Floats:
    """`build(rules)`, flattened: from the cache if it is there and sound, and built if not."""
    code = fingerprint(build.__code__.co_filename)
    path = cache_folder() / "tables" / f"{name}-{rules.joker}-{bonus_limit(rules)}-{code}.bin"
    table = _read(path)
    if table is None:
        print(f"Building the {name} table for the rules: {rules}.", file=sys.stderr)
        table = build(rules).ravel()
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, _digest(path, table.tobytes()) + table.tobytes())
        except OSError as error:
            print(
                f"It cannot be kept in {path.parent} ({error.strerror}), so it will be built again "
                "next time. Set YAHTZEE_CACHE_DIR to a folder that can be written.",
                file=sys.stderr,
            )
    return table
