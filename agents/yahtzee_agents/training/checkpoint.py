"""Everything that a run needs to go on as if it had never stopped, in one atomic file.

The schedules and the random state are functions of the seed and the number of rollouts done.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import torch

from yahtzee_agents.players.networks.weights import (
    Architecture,
    Description,
    check_weights,
    digest_of,
    read_arrays,
)
from yahtzee_agents.ppo.algorithm import YahtzeePPO
from yahtzee_agents.ppo.network import Network
from yahtzee_agents.ppo.vec_env import GameVecEnv
from yahtzee_agents.ppo.versus_network import build_network
from yahtzee_agents.run_folder import RUN_FORMAT_VERSION
from yahtzee_agents.schema import Schema, check_format, validate
from yahtzee_env.game.batch import is_sound
from yahtzee_env.game.rulebook import rulebook_of
from yahtzee_env.game.rules import Rules
from yahtzee_env.support.arrays import Array
from yahtzee_env.support.documents import Document
from yahtzee_env.support.errors import InputError
from yahtzee_env.support.storage import write_atomically

_REMEDY = "Copy it again, or start a new run from the weights with --set start_from=FOLDER."
_OLD_FIELDS = 2  # some checkpoints end each state with the joker and the limit on bonuses


class Notes(Schema):
    format_version: int = RUN_FORMAT_VERSION
    recipe: dict[str, Any]
    architecture: Architecture
    rollouts: int
    seconds: float
    validations: list[dict[str, float]]
    event_sizes: dict[str, int]
    recent_games: list[tuple[float, int]]  # the return and length of those not yet logged
    tags_name_rules: bool = False  # version 1.0 drew every set of rules on the same charts


def save_checkpoint(path: Path, model: YahtzeePPO, env: GameVecEnv, notes: Notes) -> None:
    tensors = {f"network/{k}": v for k, v in model.policy.mlp_extractor.state_dict().items()}
    for index, state in model.policy.optimizer.state_dict()["state"].items():
        tensors |= {f"optimizer/{index}/{name}": value for name, value in state.items()}
    arrays = {name: tensor.cpu().contiguous().numpy() for name, tensor in tensors.items()}
    arrays |= {f"games/{name}": array for name, array in env.in_progress().items()}
    arrays["notes"] = np.frombuffer(notes.model_dump_json().encode(), np.uint8)
    arrays["digest"] = np.frombuffer(digest_of(arrays), np.uint8)
    write_atomically(path, safetensors.numpy.save(arrays))


class Checkpoint:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._tensors = read_arrays(path, _REMEDY)[0]
        stated = self._tensors.pop("digest", np.zeros(0))
        try:
            document = Document(str(path), json.loads(self._tensors["notes"].tobytes()))
        except (KeyError, ValueError, TypeError):
            raise InputError(f"{path} is not a checkpoint. {_REMEDY}") from None
        check_format(document, "checkpoint", RUN_FORMAT_VERSION)
        if stated.tobytes() != digest_of(self._tensors):
            raise InputError(f"{path} has been damaged or altered. {_REMEDY}")
        self.notes = validate(Notes, document)

    def network(self, rules: Rules) -> Network:
        network = build_network(self.notes.architecture, rules)
        description = Description(rules=rules, architecture=self.notes.architecture)
        check_weights(self._part("network"), description, self._path, _REMEDY)
        network.load_weights(self._part("network"))
        return network

    def restore(self, model: YahtzeePPO, env: GameVecEnv) -> None:
        """Bring back the optimiser and the games in progress."""
        optimizer = model.policy.optimizer
        state, saved_state = optimizer.state_dict(), self._part("optimizer")
        weights = [weight for group in optimizer.param_groups for weight in group["params"]]
        for index, weight in enumerate(weights):
            for key, tensor in saved_state.items():
                owner, _, name = key.partition("/")
                if owner == str(index):
                    self._require(tensor.shape == (() if name == "step" else weight.shape))
                    state["state"].setdefault(index, {})[name] = torch.tensor(tensor)
        optimizer.load_state_dict(state)
        saved = self._part("games")
        width = env.in_progress()["states"].shape[-1]
        if "states" in saved and saved["states"].shape[-1:] == (width + _OLD_FIELDS,):
            saved["states"] = saved["states"][..., :width]
        for name, array in env.in_progress().items():
            self._require(name in saved and saved[name].shape == array.shape)
            array[...] = saved[name]
        self._require(is_sound(rulebook_of(env.rules).book, env.in_progress()["states"]))

    def _require(self, fits: bool) -> None:
        if not fits:
            raise InputError(f"{self._path} does not fit the run's recipe. {_REMEDY}")

    def _part(self, name: str) -> dict[str, Array]:
        named = self._tensors.items()
        return {k.removeprefix(f"{name}/"): v for k, v in named if k.startswith(f"{name}/")}
