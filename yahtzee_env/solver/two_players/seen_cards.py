"""Every card that an agent can tell apart, turn by turn.

The solver merges cards that have the same points to come, but an agent may play them differently.
One that sees the table sees the points in each box. Any other sees its card's three numbers.
"""

from typing import NamedTuple

import numpy as np

from yahtzee_env.game import engine
from yahtzee_env.game.batch import move_all, new_states
from yahtzee_env.game.rulebook import Rulebook
from yahtzee_env.planning.lattice import packed_lattice
from yahtzee_env.planning.scoring_moves import NOT_ALLOWED
from yahtzee_env.planning.stages import (
    Moves,
    Stage,
    last_stage,
    points_to_come,
    scores_after,
)
from yahtzee_env.support.arrays import Array, Ints


class SeenCards(NamedTuple):
    stage: Stage
    states: Ints  # [card]: a player who has it, without dice
    afterstates: Ints  # [card, scoring move]: as in the stage's moves, or NOT_ALLOWED


def count_full_cards(book: Rulebook) -> Array:
    """[turn]: at most how many cards there are for an agent that sees the table."""
    counts = np.ones(1)
    for points in book.points.T:
        outcomes = len(np.unique(points))
        if book.rules.in_order:
            counts = np.append(counts, counts[-1] * outcomes)
        else:
            counts = np.convolve(counts, [1, outcomes])
    return counts * np.arange(len(counts)).clip(1, book.bonus_limit + 1)  # type: ignore[no-any-return]


def _make_moves(book: Rulebook, states: Ints) -> tuple[Ints, Ints, Ints]:
    """Each allowed scoring move's flat index in [card, scoring move], points and next state."""
    lattice = packed_lattice(book)[0]
    boxes = np.arange(book.n_boxes).repeat(np.diff(lattice.first_move[: book.n_boxes + 1]))
    games = states.repeat(len(boxes), axis=0)[:, None]
    games[:, 0, engine.ROLL] = np.tile(lattice.move_roll[: len(boxes)], len(states))
    actions = np.tile(book.n_keep_actions + boxes, len(states))
    earned, illegal = np.empty(len(games), np.float32), np.empty(len(games), bool)
    move_all(book.packed, games, 0, actions, False, earned, illegal)
    games[:, 0, [engine.ROLL, engine.ROLLS_LEFT]] = engine.NO_DICE, 0
    allowed = np.flatnonzero(~illegal)
    return allowed, earned[allowed].astype(np.int64), games[allowed, 0]


def _cards_from(book: Rulebook, states: Ints, scores: Ints, seen: list[int]) -> list[SeenCards]:
    games, places = np.zeros(len(states), np.int64), np.arange(len(states))
    filled = states[:, engine.FILLED].copy()
    by_move = np.full((len(states), packed_lattice(book)[0].n_scoring_moves), NOT_ALLOWED)
    if filled[0] == book.book.all_boxes:
        return [SeenCards(last_stage(games, places, filled, scores), states, by_move)]

    allowed, earned, after = _make_moves(book, states)
    _, firsts, afterstates = np.unique(after[:, seen], True, True, axis=0)
    by_move.flat[allowed] = afterstates = afterstates.ravel()
    sources, numbers = np.divmod(allowed, by_move.shape[1])
    moves = Moves(sources.searchsorted(np.arange(len(states) + 1)), numbers, earned, afterstates)
    later = _cards_from(book, after[firsts], scores_after(moves, scores), seen)
    stage = Stage(games, places, filled, scores, points_to_come(moves, later[0].stage), moves)
    return [SeenCards(stage, states, by_move), *later]


def list_seen_cards(book: Rulebook, sees_table: bool) -> list[SeenCards]:
    """[turn]: one player's cards, from the empty one to the full ones."""
    empty = new_states(book, 1, 1)[:, 0]
    empty[:, engine.CARD] = engine.OPEN
    seen = [*range(book.n_boxes), engine.SCORE] if sees_table else engine.MDP_STATE[engine.MDP_CARD]
    return _cards_from(book, empty, np.zeros((2, 1), np.int64), seen)
