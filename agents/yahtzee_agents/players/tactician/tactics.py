"""`tactician`: plans each turn for the chance to win.

It assumes that after this turn everyone plays for points. The players' score distributions then
give each scoring move a chance to win, and the turn is planned on those chances.
"""

from typing import NamedTuple

import numpy as np

from yahtzee_agents.players.protocol import best_legal
from yahtzee_agents.players.tactician.distributions import (
    BAND_CHANCES,
    N_BANDS,
    Distributions,
    add_final_scores,
    count_scores,
    distribution_after,
    load_distributions,
)
from yahtzee_agents.players.tactician.scoring_chances import Flows, new_flows, scoring_move_chances
from yahtzee_env import Rules
from yahtzee_env.game import engine
from yahtzee_env.game.rulebook import Rulebook
from yahtzee_env.game.scoring import count_open
from yahtzee_env.observation.decoding import (
    SEAT_FILLED,
    SEAT_SCORE,
    as_batch,
    mdp_states_of,
    seat_blocks,
    seats_of,
)
from yahtzee_env.observation.layout import layout_of
from yahtzee_env.planning.lattice import (
    MASKED,
    Lattice,
    Turns,
    mask_all,
    new_lanes,
    new_turns,
    packed_lattice,
)
from yahtzee_env.planning.scoring_moves import plan_moves
from yahtzee_env.planning.value_tables import move_values, value_scoring_moves
from yahtzee_env.solver.points import plan_cards
from yahtzee_env.support.arrays import Array, Bools, Floats, Ints
from yahtzee_env.support.jit import Packed, jit, part
from yahtzee_env.support.vectors import LANES

# Among moves that win equally often, as in a game already decided, take the points.
_WIN_PER_POINT = 1e-6
# The fields of a player's state that the chance to win depends on between turns.
SEAT_FIELDS = [engine.FILLED, engine.UPPER, engine.BONUSES_LEFT, engine.SCORE]


class _Work(NamedTuple):
    turns: Turns
    flows: Flows
    chances: Floats  # [seat, scoring move, lane]
    scores: Floats  # [score]: the chance that one rival ends on it
    sums: Array
    # A win shared with k others counts 1/(k + 1), the integral of t**k over [0, 1]. Gaussian
    # quadrature at these few points gives that exactly.
    tie_points: Array
    tie_weights: Array
    unbeaten: Array  # [tie point, score]: the chance that no rival so far has more
    win_per_point: float


@part
def _rivals_final_scores(
    lattice: Lattice, tables: Distributions, rival: Ints, chances: Floats, scores: Floats
) -> int:
    """Fill `scores` with the chance that the rival ends on each. Returns how far it is filled."""
    total = rival[SEAT_SCORE]
    if rival[SEAT_FILLED] == lattice.book.all_boxes:
        scores[total] = 1
        return int(total + 1)
    return add_final_scores(lattice, tables, engine.as_card(rival), total, chances, scores)


@part
def _multiply_in_rival(work: _Work, top: int, blur: int, size: int) -> int:
    """Multiply `unbeaten` by the chance that a rival, whose `scores` end at `top`, has no more.

    Each score's chance is first smoothed over `blur` points to either side. Entries of `unbeaten`
    past `size` count as 1, and its new size is returned. `scores` is left all zero.
    """
    scores, less_than, width = work.scores, work.sums, 2 * blur + 1
    less_than[0] = 0
    for score in range(top):
        less_than[score + 1] = less_than[score] + scores[score]
        scores[score] = 0
    at_most = less_than[: min(blur, top) + 1].sum() / width  # what the blur pushes under 0
    reach = min(top + blur, len(scores))
    for score in range(reach):
        near = less_than[min(score + blur + 1, top)] - less_than[min(max(score - blur, 0), top)]
        equal = near / width
        at_most += equal
        for i in range(len(work.tie_points)):
            so_far = work.unbeaten[i, score] if score < size else 1.0
            work.unbeaten[i, score] = so_far * (at_most - (1 - work.tie_points[i]) * equal)
    return max(size, reach)


