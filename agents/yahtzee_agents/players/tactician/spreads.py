"""How the points still to come are spread, under play for the most points.

Each card's spread is kept as the means of N_BANDS bands of probability, narrowest in the tails.
"""

import functools
from typing import NamedTuple

import numpy as np

from yahtzee_agents.players.tactician.endings import Flows, ending_chances, new_flows
from yahtzee_env.game.rules import N_BOXES, TOP_SCORE, Rules, bonus_limit, joker_code
from yahtzee_env.game.scoring import score_box, with_box
from yahtzee_env.planning.lattice import (
    ENDING_ROLL,
    FIRST_ENDING,
    LANES,
    N_ENDINGS,
    Turns,
    new_turns,
)
from yahtzee_env.planning.planner import bonus_level, future_shape
from yahtzee_env.solver.solve import layers, plan_cards
from yahtzee_env.solver.stored import cached_table
from yahtzee_env.solver.values import exact_future
from yahtzee_env.support.arrays import Floats, Ints
from yahtzee_env.support.jit import jit

N_BANDS = 24
BAND_CHANCES = np.diff((1 - np.cos(np.linspace(0, np.pi, N_BANDS + 1))) / 2)
N_SCORES = TOP_SCORE + 2


class Outlook(NamedTuple):
    """All that is known of the rest of a game, for one set of rules."""

    future: Floats
    spreads: Floats  # [row, band]; row 0 is the full card's
    row_of: Ints  # indexed like `future`
    joker: int
    limit: int


@jit
def after_ending(
    outlook: Outlook, card: tuple[int, int, int], roll: int, box: int
) -> tuple[int, Floats]:
    """The points that an ending earns, and the spread of those that follow."""
    filled, upper, bonuses_left = card
    _, earned, upper, bonuses_left = score_box(
        roll, box, filled, upper, bonuses_left, outlook.joker, outlook.limit
    )
    row = outlook.row_of[with_box(filled, box), bonus_level(bonuses_left, outlook.limit), upper]
    return earned, outlook.spreads[row]


@jit
def add_final_scores(
    outlook: Outlook, card: tuple[int, int, int], total: int, chances: Floats, out: Floats
) -> int:
    """Add the chance of each final score to `out`, and return how far `out` was written.

    `chances` holds the chance of each ending of the coming turn, so a last turn is exact.
    """
    size = 0
    for box in range(N_BOXES):
        for ending in range(FIRST_ENDING[box], FIRST_ENDING[box + 1]):
            if chances[ending] > 0:
                earned, spread = after_ending(outlook, card, ENDING_ROLL[ending], box)
                for band in range(N_BANDS):
                    score = min(total + earned + spread[band], TOP_SCORE)
                    chance, below = chances[ending] * BAND_CHANCES[band], int(score)
                    out[below] += chance * (below + 1 - score)
                    out[below + 1] += chance * (score - below)
                    size = max(size, below + 2)
    return size


@jit
def _cut_into_bands(chances: Floats, out: Floats) -> None:
    points, left = 0, float(chances[0])
    for band in range(N_BANDS):
        wanted, weighted = BAND_CHANCES[band], 0.0
        while left < wanted and points + 1 < len(chances):
            weighted, wanted = weighted + left * points, wanted - left
            points += 1
            left = float(chances[points])
        out[band] = (weighted + wanted * points) / BAND_CHANCES[band]
        left -= wanted


@jit
def _spread_cards(
    outlook: Outlook,
    cards: Ints,
    turns: Turns,
    flows: Flows,
    chances: Floats,
    scores: Floats,
    out: Floats,
) -> None:
    for start in range(0, len(cards), LANES):
        block = cards[start : start + LANES]
        plan_cards(outlook.future, block, outlook.joker, outlook.limit, turns)
        ending_chances(turns, flows, chances)
        for lane, card in enumerate(block):
            size = add_final_scores(
                outlook, (card[0], card[1], card[2]), 0, chances[:, lane], scores
            )
            _cut_into_bands(scores[:size], out[start + lane])
            scores[:size] = 0


def _outlook(rules: Rules, spreads: Floats | None) -> Outlook:
    """With `spreads` of None, the table is all zero, ready to be filled in."""
    row_of, rows = np.zeros(future_shape(rules), np.int64), 1
    for layer in layers(rules):
        row_of[layer.filled] = rows + layer.card_of
        rows += len(layer.cards)
    table = np.zeros(rows * N_BANDS, np.float32) if spreads is None else spreads
    table = table.reshape(rows, N_BANDS)
    return Outlook(exact_future(rules), table, row_of, joker_code(rules), bonus_limit(rules))


def _build_spreads(rules: Rules) -> Floats:
    outlook, row = _outlook(rules, None), 1
    chances, scores = np.zeros((N_ENDINGS, LANES), np.float32), np.zeros(N_SCORES, np.float32)
    for layer in layers(rules):
        out = outlook.spreads[row : row + len(layer.cards)]
        _spread_cards(outlook, layer.cards, new_turns(), new_flows(), chances, scores, out)
        row += len(layer.cards)
    return outlook.spreads


@functools.lru_cache(maxsize=2)
def load_outlook(rules: Rules) -> Outlook:
    return _outlook(rules, cached_table("tactician", rules, _build_spreads))
