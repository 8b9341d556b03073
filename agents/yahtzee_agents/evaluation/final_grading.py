"""The benchmark's final grading, on dice that nothing is trained, charted or tuned on."""

from yahtzee_agents.evaluation.solitaire import play_solitaire
from yahtzee_agents.players.protocol import Player
from yahtzee_env import Rules

FINAL_GAMES = 5000
FINAL_SEED = 314159  # not 0, 1 or 42, on which people tune their agents


def grade_finally(player: Player, rules: Rules) -> dict[str, float]:
    """The score, regret and margin of the games that `evaluate` plays for `FINAL_SEED`.

    The margin is half the 95% interval of the regret, or of the score if the game is not solved.
    """
    record = play_solitaire(player, rules, FINAL_GAMES, FINAL_SEED)
    value, ci95 = record.regret or record.mean
    assert ci95
    regret = {"regret": value} if record.regret else {}
    return regret | {"score": record.mean.value, "margin": ci95[1] - value}
