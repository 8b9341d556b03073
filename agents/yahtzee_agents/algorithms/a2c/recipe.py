"""A2C's settings."""

from typing import ClassVar

from yahtzee_agents.algorithms.ppo.recipe import PolicyGradientRecipe, PPORecipe
from yahtzee_agents.algorithms.recipe import Count, Name, Steps
from yahtzee_agents.players.networks.architecture import Widths


class A2CRecipe(PolicyGradientRecipe):
    learners: ClassVar = dict.fromkeys(("numba", "torch"), f"{__package__}.learner:A2CLearner")

    algorithm: Name = "a2c"
    total_timesteps: Steps = 7_000_000
    net_arch: Widths = [128, 128, 128]  # noqa: RUF012 - pydantic copies defaults
    n_envs: Count = 256
    n_steps: Count = 8

    @property
    def largest_batch(self) -> int:
        return self.rollout_size

    def as_ppo(self) -> PPORecipe:
        """A2C is PPO with one step on the whole rollout. The policy has not moved since it played,
        so every probability ratio is 1, nothing is clipped, and the two gradients are the same."""
        return PPORecipe.model_construct(**dict(self), n_epochs=1, batch_size=self.rollout_size)
