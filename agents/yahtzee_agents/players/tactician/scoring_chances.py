"""The probability of each scoring move in a planned turn, propagated along the best moves."""

from typing import NamedTuple

import numpy as np

from yahtzee_env.game.rulebook import EMPTY_HAND, Book, Rulebook
from yahtzee_env.planning.lattice import Lattice, Turns, new_lanes
from yahtzee_env.support.arrays import Floats
from yahtzee_env.support.jit import part
from yahtzee_env.support.vectors import LANES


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
