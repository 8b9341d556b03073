import json

import pytest

from helpers import ROOT, refusal, yahtzee
from yahtzee_agents import advise
from yahtzee_agents.reviews import ranking as reaching

LAST = "ones=2, twos=4, straight=10, yahtzee=0"  # 16 points, and 6 short of the upper bonus


def moves(advice):
    return [option["move"] for option in advice["options"]]


def said(*arguments):
    return yahtzee("advise", *arguments, "--rules", "tiny").out


def test_the_best_move_for_a_target_may_give_up_points():
    # The top score needs three 1s in ones, and any three alike will do for the yahtzee.
    advice, usual = advise("111", rules="tiny", target=53), advise("111", rules="tiny")
    chances = [option["chance"] for option in advice["options"]]
    assert chances == pytest.approx(sorted(chances, reverse=True))  # equal ones differ by rounding
    assert (moves(advice)[0], moves(usual)[0]) == ("score 3 in ones", "score 15 in yahtzee")
    assert "Best for points: score 15 in yahtzee" in said("111", "--target", 53)
    for_points = dict(zip(moves(usual), usual["options"], strict=True))
    for option in advice["options"]:
        assert option == for_points[option["move"]] | {"chance": option["chance"]}


def test_the_chances_of_a_last_turn_are_those_of_the_dice():
    advice = advise("133", card=LAST, rules="tiny", target=35)
    chances = {option["move"]: option["chance"] for option in advice["options"]}
    hopes = {"keep 3 3": 1 / 3, "keep 3": 1 / 9, "roll all three dice": 1 / 27}
    assert chances == pytest.approx(dict.fromkeys(chances, 0) | hopes)
    assert (advice["goal"], advice["target"], advice["verdict"]) == ("target", 35, None)
    assert advice["aims"] == [{"aim": "9 in threes", "chance": pytest.approx(1 / 3)}]
    assert "Chance to reach 35: 33.33%" in said("133", "--card", LAST, "--target", 35)


def test_moves_with_the_same_chance_are_ranked_by_points():
    advice = advise("133", card=LAST, rules="tiny", target=32)
    assert moves(advice)[:3] == ["keep 3 3", "score 6 in threes", "keep 3"]
    assert advice["verdict"] == "certain"
    assert "32 is certain" in said("133", "--card", LAST, "--target", 32)


@pytest.mark.parametrize(
    ("target", "verdict", "chance"),
    [(3, "reached", 1), (8, "certain", 1), (2000, "out_of_reach", 0)],
)
def test_a_settled_target_needs_no_table_and_ranks_by_points(monkeypatch, target, verdict, chance):
    monkeypatch.setattr(reaching, "target_values", None)
    advice, usual = advise("44456", card="ones=3", target=target), advise("44456", card="ones=3")
    assert (advice["verdict"], {one["chance"] for one in advice["options"]}) == (verdict, {chance})
    assert (moves(advice), advice["aims"]) == (moves(usual), usual["aims"])


def test_a_target_that_these_dice_put_out_of_reach_is_reported_as_out_of_reach():
    assert "35 is out of reach" in said("133", "--card", LAST, "--target", 35, "--rolls-left", 0)


def test_a_chance_near_0_or_1_is_not_rounded_to_it():
    for target, words in ((20, "over 99.99%"), (144, "1 in ")):
        out = yahtzee("advise", "1112", "--rules", "mini", "--target", target).out
        assert f"Chance to reach {target}: {words}" in out


def test_a_target_overrides_a_saved_games_rivals_and_is_refused_with_typed_ones():
    game = ROOT / "tests/released/game.json"
    advice = json.loads(yahtzee("advise", "--game", game, "--target", 5, "--json").out)
    assert (advice["goal"], advice["exact"], len(advice["rivals"])) == ("target", True, 1)
    assert "not both" in refusal("advise", "44456", "--target", 5, "--against", "")
    assert "target must be" in refusal("advise", "44456", "--target", -1)
