from dataclasses import replace

import numpy as np
import pytest

from yahtzee_env import (
    Model,
    Position,
    box_action,
    decode_action,
    decode_observation,
    describe_move,
    keep_action,
    parse_move,
)
from yahtzee_env.game.position import check_position
from yahtzee_env.game.rules import resolve_rules
from yahtzee_env.support.errors import InputError

HANDS = [("tiny", (1, 2, 3)), ("mini", (1, 2, 3, 4)), ("yatzy", (1, 2, 4, 5, 6))]


@pytest.mark.parametrize(("rules", "dice"), HANDS)
def test_every_action_round_trips_through_its_move_and_its_words(rules, dice):
    position = Position(dice, rules=rules)
    for action in range(Model(rules).n_actions):
        move = decode_action(action, dice, rules)
        again = box_action(move, rules) if isinstance(move, str) else keep_action(dice, move)
        assert again == action == parse_move(describe_move(action, position), position)


def test_the_helpers_name_the_moves_that_the_game_makes():
    model, dice = Model("mini"), np.array([4, 1, 4, 2])
    observation = model.observe(Position(dice, rules="mini"))
    kept = model.outcomes(observation, keep_action(dice, [4, 2, 4])).observations
    rolls = {decode_observation(one, "mini").dice for one in kept}
    assert rolls == {(1, 2, 4, 4), (2, 2, 4, 4), (2, 3, 4, 4), (2, 4, 4, 4)}
    assert model.sample(observation, box_action("Fours", "mini"))[1] == 8


def test_a_position_is_normalised_and_starts_after_a_first_roll():
    position = Position(np.array([3, 1, 2]), card={"Aces": np.int8(2)}, rules="tiny")
    assert position == Position((1, 2, 3), 1, {"ones": 2}, 0, resolve_rules("tiny"))
    assert (position.score, position.offers()["straight"]) == (2, 10)
    assert replace(position, rolls_left=0).rolls_left == 0
    assert describe_move(box_action("ones", "tiny"), position) == "score in ones"


def test_a_position_is_checked_under_the_rules_of_the_game_that_it_is_for():
    official = resolve_rules("official")
    position = Position(card={"yahtzee": 50, "ones": 5}, yahtzee_bonuses=1)
    assert check_position(position, official) == replace(position, rules=official)
    with pytest.raises(InputError, match="pay at most 0"):
        check_position(position, replace(official, max_yahtzee_bonuses=0))
    with pytest.raises(InputError, match="cannot hold 7"):
        check_position(Position(card={"ones": 7}), official)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: keep_action([1, 2, 2], [2, 2, 2]), "cannot be kept"),
        (lambda: keep_action([1, 2, 2], [2, 1, 2]), "score a box"),
        (lambda: keep_action("122", []), "dice must be a list"),
        (lambda: keep_action([1, 2], 2), "kept must be a list"),
        (lambda: box_action("sixes", "tiny"), "no box called 'sixes'"),
        (lambda: decode_action(12, [1, 2, 3], "tiny"), "from 0 to 11"),
        (lambda: decode_action(0, [1, 2, 3]), "Expected 5 dice"),
        (lambda: describe_move(-1, Position()), "from 0 to 43"),
        (lambda: describe_move(3, "44456"), "must be a Position"),
        (lambda: describe_move(3, {}, rules="classic"), "has no dice"),
        (lambda: parse_move("chance", Position()), "no dice"),
        (lambda: Position([1, 2, 4], rules="tiny"), "from 1 to 3"),
        (lambda: Position(rolls_left=3), "from 0 to 2"),
        (lambda: Position(card={"ones": 1, "aces": 2}), "ones twice"),
        (lambda: Position(card={"ones": 1.5}), "score in ones"),
    ],
)
def test_bad_input_is_refused_with_its_cause(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
