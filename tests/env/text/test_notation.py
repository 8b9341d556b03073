import contextlib
import copy
import json
import pickle

import gymnasium as gym
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from helpers import box
from yahtzee_env import BOXES, Rules
from yahtzee_env.game.position import Position, check_position
from yahtzee_env.game.rulebook import kept_dice
from yahtzee_env.game.rules import resolve_rules
from yahtzee_env.support.errors import InputError
from yahtzee_env.text.notation import describe_move, parse_card, parse_dice, parse_move

HAND = Position((2, 4, 4, 4, 6), 1, {"ones": 3})
WORDS = ["keep", "roll", "score", "in", "all", "4", "44", "9", "²", "=", ",", " ", "-", *BOXES]
typing = st.text(max_size=30) | st.lists(st.sampled_from(WORDS), max_size=8).map("".join)
hands = st.lists(st.integers(1, 6), min_size=5, max_size=5).map(lambda dice: tuple(sorted(dice)))


@pytest.mark.parametrize(
    "text", ["44456", "4 4 4 5 6", "4,4,4,5,6", " [4, 4, 4, 5, 6] ", "\uff1444-56"]
)
def test_dice_are_read_however_they_are_typed(text):
    assert parse_dice(text, Rules()) == [4, 4, 4, 5, 6]


@pytest.mark.parametrize(
    "text",
    [
        "full_house=25, three_of_a_kind=18",
        "Full House: 25; 3 of a kind: 18",
        "FULL-HOUSE = 25 Three-of-a-Kind = 18",
        "full house 25, 3 of a kind 18,",
        "full=25, three of=18",
        '{"full_house": 25, "three_of_a_kind": 18}',
    ],
)
def test_cards_are_read_however_they_are_typed(text):
    assert parse_card(text, Rules()) == {"full_house": 25, "three_of_a_kind": 18}


@pytest.mark.parametrize(
    "text",
    [
        "ones=x, sixes=12, yahtzee=-",
        "ones=X sixes=12 yahtzee=--",
        "ones: - sixes: 12 yahtzee: x",
        "ones -, sixes 12, yahtzee x",
        "ones = –; sixes = 12; yahtzee = ×",
        '{"ones": "x", "sixes": 12, "yahtzee": "-"}',
    ],
)
def test_a_crossed_out_box_holds_0(text):
    assert parse_card(text, Rules()) == {"ones": 0, "sixes": 12, "yahtzee": 0}


def test_a_card_may_name_an_upper_box_in_the_singular_unless_another_box_has_that_name():
    card = parse_card("Ace=1, Two: 4, Three 9, Four=8, Five=x, Six=12, four of a kind=8", Rules())
    assert card == dict(zip([*BOXES[:6], "four_of_a_kind"], [1, 4, 9, 8, 0, 12, 8], strict=True))
    assert Position(card={"Four": 8}).card == {"fours": 8}
    house = resolve_rules({"boxes": {"fours": {"face": 4}, "four": {"alike": [4]}}})
    assert parse_card("Four=8", house) == {"four": 8}
    with pytest.raises(InputError, match="no box called 'straight'"):
        parse_card("straight=40", Rules())


@pytest.mark.parametrize("text", ["ones=", "ones=x3", "ones=- 3", "ones", "six"])
def test_what_is_neither_points_nor_a_cross_is_refused(text):
    with pytest.raises(InputError, match="name=x"):
        parse_card(text, Rules())


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("keep 4 4 4", (4, 4, 4)),
        ("KEEP 444", (4, 4, 4)),
        ("k444", (4, 4, 4)),
        ("4,4,4", (4, 4, 4)),
        ("keep the fours", (4, 4, 4)),
        ("hold 4s and 6", (4, 4, 4, 6)),
        ("roll 2 6", (4, 4, 4)),
        ("reroll 4", (2, 4, 4, 6)),
        ("roll again", ()),
        ("keep none", ()),
    ],
)
def test_keeps_are_read_as_people_say_them(text, kept):
    assert kept_dice(HAND.dice, parse_move(text, HAND)) == kept


@pytest.mark.parametrize("text", ["Three of a kind", "3 of a kind", "score 20 in three-of-a-kind!"])
def test_boxes_are_read_as_people_say_them(text):
    assert parse_move(text, HAND) == box("three_of_a_kind")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("keep 5", "You have no 5"),
        ("keep 4 4 4 4", "only three 4s"),
        ("keep all", "pick a box"),
        ("keep", "Say which dice"),
        ("keep 7", "Dice show 1 to 6"),
        ("ones", "already filled"),
        ("fool house", "Did you mean 'score 0 in full house'"),
        ("score 30 in chance", "score 20 in chance, not 30"),
    ],
)
def test_a_mistyped_move_is_refused_with_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        parse_move(text, HAND)


@given(hands, st.integers(0, 43))
def test_a_move_in_words_reads_back_as_the_same_move(dice, action):
    position = Position(dice, 2)
    words = describe_move(action, position)
    read = parse_move(words, position)
    assert describe_move(read, position) == words


@pytest.mark.slow
@given(typing, hands, st.integers(0, 2))
def test_any_text_gives_a_legal_move_or_a_clear_error(text, dice, rolls_left):
    position = Position(dice, rolls_left, {"yahtzee": 0, "twos": 4}, rules=Rules("forced"))
    with contextlib.suppress(InputError):
        action = parse_move(text, position)
        assert rolls_left if action < 31 else BOXES[action - 31] in position.offers()


@pytest.mark.slow
@given(typing)
def test_any_text_gives_dice_a_card_or_a_clear_error(text):
    with contextlib.suppress(InputError):
        assert set(parse_dice(text, Rules())) <= set(range(1, 7))
    with contextlib.suppress(InputError):
        assert set(check_position({"card": parse_card(text, Rules())}, Rules()).card) <= set(BOXES)


@pytest.mark.parametrize("rules", ["classic", "yatzy", "tiny", "base=mini, in_order=true"])
def test_an_environments_position_is_described_under_its_own_rules(rules):
    env = gym.make("Yahtzee-v0", rules=rules)
    (_, info), over = env.reset(seed=0), False
    env.action_space.seed(0)
    while not over:
        position, action = env.unwrapped.position, env.action_space.sample(info["action_mask"])
        words = describe_move(action, Position(**position, rules=rules))
        assert describe_move(action, position) == words
        assert describe_move(action, dict(position), rules=rules) == words
        assert describe_move(parse_move(words, position), position) == words
        assert yaml.safe_load(yaml.safe_dump(position)) == json.loads(json.dumps(position))
        _, _, over, _, info = env.step(action)


def test_a_copy_of_a_position_is_a_plain_dict_which_needs_its_rules():
    env = gym.make("Yatzy-v0")
    env.reset(options={"dice": [4, 4, 4, 5, 6]})
    now = env.unwrapped.position
    for same in (now.copy(), now | {}, copy.deepcopy(now), pickle.loads(pickle.dumps(now))):
        assert (type(same), same) == (dict, now)
        assert describe_move(37, same, rules="yatzy") == "score 8 in one pair"
        with pytest.raises(InputError, match="give its rules"):
            parse_move("chance", same)
    assert yaml.dump(now, Dumper=yaml.CSafeDumper) == yaml.dump(now) == yaml.dump(dict(now))
