"""Evaluations and duels, from the agents' specs to the figures."""

import warnings
from collections.abc import Callable, Mapping, Sequence, Sized
from pathlib import Path
from typing import Any

from yahtzee_agents.evaluation.batches import MAX_GAMES, OnProgress
from yahtzee_agents.evaluation.duels import count_deals, play_duel
from yahtzee_agents.evaluation.solitaire import Comparison, play_solitaire
from yahtzee_agents.players.heuristics import baselines_for
from yahtzee_agents.players.loading import BUILT_IN, as_specs, load_players
from yahtzee_agents.players.protocol import Agent, Player, check_rules
from yahtzee_agents.run_folder import newest_run, trained_rules
from yahtzee_env.game.chance import MAX_SEED
from yahtzee_env.game.rules import Rules, RulesLike, has_default_card, resolve_rules
from yahtzee_env.solver.stored import TooLargeError
from yahtzee_env.solver.values import check_solvable
from yahtzee_env.support.documents import user_path
from yahtzee_env.support.errors import InputError, check_callable, whole_number
from yahtzee_env.support.storage import is_writable

MAX_AGENTS = 64
Agents = str | Path | Sequence[str | Path] | Mapping[str, Agent]
OnTotals = Callable[[int, int], None]  # called with the games done, and the games in all


def _shared(rules: set[Rules | None]) -> Rules:
    first, *others = sorted(filter(None, rules), key=str) or [Rules()]
    return Rules() if others and has_default_card(first) else first


def _seat(agents: Agents, rules: RulesLike | None, seed: int) -> tuple[list[Player], Rules]:
    """The players, and the rules: by default those that they were all made for, or `classic`."""
    agents = agents if isinstance(agents, Mapping) else as_specs("agents", agents)
    whole_number("The number of agents", len(agents), 1, MAX_AGENTS)
    chosen = None if rules is None else resolve_rules(rules)
    if isinstance(agents, Mapping):
        players = [Player(str(name), agent) for name, agent in agents.items()]
        chosen = chosen or _shared({player.rules for player in players})
    else:
        folders = [user_path(spec) for spec in agents if str(spec).lower() not in BUILT_IN]
        chosen = chosen or _shared({trained_rules(folder) for folder in folders})
        players = load_players(agents, chosen, seed)
    check_rules(players, chosen)
    return players, chosen


def _default_agents(rules: RulesLike | None) -> tuple[list[str | Path], Rules]:
    """The baselines that can play the game, and the newest run that can."""
    stated = None if rules is None else resolve_rules(rules)
    run = newest_run(stated)
    chosen = stated or (run and trained_rules(run)) or Rules()
    return [*baselines_for(chosen, 0), *filter(None, [run])], chosen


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
) -> dict[str, Any]:
    """What `yahtzee evaluate --json` prints. `agents` are specs, or a dict of names and agents."""
    games, seed = (
        whole_number("games", games, 1, MAX_GAMES),
        whole_number("seed", seed, 0, MAX_SEED),
    )
    if agents is None or (isinstance(agents, Sized) and not len(agents)):
        agents, rules = _default_agents(rules)
    players, rules = _seat(agents, rules, seed)
    try:
        check_solvable(rules)
    except TooLargeError as error:
        warnings.warn(f"There is no regret here. {error}", stacklevel=2)
    if games * len(players) > 10 * MAX_GAMES:
        raise InputError(f"games × agents must be at most {10 * MAX_GAMES:,}.")
    if report is not None and not is_writable(user_path(report, "report")):
        raise InputError(f"The report cannot be written in {report}. Choose another folder.")
    count = _counter(games * len(players), on_progress)
    records = [play_solitaire(one, rules, games, seed, on_progress=count) for one in players]
    comparison = Comparison(rules, games, seed, records)
    if report is not None:
        from yahtzee_agents.evaluation.report import write_report  # matplotlib is slow to load

        write_report(comparison, user_path(report))
    return comparison.summary()


def duel(
    agents: Agents,
    games: int = 10_000,
    seed: int = 0,
    rules: RulesLike | None = None,
    on_progress: OnTotals | None = None,
) -> dict[str, Any]:
    """What `yahtzee duel --json` prints."""
    seed = whole_number("seed", seed, 0, MAX_SEED)
    seats = len(agents if isinstance(agents, Mapping) else as_specs("agents", agents))
    count = _counter(count_deals(games, seats) * seats, on_progress)
    players, rules = _seat(agents, rules, seed)
    return play_duel(players, rules, games, seed, on_progress=count).summary()
