"""What `info` holds, for one game and for a batch."""

import functools
from typing import Any

import numpy as np

from yahtzee_env.game.dice import Hands
from yahtzee_env.game.engine import BONUSES_EARNED, CARD, ROLL, ROLLS_LEFT, SCORE, TURN
from yahtzee_env.game.rulebook import YAHTZEE_BONUS, Rulebook
from yahtzee_env.support.arrays import Array, Bools, Ints

Info = dict[str, Any]


@functools.cache
def _dice_shown(hands: Hands) -> Ints:
    return np.pad(hands.shown, ((0, 1), (0, 0)))  # NO_DICE picks the last row, which is all zero


def _finished_card(book: Rulebook, fields: Any) -> Info:
    """`fields[i]` is field `i` of one state, or of many."""
    boxes = fields[CARD]
    return {
        "card": dict(zip(book.names, boxes, strict=True)),
        "upper_bonus": fields[SCORE] - sum(boxes) - YAHTZEE_BONUS * fields[BONUSES_EARNED],
        "yahtzee_bonuses": fields[BONUSES_EARNED],
    }


def game_info(book: Rulebook, state: Ints, mask: Array) -> Info:
    fields = state.tolist()
    info = {
        "action_mask": mask,
        "dice": _dice_shown(book.hands)[fields[ROLL]].copy(),
        "rolls_left": fields[ROLLS_LEFT],
        "score": fields[SCORE],
    }
    if fields[TURN] == book.n_boxes:
        info.update(_finished_card(book, fields))
    return info


def with_presence(info: Info, present: Bools) -> Info:
    """Add the `_key` array that Gymnasium's batched infos carry beside each key."""
    flags = np.repeat(present[None], len(info), axis=0)
    return info | {"_" + key: flag for key, flag in zip(info, flags, strict=True)}


def batch_info(
    book: Rulebook, states: Ints, masks: Array, present: Bools, finished: Bools | None
) -> Info:
    """`game_info` for a batch, in Gymnasium's form."""
    info = {
        "action_mask": masks,
        "dice": _dice_shown(book.hands).take(states[:, ROLL], axis=0),
        "rolls_left": states[:, ROLLS_LEFT].copy(),
        "score": states[:, SCORE].copy(),
    }
    info = with_presence(info, present)
    if finished is not None and len(games := finished.nonzero()[0]):
        fields = np.zeros(states.shape[::-1], np.int64)
        fields[:, games] = states[games].T
        ending = _finished_card(book, fields)
        ending["card"] = with_presence(ending["card"], finished)
        info |= with_presence(ending, finished)
    return info
