"""The results of moves: one sample of each, or all with their probabilities."""

import functools
from typing import NamedTuple

import numpy as np

from yahtzee_env.game import engine
from yahtzee_env.game.batch import NONE_REFUSED, action_error
from yahtzee_env.game.dice import EMPTY_HAND, Hands
from yahtzee_env.game.engine import KEY, NO_DICE, ROLL, ROLLS_LEFT, TURN
from yahtzee_env.game.rng import derive
from yahtzee_env.game.rulebook import Book, Rulebook
from yahtzee_env.support.arrays import Array, Bools, Floats, Ints
from yahtzee_env.support.errors import InputError
from yahtzee_env.support.jit import jit
from yahtzee_env.support.records import Packed
from yahtzee_env.support.strings import printable


def _refusal(book: Rulebook, action: int, row: int) -> InputError:
    if not 0 <= action < book.n_actions:
        return action_error(book, action)
    box = action - book.n_keep_actions
    why = (
        "no rolls are left"
        if box < 0
        else f"the box {printable(book.names[box])} is not allowed now"
    )
    return InputError(f"Illegal action {action} for observation {row}: {why}.")


@jit
def _move(
    books: Packed[Book], games: Ints, actions: Ints, key: int, rewards: Floats, over: Bools
) -> int:
    """Returns the first game whose action is refused, or NONE_REFUSED."""
    book = books[0]
    for i in range(len(games)):
        state, action = games[i, 0], actions[i]
        if not 0 <= action < book.n_keep_actions + book.n_boxes:
            return i
        state[KEY], rewards[i] = derive(key, i), 0
        if state[ROLL] != NO_DICE:
            if not engine.is_legal(book, state, action):
                return i
            rewards[i] = engine.move(book, games[i], 0, action)
        elif state[TURN] < book.n_boxes:
            engine.begin_turn(book, state, 0, book.rerolls)
        over[i] = state[TURN] == book.n_boxes
    return NONE_REFUSED


def move(book: Rulebook, states: Ints, actions: Ints, key: int) -> tuple[Floats, Bools]:
    """Make a move in each solitaire game, in place. Returns the rewards, and which games are over.

    `key` gives each game its own dice. A game with no dice ignores its action: it stays finished,
    or its next turn begins.
    """
    rewards, over = np.empty(len(states), np.float32), np.empty(len(states), bool)
    if (refused := _move(book.packed, states, actions, key, rewards, over)) != NONE_REFUSED:
        raise _refusal(book, int(actions[refused]), refused)
    return rewards, over


class _Throws(NamedTuple):
    """The rolls that each keep can lead to, one keep after another."""

    counts: Ints  # [keep]
    firsts: Ints  # [keep]
    rolls: Ints
    chances: Array


@functools.lru_cache(maxsize=8)
def throws_of(hands: Hands) -> _Throws:
    keeps, rolls = len(hands.keeps), len(hands.rolls)
    chances = np.eye(keeps + rolls, rolls, -keeps)  # [hand, roll]
    for keep in reversed(range(keeps)):
        chances[keep] = chances[hands.with_die[keep]].mean(axis=0)
    possible = chances[:keeps] > 0
    counts = possible.sum(axis=1)
    firsts = counts.cumsum() - counts
    return _Throws(counts, firsts, possible.nonzero()[1], chances[:keeps][possible])


class Branches(NamedTuple):
    """Every result of some moves. The results of one move are together."""

    moves: Ints  # the move that the result comes from
    chances: Array
    rolls: Ints  # the rest of the result is the state that the move left
    rewards: Floats
    over: Bools


def branch(book: Rulebook, states: Ints, actions: Ints) -> Branches:
    """`move`, and then every roll that could have come in place of the one that did."""
    throws, before = throws_of(book.hands), states[:, 0, ROLL].copy()
    rewards, over = move(book, states, actions, key=0)
    same_turn = (states[:, 0, ROLLS_LEFT] < book.rerolls) & ~over
    kept = np.full(len(states), EMPTY_HAND)
    kept[same_turn] = book.hands.keep[before[same_turn], actions[same_turn]]
    counts = np.where(over, 1, throws.counts[kept])
    moves = np.arange(len(states)).repeat(counts)
    throw = np.arange(len(moves)) + (throws.firsts[kept] - (counts.cumsum() - counts))[moves]
    over = over[moves]
    chances = np.where(over, 1.0, throws.chances[throw])
    rolls = np.where(over, NO_DICE, throws.rolls[throw])
    return Branches(moves, chances, rolls, rewards[moves], over)
