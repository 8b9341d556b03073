"""`yahtzee export`."""

from pathlib import Path
from typing import Annotated

import typer

import yahtzee_agents
from yahtzee_agents.cli import options, output


def export(
    agent: Annotated[str, typer.Argument(help="ppo, or a run folder.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The file to write.")] = Path(
        "policy.onnx"
    ),
    rules: options.AgentsRules = None,
    trust_code: options.TrustCode = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Write a trained policy as ONNX, masks included."""
    path = yahtzee_agents.export_policy(agent, out, rules, trust_code, overwrite=overwrite)
    output.say(f"The policy is {path}")
