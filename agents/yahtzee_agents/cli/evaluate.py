"""`yahtzee evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

import yahtzee_agents
from yahtzee_agents.cli import options, output


def evaluate(
    agents: Annotated[
        list[str] | None,
        typer.Argument(help=f"{options.AGENT_HELP} Default: the baselines and the newest run."),
    ] = None,
    games: options.Games = 10_000,
    seed: options.Seed = 0,
    rules: options.AgentsRules = None,
    report: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write an HTML report to DIR/index.html.")
    ] = None,
    json: options.Json = False,
) -> None:
    """Play agents on the same dice, and grade every move."""
    with output.games_progress() as on_progress:
        result = yahtzee_agents.evaluate(agents or (), games, seed, rules, report, on_progress)
    if json:
        output.print_json(result)
        return
    output.print_evaluation(result)
    if result["differences"]:
        rows = [
            [f"{pair['name']} - {pair['minus']}", output.with_margin(pair, "mean")]
            for pair in result["differences"]
        ]
        output.print_table(["Paired difference", "Mean ± 95%"], rows)
    if report:
        output.say(f"The report is {report / 'index.html'}")
