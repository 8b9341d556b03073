"""`td`, a model-based learner: it learns afterstate values, and plans each turn exactly."""

from yahtzee_agents.algorithms import Algorithm
from yahtzee_agents.td.architecture import CardValues
from yahtzee_agents.td.recipe import TDRecipe

ALGORITHM = Algorithm(TDRecipe, CardValues, "yahtzee_agents.td.learner:TDLearner", model_based=True)
