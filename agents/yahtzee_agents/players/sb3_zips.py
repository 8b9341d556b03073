"""Reading a saved SB3 model without running any code from it.

SB3's own `load` unpickles. But its JSON also lists each pickled object's attributes in readable
form, and that is enough to rebuild a stock `MlpPolicy` or one of ours. An array has no such form,
so its bytes are picked out by `pickletools`, which parses a pickle and runs none of it.
"""

import base64
import io
import json
import math
import pickletools
import re
import zipfile
from itertools import count, islice, takewhile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

from yahtzee_agents.players.protocol import (
    Agent,
    best_legal,
    check_card,
    other_spaces_error,
    softmax,
)
from yahtzee_agents.players.sb3 import (
    UNCHANGED,
    Learned,
    ModelAgent,
    Preprocess,
    check_unchanged,
    current_target,
    marked_rules,
)
from yahtzee_agents.players.weights import MAX_TENSOR_BYTES, Description
from yahtzee_agents.support.isolation import playing
from yahtzee_agents.support.schema import validate
from yahtzee_env import InputError, Rules
from yahtzee_env.game.targets import check_target
from yahtzee_env.support.arrays import Array, Bools, Floats
from yahtzee_env.support.documents import Document
from yahtzee_env.support.errors import quoted
from yahtzee_env.support.storage import note_read

_MAX_JSON_BYTES = 2**28
_ARRAY_OPCODES = 200  # a pickled array has under half as many
_REMEDY = "Copy or save it again."
_OURS = "yahtzee_agents.ppo.policy.YahtzeePolicy"
_DQN = "stable_baselines3.dqn.policies.DQNPolicy"


class _Stock(NamedTuple):
    body: str  # where the actor's layers are among the tensors
    head: str | None
    activation: type[nn.Module]  # the default
    masks: bool


_ACTOR = "mlp_extractor.policy_net", "action_net", nn.Tanh
_STOCK = {
    "stable_baselines3.common.policies.ActorCriticPolicy": _Stock(*_ACTOR, False),
    "sb3_contrib.common.maskable.policies.MaskableActorCriticPolicy": _Stock(*_ACTOR, True),
    _DQN: _Stock("q_net.q_net", None, nn.ReLU, False),
}
_FLATTEN = "<class 'stable_baselines3.common.torch_layers.FlattenExtractor'>"
# The activations that have no weights and need no arguments.
_ACTIVATIONS: tuple[type[nn.Module], ...] = (
    *(nn.Tanh, nn.ReLU, nn.ReLU6, nn.LeakyReLU, nn.ELU, nn.SELU, nn.CELU, nn.GELU, nn.SiLU),
    *(nn.Mish, nn.Sigmoid, nn.Softplus, nn.Softsign, nn.Hardtanh, nn.Hardswish, nn.Identity),
)


class _Saved(NamedTuple):
    """What the JSON says."""

    policy: str
    settings: dict[str, Any]
    learned: Learned
    last_seen: Array | None
    has_learned: bool


def zip_rules(path: Path) -> Rules | None:
    return _describe(path).learned.rules


def load_zip(path: Path, rules: Rules, preprocess: Preprocess | None) -> Agent:
    saved = _describe(path)
    agent: Agent
    if saved.policy != _OURS:
        agent = _StockAgent(path, saved, rules, preprocess)
    elif preprocess in (None, UNCHANGED):
        agent = _our_agent(path, saved, rules)
    else:
        raise InputError(
            f"{path} holds a network of this project's, which takes preprocess only as a model. "
            "If you trust the file, give load_agent the result of MaskablePPO.load."
        )
    if preprocess is None:
        name, width = str(path), saved.learned.inputs
        check_unchanged(name, saved.last_seen, saved.has_learned, rules, width, repr(name))
    return agent


def _needs_code(path: Path, cause: str, policy: str = "") -> InputError:
    kind = "RecurrentPPO" if "Recurrent" in policy else "MaskablePPO" if "Mask" in policy else "PPO"
    package = "stable_baselines3" if kind == "PPO" else "sb3_contrib"
    return InputError(
        f"{path} {cause}. Only a stock MlpPolicy of PPO, MaskablePPO, A2C or DQN, or a model of "
        "this project's, is read without running code. If you trust the file, give it as "
        f"module:factory, with --rules. For mine:make, if it is a {kind}, write in mine.py: "
        f"from {package} import {kind}; make = lambda rules: {kind}.load({str(path)!r})"
    )


def _read(path: Path, member: str, limit: int) -> bytes:
    note_read(path)
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                size = archive.getinfo(member).file_size
                with archive.open(member) as stream:
                    content = stream.read(size) if size <= limit else None
        except KeyError:
            raise _needs_code(path, f"is damaged, or is not SB3's: it has no {member!r}") from None
        except Exception as error:  # each method of compression has errors of its own
            raise InputError(f"{path} is damaged, or no zip ({error}). {_REMEDY}") from None
    if content is None:
        raise InputError(f"{member} in {path} is larger than the limit of {limit >> 20:,} MiB.")
    return content


def _pickled_array(entry: Any) -> Array | None:
    try:
        opcodes = pickletools.genops(base64.b64decode(entry[":serialized:"]))
        values = [value for _, value, _ in islice(opcodes, _ARRAY_OPCODES)]
        (dtype,) = (value for value in values if value in ("f2", "f4", "f8"))
        content = max((one for one in values if isinstance(one, bytes | bytearray)), key=len)
        return np.frombuffer(content, str(dtype))
    except (TypeError, KeyError, ValueError, OverflowError):
        return None


