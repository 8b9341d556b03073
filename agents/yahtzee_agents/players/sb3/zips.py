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
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from yahtzee_agents.players.networks.weights import MAX_TENSOR_BYTES, Description
from yahtzee_agents.players.protocol import Agent, check_card
from yahtzee_agents.players.sb3.fitting import Sizes
from yahtzee_agents.players.sb3.preprocessing import (
    Evidence,
    Preprocess,
    sign_of_preprocessing,
    warn_of_preprocessing,
)
from yahtzee_agents.support.schema import validate
from yahtzee_env import InputError, Rules
from yahtzee_env.game import presets
from yahtzee_env.support.arrays import Array
from yahtzee_env.support.documents import Document
from yahtzee_env.support.errors import quoted

MAX_JSON_BYTES = 2**28
_ARRAY_OPCODES = 200  # a pickled array has under half as many
_REMEDY = "Copy or save it again."
_OURS = "yahtzee_agents.ppo.policy.YahtzeePolicy"
_DQN = "stable_baselines3.dqn.policies.DQNPolicy"


class _Stock(NamedTuple):
    body: str  # where the actor's layers are among the tensors
    head: str | None
    activation: str  # the default
    masks: bool


_ACTOR = "mlp_extractor.policy_net", "action_net", "Tanh"
_STOCK = {
    "stable_baselines3.common.policies.ActorCriticPolicy": _Stock(*_ACTOR, False),
    "sb3_contrib.common.maskable.policies.MaskableActorCriticPolicy": _Stock(*_ACTOR, True),
    _DQN: _Stock("q_net.q_net", None, "ReLU", False),
}
_FLATTEN = "<class 'stable_baselines3.common.torch_layers.FlattenExtractor'>"


class _Saved(NamedTuple):
    """What the JSON says."""

    policy: str
    settings: dict[str, Any]
    sizes: Sizes
    evidence: Evidence


def _needs_code(path: Path, cause: str) -> InputError:
    return InputError(
        f"{path} {cause}. Only a stock MlpPolicy of PPO, MaskablePPO, A2C or DQN, or a model of "
        "this project's, is read without running code. If you trust the file, give it as "
        "module:factory. For mine:make, write in mine.py, with your algorithm in place of PPO: "
        f"from stable_baselines3 import PPO; make = lambda rules: PPO.load({str(path)!r})"
    )


def _read(path: Path, member: str, limit: int) -> bytes:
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


def _printed_array(text: Any) -> Array | None:
    try:
        return np.array(re.sub(r"[][]", " ", text).split(), float)
    except (TypeError, ValueError):  # NumPy shortens a long array with dots
        return None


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
    text = _read(path, "data", MAX_JSON_BYTES)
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
        sizes = Sizes(math.prod(map(int, shape)), int(actions["n"])) if is_plain else None
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError, OverflowError):
        raise _needs_code(path, "does not describe its policy as SB3 does") from None
    if policy != _OURS and policy not in _STOCK:
        raise _needs_code(path, f"holds the policy {quoted(policy)}")
    if sizes is None:
        raise _needs_code(path, "has other spaces than the game's")
    if settings.get("features_extractor_class", _FLATTEN) != _FLATTEN:
        raise _needs_code(path, "has a features extractor of its own")
    low, high = (_printed_array(seen.get(bound)) for bound in ("low", "high"))
    # DQN keeps its original observations with or without VecNormalize.
    had_vec_normalize = policy != _DQN and data.get("_last_original_obs") is not None
    evidence = Evidence(low, high, _pickled_array(data.get("_last_obs")), had_vec_normalize)
    return _Saved(policy, settings, sizes, evidence)


def _tensors(path: Path) -> dict[str, Array]:
    import torch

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


def _our_description(path: Path, saved: _Saved) -> Description:
    # Older zips store no rules, and were all trained on the default card.
    rules = saved.settings.get("rules", presets.DEFAULT)
    content = {"rules": rules, "architecture": saved.settings.get("architecture")}
    return validate(Description, Document(str(path), content))


def zip_made_for(path: Path) -> Rules | Sizes:
    saved = _describe(path)
    states_rules = saved.policy == _OURS and "rules" in saved.settings
    return _our_description(path, saved).rules if states_rules else saved.sizes


def _our_agent(path: Path, saved: _Saved, rules: Rules) -> Agent:
    description = _our_description(path, saved)
    check_card(str(path), description.rules, rules)
    weights = {name.removeprefix("mlp_extractor."): array for name, array in _tensors(path).items()}
    if "rules" not in saved.settings:
        description = description.model_copy(update={"rules": rules})
    return description.network(weights, path, _REMEDY).as_agent()


def _stock_agent(path: Path, saved: _Saved, rules: Rules, preprocess: Preprocess | None) -> Agent:
    from yahtzee_agents.players.sb3.rebuilt import RebuiltModel, activation_of, rebuild

    stock = _STOCK[saved.policy]
    default = f"<class 'torch.nn.modules.activation.{stock.activation}'>"
    named = saved.settings.get("activation_fn", default)
    if (activation := activation_of(str(named))) is None:
        raise _needs_code(path, f"has the activation {quoted(named)}")
    actor = rebuild(_tensors(path), stock.body, stock.head, activation, saved.sizes)
    if actor is None:
        raise _needs_code(path, "has other layers than an MlpPolicy of its sizes")
    is_policy = saved.policy != _DQN
    return RebuiltModel(str(path), actor, saved.sizes, rules, stock.masks, preprocess, is_policy)


def load_zip(path: Path, rules: Rules, preprocess: Preprocess | None) -> Agent:
    saved = _describe(path)
    if saved.policy != _OURS:
        agent = _stock_agent(path, saved, rules, preprocess)
    elif preprocess is None:
        agent = _our_agent(path, saved, rules)
    else:
        raise InputError(
            f"{path} holds a network of this project's, which takes preprocess only as a model. "
            "If you trust the file, give load_agent the result of MaskablePPO.load."
        )
    if preprocess is None and saved.sizes.seats(rules) is not None:
        sign = sign_of_preprocessing(saved.evidence, rules, saved.sizes.inputs)
        warn_of_preprocessing(str(path), sign)
    return agent
