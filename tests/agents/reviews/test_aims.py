import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from any_game import HOUSE, Search, offers
from helpers import card_without
from yahtzee_agents import advise, review
from yahtzee_agents.reviews.choices import Choice, aims, scoring_moves_after
from yahtzee_agents.reviews.ranking import rank_moves
from yahtzee_env import Position, decode_action, parse_move

ONE_OF_TWO = 1 - (5 / 6) ** 2  # a given face, with one die and two rolls


def aimed(*position, **more):
    return {one["aim"]: one["chance"] for one in advise(*position, **more)["aims"]}


@pytest.mark.parametrize(
    ("dice", "rolls_left", "card", "expected"),
    [
        ("12346", 2, {}, {"large straight": ONE_OF_TWO}),
        ("23455", 1, {}, {"large straight": 1 / 3}),  # though the small one is likelier
        ("33336", 2, {"yahtzee": 50}, {"a Yahtzee bonus": ONE_OF_TWO}),
        ("16666", 2, card_without("sixes"), {"30 in sixes": ONE_OF_TWO}),
        ("12666", 1, card_without("sixes"), {"24 or more in sixes": ONE_OF_TWO}),
        ("16666", 1, card_without("chance"), {"28 or more in chance": 1 / 2}),
        ("12345", 2, {}, {}),
    ],
)
def test_a_keep_aims_for_the_boxes_that_raise_its_value(dice, rolls_left, card, expected):
    assert aimed(dice, rolls_left, card) == pytest.approx(expected)


def test_a_box_comes_before_a_keep_that_can_do_no_better():
    best, second, *_ = advise("12346", 2, card_without("small_straight"))["options"]
    assert (best["move"], second["regret"]) == ("score 30 in small straight", 0)


def test_a_keep_with_nothing_to_gain_aims_for_nothing():
    rules = {"dice": 2, "faces": 2, "rolls": 2, "boxes": {"nothing": {"pays": 0}}}
    assert aims(Position([1, 2], rules=rules), 0) == []


def followed(position, action, chance, out):
    """Make the first move of the ranking after every throw."""
    rules, move = position.rules, decode_action(action, position.dice, position.rules)
    if isinstance(move, str):
        out[move, offers(position.dice, position.card, rules)[move]] += chance
        return out
    for dice, share in Search(rules).throws(rules.dice - len(move)):
        after = replace(position, dice=move + dice, rolls_left=position.rolls_left - 1)
        followed(after, rank_moves(after)[0]["action"], chance * share, out)
    return out


@pytest.mark.parametrize(
    "position",
    [
        Position([1, 1, 2], rules="base=tiny, rolls=3"),
        Position([2, 2, 3], card={"ones": 2}, rules="base=tiny, rolls=3, in_order=true"),
        Position([3, 3, 3, 5], 3, {"roll of honour": 40, "threes": 9}, rules=HOUSE),
    ],
)
def test_the_chances_are_those_of_following_the_advice(position):
    keep, names, found = rank_moves(position)[0]["action"], list(position.rules.boxes), Counter()
    for move in scoring_moves_after(position, keep):
        found[names[move.box], move.points] += move.probability
    assert len(found) > 1
    assert found == pytest.approx(followed(position, keep, 1, Counter()))


def test_keeps_are_compared_on_the_same_aims_and_the_reason_comes_first():
    upper = {"twos": 8, "threes": 9, "fours": 12, "fives": 15, "sixes": 18}  # a 1 wins the bonus
    position = Position([1, 3, 4, 5, 5], 1, card_without("ones", "small_straight", **upper))
    choice = Choice(position)
    made = choice.option(parse_move("keep 3 4 5", position))
    said = "gets the upper bonus this turn ({}%) or small straight ({}%)"
    # Two dice make the straight in 13 of 36 throws after 1 3 4, and in 20 after 3 4 5.
    assert choice.purpose(choice.best, made) == said.format(64, 36)
    assert choice.purpose(made, made) == said.format(19, 56)
    assert choice.mistake_words(made).endswith("bonus this turn more often: 64%, against 19%.")


def test_the_reason_for_the_best_keep_always_favours_it():
    draw, kinds = np.random.default_rng(0), Counter()
    for _ in range(60):
        filled = draw.permutation(["ones", "fours", "yahtzee", "full_house", "large_straight"])
        card = dict.fromkeys(filled[: draw.integers(5)].tolist(), 0)
        choice = Choice(Position(draw.integers(1, 7, 5).tolist(), int(draw.integers(1, 3)), card))
        worse = choice.options[draw.integers(1, 4)]
        if worse["regret"] > 0.1 and all("score" not in o["move"] for o in (choice.best, worse)):
            reason = choice.reason(worse).replace("under 1", "0.5").replace("over 99", "99.5")
            kind, ours, theirs = re.search(
                r"(often|misses): ([\d.]+).*against ([\d.]+)", reason
            ).groups()
            assert float(ours) > float(theirs), reason
            kinds[kind] += 1
    assert min(kinds["often"], kinds["misses"]) > 0


@pytest.mark.parametrize(("target", "is_decided"), [(1, True), (30, False), (900, True)])
def test_no_move_matters_once_a_target_is_decided(target, is_decided):
    position = Position([1, 1, 2], card={"ones": 2}, rules="tiny")
    assert Choice(position, target).is_decided == is_decided
    assert not Choice(position).is_decided


def test_a_review_calls_no_move_the_best_once_the_target_is_out_of_reach():
    page = review("greedy", rules="tiny", target=900).page
    assert "is out of reach, so no move matters" in page
    assert "Best move" not in page
    assert 'class="tag best"' not in page


def test_with_equal_chances_the_reason_is_what_a_hit_pays():
    position = Position([3, 3, 5, 6, 6], 2, card_without("four_of_a_kind"))
    choice = Choice(position)
    reason = choice.reason(choice.option(parse_move("keep 3 3", position)))
    assert reason.startswith("scores more in four of a kind when it hits: 2")
