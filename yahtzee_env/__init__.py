"""Yahtzee and its kin for Gymnasium and PettingZoo. Importing this registers the environments."""

import importlib
from typing import TYPE_CHECKING, Any

import gymnasium
import pettingzoo

from yahtzee_env.game.presets import ENV_IDS
from yahtzee_env.game.rulebook import YAHTZEE_BONUS
from yahtzee_env.game.rules import Rules
from yahtzee_env.observation.layout import layout_of, observation_slices, seat_slices

if TYPE_CHECKING:
    from yahtzee_env.game.arrays import ArrayState
    from yahtzee_env.model import Model
    from yahtzee_env.observation.arrays import ArrayGame
    from yahtzee_env.observation.cards import Cards
    from yahtzee_env.observation.decoding import decode_observation
    from yahtzee_env.text.moves import box_action, decode_action, keep_action
    from yahtzee_env.text.notation import describe_move, parse_move
    from yahtzee_env.text.position import Position

__all__ = [
    "BOXES",
    "OBSERVATION_SIZE",
    "OBSERVATION_SLICES",
    "SEAT_SIZE",
    "SEAT_SLICES",
    "YAHTZEE_BONUS",
    "ArrayGame",
    "ArrayState",
    "Cards",
    "Model",
    "Position",
    "Rules",
    "box_action",
    "decode_action",
    "decode_observation",
    "describe_move",
    "keep_action",
    "observation_slices",
    "parse_move",
    "seat_slices",
]

# These describe Yahtzee's card, which is the default.
BOXES = tuple(Rules().boxes)
OBSERVATION_SIZE, SEAT_SIZE = layout_of(Rules()).size, layout_of(Rules()).seat_size
OBSERVATION_SLICES, SEAT_SLICES = observation_slices(), seat_slices()

# Entry points are strings, so that Numba and the agents load only when an environment is made.
for _id, _rules in {"Yahtzee-v0": None, **ENV_IDS}.items():
    gymnasium.register(
        _id,
        entry_point="yahtzee_env.env:YahtzeeEnv",
        vector_entry_point="yahtzee_env.vector:YahtzeeVectorEnv",
        kwargs=_rules and {"rules": _rules, "base": _rules},  # type: ignore[arg-type]
    )
gymnasium.register(
    "YahtzeeTarget-v0",
    entry_point="yahtzee_env.target:TargetEnv",
    vector_entry_point="yahtzee_env.target:TargetVectorEnv",
)
gymnasium.register(
    "YahtzeeVersus-v0",
    entry_point="yahtzee_agents.versus:VersusEnv",
    vector_entry_point="yahtzee_agents.versus:VersusVectorEnv",
)
pettingzoo.register("aec", "yahtzee/table-v0", entry_point="yahtzee_env.table:make_table")

# These need Numba, so each is imported on first use.
_HOMES = {
    "ArrayGame": "observation.arrays",
    "ArrayState": "game.arrays",
    "Cards": "observation.cards",
    "Model": "model",
    "Position": "text.position",
    "box_action": "text.moves",
    "decode_action": "text.moves",
    "decode_observation": "observation.decoding",
    "describe_move": "text.notation",
    "keep_action": "text.moves",
    "parse_move": "text.notation",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
