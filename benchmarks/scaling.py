"""Time and memory at a usual size and at ten times that. Neither should grow over tenfold."""

from timing import best_seconds, read_arguments

if __name__ == "__main__":
    read_arguments(__doc__)

import itertools
import tempfile
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np

from yahtzee_agents import TextAgent, duel, evaluate, exam, review, train, write_dataset
from yahtzee_agents.experiments.plan import plan_runs
from yahtzee_agents.training.recipes import load_recipe


def step_a_batch(env_id: str, games: int) -> None:
    envs = gym.make_vec(f"yahtzee_env:{env_id}", games)
    _, info = envs.reset(seed=0)
    for _ in range(13):
        *_, info = envs.step(np.argmax(info["action_mask"], axis=1))


def write_questions(games: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_dataset("greedy", Path(folder, "questions.jsonl"), games)


def text_agent() -> TextAgent:
    return TextAgent(lambda prompts: ["Answer: chance"] * len(prompts), progress=False)


def train_for(steps: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        train("quick", folder, {"total_timesteps": steps, "validations": 1, "validation_games": 10})


def read_file(reader: Callable[[Path], object], text: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "file.yaml").write_text(text)
        reader(Path(folder, "file.yaml"))


# A duel's grader remembers positions, so the same dice again would flatter the smaller size.
SEEDS = itertools.count()
LEAGUE = ["expert", "greedy", "casual"]
JOBS: dict[str, tuple[int, Callable[[int], object]]] = {
    "games in a batch": (10_000, partial(step_a_batch, "Yahtzee-v0")),
    "games of self-play": (10_000, partial(step_a_batch, "YahtzeeSelfPlay-v0")),
    "games evaluated": (10_000, lambda games: evaluate("expert", games)),
    "games in a duel": (10_000, lambda games: duel(["expert", "greedy"], games, seed=next(SEEDS))),
    "games in a league": (500, lambda games: duel(LEAGUE, games, seed=next(SEEDS), pairs=True)),
    "games for --worst": (1000, lambda games: review("expert", worst=True, games=games)),
    "games of questions": (50, write_questions),
    "games in text": (20, lambda games: evaluate(text_agent(), games)),
    "exam questions": (100, lambda questions: exam(text_agent(), questions=questions)),
    "steps trained": (50_000, train_for),
    "runs planned": (100, lambda runs: read_file(plan_runs, f"seeds: {list(range(runs))}")),
    "lines in a recipe": (1000, lambda lines: read_file(load_recipe, "#\n" * lines + "seed: 1")),
}


def peak_megabytes(work: Callable[[], object]) -> float:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main() -> None:
    print(f"{'Job':20}{'Usual size':>12}{'Time at 10×':>14}{'Memory at 10×':>16}")
    for name, (size, job) in JOBS.items():
        works = {"usual": partial(job, size), "tenfold": partial(job, 10 * size)}
        seconds = best_seconds(works, rounds=2)
        usual, tenfold = map(peak_megabytes, works.values())
        slower = seconds["tenfold"] / seconds["usual"]
        print(f"{name:20}{size:12,}{slower:13.1f}×{tenfold / usual:15.1f}×")


if __name__ == "__main__":
    main()
