"""`yahtzee play`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

import yahtzee_agents
from yahtzee_agents.cli import options
from yahtzee_env.game import presets

_AGENTS = {
    "random": "makes any move at all",
    "greedy": "takes the most points that it can get this turn",
    "casual": "plays by a family's rules of thumb, on Yahtzee's card only",
    "expert": "plans each turn well. The name computer seats it too",
    "ppo": "taught itself, and scores about a point less than perfect play",
    "td": "taught itself, and is almost perfect",
    "optimal": "plays perfectly for points",
    "ppo-versus, td-versus": "watch your card and play to win, in Yahtzee, mini and tiny",
    "tactician": "works out its chances, and plays to win",
    "minimax": "is tactician with perfect endings: the hardest to beat",
}


def _game_words(name: str) -> str:
    from yahtzee_env import resolve_rules

    rules = resolve_rules(name)
    jokers = ", and an extra Yahtzee is a joker" * (rules.joker != "none")
    return f"{presets.summary(name)} {rules.dice} dice, {len(rules.boxes)} boxes{jokers}."


class Command(TyperCommand):
    """Adds what Typer lacks: an option whose value may be left out, and lists in the help."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ends = [following.startswith("--") or following == "-h" for following in [*args[1:], "--"]]
        pairs = zip(args, ends, strict=False)
        filled = ["--resume=." if word == "--resume" and bare else word for word, bare in pairs]
        return super().parse_args(ctx, filled)

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        with formatter.section("Computer players, from easy to hard"):
            formatter.write_dl(list(_AGENTS.items()))
        with formatter.section("Games, for --rules"):
            formatter.write_dl([(name, _game_words(name)) for name in presets.NAMES])


def play(
    players: Annotated[
        list[str] | None,
        typer.Argument(
            help="People's names and computer players, in seat order: Ann Ben expert. "
            "A run folder, an SB3 model's zip or module:factory seats your own agent."
        ),
    ] = None,
    rules: options.GameRules = None,
    own_dice: Annotated[
        bool, typer.Option("--own-dice", help="Roll real dice, and keep the score here.")
    ] = False,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Chooses the dice.")] = None,
    save: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Default: a new yahtzee-game.json here.")
    ] = None,
    resume: Annotated[
        Path | None,
        typer.Option(
            metavar="[FILE]", help="Go on with a saved game. Default: the newest one here."
        ),
    ] = None,
    pause: Annotated[
        float,
        typer.Option(
            metavar="SECONDS", min=0, max=60, help="After each move of a computer player."
        ),
    ] = 0.8,
    trust_code: options.TrustCode = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Play in the terminal: alone, with family, or against the computer."""
    yahtzee_agents.play_game(
        players or (), rules, own_dice, seed, save, resume, pause, trust_code, overwrite=overwrite
    )
