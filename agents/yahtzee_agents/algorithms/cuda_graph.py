"""Work that a GPU repeats without Python."""

from collections.abc import Callable

import torch


class CudaGraph:
    """Does `work` at the first call and captures its kernels, which later calls queue again.

    So `work` must keep its results in tensors that stay in place, and read no value on the host.
    """

    def __init__(self, work: Callable[[], None], device: torch.device) -> None:
        self._work, self._device = work, device
        self._graph: torch.cuda.CUDAGraph | None = None

    def __call__(self) -> None:
        with torch.cuda.device(self._device):
            if self._graph:
                self._graph.replay()
            else:
                self._graph = self._run_and_capture()

    def _run_and_capture(self) -> torch.cuda.CUDAGraph:
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()  # type: ignore[no-untyped-call]
        precision = torch.get_float32_matmul_precision()
        torch.set_float32_matmul_precision("high")  # TensorFloat-32, which the graph keeps
        try:
            torch.cuda.synchronize()
            with torch.cuda.stream(stream):
                self._work()  # which also compiles, and makes the optimiser's state
            with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                self._work()  # recorded, and not run
        finally:
            torch.set_float32_matmul_precision(precision)
        return graph
