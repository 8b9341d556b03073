"""`yahtzee advise`."""

from typing import Annotated

import typer

import yahtzee_agents
from yahtzee_agents.cli import options, output


def advise(
    dice: Annotated[list[str], typer.Argument(help="Five dice: 44456, 4 4 4 5 6 or 4,4,4,5,6.")],
    rolls_left: Annotated[int, typer.Option(metavar="N", help="0, 1 or 2.")] = 2,
    card: Annotated[
        list[str] | None,
        typer.Option(metavar="TEXT", help='The filled boxes: "ones=3, yahtzee=50".'),
    ] = None,
    yahtzee_bonuses: Annotated[int, typer.Option(metavar="N", help="Those already earned.")] = 0,
    rules: options.RulesName = "classic",
    json: options.Json = False,
) -> None:
    """Rank the moves in a position."""
    boxes = ",".join(card or [])
    result = yahtzee_agents.advise(" ".join(dice), rolls_left, boxes, yahtzee_bonuses, rules)
    if json:
        output.print_json(result)
        return
    output.say(
        f"Dice {' '.join(map(str, result['dice']))}; rolls left {result['rolls_left']}; "
        f"score so far {result['score']}; rules {result['rules']}."
    )
    output.print_table(
        ["Move", "Points to come", "Loses"],
        [[o["move"], f"{o['value']:.2f}", f"{o['regret']:.2f}"] for o in result["options"]],
    )
