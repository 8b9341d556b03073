"""What the trainer asks of a learner."""

from abc import ABC, abstractmethod
from collections import deque
from typing import Any, Generic, TypeVar

import torch

from yahtzee_agents.algorithms.recipe import Recipe
from yahtzee_agents.players.networks.architecture import Architecture, Weights
from yahtzee_agents.players.networks.layers import Module
from yahtzee_agents.players.networks.shipped import load_trained
from yahtzee_env import InputError
from yahtzee_env.support.arrays import Array

R = TypeVar("R", bound=Recipe)
A = TypeVar("A", bound=Architecture)


class Learner(ABC, Generic[R, A]):
    """The trainer seeds the global generators of torch, NumPy and Python before each call, from
    the run's seed and the rollout's number. A learner that draws from no others, and keeps all else
    in its `network`, `optimizer` and `state`, resumes exactly.
    """

    network: Module
    optimizer: torch.optim.Optimizer
    queue = 1  # the calls of `learn` that may come before one of `wait`

    def __init__(self, recipe: R, architecture: A, weights: Weights) -> None:
        self.recipe = recipe
        # Each finished game's return "r" and length "l", until the trainer charts them.
        self.recent_games: deque[dict[str, Any]] = deque()

    @classmethod
    @abstractmethod
    def begin(cls, recipe: R) -> tuple[A, Weights]:
        """The network that a run begins with: new, or built on the recipe's `start_from`."""

    def set_learning_rate(self, rate: float) -> None:
        for group in self.optimizer.param_groups:
            group["lr"] = rate

    @abstractmethod
    def learn(self, rollout: int) -> dict[str, float]:
        """Play and learn from `recipe.rollout_size` steps, after `rollout` earlier calls.

        The optimiser has its learning rate. Returns metrics to chart, "train/loss" among them.
        """

    def wait(self) -> dict[str, float]:
        """Finish any work that `learn` left queued on a device, and return its metrics."""
        return {}

    @abstractmethod
    def state(self) -> dict[str, Array]:
        """Arrays to save, such as the games in progress. A resumed run writes into them.

        One whose name ends in "/states" must hold the engine's states, and is checked as such.
        """

    def restore(self, steps: int) -> None:
        """Prepare to continue after `steps` steps, once a checkpoint has filled `state`."""


def load_start(recipe: Recipe, kind: type[A]) -> tuple[A, Weights]:
    """The network that `start_from` names, which must be of this kind."""
    network, description = load_trained(str(recipe.start_from), recipe.rules)
    if not isinstance(description.architecture, kind):
        raise InputError(
            f"start_from {recipe.start_from} was trained by {description.algorithm}, "
            f"whose network {recipe.algorithm} cannot use."
        )
    return description.architecture, network.weights()


def misfit(recipe: Recipe, theirs: Architecture, more: str = "") -> InputError:
    """For a `start_from` whose sizes are not the recipe's."""
    if theirs.base_net_arch and not recipe.plays_versus:
        return InputError(
            f"start_from {recipe.start_from} learned to win at a table, "
            f"and {recipe.algorithm} plays alone. Start from a solitaire player."
        )
    game = "versus" if theirs.base_net_arch else "solitaire"
    return InputError(
        f"start_from {recipe.start_from} needs game: {game} and net_arch: {theirs.net_arch}{more}."
    )
