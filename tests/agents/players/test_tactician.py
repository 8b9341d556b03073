from collections import Counter

import numpy as np
import pytest

import reference
from helpers import card_without
from yahtzee_agents import duel, load_agent
from yahtzee_agents.players.tactician import BAND_CHANCES, load_distributions
from yahtzee_env import Rules
from yahtzee_env.env.games import Games
from yahtzee_env.game import engine
from yahtzee_env.game.position import Position, place
from yahtzee_env.game.rulebook import kept_dice
from yahtzee_env.text.notation import describe_move

RULES = Rules()


def table(own, *rivals):
    """What the first player sees. A rival is a card, with its total moved to the number given."""
    games = Games(1, RULES, 1 + len(rivals))
    place(own, games.book, games.states[0, 0])
    for seat, (card, total) in enumerate(rivals, start=1):
        place(Position(card=card), games.book, games.states[0, seat])
        games.states[0, seat, [engine.ROLL, engine.SCORE]] = engine.NO_DICE, total
    return games.observe()


def best_chance(dice, rolls_left, value):
    """A plain search of a turn, for each keep."""

    def of_roll(dice, left, memo={}):  # noqa: B006 - each search has its own function
        if (dice, left) not in memo:
            keeps = {kept_dice(dice, action) for action in range(31 if left else 0)}
            memo[dice, left] = max([value(dice), *(of_keep(kept, left) for kept in keeps)])
        return memo[dice, left]

    def of_keep(kept, left):
        throws = reference.throws(5 - len(kept))
        return sum(p * of_roll(tuple(sorted(kept + more)), left - 1) for more, p in throws)

    return [of_keep(kept_dice(dice, action), rolls_left) for action in range(31)]


def test_going_last_it_plays_the_last_turn_exactly_and_counts_shared_wins():
    dice, full = (1, 3, 4, 4, 6), card_without()
    observations, _ = table(
        Position(dice, 2, card_without("chance")), (full, 25), (full, 25), (full, 9)
    )
    expected = best_chance(dice, 2, lambda roll: (sum(roll) > 25) + (sum(roll) == 25) / 3)
    chances = load_agent("tactician").win_chances(observations)[0]
    np.testing.assert_allclose(chances[:31], expected, atol=5e-5)


def test_going_first_it_knows_the_chances_of_the_rivals_last_turn():
    hit = 1 - (5 / 6) ** 3
    sixes = Counter()
    for outcome in np.ndindex(*[2] * 5):
        sixes[6 * sum(outcome)] += hit ** sum(outcome) * (1 - hit) ** (5 - sum(outcome))

    def value(roll):
        return sum(p * ((sum(roll) > 2 + s) + (sum(roll) == 2 + s) / 2) for s, p in sixes.items())

    dice = (2, 3, 4, 5, 5)
    observations, _ = table(Position(dice, 1, card_without("chance")), (card_without("sixes"), 2))
    chances = load_agent("tactician").win_chances(observations)[0]
    np.testing.assert_allclose(chances[:31], best_chance(dice, 1, value), atol=5e-5)


@pytest.mark.parametrize(("rival_total", "move"), [(29, "keep 6 6"), (25, "score in chance")])
def test_it_takes_risks_when_behind_and_none_when_ahead(rival_total, move):
    # For points, both 5s stay. To pass 29 they must go, and to pass 25 nothing need be rolled.
    dice = (4, 5, 5, 6, 6)
    view = table(Position(dice, 2, card_without("chance")), (card_without(), rival_total))
    assert (
        describe_move(load_agent("optimal").act(*view)[0], Position(dice), with_points=False)
        == "keep 5 5 6 6"
    )
    chosen = describe_move(load_agent("tactician").act(*view)[0], Position(dice), with_points=False)
    assert chosen == move


@pytest.mark.slow
def test_each_score_distribution_has_the_solvers_mean():
    tables = load_distributions(RULES)
    means = (tables.bands @ BAND_CHANCES)[tables.row_of]
    np.testing.assert_allclose(means, tables.value_table, atol=0.02)


@pytest.mark.slow
def test_it_beats_optimal_and_plays_at_larger_tables():
    tactician = duel(["tactician", "optimal"], 1500, seed=13)["agents"][0]
    assert tactician["adjusted_ci95"][0] > 0.51
    assert np.ptp(tactician["ci95"]) ** 2 > 20 * np.ptp(tactician["adjusted_ci95"]) ** 2
    among_experts = duel(["tactician", *["expert"] * 3], 400, seed=13)["agents"][0]
    assert among_experts["adjusted_ci95"][0] > 0.25


@pytest.mark.slow
@pytest.mark.parametrize("rules", ["classic", "official"])
def test_the_shipped_ppo_versus_beats_ppo(rules):
    assert duel(["ppo-versus", "ppo"], 4100, 14, rules)["agents"][0]["adjusted_ci95"][0] > 0.5


def test_ppo_versus_plays_at_any_table():
    result = duel(["ppo-versus", "random", "random"], 30)
    assert result["agents"][0]["win_rate"] == pytest.approx(1)
