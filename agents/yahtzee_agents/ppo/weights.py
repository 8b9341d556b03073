"""A network on disk: its weights as safetensors, and beside them its description as JSON."""

import json
from pathlib import Path
from typing import Annotated

import safetensors.torch
from pydantic import Field
from safetensors import SafetensorError
from torch import Tensor

from yahtzee_agents.documents import read_json
from yahtzee_agents.ppo.network import Network
from yahtzee_agents.ppo.recipe import Widths
from yahtzee_agents.ppo.versus_network import VersusNetwork
from yahtzee_agents.runs import DESCRIPTION_FILE, WEIGHTS_FILE, resume_command
from yahtzee_agents.schema import RulesField, Schema, Whole, check_format, validate
from yahtzee_env.errors import InputError
from yahtzee_env.rules import N_BOXES, Rules
from yahtzee_env.storage import write_atomically

FORMAT_VERSION = 1
MAX_TENSOR_BYTES = 2**30


class Architecture(Schema):
    net_arch: Widths
    merge_duplicate_keeps: bool = True
    # A table player also has the solitaire network that it corrects in the last turns.
    base_net_arch: Widths | None = None
    last_turns: Annotated[Whole, Field(ge=1, le=N_BOXES)] = N_BOXES

    def build(self) -> Network:
        if self.base_net_arch is None:
            return Network(self.net_arch, self.merge_duplicate_keeps)
        base = Network(self.base_net_arch, self.merge_duplicate_keeps)
        return VersusNetwork(self.net_arch, base, self.last_turns)


class Description(Schema):
    format_version: Whole = FORMAT_VERSION
    rules: RulesField
    architecture: Architecture


def read_tensors(path: Path, remedy: str) -> dict[str, Tensor]:
    if not path.is_file():
        raise InputError(f"{path} is missing. {remedy}")
    if path.stat().st_size > MAX_TENSOR_BYTES:
        raise InputError(f"{path} is larger than the limit of 1 GiB. {remedy}")
    try:
        return safetensors.torch.load(path.read_bytes())
    except (SafetensorError, KeyError) as error:
        raise InputError(f"{path} is damaged or cut short ({error}). {remedy}") from None


def fill_network(network: Network, tensors: dict[str, Tensor], path: Path, remedy: str) -> None:
    expected = network.state_dict()
    for name in sorted(expected.keys() | tensors.keys()):
        shapes = [tuple(side[name].shape) if name in side else None for side in (tensors, expected)]
        if shapes[0] != shapes[1]:
            raise InputError(
                f"{path} does not match the network described beside it: {name!r} has the shape "
                f"{shapes[0]}, where {shapes[1]} is needed. {remedy}"
            )
        if not tensors[name].float().isfinite().all():
            raise InputError(f"{path} holds numbers that are not finite, in {name!r}. {remedy}")
    network.load_state_dict(tensors)


def save_weights(folder: Path, network: Network, architecture: Architecture, rules: Rules) -> None:
    description = Description(rules=rules, architecture=architecture).model_dump(mode="json")
    write_atomically(folder / DESCRIPTION_FILE, json.dumps(description, indent=2) + "\n")
    tensors = {name: tensor.cpu() for name, tensor in network.state_dict().items()}
    write_atomically(folder / WEIGHTS_FILE, safetensors.torch.save(tensors))


def load_weights(folder: Path) -> tuple[Network, Description]:
    remedy = f"Copy the run folder again, or restore it with: {resume_command(folder)}"
    if not (folder / DESCRIPTION_FILE).is_file():
        raise InputError(f"{folder / DESCRIPTION_FILE} is missing. {remedy}")
    document = read_json(folder / DESCRIPTION_FILE)
    check_format(document, "description of weights", FORMAT_VERSION)
    description = validate(Description, document)
    network = description.architecture.build()
    path = folder / WEIGHTS_FILE
    fill_network(network, read_tensors(path, remedy), path, remedy)
    return network, description
