"""This checkout beside an earlier commit, taking turns in one run.

Run: python benchmarks/revision.py COMMIT [JOB ...]
"""

import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from environments import ROUNDS, YAHTZEE, batch, single
from timing import report

HERE = Path(__file__).parents[1]
TARGET = 0.9
ADVICE_GOAL = 2


def solver() -> Callable[[], object]:
    from yahtzee_env.solver import Solver, values

    def solve_afresh() -> None:
        values.exact_future.cache_clear()
        shutil.rmtree(Path(os.environ["YAHTZEE_CACHE_DIR"], "tables"), ignore_errors=True)
        Solver("official")

    return solve_afresh


def training() -> Callable[[], float]:
    from yahtzee_agents import train

    def train_briefly() -> float:
        settings = {"total_timesteps": 200_000, "validations": 1, "validation_games": 2}
        with tempfile.TemporaryDirectory() as folder:
            result = train("default", folder, settings) / "result.json"
            return float(json.loads(result.read_text())["seconds"])

    return train_briefly


def advice(cold: bool) -> Callable[[], object]:
    def advise() -> None:
        with tempfile.TemporaryDirectory() as empty:
            command = [sys.executable, "-m", "yahtzee_agents", "advise", "44456"]
            cache = {"YAHTZEE_CACHE_DIR": empty} if cold else {}
            subprocess.run(command, env=os.environ | cache, capture_output=True, check=True)

    return advise


# Each prepares some work, which may return its own time, and is done for so many rounds.
JOBS: dict[str, tuple[Callable[[], Callable[[], object]], int]] = {
    "single": (partial(single, YAHTZEE), ROUNDS),
    "batch": (partial(batch, YAHTZEE, 1024, 100), ROUNDS),
    "large-batch": (partial(batch, YAHTZEE, 100_000, 30), 4),
    "solver": (solver, 8),
    "training": (training, 4),
    "first-advice": (partial(advice, cold=True), 3),
    "advice": (partial(advice, cold=False), 5),
}


def serve() -> None:
    """Do each job that standard input names, and answer with its seconds."""
    works: dict[str, Callable[[], object]] = {}
    for name in map(str.strip, sys.stdin):
        if name not in works:
            works[name] = JOBS[name][0]()
        started = time.perf_counter()
        own = works[name]()
        print(own if isinstance(own, float) else time.perf_counter() - started, flush=True)


def start_worker(checkout: Path, scratch: Path) -> "subprocess.Popen[str]":
    paths = os.pathsep.join([str(checkout), str(checkout / "agents")])
    own = {"PYTHONPATH": paths, "YAHTZEE_CACHE_DIR": tempfile.mkdtemp(dir=scratch)}
    command = [sys.executable, str(Path(__file__).resolve()), "--serve"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    return subprocess.Popen(command, cwd=scratch, env=os.environ | own, text=True, **pipes)  # type: ignore[call-overload, no-any-return]


def seconds(worker: "subprocess.Popen[str]", job: str) -> float:
    assert worker.stdout is not None
    print(job, file=worker.stdin, flush=True)
    return float(worker.stdout.readline())


def main(commit: str, *jobs: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        scratch, earlier = Path(folder), Path(folder, "earlier")
        archive = subprocess.check_output(["git", "archive", commit], cwd=HERE)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(earlier, filter="data")
        with start_worker(earlier, scratch) as then, start_worker(HERE.resolve(), scratch) as now:
            for job in jobs or JOBS:
                rounds = [(seconds(then, job), seconds(now, job)) for _ in range(JOBS[job][1])]
                before, after = map(min, zip(*rounds, strict=True))
                target = ADVICE_GOAL if job == "first-advice" else TARGET
                report(f"{job}, {before:.3f} s then and {after:.3f} s now", before / after, target)


if __name__ == "__main__":
    serve() if sys.argv[1:] == ["--serve"] else main(*sys.argv[1:])
