import re

import numpy as np
import pytest

from any_game import HOUSE
from helpers import card_without
from yahtzee_agents import evaluate, load_agent
from yahtzee_agents.evaluation.grading import habits_of
from yahtzee_agents.reviews.ranking import states_of
from yahtzee_env import Position, decode_action, parse_move, resolve_rules
from yahtzee_env.env.games import Games
from yahtzee_env.game.rulebook import rulebook_of

PASSING = "Passing up a try for a straight"
BONUS_WON = {"fours": 20, "fives": 25, "sixes": 30}
NEEDS_THREE_TWOS = {"ones": 3, "threes": 9, "fours": 12, "fives": 15, "sixes": 18}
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
        ("11226", "chance", "keep 6", card_without("chance"), "Settling for chance"),
        ("22346", "keep 2 2 3 4", "keep 2 3 4", {}, "Holding on to a spare die"),
        ("24456", "keep 4 4", "keep 4 5 6", {}, "Passing up a try for a straight"),
        ("23455", "keep 2 3 4 5", "small straight", {}, "Rolling on instead of taking small"),
        ("11226", "sixes", "ones", {}, "Filling an upper box short of the pace"),
        ("11226", "twos", "yahtzee", {}, "Filling an upper box short of the pace"),
        ("11226", "twos", "yahtzee", NEEDS_THREE_TWOS, "Giving up the upper bonus"),
        ("12226", "twos", "yahtzee", NEEDS_THREE_TWOS, "Using up an upper box"),
        ("11226", "twos", "yahtzee", NEEDS_THREE_TWOS | {"sixes": 24}, "Using up an upper box"),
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
    assert habit("23445", "keep 4 4", "keep 2 3 4 5", rules="yatzy") == PASSING
    swapped = {"dice": 3, "boxes": {"straight": {}, "chance": {"run": 3}, "{x}": {"alike": [2]}}}
    assert habit("122", "straight", "keep 1 2", rules=swapped) == "Spending straight too early"
    assert habit("122", "keep 2 2", "keep 1 2", rules=swapped) == PASSING
    assert habit("122", "keep 2 2", "{x}", rules=swapped) == "Rolling on instead of taking {x}"


def test_in_order_a_box_that_cannot_be_filled_this_turn_is_not_chased():
    assert "straight" not in habit("123", "keep 1 2", "keep 1", rules="base=tiny, in_order=true")
    rules = {"dice": 2, "in_order": True, "boxes": {"chance": {}, "pair": {"alike": [2]}}}
    assert habit("12", "chance", "roll all", rules=rules).startswith("Settling for chance")


@pytest.mark.parametrize(("rules", "name"), [("official", "Saving"), ("classic", "Crossing out")])
def test_a_joker_that_pays_is_not_a_zero(rules, name):
    card = {"fours": 12, "yahtzee": 0}
    assert habit("44444", "large straight", "chance", card, rules).startswith(name)


class Move:
    """A move in `classic`, described in plain Python."""

    def __init__(self, position, action):
        card, meant = position.card, decode_action(action, position.dice)
        self.box, self.kept = (meant, ()) if isinstance(meant, str) else (None, tuple(meant))
        self.points, self.keeps = position.offers().get(self.box), self.box is None
        self.face = max(reversed(self.kept), key=self.kept.count, default=0)
        self.alike, self.size = self.kept.count(self.face), len(self.kept)
        self.sets = sum(self.kept.count(face) > 1 for face in set(self.kept))
        runs = [(box, run) for box, run in RUNS if box not in card]
        self.straights = {box for box, run in runs if run <= set(self.kept)}
        self.straights |= {box for box, _ in runs if box == self.box and self.points}
        is_distinct = len(set(self.kept)) == self.size
        self.draws = is_distinct and any(len(run & set(self.kept)) >= 3 for _, run in runs)
        self.bonus = bonus_of({**card, self.box: self.points})
        self.is_short = self.box in UPPER and self.points < 3 * (UPPER.index(self.box) + 1)
        self.helps_bonus = self.box in UPPER and (self.bonus == "won" or not self.is_short)


def bonus_of(card):
    total = sum(card.get(box, 0) for box in UPPER)
    to_come = sum(5 * face for face, box in enumerate(UPPER, 1) if box not in card)
    return "won" if total >= 63 else "open" if total + to_come >= 63 else "lost"


