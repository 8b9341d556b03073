"""A whole learner for the trainer, as a pattern for your own: expected SARSA."""

from yahtzee_agents.algorithms.recipe import Positive, Recipe
from yahtzee_agents.algorithms.registry import Algorithm, AlgorithmName
from yahtzee_agents.players.networks.actor_critic import ActorCritic


class SarsaRecipe(Recipe):
    algorithm: AlgorithmName = "sarsa"
    temperature: Positive = 0.5  # in points


# With ActorCritic's weights, a run plays the legal move that has the highest logit.
ALGORITHM = Algorithm(SarsaRecipe, ActorCritic, f"{__name__}.learner:SarsaLearner")
