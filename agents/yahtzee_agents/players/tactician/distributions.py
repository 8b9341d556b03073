"""The distribution of each card's points to come, under optimal play for points.

A distribution is stored as the means of N_BANDS quantile bands, which are narrowest in the tails.
"""

import functools
import sys
from typing import NamedTuple

import numpy as np

from yahtzee_agents.players.tactician.scoring_chances import Flows, new_flows, scoring_move_chances
from yahtzee_env import Rules
from yahtzee_env.game.engine import as_card
from yahtzee_env.game.rulebook import Rulebook, rulebook_of
from yahtzee_env.planning.lattice import Lattice, Turns, new_turns, packed_lattice
from yahtzee_env.planning.value_tables import Card, find_afterstate, value_table_shape
from yahtzee_env.solver.cache import OnShare, cached_table, check_memory
from yahtzee_env.solver.points import (
    check_solvable,
    exact_value_table,
    layers,
    plan_cards,
    totals_at_stake,
    working_memory,
)
from yahtzee_env.support.arrays import Array, Floats, Ints
from yahtzee_env.support.jit import Packed, jit, part
from yahtzee_env.support.vectors import LANES

N_BANDS = 24
BAND_CHANCES = np.diff((1 - np.cos(np.linspace(0, np.pi, N_BANDS + 1))) / 2)


class Distributions(NamedTuple):
    """The mean and the distribution of the points to come, for every card of one game."""

    value_table: Floats
    bands: Floats  # [row, band]; row 0 is the full card's
    row_of: Array  # indexed like `value_table`


def count_scores(book: Rulebook) -> int:
    """The length of an array with a place for each score, and one to spare for rounding up."""
    return book.top_score + 2


@part
def distribution_after(
    lattice: Lattice, tables: Distributions, card: Card, move: int, box: int
) -> tuple[int, Floats]:
    """The points that a scoring move earns, and the bands of its afterstate."""
    earned, place = find_afterstate(lattice, card, lattice.move_roll[move], box)
    return earned, tables.bands[tables.row_of[place]]


@part
def add_final_scores(
    lattice: Lattice, tables: Distributions, card: Card, total: int, chances: Floats, out: Floats
) -> int:
    """Add the chance of each final score to `out`, and return how far `out` was written.

    `chances` holds the chance of each scoring move of the coming turn, so a last turn is exact.
    """
    size = 0
    for box in range(lattice.book.n_boxes):
        for move in range(lattice.first_move[box], lattice.first_move[box + 1]):
            if chances[move] > 0:
                earned, bands = distribution_after(lattice, tables, card, move, box)
                for band in range(N_BANDS):
                    score = min(total + earned + bands[band], len(out) - 2)
                    chance, below = chances[move] * BAND_CHANCES[band], int(score)
                    out[np.uint64(below)] += chance * (below + 1 - score)
                    out[np.uint64(below + 1)] += chance * (score - below)
                    size = max(size, below + 2)
    return size


@part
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
def _fill_distributions(
    lattices: Packed[Lattice],
    tables: Distributions,
    cards: Ints,
    turns: Turns,
    flows: Flows,
    chances: Floats,
    scores: Floats,
    out: Floats,
) -> None:
    lattice = lattices[0]
    for start in range(0, len(cards), LANES):
        block = cards[start : start + LANES]
        plan_cards(lattice, tables.value_table, block, turns)
        scoring_move_chances(lattice, turns, flows, chances)
        for lane, card in enumerate(block):
            size = add_final_scores(lattice, tables, as_card(card), 0, chances[:, lane], scores)
            _cut_into_bands(scores[:size], out[start + lane])
            scores[:size].fill(0)


def _check_size(book: Rulebook) -> None:
    sets, levels, totals = value_table_shape(book)
    cards = sets * levels * (1 + totals_at_stake(book).sum(axis=1).mean())  # at most
    size = 4 * (2 * sets * levels * totals + cards * N_BANDS) + working_memory(book)
    check_memory("for tactician", book.rules, int(size))


def _distributions(book: Rulebook, bands: Floats | None) -> Distributions:
    """Wrap the stored `bands`, or if they are None, zeros that are ready to be filled in."""
    row_of = np.zeros(value_table_shape(book), np.int32)
    for layer in layers(book):
        row_of[layer.filled] = layer.first_row + layer.card_of
    rows = layer.end_row
    table = np.zeros(rows * N_BANDS, np.float32) if bands is None else bands
    return Distributions(exact_value_table(book.rules), table.reshape(rows, N_BANDS), row_of)


def _build_bands(rules: Rules, on_share: OnShare) -> Floats:
    print("It gives the chances to win, and is built only once. Please wait.", file=sys.stderr)
    book = rulebook_of(rules)
    tables, turns, flows = _distributions(book, None), new_turns(book), new_flows(book)
    chances, scores = np.zeros_like(turns.scoring_moves), np.zeros(count_scores(book), np.float32)
    for layer in layers(book):
        out = tables.bands[layer.first_row : layer.end_row]
        _fill_distributions(
            packed_lattice(book), tables, layer.cards, turns, flows, chances, scores, out
        )
        on_share(layer.share_done)
    return tables.bands


@functools.lru_cache(maxsize=2)
def load_distributions(rules: Rules) -> Distributions:
    check_solvable(rules)
    _check_size(rulebook_of(rules))
    exact_value_table(rules)  # first, so that each table's progress is its own
    return _distributions(rulebook_of(rules), cached_table("tactician", rules, _build_bands))
