"""Using torch without changing the random generators or the settings of the calling program."""

import contextlib
import random
import threading
from collections.abc import Iterator

import numpy as np
import torch

_CPU = torch.device("cpu")
_DENORMAL = np.finfo(np.float32).smallest_subnormal
_generators = threading.RLock()


@contextlib.contextmanager
def own_generators(seed: int, device: torch.device = _CPU) -> Iterator[None]:
    """Seed the global generators, which SB3 and torch draw from, and put them back afterwards.

    A process has one set of them, so its threads take turns in this block.
    """
    others = [] if device == _CPU else [device]
    with _generators, torch.random.fork_rng(others, device_type=device.type if others else "cuda"):
        pythons, numpys = random.getstate(), np.random.get_state()
        random.seed(seed)
        np.random.seed(seed)
        torch.default_generator.manual_seed(seed)
        if others:  # `torch.manual_seed` would seed every other GPU too
            with torch.accelerator.device_index(device.index):
                torch.get_device_module(device).manual_seed(seed)
        try:
            yield
        finally:
            random.setstate(pythons)
            np.random.set_state(numpys)


@contextlib.contextmanager
def torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextlib.contextmanager
def playing() -> Iterator[None]:
    """No gradients, and one thread: torch's pool of threads hangs in a forked child, and makes a
    small batch many times slower when another process has a core."""
    with torch_threads(1), torch.no_grad():
        yield


@contextlib.contextmanager
def building(seed: int = 2**32 - 1) -> Iterator[None]:
    """For making a network. One that will receive weights takes a seed that runs do not, which
    exposes any random constants that a user's trunk fails to store."""
    with own_generators(seed), torch_threads(1):
        yield


@contextlib.contextmanager
def flushing_denormals(in_new_threads: bool = False) -> Iterator[None]:
    """Count the tiniest floats as 0. Such gradients slow every product that they enter."""
    was_flushing = bool(_DENORMAL * 2 == 0)  # torch cannot be asked
    if not in_new_threads and torch.get_num_threads() > 1:
        torch.zeros(2**16)  # starts torch's threads, which would copy the setting and keep it
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(was_flushing)
