"""`yahtzee advise`."""

from typing import Annotated

import typer

import yahtzee_agents
from yahtzee_agents.cli import options, output


def advise(
    dice: Annotated[list[str], typer.Argument(help="Your dice: 44456, 4 4 4 5 6 or 4,4,4,5,6.")],
    rolls_left: Annotated[
        int | None, typer.Option(metavar="N", help="Default: as after a first roll.")
    ] = None,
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
    left = {} if rolls_left is None else {"rolls_left": rolls_left}
    result = yahtzee_agents.advise(
        " ".join(dice), card=boxes, yahtzee_bonuses=yahtzee_bonuses, rules=rules, **left
    )
    if json:
        output.print_json(result)
        return
    output.say(
        f"Dice {' '.join(map(str, result['dice']))}; rolls left {result['rolls_left']}; "
        f"score so far {result['score']}; rules {output.rules_title(result)}."
    )
    output.print_table(
        ["Move", "Points to come", "Loses"],
        [[o["move"], f"{o['value']:.2f}", f"{o['regret']:.2f}"] for o in result["options"]],
    )
