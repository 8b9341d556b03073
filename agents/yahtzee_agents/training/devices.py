"""Where and how a run trains: its device, backend, precision and threads."""

import contextlib
import functools
import os
import re
import statistics
import time
import warnings
from collections.abc import Callable, Iterator
from itertools import pairwise

import llvmlite.binding
import psutil
import torch

from yahtzee_agents.algorithms.recipe import Recipe
from yahtzee_env import InputError
from yahtzee_env.support.errors import quoted
from yahtzee_env.support.machine import usable_cores

_COUNTS = (4, 2)  # our products are too small to share among more
_SECONDS_BETWEEN_LOOKS = 0.3
_SECONDS_TO_TRUST_A_PACE = 6
_TOLERATED_LOAD = 0.25  # in cores
_LARGE = 2**18  # hidden units times rows
_ROLLOUTS_FOR_THREADS = 30  # in a shorter run, the trials would cost more than threads gain
_NO_MEMORY = re.compile("can't allocate memory|not enough memory|out of memory|bad_alloc")
_SIZES = ("n_envs", "n_steps", "batch_size", "buffer_size", "net_arch")


def has_gpu() -> bool:
    return torch.cuda.is_available()


def lacks_its_gpu(recipe: Recipe) -> bool:
    return recipe.device.startswith("cuda") and not has_gpu()


def check_device(recipe: Recipe) -> None:
    if lacks_its_gpu(recipe):
        is_cpu_build = not torch.backends.cuda.is_built()  # type: ignore[no-untyped-call]
        build = (
            f" This torch, {torch.__version__}, is a CPU build: get a CUDA build from pytorch.org."
        )
        raise InputError(
            f"device {quoted(recipe.device)} cannot be used: torch sees no GPU here."
            f"{build * is_cpu_build} "
            "Train the recipe default, which is made for a CPU, or add --set device=cpu."
        )
    try:
        torch.zeros(1, device=None if recipe.device == "auto" else recipe.device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).partition("\n")[0][:200]
        raise InputError(
            f"device {quoted(recipe.device)} cannot be used ({cause}). Try cpu."
        ) from None


def has_bfloat16(device: str) -> bool:
    """Whether the device has instructions for it. Emulating them is slower than float32."""
    if device.startswith("cuda"):
        return torch.cuda.get_device_capability(device) >= (8, 0)
    if device != "cpu" or not torch.backends.mkldnn.is_available():  # type: ignore[no-untyped-call]
        return False
    return bool(llvmlite.binding.get_host_cpu_features().get("avx512bf16"))


def _is_large(recipe: Recipe) -> bool:
    """A smaller batch is quicker in float32, and on one thread."""
    return recipe.largest_batch * sum(recipe.net_arch) >= _LARGE


def placed(recipe: Recipe) -> Recipe:
    """The recipe, with the device, backend and precision that `auto` means on this machine."""
    device, backend = recipe.device, recipe.backend
    if device == "auto":
        device = "cuda" if has_gpu() else "cpu"
    if backend == "auto":
        backend = "torch" if device.startswith("cuda") else "numba"
        if backend == "torch" and (uncovered := recipe.not_on_torch()):
            warnings.warn(f"{uncovered} This run takes backend: numba.", stacklevel=3)
            backend = "numba"
    if backend == "numba" and getattr(recipe, "compile", False):
        warnings.warn("compile has no effect without backend: torch.", stacklevel=3)
    chosen: dict[str, str] = {"device": device, "backend": backend}
    if getattr(recipe, "precision", None) == "auto":
        pays = has_bfloat16(device) and _is_large(recipe)
        chosen["precision"] = "bfloat16" if pays else "float32"
    return recipe.model_copy(update=chosen)


@contextlib.contextmanager
def torch_errors(recipe: Recipe) -> Iterator[None]:
    """Say which setting to change where torch runs out of memory, or cannot compile."""
    try:
        yield
    except (RuntimeError, MemoryError, InputError) as raised:
        error = raised.__cause__ if isinstance(raised, InputError) else raised  # in a user's method
        if isinstance(error, MemoryError) or _NO_MEMORY.search(str(error)):
            *keys, last = (key for key in _SIZES if key in type(recipe).model_fields)
            remedy = f"Free memory on {recipe.device}, or lower {', '.join(keys)} or {last}."
            shortage = MemoryError(str(error))
            shortage.add_note(remedy)
            raise shortage from error
        if isinstance(error, torch._dynamo.exc.ShortenTraceback):  # a missing Triton is one too
            cause = str(error).partition("\n")[0][:200]
            raise InputError(f"torch cannot compile here ({cause}). Set compile: false.") from error
        raise


def _gains_from_threads(recipe: Recipe) -> bool:
    is_plain = recipe.device == "cpu" and not getattr(recipe, "compile", False)
    return _is_large(recipe) and is_plain and recipe.rollouts >= _ROLLOUTS_FOR_THREADS


def _cores_and_others_seconds() -> tuple[int, float]:
    """The cores that this process may run on, and the time that others have used on them."""
    times = psutil.cpu_times(percpu=True)
    if hasattr(os, "sched_getaffinity"):
        times = [one for core, one in enumerate(times) if core in os.sched_getaffinity(0)] or times
    busy = sum(one.user + one.system + getattr(one, "nice", 0) for one in times)
    return len(times), busy - time.process_time()


class IdleCores:
    """Chooses the number of threads for each rollout: the quickest for which there are idle cores.

    torch's threads spin while they wait for each other. So a second thread helps while its core is
    idle, and makes a run ten times slower once another process takes that core.

    A library may round a sum differently when threads share it. So a number is used only if `trial`
    gives the same result for it as for one thread, and a seed's weights never depend on the load.
    """

    def __init__(self, recipe: Recipe, trial: Callable[[int], object]) -> None:
        is_free = recipe.threads == "auto" and _gains_from_threads(recipe)
        most = min(torch.get_num_threads(), usable_cores()) if is_free else 1
        self._counts, self._trial = [n for n in _COUNTS if n <= most], functools.cache(trial)
        self._paces: dict[int, tuple[float, float]] = {}  # seconds a rollout, and when measured
        self._threads = 1 if recipe.threads == "auto" else recipe.threads
        self._others = _cores_and_others_seconds()[1]
        self._calls = [time.monotonic()]  # their times since the last look

    def threads(self) -> int:
        """Call this before each rollout."""
        if not self._counts:
            return self._threads
        self._calls.append(now := time.monotonic())
        if (seconds := now - self._calls[0]) < _SECONDS_BETWEEN_LOOKS:
            return self._threads
        # A virtual machine's cores can look idle and still be shared, so speed has the last word.
        laps = (later - earlier for earlier, later in pairwise(self._calls))
        self._paces[self._threads] = statistics.median(laps), now
        paces = {
            n: pace for n, (pace, at) in self._paces.items() if now - at < _SECONDS_TO_TRUST_A_PACE
        }
        cores, others = _cores_and_others_seconds()
        free = cores - (others - self._others) / seconds + _TOLERATED_LOAD
        usable = [n for n in self._counts if n <= free and self._trial(n) == self._trial(1)]
        self._threads = min([*usable, 1], key=lambda n: paces.get(n, 0))  # so each gets a try
        self._calls, self._others = [time.monotonic()], _cores_and_others_seconds()[1]
        return self._threads
