"""Options that several commands share."""

from typing import Annotated

import typer

_RULES = "classic, official, or for instance 'joker=free, max_yahtzee_bonuses=none'."

Games = Annotated[int, typer.Option(metavar="N", help="How many games to play.")]
Seed = Annotated[int, typer.Option(metavar="N", help="Chooses the dice.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else.")]
RulesName = Annotated[str, typer.Option(metavar="NAME", help=_RULES)]
AgentsRules = Annotated[
    str | None,
    typer.Option(metavar="NAME", help=f"{_RULES} Default: the run folders' own, or classic."),
]
AGENT_HELP = (
    "random, greedy, casual, expert, optimal, ppo, tactician, ppo-versus, a run folder, "
    "or module:factory."
)
