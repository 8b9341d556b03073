"""The benchmark's final grading, on dice that nothing is trained, charted or tuned on."""

from yahtzee_agents.curves.curve import Point
from yahtzee_agents.evaluation.solitaire import play_solitaire
from yahtzee_agents.players.protocol import Player
from yahtzee_env.game.rules import Rules

FINAL_GAMES = 5000
FINAL_SEED = 314159  # `evaluate` deals the same games for it; people tune on 0, 1 and 42


def grade_finally(player: Player, rules: Rules) -> Point:
    """`margin` is half the 95% interval across the games: the regret's, or else the score's."""
    record = play_solitaire(player, rules, FINAL_GAMES, FINAL_SEED)
    value, ci95 = record.regret or record.mean
    assert ci95
    regret = {"regret": value} if record.regret else {}
    return regret | {"score": record.mean.value, "margin": ci95[1] - value}
