"""`TableSolver`: exact shares of the win for two-player positions."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from yahtzee_env.game import engine
from yahtzee_env.game.numbering import IMPOSSIBLE, numbering_of
from yahtzee_env.game.position import Position, PositionLike, check_position, place
from yahtzee_env.game.rulebook import YAHTZEE_BONUS, Rulebook, rulebook_of
from yahtzee_env.game.rules import Rules, RulesLike, resolve_rules, title
from yahtzee_env.observation import decoding
from yahtzee_env.observation.cards import Cards
from yahtzee_env.observation.decoding import SEAT_CARD, SEAT_SCORE, SEAT_UPPER
from yahtzee_env.observation.encoding import between_turns
from yahtzee_env.observation.layout import Layout, layout_of
from yahtzee_env.planning.lattice import MASKED, new_turns, packed_lattice
from yahtzee_env.planning.plies import TIE, is_in_turn, turns_left
from yahtzee_env.planning.scoring_moves import plan_moves
from yahtzee_env.solver import endings
from yahtzee_env.solver.points import best_values
from yahtzee_env.solver.solver import checked_regrets
from yahtzee_env.support.arrays import Array, Bools, Floats, Ints
from yahtzee_env.support.errors import InputError
from yahtzee_env.support.strings import counted

_SEAT = [engine.FILLED, engine.UPPER, engine.BONUSES_LEFT, engine.SCORE]
_QUICK_ENTRIES = 10**6
SLOW_ENTRIES = 10**7  # up to a second or two
_SMALL_GAME = 10**7  # estimated entries
_LAST_PLIES = 6
_BLOCK = 2**14  # positions. It bounds the working memory.
TableLike = ArrayLike | Sequence[PositionLike]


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
    states = engine.new_states(book, 1, 2)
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
    batch = decoding.as_batch(observations, layout)
    _check_players(layout.count_seats(batch.shape[1]))
    mdp_states = decoding.mdp_states_of(batch, layout, strict=True)
    blocks = batch[:, layout.size :].reshape(len(batch), 2, layout.seat_size)
    seats, waits = (
        decoding.seats_of(blocks, layout),
        mdp_states[:, engine.MDP_ROLL] == engine.NO_DICE,
    )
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


def within_reach(rules: Rules, positions: Positions, entries: float = _QUICK_ENTRIES) -> Bools:
    """Whether each position is of a solved game, or its ending has about `entries` or fewer."""
    if endings.fits(rulebook_of(rules)):
        return np.ones(len(positions.seats), bool)
    return endings.estimate_entries(rulebook_of(rules), positions.seats) <= entries


def scoring_shares(book: Rulebook, seats: Ints) -> Floats:
    """[position, scoring move]: the mover's share after it, or MASKED."""
    shares = np.full((len(seats), packed_lattice(book)[0].n_scoring_moves), MASKED, np.float32)
    plies = turns_left(book, seats).sum(axis=1)
    unknown = plies > 0
    for count in np.unique(plies[unknown]).tolist():
        # The last turns of a large game are solved far sooner than its table is.
        if (count > _LAST_PLIES or _is_small(book)) and endings.fits(book):
            some = np.flatnonzero(plies == count)
            held, found = endings.whole_game(book).look_up(2 * book.n_boxes - count, seats[some])
            shares[some[held]], unknown[some[held]] = found, False
    if unknown.any():
        shares[unknown] = endings.solve_endings(book, seats[unknown])
    return shares


@functools.lru_cache(maxsize=32)
def _is_small(book: Rulebook) -> bool:
    return bool(endings.estimate_entries(book, endings.START)[0] <= _SMALL_GAME)


def plan_shares(rules: Rules, positions: Positions) -> tuple[Floats, Floats]:
    """The mover's share after each action, or -inf, and the share before the turn's first roll.

    Raises TooLargeError if a position's ending would need too much memory.
    """
    book, (seats, mdp_states) = rulebook_of(rules), positions
    moves = np.empty((len(seats), book.n_actions), np.float32)
    whole_turns, turns = np.empty(len(seats), np.float32), new_turns(book)
    for start in range(0, len(seats), _BLOCK):
        rows = slice(start, start + _BLOCK)
        shares = scoring_shares(book, seats[rows])
        moves[rows], whole_turns[rows] = plan_moves(book, mdp_states[rows], shares, turns)
    is_over = mdp_states[:, engine.MDP_FILLED] == book.book.all_boxes
    whole_turns[is_over] = TIE * (1 + np.sign(endings.leads_of(seats[is_over])))
    return moves, whole_turns


