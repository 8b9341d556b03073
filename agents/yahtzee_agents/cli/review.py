"""`yahtzee review`."""

import webbrowser
from pathlib import Path
from typing import Annotated

import typer

import yahtzee_agents
from yahtzee_agents.cli import options, output
from yahtzee_agents.reports.tables import review_blocks
from yahtzee_env.support.documents import user_path

USUAL_PAGE = Path("yahtzee-review.html")


def review(
    source: Annotated[
        list[str] | None,
        typer.Argument(
            help="A saved game, an agent, or the agents of a duel. Default: the newest saved game."
        ),
    ] = None,
    game: Annotated[
        int | None, typer.Option(metavar="N", help="Its number, as --csv lists it. Default: 0.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="That of the evaluation or duel. Default: 0.")
    ] = None,
    worst: Annotated[
        bool, typer.Option("--worst", help="Take the game with the first agent's highest regret.")
    ] = False,
    games: Annotated[
        int | None,
        typer.Option(metavar="N", help="How many the evaluation or duel has. Default: 10000."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help=f"The page. Default: {USUAL_PAGE}, or none with --json."),
    ] = None,
    show: Annotated[bool, typer.Option("--open", help="Open the page in your browser.")] = False,
    json: options.Json = False,
    rules: options.AgentsRules = None,
    target: options.Target = None,
    illegal_action: options.IllegalAction = None,
    card: options.StartCard = None,
    dice: options.StartDice = None,
    rolls_left: options.StartRollsLeft = None,
    yahtzee_bonuses: options.StartBonuses = None,
    trust_code: options.TrustCode = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Review a game in the browser: the luck of each roll, and the cost of each move."""
    page = out or (USUAL_PAGE if show or not json else None)
    start = options.start_of(card, dice, rolls_left, yahtzee_bonuses)
    with output.games_progress() as on_progress:
        result = yahtzee_agents.review(
            source or None,
            game,
            seed,
            page,
            worst,
            games,
            rules,
            target,
            start,
            illegal_action,
            on_progress,
            trust_code,
            overwrite=overwrite,
        )
    if json:
        output.print_json(result)
    else:
        output.print_blocks(review_blocks(result))
        output.say(f"The review is {page}")
    if page and show:
        webbrowser.open(user_path(page).resolve().as_uri())
