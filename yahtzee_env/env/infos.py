"""What `info` holds, for one game and for a batch."""

import functools
from typing import Any

import numpy as np

from yahtzee_env.env.games import Games
from yahtzee_env.game.engine import BONUSES_EARNED, CARD, ROLL, ROLLS_LEFT, SCORE, TURN, UPPER
from yahtzee_env.game.rulebook import Book, Hands, Rulebook
from yahtzee_env.game.scoring import upper_bonus
from yahtzee_env.support.arrays import Array, Bools, Ints
from yahtzee_env.support.jit import Packed, jit, part

Info = dict[str, Any]


@functools.cache
def dice_shown(hands: Hands) -> Ints:
    return np.pad(hands.shown, ((0, 1), (0, 0)))  # NO_DICE picks the last row, which is all zero


def _final_card(book: Rulebook, fields: Any) -> Info:
    """`fields` holds each box's points and then the two bonuses, for one game or for many."""
    *boxes, upper_bonus, yahtzee_bonuses = fields
    card = dict(zip(book.names, boxes, strict=True))
    return {"card": card, "upper_bonus": upper_bonus, "yahtzee_bonuses": yahtzee_bonuses}


def game_info(book: Rulebook, state: Ints, mask: Array) -> Info:
    fields = state.tolist()
    info = {
        "action_mask": mask,
        "dice": dice_shown(book.hands)[fields[ROLL]].copy(),
        "rolls_left": fields[ROLLS_LEFT],
        "score": fields[SCORE],
    }
    if fields[TURN] == book.n_boxes:
        bonuses = int(upper_bonus(book.book, fields[UPPER])), fields[BONUSES_EARNED]
        info |= _final_card(book, [*fields[CARD], *bonuses])
    return info


def with_presence(info: Info, present: Bools) -> Info:
    """Add the `_key` array that Gymnasium's batched infos carry beside each key."""
    return info | {"_" + key: present.copy() for key in info}


@part
def copy_fields(state: Ints, shown: Ints, game: int, dice: Ints, numbers: Ints) -> None:
    numbers[0, game], numbers[1, game], roll = state[ROLLS_LEFT], state[SCORE], shown[state[ROLL]]
    for die in range(len(roll)):
        dice[game, die] = roll[die]


@jit
def _copy_fields(states: Ints, seats: Ints, shown: Ints, dice: Ints, numbers: Ints) -> None:
    for game in range(len(states)):
        copy_fields(states[game, seats[game]], shown, game, dice, numbers)


def new_fields(games: Games) -> tuple[Ints, Ints]:
    """Empty arrays for each game's dice, and for its rolls left and score."""
    empty = games.recycler.empty
    return empty((games.count, games.rules.dice), np.int64), empty((2, games.count), np.int64)


@jit
def _copy_final_cards(
    books: Packed[Book], states: Ints, seats: Ints, finished: Bools, fields: Ints
) -> None:
    for i in range(len(states)):
        if finished[i]:
            state = states[i, seats[i]]
            for box in range(books[0].n_boxes):
                fields[box, i] = state[box]
            fields[-2, i] = upper_bonus(books[0], state[UPPER])
            fields[-1, i] = state[BONUSES_EARNED]


def batch_info(
    games: Games,
    masks: Array,
    present: Bools,
    finished: Bools | None,
    copied: tuple[Ints, Ints] | None = None,
) -> Info:
    """`game_info` for a batch's `seats`, in Gymnasium's form. Fields may be `copied` already."""
    book, (dice, numbers) = games.book, copied or new_fields(games)
    if not copied:
        _copy_fields(games.states, games.seats, dice_shown(book.hands), dice, numbers)
    info = {"action_mask": masks, "dice": dice, "rolls_left": numbers[0], "score": numbers[1]}
    info = with_presence(info, present)
    if finished is not None and np.count_nonzero(finished):
        fields = games.recycler.empty((book.n_boxes + 2, games.count), np.int64)
        fields.fill(0)
        _copy_final_cards(book.packed, games.states, games.seats, finished, fields)
        final = _final_card(book, fields)
        final["card"] = with_presence(final["card"], finished)
        info |= with_presence(final, finished)
    return info
