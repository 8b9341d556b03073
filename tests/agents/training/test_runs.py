import errno
import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
import safetensors.torch

from helpers import TINY, YAHTZEE, refusal, scalars, sets, stopped, weights, yahtzee
from yahtzee_agents import evaluate, load_agent, resume, train
from yahtzee_agents.support.run_folder import locked
from yahtzee_agents.training.recipes import load_recipe
from yahtzee_env import Rules

LONGER = TINY | {"total_timesteps": 150 * 512, "validations": 5, "checkpoint_seconds": 0.2}
LONGER |= {"chart_points": 10}


def curves(folder):
    lines = {line: scalars(Path(folder, line)) for line in ("", "~baselines/classic/expert")}
    assert all(lines.values())
    lines[""].pop("time/fps")
    return lines


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return train("quick", tmp_path_factory.mktemp("unbroken") / "run", LONGER)


@pytest.fixture
def run(tiny_run):
    return Path(shutil.copytree(tiny_run, "run"))


@pytest.mark.slow
def test_a_short_run_really_learns():
    folder = train(
        "quick", settings={"total_timesteps": 400_000, "validations": 1, "validation_games": 20}
    )
    assert evaluate(folder, 1000)["agents"][0]["ci95"][0] > 200


@pytest.mark.slow
def test_the_command_says_how_to_watch_and_ends_beside_the_baselines():
    status, out, _ = yahtzee("train", "QUICK", "--out", "mi run é", "--seed", 5, *sets(TINY))
    assert status == 0
    assert "tensorboard --logdir" in out.splitlines()[1]
    assert all(f"\n{name} " in out for name in ("greedy", "expert", "mi run é"))
    record = json.loads(Path("mi run é/run.json").read_text())
    assert (record["seed"], "torch" in record["versions"]) == (5, True)
    assert load_recipe("mi run é/recipe.yaml") == load_recipe("quick", TINY | {"seed": 5})


@pytest.mark.slow
def test_the_same_seed_gives_the_same_weights_and_no_run_overwrites_another(tiny_run):
    again, other = train("quick", None, TINY), train("quick", None, TINY | {"seed": 1})
    assert weights(again) == weights(tiny_run) != weights(other)
    assert "never overwrites" in refusal("train", "quick", "--out", again)
    assert weights(again) == weights(tiny_run)


def wait_for_a_new_checkpoint(process, path, count):
    seen, deadline = {path.stat().st_mtime_ns if path.exists() else None}, time.monotonic() + 200
    while len(seen) <= count:
        assert process.poll() is None
        assert time.monotonic() < deadline
        seen.add(path.stat().st_mtime_ns if path.exists() else None)
        time.sleep(0.005)


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="sends POSIX signals")
def test_ctrl_c_and_kill_9_change_neither_the_weights_nor_the_curves(unbroken):
    command = [*YAHTZEE, "train", "quick", "--out", "run", *sets(LONGER)]
    for number, checkpoints, delay in [
        (signal.SIGKILL, 1, 0),
        (signal.SIGINT, 2, 0),
        (signal.SIGKILL, 2, 0.15),
    ]:
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            wait_for_a_new_checkpoint(process, Path("run/checkpoint.safetensors"), checkpoints)
            time.sleep(delay)
            process.send_signal(number)
            said = process.communicate()[0]
        if number == signal.SIGINT:
            assert (process.returncode, "yahtzee train --resume run" in said) == (130, True)
        assert not Path("run/result.json").exists()
        command = [*YAHTZEE, "train", "--resume", "run"]
    assert yahtzee("train", "--resume", "run").status == 0
    assert weights("run") == weights(unbroken)
    assert curves("run") == curves(unbroken)


@pytest.mark.slow
def test_self_play_changes_only_the_correction_and_resumes_exactly(tiny_run):
    settings = TINY | {"start_from": str(tiny_run), "last_turns": 2}
    whole = train("versus", "whole", settings)
    stopped("versus", settings, steps=1500)
    assert weights("parts") != weights(whole) == weights(resume("parts"))
    base, versus = safetensors.torch.load(weights(tiny_run)), safetensors.torch.load(weights(whole))
    assert all(versus[f"base.{name}"].equal(tensor) for name, tensor in base.items())
    assert len(scalars(whole)["agents/classic-versus/win_rate"]) == 8
    assert all(0 <= rate <= 1 for _, rate in scalars(whole)["rollout/ep_rew_mean"])


