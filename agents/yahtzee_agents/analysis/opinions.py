"""What an agent itself makes of its positions, if it can say."""

from collections.abc import Sequence

import numpy as np

from yahtzee_agents.analysis.ranking import states_of
from yahtzee_agents.players.protocol import Player, are_probabilities
from yahtzee_env import InputError, Position
from yahtzee_env.env.games import Games
from yahtzee_env.support.arrays import Array
from yahtzee_env.support.errors import as_array, one_of, quoted

_KEYS = ("probabilities", "value", "move_values", "win_chances")


def opinions_of(
    player: Player, tables: Sequence[Sequence[Position]], seat: int, target: int | None
) -> list[dict[str, Array]]:
    """For each table, at which `seat` holds the dice, that row of the agent's `opinion`.

    An agent that moves at random and has no opinion gives its `probabilities`. One with memory
    gives nothing, since these positions come without their games.
    """
    agent = player.agent
    opinion = getattr(agent, "opinion", None)
    if player.has_memory or not (tables and (callable(opinion) or player.offers_probabilities)):
        return [{} for _ in tables]
    games = Games(len(tables), tables[0][0].rules, len(tables[0]), target=target)
    games.states[:] = [states_of(table) for table in tables]
    if not callable(opinion):
        # Not `player.probabilities`, which counts the chances of illegal moves as the fallback's.
        def opinion(observations: Array, masks: Array) -> dict[str, Array]:
            return {"probabilities": agent.probabilities(observations, masks)}  # type: ignore[attr-defined]

    sees = player.sees_table, bool(getattr(agent, "sees_target", True))
    observations, masks = games.observe(seat, None, *sees)
    try:
        arrays = {}
        for key, given in opinion(observations, masks.astype(bool)).items():
            array = as_array(key, given.tolist() if hasattr(given, "tolist") else given)
            shape = masks.shape[: 1 if key == "value" else 2]
            if array.shape != shape:
                raise InputError(f"{key} must have the shape {shape}, not {array.shape}.")
            if not np.isfinite(array if key == "value" else array[masks > 0]).all():
                raise InputError(f"{key} must be finite.")
            if key == "probabilities" and not are_probabilities(np.nan_to_num(array)).all():
                raise InputError("probabilities must not be negative, and must add up to 1.")
            arrays[one_of("key", key, _KEYS)] = array
    except Exception as error:
        raise InputError(
            f"The opinion of the agent {quoted(player.name)} failed with "
            f"{type(error).__name__}: {error}"
        ) from error
    return [{key: array[row] for key, array in arrays.items()} for row in range(len(tables))]
