"""A network on disk: its weights as safetensors, and beside them its description as JSON."""

import hashlib
import json
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from pydantic import SerializeAsAny, ValidationInfo, field_validator
from safetensors import SafetensorError, safe_open

from yahtzee_agents.players.networks.acting import NetworkAgent
from yahtzee_agents.players.networks.actor_critic import build_network
from yahtzee_agents.players.networks.architecture import (
    ActorCritic,
    Architecture,
    CardValues,
    Weights,
)
from yahtzee_agents.players.networks.layers import MisfitError, Module
from yahtzee_agents.players.networks.td.network import ValueNetwork
from yahtzee_agents.players.protocol import Agent
from yahtzee_agents.support.isolation import building
from yahtzee_agents.support.run_folder import DESCRIPTION_FILE, WEIGHTS_FILE, resume_command
from yahtzee_agents.support.schema import (
    AlgorithmName,
    RulesField,
    Schema,
    Whole,
    check_format,
    validate,
)
from yahtzee_env import InputError, Rules
from yahtzee_env.support.arrays import Array
from yahtzee_env.support.documents import read_json
from yahtzee_env.support.storage import write_atomically

FORMAT_VERSION = 1
MAX_TENSOR_BYTES = 2**30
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

    def network(self, weights: Weights, source: Path, remedy: str) -> Module:
        """The network with these weights, which came from `source`."""
        for name, array in weights.items():
            if not np.isfinite(array).all():
                raise InputError(
                    f"{source} holds numbers that are not finite, in {name!r}. {remedy}"
                )
        with building():
            network: Module
            if isinstance(self.architecture, ActorCritic):
                network = build_network(self.architecture, self.rules)
            else:
                assert isinstance(self.architecture, CardValues)
                network = ValueNetwork(self.architecture, self.rules)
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
        warnings.warn(f"{path} has a block of zeros, so it may be damaged. {remedy}", stacklevel=2)
    return description.network(weights, path, remedy), description
