import contextlib
import copy
import dataclasses
import json
import pickle
from pathlib import Path

import gymnasium as gym
import pytest
from hypothesis import given
from hypothesis import strategies as st

from any_game import HOUSE, HUGE
from yahtzee_env import Position, Rules, box_action, describe_move, parse_move
from yahtzee_env.game import presets
from yahtzee_env.game.position import check_position
from yahtzee_env.game.rules import as_file, as_stored, preset, resolve_rules
from yahtzee_env.support.errors import InputError
from yahtzee_env.text.describing import describe_game
from yahtzee_env.text.notation import parse_card

CLEAN = """\
dice: 4
faces: 4
upper_target: 20
upper_bonus: 10
boxes:
  threes: {face: 3}
  fours: {face: 4}
  två par: {alike: [2, 2]}
  run: {run: 3, pays: 15}
  chance: {}
"""
ODD = ["no", "1e3", "<<", "a: b # c", "🎲", "~", "x, y]", "❤️", "☀️", "q\x85\x90\nq\xa0q"]
ODD_NAMES = {"boxes": dict.fromkeys(ODD)}
GAMES = [*presets.NAMES, HOUSE, HUGE, ODD_NAMES, "joker=free", "base=mini, rolls=2", "rolls=4"]


def from_file(content):
    Path("g.yaml").write_bytes(content.encode() if isinstance(content, str) else content)
    return resolve_rules("g.yaml")


@pytest.mark.parametrize("given", GAMES, ids=lambda given: str(given)[:20])
def test_rules_survive_a_round_trip_through_every_form(given):
    rules = resolve_rules(given)
    spec = gym.make("Yahtzee-v0", rules=rules).spec
    forms = [str(rules), as_stored(rules), json.loads(spec.to_json())["kwargs"]["rules"]]
    forms += [pickle.loads(pickle.dumps(rules)), copy.deepcopy(rules), dataclasses.replace(rules)]
    forms += [
        from_file(as_file(rules)),
        from_file(as_file(rules, False).encode("ascii")),
        eval(repr(rules)),
    ]
    forms.append(from_file(json.dumps(dataclasses.asdict(rules))))
    assert {resolve_rules(form) for form in forms} == {rules}


def test_a_box_whose_name_looks_like_a_number_or_a_date_keeps_that_name():
    names = ["1_2_3", "010", "1.50", "2024-01-01", "null", "True"]
    assert list(from_file("boxes:\n" + "".join(f"  {name}:\n" for name in names)).boxes) == names


def test_a_file_with_boxes_has_no_bonus_or_joker_and_one_without_changes_a_preset():
    own = resolve_rules({"base": "official", "boxes": {"chance": {}}})
    assert (own.dice, own.upper_bonus, own.joker, own.max_yahtzee_bonuses) == (5, 0, "none", 0)
    assert from_file("rolls: 2") == Rules(rolls=2)
    assert from_file("base: Yatzy\nin_order: yes") == dataclasses.replace(
        preset("yatzy"), in_order=True
    )


@pytest.mark.parametrize("changes", [{"upper_bonus": 100}, {"base": "mini", "rolls": 2}])
@pytest.mark.parametrize("env_id", ["Yahtzee-v0", *presets.ENV_IDS])
def test_a_file_of_changes_gives_the_same_game_as_a_dict_of_them(env_id, changes):
    Path("house.yaml").write_text(json.dumps(changes))
    from_dict = gym.make(env_id, rules=changes).unwrapped.rules
    assert gym.make(env_id, rules="house.yaml").unwrapped.rules == from_dict


def test_a_file_with_its_own_boxes_is_the_same_game_under_every_id():
    rules = from_file("Boxes: {sixes: {face: 6}}")
    assert gym.make("YahtzeeTiny-v0", rules="g.yaml").unwrapped.rules == rules


@pytest.mark.parametrize("control", "\u202e\u2067\u200f\u061c\x1b\x9b", ids=ascii)
def test_a_control_character_in_a_name_is_shown_escaped_and_can_be_typed_so(control):
    name = f"a{control}b"
    rules = resolve_rules({"boxes": {name: {"alike": [5]}}, "joker": "free"})
    position = Position((1, 2, 3, 4, 5), rules=rules)
    shown = [str(rules), repr(rules), as_file(rules), *describe_game(rules)]
    for move in (describe_move(31, position), describe_move(31, position, False), name):
        assert parse_move(move, position) == 31
        shown += [move] * (move != name)
    for call in (
        lambda: box_action("other", rules),
        lambda: parse_move("ab 7", position),
        lambda: parse_card("ab=0, ab=0", rules),
        lambda: Position(card={name: -1}, rules=rules),
        lambda: check_position({"card": {name: 7}}, rules),
    ):
        with pytest.raises(InputError, match=r"a\\[ux]\w+b") as error:
            call()
        shown.append(str(error.value))
    assert [text for text in shown if control in text] == []
    assert from_file(as_file(rules)) == resolve_rules(str(rules)) == rules


