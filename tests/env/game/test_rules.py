from itertools import combinations_with_replacement, permutations

import numpy as np
import pytest

import reference
from helpers import EVERY_RULES, box, card_without, random_moves, start
from yahtzee_env import BOXES, Rules, decode_observation
from yahtzee_env.env.games import Games
from yahtzee_env.game.position import Position, place
from yahtzee_env.game.rules import resolve_rules

ROLLS = list(combinations_with_replacement(range(1, 7), 5))
UPPER_AT_PAR = {name: 3 * face for face, name in enumerate(reference.UPPER, start=1)}
CARDS = [
    ({}, 0),
    ({"yahtzee": 0}, 0),
    ({"yahtzee": 50}, 0),
    ({"yahtzee": 50, "ones": 5, "threes": 15, "chance": 30}, 1),
    ({"yahtzee": 50, "ones": 5, "threes": 15, "chance": 30}, 3),
    (UPPER_AT_PAR | {"yahtzee": 0}, 0),
    (UPPER_AT_PAR, 0),
    ({"fours": 16, "fives": 20, "sixes": 24, "yahtzee": 50}, 0),
    (card_without("ones", "fours", yahtzee=50), 0),
    (card_without("twos", "full_house"), 0),
    (card_without("yahtzee"), 0),
]


@pytest.mark.slow
@pytest.mark.parametrize("rules", EVERY_RULES, ids=str)
def test_every_roll_scores_as_the_reference_does_on_every_kind_of_card(rules):
    games = Games(len(ROLLS), rules)
    for card, bonuses in CARDS:
        if rules.max_yahtzee_bonuses is not None and bonuses > rules.max_yahtzee_bonuses:
            continue
        for game, dice in enumerate(ROLLS):
            place(Position(dice, 0, card, bonuses, rules), games.book, games.states[game, 0])
        before, (observations, masks) = games.states.copy(), games.observe()
        offers = [reference.offers(dice, card, rules) for dice in ROLLS]
        assert [decode_observation(one).points for one in observations] == offers
        assert masks.tolist() == [[0] * 31 + [int(b in o) for b in BOXES] for o in offers]
        for name in BOXES:
            games.states[:] = before
            earned, illegal = games.move(np.full(len(ROLLS), box(name)), strict=False)
            assert illegal.tolist() == [name not in offer for offer in offers]
            for game in np.flatnonzero(~illegal):
                after = reference.score(ROLLS[game], name, card, bonuses, rules)
                position = games.positions(game)[0]
                assert (position.card, position.yahtzee_bonuses) == after
                assert earned[game] == reference.total(*after) - reference.total(card, bonuses)


@pytest.mark.parametrize(
    ("dice", "name", "points"),
    [
        ([3, 4, 4, 6, 6], "small_straight", 0),
        ([1, 2, 3, 3, 4], "small_straight", 30),
        ([1, 2, 3, 4, 6], "small_straight", 30),
        ([4, 4, 1, 2, 3], "small_straight", 30),
        ([2, 3, 4, 5, 6], "small_straight", 30),
        ([5, 5, 5, 2, 1], "three_of_a_kind", 18),
        ([3] * 5, "three_of_a_kind", 15),
        ([3] * 5, "four_of_a_kind", 15),
        ([3] * 5, "full_house", 0),
    ],
)
def test_rolls_that_other_implementations_got_wrong_score_correctly(dice, name, points):
    assert start(dice=dice)[0].step(box(name))[1] == points


def test_the_upper_bonus_is_paid_once_on_exactly_63_in_any_order():
    games = Games(1, Rules())
    for order in list(permutations(range(1, 7)))[::7]:
        card, rewards = {}, []
        for face in order:
            place(
                Position((face,) * 3 + (face % 6 + 1,) * 2, 0, card), games.book, games.states[0, 0]
            )
            rewards.append(games.move([30 + face])[0][0] - 3 * face)
            card = games.positions()[0].card
        assert rewards == [0, 0, 0, 0, 0, 35]
    env, *_ = start(dice=[1] * 5, card={"fours": 20, "fives": 25, "sixes": 18})
    assert env.step(box("ones"))[1] == 5


