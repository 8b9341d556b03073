import os
import shutil
from pathlib import Path

import pytest

from helpers import ROOT, python
from yahtzee_agents import load_agent
from yahtzee_agents.players.weights import read_arrays


def zero_the_second_half(folder):
    path = Path(shutil.copytree(folder, "run"), "weights.safetensors")
    content = path.read_bytes()
    path.write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))


def test_damaged_weights_are_refused_by_their_checksum(tiny_run):
    zero_the_second_half(tiny_run)
    with pytest.raises(ValueError, match="checksum is wrong"):
        load_agent("run")


def test_weights_without_a_checksum_are_refused_if_they_look_damaged():
    zero_the_second_half(ROOT / "tests/released/run")
    with pytest.raises(ValueError, match="all zeros"):
        load_agent("run")


def test_the_shipped_weights_have_checksums():
    files = list(ROOT.glob("agents/yahtzee_agents/trained/*/weights.safetensors"))
    assert {"sha256" in read_arrays(file, "")[1] for file in files} == {True}


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="forks")
def test_networks_play_in_processes_forked_after_torchs_threads_have_started():
    code = """
import multiprocessing, sys, gymnasium as gym
from yahtzee_agents import duel, evaluate, review
evaluate(["greedy", "optimal"], 2, rules="tiny"), review("expert", rules="tiny")
print("torch" in sys.modules)
import torch
torch.set_num_threads(2)
torch.ones(999, 999).exp() @ torch.ones(999, 999)
def wins(seed): return duel(["ppo-versus", "ppo", "td"], 201, seed)["agents"][0]["mean"]
here = wins(0)
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply_async(wins, [0]).get(100) == here)
envs = gym.make_vec("YahtzeeVersus-v0", 2, "async", {"context": "fork"}, opponents="ppo")
envs.reset(seed=0)
envs.step_async([31, 31]); envs.step_wait(100); envs.close()
print(torch.get_num_threads())"""
    assert python(code).stdout.split() == ["False", "True", "2"]
