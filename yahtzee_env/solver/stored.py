"""Tables that are built on first use and kept in the user's cache folder."""

import sys
from collections.abc import Callable

import numpy as np

from yahtzee_env.game.rules import Rules, bonus_limit
from yahtzee_env.support.arrays import Floats
from yahtzee_env.support.cache import cache_folder, fingerprint, read_cached, write_cached


def cached_table(name: str, rules: Rules, build: Callable[[Rules], Floats]) -> Floats:
    """`build(rules)`, flattened: from the cache if it is there and sound, and built if not."""
    code = fingerprint(build.__code__.co_filename)
    path = cache_folder() / "tables" / f"{name}-{rules.joker}-{bonus_limit(rules)}-{code}.bin"
    if content := read_cached(path):
        return np.frombuffer(content, np.float32).copy()
    print(f"Building the {name} table for the rules: {rules}.", file=sys.stderr)
    table = build(rules).ravel()
    try:
        write_cached(path, table.tobytes())
    except OSError as error:
        print(
            f"It cannot be kept in {path.parent} ({error.strerror}), so it will be built again "
            "next time. Set YAHTZEE_CACHE_DIR to a folder that can be written.",
            file=sys.stderr,
        )
    return table
