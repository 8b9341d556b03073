"""A whole learner for the trainer, as a pattern for your own: expected SARSA."""

from typing import ClassVar

from yahtzee_agents.algorithms.recipe import Name, Positive, Recipe


class SarsaRecipe(Recipe):
    learner: ClassVar = f"{__name__}.learner:SarsaLearner"

    algorithm: Name = "sarsa"
    temperature: Positive = 0.5  # in points
