"""Cards between turns, in batches."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from yahtzee_env.game.engine import MDP_CARD
from yahtzee_env.game.numbering import IMPOSSIBLE, numbering_of
from yahtzee_env.game.position import Position
from yahtzee_env.game.rulebook import Rulebook, rulebook_of
from yahtzee_env.game.rules import Rules, RulesLike, resolve_rules, title
from yahtzee_env.observation.decoding import mdp_states_of, rows_of
from yahtzee_env.observation.encoding import between_turns, mdp_state_of, observations_of, states_in
from yahtzee_env.observation.layout import layout_of
from yahtzee_env.support.arrays import Array, Bools, Floats, Ints
from yahtzee_env.support.errors import InputError, as_array


def _read_only(array: Array) -> Array:
    array.flags.writeable = False
    return array


def _counts(name: str, value: ArrayLike, cards: int) -> Ints:
    array = as_array(name, value)
    if array.dtype.kind not in "iu" or array.shape not in ((), (cards,)) or (array < 0).any():
        raise InputError(f"{name} must be a whole number from 0 up, or one for each card.")
    return np.broadcast_to(array.astype(np.int64), cards)


class Cards:
    """A batch of cards between turns, reduced to what their value depends on.

    This is what a value function receives from `Model.plan`. Each array has one row for each card.

    Args:
        open: Whether each box is open, in the order of `rules.boxes`, for one card or for several.
        upper_total: The total of the upper boxes: one number for all the cards, or one for each.
        yahtzee_bonuses_left: The Yahtzee bonuses that can still be earned, in the same form.
        rules: The game, in any form that `resolve_rules` takes.

    Attributes:
        rules: The game, as `Rules`.
        filled: The filled boxes as one number, with bit `i` set for box `i`.
        upper_total: Capped at the total that earns the upper bonus.
        yahtzee_bonuses_left: Capped at the turns left.

    Raises:
        ValueError: If an argument is invalid, or a card is not one that the game can have.
    """

    rules: Rules
    filled: Ints
    upper_total: Ints
    yahtzee_bonuses_left: Ints

    def __init__(
        self,
        open: ArrayLike,
        upper_total: ArrayLike = 0,
        yahtzee_bonuses_left: ArrayLike = 0,
        rules: RulesLike = "classic",
    ) -> None:
        book, flags = rulebook_of(resolve_rules(rules)), np.atleast_2d(as_array("open", open))
        if flags.shape[1:] != (book.n_boxes,) or not np.isin(flags, (0, 1)).all():
            raise InputError(f"open must hold, for each card, a bool for its {book.n_boxes} boxes.")
        self._set(
            book,
            (flags == 0) @ (1 << np.arange(book.n_boxes)),
            _counts("upper_total", upper_total, len(flags)).clip(0, book.rules.upper_target),
            _counts("yahtzee_bonuses_left", yahtzee_bonuses_left, len(flags)).clip(min=0),
        )
        numbers = numbering_of(book).card_numbers(
            self.filled, self.upper_total, self.yahtzee_bonuses_left
        )
        if (numbers == IMPOSSIBLE).any():
            raise InputError(
                f"Card {numbers.argmin()} is not one that {title(book.rules)} can have: its upper "
                "total or its Yahtzee bonuses do not fit its open boxes, or those are out of order."
            )

    def _set(self, book: Rulebook, filled: Ints, upper: Ints, bonuses: Ints) -> None:
        self.rules, self._book = book.rules, book
        self.filled, self.upper_total = _read_only(filled), _read_only(upper)
        self.yahtzee_bonuses_left = _read_only(np.minimum(bonuses, self.turns_left))

    def __len__(self) -> int:
        return len(self.filled)

    def __repr__(self) -> str:
        return f"<{len(self)} Cards of {title(self.rules)}>"

    @functools.cached_property
    def open(self) -> Bools:
        """Whether each box is open, as a bool array of shape (cards, boxes)."""
        return self.filled[:, None] >> np.arange(self._book.n_boxes) & 1 == 0  # type: ignore[no-any-return]

    @functools.cached_property
    def turns_left(self) -> Ints:
        """The number of open boxes on each card."""
        return self._book.n_boxes - np.bitwise_count(self.filled).astype(np.int64)

    @functools.cached_property
    def observations(self) -> Floats:
        """The cards as `Yahtzee-v0` would show them with no dice, with one row for each."""
        states = states_in(before_first_roll(self), self._book)
        return observations_of(states, layout_of(self.rules))[0]


def unchecked_cards(book: Rulebook, filled: Ints, upper: Ints, bonuses: Ints) -> Cards:
    """For cards that the engine made, which need no check."""
    cards = Cards.__new__(Cards)
    cards._set(book, filled, upper, bonuses)
    return cards


def before_first_roll(cards: Cards) -> Ints:
    """The MDP states of these cards, with no dice."""
    columns = cards.filled, cards.upper_total, cards.yahtzee_bonuses_left
    return between_turns(np.stack(columns, axis=1))


def as_cards(given: Any, rules: Rules, strict: bool = True) -> tuple[Cards, Any]:
    """The cards in `Cards`, a position or observations, and an index like that of `rows_of`."""
    if isinstance(given, Cards):
        if given.rules != rules:
            raise InputError(f"These cards are of {title(given.rules)}, not of {title(rules)}.")
        return given, slice(None)
    rows: int | slice
    if isinstance(given, Position | Mapping):
        mdp_states, rows = mdp_state_of(given, rules), 0
    else:
        mdp_states, rows = mdp_states_of(given, layout_of(rules), strict), rows_of(given)
    return unchecked_cards(rulebook_of(rules), *mdp_states[:, MDP_CARD].T), rows
