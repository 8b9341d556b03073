"""Importing code on demand: an optional extra, or what a user names as `module:name`."""

import ast
import contextlib
import hashlib
import importlib
import importlib.util
import pkgutil
import re
import sys
import traceback
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from yahtzee_env import InputError
from yahtzee_env.support.errors import quoted
from yahtzee_env.support.storage import note_read

CODE_NAME = r"[\w.-]+:[\w.]+"
_OURS = ("yahtzee_agents", "yahtzee_env")
_trusted: ContextVar[bool | str] = ContextVar("trusted", default=False)


def require(extra: str, purpose: str, *modules: str) -> None:
    for module in modules:
        try:
            importlib.import_module(module)
        except ImportError as error:
            raise InputError(
                f"{purpose} needs the {extra} extra ({error}). "
                f'In the project\'s folder, run: pip install ".[{extra}]"'
            ) from None


def is_code(name: str) -> bool:
    return re.fullmatch(CODE_NAME, name) is not None


def _module_of(name: str) -> str:
    return name.partition(":")[0].removesuffix(".py")


def import_named(name: str) -> Any:
    """The object that `module:name` stands for. The module may be in the working folder."""
    if str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))
    importlib.invalidate_caches()
    found = importlib.import_module(_module_of(name))
    if file := getattr(found, "__file__", None):
        note_read(Path(file))
    return pkgutil.resolve_name(f"{found.__name__}:{name.partition(':')[2]}")


@contextlib.contextmanager
def trusting(code: bool | str) -> Iterator[None]:
    """Within the block, `users_class` may import any class if `code` is true, or the one named."""
    token = _trusted.set(code)
    try:
        yield
    finally:
        _trusted.reset(token)


def users_class(name: str) -> Any:
    """The subclass of `PPO` that a recipe or a stored file names. All such imports pass here."""
    if _trusted.get() not in (True, name):
        raise InputError(
            f"This agent was trained by the class {quoted(name)}, and opening it runs that code. "
            "If you trust it, add --trust-code, or trust_code=True in Python."
        )
    is_new = _module_of(name) not in sys.modules
    with blaming(f"Importing {name}"):
        found = import_named(name)
    if not (isinstance(found, type) and hasattr(found, "shape_rewards")):
        raise InputError(f"{name} must be a subclass of yahtzee_agents.PPO, not {quoted(found)}.")
    if is_new:
        _digests([_module_of(name), found.__module__])  # notes which text was imported
    return found


@contextlib.contextmanager
def blaming(what: str) -> Iterator[None]:
    """Turn an exception into an InputError that names `what`, and shows the user's traceback."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        fault = InputError(f"{what} failed with {type(error).__name__}: {cause}")
        frames = [
            (frame, line)
            for frame, line in traceback.walk_tb(error.__traceback__)
            if _is_users(frame.f_globals.get("__name__", ""), frame.f_code.co_filename)
        ]
        if lines := traceback.StackSummary.extract(iter(frames)).format():
            lines = ["Traceback of your code:\n", *lines, *traceback.format_exception_only(error)]
        for line in "".join(lines).splitlines():
            fault.add_note(line)
        raise fault from error


def _is_users(module: str, file: str) -> bool:
    """Whether this is neither our code, nor Python's, nor an installed library's."""
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)
    return not is_installed and module.partition(".")[0] not in (*_OURS, *sys.stdlib_module_names)


def _imports_in(source: str, package: str | None) -> Iterator[str]:
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (module, *(f"{module}.{alias.name}" for alias in node.names))


def _users_file(module: str, own_package: str) -> str | None:
    """A module's source file, if it is the user's. Looking inside a library would import it."""
    package = module.partition(".")[0]
    with contextlib.suppress(ImportError, ValueError):
        top = importlib.util.find_spec(package)
        places = [*(top.submodule_search_locations or [top.origin or ""])] if top else []
        if places and (package == own_package or _is_users(package, places[0])):
            return getattr(importlib.util.find_spec(module), "origin", None)
    return getattr(sys.modules.get(module), "__file__", None) if module == "__main__" else None


def digests_of(name: str) -> dict[str, str]:
    """The SHA-256 of a class's module, and of each module of the user's that it imports."""
    digests = _digests([_module_of(name), users_class(name).__module__])
    for module, digest in digests.items():
        if getattr(getattr(sys.modules.get(module), "__spec__", None), "sha256", digest) != digest:
            raise InputError(
                f"{module} was edited after Python imported it, so its old code would run. "
                "Restart Python, or call importlib.reload on it."
            )
    return digests


def _digests(modules: list[str]) -> dict[str, str]:
    digests = {}
    for module in modules:
        file = _users_file(module, modules[0].partition(".")[0]) or ""  # a notebook has none
        if file.endswith(".py") and module not in digests:
            source = importlib.util.decode_source(Path(file).read_bytes())
            digests[module] = hashlib.sha256(source.encode()).hexdigest()
            if spec := getattr(sys.modules.get(module), "__spec__", None):
                vars(spec).setdefault("sha256", digests[module])  # a reload makes a new spec
            modules += _imports_in(
                source, module if file.endswith("__init__.py") else module.rpartition(".")[0]
            )
    return digests
