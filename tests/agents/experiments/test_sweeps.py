import json
import os
import shutil
import sys
import threading
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
import yaml

from helpers import ROOT, TINY, refusal, scalars, tensorboard, yahtzee
from yahtzee_agents import sweep, train
from yahtzee_agents.experiments.plan import plan_runs


def write(**content):
    Path("s.yaml").write_text(yaml.safe_dump({"set": TINY} | content, sort_keys=False))
    return Path("s.yaml")


def test_a_sweep_is_variants_times_grid_times_seeds():
    runs = plan_runs(
        write(
            seeds=[3, 4], variants={"../A": None, "../a": {"gamma": 0.5}}, grid={"vf_coef": [1, 2]}
        )
    )
    assert len({str(run.folder).lower() for run in runs}) == 8
    assert all(len(run.folder.parts) == 2 and ".." not in run.folder.parts for run in runs)
    last = runs[-1]
    assert (last.name, last.recipe.gamma, last.recipe.n_envs) == (
        "../a, vf_coef=2.0, seed 4",
        0.5,
        32,
    )


def test_a_variant_may_have_its_own_seeds():
    Path("s.yaml").write_text("seeds: [7]\nvariants: {a: {seeds: [1, 2]}, b: {}}")
    names = [run.name for run in plan_runs(Path("s.yaml"))]
    assert names == ["a, seed 1", "a, seed 2", "b, seed 7"]


def test_the_shipped_ablation_has_six_settings_on_three_seeds():
    runs = plan_runs(ROOT / "configs/sweeps/ablation.yaml")
    assert (len(runs), len({run.setting for run in runs})) == (18, 6)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("grid:\n  gama: [1]", "s.yaml, line 2: unknown key 'gama'. Did you mean 'gamma'"),
        ("variants:\n  a:\n    gamma: 7", "s.yaml, line 3: gamma"),
        ("seeds: [1, 1]", "comes twice"),
        ("grid: {gamma: [1, 1.0]}", "comes twice"),
        ("grid: {seed: [1]}", "under seeds"),
        ("set: {seeds: [1]}", "under seeds"),
        ("variants:\n  a:\n    seeds: [2, 2]", "line 3: the run 'a, seed 2' comes twice"),
        ("variants:\n  a:\n    seeds: []", "line 3: seeds"),
        ("set: {gamma: 1}\ngrid: {gamma: [1]}", "in the grid too"),
        ("grid: {" + ", ".join(f"k{i}: [1, 2, 3]" for i in range(40)) + "}", "limit of 1,000"),
    ],
)
def test_a_faulty_sweep_is_refused_before_any_run(content, message):
    Path("s.yaml").write_text(content)
    assert message in refusal("sweep", "s.yaml")
    assert not Path("sweeps").exists()


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "[cluster]" in refusal("sweep", write(), "--scheduler", "tcp://127.0.0.1:1")


@pytest.mark.slow
def test_a_failed_run_does_not_stop_the_others_and_finished_ones_are_skipped(tiny_run):
    bad = {"learning_rate": 1e30, "seeds": [0]}
    file = write(seeds=[0, 1], variants={"good <i>": {}, "bad": bad})
    # Each of a sweep's processes imports torch, so one run is trained in this process.
    train("quick", "sweeps/s" / plan_runs(file)[1].folder, TINY | {"seed": 1})
    status, out, _ = yahtzee("sweep", file, "--jobs", 2)
    assert (status, out.count("FAILED"), out.count("not finite")) == (1, 1, 1)
    assert "2 of 3 runs to train" in out
    (row,) = json.loads(Path("sweeps/s/results.json").read_text())["settings"]
    finals = [
        json.loads(p.read_text())["validations"][-1]
        for p in Path().glob("sweeps/s/*/*/result.json")
    ]
    assert row["regret"] == pytest.approx(sum(final["regret"] for final in finals) / 2)
    assert row["regret_ci95"][0] < row["regret"] < row["regret_ci95"][1]
    assert Path("sweeps/s/curves.png").read_bytes().startswith(b"\x89PNG")
    (first,) = Path().glob("sweeps/s/good*/seed-0/weights.safetensors")
    assert first.read_bytes() == (tiny_run / "weights.safetensors").read_bytes()

    status, out, _ = yahtzee("sweep", write(seeds=[0, 1], variants={"good <i>": {}}))
    assert (status, "0 of 2 runs to train" in out) == (0, True)
    assert "other settings" in refusal("sweep", write(variants={"good <i>": {"gamma": 0.5}}))
    with tensorboard("sweeps/s") as get:
        request = json.dumps({"allowedStatuses": ["STATUS_SUCCESS"], "sliceSize": 9})
        groups = get("hparams/session_groups", lambda r: r.get("totalSize") == 2, request=request)
    for group in groups["sessionGroups"]:
        assert group["hparams"]["setting"] == "good <i>"
        assert {m["name"]["tag"] for m in group["metricValues"]} == {"final/score", "final/regret"}


