"""The solver beside yatzy-solver (`pip install yatzy-solver==1.0.0`): speed, memory and values."""

import os
import subprocess
import sys
import tempfile
import tracemalloc

import numpy as np
import yatzy_solver
from timing import best_seconds, report

from yahtzee_agents import advise, load_agent
from yahtzee_agents.players.protocol import Player
from yahtzee_env.adapters.games import Games
from yahtzee_env.game.dice import kept_dice
from yahtzee_env.game.rules import BOXES, N_KEEP_ACTIONS, PRESETS
from yahtzee_env.solver.solve import solve
from yahtzee_env.text.position import Position

RULES = PRESETS["official"]
VARIANT = "american+forced-joker"
FIRST_SOLVE = """
import time
from yahtzee_env.solver.solve import Rules, solve
started = time.perf_counter(); solve(Rules("forced", None), 1); print(time.perf_counter() - started)
"""


def peers_situation(position: Position) -> str:
    filled = ",".join(position.card).replace("yahtzee", "five_of_a_kind") or "-"
    return (
        f"dice {' '.join(map(str, position.dice))} | rolls {position.rolls_left} "
        f"| upper {min(position.upper_total, 63)} | filled {filled}"
        + (f" | five_of_a_kind {position.card['yahtzee']}" if "yahtzee" in position.card else "")
    )


def peers_move(dice: tuple[int, ...], action: int) -> str:
    if action < N_KEEP_ACTIONS:
        return f"keep {' '.join(map(str, kept_dice(dice, action))) or '-'}"
    return f"score {BOXES[action - N_KEEP_ACTIONS].replace('yahtzee', 'five_of_a_kind')}"


def largest_disagreement(peer: "yatzy_solver.Solver") -> tuple[float, int]:
    """Over every move in positions from real games, with five alike put into some."""
    games, player = Games(100, RULES), Player("casual", load_agent("casual", RULES))
    games.seed(0)
    games.restart()
    largest, count = 0.0, 0
    while not games.finished().all():
        for game in np.flatnonzero(~games.finished()).tolist():
            seen = games.positions(game)[0]
            dice = (seen.dice[0],) * 5 if count % 5 == 0 else seen.dice
            position = Position(dice, seen.rolls_left, seen.card)
            options = advise(dice, position.rolls_left, position.card, rules=RULES)["options"]
            ours = {peers_move(dice, option["action"]): option["value"] for option in options}
            theirs = dict(peer.option_values(peers_situation(position)))
            assert ours.keys() == theirs.keys(), position
            largest = max(largest, *(abs(ours[move] - theirs[move]) for move in ours))
            count += 1
        games.move(player.choose(games))
    return largest, count


def play_optimally(count: int) -> None:
    games, player = Games(count, RULES), Player("optimal", load_agent("optimal", RULES))
    games.seed(0)
    games.restart()
    while not games.finished().all():
        games.move(player.choose(games))


def main() -> None:
    os.environ["RAYON_NUM_THREADS"] = "1"
    variant = yatzy_solver.Variant(VARIANT)
    seconds = best_seconds(
        {
            "yatzy-solver, one thread": lambda: yatzy_solver.Solver.build(variant),
            "ours, one thread": lambda: solve(RULES, 1),
            "ours, two threads": lambda: solve(RULES, 2),
        },
        rounds=4,
    )
    for name, spent in seconds.items():
        print(f"{name:28}{spent:8.3f} s")
    peer, one, two = seconds.values()
    report("One thread", peer / one, 20)
    report("Two threads", peer / two, 40)

    with tempfile.TemporaryDirectory() as empty:
        cold = os.environ | {"YAHTZEE_CACHE_DIR": empty}
        first = float(subprocess.check_output([sys.executable, "-c", FIRST_SOLVE], env=cold))
    print(f"Compilation, once: {first - one:.1f} s")
    tracemalloc.start()  # kernels cannot allocate, so this sees every array
    solve(RULES, 2)
    print(f"Peak memory of a solve: {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB")
    tracemalloc.stop()

    largest, count = largest_disagreement(yatzy_solver.Solver.build(variant))
    print(f"Largest difference from yatzy-solver in {count:,} positions: {largest:.5f}")
    spent = best_seconds({"optimal": lambda: play_optimally(4096)}, rounds=5)["optimal"]
    print(f"optimal plays {4096 / spent:,.0f} games a second")
    command = [sys.executable, "-m", "yahtzee_agents", "advise", "44456"]
    spent = best_seconds({"advise": lambda: subprocess.check_output(command)}, rounds=5)["advise"]
    print(f"yahtzee advise answers in {spent:.2f} s")


if __name__ == "__main__":
    main()
