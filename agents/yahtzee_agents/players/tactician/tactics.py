"""`tactician`: plans each turn for the chance to win.

It supposes that after this turn everyone plays for points. Each ending of the turn then has a
chance to win, from the spreads of all the final scores, and the turn is planned on those.
"""

from typing import NamedTuple

import numpy as np

from yahtzee_agents.players.protocol import best_legal
from yahtzee_agents.players.tactician.endings import Flows, ending_chances, new_flows
from yahtzee_agents.players.tactician.spreads import (
    BAND_CHANCES,
    N_BANDS,
    N_SCORES,
    Outlook,
    add_final_scores,
    after_ending,
    load_outlook,
)
from yahtzee_env.game.engine import NO_DICE
from yahtzee_env.game.rules import ALL_BOXES, N_ACTIONS, N_BOXES, N_KEEP_ACTIONS, REROLLS, Rules
from yahtzee_env.game.scoring import count_open
from yahtzee_env.observation.decoding import true_batch
from yahtzee_env.observation.encoding import read_roll, read_seat
from yahtzee_env.observation.layout import OBSERVATION_SIZE, SEAT_SIZE
from yahtzee_env.planning.lattice import (
    BARRED,
    ENDING,
    ENDING_ROLL,
    FIRST_ENDING,
    LANES,
    N_ENDINGS,
    Turns,
    new_turns,
    plan_turns,
)
from yahtzee_env.planning.planner import move_values, value_endings, value_keeps
from yahtzee_env.solver.solve import plan_cards
from yahtzee_env.support.arrays import Array, Bools, Floats, Ints
from yahtzee_env.support.jit import jit

# Among moves that win equally often, as in a game already decided, take the points.
_WIN_PER_POINT = 1e-6


class _Work(NamedTuple):
    turns: Turns
    flows: Flows
    seats: Ints  # [seat, lane]: filled, upper, bonuses left and total
    chances: Floats  # [seat, ending, lane]
    scores: Floats  # [score]: the chance that one rival ends on it
    sums: Array
    # A win shared with k others is worth the integral of t**k over [0, 1], which quadrature at
    # these few points gives exactly.
    tie_points: Array
    tie_weights: Array
    unbeaten: Array  # [tie point, score]


@jit
def _beat_rival(outlook: Outlook, work: _Work, seat: int, lane: int, size: int) -> int:
    """Multiply `unbeaten` by the chance of beating one more rival. Past `size`, it is 1."""
    rival, scores, sums = work.seats[seat, lane], work.scores, work.sums
    card, total = (rival[0], rival[1], rival[2]), rival[3]
    if card[0] == ALL_BOXES:
        scores[total], top = 1, total + 1
    else:
        top = add_final_scores(outlook, card, total, work.chances[seat, :, lane], scores)
    # Bands make a lumpy curve, so blur it by a point for every two turns that they stand for.
    blur = (count_open(work.seats[0, lane, 0]) - 1 + max(count_open(card[0]) - 1, 0)) // 2
    sums[0] = 0
    for score in range(top):
        sums[score + 1] = sums[score] + scores[score]
    scores[:top] = 0
    reach = min(top + blur, N_SCORES)
    below = sums[: min(blur, top) + 1].sum() / (2 * blur + 1)  # what the blur pushes under 0
    work.unbeaten[:, size:reach] = 1
    for score in range(reach):
        near = sums[min(score + blur + 1, top)] - sums[min(max(score - blur, 0), top)]
        level = near / (2 * blur + 1)
        below += level
        for i, tie_point in enumerate(work.tie_points):
            work.unbeaten[i, score] *= below - (1 - tie_point) * level
    return max(size, reach)


@jit
def _value_endings_by_wins(outlook: Outlook, work: _Work, lane: int) -> None:
    size = 0
    for seat in range(1, len(work.seats)):
        size = _beat_rival(outlook, work, seat, lane, size)
    wins = work.sums
    for score in range(size):
        wins[score] = 0
        for i, weight in enumerate(work.tie_weights):
            wins[score] += weight * work.unbeaten[i, score]
    wins[size : size + 2] = 1

    own, endings = work.seats[0, lane], work.turns.endings
    card = own[0], own[1], own[2]
    value_endings(outlook.future, card, outlook.joker, outlook.limit, endings, lane)
    for box in range(N_BOXES):
        for ending in range(FIRST_ENDING[box], FIRST_ENDING[box + 1]):
            if endings[ending, lane] > BARRED:
                earned, spread = after_ending(outlook, card, ENDING_ROLL[ending], box)
                chance = 0.0
                for band in range(N_BANDS):
                    final = min(own[3] + earned + spread[band], size)
                    below = int(final)
                    step = (wins[below + 1] - wins[below]) * (final - below)
                    chance += BAND_CHANCES[band] * (wins[below] + step)
                endings[ending, lane] = chance + _WIN_PER_POINT * endings[ending, lane]


@jit
def _value_block(outlook: Outlook, observations: Floats, work: _Work, out: Floats) -> None:
    lanes, turns = len(observations), work.turns
    for seat, cards in enumerate(work.seats):
        for lane in range(lanes):
            card, block = cards[lane], observations[lane, OBSERVATION_SIZE + seat * SEAT_SIZE :]
            card[0], card[1], card[2], card[3] = read_seat(block)
        if seat > 0:
            plan_cards(outlook.future, cards[:lanes], outlook.joker, outlook.limit, turns)
            ending_chances(turns, work.flows, work.chances[seat])
    turns.endings[:] = BARRED
    for lane in range(lanes):
        _value_endings_by_wins(outlook, work, lane)
    plan_turns(turns, REROLLS)
    for lane in range(lanes):
        roll, rolls_left = read_roll(observations[lane])
        if roll != NO_DICE:
            for box in range(N_BOXES):
                out[lane, N_KEEP_ACTIONS + box] = turns.endings[ENDING[roll, box], lane]
            if rolls_left > 0:
                value_keeps(turns, lane, roll, rolls_left, out[lane])


class Tactician:
    sees_table = True

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self._outlook = load_outlook(rules)

    def win_chances(self, observations: Floats) -> Floats:
        """[observation, action]: the share of the win to expect; -inf if illegal."""
        seats = (observations.shape[1] - OBSERVATION_SIZE) // SEAT_SIZE
        points, weights = np.polynomial.legendre.leggauss((seats + 1) // 2)
        work = _Work(
            new_turns(),
            new_flows(),
            np.zeros((seats, LANES, 4), np.int64),
            np.zeros((seats, N_ENDINGS, LANES), np.float32),
            np.zeros(N_SCORES, np.float32),
            np.zeros(N_SCORES + 2),
            (points + 1) / 2,
            weights / 2,
            np.zeros((len(points), N_SCORES)),
        )
        out = np.full((len(observations), N_ACTIONS), BARRED, np.float32)
        for start in range(0, len(observations), LANES):
            block = slice(start, start + LANES)
            _value_block(self._outlook, observations[block], work, out[block])
        return out

    def act(self, observations: Floats, masks: Bools) -> Array:
        batch = true_batch(observations)
        if batch.shape[1] < OBSERVATION_SIZE + 2 * SEAT_SIZE:  # nobody to beat
            return best_legal(move_values(self._outlook.future, batch, self.rules), masks)
        return best_legal(self.win_chances(batch), masks)
