"""`yahtzee duel`."""

from typing import Annotated, Any

import typer

import yahtzee_agents
from yahtzee_agents.cli import options, output
from yahtzee_agents.reports.tables import duel_blocks
from yahtzee_env.support.documents import read_number


def duel(
    agents: Annotated[
        list[str],
        typer.Argument(help=f"Two to eight, or with --pairs up to 64, of: {options.AGENT_HELP}"),
    ],
    games: options.Games = 10_000,
    seed: options.Seed = 0,
    rules: options.AgentsRules = None,
    json: options.Json = False,
    illegal_action: options.IllegalAction = None,
    csv: options.Csv = None,
    adjust: Annotated[
        bool, typer.Option(help="Also give win rates with the luck taken out.")
    ] = True,
    regret_turns: Annotated[
        str | None,
        typer.Option(
            metavar="N",
            help="How many last turns to grade for win regret, with two players: a number, or "
            "all. Default: all in a game as small as tiny, otherwise 2, and 0 with --no-adjust.",
        ),
    ] = None,
    pairs: Annotated[
        bool,
        typer.Option("--pairs", help="Play a league: a duel of --games games for every pair."),
    ] = False,
    trust_code: options.TrustCode = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Play agents against each other, with seats rotated over the same dice."""
    turns: Any = regret_turns and read_number(regret_turns)
    with output.games_progress() as on_progress:
        result = yahtzee_agents.duel(
            agents,
            games,
            seed,
            rules,
            on_progress,
            illegal_action,
            csv,
            adjust,
            turns,
            pairs,
            trust_code,
            overwrite=overwrite,
        )
    if json:
        output.print_json(result)
    else:
        output.print_blocks(duel_blocks(result))