@pytest.mark.slow
def test_a_cluster_finishes_the_sweep_though_a_worker_is_killed(tiny_run):
    from distributed import LocalCluster

    killed = []

    def kill_a_busy_worker(workers):
        while not killed:
            for worker in workers:
                if psutil.Process(worker.pid).children():
                    psutil.Process(worker.pid).kill()
                    killed.append(worker.pid)
                    return
            time.sleep(0.05)

    settings = {
        "processes": True,
        "protocol": "tcp",
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster:
        workers = list(cluster.workers.values())
        threading.Thread(target=kill_a_busy_worker, args=(workers,), daemon=True).start()
        file = write(variants={"new": {}, "further": {"start_from": str(tiny_run)}})
        result = sweep(file, scheduler=cluster.scheduler_address)
    assert (len(killed), result["failed"], len(result["settings"])) == (1, [], 2)
    weights = Path("sweeps/s/new/seed-0/weights.safetensors").read_bytes()
    assert weights == (tiny_run / "weights.safetensors").read_bytes()
    assert len(scalars("sweeps/s/further/seed-0")["agents/classic/regret"]) == 8
    assert [path.parent.name for path in Path("sweeps").rglob("~baselines")] == ["s"]


@pytest.mark.parametrize("name", ["hparams", "results.json", "curves.png", "curves.csv"])
def test_no_setting_takes_the_place_of_the_sweeps_own_files(name):
    (run,) = plan_runs(write(variants={name: {}}))
    assert run.folder.parts[0].startswith(f"{name}-")


@pytest.fixture
def jobs_asked(monkeypatch):
    """Make sweeps create their folders and train nothing. Lists the `jobs` of each sweep."""
    asked = []

    def fail_all(folders, jobs, on_end, *_):
        asked.append(jobs)
        for folder in folders:
            on_end(folder, "not trained")

    monkeypatch.setattr("yahtzee_agents.experiments.sweeps.run_locally", fail_all)
    return asked


def test_the_jobs_fit_the_cores_that_may_be_used(jobs_asked, monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: {5}, raising=False)
    sweep(write())
    sweep(write(), jobs=np.int64(3))
    assert jobs_asked == [1, 3]


@pytest.mark.parametrize(
    "wrong",
    [{"file": None}, {"out": 3}, {"jobs": 1.5}, {"scheduler": 8786}, {"scheduler": " "}],
    ids=str,
)
def test_an_argument_of_the_wrong_type_is_named(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        sweep(**{"file": write()} | wrong)
    assert not Path("sweeps").exists()


def test_start_from_is_relative_to_the_file_that_names_it_even_after_a_move(jobs_asked, tiny_run):
    shutil.copytree(tiny_run, "old/runs/first")
    write(grid={"start_from": ["runs/first"]}).rename("old/s.yaml")
    (failure,) = sweep("old/s.yaml", "old/out")["failed"]
    assert failure["name"] == "start_from=runs/first, seed 0"
    Path("old").rename("new")
    assert sweep("new/s.yaml", "new/out")["failed"] == [failure]

    Path("new/runs/r.yaml").write_text(yaml.safe_dump(TINY | {"start_from": "first"}))
    write(recipe="runs/r.yaml").rename("new/t.yaml")
    assert Path(plan_runs(Path("new/t.yaml"))[0].start).samefile("new/runs/first")


def test_another_start_from_is_another_run(jobs_asked, tiny_run):
    for name in ("first", "runs/first"):
        shutil.copytree(tiny_run, name)
    sweep(write(variants={"a": {"start_from": "runs/first"}}))
    assert "other settings" in refusal("sweep", write(variants={"a": {"start_from": "first"}}))
