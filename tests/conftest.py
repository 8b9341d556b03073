import gc
import os
import random
import re
import secrets
import shutil
import signal
import sys

import numpy as np
import pytest
from hypothesis import settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=200
)
settings.load_profile("seeded")
# Tests run side by side, and torch's idle threads would spin on the other's core.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Background jobs ignore Ctrl-C, and the processes that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _work_in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SB3_LOGDIR", str(tmp_path.parent))  # or each `learn` leaves a folder behind


@pytest.fixture(autouse=True)
def _seed_what_a_test_leaves_unseeded(monkeypatch):
    """Generators still differ from each other, but not from run to run."""
    entropy = random.Random(0)
    monkeypatch.setattr(np.random.bit_generator, "randbits", entropy.getrandbits)
    monkeypatch.setattr(secrets, "randbits", entropy.getrandbits)
    monkeypatch.setattr(secrets, "randbelow", entropy.randrange)
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(0)
    random.seed(0)
    np.random.seed(0)


@pytest.fixture(scope="session")
def tiny_run(tmp_path_factory):
    """A finished run. Tests that would change it take a copy."""
    from helpers import TINY
    from yahtzee_agents import train

    return train("quick", tmp_path_factory.mktemp("runs") / "tiny", TINY)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    named = os.environ.get("YAHTZEE_TEST_BROWSER")
    if not (found := shutil.which(named or "chromium")):
        (pytest.fail if named else pytest.skip)(f"needs the browser {named or 'chromium'}")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found, args=["--disable-quic"])


def _is_wholly_slow(module):
    """Whether its `pytestmark` has `slow`, on the first line or on an indented one that follows."""
    source = module.read_text(encoding="utf-8")
    return re.search(r"(?m)^pytestmark = (.*\n +)*.*pytest\.mark\.slow", source) is not None


def pytest_ignore_collect(collection_path, config):
    """The quick tests skip importing wholly slow modules, since JAX and the like take seconds."""
    is_quick_run = config.option.markexpr == "not slow"
    if is_quick_run and collection_path.match("test_*.py") and _is_wholly_slow(collection_path):
        return True
    return None  # False would overrule --ignore


def pytest_collection_finish():
    gc.freeze()  # or each full collection would visit every object of torch, JAX and the rest


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("needs a CUDA device")
