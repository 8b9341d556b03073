import numpy as np
import pytest

from any_game import HOUSE
from helpers import card_without
from yahtzee_agents import evaluate
from yahtzee_agents.evaluation.grading import habits_of
from yahtzee_agents.reviews.ranking import states_of
from yahtzee_env import Position, parse_move
from yahtzee_env.game.rulebook import rulebook_of

BONUS_WON = {"fours": 20, "fives": 25, "sixes": 30}
NO_STRAIGHTS = {"small_straight": 30, "large_straight": 40}


def habit(dice, made, best, card=None, rules="classic"):
    position = Position(list(map(int, dice)), card=card, rules=rules)
    actions = (np.array([parse_move(move, position)]) for move in (made, best))
    (name,), _ = habits_of(rulebook_of(position.rules), states_of([position]), *actions)
    return name


@pytest.mark.parametrize(
    ("dice", "made", "best", "card", "name"),
    [
        ("23445", "keep 4 4", "keep 2 3 4 5", {}, "Breaking a straight"),
        ("12345", "keep 2 3 4 5", "large straight", {}, "Breaking a straight"),
        ("23466", "keep 2 3 4", "keep 6 6", {}, "Chasing a straight"),
        ("23466", "keep 2 3 4", "keep 6 6", NO_STRAIGHTS, "Collecting a low number instead"),
        ("12356", "keep 1 2 3", "keep 3 5 6", {}, "Keeping the wrong dice for a straight"),
        ("11226", "chance", "ones", {}, "Spending chance too early"),
        ("11226", "chance", "keep 2 2", {}, "Spending chance too early"),
        ("44566", "three of a kind", "chance", {}, "Crossing out three of a kind too soon"),
        ("44456", "three of a kind", "chance", {}, "Saving chance for too long"),
        ("11226", "sixes", "ones", {}, "Giving up the upper bonus"),
        ("11226", "twos", "yahtzee", {}, "Giving up the upper bonus"),
        ("11223", "threes", "ones", BONUS_WON, "Filling the wrong upper box"),
        ("11223", "threes", "ones", card_without("ones", "threes"), "Filling the wrong upper box"),
        (
            "12666",
            "three of a kind",
            "sixes",
            {},
            "Scoring three of a kind with dice that the upper",
        ),
        ("11126", "three of a kind", "twos", {}, "Using up three of a kind instead of giving up"),
        ("11226", "full house", "yahtzee", {}, "Crossing out full house instead of yahtzee"),
        (
            "22255",
            "three of a kind",
            "full house",
            {},
            "Scoring three of a kind instead of full house",
        ),
        ("22255", "keep 2 2 2", "full house", {}, "Rolling on instead of taking full house"),
        ("22255", "twos", "keep 2 2 2", {}, "Settling for an upper box, with a roll left"),
        ("22255", "yahtzee", "keep 2 2 2", {}, "Stopping to cross out a box"),
        ("22222", "keep 2 2", "fours", {"yahtzee": 50}, "Breaking up a Yahtzee"),
        ("22556", "keep 2 2 5 5", "keep 5 5", {}, "Holding two sets of dice"),
        ("22556", "keep 5 5", "keep 2 2 5 5", {}, "Breaking up two sets of dice"),
        ("22556", "keep 5 5", "keep 2 2", {"fives": 15}, "Collecting a number whose upper box"),
        ("22556", "keep 5 5", "keep 2 2", {}, "Collecting a high number"),
        ("22556", "keep 5", "keep 5 5", {}, "Breaking up a set of dice"),
        ("22556", "keep 5 5 6", "keep 5 5", {}, "Holding on to a spare die"),
        ("22556", "keep 5 5", "keep 5 5 6", {}, "Rolling away a useful spare die"),
        ("22556", "keep 2 5 5", "keep 5 5 6", {}, "Keeping the wrong spare die"),
        ("22556", "keep 6", "roll all", {}, "Keeping dice when it is better to roll them all"),
        ("22556", "roll all", "keep 6", {}, "Rolling away every die"),
    ],
)
def test_a_mistake_is_named_as_a_player_would(dice, made, best, card, name):
    assert habit(dice, made, best, card).startswith(name)


def test_habits_follow_the_kinds_of_the_boxes_and_not_their_names():
    assert habit("11226", "choice", "ones", rules="yacht") == "Spending choice too early"
    assert habit("23445", "keep 4 4", "keep 2 3 4 5", rules="yatzy") == "Breaking a straight"
    swapped = {"dice": 3, "boxes": {"straight": {}, "chance": {"run": 3}, "{x}": {"alike": [2]}}}
    assert habit("122", "straight", "keep 1 2", rules=swapped) == "Spending straight too early"
    assert habit("122", "keep 2 2", "keep 1 2", rules=swapped) == "Breaking a straight"
    assert habit("122", "keep 2 2", "{x}", rules=swapped) == "Rolling on instead of taking {x}"


@pytest.mark.parametrize(("rules", "name"), [("official", "Saving"), ("classic", "Crossing out")])
def test_a_joker_that_pays_is_not_a_zero(rules, name):
    card = {"fours": 12, "yahtzee": 0}
    assert habit("44444", "large straight", "chance", card, rules).startswith(name)


@pytest.mark.parametrize("rules", ["tiny", "mini", HOUSE], ids=["tiny", "mini", "house"])
def test_in_any_game_the_habits_add_up_to_the_regret(rules):
    (agent,) = evaluate("random", 300, rules=rules)["agents"]
    assert len(agent["regret_by_habit"]) > 8
    assert sum(agent["regret_by_habit"].values()) == pytest.approx(agent["regret"], abs=0.01)