@part
def _wins_by_final_score(
    lattice: Lattice, tables: Distributions, work: _Work, seats: Ints, lane: int
) -> int:
    """Fill `work.sums` with the share of the win by final score. Returns where it reaches 1."""
    book, size = lattice.book, 0
    for seat in range(1, len(seats)):
        rival, chances = seats[seat, lane], work.chances[seat, :, lane]
        top = _rivals_final_scores(lattice, tables, rival, chances, work.scores)
        # Bands make a stepped curve, so smooth it by a point for every two turns that they cover.
        turns = count_open(book, seats[0, lane, SEAT_FILLED]) - 1
        turns += max(count_open(book, rival[SEAT_FILLED]) - 1, 0)
        size = _multiply_in_rival(work, top, max(turns, 0) // 2, size)
    wins = work.sums
    for score in range(size):
        wins[score] = 0
        for i in range(len(work.tie_weights)):
            wins[score] += work.tie_weights[i] * work.unbeaten[i, score]
    wins[size] = wins[size + 1] = 1
    return size


@part
def _value_moves_by_wins(
    lattice: Lattice, tables: Distributions, work: _Work, seats: Ints, lane: int
) -> None:
    size, wins = _wins_by_final_score(lattice, tables, work, seats, lane), work.sums
    own, values = seats[0, lane], work.turns.scoring_moves
    card = engine.as_card(own)
    value_scoring_moves(lattice, tables.value_table, card, values, lane)
    for box in range(lattice.book.n_boxes):
        for move in range(lattice.first_move[box], lattice.first_move[box + 1]):
            if values[move, lane] > MASKED:
                earned, bands = distribution_after(lattice, tables, card, move, box)
                chance = 0.0
                for band in range(N_BANDS):
                    final = min(own[SEAT_SCORE] + earned + bands[band], size)
                    below = int(final)
                    # With unsigned indices, Numba skips its check for negative ones.
                    low, high = wins[np.uint64(below)], wins[np.uint64(below + 1)]
                    chance += BAND_CHANCES[band] * (low + (high - low) * (final - below))
                values[move, lane] = chance + work.win_per_point * values[move, lane]


@jit
def _value_block(
    lattices: Packed[Lattice], tables: Distributions, seats: Ints, work: _Work
) -> None:
    lattice, turns = lattices[0], work.turns
    for seat in range(1, len(seats)):
        plan_cards(lattice, tables.value_table, seats[seat], turns)
        scoring_move_chances(lattice, turns, work.flows, work.chances[seat])
    mask_all(turns.scoring_moves)
    for lane in range(seats.shape[1]):
        _value_moves_by_wins(lattice, tables, work, seats, lane)


def scoring_move_wins(
    book: Rulebook, tables: Distributions, seats: Ints, win_per_point: float = _WIN_PER_POINT
) -> Floats:
    """[game, scoring move]: the first seat's expected share of the win, or MASKED.

    `seats[seat, game]` holds the SEAT_FIELDS.
    """
    points, weights = np.polynomial.legendre.leggauss((len(seats) + 1) // 2)
    turns, n_scores = new_turns(book), count_scores(book)
    work = _Work(
        turns,
        new_flows(book),
        new_lanes(len(seats), len(turns.scoring_moves)),
        np.zeros(n_scores, np.float32),
        np.zeros(n_scores + 2),
        (points + 1) / 2,
        weights / 2,
        np.zeros((len(points), n_scores)),
        float(win_per_point),
    )
    out = np.empty((seats.shape[1], len(turns.scoring_moves)), np.float32)
    for start in range(0, len(out), LANES):
        block = np.ascontiguousarray(seats[:, start : start + LANES])
        _value_block(packed_lattice(book), tables, block, work)
        out[start : start + LANES] = turns.scoring_moves.T[: block.shape[1]]
    return out


class Tactician:
    sees_table = True

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self._layout, self._tables = layout_of(rules), load_distributions(rules)

    def win_chances(self, observations: Floats) -> Floats:
        """[observation, action]: the share of the win to expect; -inf if illegal."""
        layout, book = self._layout, self._layout.rulebook
        blocks = seat_blocks(observations, layout)
        wins = scoring_move_wins(book, self._tables, seats_of(blocks, layout).transpose(1, 0, 2))
        return plan_moves(book, mdp_states_of(observations, layout), wins, new_turns(book))[0]

    def act(self, observations: Floats, masks: Bools) -> Array:
        layout = self._layout
        batch = as_batch(observations, layout)
        if layout.count_seats(batch.shape[1]) < 2:  # nobody to beat
            states = mdp_states_of(batch, layout)
            return best_legal(move_values(layout.rulebook, self._tables.value_table, states), masks)
        return best_legal(self.win_chances(batch), masks)
