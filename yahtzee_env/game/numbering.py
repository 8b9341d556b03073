"""Consecutive numbers for a game's cards and MDP states, worked out without listing them."""

import functools

import numpy as np

from yahtzee_env.game.rulebook import Rulebook
from yahtzee_env.support.arrays import Array, Bools, Ints

IMPOSSIBLE = -1


def _upper_totals(book: Rulebook) -> tuple[Ints, Bools]:
    """Each set of filled boxes' kind, and [kind, total]: whether it can have that upper total.

    Sets that can have the same totals are of one kind, which keeps the table small.
    """
    target = book.rules.upper_target
    kinds = {(np.arange(target + 1) == 0).tobytes(): 0}
    kind_of = np.zeros(1, np.int64)
    for index, box in enumerate(book.boxes):
        gains = np.unique(book.points[:, index]) if box.face else np.zeros(1, np.int64)
        with_box = []
        for kind in list(kinds):
            totals = np.flatnonzero(np.frombuffer(kind, bool))[:, None] + gains
            held = np.bincount(totals.clip(max=target).ravel(), minlength=target + 1) > 0
            with_box.append(kinds.setdefault(held.tobytes(), len(kinds)))
        kind_of = np.concatenate([kind_of, np.array(with_box)[kind_of]])
    return kind_of, np.array([np.frombuffer(kind, bool) for kind in kinds])


class Numbering:
    """Cards are ordered by filled boxes, then Yahtzee bonuses left, then upper total.

    MDP states are ordered by card, then rolls left, then roll. Finished games share the last.
    """

    def __init__(self, book: Rulebook) -> None:
        self._kind, self._holds = _upper_totals(book)
        self._total_rank = np.where(self._holds, self._holds.cumsum(axis=1) - 1, IMPOSSIBLE)
        self._n_totals = self._holds.sum(axis=1)[self._kind]

        sets = np.arange(1 << book.n_boxes)
        self.turns_left = book.n_boxes - np.bitwise_count(sets).astype(np.int64)
        # Bonuses left are none, or from `fewest` to `most`: each one earned has filled a box.
        self._most = np.minimum(book.bonus_limit, self.turns_left)
        self._most *= sets & book.book.yahtzee_boxes != 0
        others_filled = book.n_boxes - self.turns_left - 1
        self._fewest = np.minimum(book.bonus_limit - others_filled, self._most).clip(min=1)

        self.n_cards = self._n_totals * (2 + self._most - self._fewest)  # [filled boxes]
        if book.rules.in_order:
            self.n_cards *= sets & (sets + 1) == 0  # no gap among the lowest bits
        self._first = self.n_cards.cumsum() - self.n_cards
        self._n_rolls = len(book.hands.rolls)
        self._per_card = self._n_rolls * book.rules.rolls
        self.finished = int(self._first[-1]) * self._per_card

    def card_numbers(self, filled: Ints, upper: Ints, bonuses: Ints) -> Ints:
        """IMPOSSIBLE for a card that no game has."""
        bonuses = np.minimum(bonuses, self.turns_left[filled])  # a turn earns at most one
        total_rank, fewest = self._total_rank[self._kind[filled], upper], self._fewest[filled]
        bonus_rank = np.where(bonuses > 0, 1 + bonuses - fewest, 0)
        possible = (total_rank != IMPOSSIBLE) & (self.n_cards[filled] > 0)
        possible &= (bonuses == 0) | (bonuses >= fewest) & (bonuses <= self._most[filled])
        numbers = self._first[filled] + bonus_rank * self._n_totals[filled] + total_rank
        return np.where(possible, numbers, IMPOSSIBLE)

    def numbers(self, mdp_states: Ints) -> Ints:
        """IMPOSSIBLE for a card that no game has, and between turns."""
        roll, rolls_left, filled, upper, bonuses = mdp_states.T
        card = self.card_numbers(filled, upper, bonuses)
        numbers = card * self._per_card + rolls_left * self._n_rolls + roll
        numbers[(card == IMPOSSIBLE) | (roll < 0)] = IMPOSSIBLE
        return np.where(self.turns_left[filled] > 0, numbers, self.finished)

    def mdp_states(self, numbers: Ints) -> Array:
        """The reverse of `numbers`, for games that are not finished."""
        card, in_turn = np.divmod(numbers, self._per_card)
        rolls_left, roll = np.divmod(in_turn, self._n_rolls)
        filled = self._first.searchsorted(card, side="right") - 1
        bonus_rank, total_rank = np.divmod(card - self._first[filled], self._n_totals[filled])
        upper = np.argsort(~self._holds, axis=1, kind="stable")[self._kind[filled], total_rank]
        bonuses = np.where(bonus_rank > 0, self._fewest[filled] + bonus_rank - 1, 0)
        return np.stack([roll, rolls_left, filled, upper, bonuses], axis=1)


@functools.lru_cache(maxsize=4)
def numbering_of(book: Rulebook) -> Numbering:
    return Numbering(book)
