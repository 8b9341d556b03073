"""Sweeps that are stopped, or lose their cluster. A stand-in takes the place of the trainer."""

import json
import os
import signal
import sys
import threading
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

from helpers import ROOT, yahtzee
from yahtzee_agents import sweep
from yahtzee_agents.experiments import cluster as remote
from yahtzee_agents.experiments import local

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(os.name == "nt", reason="sends signals"),
    pytest.mark.filterwarnings("ignore:Port 8787 is already in use"),
]
STAND_IN = """
import os, pathlib, signal, sys, time
from yahtzee_agents.experiments.local import stop_with_parent

marks, folder = map(pathlib.Path, sys.argv[1:])
asked = []
signal.signal(signal.SIGTERM, lambda *_: asked.append(True))
stop_with_parent()
# Windows needs this: see stop_with_parent.
assert os.path.samestat(os.fstat(0), os.stat(os.devnull))
(marks / f"pid-{os.getpid()}").touch()
deadline = time.monotonic() + 60
while time.monotonic() < deadline and (not asked or (marks / "deaf").exists()):
    time.sleep(0.02)
(folder / ("saved" if asked else "never asked")).touch()
sys.exit(1)
"""


@pytest.fixture(autouse=True)
def stand_in(monkeypatch, tmp_path):
    Path("s.yaml").write_text("seeds: [0, 1, 2]")
    monkeypatch.setattr(local, "COMMAND", [sys.executable, "-c", STAND_IN, str(tmp_path)])


def local_cluster(workers):
    from distributed import LocalCluster

    loopback = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    return LocalCluster(n_workers=workers, threads_per_worker=1, processes=True, **loopback)


@pytest.fixture(scope="module")
def one_worker():
    with local_cluster(1) as cluster:
        yield cluster


@pytest.fixture
def address(one_worker, stand_in):
    def use(command):
        from yahtzee_agents.experiments import local

        local.COMMAND = command

    with remote.connect(one_worker.scheduler_address) as client:
        client.run(use, local.COMMAND)
    return one_worker.scheduler_address


def children():
    return [int(mark.name[4:]) for mark in Path().glob("pid-*")]


def soon(condition):
    deadline = time.monotonic() + 40
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def signal_once_training(number):
    def send():
        if soon(children):
            os.kill(os.getpid(), number)

    threading.Thread(target=send, daemon=True).start()


def saved():
    return list(Path("sweeps/s").glob("*/*/saved"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_the_parent_alone_saves_the_run_and_starts_no_other(number):
    signal_once_training(number)
    status, out, _ = yahtzee("sweep", "s.yaml", "--jobs", 1)
    assert (status, len(saved()), "FAILED" in out) == (130, 1, False)
    assert [psutil.pid_exists(child) for child in children()] == [False]
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


@pytest.mark.parametrize("second_ctrl_c", [False, True])
def test_a_run_that_will_not_stop_is_ended(monkeypatch, second_ctrl_c):
    def tell(line):
        if second_ctrl_c and line.startswith("Stopping"):
            threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()

    Path("deaf").touch()
    monkeypatch.setattr(local, "SAVE_SECONDS", 100 if second_ctrl_c else 0.2)
    signal_once_training(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        sweep("s.yaml", jobs=np.int64(1), tell=tell)
    assert ([psutil.pid_exists(child) for child in children()], saved()) == ([False], [])


def test_ctrl_c_stops_the_workers_and_brings_their_checkpoints_back(address):
    signal_once_training(signal.SIGINT)
    assert yahtzee("sweep", "s.yaml", "--scheduler", address).status == 130
    assert ([psutil.pid_exists(child) for child in children()], len(saved())) == ([False], 1)


def test_a_worker_stops_the_run_of_a_sweep_that_has_died(address):
    with remote.connect(address) as client:
        future = client.submit(remote.train, {"recipe.yaml": b""}, "a sweep", False)
        (child,) = soon(children)
        assert not future.done()
    assert soon(lambda: not psutil.pid_exists(child))


@pytest.mark.parametrize("one_is_finished", [False, True])
def test_an_empty_cluster_and_a_lost_scheduler_are_reported(monkeypatch, capfd, one_is_finished):
    if one_is_finished:
        from yahtzee_agents.experiments.plan import plan_runs, prepare

        run = plan_runs(Path("s.yaml"))[0]
        prepare(run, folder := "sweeps/s" / run.folder, is_remote=False)
        (folder / "result.json").write_bytes((ROOT / "tests/released/run/result.json").read_bytes())

    def say(line):
        if "no workers" in line:
            cluster.close()

    monkeypatch.setattr("yahtzee_agents.cli.common.say", say)
    with local_cluster(0) as cluster:
        status, out, err = yahtzee("sweep", "s.yaml", "--scheduler", cluster.scheduler_address)
    failed = json.loads(Path("sweeps/s/results.json").read_text())["failed"]
    assert (status, "Traceback" in err + capfd.readouterr().err) == (1, False)
    assert [run["cause"] for run in failed] == ["the scheduler was lost"] * (3 - one_is_finished)
    assert ("curves" in out) == Path("sweeps/s/curves.png").exists() == one_is_finished
