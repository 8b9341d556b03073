"""Keeping training apart from the program that asked for it."""

import contextlib
import random
import re
from collections.abc import Iterator

import numpy as np
import torch

from yahtzee_env.support.errors import InputError, quoted

_CPU = torch.device("cpu")
_NO_MEMORY = re.compile("can't allocate memory|not enough memory|out of memory|bad_alloc")


def check_device(device: str) -> None:
    try:
        torch.zeros(1, device=None if device == "auto" else device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).partition("\n")[0][:200]
        raise InputError(f"device {quoted(device)} cannot be used ({cause}). Try cpu.") from None


@contextlib.contextmanager
def own_generators(seed: int, device: torch.device = _CPU) -> Iterator[None]:
    """Seed the global generators, which SB3 and torch draw from, and put them back afterwards."""
    pythons, numpys = random.getstate(), np.random.get_state()
    others = [] if device == _CPU else [device]
    with torch.random.fork_rng(others, device_type=device.type if others else "cuda"):
        random.seed(seed)
        np.random.seed(seed)
        (torch if others else torch.default_generator).manual_seed(seed)
        try:
            yield
        finally:
            random.setstate(pythons)
            np.random.set_state(numpys)


@contextlib.contextmanager
def torch_settings(threads: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)  # tiny gradients would slow every product that they enter
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(before)


@contextlib.contextmanager
def memory_errors() -> Iterator[None]:
    """Raise MemoryError where torch's allocators raise RuntimeError."""
    try:
        yield
    except RuntimeError as error:
        if _NO_MEMORY.search(str(error)):
            raise MemoryError(str(error)) from error
        raise
