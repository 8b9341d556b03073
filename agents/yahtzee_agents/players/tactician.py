"""`tactician`, which plans each turn for the chance to win, and `minimax`, which builds on it.

`tactician` assumes that after this turn everyone plays for points. The players' score distributions
then give each scoring move a chance to win, and the turn is planned on those chances.
"""

import functools
import sys
from typing import NamedTuple

import numpy as np

from yahtzee_agents.players.protocol import best_legal
from yahtzee_env import Rules
from yahtzee_env.game import engine
from yahtzee_env.game.engine import as_card
from yahtzee_env.game.rulebook import EMPTY_HAND, Book, Rulebook, rulebook_of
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
from yahtzee_env.planning.plies import is_in_turn, turns_left
from yahtzee_env.planning.scoring_moves import plan_moves
from yahtzee_env.planning.value_tables import (
    Card,
    find_afterstate,
    move_values,
    value_scoring_moves,
    value_table_shape,
)
from yahtzee_env.solver.cache import OnShare, cached_table, check_memory
from yahtzee_env.solver.points import (
    check_solvable,
    exact_value_table,
    layers,
    plan_cards,
    totals_at_stake,
    working_memory,
)
from yahtzee_env.solver.table_solver import SLOW_ENTRIES, Positions, move_shares, within_reach
from yahtzee_env.support.arrays import Array, Bools, Floats, Ints
from yahtzee_env.support.jit import Packed, jit, part
from yahtzee_env.support.vectors import LANES

# A distribution is stored as the means of its quantile bands, which are narrowest in the tails.
_N_BANDS = 24
BAND_CHANCES = np.diff((1 - np.cos(np.linspace(0, np.pi, _N_BANDS + 1))) / 2)
# Among moves that win equally often, as in a game already decided, take the points.
_WIN_PER_POINT = 1e-6
# The fields of a player's state that the chance to win depends on between turns.
SEAT_FIELDS = [engine.FILLED, engine.UPPER, engine.BONUSES_LEFT, engine.SCORE]
_LAST_TURNS = 3  # `minimax` solves these even where that is slow, which is rare
_ROUNDING = 5e-7  # a few steps of float32


class Flows(NamedTuple):
    """Working memory: probabilities, for each lane."""

    held: Floats  # [hand]: that it is on the table
    within: Floats  # [keep]: that it, or a part of it, is kept
    scored: Floats  # [roll]: that it ends the turn


def new_flows(book: Rulebook) -> Flows:
    keeps, rolls = len(book.hands.keeps), len(book.hands.rolls)
    return Flows(new_lanes(keeps + rolls), new_lanes(keeps), new_lanes(rolls))


@part
def _pass_chance(
    chance: Floats, value: Floats, option_value: Floats, option_chance: Floats
) -> None:
    """In each lane where the option attains the best `value`, move the probability to it."""
    for lane in range(LANES):
        moved = chance[lane] if value[lane] == option_value[lane] else np.float32(0)
        option_chance[lane] += moved
        chance[lane] -= moved


@part
def _roll_dice(book: Book, held: Floats) -> None:
    share = np.float32(1 / book.faces)
    for keep in range(book.n_keeps):
        for face in range(book.faces):
            chance, more = held[keep], held[book.with_die[keep, face]]
            for lane in range(LANES):
                more[lane] += chance[lane] * share
        for lane in range(LANES):
            held[keep, lane] = 0


@part
def _pass_to_parts(
    lattice: Lattice, hand: int, chance: Floats, value: Floats, best_keeps: Floats, within: Floats
) -> None:
    for i in range(lattice.n_parts[hand]):
        smaller = lattice.parts[hand, i]
        _pass_chance(chance, value, best_keeps[smaller], within[smaller])


@part
def scoring_move_chances(lattice: Lattice, turns: Turns, flows: Flows, out: Floats) -> None:
    """Fill `out[scoring move, lane]` for turns that `plan_turns` planned. `flows` is left zero."""
    book, (move_values, hands, best_keeps), (held, within, scored) = lattice.book, turns, flows
    n_keeps = book.n_keeps
    for lane in range(LANES):
        held[EMPTY_HAND, lane] = 1
    for left in range(book.rerolls, -1, -1):
        _roll_dice(book, held)
        for hand in range(n_keeps, len(held)):
            _pass_chance(held[hand], hands[left, hand], hands[0, hand], scored[hand - n_keeps])
        if left == 0:
            break
        best = best_keeps[left - 1]
        for hand in range(n_keeps, len(held)):
            _pass_to_parts(lattice, hand, held[hand], hands[left, hand], best, within)
        for keep in range(n_keeps - 1, -1, -1):
            _pass_chance(within[keep], best[keep], hands[left - 1, keep], held[keep])
            _pass_to_parts(lattice, keep, within[keep], best[keep], best, within)
    out.fill(0)
    for roll in range(book.n_rolls):
        for box in range(book.n_boxes):
            move = lattice.scoring_move[roll, box]
            _pass_chance(scored[roll], hands[0, n_keeps + roll], move_values[move], out[move])


class Distributions(NamedTuple):
    """The mean and the distribution of the points to come, for every card of one game."""

    value_table: Floats
    bands: Floats  # [row, band]; row 0 is the full card's
    row_of: Array  # indexed like `value_table`