def _describe(path: Path) -> _Saved:
    text = _read(path, "data", _MAX_JSON_BYTES)
    try:
        data = json.loads(text)
        kind, seen, actions = data["policy_class"], data["observation_space"], data["action_space"]
        # The class's name appears only in the names of its methods.
        methods = (re.match(r"<function (\w+)\.\w+ ", str(member)) for member in kind.values())
        named = next(filter(None, methods), None)
        policy = f"{kind['__module__']}.{named[1] if named else '?'}"
        settings = dict(data["policy_kwargs"])
        shape = seen.get("_shape") or []
        is_plain = len(shape) in (1, 2) and "Discrete'" in actions[":type:"] and "n" in actions
        rules = marked_rules(settings.get("rules") if policy == _OURS else seen.get("rules"))
        target = None if seen.get("target") is None else check_target(seen["target"])
        sizes = (math.prod(map(int, shape)), int(actions["n"])) if is_plain else None
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError, OverflowError):
        raise _needs_code(path, "does not describe its policy and its game as SB3 does") from None
    if sizes is None and "Dict'" not in str(seen.get(":type:")):
        raise other_spaces_error(str(path))
    if sizes is None or (policy != _OURS and policy not in _STOCK):
        raise _needs_code(path, f"holds the policy {quoted(policy)}", policy)
    if settings.get("features_extractor_class", _FLATTEN) != _FLATTEN:
        raise _needs_code(path, "has a features extractor of its own", policy)
    last_seen, has_learned = _pickled_array(data.get("_last_obs")), data.get("num_timesteps") != 0
    learned = Learned(rules, current_target(target, last_seen, rules), *sizes)
    return _Saved(policy, settings, learned, last_seen, has_learned)


def _tensors(path: Path) -> dict[str, Array]:
    content = io.BytesIO(_read(path, "policy.pth", MAX_TENSOR_BYTES))
    try:
        loaded = torch.load(content, map_location="cpu", weights_only=True)
        # A view can claim far more numbers than the file holds.
        if sum(tensor.numel() for tensor in loaded.values()) > MAX_TENSOR_BYTES // 4:
            raise ValueError
        arrays = {str(name): tensor.detach().float().numpy() for name, tensor in loaded.items()}
    except Exception:
        raise _needs_code(path, "is damaged, or has more than tensors in policy.pth") from None
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise InputError(f"{path} holds weights that are not finite, so its training diverged.")
    return arrays


def _our_agent(path: Path, saved: _Saved, rules: Rules) -> Agent:
    own = saved.learned.rules or rules
    check_card(str(path), own, rules)
    content = {"rules": own, "architecture": saved.settings.get("architecture")}
    weights = {name.removeprefix("mlp_extractor."): array for name, array in _tensors(path).items()}
    description = validate(Description, Document(str(path), content))
    return description.network(weights, path, _REMEDY).as_agent()


def _actor(path: Path, saved: _Saved) -> nn.Sequential:
    """The layers of a stock `MlpPolicy`, from observations to actions."""
    body, head, default, _ = _STOCK[saved.policy]
    named = saved.settings.get("activation_fn", str(default))
    activation = next((kind for kind in _ACTIVATIONS if str(kind) == named), None)
    if activation is None:
        raise _needs_code(path, f"has the activation {quoted(named)}", saved.policy)
    tensors = _tensors(path)
    unlike = _needs_code(path, "has other layers than an MlpPolicy of its sizes", saved.policy)
    numbered = (f"{body}.{index}" for index in count(0, 2))  # the activations lie between
    names = [*takewhile(lambda name: f"{name}.weight" in tensors, numbered), *filter(None, [head])]
    needed = {f"{name}.{part}" for name in names for part in ("weight", "bias")}
    held = {name for name in tensors if name.startswith((f"{body}.", f"{head}."))}
    if not names or held != needed or any("features_extractor" in name for name in tensors):
        raise unlike
    layers: list[nn.Module] = []
    width = saved.learned.inputs
    for name in names:
        weight, bias = tensors[f"{name}.weight"], tensors[f"{name}.bias"]
        if weight.shape != (bias.size, width) or bias.ndim != 1:
            raise unlike
        layer = nn.Linear(width, bias.size, device="meta")  # which draws no random numbers
        layer.weight, layer.bias = (nn.Parameter(torch.from_numpy(one)) for one in (weight, bias))
        layers += [layer, activation()]
        width = bias.size
    if width != saved.learned.actions:
        raise unlike
    return nn.Sequential(*layers[:-1])


class _StockAgent(ModelAgent):
    """Makes the move that the model's `predict(deterministic=True)` would."""

    def __init__(
        self, path: Path, saved: _Saved, rules: Rules, preprocess: Preprocess | None
    ) -> None:
        self._actor, self._is_policy = _actor(path, saved), saved.policy != _DQN
        super().__init__(str(path), saved.learned, rules, preprocess)
        self.ignores_masks = not _STOCK[saved.policy].masks

    def act(self, observations: Floats, masks: Bools) -> Array:
        return best_legal(self._outputs(observations), np.logical_or(masks, self.ignores_masks))

    def opinion(self, observations: Floats, masks: Bools) -> dict[str, Array]:
        """Its values are left out, since they may be discounted or normalised."""
        logits, offered = self._outputs(observations), masks | self.ignores_masks
        return {"probabilities": softmax(logits, offered)} if self._is_policy else {}

    def _outputs(self, observations: Floats) -> Array:
        seen = self._inputs(np.asarray(observations))
        with playing():
            return self._actor(torch.tensor(seen)).numpy()  # type: ignore[no-any-return]
