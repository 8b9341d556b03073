"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from yahtzee_env.game import presets

RULES_HELP = (
    f"{', '.join(presets.NAMES)}, a rules file, or changes such as "
    "'joker=free, max_yahtzee_bonuses=none'."
)

Games = Annotated[int, typer.Option(metavar="N", help="How many games to play.")]
Seed = Annotated[int, typer.Option(metavar="N", help="Chooses the dice.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else.")]
GameRules = Annotated[
    str | None, typer.Option(metavar="NAME", help=f"{RULES_HELP} Default: classic.")
]
AgentsRules = Annotated[
    str | None,
    typer.Option(metavar="NAME", help=f"{RULES_HELP} Default: the agents' own, or classic."),
]
AGENT_HELP = (
    "random, greedy, casual, expert, optimal, ppo, td, tactician, minimax, ppo-versus, td-versus, "
    "a run folder, an SB3 model's zip, or module:factory."
)
IllegalAction = Annotated[
    str | None,
    typer.Option(
        metavar="HOW",
        help="raise, or fallback to score the first box allowed and play on. "
        "Default: fallback for SB3's unmasked models, and raise for others.",
    ),
]
Csv = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write a row for each game and agent.")
]
