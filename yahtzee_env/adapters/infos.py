"""What `info` holds, for one game and for a batch."""

from typing import Any

import numpy as np

from yahtzee_env.game.dice import DICE
from yahtzee_env.game.engine import BONUSES_EARNED, ROLL, ROLLS_LEFT, SCORE, TURN, UPPER
from yahtzee_env.game.rules import BOXES, N_BOXES, UPPER_BONUS, UPPER_TARGET
from yahtzee_env.support.arrays import Array, Bools, Ints

Info = dict[str, Any]
_DICE_SHOWN = np.pad(DICE, ((0, 1), (0, 0)))  # NO_DICE picks the last row, which is all zero


def _finished_card(fields: Any) -> Info:
    """`fields[i]` is field `i` of one state, or of many."""
    return {
        "card": dict(zip(BOXES, fields, strict=False)),
        "upper_bonus": UPPER_BONUS * (fields[UPPER] == UPPER_TARGET),
        "yahtzee_bonuses": fields[BONUSES_EARNED],
    }


def game_info(state: Ints, mask: Array) -> Info:
    fields = state.tolist()
    info = {
        "action_mask": mask,
        "dice": _DICE_SHOWN[fields[ROLL]].copy(),
        "rolls_left": fields[ROLLS_LEFT],
        "score": fields[SCORE],
    }
    if fields[TURN] == N_BOXES:
        info.update(_finished_card(fields))
    return info


def with_presence(info: Info, present: Bools) -> Info:
    """Add the `_key` array that Gymnasium's batched infos carry beside each key."""
    flags = np.repeat(present[None], len(info), axis=0)
    return info | {"_" + key: flag for key, flag in zip(info, flags, strict=True)}


def batch_info(states: Ints, masks: Array, present: Bools, finished: Bools | None) -> Info:
    """`game_info` for a batch, in Gymnasium's form."""
    info = {
        "action_mask": masks,
        "dice": _DICE_SHOWN.take(states[:, ROLL], axis=0),
        "rolls_left": states[:, ROLLS_LEFT].copy(),
        "score": states[:, SCORE].copy(),
    }
    info = with_presence(info, present)
    if finished is not None and len(games := finished.nonzero()[0]):
        fields = np.zeros((BONUSES_EARNED + 1, len(states)), np.int64)
        fields[:, games] = states[games, : BONUSES_EARNED + 1].T
        ending = _finished_card(fields)
        ending["card"] = with_presence(ending["card"], finished)
        info |= with_presence(ending, finished)
    return info
