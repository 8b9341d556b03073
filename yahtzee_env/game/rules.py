"""The card, the game's numbers, and the rules that differ from table to table."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from yahtzee_env.support.errors import InputError, one_of, whole_number

BOXES = (
    "ones",
    "twos",
    "threes",
    "fours",
    "fives",
    "sixes",
    "three_of_a_kind",
    "four_of_a_kind",
    "full_house",
    "small_straight",
    "large_straight",
    "yahtzee",
    "chance",
)
N_BOXES = len(BOXES)
N_UPPER = 6
THREE_OF_A_KIND, FOUR_OF_A_KIND, FULL_HOUSE, SMALL_STRAIGHT, LARGE_STRAIGHT, YAHTZEE, CHANCE = (
    range(N_UPPER, N_BOXES)
)

# A set of boxes is an integer, with bit `box` set for each box in it.
ALL_BOXES = (1 << N_BOXES) - 1
UPPER_BOXES = (1 << N_UPPER) - 1
LOWER_BOXES = ALL_BOXES - UPPER_BOXES

N_DICE = 5
N_FACES = 6
REROLLS = 2
UPPER_TARGET = 63
UPPER_BONUS = 35
PAR_COUNT = 3  # three of each face make exactly the upper target
YAHTZEE_POINTS = 50
YAHTZEE_BONUS = 100
MOST_BONUSES = N_BOXES - 1
TOP_SCORE = 1575

JOKERS = ("none", "free", "forced")
NO_JOKER, FREE_JOKER, FORCED_JOKER = range(len(JOKERS))

# Actions: one for each subset of the dice but all five, then one for each box.
N_KEEP_ACTIONS = (1 << N_DICE) - 1
N_ACTIONS = N_KEEP_ACTIONS + N_BOXES


@dataclass(frozen=True)
class Rules:
    """How five alike is treated once the Yahtzee box is filled. The defaults are `classic`."""

    joker: Literal["none", "free", "forced"] = "none"
    max_yahtzee_bonuses: int | None = 3

    def __post_init__(self) -> None:
        object.__setattr__(self, "joker", one_of("joker", self.joker, JOKERS))
        if self.max_yahtzee_bonuses is not None:
            limit = whole_number("max_yahtzee_bonuses", self.max_yahtzee_bonuses, 0, 10**6)
            object.__setattr__(self, "max_yahtzee_bonuses", limit)

    def __str__(self) -> str:
        for name, preset in PRESETS.items():
            if self == preset:
                return name
        limit = self.max_yahtzee_bonuses
        return f"joker={self.joker}, max_yahtzee_bonuses={'none' if limit is None else limit}"


PRESETS = {"classic": Rules("none", 3), "official": Rules("forced", None)}


def joker_code(rules: Rules) -> int:
    return JOKERS.index(rules.joker)


def bonus_limit(rules: Rules) -> int:
    """The most Yahtzee bonuses that one game can pay."""
    limit = rules.max_yahtzee_bonuses
    return MOST_BONUSES if limit is None else min(limit, MOST_BONUSES)


def _read_settings(text: str) -> list[tuple[str, object]]:
    pairs = [setting.partition("=")[::2] for setting in text.split(",")]
    return [(key, value.strip()) for key, value in pairs]


def _read_value(value: object) -> object:
    if isinstance(value, str) and value.isdecimal() and len(value) < 9:
        return int(value)
    return value


def resolve_rules(rules: Rules | str | Mapping[str, Any]) -> Rules:
    """The rules themselves, given them, a preset's name, what `str(rules)` wrote, or the mapping
    that a trip through JSON leaves."""
    if isinstance(rules, Rules):
        return rules
    if isinstance(rules, Mapping):
        given = list(rules.items())
    elif isinstance(rules, str) and "=" in rules:
        given = _read_settings(rules)
    else:
        return PRESETS[one_of("rules", rules, PRESETS)]
    settings: dict[str, Any] = {}
    for key, value in given:
        key = one_of("rule", key, ("joker", "max_yahtzee_bonuses"))
        if key in settings:
            raise InputError(f"The rule {key} is given twice.")
        settings[key] = _read_value(value)
    if str(settings.get("max_yahtzee_bonuses", "")).lower() == "none":
        settings["max_yahtzee_bonuses"] = None
    return Rules(**settings)
