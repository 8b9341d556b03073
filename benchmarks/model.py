"""`Model.sample` beside the native batch, on the same positions and moves, and `Model.plan`."""

from timing import best_seconds, read_arguments, report

if __name__ == "__main__":
    read_arguments(__doc__)

from collections.abc import Callable

import gymnasium as gym
import numpy as np
from environments import YAHTZEE, batch, random_actions

from yahtzee_env import Cards, Model
from yahtzee_env.support.arrays import Array

STEPS = 60


def recorded(games: int) -> list[tuple[Array, Array]]:
    """The observations and actions that `batch` replays."""
    envs, random, steps = gym.make_vec(YAHTZEE, games), np.random.default_rng(0), []
    observations, info = envs.reset(seed=0)
    for _ in range(STEPS):
        steps.append((observations, random_actions(info, games, random)))
        observations, *_, info = envs.step(steps[-1][1])
    return steps


def replay(work: Callable[[Array, Array], object], games: int) -> Callable[[], None]:
    steps = recorded(games)

    def run() -> None:
        for step in steps:
            work(*step)

    return run


def par(cards: Cards) -> Array:
    return 15 * cards.turns_left


def main() -> None:
    model, random = Model(), np.random.default_rng(0)
    remembered = model.remember(par)
    works: dict[str, Callable[[Array, Array], object]] = {
        "sample": lambda observations, actions: model.sample(observations, actions, random),
        "plan": lambda observations, _: model.plan(observations, par),
        "remembered": lambda observations, _: model.plan(observations, remembered),
    }
    print(f"{'Games':>8}" + "".join(f"{name + '/s':>16}" for name in ("native", *works)))
    ratios = {}
    for games in (1, 100, 1024, 10_000):
        contenders = {name: replay(work, games) for name, work in works.items()}
        rounds = 3 if games > 1024 else 15
        seconds = best_seconds({"native": batch(YAHTZEE, games, STEPS)} | contenders, rounds)
        print(f"{games:8,}" + "".join(f"{games * STEPS / s:16,.0f}" for s in seconds.values()))
        ratios[games] = seconds["native"] / seconds["sample"]
    for games, ratio in ratios.items():
        report(f"sample against a native batch of {games:,}", ratio, 0.5)


if __name__ == "__main__":
    main()
