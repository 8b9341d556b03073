import os
import random

import numpy as np
import pytest
from gymnasium.utils import seeding
from hypothesis import settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=200
)
settings.load_profile("seeded")
# Tests run side by side, and torch's idle threads would spin on the other's core.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(autouse=True)
def _work_in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def _seed_what_a_test_leaves_unseeded(monkeypatch):
    """Environments and spaces still differ from each other, but not from run to run."""
    seeds, np_random = random.Random(0), seeding.np_random
    monkeypatch.setattr(
        seeding,
        "np_random",
        lambda seed=None: np_random(seeds.getrandbits(63) if seed is None else seed),
    )
    random.seed(0)
    np.random.seed(0)


@pytest.fixture(scope="session")
def tiny_run(tmp_path_factory):
    """A finished run. Tests that would change it take a copy."""
    from helpers import TINY
    from yahtzee_agents import train

    return train("quick", tmp_path_factory.mktemp("runs") / "tiny", TINY)
