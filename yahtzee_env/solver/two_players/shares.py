"""Exact shares of the win for two-player positions, from a whole game's table or from endings."""

import functools

import numpy as np

from yahtzee_env.game import engine
from yahtzee_env.game.rulebook import Rulebook, rulebook_of
from yahtzee_env.game.rules import Rules
from yahtzee_env.planning.lattice import MASKED, new_turns, packed_lattice
from yahtzee_env.planning.plies import TIE
from yahtzee_env.planning.scoring_moves import plan_moves
from yahtzee_env.planning.stages import turns_left
from yahtzee_env.solver.two_players.endings import leads_of, solve_endings
from yahtzee_env.solver.two_players.positions import Positions
from yahtzee_env.solver.two_players.sizes import estimate_entries
from yahtzee_env.solver.two_players.whole_games import START, fits, whole_game
from yahtzee_env.support.arrays import Bools, Floats, Ints

QUICK_ENTRIES = 10**6
SLOW_ENTRIES = 10**7  # up to a second or two
_SMALL_GAME = 10**7  # estimated entries
_LAST_PLIES = 6
_BLOCK = 2**14  # positions. It bounds the working memory.


def is_solved(rules: Rules) -> bool:
    """Whether the whole game fits in memory, so that every position is within reach."""
    return fits(rulebook_of(rules))


def within_reach(rules: Rules, positions: Positions, entries: float = QUICK_ENTRIES) -> Bools:
    """Whether each position is of a solved game, or its ending has about `entries` or fewer."""
    if is_solved(rules):
        return np.ones(len(positions.seats), bool)
    return estimate_entries(rulebook_of(rules), positions.seats) <= entries


def scoring_shares(book: Rulebook, seats: Ints) -> Floats:
    """[position, scoring move]: the mover's share after it, or MASKED."""
    shares = np.full((len(seats), packed_lattice(book)[0].n_scoring_moves), MASKED, np.float32)
    plies = turns_left(book, seats).sum(axis=1)
    unknown = plies > 0
    for count in np.unique(plies[unknown]).tolist():
        # The last turns of a large game are solved far sooner than its table is.
        if (count > _LAST_PLIES or _is_small(book)) and fits(book):
            some = np.flatnonzero(plies == count)
            held, found = whole_game(book).look_up(2 * book.n_boxes - count, seats[some])
            shares[some[held]], unknown[some[held]] = found, False
    if unknown.any():
        shares[unknown] = solve_endings(book, seats[unknown])
    return shares


@functools.lru_cache(maxsize=32)
def _is_small(book: Rulebook) -> bool:
    return bool(estimate_entries(book, START)[0] <= _SMALL_GAME)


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
    whole_turns[is_over] = TIE * (1 + np.sign(leads_of(seats[is_over])))
    return moves, whole_turns


def move_shares(rules: Rules, positions: Positions) -> Floats:
    """[position, action]: the mover's share, or -inf. A position without dice is not solved."""
    has_dice = positions.mdp_states[:, engine.MDP_ROLL] != engine.NO_DICE
    moves = np.full((len(has_dice), rulebook_of(rules).n_actions), MASKED, np.float32)
    moves[has_dice] = plan_shares(rules, positions.take(has_dice))[0]
    return moves
