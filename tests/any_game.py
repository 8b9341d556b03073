"""Any game's rules, stated slowly and plainly, with no code of the engine's. And made-up games."""

import functools
from collections import Counter
from itertools import combinations, product

from yahtzee_env import Rules

HOUSE = {
    "dice": 4,
    "faces": 7,
    "rolls": 4,
    "upper_target": 20,
    "upper_bonus": 10,
    "joker": "free",
    "max_yahtzee_bonuses": 1,
    "boxes": {
        "Zoë's <b>pair</b>": {"alike": [2]},
        "[red]run/3\x1b[2J": {"run": 3, "pays": 15},
        "roll of honour": {"alike": [4], "pays": 40},
        "threes": {"face": 3},
        "sevens": {"face": 7},
    },
}
HUGE = {
    "dice": 6,
    "faces": 8,
    "rolls": 2,
    "upper_target": 140,
    "upper_bonus": 50,
    "boxes": {f"face {face}": {"face": face} for face in range(1, 9)}
    | {f"{size} alike": {"alike": [size]} for size in range(2, 7)}
    | {f"run of {size}": {"run": size, "pays": 8 * size} for size in range(3, 7)}
    | {"pairs": {"alike": [2, 2]}, "house": {"alike": [3, 2]}, "chance": {}},
}


def gives(some, needs, dice):
    """Whether exactly these dice are what the box needs."""
    counts = sorted(Counter(some).values(), reverse=True)
    if "alike" in needs:
        all_alike = needs.get("same_face") and len(set(dice)) == 1
        return counts == list(needs["alike"]) or (all_alike and len(some) == sum(needs["alike"]))
    if "run" in needs:
        return counts == [1] * needs["run"] and max(some) - min(some) == len(some) - 1
    if "face" in needs:
        return some == tuple(die for die in dice if die == needs["face"])
    return some == tuple(needs.get("shows", dice))


def ordinary(dice, needs):
    subsets = [some for size in range(len(dice) + 1) for some in combinations(dice, size)]
    sums = [sum(some) for some in subsets if gives(some, needs, dice)]
    pays = needs.get("pays", "matched")
    return {"matched": max(sums), "all": sum(dice)}.get(pays, pays) if sums else 0


def yahtzee_box(rules):
    alike = (name for name, needs in rules.boxes.items() if needs.get("alike") == (rules.dice,))
    return next(alike, None)


@functools.cache
def ordinary_points(dice, rules):
    return {name: ordinary(dice, needs) for name, needs in rules.boxes.items()}


def offers(dice, card, rules):
    pays = {name: n for name, n in ordinary_points(dice, rules).items() if name not in card}
    allowed = list(pays)
    if rules.joker != "none" and len(set(dice)) == 1 and yahtzee_box(rules) in card:
        own = [name for name in pays if rules.boxes[name].get("face") == dice[0]]
        lower = [name for name in pays if "face" not in rules.boxes[name]]
        for name in pays:
            if not own and isinstance(rules.boxes[name].get("pays"), int):
                pays[name] = rules.boxes[name]["pays"]
        if rules.joker == "forced":
            allowed = own or lower or allowed
    return {name: pays[name] for name in (list(pays)[:1] if rules.in_order else allowed)}


def upper_total(card, rules):
    return sum(points for name, points in card.items() if "face" in rules.boxes[name])


def total(card, bonuses, rules):
    bonus = rules.upper_bonus if upper_total(card, rules) >= rules.upper_target else 0
    return sum(card.values()) + bonus + 100 * bonuses


def score(dice, name, card, bonuses, rules):
    limit = rules.max_yahtzee_bonuses
    if len(set(dice)) == 1 and card.get(yahtzee_box(rules)) and (limit is None or bonuses < limit):
        bonuses += 1
    return card | {name: offers(dice, card, rules)[name]}, bonuses


