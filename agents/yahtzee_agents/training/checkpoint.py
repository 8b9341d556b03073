"""Everything that a run needs to go on as if it had never stopped, in one atomic file.

The schedules and the random state are functions of the seed and the number of rollouts done.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import torch

from yahtzee_agents.algorithms.learner import Learner
from yahtzee_agents.algorithms.recipe import DEFAULT
from yahtzee_agents.players.architecture import part_of
from yahtzee_agents.players.networks import Module
from yahtzee_agents.players.weights import Description, digest_of, read_arrays
from yahtzee_agents.support.run_folder import RUN_FORMAT_VERSION
from yahtzee_agents.support.schema import Schema, check_format, validate
from yahtzee_env import InputError, Rules
from yahtzee_env.game.engine import are_valid_states
from yahtzee_env.game.rulebook import rulebook_of
from yahtzee_env.support.documents import Document
from yahtzee_env.support.storage import write_atomically

_REMEDY = "Copy it again, or start a new run from the weights with --set start_from=FOLDER."
_OLD_FIELDS = 2  # some checkpoints end each state with the joker and the limit on bonuses


class Notes(Schema):
    format_version: int = RUN_FORMAT_VERSION
    recipe: dict[str, Any]
    architecture: dict[str, Any]
    rollouts: int
    seconds: float
    cpu_seconds: float | None = None  # version 1.0 did not count them
    validations: list[dict[str, float]]
    event_sizes: dict[str, int]
    recent_games: list[tuple[float, int]]  # the return and length of those not yet logged
    tags_name_rules: bool = False  # version 1.0 drew every set of rules on the same charts


def save_checkpoint(path: Path, learner: Learner[Any, Any], notes: Notes) -> None:
    arrays = {f"network/{name}": array for name, array in learner.network.weights().items()}
    for index, state in learner.optimizer.state_dict()["state"].items():
        arrays |= {f"optimizer/{index}/{k}": v.cpu().contiguous().numpy() for k, v in state.items()}
    arrays |= learner.state()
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

    def network(self, rules: Rules) -> tuple[Module, Description]:
        content = {"algorithm": self.notes.recipe.get("algorithm", DEFAULT), "rules": rules}
        document = Document(str(self._path), content | {"architecture": self.notes.architecture})
        weights, description = part_of(self._tensors, "network/"), validate(Description, document)
        return description.network(weights, self._path, _REMEDY), description

    def restore(self, learner: Learner[Any, Any]) -> None:
        """Bring back the optimiser and the learner's state."""
        learner.recent_games.extend({"r": r, "l": n} for r, n in self.notes.recent_games)
        optimizer = learner.optimizer
        state, saved_state = optimizer.state_dict(), part_of(self._tensors, "optimizer/")
        weights = [weight for group in optimizer.param_groups for weight in group["params"]]
        for index, weight in enumerate(weights):
            for key, tensor in saved_state.items():
                owner, _, name = key.partition("/")
                if owner == str(index):
                    self._require(tensor.shape == (() if name == "step" else weight.shape))
                    state["state"].setdefault(index, {})[name] = torch.tensor(tensor)
        optimizer.load_state_dict(state)
        book = rulebook_of(learner.recipe.rules).book
        for name, array in learner.state().items():
            self._require(name in self._tensors)
            saved, holds_games = self._tensors[name], name.endswith("/states")
            if holds_games and saved.shape[-1:] == (array.shape[-1] + _OLD_FIELDS,):
                saved = saved[..., :-_OLD_FIELDS]
            self._require(saved.shape == array.shape)
            array[...] = saved
            self._require(not holds_games or are_valid_states(book, array))

    def _require(self, fits: bool) -> None:
        if not fits:
            raise InputError(f"{self._path} does not fit the run's recipe. {_REMEDY}")
