"""The learners that a recipe's `algorithm` can name."""

import importlib
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from pydantic import AfterValidator

from yahtzee_agents.support.schema import AnyCase
from yahtzee_env.support.errors import quoted, suggestion

if TYPE_CHECKING:
    from yahtzee_agents.algorithms.learner import Learner
    from yahtzee_agents.algorithms.recipe import Recipe
    from yahtzee_agents.players.networks.weights import Architecture

DEFAULT = "ppo"
# Each package has an `ALGORITHM`, and loads no torch until its learner is asked for.
ALGORITHMS = {
    "ppo": "yahtzee_agents.algorithms.ppo",
    "a2c": "yahtzee_agents.algorithms.a2c",
    "dqn": "yahtzee_agents.algorithms.dqn",
    "td": "yahtzee_agents.algorithms.td",
}


class Algorithm(NamedTuple):
    recipe: "type[Recipe]"
    architecture: "type[Architecture]"
    learner: str  # as module:class
    model_based: bool = False  # whether it plans with the rules of the dice
    torch_learner: str | None = None  # in place of `learner`, for the torch backend

    def load_learner(self, backend: str = "numba") -> "type[Learner[Any, Any]]":
        learner = self.torch_learner if backend == "torch" else self.learner
        module, _, name = str(learner).partition(":")
        return getattr(importlib.import_module(module), name)  # type: ignore[no-any-return]


def algorithm_of(name: str) -> Algorithm:
    return importlib.import_module(ALGORITHMS[name]).ALGORITHM  # type: ignore[no-any-return]


def _registered(name: str) -> str:
    if name not in ALGORITHMS:
        raise ValueError(f"there is no learner {quoted(name)}. {suggestion(name, ALGORITHMS)}")
    return name


AlgorithmName = Annotated[str, AnyCase, AfterValidator(_registered)]
