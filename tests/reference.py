"""A second statement of the rules, slow and obvious, that shares no code with the engine."""

import functools
from collections import Counter
from itertools import combinations, product

UPPER = ["ones", "twos", "threes", "fours", "fives", "sixes"]
LOWER = [
    "three_of_a_kind",
    "four_of_a_kind",
    "full_house",
    "small_straight",
    "large_straight",
    "yahtzee",
    "chance",
]


@functools.cache
def ordinary(dice, box):
    counts = sorted(Counter(dice).values())
    faces = "".join(map(str, sorted(set(dice))))
    if box in UPPER:
        return sum(die for die in dice if die == UPPER.index(box) + 1)
    return {
        "three_of_a_kind": sum(dice) if counts[-1] >= 3 else 0,
        "four_of_a_kind": sum(dice) if counts[-1] >= 4 else 0,
        "full_house": 25 if counts == [2, 3] else 0,
        "small_straight": 30 if "1234" in faces or "2345" in faces or "3456" in faces else 0,
        "large_straight": 40 if faces in ("12345", "23456") else 0,
        "yahtzee": 50 if counts == [5] else 0,
        "chance": sum(dice),
    }[box]


def offers(dice, card, rules):
    """The boxes allowed, and what would be written in each."""
    pays = {box: ordinary(tuple(dice), box) for box in UPPER + LOWER if box not in card}
    if rules.joker == "none" or len(set(dice)) > 1 or "yahtzee" not in card:
        return pays
    own = UPPER[dice[0] - 1]
    if own in pays:
        return {own: pays[own]} if rules.joker == "forced" else pays
    for box, points in (("full_house", 25), ("small_straight", 30), ("large_straight", 40)):
        if box in pays:
            pays[box] = points
    lower = {box: points for box, points in pays.items() if box in LOWER}
    return lower if rules.joker == "forced" and lower else pays


def total(card, bonuses):
    upper = sum(card.get(box, 0) for box in UPPER)
    return sum(card.values()) + (35 if upper >= 63 else 0) + 100 * bonuses


def score(dice, box, card, bonuses, rules):
    """The card and the bonuses earned after scoring."""
    limit = rules.max_yahtzee_bonuses
    if len(set(dice)) == 1 and card.get("yahtzee") == 50 and (limit is None or bonuses < limit):
        bonuses += 1
    return card | {box: offers(dice, card, rules)[box]}, bonuses


@functools.cache
def throws(count):
    ways = Counter(tuple(sorted(dice)) for dice in product(range(1, 7), repeat=count))
    return [(dice, number / 6**count) for dice, number in ways.items()]


@functools.cache
def keep_value(kept, rolls_left, card, bonuses, rules):
    """Points to come from rolling the other dice, after which `rolls_left` remain."""
    return sum(
        chance * roll_value(tuple(sorted(kept + dice)), rolls_left, card, bonuses, rules)
        for dice, chance in throws(5 - len(kept))
    )


def box_value(dice, box, card, bonuses, rules):
    after, earned = score(dice, box, dict(card), bonuses, rules)
    gain = total(after, earned) - total(dict(card), bonuses)
    if len(after) == 13:
        return gain
    # Lower scores other than the Yahtzee's make no difference to what follows.
    later = frozenset((b, p if b in UPPER or b == "yahtzee" else 0) for b, p in after.items())
    return gain + keep_value((), 2, later, earned, rules)


@functools.cache
def roll_value(dice, rolls_left, card, bonuses, rules):
    if rolls_left == 0:
        return max(
            box_value(dice, b, card, bonuses, rules) for b in offers(dice, dict(card), rules)
        )
    keeps = {kept for size in range(5) for kept in combinations(dice, size)}
    rolling = max(keep_value(kept, rolls_left - 1, card, bonuses, rules) for kept in keeps)
    return max(rolling, roll_value(dice, 0, card, bonuses, rules))
