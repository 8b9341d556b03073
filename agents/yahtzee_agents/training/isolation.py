"""Keeping training apart from the program that asked for it."""

import contextlib
import random
import threading
from collections.abc import Iterator

import numpy as np
import torch

_CPU = torch.device("cpu")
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
