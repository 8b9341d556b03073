"""Work that a GPU repeats without Python."""

from collections.abc import Callable

import torch

_WARM_UPS = 3  # calls that compile, make the optimiser's state and set up CUDA's libraries


class CudaGraph:
    """Does `work` once at each call: in Python at first, and then by replaying its kernels.

    So `work` must keep its results in tensors that stay in place, and read no value on the host.
    """

    def __init__(self, work: Callable[[], None], device: torch.device) -> None:
        self._work, self._device, self._calls = work, device, 0
        self._stream = torch.cuda.Stream(device)  # type: ignore[no-untyped-call]
        self._graph = torch.cuda.CUDAGraph()

    def __call__(self) -> None:
        self._calls += 1
        with torch.cuda.device(self._device):
            if self._calls > _WARM_UPS:
                self._graph.replay()
            else:
                self._warm_up(then_capture=self._calls == _WARM_UPS)

    def _warm_up(self, then_capture: bool) -> None:
        precision = torch.get_float32_matmul_precision()
        torch.set_float32_matmul_precision("high")  # TensorFloat-32, which the graph keeps
        try:
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                self._work()
            torch.cuda.synchronize()
            if then_capture:
                # Other threads, such as TensorBoard's writer, must not end the capture.
                with torch.cuda.graph(self._graph, None, self._stream, "thread_local"):
                    self._work()  # recorded, and not run
        finally:
            torch.set_float32_matmul_precision(precision)
