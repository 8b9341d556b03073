"""The user's cache folder. Each file starts with a digest, and a damaged one counts as missing."""

import contextlib
import functools
import hashlib
import importlib.resources
import os
import re
import time
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType

import numpy as np
import platformdirs

from yahtzee_env.support.storage import PARTIAL_SUFFIX, write_atomically

MAX_BYTES = 2 * 10**9
_PACKAGES = ("yahtzee_env", "yahtzee_agents")
_DAY = 24 * 60 * 60
_DIGEST_SIZE = hashlib.sha256().digest_size
# The user may have chosen a folder that holds other things, so only these names are ever removed.
_HEX = "[0-9a-f]{16}"
_COMPLETE = re.compile(rf"(?:tables/[\w-]+-{_HEX}|kernels/{_HEX}/\w+)-{_HEX}\.bin")
_PARTIAL = re.compile(rf"(?:tables|kernels/{_HEX})/\.{_HEX * 2}{re.escape(PARTIAL_SUFFIX)}")


def cache_folder() -> Path:
    chosen = os.environ.get("YAHTZEE_CACHE_DIR")
    if chosen:
        return Path(chosen).expanduser()
    return platformdirs.user_cache_path("yahtzee-env", appauthor=False)


@functools.cache
def _files_of(package: str) -> dict[str, Path]:
    """The file of each of our modules, and of each name that the package imports on first use."""
    folder, files = Path(str(importlib.resources.files(package))), {}
    for file in folder.rglob("*.py"):
        name = ".".join(file.relative_to(folder.parent).with_suffix("").parts)
        files[name.removesuffix(".__init__")] = file
    lazy = re.findall(r"from (\.\S+) import (\w+)", (folder / "__init__.pyi").read_text("utf-8"))
    return files | {f"{package}.{name}": files[package + module] for module, name in lazy}


def _without_lines(value: object, names: set[str]) -> object:
    """Compiled code, in a form that comments do not change. It adds the code's names to `names`."""
    if isinstance(value, CodeType):
        names.update(value.co_names)
        constants = [_without_lines(constant, names) for constant in value.co_consts]
        return value.co_code, value.co_names, value.co_varnames, constants
    return sorted(map(repr, value)) if isinstance(value, frozenset) else value


@functools.cache
def _digest_and_imports(file: Path) -> tuple[bytes, set[Path]]:
    names: set[str] = set()
    code = _without_lines(SourceFileLoader("any", str(file)).get_code("any"), names)
    imports = set()
    for module in names:
        if (package := module.partition(".")[0]) in _PACKAGES:
            imports |= set(map(_files_of(package).get, [module, *(f"{module}.{n}" for n in names)]))
    return hashlib.sha256(ascii(code).encode()).digest(), set(filter(None, imports))


@functools.cache
def fingerprint(source_file: str) -> str:
    """A digest of the code that a file can depend on: its own, and all of ours that it imports."""
    files = [Path(source_file)]
    for file in files:
        files += _digest_and_imports(file)[1].difference(files)
    digests = sorted(_digest_and_imports(file)[0] for file in files)
    return hashlib.sha256(b"".join(digests)).hexdigest()[:16]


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
