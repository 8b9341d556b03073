"""The kinds of network and their sizes, as files describe them. This needs no torch."""

from collections.abc import Mapping
from typing import Annotated, Self

from pydantic import Field

from yahtzee_agents.support.schema import CommaSeparated, Schema, Target, Whole
from yahtzee_agents.support.users_code import CODE_NAME
from yahtzee_env import InputError, Rules
from yahtzee_env.game.rulebook import rulebook_of
from yahtzee_env.game.settings import MAX_BOXES
from yahtzee_env.support.arrays import Array

NEVER = -1e8  # the logit of a move that is not made, as in sb3-contrib
PRIOR_PER_BOX = 0.3  # a box's prior value, as a share of the most that any box pays
_MOST_UPPER_BOXES = 10  # for `bonus_chances`

Weights = Mapping[str, Array]
Widths = Annotated[
    list[Annotated[Whole, Field(ge=1, le=2048)]],
    Field(min_length=1, max_length=8),
    CommaSeparated,
]
Code = Annotated[str, Field(pattern=f"^{CODE_NAME}$", max_length=200)]
CurveCount = Annotated[Whole, Field(ge=1, le=64)]
LastTurns = Annotated[Whole, Field(ge=1, le=MAX_BOXES)]
SearchTurns = Annotated[Whole, Field(ge=0, le=8)]


def part_of(arrays: Weights, prefix: str) -> dict[str, Array]:
    """The arrays whose names start with `prefix`, under the rest of their names."""
    return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}


class Architecture(Schema):
    net_arch: Widths
    # A table player also holds the solitaire network that it builds on, under the prefix "base.".
    base_net_arch: Widths | None = None

    def base(self) -> Self:
        return self.model_copy(update={"net_arch": self.base_net_arch, "base_net_arch": None})


class ActorCritic(Architecture):
    """The network of PPO, A2C and DQN."""

    merge_duplicate_keeps: bool = True
    last_turns: LastTurns = MAX_BOXES  # those in which a table player corrects its base
    target: Target | None = None  # the score that it learned to reach
    share_keep_weights: bool = False
    code: Code | None = None  # the user's subclass of PPO, which makes the trunk
    base_code: Code | None = None

    def base(self) -> Self:
        return super().base().model_copy(update={"code": self.base_code, "base_code": None})


class CardValues(Architecture):
    """`td`'s network for a card's value, or with one as its base, for the chance to win."""

    curves: CurveCount = 1
    search_turns: SearchTurns = 0  # the last turns of a game of two, in which it searches
    bonus_chances: bool = False  # whether the network for cards has those inputs too


def check_bonus_chances(rules: Rules) -> None:
    if len(rulebook_of(rules).upper) > _MOST_UPPER_BOXES:
        raise InputError(f"bonus_chances is for games of {_MOST_UPPER_BOXES} upper boxes at most.")
