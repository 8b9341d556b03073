"""A network on disk: its weights as safetensors, and beside them its description as JSON."""

import hashlib
import json
import warnings
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import safetensors.numpy
from pydantic import BeforeValidator, Field, SerializeAsAny, ValidationInfo, field_validator
from safetensors import SafetensorError, safe_open

from yahtzee_agents.algorithms.registry import DEFAULT, AlgorithmName, algorithm_of
from yahtzee_agents.players.networks.mlp import Weights
from yahtzee_agents.players.protocol import Agent
from yahtzee_agents.support.run_folder import DESCRIPTION_FILE, WEIGHTS_FILE, resume_command
from yahtzee_agents.support.schema import RulesField, Schema, Whole, check_format, validate
from yahtzee_env.game.rules import Rules
from yahtzee_env.observation.layout import Layout, layout_of
from yahtzee_env.support.arrays import Array
from yahtzee_env.support.documents import read_json
from yahtzee_env.support.errors import InputError
from yahtzee_env.support.storage import write_atomically

FORMAT_VERSION = 1
MAX_TENSOR_BYTES = 2**30
_BLANK_BLOCK = bytes(512)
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

    def base_agent(self, weights: Weights, rules: Rules) -> Agent | None:
        if self.base_net_arch is None:
            return None
        base = self.model_copy(update={"net_arch": self.base_net_arch, "base_net_arch": None})
        return base.agent(part_of(weights, "base."), rules)


class Description(Schema):
    format_version: Whole = FORMAT_VERSION
    algorithm: AlgorithmName = DEFAULT
    rules: RulesField
    architecture: SerializeAsAny[Architecture]

    @field_validator("architecture", mode="before")
    @classmethod
    def _of_its_algorithm(cls, given: Any, checked: ValidationInfo) -> Architecture:
        kind = algorithm_of(checked.data.get("algorithm", DEFAULT)).architecture
        return kind.model_validate(given)


def part_of(arrays: Weights, prefix: str) -> dict[str, Array]:
    """The arrays whose names start with `prefix`, under the rest of their names."""
    return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}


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


def check_weights(weights: Weights, description: Description, path: Path, remedy: str) -> None:
    expected = dict(description.architecture.shapes(layout_of(description.rules)))
    for name in sorted(expected.keys() | weights.keys()):
        shape = weights[name].shape if name in weights else None
        if shape != expected.get(name):
            raise InputError(
                f"{path} does not match the network described beside it: {name!r} has the shape "
                f"{shape}, where {expected.get(name)} is needed. {remedy}"
            )
        if not np.isfinite(weights[name]).all():
            raise InputError(f"{path} holds numbers that are not finite, in {name!r}. {remedy}")


def save_weights(folder: Path, weights: Weights, description: Description) -> None:
    content = json.dumps(description.model_dump(mode="json"), indent=2)
    write_atomically(folder / DESCRIPTION_FILE, content + "\n")
    # The checksum is in the weights' own file, so that a crash cannot leave them mismatched.
    checksum = {"sha256": digest_of(weights).hex()}
    write_atomically(folder / WEIGHTS_FILE, safetensors.numpy.save(dict(weights), checksum))


def load_weights(folder: Path) -> tuple[Weights, Description]:
    remedy = f"Copy the run folder again, or restore it with: {resume_command(folder)}"
    if not (folder / DESCRIPTION_FILE).is_file():
        raise InputError(f"{folder / DESCRIPTION_FILE} is missing. {remedy}")
    document = read_json(folder / DESCRIPTION_FILE)
    check_format(document, "description of weights", FORMAT_VERSION)
    description = validate(Description, document)
    path = folder / WEIGHTS_FILE
    weights, metadata = read_arrays(path, remedy)
    if "sha256" in metadata:
        if metadata["sha256"] != digest_of(weights).hex():
            raise InputError(f"{path} has been damaged or altered: its checksum is wrong. {remedy}")
    elif any(array.ndim == 2 and _BLANK_BLOCK in array.tobytes() for array in weights.values()):
        warnings.warn(f"{path} has a block of zeros, so it may be damaged. {remedy}", stacklevel=2)
    check_weights(weights, description, path, remedy)
    return {name: array.astype(np.float32) for name, array in weights.items()}, description
