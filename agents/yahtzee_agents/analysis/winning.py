"""The chance to win after each move: exact where that is quick, or else `tactician`'s estimate."""

from collections.abc import Sequence

import numpy as np

from yahtzee_agents.analysis.ranking import ROUNDING, QFunction, states_of
from yahtzee_agents.players.tactician.distributions import load_distributions
from yahtzee_agents.players.tactician.tactics import SEAT_FIELDS, scoring_move_wins
from yahtzee_env import Position
from yahtzee_env.game.rulebook import Rulebook, rulebook_of
from yahtzee_env.observation.decoding import SEAT_CARD, SEAT_FILLED, SEAT_SCORE, mdp_states_of
from yahtzee_env.observation.encoding import between_turns
from yahtzee_env.observation.layout import layout_of
from yahtzee_env.planning.lattice import new_turns
from yahtzee_env.planning.plies import is_in_turn
from yahtzee_env.planning.scoring_moves import plan_moves
from yahtzee_env.solver.endings import estimate_entries, is_stored, solve_endings
from yahtzee_env.solver.table_solver import SLOW_ENTRIES, scoring_shares
from yahtzee_env.support.arrays import Array, Floats, Ints


def turns_left(position: Position) -> int:
    return len(position.rules.boxes) - len(position.card)


def is_last_turn(position: Position, rivals: Sequence[Position]) -> bool:
    """Whether the game ends with this turn, which makes the chances exact."""
    return turns_left(position) == 1 and not any(map(turns_left, rivals))


def _solved_wins(book: Rulebook, seats: Ints) -> Floats | None:
    """Each scoring move's exact share in a game of two, or None if that would take too long."""
    if seats.shape[1] != 2 or not is_in_turn(book, seats).all():
        return None
    if estimate_entries(book, seats)[0] <= SLOW_ENTRIES:
        return solve_endings(book, seats)
    # A whole game's table can take minutes to build, so advice only reads one.
    return scoring_shares(book, seats) if is_stored(book) else None


def chance_to_win(position: Position, rivals: Sequence[Position]) -> tuple[QFunction, bool]:
    """Each move's expected share of the win, and whether those shares are exact.

    Raises TooLargeError if they must be estimated, and the table for that would not fit.
    """
    rules, book = position.rules, rulebook_of(position.rules)
    seats = states_of([position, *rivals])[:, SEAT_FIELDS]
    wins = _solved_wins(book, seats[None])
    exact = wins is not None or is_last_turn(position, rivals)
    if wins is None:
        wins = scoring_move_wins(book, load_distributions(rules), seats[:, None], win_per_point=0)
    wins[wins > 1 - ROUNDING] = 1

    def chance(observations: Floats) -> Floats:
        states = mdp_states_of(observations, layout_of(rules))
        for_each = np.repeat(wins, len(states), axis=0)
        return plan_moves(book, states, for_each, new_turns(book))[0]

    return chance, exact


def rivals_shares(position: Position, rivals: Sequence[Position]) -> Array:
    """How the rivals split the games that the player does not win, as estimated between turns."""
    book, seats = rulebook_of(position.rules), states_of([position, *rivals])[:, SEAT_FIELDS]
    is_done, shares = seats[:, SEAT_FILLED] == book.book.all_boxes, np.zeros(len(seats))
    for seat in np.flatnonzero(~is_done) if rivals[1:] else ():
        table = np.roll(seats, -seat, axis=0)[:, None]
        wins = scoring_move_wins(book, load_distributions(book.rules), table, win_per_point=0)
        card = between_turns(table[0, :, SEAT_CARD])
        shares[seat] = plan_moves(book, card, wins, new_turns(book))[1][0]
    if is_done.any():  # the best of the finished cards wins the other games
        leads = is_done & (seats[:, SEAT_SCORE] == seats[is_done, SEAT_SCORE].max())
        shares[leads] = max(1 - shares.sum(), ROUNDING) / leads.sum()
    theirs = shares[1:] + ROUNDING**3  # they may all be 0
    return theirs / theirs.sum()  # type: ignore[no-any-return]
