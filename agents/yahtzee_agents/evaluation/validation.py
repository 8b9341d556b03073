"""Measuring an agent during training, on dice that it never trains on."""

import contextlib
import functools
import json
from typing import NamedTuple

from yahtzee_agents.evaluation.best_response import exploit
from yahtzee_agents.evaluation.duels import play_duel
from yahtzee_agents.evaluation.solitaire import play_solitaire
from yahtzee_agents.evaluation.starts import known_optimum
from yahtzee_agents.players.heuristics import baselines_for
from yahtzee_agents.players.loading import as_player
from yahtzee_agents.players.protocol import Player
from yahtzee_env import Rules
from yahtzee_env.game.rng import Purpose
from yahtzee_env.solver.cache import table_path
from yahtzee_env.support.arrays import Array
from yahtzee_env.support.cache import read_cached, write_cached

VALIDATION_SEED = 0  # the same games for every run, so that runs can be compared
BASELINE_GAMES = 2000  # no run's own number, since runs share the baselines


class Validation(NamedTuple):
    figures: dict[str, float]
    box_means: dict[str, float]
    scores: Array | None


def _illegal_moves(player: Player) -> dict[str, float]:
    illegal = {"illegal_move_rate": player.illegal_move_rate}
    if (unreadable := player.unreadable_reply_rate) is not None:
        return illegal | {"unreadable_reply_rate": unreadable}
    return illegal if player.falls_back else {}


def measure(
    player: Player,
    rival: Player | None,
    rules: Rules,
    games: int,
    seed: int,
    like_games: int = 0,
    target: int | None = None,
    regret_turns: int = 0,
) -> Validation:
    """How `player` does against `rival`, or alone. `like_games` is as in `play_duel`."""
    dice = rules, games, seed, Purpose.VALIDATION
    if rival is not None:
        duel = play_duel([player, rival], *dice, like_games=like_games, regret_turns=regret_turns)
        result = duel.summary()["agents"][0]
        wins = {key: result[key] for key in ("win_rate", "adjusted_win_rate")}
        if regret_turns:  # the name keeps figures for different turns on different charts
            part = f"_last_{regret_turns}" * (regret_turns < len(rules.boxes))
            wins[f"win_regret{part}"] = result["win_regret"]
        return Validation({"score": result["mean"]} | wins | _illegal_moves(player), {}, None)

    record = play_solitaire(player, *dice, target=target)
    result = record.summary()
    figures = (
        {"score": result["mean"], "score_std": result["std"]}
        | record.rates
        | _illegal_moves(player)
    )
    if target is not None:
        figures["target_rate"] = result["target_rate"]
    if result["regret"] is not None:
        figures |= {key: result[key] for key in ("regret", "best_move_rate")}
        figures |= {f"regret_{kind}": lost for kind, lost in result["regret_by_decision"].items()}
    return Validation(figures, result["box_means"], record.scores)


@functools.cache
def baseline_exploitability(rules: Rules) -> float:
    """That of best play for points, which an agent must watch its rival to get far below."""
    return float(exploit(as_player("optimal", rules), rules)["exploitability"])


@functools.cache
def baseline_figures(rules: Rules, target: int | None = None) -> dict[str, dict[str, float]]:
    """Each heuristic's figures. They are cached, or every run would wait seconds for them."""
    is_graded = known_optimum(rules, None, target) is not None
    path = table_path(f"baselines-{BASELINE_GAMES}-{target}-{is_graded}", rules, measure)
    if content := read_cached(path):
        return dict(json.loads(bytes(content)))
    dice = rules, BASELINE_GAMES, VALIDATION_SEED
    figures = {
        name: measure(Player(name, agent), None, *dice, target=target).figures
        for name, agent in baselines_for(rules, VALIDATION_SEED).items()
    }
    if is_graded:
        figures["optimum"] = {"regret": 0}
    with contextlib.suppress(OSError):
        write_cached(path, json.dumps(figures).encode())
    return figures
