"""The cards that can follow some two-player positions, turn by turn.

Positions are `seats[position, seat]`, with the columns SEAT_FILLED to SEAT_SCORE, and with the
player to move in seat 0. Each position starts a game of its own, and cards of different games
never meet. The whole game is what follows two empty cards.
"""

import math
from typing import NamedTuple, TypeVar

import numpy as np

from yahtzee_env.game.rulebook import Rulebook
from yahtzee_env.game.settings import MAX_BOXES
from yahtzee_env.observation.cards import Cards, before_first_roll, unchecked_cards
from yahtzee_env.observation.reading import SEAT_CARD, SEAT_FILLED, SEAT_SCORE
from yahtzee_env.planning.scoring_moves import NOT_ALLOWED, cards_at, indices_of, list_scoring_moves
from yahtzee_env.planning.value_tables import value_table_shape
from yahtzee_env.support.arrays import Bools, Ints

_T = TypeVar("_T")


class Moves(NamedTuple):
    """The scoring moves that some cards allow, listed card by card."""

    starts: Ints  # [card], and the end of the last
    numbers: Ints  # as the lattice numbers them
    earned: Ints
    afterstates: Ints  # among the cards of the same player's next stage


class Stage(NamedTuple):
    """The cards that one player can have after the same number of turns, sorted by game."""

    games: Ints
    indices: Ints  # in a flattened value table, rising within each game
    filled: Ints
    scores: Ints  # [2, card]: the least and the most that the player can have scored
    to_come: Ints  # [2, card]: the fewest and the most points that the card can still gain
    moves: Moves


def turns_left(book: Rulebook, seats: Ints) -> Ints:
    return book.n_boxes - np.bitwise_count(seats[..., SEAT_FILLED]).astype(np.int64)


def is_in_turn(book: Rulebook, seats: Ints) -> Bools:
    """Whether each rival has filled as many boxes as the mover, or one more."""
    return np.isin(-np.diff(turns_left(book, seats))[:, 0], (0, 1))


def cards_of(book: Rulebook, players: Ints) -> Cards:
    """The cards of one seat of some positions."""
    return unchecked_cards(book, *players[:, SEAT_CARD].T)


def upper_to_come(book: Rulebook, cards: Cards) -> Ints:
    """The most points that each card's open upper boxes can hold."""
    return cards.open[:, book.upper] @ book.most_points[book.upper]  # type: ignore[no-any-return]


def merged_indices(book: Rulebook, cards: Cards) -> Ints:
    """As `indices_of`, but a lost upper bonus counts as won, since the same points are to come."""
    target = book.rules.upper_target
    is_lost = cards.upper_total + upper_to_come(book, cards) < target
    upper = np.where(is_lost, target, cards.upper_total)
    return indices_of(book, unchecked_cards(book, cards.filled, upper, cards.yahtzee_bonuses_left))


def last_stage(games: Ints, indices: Ints, filled: Ints, scores: Ints, most: int = 0) -> Stage:
    """A stage whose moves are not listed. Its cards can gain at `most` this many points."""
    none = np.zeros(0, np.int64)
    moves = Moves(np.zeros(len(games) + 1, np.int64), none, none, none)
    return Stage(games, indices, filled, scores, np.full_like(scores, [[0], [most]]), moves)


def scores_after(moves: Moves, scores: Ints) -> Ints:
    """The next stage's `scores`, from those of the cards that make these moves."""
    reached = scores.repeat(np.diff(moves.starts), axis=1) + moves.earned
    later = np.empty((2, moves.afterstates.max() + 1), np.int64)
    later[:, moves.afterstates] = reached
    np.minimum.at(later[0], moves.afterstates, reached[0])
    np.maximum.at(later[1], moves.afterstates, reached[1])
    return later


def points_to_come(moves: Moves, later: Stage) -> Ints:
    """The `to_come` of the cards that make these moves."""
    (fewest, most), firsts = later.to_come[:, moves.afterstates] + moves.earned, moves.starts[:-1]
    return np.stack([np.minimum.reduceat(fewest, firsts), np.maximum.reduceat(most, firsts)])


def alternate(first: list[_T], second: list[_T]) -> list[_T]:
    both = first + second
    both[0::2], both[1::2] = first, second
    return both


def _stages_from(
    book: Rulebook, games: Ints, indices: Ints, scores: Ints, turns: int
) -> list[Stage]:
    """One player's stages, from these cards on, for this many turns or until they are full."""
    cards, size = cards_at(book, indices), math.prod(value_table_shape(book))
    filled = cards.filled.copy()  # to a kernel, a read-only array is of another type
    if not cards.turns_left.any():
        return [last_stage(games, indices, filled, scores)]
    if turns == 0:
        return [last_stage(games, indices, filled, scores, book.top_score)]

    listed = list_scoring_moves(book, before_first_roll(cards))
    allowed = np.flatnonzero(listed.afterstates != NOT_ALLOWED)
    sources, numbers = np.divmod(allowed, listed.earned.shape[1])
    keys = games[listed.sources] * size + merged_indices(book, cards_at(book, listed.indices))
    keys, places = np.unique(keys, return_inverse=True)
    earned = listed.earned.take(allowed).astype(np.int64)
    afterstates = places[listed.afterstates.take(allowed)]
    moves = Moves(sources.searchsorted(np.arange(len(games) + 1)), numbers, earned, afterstates)
    del listed  # it is large, and would outlast the recursion

    later = _stages_from(book, keys // size, keys % size, scores_after(moves, scores), turns - 1)
    return [Stage(games, indices, filled, scores, points_to_come(moves, later[0]), moves), *later]


def list_stages(book: Rulebook, seats: Ints, plies: int = 2 * MAX_BOXES) -> list[Stage]:
    """Both players' stages, alternating. All the positions must have the same turns left.

    They end with the game, or after `plies` turns. After `ply` turns, the mover's card is in
    `stages[ply]` and the rival's in `stages[ply + 1]`.
    """
    first, second = (
        _stages_from(
            book,
            np.arange(len(seats)),
            merged_indices(book, cards_of(book, players)),
            np.tile(players[:, SEAT_SCORE], (2, 1)),
            (plies + 1 - seat) // 2,
        )
        for seat, players in enumerate(seats.swapaxes(0, 1))
    )
    return alternate(first, second)
