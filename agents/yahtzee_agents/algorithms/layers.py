"""The parts that the learners' networks are made of."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from yahtzee_agents.players.networks.mlp import Weights

TRUNK_GAIN = 1.4


class Module(nn.Module):
    """A network whose weights come and go as NumPy arrays."""

    def weights(self) -> Weights:
        return {name: tensor.cpu().numpy() for name, tensor in self.state_dict().items()}

    def load_weights(self, weights: Weights) -> None:
        self.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})


class Trunk(nn.ModuleList):
    """SiLU layers, in which one as wide as the one before adds to it. `mlp.Trunk` plays it."""

    def __init__(self, inputs: int, widths: Sequence[int]) -> None:
        super().__init__(nn.Linear(*pair) for pair in pairwise([inputs, *widths]))

    def forward(self, hidden: Tensor) -> Tensor:
        for depth, layer in enumerate(self):
            output = nn.functional.silu(layer(hidden))
            hidden = hidden + output if depth and output.shape == hidden.shape else output
        return hidden

    @torch.inference_mode()
    def infer(self, hidden: Tensor) -> Tensor:
        """`forward` with no gradients. Working in place saves a third of the time."""
        for depth, layer in enumerate(self):
            assert isinstance(layer, nn.Linear)
            output = nn.functional.silu((hidden @ layer.weight.T).add_(layer.bias), inplace=True)
            hidden = output.add_(hidden) if depth and output.shape == hidden.shape else output
        return hidden


def initialise(trunk: Trunk, *heads: tuple[nn.Linear, float]) -> None:
    """Orthogonal weights and no biases. Each head comes with its gain."""
    for layer, gain in [*((layer, TRUNK_GAIN) for layer in trunk), *heads]:
        assert isinstance(layer, nn.Linear)
        nn.init.orthogonal_(layer.weight, gain)
        nn.init.zeros_(layer.bias)
