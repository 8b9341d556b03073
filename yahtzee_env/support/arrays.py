"""Names for the kinds of array that pass between modules, and a pool that reuses their memory."""

import math
import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Bools = NDArray[np.bool_]
Floats = NDArray[np.float32]
Ints = NDArray[np.int64]

_MIN_ITEMS = 2**18  # the allocator already reuses smaller blocks
_MAX_SPARES = 8


class Recycler:
    """A new large block causes a page fault for each page, which costs more than filling it."""

    def __init__(self) -> None:
        self._spares: list[Array] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return Recycler, ()

    def empty(self, shape: tuple[int, ...], dtype: Any) -> Array:
        """`np.empty`. Its memory is used again only once the array and all its views have gone."""
        if math.prod(shape) < _MIN_ITEMS:
            return np.empty(shape, dtype)
        size = math.prod(shape) * np.dtype(dtype).itemsize
        spares = (i for i, spare in enumerate(self._spares) if len(spare) == size)
        place = next(spares, None)
        memory = np.empty(size, np.uint8) if place is None else self._spares.pop(place)
        del self._spares[:-_MAX_SPARES]
        # Views keep alive the first array that was made from a buffer, which is this one.
        array = np.frombuffer(memory.data, dtype)
        weakref.finalize(array, self._spares.append, memory).atexit = False
        return array.reshape(shape)