def test_start_from_begins_at_the_earlier_weights(tiny_run):
    stopped("quick", TINY | {"start_from": str(tiny_run), "seed": 9}, "r", steps=0)
    assert weights("r") == weights(tiny_run)
    assert "net_arch: [16, 16]" in refusal(
        "train", "quick", "--out", "x", "--set", f"start_from={tiny_run}"
    )
    assert not Path("x").exists()


@pytest.mark.parametrize(
    "huge",
    [
        {"learning_rate": 1e30},
        *({key: 1e300} for key in ("learning_rate", "weight_decay", "vf_coef", "ent_coef")),
    ],
    ids=str,
)
def test_a_loss_that_is_not_finite_stops_the_run_at_its_last_good_checkpoint(huge):
    settings = TINY | huge | {"checkpoint_seconds": 0}
    assert "not finite" in refusal("train", "quick", "--out", "run", *sets(settings))
    assert all(t.isfinite().all() for t in safetensors.torch.load(weights("run")).values())


@pytest.mark.slow
def test_a_full_disk_stops_the_run_and_loses_nothing(tiny_run, monkeypatch):
    fsync, saves = os.fsync, set()

    def fill_up(descriptor):
        if (path := Path("run/weights.safetensors")).exists():
            saves.add(path.read_bytes())
        if len(saves) >= 3:
            raise OSError(errno.ENOSPC, "No space left on device")
        fsync(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fill_up)
        message = refusal("train", "quick", "--out", "run", *sets(TINY | {"checkpoint_seconds": 0}))
    assert "checkpoint.safetensors: No space left" in message
    assert "--resume run" in message
    assert not list(Path("run").glob("*.partial"))
    assert weights("run") != weights(tiny_run) == weights(resume("run"))


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def cut(path):
    path.write_bytes(path.read_bytes()[:-100])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda run: (run / "weights.safetensors").unlink(), "weights.safetensors is missing"),
        (lambda run: (run / "weights.json").unlink(), "weights.json is missing"),
        (lambda run: cut(run / "weights.safetensors"), "cut short"),
        (lambda run: cut(run / "weights.json"), "not valid JSON"),
        (lambda run: edit(run / "weights.json", "16", "17"), "does not match"),
        (lambda run: edit(run / "weights.json", "16", "1000000"), "2048"),
        (lambda run: edit(run / "weights.json", '_version": 1', '_version": 2'), "Upgrade"),
    ],
)
def test_damaged_weights_are_explained_and_resume_restores_them(run, tiny_run, damage, message):
    damage(run)
    assert message in refusal("evaluate", run)
    assert weights(resume(run)) == weights(tiny_run)
    assert load_agent(run).rules == Rules()


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda run: cut(run / "checkpoint.safetensors"), "cut short"),
        (lambda run: flip_a_bit(run / "checkpoint.safetensors"), "damaged or altered"),
        (lambda run: (run / "checkpoint.safetensors").unlink(), "cannot be resumed"),
        (lambda run: (run / "recipe.yaml").unlink(), "not a run folder"),
        (lambda run: edit(run / "recipe.yaml", "n_envs: 32", "n_envs: 8"), "began with 32"),
        (lambda run: edit(run / "run.json", '_version": 1', '_version": 9'), "Upgrade"),
    ],
)
def test_a_run_that_cannot_be_resumed_is_left_as_it_is(run, tiny_run, damage, message):
    damage(run)
    assert message in refusal("train", "--resume", run)
    assert (weights(run), curves(run)) == (weights(tiny_run), curves(tiny_run))


def test_two_processes_cannot_work_in_one_run(run):
    with locked(run):
        assert "Another process" in refusal("train", "--resume", run)


def test_resuming_leaves_event_files_that_are_not_the_runs_own(run, tiny_run):
    shutil.copytree(tiny_run, run / "inner")
    (run / "events.out.tfevents.1700000000.host.1.0").write_bytes(b"mine")
    before = sorted(run.rglob("events.*"))
    assert sorted(resume(run).rglob("events.*")) == before
