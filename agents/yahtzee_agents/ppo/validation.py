"""Measuring a network during training, on dice that it never trains on."""

from typing import Any, NamedTuple

from yahtzee_agents.agent import Player
from yahtzee_agents.baselines import BASELINES
from yahtzee_agents.evaluation.solitaire import play_solitaire
from yahtzee_agents.evaluation.table import play_duel
from yahtzee_agents.ppo import board
from yahtzee_agents.ppo.network import Network
from yahtzee_agents.ppo.recipe import Recipe
from yahtzee_agents.ppo.versus_network import VersusNetwork
from yahtzee_env.chance import Purpose
from yahtzee_env.solver import Solver

VALIDATION_SEED = 0  # the same games for every run, so that curves can be compared


class Validation(NamedTuple):
    figures: dict[str, float]
    chart_points: dict[str, float]
    details: list[Any]


def validate_network(network: Network, recipe: Recipe) -> Validation:
    player = Player("validation", network.as_agent(recipe.rules))
    dice = recipe.rules, recipe.validation_games, VALIDATION_SEED, Purpose.VALIDATION
    if isinstance(network, VersusNetwork):
        duel = play_duel([player, Player("base", network.base.as_agent(recipe.rules))], *dice)
        result = duel.summary()["agents"][0]
        figures = {"score": result["mean"], "win_rate": result["win_rate"]}
        return Validation(figures, {board.WIN_CHART: result["win_rate"]}, [])

    record = play_solitaire(player, *dice)
    result = record.summary()
    figures = {"score": result["mean"], "score_std": result["std"]} | record.rates
    figures |= {key: result[key] for key in ("regret", "best_move_rate")}
    figures |= {f"regret_{kind}": lost for kind, lost in result["regret_by_decision"].items()}
    details = [
        *board.scalars({f"boxes/{box}": mean for box, mean in result["box_means"].items()}),
        board.histogram("validation/scores", record.scores),
        *board.sample_game(player, recipe.rules, VALIDATION_SEED),
    ]
    points = {board.SCORE_CHART: result["mean"], board.REGRET_CHART: result["regret"]}
    return Validation(figures, points, details)


def reference_lines(recipe: Recipe) -> dict[str, dict[str, float]]:
    """For each level line, its height on each chart."""
    if recipe.game == "versus":
        return {"even": {board.WIN_CHART: 0.5}}
    lines = {"optimum": {board.SCORE_CHART: Solver(recipe.rules).optimum, board.REGRET_CHART: 0}}
    for name, make_agent in BASELINES.items():
        player = Player(name, make_agent(recipe.rules, VALIDATION_SEED))
        record = play_solitaire(
            player, recipe.rules, recipe.validation_games, VALIDATION_SEED, Purpose.VALIDATION
        )
        lines[name] = {
            board.SCORE_CHART: record.mean.value,
            board.REGRET_CHART: record.regret.value,
        }
    return lines
