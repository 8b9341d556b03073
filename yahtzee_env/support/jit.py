"""The decorators that compile kernels, and the parts that kernels are made of."""

import contextlib
import hashlib
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from numba.core.typing.templates import infer_global

from yahtzee_env.support.cache import cache_folder, fingerprint, read_cached, write_cached

Kernel = TypeVar("Kernel", bound=Callable[..., Any])
# Without Numba's runtime, kernels cannot allocate arrays. That turns off reference counting, which
# would cost more than a move does.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
_PARTS: list[Any] = []  # Numba refers to them only weakly


class _KernelCache(NullCache):  # type: ignore[misc]
    """Replaces Numba's cache, which misses a change to a callee in another file, runs a damaged
    file unchecked, and raises when the disk is full."""

    def __init__(self, kernel: Callable[..., Any]) -> None:
        self._kernel = kernel

    def _path(self, signature: Any, codegen: Any) -> Path:
        kernel = self._kernel
        made_for = (
            kernel.__module__,
            signature,
            codegen.magic_tuple(),
            sys.version,
            numba.__version__,
        )
        key = hashlib.sha256(str(made_for).encode()).hexdigest()[:16]
        folder = cache_folder() / "kernels" / fingerprint(kernel.__code__.co_filename)
        return folder / f"{kernel.__name__}-{key}.bin"

    def load_overload(self, signature: Any, context: Any) -> Any:
        content = read_cached(self._path(signature, context.codegen()))
        return CompileResult._rebuild(context, *pickle.loads(content)) if content else None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if not compiled.library.has_dynamic_globals:  # those hold this process's addresses
            with contextlib.suppress(OSError):
                write_cached(self._path(signature, compiled.codegen), dumps(compiled._reduce()))


def jit(kernel: Kernel) -> Kernel:
    """Compile `kernel` on first use, and cache the result where that is possible."""
    compiled = numba.njit(kernel, nogil=True, **_OPTIONS)
    compiled._cache = _KernelCache(kernel)
    return cast(Kernel, compiled)


def part(function: Kernel, fastmath: set[str] | bool = False) -> Kernel:
    """Inline `function` into the kernels that call it. A call from Python runs it uncompiled."""
    if numba.config.DISABLE_JIT:
        return function
    compiled = numba.njit(
        function, fastmath=fastmath, forceinline=True, no_cpython_wrapper=True, **_OPTIONS
    )
    # `overload` would do, but compiles a part again for each kind of caller.
    infer_global(function, numba.typeof(compiled))
    _PARTS.append(compiled)
    return function


def summing_part(function: Kernel) -> Kernel:
    """Like `part`, but floats may be added in any order, so that a sum can be vectorised."""
    return part(function, {"reassoc", "contract"})
