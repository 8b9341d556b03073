"""What all the networks are made of."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from yahtzee_agents.players.networks.architecture import Weights
from yahtzee_agents.players.protocol import Agent
from yahtzee_env import InputError

NEVER = -1e8  # the logit of a move that is not made, as in sb3-contrib
PRIOR_PER_BOX = 0.3  # a box's prior value, as a share of the most that any box pays
_TRUNK_GAIN = 1.4


class MisfitError(InputError):
    """Weights were trained in another network than this one."""


class Module(nn.Module):
    """A network that can play, and whose weights come and go as NumPy arrays."""

    def as_agent(self) -> Agent:
        """A player that uses this network itself, with its weights as they are at each move."""
        raise NotImplementedError

    def base_agent(self) -> Agent | None:
        """The solitaire player that a table player builds on."""
        base = getattr(self, "base", None)
        return None if base is None else base.as_agent()

    def weights(self) -> Weights:
        return {name: one.cpu().contiguous().numpy() for name, one in self.state_dict().items()}

    def load_weights(self, weights: Weights) -> None:
        own = {name: tuple(tensor.shape) for name, tensor in self.state_dict().items()}
        for name in sorted(own.keys() | weights.keys()):
            shape = weights[name].shape if name in weights else None
            if shape != own.get(name):
                raise MisfitError(
                    f"{name!r} has the shape {shape}, where {own.get(name)} is needed."
                )
        self.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})


def linear(inputs: int, outputs: int, gain: float) -> nn.Linear:
    """A layer that starts with orthogonal weights and no bias."""
    layer = nn.Linear(inputs, outputs)
    nn.init.orthogonal_(layer.weight, gain)
    nn.init.zeros_(layer.bias)
    return layer


class Trunk(nn.ModuleList):
    """SiLU layers. One that is as wide as the layer before it has a residual connection."""

    def __init__(self, inputs: int, widths: Sequence[int]) -> None:
        super().__init__(linear(*pair, _TRUNK_GAIN) for pair in pairwise([inputs, *widths]))

    def forward(self, hidden: Tensor) -> Tensor:
        for depth, layer in enumerate(self):
            output = nn.functional.silu(layer(hidden), inplace=not torch.is_grad_enabled())
            hidden = output.add_(hidden) if depth and output.shape == hidden.shape else output
        return hidden
