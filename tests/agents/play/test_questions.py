import json
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest

from any_game import HOUSE, Search, offers
from helpers import ROOT, card_without, yahtzee
from yahtzee_agents import advise
from yahtzee_agents.reviews.choices import Choice
from yahtzee_agents.reviews.ranking import box_chances
from yahtzee_env import Position, parse_move

SHEET = ["Ann", "--own-dice"]


def answers(*typed, arguments=SHEET):
    """What is shown after each entry, as one line of words."""
    out = yahtzee("play", *arguments, typed="".join(f"{line}\n" for line in typed)).out
    screens = out.split("> ")[1:-1]
    assert all(len(screen.lstrip("\n").splitlines()) <= 24 for screen in screens)
    assert all(len(line) <= 80 for screen in screens for line in screen.splitlines())
    return [" ".join(screen.split()) for screen in screens]


def steps():
    return json.loads(Path("yahtzee-game.json").read_text())["steps"]


def test_why_explains_the_last_hint_even_after_the_move():
    _, early, _, why, _, later = answers("23445", "why", "hint", "Why?", "keep 4 4", "why")
    best, second, *_ = advise("23445")["options"]
    assert "Type hint first" in early
    assert f'"{best["move"]}" gets large straight (56%)' in why
    assert f'"{second["move"]}"' in why
    assert f"It costs {second['regret']:.1f} points." in why
    assert why.partition(" Ann")[0] in later


@pytest.mark.parametrize(
    ("typed", "move"),
    [
        ("what if keep 4 4", "keep 4 4"),
        ("What if I kept the fours?", "keep 4 4"),
        ("what if I roll all", "roll all five dice"),
        ("what if chance", "score 18 in chance"),
        ("what if i cross out yahtzee", "score 0 in yahtzee"),
    ],
)
def test_what_if_prices_a_move_without_making_it(typed, move):
    _, said = answers("23445", typed)
    regret = next(one["regret"] for one in advise("23445")["options"] if one["move"] == move)
    assert f'"{move}" ' in said
    assert f'It costs {regret:.1f} points. Best for points is "keep 2 3 4 5", which gets' in said
    assert [step["action"] for step in steps()] == [None]


def test_what_if_prices_each_meaning_and_refuses_what_cannot_be_played():
    typed = "what if 4", "23445", "what if 4", "what if keep 6", "what if", "what if 2345"
    early, _, several, impossible, empty, best = answers(*typed)
    assert "Roll first" in early
    assert all(f'"{move}"' in several for move in ("keep 4", "keep 4 4", "score 8 in fours"))
    assert "costs" not in impossible
    assert "Type a move after what if" in empty
    assert "No move is better for points" in best
    assert len(steps()) == 1


def test_chances_lists_the_open_boxes_before_and_after_a_roll():
    typed = "chance 20", "chances", "12346", "odds", "roll all", "chances"
    _, before, _, after, _, between = answers(*typed)
    assert "Roll first" in between
    assert "yahtzee 5% 2.3" in before  # the well-known 4.6% of a whole turn
    assert "large straight 31% 12.2 keep 1 2 3 4" in after
    assert "small straight 100% 30.0 score it now" in after
    assert " chance " not in after


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments",
    [
        ["Ann", "Ben", "Cy", "Di", "--rules", "tiny"],
        ["--rules", ROOT / "examples/twenty_boxes.yaml"],
    ],
    ids=["four people", "too large to solve"],
)
def test_the_answers_fit_the_screen(arguments):
    typed = "hint", "why", "what if roll all", "chances"
    _, why, what_if, chances = answers(*typed, arguments=[*arguments, "--seed", 1])
    assert ("%)" in why, "%)" in what_if, "If you play for" in chances) == (True,) * 3


@pytest.mark.parametrize(
    "position",
    [
        Position([1, 1, 2], rules="base=tiny, rolls=3"),
        Position([2, 2, 3], card={"ones": 2}, rules="base=tiny, in_order=true"),
        Position([3, 3, 3], card={"yahtzee": 0, "threes": 3}, rules="base=tiny, joker=forced"),
        Position([3, 3, 3, 5], 1, {"roll of honour": 40, "threes": 9}, rules=HOUSE),
    ],
)
def test_the_chances_are_those_of_a_plain_search(position):
    rules, search = position.rules, Search(position.rules)

    @cache
    def best(box, least, dice, rolls_left):
        points = offers(dice, position.card, rules).get(box, 0)
        found = [float(points >= least) if least else points]
        for action in range(2 ** len(dice) - 1 if rolls_left else 0):
            kept = tuple(die for i, die in enumerate(dice) if action >> i & 1)
            throws = search.throws(len(dice) - len(kept))
            after = ((tuple(sorted(kept + new)), share) for new, share in throws)
            found.append(sum(share * best(box, least, new, rolls_left - 1) for new, share in after))
        return max(found)

    rows = box_chances(position)
    assert len(rows) == (1 if rules.in_order else len(rules.boxes) - len(position.card))
    for box, least, chance, mean, _ in rows:
        turn = position.dice, position.rolls_left
        expected = best(box, least or 1, *turn), best(box, 0, *turn)
        assert (chance, mean) == pytest.approx(expected, abs=1e-5)
    assert {row.action for row in box_chances(replace(position, dice=()))} == {None}


@pytest.mark.parametrize(
    ("dice", "move", "card", "words"),
    [
        ("12346", "sixes", {}, "puts the upper boxes 12 behind the pace for the bonus"),
        ("12666", "sixes", {}, "puts the upper boxes on pace for the bonus"),
        ("16666", "sixes", {"ones": 1}, "puts the upper boxes 4 ahead of the pace for the bonus"),
        ("12666", "sixes", {"fours": 20, "fives": 25}, "wins the upper bonus"),
        ("12346", "sixes", {"fives": 0}, "loses the upper bonus"),
        (
            "12666",
            "keep 6 6",
            card_without("sixes", fours=20, fives=25),
            "the upper bonus this turn (67%)",
        ),
        ("22222", "chance", {"yahtzee": 50}, "earns a Yahtzee bonus, so gets 110 points now"),
        ("12346", "sixes", card_without("sixes"), "ends the game on 26 points"),
        ("22222", "ones", card_without("ones", yahtzee=50), "bonus, so ends the game on 170"),
    ],
)
def test_a_move_is_explained_by_what_it_does_to_the_card(dice, move, card, words):
    position = Position(list(map(int, dice)), card=card)
    choice = Choice(position)
    option = choice.option(parse_move(move, position))
    assert words in choice.purpose(option)
    assert ("and lost the upper bonus" in choice.mistake_words(option)) == ("loses" in words)
