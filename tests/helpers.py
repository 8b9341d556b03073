import contextlib
import io
import json
import os
import pickle
import re
import signal
import subprocess
import sys
import time
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path
from typing import NamedTuple

import gymnasium as gym
import numpy as np
import psutil
import pytest

from yahtzee_env import BOXES, Rules

ROOT = Path(__file__).parents[1]
EVERY_RULES = [
    Rules(joker, limit) for joker in ("none", "free", "forced") for limit in (0, 1, 3, None)
]
YAHTZEE = [sys.executable, "-m", "yahtzee_agents"]
TINY = {
    "total_timesteps": 4096,
    "net_arch": [16, 16],
    "n_envs": 32,
    "n_steps": 16,
    "batch_size": 256,
    "validations": 2,
    "validation_games": 20,
}


def sets(settings):
    return [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]


def stop_at(steps, presses=1):
    """An `on_progress` that presses Ctrl-C."""

    def on_progress(progress):
        for _ in range(presses if progress.steps >= steps else 0):
            signal.raise_signal(signal.SIGINT)

    return on_progress


def stopped(config, settings, folder="parts", steps=2000):
    """The folder of a run that Ctrl-C stopped."""
    from yahtzee_agents import train

    with pytest.raises(KeyboardInterrupt):
        train(config, folder, settings, on_progress=stop_at(steps))
    return Path(folder)


def weights(folder):
    return Path(folder, "weights.safetensors").read_bytes()


def box(name):
    return 31 + BOXES.index(name)


def card_without(*open_boxes, **scores):
    """A card with every other box filled, with 0 unless `scores` says otherwise."""
    card = dict.fromkeys(BOXES, 0) | {"chance": 20} | scores
    return {name: points for name, points in card.items() if name not in open_boxes}


def start(rules="classic", seed=0, **position):
    env = gym.make("Yahtzee-v0", rules=rules, illegal_action="raise")
    return (env, *env.reset(seed=seed, options=position))


def snapshot(env):
    """A copy that rolls the same dice, which a deep copy does not."""
    return pickle.loads(pickle.dumps(env))


def random_moves(masks, random):
    return (random.random(masks.shape) * masks).argmax(axis=-1)


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


def yahtzee(*arguments, typed=""):
    """Run a command in this process."""
    from yahtzee_agents.cli import main

    out, err, before = io.StringIO(), io.StringIO(), sys.stdin
    sys.stdin = io.StringIO(typed)
    try:
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            main([str(argument) for argument in arguments])
    except SystemExit as stop:
        return Outcome(stop.code, out.getvalue(), err.getvalue())
    finally:
        sys.stdin = before
    raise AssertionError("the command did not exit")


def refusal(*arguments):
    """The message of a command that must fail as bad input."""
    status, _, err = yahtzee(*arguments)
    assert status == 2, err
    assert "Traceback" not in err
    return err


@contextlib.contextmanager
def files_limited_to(size):
    """As on a full disk, a write takes the bytes that fit, and the next one fails."""
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def table_keys(page):
    """The names in the first column of a page's tables whose first heading starts with "Key"."""
    rows = "".join(re.findall(r"(?m)^\| Key\b.*\n((?:\|.*\n)+)", page))
    return {key for row in rows.splitlines() for key in re.findall(r"`(\w+)`", row.split("|")[1])}


def python(code, check=True, **environment):
    done = subprocess.run(
        [sys.executable, "-c", code],
        env=os.environ | {key: str(value) for key, value in environment.items()},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert not check or done.returncode == 0, done.stderr
    return done


def within(estimate, expected, interval, widths=2):
    """Whether `expected` is within `widths` times the 95% margin of `estimate`."""
    return abs(estimate - expected) <= widths * np.diff(interval)[0] / 2


def scalars(folder):
    """Each tag's steps and values, exactly as the event files hold them."""
    from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

    found = {}
    for file in sorted(Path(folder).glob("events.out.tfevents.*")):
        for event in LegacyEventFileLoader(str(file)).Load():
            for value in event.summary.value:
                if value.HasField("simple_value"):
                    found.setdefault(value.tag, []).append((event.step, value.simple_value))
    return found


@contextlib.contextmanager
def tensorboard(folder, fast=False):
    """The real server, on loopback. Yields a function that waits for a route's JSON to be ready."""
    command = [sys.executable, "-m", "tensorboard.main", "--logdir", str(folder)]
    command += ["--host", "127.0.0.1", "--port", "0", "--load_fast", str(fast).lower()]
    command += ["--reload_interval", "1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = next(
                m[0] for line in server.stderr if (m := re.search(r"http://127\S+/", line))
            )
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

            def get(route, ready=bool, **query):
                url = urllib.parse.urljoin(f"{address}data/plugin/", route)
                url += f"?{urllib.parse.urlencode(query)}"
                for _ in range(300):
                    with contextlib.suppress(urllib.error.HTTPError), opener.open(url) as reply:
                        if ready(content := json.load(reply)):
                            return content
                    time.sleep(0.1)
                raise AssertionError(f"TensorBoard never served {url}")

            yield get
        finally:
            loaders = psutil.Process(server.pid).children()  # the fast one is a process
            server.kill()
            for loader in loaders:
                with contextlib.suppress(psutil.NoSuchProcess):
                    loader.kill()
