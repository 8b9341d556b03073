"""A league: a duel for every pair of some agents, all on the same deals."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from yahtzee_agents.evaluation.batches import MAX_GAMES, OnProgress
from yahtzee_agents.evaluation.duels import Samples, agent_figures, count_deals, play_duel
from yahtzee_agents.players.protocol import Player
from yahtzee_agents.support.csv_writing import AddRows
from yahtzee_env import InputError, Rules

# These describe an agent, and not a pair.
_OF_THE_AGENT = "model_based", "illegal_move_rate", "unreadable_reply_rate", "reused_replies"


def count_league_games(games: int, players: int) -> int:
    total = players * (players - 1) * count_deals(games, 2)
    if total > MAX_GAMES:
        raise InputError(f"games × pairs must be at most {MAX_GAMES:,}, not {total:,}.")
    return total


def _add_from(first_game: int, add_rows: AddRows, rows: Iterable[Sequence[Any]]) -> None:
    add_rows([first_game + game, *rest] for game, *rest in rows)


def play_league(
    players: Sequence[Player],
    rules: Rules,
    games: int,
    seed: int,
    on_progress: OnProgress,
    add_rows: AddRows | None,
    adjust: bool,
    regret_turns: int,
) -> dict[str, Any]:
    """Play `games` games for each pair, and return the summary."""
    deals, pairs = count_deals(games, 2), {}
    # An agent's duels share their deals, so one sample is a deal's mean over all its rivals.
    means = np.zeros((len(players), len(Samples._fields), deals), np.float32)
    for number, pair in enumerate(combinations(range(len(players)), 2)):
        duel = play_duel(
            [players[agent] for agent in pair],
            rules,
            games,
            seed,
            on_progress=on_progress,
            add_rows=add_rows and partial(_add_from, 2 * deals * number, add_rows),
            adjust=adjust,
            regret_turns=regret_turns,
        )
        summary = duel.summary()
        sides = zip(pair, pair[::-1], duel.samples(), summary["agents"], strict=True)
        for agent, rival, samples, figures in sides:
            means[agent] += np.stack(samples) / (len(players) - 1)
            names = {"name": players[agent].name, "rival": players[rival].name}
            pairs[agent, rival] = names | {k: figures[k] for k in figures if k not in _OF_THE_AGENT}
    return {key: summary[key] for key in ("rules", "games", "seed", "regret_turns")} | {
        "agents": [
            agent_figures(player, Samples(*own), adjust, regret_turns > 0)
            for player, own in zip(players, means, strict=True)
        ],
        "pairs": [pairs[pair] for pair in sorted(pairs)],
    }
