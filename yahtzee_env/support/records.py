"""Many tables as one argument of a kernel.

Each table has room for the largest game, so every game's record has the same type, and one
compilation serves them all. Numba takes microseconds to unpack a tuple of arrays, and next to
nothing for one array that holds a record.
"""

import typing
from typing import Annotated, Any, Generic, TypeVar

import numpy as np

Record = TypeVar("Record")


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
    return typing.cast(Packed[Record], packed)
