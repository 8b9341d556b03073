"""The actor of a stock `MlpPolicy`, built again from its tensors."""

from collections.abc import Mapping
from itertools import count, takewhile

import numpy as np
import torch
from torch import nn

from yahtzee_agents.players.protocol import best_legal, softmax
from yahtzee_agents.players.sb3.fitting import SizedAgent, Sizes
from yahtzee_agents.players.sb3.preprocessing import Preprocess
from yahtzee_agents.support.isolation import playing
from yahtzee_env import Rules
from yahtzee_env.support.arrays import Array, Bools, Floats

# The activations that have no weights and need no arguments.
_ACTIVATIONS: tuple[type[nn.Module], ...] = (
    *(nn.Tanh, nn.ReLU, nn.ReLU6, nn.LeakyReLU, nn.ELU, nn.SELU, nn.CELU, nn.GELU, nn.SiLU),
    *(nn.Mish, nn.Sigmoid, nn.Softplus, nn.Softsign, nn.Hardtanh, nn.Hardswish, nn.Identity),
)


def activation_of(text: str) -> type[nn.Module] | None:
    return next((kind for kind in _ACTIVATIONS if str(kind) == text), None)


def rebuild(
    tensors: Mapping[str, Array],
    body: str,
    head: str | None,
    activation: type[nn.Module],
    sizes: Sizes,
) -> nn.Sequential | None:
    """The layers from observation to actions, or None if the tensors describe anything else."""
    numbered = (f"{body}.{index}" for index in count(0, 2))  # the activations lie between
    names = [*takewhile(lambda name: f"{name}.weight" in tensors, numbered), *filter(None, [head])]
    needed = {f"{name}.{part}" for name in names for part in ("weight", "bias")}
    held = {name for name in tensors if name.startswith((f"{body}.", f"{head}."))}
    if not names or held != needed or any("features_extractor" in name for name in tensors):
        return None
    layers: list[nn.Module] = []
    width = sizes.inputs
    for name in names:
        weight, bias = tensors[f"{name}.weight"], tensors[f"{name}.bias"]
        if weight.shape != (bias.size, width) or bias.ndim != 1:
            return None
        layer = nn.Linear(width, bias.size, device="meta")  # which draws no random numbers
        layer.weight, layer.bias = (nn.Parameter(torch.from_numpy(one)) for one in (weight, bias))
        layers += [layer, activation()]
        width = bias.size
    return nn.Sequential(*layers[:-1]) if width == sizes.actions else None


class RebuiltModel(SizedAgent):
    """Makes the move that the model's `predict(deterministic=True)` would."""

    def __init__(
        self,
        name: str,
        actor: nn.Sequential,
        sizes: Sizes,
        rules: Rules,
        masks: bool,
        preprocess: Preprocess | None,
        is_policy: bool,
    ) -> None:
        super().__init__(name, sizes, rules, preprocess)
        self._actor, self.ignores_masks = actor, not masks
        self._is_policy = is_policy

    def act(self, observations: Floats, masks: Bools) -> Array:
        return best_legal(self._outputs(observations), np.logical_or(masks, self.ignores_masks))

    def opinion(self, observations: Floats, masks: Bools) -> dict[str, Array]:
        """Its values are left out, since they may be discounted or normalised."""
        logits, offered = self._outputs(observations), masks | self.ignores_masks
        return {"probabilities": softmax(logits, offered)} if self._is_policy else {}

    def _outputs(self, observations: Floats) -> Array:
        seen = self._inputs(np.asarray(observations))
        with playing():
            own = torch.tensor(seen[..., : self._sizes.inputs], dtype=torch.float32)
            return self._actor(own).numpy()  # type: ignore[no-any-return]
