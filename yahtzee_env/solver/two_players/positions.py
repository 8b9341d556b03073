"""Two-player positions, read from the engine's states, observations or `Position`s."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from yahtzee_env.game import engine
from yahtzee_env.game.batch import new_states
from yahtzee_env.game.numbering import IMPOSSIBLE, numbering_of
from yahtzee_env.game.position import PositionLike, check_position, place
from yahtzee_env.game.rulebook import YAHTZEE_BONUS, rulebook_of
from yahtzee_env.game.rules import Rules, title
from yahtzee_env.observation.decoding import as_batch, mdp_states_of, seats_of
from yahtzee_env.observation.layout import Layout, layout_of
from yahtzee_env.observation.mdp_states import between_turns
from yahtzee_env.observation.reading import SEAT_CARD, SEAT_SCORE, SEAT_UPPER
from yahtzee_env.planning.stages import is_in_turn
from yahtzee_env.support.arrays import Array, Bools, Floats, Ints
from yahtzee_env.support.errors import InputError
from yahtzee_env.support.strings import counted

_SEAT = [engine.FILLED, engine.UPPER, engine.BONUSES_LEFT, engine.SCORE]


class Positions(NamedTuple):
    seats: Ints  # [position, seat]: SEAT_FILLED to SEAT_SCORE, for the mover and then the rival
    mdp_states: Ints  # the mover's

    def take(self, which: Array) -> "Positions":
        return Positions(self.seats[which], self.mdp_states[which])


def _check_players(count: int) -> None:
    if count < 2:
        raise InputError(
            "TableSolver needs both players' cards: an observation of a table of two, or a pair "
            "of positions. For one player, use Solver."
        )
    if count > 2:
        raise InputError(
            f"TableSolver solves games of two players, not {count}. With more, a table would need "
            "every player's card and lead, and a best move would depend on whom each rival favours."
        )


def from_states(states: Ints) -> Positions:
    """The positions of games of two, `states[game, seat]`. The mover is whoever holds the dice."""
    _check_players(states.shape[1])
    swapped = states[:, 1, engine.ROLL] != engine.NO_DICE
    states = np.where(swapped[:, None, None], states[:, ::-1], states)
    return Positions(states.take(_SEAT, axis=2), states[:, 0].take(engine.MDP_STATE, axis=1))


def from_pair(pair: Sequence[PositionLike], rules: Rules) -> Positions:
    """The mover's position and the rival's, as a batch of one."""
    _check_players(len(pair))
    book = rulebook_of(rules)
    mover, rival = (check_position(one, rules, may_be_full=True) for one in pair)
    if rival.dice:
        raise InputError("Only the first position, which is the mover's, may have dice.")
    if mover.dice:
        check_position(mover, rules)  # a full card has no move
    states = new_states(book, 1, 2)
    place(mover, book, states[:, 0])
    place(rival, book, states[:, 1])
    positions = from_states(states)
    if not is_in_turn(book, positions.seats).all():
        raise InputError(
            f"The mover has filled {counted(len(mover.card), 'box', 'boxes')}, so the rival must "
            f"have filled as many or one more, not {len(rival.card)}."
        )
    return positions


def _are_possible(blocks: Floats, seats: Ints, layout: Layout) -> Bools:
    """Whether each table's cards are ones that the game has, and add up to their scores."""
    book, rules = layout.rulebook, layout.rulebook.rules
    numbers = numbering_of(book).card_numbers(*np.moveaxis(seats[..., SEAT_CARD], -1, 0))
    points = np.rint(blocks[..., layout.seat_slices["points"]] * layout.points_scale).sum(axis=-1)
    bonuses = seats[..., SEAT_SCORE] - points
    bonuses -= rules.upper_bonus * (seats[..., SEAT_UPPER] >= rules.upper_target)
    adds_up = np.isin(bonuses, YAHTZEE_BONUS * np.arange(book.bonus_limit + 1))
    return ((numbers != IMPOSSIBLE) & adds_up & np.isfinite(blocks).all(axis=-1)).all(axis=1)  # type: ignore[no-any-return]


def from_observations(observations: ArrayLike, rules: Rules) -> tuple[Positions, Bools]:
    """The positions, and whether each observer waits. One who waits sees no dice."""
    layout = layout_of(rules)
    batch = as_batch(observations, layout)
    _check_players(layout.count_seats(batch.shape[1]))
    mdp_states = mdp_states_of(batch, layout, strict=True)
    blocks = batch[:, layout.size :].reshape(len(batch), 2, layout.seat_size)
    seats, waits = seats_of(blocks, layout), mdp_states[:, engine.MDP_ROLL] == engine.NO_DICE
    valid = (seats[:, 0, SEAT_CARD] == mdp_states[:, engine.MDP_CARD]).all(axis=1)
    valid &= _are_possible(blocks, seats, layout)
    seats[waits] = seats[waits, ::-1]
    mdp_states[waits] = between_turns(seats[waits, 0, SEAT_CARD])
    if not (valid := valid & is_in_turn(layout.rulebook, seats)).all():
        raise InputError(
            f"Observation {valid.argmin()} does not end in two cards that a game of {title(rules)} "
            "can have. It may have been scaled or rounded: use the environment's own."
        )
    return Positions(seats, mdp_states), waits
