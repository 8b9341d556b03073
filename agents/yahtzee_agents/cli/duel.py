"""`yahtzee duel`."""

from typing import Annotated

import typer

import yahtzee_agents
from yahtzee_agents.cli import options, output
from yahtzee_agents.reports.tables import duel_blocks


def duel(
    agents: Annotated[list[str], typer.Argument(help=f"Two to eight of: {options.AGENT_HELP}")],
    games: options.Games = 10_000,
    seed: options.Seed = 0,
    rules: options.AgentsRules = None,
    json: options.Json = False,
    illegal_action: options.IllegalAction = None,
    csv: options.Csv = None,
    adjust: Annotated[
        bool, typer.Option(help="Also give win rates with the luck taken out.")
    ] = True,
) -> None:
    """Play agents against each other, with seats rotated over the same dice."""
    with output.games_progress() as on_progress:
        result = yahtzee_agents.duel(
            agents, games, seed, rules, on_progress, illegal_action, csv, adjust
        )
    if json:
        output.print_json(result)
    else:
        output.print_blocks(duel_blocks(result))
