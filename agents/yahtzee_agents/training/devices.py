"""Where a run trains: its device and its backend."""

import contextlib
import re
import warnings
from collections.abc import Iterator

import torch

from yahtzee_agents.algorithms.recipe import Recipe
from yahtzee_env import InputError
from yahtzee_env.support.errors import quoted

_NO_MEMORY = re.compile("can't allocate memory|not enough memory|out of memory|bad_alloc")
_SIZES = ("n_envs", "n_steps", "batch_size", "buffer_size", "net_arch")


def has_gpu() -> bool:
    return torch.cuda.is_available()


def lacks_its_gpu(recipe: Recipe) -> bool:
    return recipe.device.startswith("cuda") and not has_gpu()


def check_device(recipe: Recipe) -> None:
    if lacks_its_gpu(recipe):
        raise InputError(
            f"device {quoted(recipe.device)} cannot be used: torch sees no GPU here. "
            "Train the recipe default, which is made for a CPU, or add --set device=cpu."
        )
    try:
        torch.zeros(1, device=None if recipe.device == "auto" else recipe.device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).partition("\n")[0][:200]
        raise InputError(
            f"device {quoted(recipe.device)} cannot be used ({cause}). Try cpu."
        ) from None


def placed(recipe: Recipe) -> Recipe:
    """The recipe, with the device and the backend that `auto` means on this machine."""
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
    return recipe.model_copy(update={"device": device, "backend": backend})


@contextlib.contextmanager
def torch_errors(recipe: Recipe) -> Iterator[None]:
    """Say which setting to change where torch runs out of memory, or cannot compile."""
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if isinstance(error, MemoryError) or _NO_MEMORY.search(str(error)):
            *keys, last = (key for key in _SIZES if hasattr(recipe, key))
            remedy = f"Free memory on {recipe.device}, or lower {', '.join(keys)} or {last}."
            shortage = MemoryError(str(error))
            shortage.add_note(remedy)
            raise shortage from error
        if isinstance(error, torch._dynamo.exc.BackendCompilerFailed):
            cause = str(error).partition("\n")[0][:200]
            raise InputError(f"torch cannot compile here ({cause}). Set compile: false.") from error
        raise
