"""Measuring an agent during training, and its final grade on a benchmark's track."""

import contextlib
import functools
import json
import re
from collections.abc import Callable
from typing import NamedTuple

from yahtzee_agents.evaluation.duels import play_duel
from yahtzee_agents.evaluation.evaluate import known_optimum, play_solitaire
from yahtzee_agents.evaluation.exploitability import check_reach, exploit
from yahtzee_agents.players.heuristics import baselines_for
from yahtzee_agents.players.loading import as_player
from yahtzee_agents.players.protocol import Player
from yahtzee_env import Rules, resolve_rules
from yahtzee_env.game.rng import Purpose
from yahtzee_env.game.rules import title
from yahtzee_env.game.targets import check_target
from yahtzee_env.solver.cache import table_path
from yahtzee_env.support.arrays import Array
from yahtzee_env.support.cache import read_cached, write_cached

VALIDATION_SEED = 0  # the same games for every run, so that runs can be compared
BASELINE_GAMES = 2000  # fixed, since all runs share the baselines
FINAL_GAMES = 5000
FINAL_SEED = 314159  # not 0, 1 or 42, on which people tune their agents
_AIM = re.compile(r"\s(?:to\s+([0-9]{1,18})|(in\s+self[- ]?play))\s*$", re.IGNORECASE)


class Track(NamedTuple):
    """A game, played alone for points, alone for a target, or by two for the win."""

    rules: Rules
    target: int | None = None
    self_play: bool = False

    @property
    def _aim(self) -> str:
        return " in self-play" * self.self_play if self.target is None else f" to {self.target}"

    @property
    def heading(self) -> str:
        return title(self.rules) + self._aim

    def __str__(self) -> str:
        return f"{self.rules}{self._aim}"


def read_track(text: str, resolve: Callable[[str], Rules] = resolve_rules) -> Track:
    """The track that `mini`, `mini to 120` or `tiny in self-play` names."""
    if not (aim := _AIM.search(text)):
        return Track(resolve(text))
    target = None if aim[1] is None else check_target(int(aim[1]))
    return Track(resolve(text[: aim.start()].strip()), target, bool(aim[2]))


def grade_finally(player: Player, track: Track) -> dict[str, float]:
    """The exact exploitability in self-play. Otherwise, what `evaluate` gives for `FINAL_SEED`.

    The margin is half the 95% interval of the regret, or of the score if the game is not solved.
    """
    if track.self_play:
        check_reach(track.rules, player)
        return {"exploitability": exploit(player, track.rules)["exploitability"]}
    record = play_solitaire(player, track.rules, FINAL_GAMES, FINAL_SEED, target=track.target)
    value, ci95 = record.regret or record.mean
    assert ci95
    regret = {"regret": value} if record.regret else {}
    return regret | {"score": record.mean.value, "margin": ci95[1] - value}


class Validation(NamedTuple):
    figures: dict[str, float]
    box_means: dict[str, float]
    scores: Array | None


def _illegal_moves(player: Player) -> dict[str, float]:
    """The rates that can be above 0. An agent that may not fall back has none to chart."""
    if not player.falls_back and player.reports is None:
        return {}
    metrics = player.move_metrics()
    keys = "illegal_move_rate", "unreadable_reply_rate"
    return {key: metrics[key] for key in keys if metrics[key] is not None}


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
    """The exploitability of `optimal`. To get far below it, an agent must watch its rival."""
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
