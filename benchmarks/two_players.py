"""The solver for two players: whole games, Yahtzee's endings, going last, and `minimax`'s gain.

Name the parts to run, from `tiny`, `mini`, `endings`, `going-last` and `minimax`. By default, all
run.
"""

from timing import read_arguments, verdict

if __name__ == "__main__":
    PARTS = read_arguments(__doc__, "tiny", "mini", "endings", "going-last", "minimax")

import os
import resource
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np

from yahtzee_agents import duel, load_agent
from yahtzee_agents.evaluation.evaluate import deal_batches
from yahtzee_agents.evaluation.statistics import Estimate, mean_of
from yahtzee_agents.players.protocol import Player
from yahtzee_agents.players.tactician import plays_exactly
from yahtzee_env import resolve_rules
from yahtzee_env.env.games import Games
from yahtzee_env.game.engine import TURN
from yahtzee_env.game.rng import Purpose
from yahtzee_env.game.rulebook import rulebook_of
from yahtzee_env.observation.decoding import SEAT_CARD
from yahtzee_env.observation.encoding import between_turns
from yahtzee_env.solver import TableSolver, endings
from yahtzee_env.solver.endings import size_of
from yahtzee_env.solver.table_solver import (
    Positions,
    from_observations,
    from_states,
    move_shares,
    plan_shares,
)
from yahtzee_env.support.arrays import Array, Floats

# The first player's share as other solvers found it, and the target in seconds.
WHOLE_GAMES = {"tiny": (0.497742, 1), "mini": (0.494376, 300)}
ENDINGS = {1: 1000, 2: 1000, 3: 1000, 4: 100, 5: 20, 6: 5, 7: 0}  # turns each to go: positions
TIMED_ALONE = 20
GOING_LAST = {1: 2000, 2: 2000, 3: 2000, 4: 300}  # turns each to go: games
MINIMAX_DEALS = 1000


def timed(work: Callable[[], object]) -> tuple[float, float]:
    """Seconds on the clock, and of CPU."""
    endings._remembered.clear()
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - wall, time.process_time() - cpu


def rounds(rules: str, count: int) -> Iterator[tuple[int, Floats]]:
    """The turns each to go, and the first player's observations, as `optimal` plays itself."""
    games = Games(count, resolve_rules(rules), players=2)
    player = Player("optimal", load_agent("optimal", games.rules))
    games.seed(0)
    games.restart()
    while not games.finished().all():
        yield games.book.n_boxes - games.states[0, 0, TURN], games.observe(0)[0].copy()
        for seat in (0, 1):
            while games.holds_dice()[:, seat].any():
                games.move(player.choose(games, seat), seat=seat)


def whole_game(name: str) -> None:
    solver, (expected, target) = TableSolver(name), WHOLE_GAMES[name]
    with (
        tempfile.TemporaryDirectory() as empty,
        mock.patch.dict(os.environ, YAHTZEE_CACHE_DIR=empty),
    ):
        endings._load.cache_clear()
        wall, cpu = timed(lambda: solver.optimum)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6 * 1024
        stored = sum(path.stat().st_size for path in Path(empty).glob("tables/*")) / 1e6
        endings._load.cache_clear()
        loading = timed(lambda: solver.optimum)[0]
    error = abs(solver.optimum - expected)
    print(f"\n{name}: the first player's share is {solver.optimum:.7f} ({verdict(error < 1e-5)})")
    print(
        f"Solved in {wall:.2f} s, {cpu:.2f} s of CPU (target {target} s: {verdict(wall < target)})"
    )
    print(f"Peak memory of the process: {peak:,.0f} MB (target 4,000: {verdict(peak < 4000)})")
    size = size_of(rulebook_of(solver.rules), endings.START)
    print(f"{size.pairs[:-1].sum():,} pairs of cards, and about {size.entries.sum():,.0f} entries")
    print(f"Stored in {stored:,.0f} MB, and loaded in {loading:.2f} s")
    seen = np.concatenate([seen for turns, seen in rounds(name, 10_000) if turns > 3])
    solver.move_values(seen[:1])
    spent = timed(lambda: solver.move_values(seen))[1]
    print(f"Looked up {len(seen) / spent:,.0f} positions in a second of CPU")


