"""The torch backend and the JAX environment, as a table: on a GPU if there is one, else the CPU.

With --long it also trains `gpu-best`, which takes up to ten minutes.
"""

from timing import best_seconds, read_arguments

if __name__ == "__main__":
    ARGUMENTS = read_arguments(__doc__, "--long")

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
import torch

from yahtzee_agents import evaluate, train
from yahtzee_env.jax import Env, State

GAMES, STEPS = 65_536, 100
Row = tuple[str, str, str]  # the work, what was measured, and the target


def speed(work: str, steps_a_second: float, target: float | None = None) -> Row:
    verdict = target and f"{target / 1e6:g}M: {'met' if steps_a_second >= target else 'MISSED'}"
    return work, f"{steps_a_second / 1e6:,.3f}M steps/s", verdict or ""


def ppo_speed(recipe: str, **settings: Any) -> float:
    """Over the second half of a run, which leaves out compiling and capturing."""
    with tempfile.TemporaryDirectory() as folder:
        train(
            recipe, folder, settings | {"validations": 2, "validation_games": 2, "chart_points": 0}
        )
        half, whole = json.loads(Path(folder, "result.json").read_text())["validations"]
    return float((whole["steps"] - half["steps"]) / (whole["seconds"] - half["seconds"]))


def whole_command(recipe: str, most_seconds: int, most_regret: float) -> Iterator[Row]:
    """From the command to its last line. The grade is from 100,000 other games."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "yahtzee_agents", "train", recipe, "--out", folder]
        started = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        seconds = time.perf_counter() - started
        # The result is written last, so all that is not training between the two files is grading.
        first, last = (Path(folder, name).stat().st_mtime for name in ("run.json", "result.json"))
        training = json.loads(Path(folder, "result.json").read_text())["seconds"]
        (agent,) = evaluate(folder, 100_000, seed=1)["agents"]
    regret, margin = agent["regret"], agent["regret_ci95"][1] - agent["regret"]
    verdict = "met" if seconds <= most_seconds and regret < most_regret else "MISSED"
    measured = f"regret {regret:.3f} ± {margin:.3f} in {seconds:.0f} s"
    yield f"yahtzee train {recipe}", measured, f"{most_regret} in {most_seconds} s: {verdict}"
    share = 1 - training / (last - first)
    yield (
        "  its validations and charts",
        f"{share:.0%} of the run",
        f"25%: {'met' if share <= 0.25 else 'MISSED'}",
    )


def jax_speed() -> float:
    """With a player who picks a legal move at random."""
    env = Env("official")

    def move(state: State, key: jax.Array) -> State:
        choice, dice = jax.random.split(key)
        legal_so_far = jnp.cumsum(state.legal_action_mask)
        action = (legal_so_far <= jax.random.uniform(choice) * legal_so_far[-1]).sum()
        return env.step_and_reset(state, action, dice)

    def step(state: State, key: jax.Array) -> tuple[State, None]:
        # Without the barrier, XLA would drop the observations, which nothing here reads.
        state = jax.vmap(move)(state, jax.random.split(key, GAMES))
        return jax.lax.optimization_barrier(state), None  # type: ignore[no-untyped-call]

    key = jax.random.key(0)
    state, keys = jax.vmap(env.init)(jax.random.split(key, GAMES)), jax.random.split(key, STEPS)
    play = jax.jit(lambda state: jax.lax.scan(step, state, keys)[0])
    seconds = best_seconds({"jax": lambda: play(state).observation.block_until_ready()}, rounds=4)
    return GAMES * STEPS / seconds["jax"]


def numba_speed() -> float:
    """Each game scores a box at every step, which is the dearer kind of move."""
    env = gym.make_vec("Yahtzee-v0", GAMES, rules="official", autoreset_mode="same_step")
    env.reset(seed=0)
    boxes = [np.full(GAMES, 31 + step % 13) for step in range(26)]
    seconds = best_seconds({"numba": lambda: [env.step(box)[2] for box in boxes]}, rounds=4)
    return GAMES * len(boxes) / seconds["numba"]


def rows(long: bool) -> Iterator[Row]:
    has_gpu = torch.cuda.is_available()
    if has_gpu:
        yield from whole_command("gpu", 90, 1)
        if long:
            yield from whole_command("gpu-best", 600, 0.6)
        for work, compiled, target in ("the graph alone", False, 2.5e6), ("compiled", True, 9e6):
            yield speed(
                f"PPO, {work}", ppo_speed("gpu", compile=compiled, total_timesteps=60e6), target
            )
    for backend in ("numba", "torch"):
        measured = ppo_speed("quick", backend=backend, threads=1, total_timesteps=200_000)
        yield speed(f"PPO's quick on one core, {backend}", measured)
    place = jax.default_backend().upper()
    yield speed(f"JAX on the {place}, {GAMES:,} games", jax_speed(), 500e6 if has_gpu else None)
    yield speed(f"Numba on one core, {GAMES:,} games", numba_speed())


def main() -> None:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # torch shares the card
    print(torch.cuda.get_device_name() if torch.cuda.is_available() else "No GPU", end=", ")
    print(f"torch {torch.__version__}, JAX {jax.__version__}")
    print(f"{'Work':<36}{'Measured':<34}Target")
    for work, measured, target in rows(long="--long" in ARGUMENTS):
        print(f"{work:<36}{measured:<34}{target}".rstrip(), flush=True)


if __name__ == "__main__":
    main()
