"""Yahtzee-like games for Gymnasium and PettingZoo. Importing this registers the environments."""

import gymnasium
import lazy_loader
import pettingzoo

from yahtzee_env.game.presets import ENV_IDS
from yahtzee_env.game.rules import Rules
from yahtzee_env.observation.layout import layout_of, observation_slices, seat_slices

# The public names are in __init__.pyi. Each is imported on first use, because most need Numba.
__getattr__, _, __all__ = lazy_loader.attach_stub(__name__, __file__)
__all__ += ["BOXES", "OBSERVATION_SIZE", "OBSERVATION_SLICES", "SEAT_SIZE", "SEAT_SLICES"]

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
        kwargs=_rules and {"rules": _rules, "base": _rules},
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
gymnasium.register(
    "YahtzeeSelfPlay-v0",
    entry_point="yahtzee_env.self_play:refuse_single",
    vector_entry_point="yahtzee_env.self_play:SelfPlayVectorEnv",
)
gymnasium.register("YahtzeeText-v0", entry_point="yahtzee_env.text_env:TextEnv")
pettingzoo.register("aec", "yahtzee/table-v0", entry_point="yahtzee_env.table:make_table")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
