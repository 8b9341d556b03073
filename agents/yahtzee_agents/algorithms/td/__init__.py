"""`td`, a model-based learner: it learns afterstate values, and plans each turn exactly."""

from yahtzee_agents.algorithms.registry import Algorithm
from yahtzee_agents.algorithms.td.recipe import TDRecipe
from yahtzee_agents.players.networks.td.architecture import CardValues

ALGORITHM = Algorithm(
    TDRecipe, CardValues, "yahtzee_agents.algorithms.td.learner:TDLearner", model_based=True
)
