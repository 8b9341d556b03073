"""`export_policy`: a trained agent as an ONNX file."""

import contextlib
import logging
import warnings
from pathlib import Path

import torch
from torch import Tensor

from yahtzee_agents.players.loading import load_players, name_agents
from yahtzee_agents.players.networks import Network, NetworkAgent
from yahtzee_agents.support.outputs import Outputs
from yahtzee_agents.support.users_code import blaming, require
from yahtzee_env import InputError, RulesLike
from yahtzee_env.support.documents import user_path
from yahtzee_env.support.errors import quoted

_OPSET = 18  # the oldest that torch writes


class _MaskedPolicy(torch.nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, observations: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        logits = self.network.forward_actor(observations).where(masks, -torch.inf)
        return logits.argmax(1), logits


def _as_onnx(network: Network, rules: str) -> bytes:
    layout, architecture = network.layout, network.architecture
    observations = torch.zeros(2, layout.size + (architecture.target is not None))
    masks, rows = torch.ones(2, layout.rulebook.n_actions, dtype=torch.bool), {0: "batch"}
    with contextlib.ExitStack() as stack:
        # The exporter warns about its own internals, and about packages that we do not use.
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        stack.callback((log := logging.getLogger("torch.onnx")).setLevel, log.level)
        log.setLevel(logging.ERROR)
        if architecture.code:
            stack.enter_context(blaming(f"Exporting the trunk of {architecture.code}.make_trunk"))
        program = torch.onnx.export(
            _MaskedPolicy(network).eval(),
            (observations, masks),
            output_names=["actions", "logits"],
            opset_version=_OPSET,
            dynamo=True,
            dynamic_shapes=(rows, rows),
            verbose=False,
        )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # tracebacks, with the paths on this machine
    program.model.metadata_props["rules"] = rules
    return bytes(program.model_proto.SerializeToString())


def export_policy(
    agent: str | Path,
    out: str | Path = "policy.onnx",
    rules: RulesLike | None = None,
    trust_code: bool = False,
    overwrite: bool = False,
) -> Path:
    """Write a trained solitaire policy as an ONNX graph.

    The graph's inputs are `observations` (float32) and `masks` (bool), with a row for each game.
    Its outputs are `actions` and `logits`, which are `-inf` for illegal moves. A run that trained
    for a target takes the observations of `YahtzeeTarget-v0`.

    Args:
        agent: `"ppo"`, or the folder of a solitaire run of PPO, A2C or DQN.
        out: The file to write.
        rules: A preset's name, a rules file, changes to a preset, or a `Rules`. By default, those
            that the agent was made for, or `classic`.
        trust_code: As in `load_agent`.
        overwrite: As in `evaluate`.

    Returns:
        The path of the file.

    Raises:
        InputError: If the agent is not such a policy or cannot play the game, `out` is taken, or
            the `onnx` extra is not installed.
        OSError: If the file cannot be written.
    """
    outputs = Outputs(overwrite)
    target = user_path(out, "out")
    require("onnx", "Exporting a policy", "onnx", "onnxscript")
    (player,), rules = load_players(name_agents("agents", [agent]), rules, trust_code=trust_code)
    if getattr(player.agent, "sees_table", False):
        raise InputError(
            f"{quoted(player.name)} plays at a table, where it runs the game's own code to assess "
            "its rivals, and ONNX cannot hold that. Export a solitaire network, such as ppo."
        )
    if not isinstance(player.agent, NetworkAgent):
        raise InputError(
            f"{quoted(player.name)} is not one of this project's networks from observations to "
            "moves, so it cannot be exported. Give ppo, or the folder of a run that trained one."
        )
    outputs.write(outputs.claim(target), _as_onnx(player.agent.network, str(rules)))
    return target