def test_the_order_of_the_boxes_is_part_of_the_rules_and_they_cannot_change():
    boxes = {"a": {}, "b": {"run": 2}}
    rules = resolve_rules({"boxes": boxes})
    assert rules != resolve_rules({"boxes": dict(reversed(boxes.items()))})
    boxes["b"]["run"] = 3
    assert rules.boxes["b"] == {"run": 2}
    with pytest.raises(TypeError, match="cannot be changed"):
        rules.boxes["b"]["run"] = 3


@pytest.mark.filterwarnings("ignore:.*read as Windows-1252")
@pytest.mark.parametrize(
    "content",
    [
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")),
        CLEAN.replace("\n", " \t\r\n\r\n"),
        CLEAN.replace("20", "2e1").replace("15", '"15"').replace("[2, 2]", '"2, 2"'),
        CLEAN.replace("dice", "Dice").replace("{}", "{pays: Matched}"),
        CLEAN.replace(" {}", "").replace(" {face: 4}", "\n    face: 4.0"),
    ],
)
def test_a_rules_file_as_people_save_it_equals_the_clean_one(content):
    assert from_file(content) == from_file(CLEAN)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("pays: 15", "pays: 1,000", "line 9: '000' stands alone. Write 1000 with no comma"),
        ("dice: 4", "in_order:", "line 1: in_order must be true or false, not None"),
        ("faces", "sides", "g.yaml, line 2: unknown key 'sides'"),
        ("{run: 3,", "{rum: 3,", "line 9: unknown key 'rum'. Did you mean 'run'"),
        ("run: 3", "run: 5", "line 9: no roll can fit the box 'run': it needs 5 dice"),
        ("face: 4", "face: 5", "line 7: no roll can fit the box 'fours': it needs a 5"),
        ("[2, 2]", "[3, 2]", "line 8: no roll can fit the box 'två par'"),
        ("chance", "Två-Par", "line 10: the names 'två par' and 'Två-Par' read the same"),
        ("chance", "threes", "line 10: the key 'threes' is given twice"),
        ("chance", "'...'", "line 10: '...' cannot name a box"),
        ("dice: 4", "dice: 7", "line 1: dice must be a whole number from 1 to 6, not 7"),
        ("faces: 4", "faces: 9", "line 2: faces must be a whole number from 2 to 8"),
        ("dice: 4", "rolls: 5", "line 1: rolls must be a whole number from 1 to 4"),
        (
            "  chance: {}",
            "".join(f"  b{n}:\n" for n in range(17)),
            "line 5: .* from 1 to 20, not 21",
        ),
        ("pays: 15", "pays: lots", "line 9: the box 'run': pays is matched, all or a number"),
        ("{face: 3}", "{face: 3, run: 2}", "line 6: .*face and run, but a box needs one thing"),
        ("{face: 3}", "3", "line 6: the box 'threes': It must be keys and values"),
        ("target: 20", "target: 29", "line 3: upper_target is 29, but .* at most 28"),
        ("upper_target: 20", "rolls: 3", "line 4: upper_bonus needs an upper_target"),
        ("faces: 4", "joker: free", "line 2: joker needs a Yahtzee box"),
        ("faces: 4", "max_yahtzee_bonuses: 1", "line 2: max_yahtzee_bonuses needs a Yahtzee box"),
        ("faces: 4", "base: yatsy", "line 2: Unknown base 'yatsy'. Did you mean 'yatzy'"),
        (CLEAN, "# fewer\ndice: 4", "line 2: no roll can fit the box 'full_house'"),
        ("upper_bonus: 10", "rolls: 3", "line 3: upper_target needs an upper_bonus"),
        ("{run: 3, pays", "{run: 5, paws", "(?s)line 9: unknown key 'paws'.*line 9: no roll"),
        ("faces: 4", "base: x\nrolls: 9", "(?s)line 2: Unknown base.*line 3: rolls"),
        ("chance", '"a\\ud83c"', "line 10: .* cannot name a box"),
        (CLEAN, "", "g.yaml: expected keys and values"),
        ("4\nfaces: 4", "0\nfaces: 0", "(?s)line 1: dice.*line 2: faces"),
    ],
    ids=lambda value: value[:25],
)
def test_bad_rules_get_the_file_the_line_and_the_cause(old, new, message):
    with pytest.raises(InputError, match=message):
        from_file(CLEAN.replace(old, new))


numbers = st.integers(-1, 9) | st.sampled_from([None, True, "all", "2", 1.5, [], {}, [[1]], [{}]])
needs = st.dictionaries(
    st.sampled_from(["face", "alike", "same_face", "run", "shows", "pays"]),
    numbers | st.lists(st.integers(0, 4), max_size=3),
    max_size=2,
)
keys = st.sampled_from(["dice", "faces", "rolls", "upper_target", "joker", "base", "in_order"])


@pytest.mark.slow
@given(st.dictionaries(keys, numbers, max_size=2), st.dictionaries(st.text(max_size=3), needs))
def test_any_settings_give_a_game_that_can_be_played_or_a_clear_error(settings, boxes):
    with contextlib.suppress(InputError):
        rules = resolve_rules({"dice": 3, "faces": 4} | settings | {"boxes": boxes})
        assert gym.make("Yahtzee-v0", rules=rules).reset(seed=0)[1]["action_mask"].any()
        assert resolve_rules(str(rules)) == rules
