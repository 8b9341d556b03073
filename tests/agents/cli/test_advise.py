import json

import pytest

from helpers import python, refusal, yahtzee


def options(*arguments):
    return json.loads(yahtzee("advise", *arguments, "--json").out)["options"]


def test_the_best_move_comes_first_in_words_with_its_value():
    best, second, *_ = options("11134", "--rolls-left", 0)
    assert (best["action"], best["move"]) == (31, "score 3 in ones")
    assert [best["value"], second["value"]] == pytest.approx([244.681, 235.432], abs=0.001)
    row = "score 10 in three of a kind 235.43 9.25"
    assert row in " ".join(yahtzee("advise", "11134", "--rolls-left", 0).out.split())


def test_each_distinct_keep_comes_once():
    moves = [option["move"] for option in options("44456")]
    assert len(moves) == len(set(moves)) == 4 * 2 * 2 - 1 + 13
    assert moves[0] == "keep 4 4 4"


def test_dice_cards_and_rules_are_taken_as_typed():
    clean = options("44456", "--card", "full_house=25,three_of_a_kind=9", "--rules", "official")
    card = ["--card", "Full House=25", "--card", "3 of a kind: 9", "--rules", "Official"]
    assert options(*"64454", *card) == options("4,4,4,5,6", *card) == clean


def test_bonuses_already_earned_count_against_the_limit():
    position = ["66666", "--card", "yahtzee=50, ones=5, twos=10, threes=15", "--yahtzee-bonuses"]
    assert options(*position, 2)[0]["value"] - options(*position, 3)[0]["value"] == pytest.approx(
        100
    )


def test_an_impossible_card_is_refused_naming_the_box():
    assert "fours cannot hold 5" in refusal("advise", "44456", "--card", "Fours=5")


@pytest.mark.slow
def test_advice_never_imports_torch():
    code = """
import atexit, sys
from yahtzee_agents.cli import main
atexit.register(lambda: print("torch" in sys.modules))
main(["advise", "44456"])"""
    assert python(code).stdout.split()[-1] == "False"


def test_the_best_few_moves_are_shown_with_the_aim_and_the_final_score():
    position = "advise", "12346", "--card", "chance=20"
    advice, few = json.loads(yahtzee(*position, "--json").out), yahtzee(*position).out

    def shown(out):
        return [one for one in advice["options"] if f"\n{one['move']}  " in out]

    assert shown(few) == advice["options"][:5]
    assert shown(yahtzee(*position, "--all").out) == advice["options"]
    assert f"--all shows {len(advice['options']) - 5} more moves" in few
    assert f"Expected final score: {20 + advice['options'][0]['value']:.1f}" in few
    assert "aims for large straight: 31%" in few


def test_advice_needs_dice_or_a_game():
    assert "the dice in your hand, or a saved game" in refusal("advise")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["game.json"], "put --game before it"),
        (["12346", "--card", "ones=3", "twos=4"], "'twos' cannot be one of them"),
        (["12346", "--card", "ones=3, Upper bonus=35"], "Leave 'upper bonus' off the card"),
    ],
)
def test_a_word_in_the_wrong_place_is_named(arguments, cause):
    assert cause in refusal("advise", *arguments)
