"""The one decorator that compiles kernels."""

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

from yahtzee_env.support.cache import cache_folder, fingerprint, read_cached, write_cached

Kernel = TypeVar("Kernel", bound=Callable[..., Any])


class _KernelCache(NullCache):  # type: ignore[misc]
    """In place of Numba's own cache, which misses a change to a callee in another file, runs a
    damaged file unchecked, and raises when the disk is full."""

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
        context.refresh()
        content = read_cached(self._path(signature, context.codegen()))
        return content and CompileResult._rebuild(context, *pickle.loads(content))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if not compiled.library.has_dynamic_globals:  # those hold this process's addresses
            with contextlib.suppress(OSError):
                write_cached(self._path(signature, compiled.codegen), dumps(compiled._reduce()))


def jit(kernel: Kernel, fastmath: set[str] | bool = False) -> Kernel:
    """Compile `kernel` on first use, and cache the result where that is possible.

    Kernels cannot allocate arrays: that turns off reference counting, which would cost more
    than a move does.
    """
    compiled = numba.njit(
        kernel, fastmath=fastmath, nogil=True, error_model="numpy", forceinline=True, _nrt=False
    )
    compiled._cache = _KernelCache(kernel)
    return cast(Kernel, compiled)


def jit_sums(kernel: Kernel) -> Kernel:
    """`jit`, free to add floats in any order, which a sum needs to be vectorised."""
    return jit(kernel, {"reassoc", "contract"})