class Search:
    """Best play by plain recursion. A card is a frozenset of boxes and points."""

    def __init__(self, rules):
        self.rules = rules
        self.keep, self.roll, self.throws = map(
            functools.cache, (self.keep, self.roll, self.throws)
        )

    def throws(self, count):
        faces = self.rules.faces
        ways = Counter(tuple(sorted(dice)) for dice in product(range(1, faces + 1), repeat=count))
        return [(dice, number / faces**count) for dice, number in ways.items()]

    def keep(self, kept, rolls_left, card, bonuses):
        return sum(
            chance * self.roll(tuple(sorted(kept + dice)), rolls_left, card, bonuses)
            for dice, chance in self.throws(self.rules.dice - len(kept))
        )

    def box(self, dice, name, card, bonuses):
        rules = self.rules
        after, earned = score(dice, name, dict(card), bonuses, rules)
        gain = total(after, earned, rules) - total(dict(card), bonuses, rules)
        if len(after) == len(rules.boxes):
            return gain
        return gain + self.keep((), rules.rolls - 1, self.later(after), earned)

    def later(self, card):
        """Outside the upper boxes, it matters only whether the Yahtzee box holds anything."""
        boxes, yahtzee = self.rules.boxes, yahtzee_box(self.rules)
        return frozenset(
            (box, points if "face" in boxes[box] else int(box == yahtzee and points > 0))
            for box, points in card.items()
        )

    def roll(self, dice, rolls_left, card, bonuses):
        if rolls_left == 0:
            boxes = offers(dice, dict(card), self.rules)
            return max(self.box(dice, name, card, bonuses) for name in boxes)
        keeps = {kept for size in range(len(dice)) for kept in combinations(dice, size)}
        rolling = max(self.keep(kept, rolls_left - 1, card, bonuses) for kept in keeps)
        return max(rolling, self.roll(dice, 0, card, bonuses))


class TargetSearch(Search):
    """The best chance of a target. In place of the bonuses go they and the points still needed."""

    def box(self, dice, name, card, standing):
        rules, (bonuses, needed) = self.rules, standing
        after, earned = score(dice, name, dict(card), bonuses, rules)
        needed -= total(after, earned, rules) - total(dict(card), bonuses, rules)
        if needed <= 0 or len(after) == len(rules.boxes):
            return needed <= 0
        return self.keep((), rules.rolls - 1, self.later(after), (earned, needed))


def _made_up_box(random, dice, faces):
    groups = [random.randint(1, dice)]
    while len(groups) < faces and sum(groups) < dice and random.random() < 0.6:
        groups.append(random.randint(1, dice - sum(groups)))
    needs = random.choice(
        [
            {"alike": groups},
            {"alike": groups, "same_face": True},
            {"run": random.randint(1, min(dice, faces))},
            {"shows": [random.randint(1, faces) for _ in range(random.randint(1, dice))]},
            {},
        ]
    )
    return needs | {"pays": random.choice(["matched", "all", random.randint(0, 30)])}


def made_up_game(random, dice, faces, rolls, upper, lower, upper_last=False):
    uppers = [{"face": random.randint(1, faces)} for _ in range(upper)]
    if upper > 1 and random.random() < 0.3:
        uppers[0]["pays"] = random.choice(["all", 7])
    lowers = [_made_up_box(random, dice, faces) for _ in range(lower)]
    settings = {"joker": "none", "max_yahtzee_bonuses": 0, "in_order": random.random() < 0.15}
    if lower and random.random() < 0.7:
        lowers[0] = {"alike": [dice], "pays": random.choice([20, "all"])}
        settings["joker"] = random.choice(["none", "free", "forced"])
        settings["max_yahtzee_bonuses"] = random.choice([0, 1, 2, None])
    boxes = lowers + uppers
    if not upper_last:
        random.shuffle(boxes)
    most = sum(ordinary((needs["face"],) * dice, needs) for needs in uppers)
    target = random.randint(1, most) if most else 0
    return Rules(
        dice=dice,
        faces=faces,
        rolls=rolls,
        boxes={f"box {i}": needs for i, needs in enumerate(boxes)},
        upper_target=target,
        upper_bonus=random.randint(1, 20) if target else 0,
        **settings,
    )
