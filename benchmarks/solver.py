"""The solver beside yatzy-solver (`pip install yatzy-solver==1.0.0`): speed, memory and values."""

from timing import best_seconds, read_arguments, report

if __name__ == "__main__":
    read_arguments(__doc__)

import os
import subprocess
import sys
import tempfile
import tracemalloc
from dataclasses import replace

import numpy as np
import yatzy_solver

from yahtzee_agents import load_agent
from yahtzee_agents.players.protocol import Player
from yahtzee_agents.reviews.ranking import rank_moves
from yahtzee_env import Position, Rules, resolve_rules
from yahtzee_env.env.games import Games
from yahtzee_env.game.names import dice_words
from yahtzee_env.game.rulebook import kept_dice, rulebook_of
from yahtzee_env.game.rules import preset
from yahtzee_env.solver.points import solve

PEERS_VARIANTS = {"official": "american+forced-joker", "yatzy": "yatzy-scandinavian"}
FIRST_SOLVE = """
import time
from yahtzee_env.solver import Solver
started = time.perf_counter(); Solver("tiny"); print(time.perf_counter() - started)
"""


def peers_box(box: str) -> str:
    return box.replace("yahtzee", "five_of_a_kind")


def peers_state(position: Position) -> str:
    filled = ",".join(map(peers_box, position.card)) or "-"
    return (
        f"dice {dice_words(position.dice)} | rolls {position.rolls_left} "
        f"| upper {min(position.upper_total, 63)} | filled {filled}"
        + (f" | five_of_a_kind {position.card['yahtzee']}" if "yahtzee" in position.card else "")
    )


def peers_move(position: Position, action: int) -> str:
    book = rulebook_of(position.rules)
    if action < book.n_keep_actions:
        return f"keep {dice_words(kept_dice(position.dice, action)) or '-'}"
    return f"score {peers_box(book.names[action - book.n_keep_actions])}"


def largest_disagreement(peer: "yatzy_solver.Solver", rules: Rules) -> tuple[float, int]:
    """The largest difference in any move's value, and the number of positions compared.

    Half of the moves played are random, and every fifth position is given a Yahtzee.
    """
    games, random = Games(200, rules), np.random.default_rng(0)
    players = [Player(name, load_agent(name, rules, seed=0)) for name in ("random", "expert")]
    games.seed(0)
    games.restart()
    largest, count = 0.0, 0
    while not games.finished().all():
        for game in np.flatnonzero(~games.finished()).tolist():
            seen = games.positions(game)[0]
            position = replace(seen, dice=(seen.dice[0],) * 5) if count % 5 == 0 else seen
            ours = {peers_move(position, o["action"]): o["value"] for o in rank_moves(position)}
            theirs = dict(peer.option_values(peers_state(position)))
            assert ours.keys() == theirs.keys(), position
            largest = max(largest, *(abs(ours[move] - theirs[move]) for move in ours))
            count += 1
        games.move(np.where(random.random(200) < 0.5, *(one.choose(games) for one in players)))
    return largest, count


def compare_with_peer(name: str) -> None:
    variant, book = yatzy_solver.Variant(PEERS_VARIANTS[name]), rulebook_of(preset(name))
    seconds = best_seconds(
        {
            "yatzy-solver, one thread": lambda: yatzy_solver.Solver.build(variant),
            "ours, one thread": lambda: solve(book, 1),
            "ours, two threads": lambda: solve(book, 2),
        },
        rounds=2,
    )
    print(f"\n{name}")
    for contender, spent in seconds.items():
        print(f"{contender:28}{spent:8.3f} s")
    peer, one, _ = seconds.values()
    report("One thread", peer / one, 20)
    tracemalloc.start()  # kernels cannot allocate, so this sees every array
    solve(book, 2)
    print(f"Peak memory of a solve: {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB")
    tracemalloc.stop()
    largest, count = largest_disagreement(yatzy_solver.Solver.build(variant), book.rules)
    print(f"Largest difference from yatzy-solver in {count:,} positions: {largest:.5f}")


def play_optimally(count: int) -> None:
    games = Games(count, resolve_rules("official"))
    player = Player("optimal", load_agent("optimal", games.rules))
    games.seed(0)
    games.restart()
    while not games.finished().all():
        games.move(player.choose(games))


def main() -> None:
    os.environ["RAYON_NUM_THREADS"] = "1"
    solve(rulebook_of(preset("tiny")))  # so that compiling is not timed
    for name in PEERS_VARIANTS:
        compare_with_peer(name)
    with tempfile.TemporaryDirectory() as empty:
        cold = os.environ | {"YAHTZEE_CACHE_DIR": empty}
        first = float(subprocess.check_output([sys.executable, "-c", FIRST_SOLVE], env=cold))
    print(f"\nCompilation, once for all games: {first:.1f} s")
    spent = best_seconds({"optimal": lambda: play_optimally(4096)}, rounds=5)["optimal"]
    print(f"optimal plays {4096 / spent:,.0f} games a second")


if __name__ == "__main__":
    main()
