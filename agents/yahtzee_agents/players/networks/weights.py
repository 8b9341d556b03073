"""A network on disk: its weights as safetensors, and beside them its description as JSON."""

import hashlib
import json
import warnings
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Annotated

import numpy as np
import safetensors.numpy
from pydantic import BeforeValidator, Field
from safetensors import SafetensorError, safe_open

from yahtzee_agents.players.networks.mlp import Weights, count_outputs
from yahtzee_agents.players.networks.table_reading import count_inputs
from yahtzee_agents.run_folder import DESCRIPTION_FILE, WEIGHTS_FILE, resume_command
from yahtzee_agents.schema import RulesField, Schema, Whole, check_format, validate
from yahtzee_env.game.rules import Rules
from yahtzee_env.game.settings import MAX_BOXES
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


def _shapes(prefix: str, inputs: int, widths: Sequence[int], outputs: int) -> Shapes:
    layers = {f"trunk.{depth}": pair for depth, pair in enumerate(pairwise([inputs, *widths]))}
    layers |= {"actor": (widths[-1], outputs), "critic": (widths[-1], 1)}
    for name, (before, after) in layers.items():
        yield f"{prefix}{name}.weight", (after, before)
        yield f"{prefix}{name}.bias", (after,)


class Architecture(Schema):
    net_arch: Widths
    merge_duplicate_keeps: bool = True
    # A table player also has the solitaire network that it corrects in the last turns.
    base_net_arch: Widths | None = None
    last_turns: Annotated[Whole, Field(ge=1, le=MAX_BOXES)] = MAX_BOXES

    def shapes(self, layout: Layout) -> Shapes:
        inputs, outputs = layout.size, count_outputs(layout.rulebook)
        if self.base_net_arch is not None:
            yield from _shapes("base.", inputs, self.base_net_arch, outputs)
            inputs = count_inputs(layout, self.base_net_arch[-1])
        yield from _shapes("", inputs, self.net_arch, outputs)


class Description(Schema):
    format_version: Whole = FORMAT_VERSION
    rules: RulesField
    architecture: Architecture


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


def save_weights(folder: Path, weights: Weights, architecture: Architecture, rules: Rules) -> None:
    description = Description(rules=rules, architecture=architecture).model_dump(mode="json")
    write_atomically(folder / DESCRIPTION_FILE, json.dumps(description, indent=2) + "\n")
    # In the same file as the weights, so that a crash cannot part the two.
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