UPPER = ["ones", "twos", "threes", "fours", "fives", "sixes"]
RUNS = [("small_straight", set(range(low, low + 4))) for low in (1, 2, 3)]
RUNS += [("large_straight", set(range(low, low + 5))) for low in (1, 2)]
# What each name claims of the position, the move made and the best move.
CLAIMS = {
    "Breaking up a Yahtzee": lambda p, m, b: len(set(p.dice)) == 1 and m.keeps and b.box,
    "Spending chance too early": lambda p, m, b: m.box == "chance" and len(p.card) < 12,
    "Breaking a straight": lambda p, m, b: m.keeps and b.straights - m.straights,
    "Stopping to cross out": lambda p, m, b: m.points == 0 and b.keeps,
    "Settling for": lambda p, m, b: m.points and b.keeps,
    "Rolling on": lambda p, m, b: m.keeps and b.box,
    "Giving up the upper": lambda p, m, b: m.bonus == "lost" != b.bonus,
    "short of the pace": lambda p, m, b: not m.helps_bonus and bonus_of(p.card) == "open",
    "the wrong upper box": lambda p, m, b: m.box in UPPER and b.box in UPPER,
    "Crossing out .* instead": lambda p, m, b: m.points == b.points == 0,
    "Crossing out .* too soon": lambda p, m, b: m.points == 0 and b.points,
    "the upper bonus needs": lambda p, m, b: b.helps_bonus and bonus_of(p.card) == "open",
    "Saving chance": lambda p, m, b: m.box and b.box == "chance",
    "a cheaper box": lambda p, m, b: m.points and (b.points == 0 or not b.helps_bonus),
    "Scoring .* instead": lambda p, m, b: m.points and b.points,
    "wrong dice for a straight": lambda p, m, b: m.draws and b.draws,
    "Chasing a straight": lambda p, m, b: m.draws and not b.draws,
    "a try for a straight": lambda p, m, b: (
        m.keeps and b.draws and set(b.kept) - set(m.kept) and not m.draws
    ),
    "Holding two sets": lambda p, m, b: (m.sets, b.sets) == (2, 1),
    "Breaking up two sets": lambda p, m, b: m.keeps and b.sets == 2 > m.sets,
    "roll them all": lambda p, m, b: m.kept and b.keeps and not b.kept,
    "Rolling away every die": lambda p, m, b: m.keeps and not m.kept and b.kept,
    "upper box is filled": lambda p, m, b: m.kept and UPPER[m.face - 1] in p.card,
    "a low number": lambda p, m, b: 0 < m.face < b.face,
    "a high number": lambda p, m, b: m.face > b.face > 0,
    "Breaking up a set": lambda p, m, b: m.face == b.face and 0 < m.alike < b.alike,
    "Holding on to a spare": lambda p, m, b: (
        (m.face == b.face or set(m.kept) >= set(b.kept)) and m.size > b.size
    ),
    "a useful spare": lambda p, m, b: m.face == b.face and m.size < b.size,
    "the wrong spare": lambda p, m, b: (m.face, m.size) == (b.face, b.size) and m.kept != b.kept,
}


@pytest.mark.slow
def test_every_name_is_true_of_each_of_its_cases():
    games, draw, cases = Games(250, resolve_rules("classic")), np.random.default_rng(0), []
    expert = load_agent("expert")
    games.seed(0)
    games.restart()
    while not (done := games.finished()).all():
        observations, masks = games.observe()
        for game in np.flatnonzero(~done):
            position, legal = games.positions(game)[0], np.flatnonzero(masks[game])
            pairs = draw.choice(legal, (2, 2)).tolist()
            cases += [(position, made, best) for made, best in pairs]
        games.move(expert.act(observations, masks > 0), strict=False)
    positions, made, best = zip(*cases, strict=True)
    names, kinds = habits_of(games.book, states_of(positions), np.array(made), np.array(best))
    claims = [next(claim for claim in CLAIMS if re.search(claim, name)) for name in names]
    assert set(claims) == CLAIMS.keys()
    for (position, *actions), kind in zip(cases, kinds, strict=True):
        one, other = (Move(position, action) for action in actions)
        if (one.box, one.kept) != (other.box, other.kept):
            assert CLAIMS[claims[kind]](position, one, other), (names[kind], position, actions)


@pytest.mark.parametrize("rules", ["tiny", "mini", HOUSE], ids=["tiny", "mini", "house"])
def test_in_any_game_the_habits_add_up_to_the_regret(rules):
    (agent,) = evaluate("random", 300, rules=rules)["agents"]
    assert len(agent["regret_by_habit"]) > 8
    assert sum(agent["regret_by_habit"].values()) == pytest.approx(agent["regret"], abs=0.01)