def yahtzee_endings() -> None:
    solver, book = TableSolver("official"), rulebook_of(resolve_rules("official"))
    print("\nofficial: seconds for one position, and milliseconds of CPU for each in a batch")
    print("turns  median entries  timed   median  slowest  its CPU    batch")
    for turns, seen in rounds("official", max(ENDINGS.values())):
        if turns not in ENDINGS:
            continue
        seats = from_observations(seen[:TIMED_ALONE], book.rules)[0].seats
        line = f"{turns:5}{np.median([size_of(book, one).entries.sum() for one in seats]):16,.0f}"
        some = seen[: ENDINGS[turns]]
        if alone := sorted(timed(partial(solver.move_values, one)) for one in some[:TIMED_ALONE]):
            line += f"{len(alone):7}{alone[len(alone) // 2][0]:9.3f}"
            line += f"{alone[-1][0]:9.3f}{alone[-1][1]:9.3f}"
        if len(some) > TIMED_ALONE:
            line += f"{1000 * timed(partial(solver.move_values, some))[1] / len(some):9.2f}"
        print(line)
    print("With only upper boxes open, the upper bonus at stake and Yahtzee bonuses on:")
    filled = {"three_of_a_kind": 20, "four_of_a_kind": 0, "full_house": 25, "small_straight": 30}
    filled |= {"large_straight": 40, "yahtzee": 50, "chance": 22, "ones": 3, "twos": 6}
    for card, target in (filled | {"threes": 9}, 1), (filled, 10):
        wall = timed(partial(solver.card_value, [{"card": card}] * 2))[0]
        turns = book.n_boxes - len(card)
        print(f"{turns} turns: {wall:.2f} s (target {target} s: {verdict(wall < target)})")


def going_last() -> None:
    """Each pair of cards is valued with either one going first, which cancels most of the luck."""
    rules = resolve_rules("official")
    print("\nofficial: the second player's share, if both play for points and then perfectly")
    for turns, seen in rounds("official", max(GOING_LAST.values())):
        if turns in GOING_LAST:
            seats = from_observations(seen[: GOING_LAST[turns]], rules)[0].seats
            firsts = [
                plan_shares(rules, Positions(one, between_turns(one[:, 0, SEAT_CARD])))[1]
                for one in (seats, seats[:, ::-1])
            ]
            shares = 1 - np.mean(firsts, axis=0)
            error = 1.96 * shares.std(ddof=1) / len(shares) ** 0.5
            print(f"Last {turns} turns: {shares.mean():.2%} ± {error:.2%}, {len(shares):,} games")


def solved_turn(games: Games, seat: int, player: Player) -> Array:
    """Play a turn. For each game: whether `minimax` would solve it, and if so its regret."""
    solved = plays_exactly(games.rules, from_states(games.states))
    regrets = np.zeros(games.count)
    while (moving := games.holds_dice()[:, seat]).any():
        actions = player.choose(games, seat)
        some = np.flatnonzero(moving & solved)
        shares = move_shares(games.rules, from_states(games.states[some]))
        regrets[some] += shares.max(axis=1) - shares[np.arange(len(some)), actions[some]]
        games.move(actions, seat=seat)
    return np.array([solved, regrets])


def minimax_gain() -> None:
    """Play `yahtzee duel minimax tactician --seed 1`, and then grade its games' endings.

    The two play alike until the end is within reach, so over a deal's two games they get there
    exactly even. From then on, a player's expected share changes only by the moves' regrets.
    """
    names, deals = ["minimax", "tactician"], MINIMAX_DEALS
    for rules in map(resolve_rules, ("classic", "official")):
        duel(names, 2, 0, rules)  # so that building the tables is not timed
        start = time.process_time()
        played = duel(names, 2 * deals, 1, rules)["agents"][0]
        cpu = 1000 * (time.process_time() - start) / (2 * deals)
        players = [Player(name, load_agent(name, rules)) for name in names]
        sums = np.zeros((2, 2, deals))  # [agent, solved_turn's figure, deal]
        for seated in (0, 1), (1, 0):
            for some, games in deal_batches(deals, rules, 1, Purpose.EVALUATION, 2):
                for seat in (0, 1) * games.book.n_boxes:
                    agent = seated[seat]
                    sums[agent, :, some] += solved_turn(games, seat, players[agent]) / 2
        (turns, own), (_, theirs) = sums
        print(f"\n{rules}: minimax's share of {2 * deals:,} games against tactician, in per cent")
        for method, share in {
            "raw": Estimate(played["win_rate"], played["ci95"]),
            "adjusted": Estimate(played["adjusted_win_rate"], played["adjusted_ci95"]),
            "by regret": mean_of(0.5 + theirs - own),
        }.items():
            print(f"{method:>10}: {share.words(scale=100)}")
        print(f"It solves {turns.mean():.1f} turns a game, with a regret of {own.mean():.0e}")
        print(f"The duel takes {cpu:.0f} ms of CPU a game")


def main() -> None:
    for rules in "tiny", "official":  # so that compiling is not timed
        TableSolver(rules).move_values(list(rounds(rules, 1))[-2][1])
    parts: dict[str, Callable[[], None]] = {name: partial(whole_game, name) for name in WHOLE_GAMES}
    parts |= {"endings": yahtzee_endings, "going-last": going_last, "minimax": minimax_gain}
    for name in PARTS or parts:
        parts[name]()


if __name__ == "__main__":
    main()
