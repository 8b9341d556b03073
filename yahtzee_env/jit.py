"""The one decorator that compiles kernels."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from yahtzee_env.storage import cache_folder, fingerprint, is_writable

Kernel = TypeVar("Kernel", bound=Callable[..., Any])


def jit(kernel: Kernel, fastmath: set[str] | bool = False) -> Kernel:
    """Compile `kernel` on first use, and cache the result where a folder is writable.

    Numba's own cache misses a change to a callee in another file, so ours lives in a folder
    named after all the sources. Kernels cannot allocate arrays: that turns off reference
    counting, which would cost more than a move does.
    """
    folder = cache_folder() / "kernels" / fingerprint(kernel.__code__.co_filename)
    compile_kernel = numba.njit(
        cache=is_writable(folder),
        fastmath=fastmath,
        nogil=True,
        error_model="numpy",
        forceinline=True,
        _nrt=False,
    )
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    try:
        return cast(Kernel, compile_kernel(kernel))
    finally:
        numba.config.CACHE_DIR = users_folder


def jit_sums(kernel: Kernel) -> Kernel:
    """`jit`, free to add floats in any order, which a sum needs to be vectorised."""
    return jit(kernel, {"reassoc", "contract"})
