"""Evaluations and duels, from agents of any kind to the figures."""

import warnings
from collections.abc import Callable, Sized
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from yahtzee_agents.evaluation.batches import MAX_GAMES, OnProgress
from yahtzee_agents.evaluation.duels import count_deals, duel_columns, play_duel
from yahtzee_agents.evaluation.solitaire import Comparison, play_solitaire, solitaire_columns
from yahtzee_agents.evaluation.spreadsheets import csv_file
from yahtzee_agents.evaluation.starts import Start, check_start, optimal_value
from yahtzee_agents.evaluation.tables import ResultDict, duel_blocks, evaluation_blocks
from yahtzee_agents.players.heuristics import baselines_for
from yahtzee_agents.players.loading import (
    Agents,
    load_players,
    name_agents,
)
from yahtzee_agents.run_folder import newest_run, trained_rules
from yahtzee_env.game.chance import MAX_SEED
from yahtzee_env.game.rules import Rules, RulesLike, resolve_rules
from yahtzee_env.game.targets import check_target, warn_if_hopeless
from yahtzee_env.solver.stored import TooLargeError
from yahtzee_env.support.documents import user_path
from yahtzee_env.support.errors import InputError, check_callable, check_type, quoted, whole_number
from yahtzee_env.support.storage import is_writable
from yahtzee_env.text.position import Position

MAX_AGENTS = 64
OnTotals = Callable[[int, int], None]  # called with the games done, and the games in all


def _default_agents(rules: Rules | None) -> tuple[list[str | Path], Rules]:
    """The baselines that can play the game, and the newest run that can."""
    run = newest_run(rules)
    rules = rules or (run and trained_rules(run)) or Rules()
    return [*baselines_for(rules, 0), *filter(None, [run])], rules


def _counter(total: int, on_progress: OnTotals | None) -> OnProgress:
    check_callable("on_progress", on_progress)
    done = 0

    def count(games: int) -> None:
        nonlocal done
        done += games
        if on_progress:
            on_progress(done, total)

    return count


def evaluate(
    agents: Agents = (),
    games: int = 10_000,
    seed: int = 0,
    rules: RulesLike | None = None,
    report: str | Path | None = None,
    on_progress: OnTotals | None = None,
    illegal_action: str | None = None,
    csv: str | Path | None = None,
    start: Start | None = None,
    target: int | None = None,
) -> dict[str, Any]:
    """What `yahtzee evaluate --json` prints.

    `agents` is one, a list or a dict by name, of specs, agents, functions and SB3 models.
    `illegal_action` is `raise` or `fallback`; by default, only SB3's unmasked models fall back.
    `csv` is a file for a row for each game and agent. `start` is a position, as `reset` takes it.
    With a `target`, the games are those of `YahtzeeTarget-v0`, and regret is in chances.
    """
    games = whole_number("games", games, 1, MAX_GAMES)
    seed = whole_number("seed", seed, 0, MAX_SEED)
    target = None if target is None else check_target(target)
    if rules is not None:
        rules = resolve_rules(rules)
    elif isinstance(start, Position):
        rules = start.rules
    if agents is None or (isinstance(agents, Sized) and not len(agents)):
        agents, rules = _default_agents(rules)
    named = name_agents("agents", agents)
    whole_number("The number of agents", len(named), 1, MAX_AGENTS)
    players, rules = load_players(named, rules, seed, illegal_action)
    position = check_start(start, rules)
    if games * len(players) > 10 * MAX_GAMES:
        raise InputError(f"games × agents must be at most {10 * MAX_GAMES:,}.")
    if report is not None and not is_writable(user_path(report, "report")):
        raise InputError(f"The report cannot be written in {report}. Choose another folder.")
    if target is not None:
        warn_if_hopeless(rules, target, stacklevel=2)
    count = _counter(games * len(players), on_progress)
    with csv_file(csv, solitaire_columns(rules)) as add:
        try:
            optimal_value(rules, position, target)  # which solves the game
        except TooLargeError as error:
            warnings.warn(f"There is no regret here. {error}", stacklevel=2)
        play = partial(play_solitaire, on_progress=count, start=position, target=target)
        records = [play(one, rules, games, seed, add_rows=add) for one in players]
    comparison = Comparison(rules, games, seed, records, position, target)
    if report is not None:
        from yahtzee_agents.evaluation.report import write_report  # matplotlib is slow to load

        write_report(comparison, user_path(report))
    result = comparison.summary()
    for agent in result["agents"]:
        if agent["beyond_luck"]:
            key, words = ("mean", "mean") if target is None else ("target_rate", "target rate")
            digits = 2 if target is None else 4
            warnings.warn(
                f"{quoted(agent['name'])} scores more than luck allows: its {words} plus its "
                f"regret is {agent[key] + agent['regret']:.{digits}f}, where any honest agent's "
                f"averages {result['optimum']:.{digits}f}. Can it see the dice to come, in a copy "
                "of the game?",
                stacklevel=2,
            )
    return ResultDict(result, evaluation_blocks)


def duel(
    agents: Agents,
    games: int = 10_000,
    seed: int = 0,
    rules: RulesLike | None = None,
    on_progress: OnTotals | None = None,
    illegal_action: str | None = None,
    csv: str | Path | None = None,
    adjust: bool = True,
) -> dict[str, Any]:
    """What `yahtzee duel --json` prints. The other arguments are as in `evaluate`.

    Without `adjust` there is no adjusted win rate, and games between quick agents take less time.
    """
    check_type("adjust", adjust, bool | np.bool_, "True or False")
    seed = whole_number("seed", seed, 0, MAX_SEED)
    named = name_agents("agents", agents)
    count = _counter(count_deals(games, len(named)) * len(named), on_progress)
    rules = None if rules is None else resolve_rules(rules)
    players, rules = load_players(named, rules, seed, illegal_action)
    with csv_file(csv, duel_columns(rules)) as add:
        played = play_duel(
            players, rules, games, seed, on_progress=count, add_rows=add, adjust=bool(adjust)
        )
    return ResultDict(played.summary(), duel_blocks)
