"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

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
TrustCode = Annotated[
    bool, typer.Option("--trust-code", help="Import the subclass of PPO that a run folder names.")
]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Let an output replace a file, unless it is an input.")
]
Csv = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write a row for each game and agent.")
]
Target = Annotated[
    int | None,
    typer.Option(metavar="N", help="Grade by the chance of a final score of at least N."),
]
StartCard = Annotated[
    list[str] | None,
    typer.Option(metavar="TEXT", help='Start with these boxes filled: "ones=3, yahtzee=50".'),
]
StartDice = Annotated[
    str | None,
    typer.Option(metavar="TEXT", help="Start with these dice: 44456. Default: rolled afresh."),
]
StartRollsLeft = Annotated[
    int | None, typer.Option(metavar="N", help="At the start. Default: as after a first roll.")
]
StartBonuses = Annotated[
    int | None, typer.Option(metavar="N", help="Those already earned at the start.")
]


def start_of(
    card: list[str] | None, dice: str | None, rolls_left: int | None, yahtzee_bonuses: int | None
) -> dict[str, Any] | None:
    """The starting position that these options give, if any."""
    start = {
        "card": ",".join(card) if card else None,
        "dice": dice,
        "rolls_left": rolls_left,
        "yahtzee_bonuses": yahtzee_bonuses,
    }
    return start if any(value is not None for value in start.values()) else None
