"""What every kind of network states: its sizes, its weights and how they play."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Annotated, Self

from pydantic import BeforeValidator, Field

from yahtzee_agents.players.networks.mlp import Weights
from yahtzee_agents.players.protocol import Agent
from yahtzee_agents.support.schema import Schema, Whole
from yahtzee_env import Rules
from yahtzee_env.observation.layout import Layout
from yahtzee_env.support.arrays import Array

Widths = Annotated[
    list[Annotated[Whole, Field(ge=1, le=2048)]],
    Field(min_length=1, max_length=8),
    BeforeValidator(lambda widths: widths.split(",") if isinstance(widths, str) else widths),
]
Shapes = Iterator[tuple[str, tuple[int, ...]]]


def layer_shapes(prefix: str, inputs: int, widths: Sequence[int], heads: dict[str, int]) -> Shapes:
    """The weights' shapes for a trunk and its heads. `heads` gives each one's number of outputs."""
    layers = {f"trunk.{depth}": pair for depth, pair in enumerate(pairwise([inputs, *widths]))}
    layers |= {name: (widths[-1], outputs) for name, outputs in heads.items()}
    for name, (before, after) in layers.items():
        yield f"{prefix}{name}.weight", (after, before)
        yield f"{prefix}{name}.bias", (after,)


def part_of(arrays: Weights, prefix: str) -> dict[str, Array]:
    """The arrays whose names start with `prefix`, under the rest of their names."""
    return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}


class Architecture(Schema):
    """A kind of network, with its sizes: which weights it has, and how they play."""

    net_arch: Widths
    # A table player also holds the solitaire network that it builds on, under the prefix "base.".
    base_net_arch: Widths | None = None

    @abstractmethod
    def shapes(self, layout: Layout) -> Shapes:
        """Each weight's name and shape."""

    @abstractmethod
    def agent(self, weights: Weights, rules: Rules) -> Agent:
        """The player, which needs no torch."""

    def base(self) -> Self:
        return self.model_copy(update={"net_arch": self.base_net_arch, "base_net_arch": None})

    def base_agent(self, weights: Weights, rules: Rules) -> Agent | None:
        if self.base_net_arch is None:
            return None
        return self.base().agent(part_of(weights, "base."), rules)
