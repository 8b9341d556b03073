"""Work that a GPU repeats without Python."""

import gc
from collections.abc import Callable

import torch

_WARM_UPS = 3  # calls that compile, make the optimiser's state and set up CUDA's libraries


class CudaGraph:
    """Does some work once at each call: in Python at first, and then by replaying its kernels.

    So the work must be the same each time, keep what lasts in tensors that stay in place, and read
    no value on the host. It is not stored, since its owner would then be in a cycle with the graph.
    """

    def __init__(self, device: torch.device) -> None:
        self._device, self._calls = device, 0
        self._stream = torch.cuda.Stream(device)  # type: ignore[no-untyped-call]
        self._graph = torch.cuda.CUDAGraph()

    def run(self, work: Callable[[], None]) -> None:
        with torch.cuda.device(self._device):
            if self._calls < _WARM_UPS:
                self._stream.wait_stream(torch.cuda.current_stream())
                with torch.cuda.stream(self._stream):
                    work()
                torch.cuda.synchronize()
            else:
                if self._calls == _WARM_UPS:
                    gc.collect()  # destroying an old graph during a capture would break it
                    # Other threads, such as a tracker's, must not end the capture.
                    with torch.cuda.graph(self._graph, None, self._stream, "thread_local"):
                        work()  # recorded, and not run
                self._graph.replay()
        self._calls += 1