def test_a_zero_in_the_yahtzee_box_forces_a_joker_but_pays_no_bonus():
    env, _, info = start("official", dice=[1] * 5, rolls_left=0, card={"yahtzee": 0})
    assert np.flatnonzero(info["action_mask"]).tolist() == [box("ones")]
    assert env.step(box("ones"))[1] == 5
    env, *_ = start("official", dice=[1] * 5, card={"yahtzee": 0, "ones": 3})
    assert env.step(box("large_straight"))[1] == 40


def test_a_yahtzee_rolled_twice_in_a_turn_earns_one_bonus_when_scored():
    games = Games(2000, Rules())
    games.seed(0)
    games.begin_at(Position((6,) * 5, 2, {"yahtzee": 50}))
    for _ in range(2):
        assert not games.move(np.full(2000, 0b11110))[0].any()
    five_sixes = np.array([games.positions(game)[0].dice == (6,) * 5 for game in range(2000)])
    earned = games.move(np.full(2000, box("sixes")))[0]
    assert five_sixes.any()
    assert earned.tolist() == np.where(five_sixes, 130, 24).tolist()


def test_every_turn_has_three_rolls_and_never_four():
    env, _, info = start()
    for name in BOXES:
        for rolls_left in (2, 1):
            assert info["rolls_left"] == rolls_left
            info = env.step(0)[4]
        with pytest.raises(ValueError, match="no rolls are left"):
            env.step(0)
        *_, over, _, info = env.step(box(name))
        assert over == (name == "chance")


@pytest.mark.parametrize("rules", EVERY_RULES, ids=str)
def test_random_play_keeps_the_games_invariants(rules):
    games, random = Games(300, rules), np.random.default_rng(0)
    games.seed(1)
    games.restart()
    space, rewards = games.spaces()[0], np.zeros(300)
    while not games.finished().all():
        observations, masks = games.observe()
        assert ((space.low <= observations) & (observations <= space.high)).all()
        assert masks.any(axis=1).tolist() == (~games.finished()).tolist()
        before, actions = games.positions(0)[0], random_moves(masks, random)
        rewards += games.move(actions)[0]
        after = games.positions(0)[0]
        assert before.card.items() <= after.card.items()
        if before.dice and actions[0] < 31:
            left = list(after.dice)
            for i, die in enumerate(before.dice):
                if actions[0] >> i & 1:
                    left.remove(die)  # raises if a kept die has gone
    finals = [games.positions(game)[0] for game in range(300)]
    assert all(len(final.card) == 13 for final in finals)
    assert rewards.tolist() == [reference.total(f.card, f.yahtzee_bonuses) for f in finals]


@pytest.mark.parametrize(("rules", "total"), [("official", 1575), ("classic", 580)])
def test_a_game_of_nothing_but_yahtzees_stays_within_the_bounds(rules, total):
    games, position = Games(1, resolve_rules(rules)), Position()
    space = games.spaces()[0]
    for name in ("yahtzee", *BOXES[:11], "chance"):
        face = min(BOXES.index(name) + 1, 6)
        place(
            Position((face,) * 5, 0, position.card, position.yahtzee_bonuses),
            games.book,
            games.states[0, 0],
        )
        assert games.observe()[0][0] in space
        games.move([box(name)])
        position = games.positions()[0]
    assert position.score == total


@pytest.mark.parametrize("rules", EVERY_RULES, ids=str)
def test_rules_round_trip_through_their_text(rules):
    assert resolve_rules(str(rules).upper()) == rules


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Rules("wild"), "joker"),
        (lambda: Rules("free", -1), "max_yahtzee_bonuses"),
        (lambda: Rules("free", True), "max_yahtzee_bonuses"),
        (lambda: resolve_rules("oficial"), "Did you mean 'official'"),
        (lambda: resolve_rules("joker=free, joker=none"), "twice"),
    ],
)
def test_rules_that_do_not_exist_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()
