import numpy as np
import pytest
import torch

from yahtzee_env.support.arrays import Recycler

SHAPE = (1024, 512)


@pytest.mark.parametrize(
    "hold", [lambda array: array, lambda array: array[3:, 5], torch.from_numpy, memoryview]
)
def test_memory_is_reused_only_when_no_view_of_it_remains(hold):
    recycler = Recycler()
    first = recycler.empty(SHAPE, np.float32)
    address, held = first.ctypes.data, hold(first)
    del first
    second = recycler.empty(SHAPE, np.float32)
    assert second.ctypes.data != address
    del held
    assert recycler.empty(SHAPE, np.float32).ctypes.data == address
