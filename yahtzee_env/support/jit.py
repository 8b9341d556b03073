"""Compiling kernels and their parts, and passing them many tables as one argument.

Each table has room for the largest game, so every game's record has the same type, and one
compilation serves them all. Numba takes microseconds to unpack a tuple of arrays, and next to
nothing for one array that holds a record.
"""

import contextlib
import hashlib
import pickle
import sys
import typing
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Generic, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from numba.core.typing.templates import infer_global

from yahtzee_env.support.cache import cache_folder, fingerprint, read_cached, write_cached

Kernel = TypeVar("Kernel", bound=Callable[..., Any])
Record = TypeVar("Record")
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


def part(function: Kernel) -> Kernel:
    """Inline `function` into the kernels that call it. A call from Python runs it uncompiled."""
    if numba.config.DISABLE_JIT:
        return function
    compiled = numba.njit(function, forceinline=True, no_cpython_wrapper=True, **_OPTIONS)
    # `overload` would do, but compiles a part again for each kind of caller.
    infer_global(function, numba.typeof(compiled))
    _PARTS.append(compiled)
    return function


class Packed(Generic[Record]):
    """The type of an array that holds one record. Its fields are those that `Record` annotates."""

    def __getitem__(self, index: int) -> Record:
        raise NotImplementedError


def _dtype(kind: Any) -> Any:
    if kind in (int, float):
        return np.dtype(kind)
    if typing.get_origin(kind) is Annotated:
        return np.dtype(kind.__metadata__)  # the items' type, and the shape
    fields = typing.get_type_hints(kind, include_extras=True)
    # With the JIT off, NumPy's own attributes would hide fields of the same names.
    assert not any(hasattr(np.record, name) for name in fields)
    return np.dtype((np.record, np.dtype([(n, _dtype(k)) for n, k in fields.items()], align=True)))


def pack(kind: type[Record], **values: Any) -> Packed[Record]:
    """A record of type `kind`. A table that is smaller than its field is padded with zeros."""
    packed: Any = np.zeros(1, _dtype(kind))
    assert values.keys() == set(packed.dtype.names)
    for name, value in values.items():
        if packed[name].ndim == 1:
            packed[name] = value
        else:
            packed[name][(0, *map(slice, np.shape(value)))] = value
    return cast(Packed[Record], packed)
