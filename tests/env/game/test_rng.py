from collections import Counter
from itertools import product

import numpy as np
import pytest

from yahtzee_env import Rules
from yahtzee_env.env.games import Games
from yahtzee_env.game import engine
from yahtzee_env.game.rng import Purpose
from yahtzee_env.game.rulebook import hands_of

HANDS = hands_of(5, 6)
DICE, roll_number = HANDS.shown, HANDS.roll_number
WAYS = np.bincount([roll_number(dice) for dice in product(range(1, 7), repeat=5)])


def dealt(count, seed=0, purpose=Purpose.ENV, **table):
    games = Games(count, Rules(), **table)
    games.seed(seed, purpose)
    games.restart()
    return games


def assert_fits(counts, chances):
    expected = counts.sum() * chances
    freedom = counts.size - 1
    assert abs(((counts - expected) ** 2 / expected).sum() - freedom) < 4 * (2 * freedom) ** 0.5


def test_each_roll_is_fair_and_independent_of_the_one_before():
    games, sums = dealt(200_000), []
    for action in (0, 0, 31, 0):  # keeping no dice rolls all five
        rolls = games.states[:, 0, engine.ROLL].copy()
        assert_fits(np.bincount(rolls, minlength=252), WAYS / 6**5)
        sums.append(DICE[rolls].sum(axis=1))
        games.move(np.full(games.count, action))
    sums.append(np.roll(sums[0], 1))  # the next slot's
    assert np.abs(np.corrcoef(sums) - np.eye(5)).max() < 4 / games.count**0.5


def test_a_single_die_is_fair():
    games = dealt(60_000)
    games.states[:, 0, engine.ROLL] = roll_number([1] * 5)
    games.move(np.full(games.count, 0b1111))
    assert_fits(np.bincount(DICE[games.states[:, 0, engine.ROLL], 4])[1:], np.full(6, 1 / 6))


def test_no_two_seeds_purposes_slots_or_episodes_share_a_game():
    keys = Counter()
    for seed, purpose in product(range(3), Purpose):
        games = dealt(200, seed, purpose)
        for _ in range(5):
            keys.update(games.states[:, 0, engine.KEY].tolist())
            games.restart()
    assert max(keys.values()) == 1


@pytest.mark.parametrize("players", [2, 5, 8])
def test_the_opening_roll_favours_no_seat(players):
    holders = dealt(40_000, players=players, first_seat=engine.BY_OPENING_ROLL).holds_dice()
    assert (holders.sum(axis=1) == 1).all()
    assert_fits(holders.sum(axis=0), np.full(players, 1 / players))
