"""A reader who knows only a box's description scores it as the game does."""

import random
import re
from collections import Counter
from itertools import combinations, combinations_with_replacement

import pytest

from any_game import made_up_game
from yahtzee_env.game import presets
from yahtzee_env.game.rules import resolve_rules
from yahtzee_env.game.settings import Box
from yahtzee_env.text.describing import describe_boxes, describe_game

SIZES = {"one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6}
PAIRS = {"boxes": {"pairs": {"alike": [2, 2], "same_face": True}}}
GAMES = [*map(resolve_rules, [*presets.NAMES, PAIRS])]
GAMES += [made_up_game(random.Random(n), 2 + n % 5, 3 + n % 2, 1, 3, 8) for n in range(20)]


def fits(needs, some, roll):
    """Whether `some` of the roll's dice are exactly what the words ask for."""
    if needs == "any dice":
        return some == roll
    if shown := re.fullmatch(r"the dice ([\d ]+)", needs):
        return some == tuple(map(int, shown[1].split()))
    if run := re.fullmatch(r"(\w+) in a row", needs):
        return some == tuple(range(some[0], some[0] + SIZES[run[1]]))
    groups, *conditions = needs.split(", ")
    sizes = [SIZES[group.removesuffix(" alike")] for group in groups.split(" and ")]
    assert conditions[:1] == ["of different faces"] * (len(sizes) > 1)
    if conditions[1:]:
        assert re.fullmatch(r"or (both|all \w+) dice alike", conditions[1])
        if len(set(roll)) == 1:
            return len(some) == sum(sizes)
    return sorted(Counter(some).values()) == sorted(sizes)


def points(needs, pays, roll):
    subsets = (some for size in range(len(roll)) for some in combinations(roll, size + 1))
    sums = {sum(some) for some in subsets if fits(needs, some, roll)}
    if not sums:
        return 0
    if fixed := re.fullmatch(r"(\d+) points?", pays):
        return int(fixed[1])
    if face := re.fullmatch(r"the (\d)s, added up", pays):
        return sum(die for die in roll if die == int(face[1]))
    if pays == "those dice, added up":
        (only,) = sums
        return only
    return {"all the dice, added up": sum(roll), "the highest such dice, added up": max(sums)}[pays]


@pytest.mark.slow
@pytest.mark.parametrize("rules", GAMES, ids=range(len(GAMES)))
def test_every_box_scores_every_roll_as_its_description_says(rules):
    rolls = list(combinations_with_replacement(range(1, rules.faces + 1), rules.dice))
    for name, needs, pays in describe_boxes(rules):
        box = Box(**rules.boxes[name])
        assert [points(needs, pays, roll) for roll in rolls] == list(map(box.points, rolls)), box


def test_groups_of_the_same_face_need_all_the_dice():
    ((_, needs, _),) = describe_boxes(resolve_rules(PAIRS))
    assert needs == "two alike and two alike, of different faces, or all five dice alike"


@pytest.mark.parametrize("joker", ["free", "forced"])
def test_a_joker_has_no_choice_of_box_when_the_boxes_are_filled_in_order(joker):
    assert " go in " in describe_game(resolve_rules({"joker": joker}))[-1]
    assert " go in " not in describe_game(resolve_rules({"joker": joker, "in_order": True}))[-1]
