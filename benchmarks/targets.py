"""The solver for a target: its time and memory, and its chances beside the published ones."""

from timing import best_seconds, read_arguments, verdict

if __name__ == "__main__":
    read_arguments(__doc__)

import os
import subprocess
import sys
import tempfile
import time
from functools import partial

import gymnasium as gym
import numpy as np

from yahtzee_agents.players.tactician import Flows, new_flows, scoring_move_chances
from yahtzee_env import Rules
from yahtzee_env.game.engine import MDP_CARD
from yahtzee_env.game.rulebook import rulebook_of
from yahtzee_env.game.rules import preset
from yahtzee_env.observation.encoding import between_turns
from yahtzee_env.planning.lattice import Lattice, Turns, new_turns, packed_lattice
from yahtzee_env.planning.scoring_moves import afterstate_index
from yahtzee_env.solver import Solver
from yahtzee_env.solver.points import exact_value_table, layers, plan_cards, solve
from yahtzee_env.solver.targets import Chances, copy_chances, lay_out, solve_chances
from yahtzee_env.support.arrays import Floats, Ints
from yahtzee_env.support.jit import Packed, jit
from yahtzee_env.support.vectors import LANES

FREE_JOKER = Rules("free", None)
# From arclabs561/games, for those rules: the chance when playing for the target, and for points.
PUBLISHED = {200: (0.910805, 0.863584), 250: (0.541887, 0.483683), 400: (0.049327, 0.038351)}
WITHIN, MOST_TIMES, MOST_MEGABYTES = 0.0001, 300, 1000
FIRST_USE = """
import resource
from yahtzee_env.solver import Solver
print(Solver("official", target=300).optimum, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


@jit
def _follow_points(
    lattices: Packed[Lattice],
    value_table: Floats,
    table: Chances,
    states: Ints,
    first_row: int,
    turns: Turns,
    flows: Flows,
    move_chances: Floats,
    after: Floats,
) -> None:
    """Fill rows of `table` with the chances that play for points has."""
    lattice = lattices[0]
    for start in range(0, len(states), LANES):
        block = states[start : start + LANES]
        plan_cards(lattice, value_table, block[:, MDP_CARD], turns)
        scoring_move_chances(lattice, turns, flows, move_chances)
        for lane in range(len(block)):
            row = first_row + start + lane
            own = table.entries[table.starts[row] : table.starts[row + 1]]
            for box in range(lattice.book.n_boxes):
                for move in range(lattice.first_move[box], lattice.first_move[box + 1]):
                    if move_chances[move, lane] > 0:
                        earned, place = afterstate_index(lattice, block[lane], move, box)
                        needed = table.certain[row] + 1 - earned
                        copy_chances(table, table.row_of[place], needed, after[: len(own)])
                        for i in range(len(own)):
                            own[i] += move_chances[move, lane] * after[i]


def chances_for_points(rules: Rules, targets: list[int]) -> list[float]:
    book = rulebook_of(rules)
    table, turns = lay_out(book, max(targets)), new_turns(book)
    table.entries.fill(0)
    memory = turns, new_flows(book), np.zeros_like(turns.scoring_moves), np.zeros(table.target, "f")
    for layer in layers(book):
        states, row = between_turns(layer.cards), layer.first_row
        _follow_points(packed_lattice(book), exact_value_table(rules), table, states, row, *memory)
    return list(table.of(np.zeros(len(targets), int), np.array(targets)))


def time_the_solve() -> bool:
    tiny, book = rulebook_of(preset("tiny")), rulebook_of(preset("official"))
    solve(tiny), solve_chances(tiny, 40)  # so that compiling is not timed
    is_met = True
    for threads in (1, 2):
        ordinary = {"points": partial(solve, book, threads)}
        before = best_seconds(ordinary, rounds=3)["points"]
        started = time.perf_counter()
        solve_chances(book, 300, threads)
        spent = time.perf_counter() - started
        usual = min(before, best_seconds(ordinary, rounds=3)["points"])
        is_met &= spent <= MOST_TIMES * usual
        print(
            f"Target 300 on {threads} thread(s): {spent:.1f} s, or {spent / usual:.0f} times the "
            f"ordinary {usual:.2f} s (at most {MOST_TIMES}: {verdict(is_met)})"
        )
    return is_met


def measure_the_first_use() -> bool:
    with tempfile.TemporaryDirectory() as empty:
        cold = os.environ | {"YAHTZEE_CACHE_DIR": empty}
        for use in ("first", "next"):
            started = time.perf_counter()
            chance, peak = subprocess.check_output(
                [sys.executable, "-c", FIRST_USE], env=cold
            ).split()
            megabytes = int(peak) * (1 if sys.platform == "darwin" else 1024) / 1e6
            print(
                f"The {use} use: {float(chance):.6f} in {time.perf_counter() - started:.1f} s, "
                f"with {megabytes:.0f} MB in all ({verdict(megabytes < MOST_MEGABYTES)})"
            )
            if megabytes >= MOST_MEGABYTES:
                return False
    return True


def compare_with_published() -> bool:
    targets, is_met = sorted(PUBLISHED, reverse=True), True  # the first table serves the others
    for target, for_points in zip(targets, chances_for_points(FREE_JOKER, targets), strict=True):
        ours = Solver(FREE_JOKER, target).optimum, for_points
        for how, own, theirs in zip(("it", "points"), ours, PUBLISHED[target], strict=True):
            is_met &= (agrees := abs(own - theirs) <= WITHIN)
            print(f"{target}, playing for {how:6}: {own:.6f} beside {theirs} ({verdict(agrees)})")
    return is_met


def time_the_batch(count: int = 1024, steps: int = 200) -> None:
    def play(envs: gym.vector.VectorEnv) -> None:
        envs.reset(seed=0)
        for step in range(steps):
            envs.step(np.full(count, 31 + step % 14 % 13))

    batches = {name: gym.make_vec(name, count) for name in ("Yahtzee-v0", "YahtzeeTarget-v0")}
    seconds = best_seconds({name: partial(play, envs) for name, envs in batches.items()}, rounds=5)
    for name, spent in seconds.items():
        print(f"{name}, {count:,} games at once: {count * steps / spent / 1e6:.1f}M steps a second")


if __name__ == "__main__":
    time_the_batch()
    # Memory comes first, since a child process inherits the peak of its parent.
    sys.exit(not all([measure_the_first_use(), time_the_solve(), compare_with_published()]))
