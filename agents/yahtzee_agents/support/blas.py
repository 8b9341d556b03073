"""Limiting the threads of NumPy's matrix products."""

import contextlib
import functools
import threading
from collections.abc import Iterator

from threadpoolctl import ThreadpoolController

_thread_pools = functools.cache(ThreadpoolController)
_lock, _limits, _users = threading.Lock(), contextlib.ExitStack(), 0


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """Products this small gain little from threads, and stall when another process has a core.

    The limit is the whole process's, and it changes how products round. So it stays until the last
    of the program's threads has left this block.
    """
    global _users
    with _lock:
        if not _users:
            _limits.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limits.close()
