"""Yahtzee and its kin for Gymnasium and PettingZoo. Importing this registers the environments."""

from typing import TYPE_CHECKING, Any

import gymnasium
import pettingzoo

from yahtzee_env.game.presets import ENV_IDS
from yahtzee_env.game.rules import Rules
from yahtzee_env.observation.layout import layout_of, observation_slices, seat_slices

if TYPE_CHECKING:
    from yahtzee_env.observation.decoding import decode_observation

__all__ = [
    "BOXES",
    "OBSERVATION_SIZE",
    "OBSERVATION_SLICES",
    "SEAT_SIZE",
    "SEAT_SLICES",
    "Rules",
    "decode_observation",
    "observation_slices",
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
        kwargs=_rules and {"rules": _rules},  # type: ignore[arg-type]
    )
gymnasium.register(
    "YahtzeeVersus-v0",
    entry_point="yahtzee_agents.versus:VersusEnv",
    vector_entry_point="yahtzee_agents.versus:VersusVectorEnv",
)
pettingzoo.register("aec", "yahtzee/table-v0", entry_point="yahtzee_env.table:make_table")


def __getattr__(name: str) -> Any:
    if name != "decode_observation":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from yahtzee_env.observation.decoding import decode_observation  # it needs Numba

    return decode_observation