def _count_scores(book: Rulebook) -> int:
    """The length of an array with a place for each score, and one to spare for rounding up."""
    return book.top_score + 2


@part
def _distribution_after(
    lattice: Lattice, tables: Distributions, card: Card, move: int, box: int
) -> tuple[int, Floats]:
    """The points that a scoring move earns, and the bands of its afterstate."""
    earned, place = find_afterstate(lattice, card, lattice.move_roll[move], box)
    return earned, tables.bands[tables.row_of[place]]


@part
def _add_final_scores(
    lattice: Lattice, tables: Distributions, card: Card, total: int, chances: Floats, out: Floats
) -> int:
    """Add the chance of each final score to `out`, and return how far `out` was written.

    `chances` holds the chance of each scoring move of the coming turn, so a last turn is exact.
    """
    size = 0
    for box in range(lattice.book.n_boxes):
        for move in range(lattice.first_move[box], lattice.first_move[box + 1]):
            if chances[move] > 0:
                earned, bands = _distribution_after(lattice, tables, card, move, box)
                for band in range(_N_BANDS):
                    score = min(total + earned + bands[band], len(out) - 2)
                    chance, below = chances[move] * BAND_CHANCES[band], int(score)
                    out[np.uint64(below)] += chance * (below + 1 - score)
                    out[np.uint64(below + 1)] += chance * (score - below)
                    size = max(size, below + 2)
    return size


@part
def _cut_into_bands(chances: Floats, out: Floats) -> None:
    points, left = 0, float(chances[0])
    for band in range(_N_BANDS):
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
            size = _add_final_scores(lattice, tables, as_card(card), 0, chances[:, lane], scores)
            _cut_into_bands(scores[:size], out[start + lane])
            scores[:size].fill(0)


def _check_size(book: Rulebook) -> None:
    sets, levels, totals = value_table_shape(book)
    cards = sets * levels * (1 + totals_at_stake(book).sum(axis=1).mean())  # at most
    size = 4 * (2 * sets * levels * totals + cards * _N_BANDS) + working_memory(book)
    check_memory("for tactician", book.rules, int(size))


def _distributions(book: Rulebook, bands: Floats | None) -> Distributions:
    """Wrap the stored `bands`, or if they are None, zeros that are ready to be filled in."""
    row_of = np.zeros(value_table_shape(book), np.int32)
    for layer in layers(book):
        row_of[layer.filled] = layer.first_row + layer.card_of
    rows = layer.end_row
    table = np.zeros(rows * _N_BANDS, np.float32) if bands is None else bands
    return Distributions(exact_value_table(book.rules), table.reshape(rows, _N_BANDS), row_of)


def _build_bands(rules: Rules, on_share: OnShare) -> Floats:
    print("It gives the chances to win, and is built only once. Please wait.", file=sys.stderr)
    book = rulebook_of(rules)
    tables, turns, flows = _distributions(book, None), new_turns(book), new_flows(book)
    chances, scores = np.zeros_like(turns.scoring_moves), np.zeros(_count_scores(book), np.float32)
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
    return _add_final_scores(lattice, tables, engine.as_card(rival), total, chances, scores)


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
                earned, bands = _distribution_after(lattice, tables, card, move, box)
                chance = 0.0
                for band in range(_N_BANDS):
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
    turns, n_scores = new_turns(book), _count_scores(book)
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


def plays_exactly(rules: Rules, positions: Positions) -> Bools:
    """Whether `minimax` solves each position. If it does, it solves all that can follow."""
    book, (seats, mdp_states) = rulebook_of(rules), positions
    is_late = turns_left(book, seats[:, 0]) <= _LAST_TURNS
    is_small = within_reach(rules, positions)
    is_small |= is_late & within_reach(rules, positions, SLOW_ENTRIES)
    has_dice: Bools = mdp_states[:, engine.MDP_ROLL] != engine.NO_DICE
    return is_small & has_dice & is_in_turn(book, seats)


class Minimax(Tactician):
    """It plays as `tactician` before the end is within reach, and at tables of any other size."""

    def act(self, observations: Floats, masks: Bools) -> Array:
        layout = self._layout
        batch, masks = as_batch(observations, layout), np.atleast_2d(masks)
        if layout.count_seats(batch.shape[1]) != 2:
            return super().act(batch, masks)
        seats = seats_of(seat_blocks(batch, layout), layout)
        positions = Positions(seats, mdp_states_of(batch, layout))
        exact, actions = plays_exactly(self.rules, positions), np.zeros(len(batch), np.int64)
        if exact.any():
            actions[exact] = self._best_moves(positions.take(exact), masks[exact])
        if not exact.all():
            actions[~exact] = super().act(batch[~exact], masks[~exact])
        return actions

    def _best_moves(self, positions: Positions, masks: Bools) -> Array:
        """Among moves that win equally often, as in a game already decided, take the points."""
        shares = np.where(masks, move_shares(self.rules, positions), -np.inf)
        is_best = np.logical_and(masks, shares >= shares.max(axis=1, keepdims=True) - _ROUNDING)
        points = move_values(self._layout.rulebook, self._tables.value_table, positions.mdp_states)
        return best_legal(points, is_best)
