"""Fresh arrays from memory that earlier ones no longer need.

The system hands out large blocks page by page, which costs more than filling them does.
"""

import math
import weakref
from typing import Any

import numpy as np

from yahtzee_env.support.arrays import Array

_SMALLEST = 2**18  # items. Below this, the allocator recycles by itself.
_MOST_SPARES = 8


class Recycler:
    def __init__(self) -> None:
        self._spares: list[Array] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return Recycler, ()

    def empty(self, shape: tuple[int, ...], dtype: Any) -> Array:
        """`np.empty`. Its memory is used again only once the array and all its views have gone."""
        if math.prod(shape) < _SMALLEST:
            return np.empty(shape, dtype)
        size = math.prod(shape) * np.dtype(dtype).itemsize
        spares = (i for i, spare in enumerate(self._spares) if len(spare) == size)
        place = next(spares, None)
        memory = np.empty(size, np.uint8) if place is None else self._spares.pop(place)
        del self._spares[:-_MOST_SPARES]
        # Views keep alive the first array that was made from a buffer, which is this one.
        array = np.frombuffer(memory.data, dtype)
        weakref.finalize(array, self._spares.append, memory).atexit = False
        return array.reshape(shape)
