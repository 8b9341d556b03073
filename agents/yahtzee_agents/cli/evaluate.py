"""`yahtzee evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

import yahtzee_agents
from yahtzee_agents.cli import options, output
from yahtzee_agents.reports.tables import evaluation_blocks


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
    illegal_action: options.IllegalAction = None,
    csv: options.Csv = None,
    card: options.StartCard = None,
    dice: options.StartDice = None,
    rolls_left: options.StartRollsLeft = None,
    yahtzee_bonuses: options.StartBonuses = None,
    target: options.Target = None,
    trust_code: options.TrustCode = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Play agents on the same dice, and grade every move."""
    start = options.start_of(card, dice, rolls_left, yahtzee_bonuses)
    with output.games_progress() as on_progress:
        result = yahtzee_agents.evaluate(
            agents or (),
            games,
            seed,
            rules,
            report,
            on_progress,
            illegal_action,
            csv,
            start,
            target,
            trust_code,
            overwrite=overwrite,
        )
    if json:
        output.print_json(result)
        return
    output.print_blocks(evaluation_blocks(result))
    if report:
        output.say(f"The report is {report / 'index.html'}")
