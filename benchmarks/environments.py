"""Steps a second beside CartPole and pyhtzee. Observations, masks and resets are included."""

from timing import best_seconds, read_arguments, report

if __name__ == "__main__":
    read_arguments(__doc__)

import contextlib
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

YAHTZEE, CARTPOLE = "yahtzee_env:Yahtzee-v0", "CartPole-v1"
SELF_PLAY = "yahtzee_env:YahtzeeSelfPlay-v0"
SINGLE_STEPS = 2000
ROUNDS = 60  # short and many, since a shared machine's speed changes from moment to moment


def random_actions(info: dict[str, Any], games: int, random: np.random.Generator) -> Any:
    masks = info.get("action_mask", np.ones((games, 2)))
    return (random.random(masks.shape) * masks).argmax(axis=-1)


def single(env_id: str) -> Callable[[], None]:
    """Replays recorded legal moves, so that choosing them is not timed."""
    env, random, actions = gym.make(env_id), np.random.default_rng(0), []
    info = env.reset(seed=0)[1]
    for _ in range(SINGLE_STEPS):
        actions.append(random_actions(info, 1, random).item())
        *_, over, _, info = env.step(actions[-1])
        if over:
            info = env.reset()[1]

    def replay() -> None:
        env.reset(seed=0)
        for action in actions:
            if env.step(action)[2]:
                env.reset()

    return replay


def batch(env_id: str, games: int, steps: int, **settings: Any) -> Callable[[], None]:
    envs, random, actions = gym.make_vec(env_id, games, **settings), np.random.default_rng(0), []
    info = envs.reset(seed=0)[1]
    for _ in range(steps):
        actions.append(random_actions(info, games, random))
        info = envs.step(actions[-1])[4]

    def replay() -> None:
        envs.reset(seed=0)
        for action in actions:
            envs.step(action)

    return replay


def pyhtzee() -> Callable[[], None]:
    """It makes no observation; listing its legal moves stands in for the mask."""
    from pyhtzee import Pyhtzee

    def play() -> None:
        game = Pyhtzee(seed=0)
        for step in range(SINGLE_STEPS):
            legal = game.get_possible_actions()
            game.take_action(legal[step % len(legal)])
            if game.is_finished():
                game = Pyhtzee(seed=step)

    return play


def self_play(games: int = 1024, steps: int = 300) -> None:
    """There are enough steps for games of eight to end."""
    batches = {"solitaire": batch(YAHTZEE, games, steps)}
    batches |= {f"{n} players": batch(SELF_PLAY, games, steps, players=n) for n in (2, 4, 8)}
    seconds = best_seconds(batches, ROUNDS // 4)
    print(f"\n{f'A batch of {games:,}':18}{'steps/s':>12}{'Ratio':>8}")
    for name, spent in seconds.items():
        print(f"{name:18}{games * steps / spent:12,.0f}{seconds['solitaire'] / spent:8.2f}")
    report("Self-play for two against solitaire", seconds["solitaire"] / seconds["2 players"], 0.5)


def main() -> None:
    singles = {YAHTZEE: single(YAHTZEE), CARTPOLE: single(CARTPOLE)}
    with contextlib.suppress(ImportError):
        singles["pyhtzee"] = pyhtzee()
    seconds = best_seconds(singles, ROUNDS)
    for name, spent in seconds.items():
        print(f"{name:24}{SINGLE_STEPS / spent:14,.0f} steps/s")
    report("One game against CartPole", seconds[CARTPOLE] / seconds[YAHTZEE], 1)

    print(f"\n{'Games':>8}{'Yahtzee steps/s':>18}{'CartPole steps/s':>18}")
    for games in (1, 10, 100, 1024, 10_000, 100_000):
        steps = max(min(100_000 // games, 500), 60)
        rounds = ROUNDS if games < 10_000 else 7
        seconds = best_seconds({i: batch(i, games, steps) for i in (YAHTZEE, CARTPOLE)}, rounds)
        print(f"{games:8,}" + "".join(f"{games * steps / s:18,.0f}" for s in seconds.values()))
        if games == 1024:
            ratio = seconds[CARTPOLE] / seconds[YAHTZEE]
    report("A batch of 1,024 against CartPole's", ratio, 0.5)
    self_play()


if __name__ == "__main__":
    main()
