"""`yahtzee export`."""

from pathlib import Path
from typing import Annotated

import typer

from yahtzee_agents.cli import options, output


def export(
    agent: Annotated[str, typer.Argument(help="ppo, or a run folder.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="A new file.")] = Path("policy.onnx"),
    rules: options.AgentsRules = None,
) -> None:
    """Write a trained policy as ONNX, masks included."""
    from yahtzee_agents.exports.policies import export_policy

    output.say(f"The policy is {export_policy(agent, out, rules)}")
