"""A network on disk: finding it, its weights as safetensors, and its description as JSON."""

import hashlib
import json
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from pydantic import SerializeAsAny, ValidationInfo, field_validator
from safetensors import SafetensorError, safe_open

from yahtzee_agents.players.architecture import ActorCritic, Architecture, CardValues, Weights
from yahtzee_agents.players.networks import MisfitError, Module, NetworkAgent, build_network
from yahtzee_agents.players.protocol import Agent, CannotPlayError, check_card
from yahtzee_agents.players.td import ValueNetwork
from yahtzee_agents.support.isolation import building
from yahtzee_agents.support.run_folder import (
    DESCRIPTION_FILE,
    SHIPPED,
    WEIGHTS_FILE,
    require_run,
    resume_command,
)
from yahtzee_agents.support.schema import (
    AlgorithmName,
    RulesField,
    Schema,
    Whole,
    check_format,
    validate,
)
from yahtzee_env import InputError, Rules
from yahtzee_env.game import presets
from yahtzee_env.game.rules import preset, same_card, title
from yahtzee_env.support.arrays import Array
from yahtzee_env.support.documents import read_json, user_path
from yahtzee_env.support.storage import write_atomically

FORMAT_VERSION = 1
MAX_TENSOR_BYTES = 2**30
_FOLDER = Path(__file__).parents[1] / "trained"
_BLANK_BLOCK = bytes(512)
# The kind of network of each algorithm that does not train an ActorCritic.
_ARCHITECTURES: dict[str, type[Architecture]] = {"td": CardValues}


class Description(Schema):
    format_version: Whole = FORMAT_VERSION
    algorithm: AlgorithmName = "ppo"  # the only one, in files that lack the key
    rules: RulesField
    architecture: SerializeAsAny[Architecture]

    @field_validator("architecture", mode="before")
    @classmethod
    def _of_its_algorithm(cls, given: Any, checked: ValidationInfo) -> Architecture:
        kind = _ARCHITECTURES.get(checked.data.get("algorithm", ""), ActorCritic)
        return kind.model_validate(given)

    def new_network(self) -> Module:
        with building():
            if isinstance(self.architecture, ActorCritic):
                return build_network(self.architecture, self.rules)
            assert isinstance(self.architecture, CardValues)
            return ValueNetwork(self.architecture, self.rules)

    def network(self, weights: Weights, source: Path, remedy: str) -> Module:
        """The network with these weights, which came from `source`."""
        for name, array in weights.items():
            if not np.isfinite(array).all():
                raise InputError(
                    f"{source} holds numbers that are not finite, in {name!r}. {remedy}"
                )
        network = self.new_network()
        with building():
            try:
                network.load_weights(weights)
            except MisfitError as error:
                expected = "the network described beside it"
                if code := getattr(self.architecture, "code", None):
                    expected, remedy = f"what {code} builds now", ""
                raise InputError(
                    f"{source} does not match {expected}: {error} {remedy}".strip()
                ) from None
        return network

    def agent(self, network: Module) -> Agent:
        agent = network.as_agent()
        if isinstance(agent, NetworkAgent):
            agent.algorithm = self.algorithm
        return agent


def digest_of(arrays: Weights) -> bytes:
    digest = hashlib.sha256()
    for name in sorted(arrays):
        digest.update(name.encode() + arrays[name].tobytes())
    return digest.digest()


def read_arrays(path: Path, remedy: str) -> tuple[dict[str, Array], dict[str, str]]:
    """A safetensors file's arrays, and its metadata."""
    if not path.is_file():
        raise InputError(f"{path} is missing. {remedy}")
    if path.stat().st_size > MAX_TENSOR_BYTES:
        raise InputError(f"{path} is larger than the limit of 1 GiB. {remedy}")
    try:
        with safe_open(path, "numpy") as file:
            names = file.keys()
            return {name: file.get_tensor(name) for name in names}, file.metadata() or {}
    except (SafetensorError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged or cut short ({error}). {remedy}") from None


def save_weights(folder: Path, weights: Weights, description: Description) -> None:
    content = json.dumps(description.model_dump(mode="json"), indent=2)
    write_atomically(folder / DESCRIPTION_FILE, content + "\n")
    # The checksum is in the weights' own file, so that a crash cannot leave them mismatched.
    checksum = {"sha256": digest_of(weights).hex()}
    write_atomically(folder / WEIGHTS_FILE, safetensors.numpy.save(dict(weights), checksum))


def load_network(folder: Path, rules: Rules | None = None) -> tuple[Module, Description]:
    """The network in `folder`, for its own game or for other `rules` with the same card."""
    remedy = f"Copy the run folder again, or restore it with: {resume_command(folder)}"
    if not (folder / DESCRIPTION_FILE).is_file():
        raise InputError(f"{folder / DESCRIPTION_FILE} is missing. {remedy}")
    document = read_json(folder / DESCRIPTION_FILE)
    check_format(document, "description of weights", FORMAT_VERSION)
    description = validate(Description, document)
    description = description.model_copy(update={"rules": rules or description.rules})
    path = folder / WEIGHTS_FILE
    weights, metadata = read_arrays(path, remedy)
    if "sha256" in metadata:
        if metadata["sha256"] != digest_of(weights).hex():
            raise InputError(f"{path} has been damaged or altered: its checksum is wrong. {remedy}")
    elif any(array.ndim == 2 and _BLANK_BLOCK in array.tobytes() for array in weights.values()):
        # The first release wrote no checksum, and no matrix that it trained has such a block.
        raise InputError(f"{path} has been damaged: a block of it is all zeros. {remedy}")
    return description.network(weights, path, remedy), description


def trained_folder(spec: str | Path, rules: Rules) -> Path:
    """Where a shipped agent's weights for `rules` are, or a run folder's."""
    name = spec.strip().lower() if isinstance(spec, str) else None
    if name not in SHIPPED:
        return require_run(user_path(spec))
    presets_on_the_card = [
        one
        for one in presets.NAMES
        if (_FOLDER / f"{name}-{one}").is_dir() and same_card(preset(one), rules)
    ]
    if not presets_on_the_card:
        command = {"ppo": "train", "ppo-versus": "train versus"}.get(name, f"train {name}")
        raise CannotPlayError(
            f"{name} has no weights for {title(rules)}. "
            f"Train some with: yahtzee {command} --set rules=RULES"
        )
    nearest = max(
        presets_on_the_card,
        key=lambda one: (preset(one).joker == "none") == (rules.joker == "none"),
    )
    if rules != preset(nearest):
        warnings.warn(
            f"{name} has no weights for the rules {title(rules)}, so it uses those for {nearest}.",
            stacklevel=4,
        )
    return _FOLDER / f"{name}-{nearest}"


def load_trained(spec: str | Path, rules: Rules) -> tuple[Module, Description]:
    """A shipped network, as a player of `rules`, or a run's, as a player of its own."""
    folder = trained_folder(spec, rules)
    network, description = load_network(
        folder, rules if folder.parent == _FOLDER and isinstance(spec, str) else None
    )
    check_card(str(spec), description.rules, rules)
    return network, description
