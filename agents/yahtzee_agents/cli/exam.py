"""`yahtzee exam`."""

from pathlib import Path
from typing import Annotated

import typer

from yahtzee_agents.cli import options, output


def exam(
    agents: Annotated[
        list[str] | None,
        typer.Argument(help=f"{options.AGENT_HELP} Default: random, greedy, expert and ppo."),
    ] = None,
    rules: options.AgentsRules = None,
    questions: Annotated[int, typer.Option(metavar="N", help="Ask only the first N.")] = 1000,
    json: options.Json = False,
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a row for each question and agent.")
    ] = None,
    trust_code: options.TrustCode = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Grade agents and language models on a fixed set of positions."""
    from yahtzee_agents.reports import exams

    with output.games_progress():  # which keeps what an agent prints out of the JSON
        result = exams.exam(agents or (), rules, questions, csv, trust_code, overwrite=overwrite)
    if json:
        output.print_json(result)
    else:
        output.print_blocks(exams.exam_blocks(result))
