"""`yahtzee play`."""

from pathlib import Path
from typing import Annotated

import typer

import yahtzee_agents
from yahtzee_agents.cli import options


def play(
    players: Annotated[
        list[str] | None,
        typer.Argument(help="People's names and agents, in seat order: Ann Ben expert."),
    ] = None,
    rules: Annotated[
        str | None, typer.Option(metavar="NAME", help=f"{options.RULES_HELP} Default: classic.")
    ] = None,
    own_dice: Annotated[
        bool, typer.Option("--own-dice", help="Roll real dice, and type what they show.")
    ] = False,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Chooses the dice.")] = None,
    save: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Default: a new yahtzee-game.json here.")
    ] = None,
    resume: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Go on with a game. Name any run folder that has moved."),
    ] = None,
    pause: Annotated[
        float, typer.Option(metavar="SECONDS", min=0, max=60, help="After each move of an agent.")
    ] = 0.8,
) -> None:
    """Play in the terminal: alone, with family, or against agents."""
    yahtzee_agents.play_game(players or (), rules, own_dice, seed, save, resume, pause)
