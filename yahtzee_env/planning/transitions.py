"""The results of moves: one sample of each, or all with their probabilities."""

import functools
from typing import NamedTuple

import numpy as np

from yahtzee_env.game import engine
from yahtzee_env.game.batch import NONE_REFUSED, action_error, is_over, is_refused, pay_table
from yahtzee_env.game.dice import EMPTY_HAND, Hands
from yahtzee_env.game.engine import KEY, NO_DICE, ROLL, ROLLS_LEFT, TURN
from yahtzee_env.game.rng import derive
from yahtzee_env.game.rulebook import Book, Rulebook
from yahtzee_env.support.arrays import Array, Bools, Floats, Ints
from yahtzee_env.support.errors import InputError
from yahtzee_env.support.jit import jit, part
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


@part
def _turn_table(game: Ints) -> None:
    """Move every player down one seat, and the first to the last."""
    for seat in range(1, len(game)):
        for field in range(game.shape[1]):
            game[seat - 1, field], game[seat, field] = game[seat, field], game[seat - 1, field]


@jit
def _move(
    books: Packed[Book],
    games: Ints,
    actions: Ints,
    key: int,
    wins: bool,
    rewards: Floats,
    over: Bools,
) -> int:
    """Returns the first game whose action is refused, or NONE_REFUSED."""
    book = books[0]
    for i in range(len(games)):
        game, state, action = games[i], games[i, 0], actions[i]
        if is_refused(book, state, action, True):
            return i
        for seat in range(len(game)):
            game[seat, KEY] = derive(key, i)
        if state[ROLL] != NO_DICE:
            pay_table(book, game, 0, engine.move(book, game, 0, action), wins, rewards[i])
            if state[ROLL] == NO_DICE:
                _turn_table(game)
        elif state[TURN] < book.n_boxes:
            engine.begin_turn(book, state, 0, book.rerolls)
        over[i] = is_over(book, game)
    return NONE_REFUSED


def move(
    book: Rulebook, states: Ints, actions: Ints, key: int, rewards_wins: bool = False
) -> tuple[Floats, Bools]:
    """Move for seat 0 of each game, in place. Returns the rewards, and which games are over.

    `key` gives each game its own dice. A game with no dice ignores its action: it stays finished,
    or its next turn begins. At a table, the rewards have a column for each seat, in the order from
    before the move, and a scoring move brings the next player to seat 0.
    """
    rewards, over = np.zeros(states.shape[:2], np.float32), np.empty(len(states), bool)
    is_table = states.shape[1] > 1
    refused = _move(book.packed, states, actions, key, rewards_wins and is_table, rewards, over)
    if refused != NONE_REFUSED:
        raise _refusal(book, int(actions[refused]), refused)
    return rewards if is_table else rewards[:, 0], over


class _Throws(NamedTuple):
    """The rolls that each keep can lead to, one keep after another."""

    counts: Ints  # [keep]
    firsts: Ints  # [keep]
    rolls: Ints
    chances: Array


def roll_chances(hands: Hands) -> Array:
    """[keep, roll]: the chance that rolling the other dice gives it."""
    keeps, rolls = len(hands.keeps), len(hands.rolls)
    chances = np.eye(keeps + rolls, rolls, -keeps)  # [hand, roll]
    for keep in reversed(range(keeps)):
        chances[keep] = chances[hands.with_die[keep]].mean(axis=0)
    return chances[:keeps]


@functools.lru_cache(maxsize=8)
def throws_of(hands: Hands) -> _Throws:
    chances = roll_chances(hands)
    possible = chances > 0
    counts = possible.sum(axis=1)
    firsts = counts.cumsum() - counts
    return _Throws(counts, firsts, possible.nonzero()[1], chances[possible])


class Branches(NamedTuple):
    """Every result of some moves. The results of one move are together."""

    moves: Ints  # the move that the result comes from
    chances: Array
    rolls: Ints  # the rest of the result is the state that the move left
    rewards: Floats
    over: Bools


def branch(book: Rulebook, states: Ints, actions: Ints, rewards_wins: bool = False) -> Branches:
    """`move`, and then every roll that could have come in place of the one that did."""
    throws, before = throws_of(book.hands), states[:, 0, ROLL].copy()
    rewards, over = move(book, states, actions, 0, rewards_wins)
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
