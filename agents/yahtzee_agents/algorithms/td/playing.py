"""Playing whole turns as they are planned, for the learners."""

import numpy as np

from yahtzee_env.env.games import Games
from yahtzee_env.game import engine
from yahtzee_env.game.rulebook import EMPTY_HAND
from yahtzee_env.planning.lattice import MASKED, Lattice, Turns, packed_lattice
from yahtzee_env.planning.scoring_moves import NOT_ALLOWED, ScoringMoves, plan_lanes, read_moves
from yahtzee_env.support.arrays import Floats, Ints
from yahtzee_env.support.jit import Packed, jit, part
from yahtzee_env.support.vectors import LANES

AS_PLANNED = NOT_ALLOWED


@part
def _best_move(lattice: Lattice, turns: Turns, lane: int, state: Ints, moves: Floats) -> int:
    moves.fill(MASKED)
    read_moves(lattice, turns, lane, state[engine.ROLL : engine.ROLLS_LEFT + 1], moves)
    best = engine.first_allowed_box(lattice.book, state)  # legal, even if every value is NaN
    for action in range(len(moves)):
        if moves[action] > moves[best]:
            best = action
    return best


@jit
def _play_as_planned(
    lattices: Packed[Lattice],
    games: Ints,
    seats: Ints,
    values: Floats,
    forced_moves: Ints,
    turns: Turns,
    moves: Floats,
    whole_turns: Floats,
) -> None:
    lattice = lattices[0]
    book = lattice.book
    for start in range(0, len(games), LANES):
        plan_lanes(lattice, turns, values[start : start + LANES])
        for i in range(start, min(start + LANES, len(games))):
            whole_turns[i] = turns.hands[-1, EMPTY_HAND, i - start]
            state, action = games[i, seats[i]], 0
            while action < book.n_keep_actions:
                if forced_moves[i] == AS_PLANNED:
                    action = _best_move(lattice, turns, i - start, state, moves)
                else:
                    state[engine.ROLL] = lattice.move_roll[forced_moves[i]]
                    action = book.n_keep_actions
                    while lattice.first_move[action - book.n_keep_actions + 1] <= forced_moves[i]:
                        action += 1
                engine.move(book, games[i], seats[i], action)


def random_scoring_moves(moves: ScoringMoves, share: float) -> Ints:
    """Exploration: for about this share of the turns, a scoring move to a random afterstate.

    Good play never reaches the afterstates of bad moves, but planning needs their values too.
    """
    chosen = np.flatnonzero(np.random.random(len(moves.afterstates)) < share)
    draws = np.append(np.random.random(len(moves.indices)), -1)
    forced_moves = np.full(len(moves.afterstates), AS_PLANNED, np.int64)
    forced_moves[chosen] = draws[moves.afterstates[chosen]].argmax(axis=1)
    return forced_moves


def play_as_planned(
    games: Games, seats: Ints, values: Floats, forced_moves: Ints, turns: Turns
) -> Floats:
    """Play a turn in each game to maximise `values[game, scoring move]`, and return its
    expectation.

    Where `forced_moves` is not AS_PLANNED, the dice are set so that the turn ends with that move.
    """
    whole_turns, moves = np.empty(games.count, np.float32), np.empty(games.book.n_actions, "f")
    lattices = packed_lattice(games.book)
    _play_as_planned(lattices, games.states, seats, values, forced_moves, turns, moves, whole_turns)
    return whole_turns
