"""Solve the game: work backwards from the full card, one turn at a time."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from yahtzee_env.game.dice import EMPTY_HAND
from yahtzee_env.game.rules import (
    ALL_BOXES,
    MOST_BONUSES,
    N_BOXES,
    N_DICE,
    N_UPPER,
    REROLLS,
    UPPER_BOXES,
    UPPER_TARGET,
    YAHTZEE,
    Rules,
    bonus_limit,
    joker_code,
)
from yahtzee_env.planning.lattice import BARRED, LANES, Turns, new_turns, plan_turns
from yahtzee_env.planning.planner import future_shape, value_endings
from yahtzee_env.support.arrays import Floats, Ints
from yahtzee_env.support.jit import jit
from yahtzee_env.support.machine import usable_cores

MAX_THREADS = 8


class Layer(NamedTuple):
    """The states between turns that have the same number of open boxes."""

    filled: Ints  # the layer's sets of filled boxes
    cards: Ints  # [card]: filled, upper and bonuses left, for each state that needs solving
    card_of: Ints  # [set, bonus level, upper]: the card that has the same future


def _upper_stand_ins() -> Ints:
    """[filled upper boxes, total]: a total with the same future.

    Once the bonus is won or out of reach, the total no longer matters, so the target stands in.
    It also stands in for totals that no game reaches.
    """
    stand_ins = np.full((UPPER_BOXES + 1, UPPER_TARGET + 1), UPPER_TARGET)
    for filled in range(UPPER_BOXES + 1):
        reached, most_to_come = {0}, 0
        for face in range(1, N_UPPER + 1):
            if filled >> (face - 1) & 1:
                reached = {total + face * n for total in reached for n in range(N_DICE + 1)}
            else:
                most_to_come += face * N_DICE
        at_stake = [t for t in reached if UPPER_TARGET - most_to_come <= t < UPPER_TARGET]
        stand_ins[filled, at_stake] = at_stake
    return stand_ins


@jit
def _list_cards(
    sets: Ints, turns_left: int, limit: int, stand_ins: Ints, cards: Ints, card_of: Ints
) -> int:
    count = 0
    for i, filled in enumerate(sets):
        # Bonuses need the Yahtzee box filled, and more of them than turns are of no use.
        top_level = turns_left if (filled >> YAHTZEE) & 1 else 0
        for level in range(card_of.shape[1]):
            for upper in range(UPPER_TARGET, -1, -1):
                stand_in = stand_ins[filled & UPPER_BOXES, upper]
                if level > top_level or stand_in != upper:
                    card_of[i, level, upper] = card_of[i, min(level, top_level), stand_in]
                else:
                    bonuses_left = level * limit if limit == MOST_BONUSES else level
                    cards[count, 0], cards[count, 1], cards[count, 2] = filled, upper, bonuses_left
                    card_of[i, level, upper] = count
                    count += 1
    return count


def layers(rules: Rules) -> Iterator[Layer]:
    """The layers, from one open box to thirteen."""
    stand_ins = _upper_stand_ins()
    all_sets = np.arange(ALL_BOXES + 1)
    for turns_left in range(1, N_BOXES + 1):
        sets = all_sets[np.bitwise_count(all_sets) == N_BOXES - turns_left]
        card_of = np.empty((len(sets), *future_shape(rules)[1:]), np.int64)
        cards = np.empty((card_of.size, 3), np.int64)
        count = _list_cards(sets, turns_left, bonus_limit(rules), stand_ins, cards, card_of)
        yield Layer(sets, cards[:count], card_of)


@jit
def plan_cards(future: Floats, cards: Ints, joker: int, limit: int, turns: Turns) -> None:
    """Plan a whole turn for each of up to LANES cards."""
    turns.endings[:] = BARRED
    for lane, card in enumerate(cards):
        value_endings(future, (card[0], card[1], card[2]), joker, limit, turns.endings, lane)
    plan_turns(turns, REROLLS + 1)


@jit
def _solve_cards(
    future: Floats, cards: Ints, joker: int, limit: int, turns: Turns, out: Floats
) -> None:
    for start in range(0, len(cards), LANES):
        block = cards[start : start + LANES]
        plan_cards(future, block, joker, limit, turns)
        for lane in range(len(block)):
            out[start + lane] = turns.hands[REROLLS, EMPTY_HAND, lane]


def solve(rules: Rules, threads: int | None = None) -> Floats:
    """The exact future: the points still to come under best play, between turns."""
    threads = threads or min(usable_cores(), MAX_THREADS)
    future = np.zeros(future_shape(rules), np.float32)

    def solve_cards(cards: Ints) -> Floats:
        values = np.empty(len(cards), np.float32)
        _solve_cards(future, cards, joker_code(rules), bonus_limit(rules), new_turns(), values)
        return values

    with ThreadPoolExecutor(threads) as pool:
        for layer in layers(rules):
            values = pool.map(solve_cards, np.array_split(layer.cards, threads))
            future[layer.filled] = np.concatenate(list(values))[layer.card_of]
    return future
