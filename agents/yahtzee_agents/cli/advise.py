"""`yahtzee advise`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import yahtzee_agents
from yahtzee_agents.cli import options, output


def advise(
    dice: Annotated[
        list[str] | None,
        typer.Argument(help="Your dice: 44456, 4 4 4 5 6 or 4,4,4,5,6. --game may have them."),
    ] = None,
    rolls_left: Annotated[
        int | None, typer.Option(metavar="N", help="Default: as after a first roll.")
    ] = None,
    card: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TEXT", help='The filled boxes, with x for a crossed-out one: "ones=3, twos=x".'
        ),
    ] = None,
    yahtzee_bonuses: Annotated[int, typer.Option(metavar="N", help="Those already earned.")] = 0,
    rules: options.GameRules = None,
    json: options.Json = False,
    target: Annotated[
        int | None,
        typer.Option(metavar="N", help="Rank by the chance of a final score of N or more."),
    ] = None,
    against: Annotated[
        list[str] | None,
        typer.Option(
            metavar="CARD",
            help="Rank by the chance to win, which is exact late in a game of two. Give it once "
            "for each rival, in the order in which they play after you: "
            '"yahtzee=50, sixes=30, yahtzee_bonuses=1", or empty.',
        ),
    ] = None,
    game: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Take the rules, cards and dice from a saved game."),
    ] = None,
    every_move: Annotated[
        bool, typer.Option("--all", help="Show every move, not just the best few.")
    ] = False,
) -> None:
    """Rank the moves in a position: for points, a target or the win."""
    from yahtzee_agents.terminal.advice.summary import advice_blocks

    given: dict[str, Any] = {"rolls_left": rolls_left, "rules": rules}
    result = yahtzee_agents.advise(
        " ".join(dice) if dice else None,
        card=",".join(card or []),
        yahtzee_bonuses=yahtzee_bonuses,
        target=target,
        against=against or None,
        game=game,
        **{name: value for name, value in given.items() if value is not None},
    )
    if json:
        output.print_json(result)
    else:
        output.print_blocks(advice_blocks(result, every_move))
