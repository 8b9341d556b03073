"""Evaluations and duels, from the agents' specs to the figures."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from yahtzee_agents.agent import Agent, Player
from yahtzee_agents.baselines import BASELINES
from yahtzee_agents.documents import user_path
from yahtzee_agents.evaluation.batches import MAX_GAMES, OnProgress
from yahtzee_agents.evaluation.solitaire import Comparison, play_solitaire
from yahtzee_agents.evaluation.table import count_deals, play_duel
from yahtzee_agents.loading import BUILT_IN, load_players
from yahtzee_agents.runs import newest_run, trained_rules
from yahtzee_env.chance import MAX_SEED
from yahtzee_env.errors import InputError, whole_number
from yahtzee_env.rules import Rules, resolve_rules
from yahtzee_env.storage import is_writable

MAX_AGENTS = 64
Agents = str | Path | Sequence[str | Path] | Mapping[str, Agent]
OnTotals = Callable[[int, int], None]  # called with the games done, and the games in all


def _seat(agents: Agents, rules: Rules | str | None, seed: int) -> tuple[list[Player], Rules]:
    """The players, and the rules: by default those that the run folders share, or `classic`."""
    whole_number("seed", seed, 0, MAX_SEED)
    agents = [agents] if isinstance(agents, str | Path) else agents
    whole_number("The number of agents", len(agents), 1, MAX_AGENTS)
    if isinstance(agents, Mapping):
        return [Player(*named) for named in agents.items()], resolve_rules(rules or "classic")
    if rules is None:
        folders = [user_path(spec) for spec in agents if str(spec).lower() not in BUILT_IN]
        theirs = {trained_rules(folder) for folder in folders} - {None}
        rules = theirs.pop() if len(theirs) == 1 else None
    rules = resolve_rules("classic" if rules is None else rules)
    return load_players(agents, rules, seed), rules


def _counter(total: int, on_progress: OnTotals | None) -> OnProgress:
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
    rules: Rules | str | None = None,
    report: str | Path | None = None,
    on_progress: OnTotals | None = None,
) -> dict[str, Any]:
    """What `yahtzee evaluate --json` prints. `agents` are specs, or a dict of names and agents."""
    whole_number("games", games, 1, MAX_GAMES)
    players, rules = _seat(agents or [*BASELINES, *filter(None, [newest_run()])], rules, seed)
    if games * len(players) > 10 * MAX_GAMES:
        raise InputError(f"games × agents must be at most {10 * MAX_GAMES:,}.")
    if report is not None and not is_writable(user_path(report)):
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
    rules: Rules | str | None = None,
    on_progress: OnTotals | None = None,
) -> dict[str, Any]:
    """What `yahtzee duel --json` prints."""
    seats = 1 if isinstance(agents, str | Path) else len(agents)
    count = _counter(count_deals(games, seats) * seats, on_progress)
    players, rules = _seat(agents, rules, seed)
    return play_duel(players, rules, games, seed, on_progress=count).summary()
