"""Yahtzee for Gymnasium and PettingZoo. Importing this registers the environments."""

import gymnasium
import pettingzoo

from yahtzee_env.game.rules import BOXES, Rules
from yahtzee_env.observation.decoding import decode_observation
from yahtzee_env.observation.layout import (
    OBSERVATION_SIZE,
    OBSERVATION_SLICES,
    SEAT_SIZE,
    SEAT_SLICES,
)

__all__ = [
    "BOXES",
    "OBSERVATION_SIZE",
    "OBSERVATION_SLICES",
    "SEAT_SIZE",
    "SEAT_SLICES",
    "Rules",
    "decode_observation",
]

# Entry points are strings, so that Numba and the agents load only when an environment is made.
gymnasium.register(
    "Yahtzee-v0",
    entry_point="yahtzee_env.env:YahtzeeEnv",
    vector_entry_point="yahtzee_env.vector:YahtzeeVectorEnv",
)
gymnasium.register(
    "YahtzeeVersus-v0",
    entry_point="yahtzee_agents.versus:VersusEnv",
    vector_entry_point="yahtzee_agents.versus:VersusVectorEnv",
)
pettingzoo.register("aec", "yahtzee/table-v0", entry_point="yahtzee_env.table:make_table")