def move_shares(rules: Rules, positions: Positions) -> Floats:
    """[position, action]: the mover's share, or -inf. A position without dice is not solved."""
    has_dice = positions.mdp_states[:, engine.MDP_ROLL] != engine.NO_DICE
    moves = np.full((len(has_dice), rulebook_of(rules).n_actions), MASKED, np.float32)
    moves[has_dice] = plan_shares(rules, positions.take(has_dice))[0]
    return moves


class TableSolver:
    """Exact values when two players both play perfectly for the win.

    A value is a share of the win, in which a tie counts a half. The methods take observations of a
    table of two: one gives one result, and a batch gives a batch. In place of one observation, they
    take a pair of positions, the mover's and then the rival's.

    A game that fits in memory is solved when that is first needed, and its table is kept in the
    cache folder. In any other game, the rest of the game is solved from each position given. The
    limit is 4,000 MB, or what the environment variable `YAHTZEE_SOLVER_MB` allows.

    Args:
        rules: The game, in any form that `resolve_rules` takes.

    Attributes:
        rules: The game, as `Rules`.

    Raises:
        ValueError: If `rules` names no valid game.
    """

    def __init__(self, rules: RulesLike = "classic") -> None:
        self.rules = resolve_rules(rules)

    @property
    def optimum(self) -> float:
        """The first player's share. Raises `ValueError` if the whole game is too large to solve."""
        endings.check_fits(rulebook_of(self.rules))
        return float(self.card_value([{}, {}]))

    def move_values(self, observations: TableLike) -> Floats:
        """Get the mover's share of the win after each action.

        Args:
            observations: One observation, a batch, or a pair of positions.

        Returns:
            An array whose last axis has a share for each action, with `-inf` for an illegal one.

        Raises:
            ValueError: If a position is not one of this game's for two, or is too large to solve.
        """
        positions, _, rows = self._read(observations)
        return move_shares(self.rules, positions)[rows]  # type: ignore[no-any-return]

    def value(self, observations: TableLike) -> Floats:
        """Get the mover's share of the win after the best move, or 0 if there is no move to make.

        The argument and the errors are as in `move_values`.
        """
        return best_values(self.move_values(observations))

    def card_value(self, cards: TableLike) -> Floats:
        """Get a player's share of the win between turns, before the mover's first roll.

        Args:
            cards: One observation, a batch, or a pair of positions. The faces of any dice are
                ignored. In an observation without dice, the rival is the mover.

        Returns:
            The share of each observer, or of the first of the pair. In a finished game, it is 1,
            0.5 or 0.

        Raises:
            ValueError: As for `move_values`.
        """
        positions, waits, rows = self._read(cards)
        shares = plan_shares(self.rules, positions)[1]
        return np.where(waits, 1 - shares, shares)[rows]  # type: ignore[no-any-return]

    def regret(self, observations: TableLike, actions: ArrayLike) -> Floats:
        """Get the share of the win that each action loses against the best one.

        Args:
            observations: One observation, a batch, or a pair of positions.
            actions: An action for each observation.

        Returns:
            A regret for each: `inf` for an illegal action, and 0 where the player has no move.

        Raises:
            ValueError: As for `move_values`, or if `actions` does not hold one action of the action
                space for each observation.
        """
        return checked_regrets(rulebook_of(self.rules), self.move_values(observations), actions)

    def _read(self, given: Any) -> tuple[Positions, Bools, Any]:
        """The positions, whether each is seen by the player who waits, and the result's index."""
        kinds = (Position, Mapping, Cards)
        players = [given] if isinstance(given, kinds) else given
        if isinstance(players, list | tuple) and any(isinstance(one, kinds) for one in players):
            return from_pair(players, self.rules), np.zeros(1, bool), 0
        return *from_observations(given, self.rules), decoding.rows_of(given)
