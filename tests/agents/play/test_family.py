"""What people type on the command line and at the prompts, and what comes of it."""

import json
import os
import re
from pathlib import Path

import pytest

from helpers import refusal, yahtzee
from yahtzee_agents.play.match import Match, read_game
from yahtzee_agents.players.loading import BUILT_IN
from yahtzee_env.game import presets


def play(*arguments, typed=()):
    status, out, err = yahtzee("play", *arguments, typed="".join(f"{line}\n" for line in typed))
    assert status == 0, err
    return out


def sheet(*typed, rules="classic"):
    return play("--own-dice", "--rules", rules, typed=typed)


def match(path="yahtzee-game.json"):
    return Match(read_game(Path(path)))


def card():
    return match().positions()[0].card


@pytest.mark.parametrize(
    ("words", "seats", "said"),
    [
        ("Grandma and Mia", {"Grandma": None, "Mia": None}, "People: Grandma and Mia."),
        ("Ann, Ben, & Mia", dict.fromkeys(["Ann", "Ben", "Mia"]), "People: Ann, Ben and Mia."),
        ("Mia Computer", {"Mia": None, "Computer": "expert"}, "Computer: Computer (expert)."),
        ("against the cpu", {"You": None, "cpu": "expert"}, "Person: You."),
        ("Mia vs random", {"Mia": None, "random": "random"}, "Person: Mia. Computer: random."),
        ("Ann/Ben Mia", {"Ann/Ben": None, "Mia": None}, "People: Ann/Ben and Mia."),
        ("Mia exprt", {"Mia": None, "exprt": None}, "quit and type expert."),
        ("Mia robot", {"Mia": None, "robot": None}, "robot is a person here."),
        ("Mia yatzy", {"Mia": None, "yatzy": None}, "Did you mean --rules yatzy?"),
        ("Ann,Ben", {"Ann,Ben": None}, "put only spaces between"),
        ("3", {"3": None}, "name each one"),
        ("old/run-1", {"old/run-1": None}, "No run folder has that path."),
    ],
)
def test_the_start_says_who_is_a_person_and_points_out_a_typo(words, seats, said):
    assert said in play(*words.split(), "--own-dice")
    assert {seat.name: seat.agent for seat in match().seats} == seats
    assert "Going on with" in play(*words.split(), "--resume")


def test_ordinary_names_are_not_taken_for_typos():
    names = ["Ted", "Pop", "Randy", "Brandon", "Andy", "Greta", "Pascual", "Ann/Ben"]
    assert "is a person here" not in play(*names, "--own-dice")


@pytest.mark.parametrize(
    ("word", "cause"),
    [
        ("runs/gone", "no agent or run folder"),
        ("./gone", "no agent or run folder"),
        ("gone.zip", "no agent or run folder"),
        ("house.yaml", "put --rules before it"),
        ("gone.json", "gone.json: No such file"),
    ],
)
def test_a_files_name_is_never_taken_for_a_player(word, cause):
    assert cause in refusal("play", "Ann", word)
    assert list(Path().iterdir()) == []


def test_a_saved_game_goes_on_by_its_name_or_as_the_newest():
    assert "no saved game" in refusal("play", "--resume")
    for age, name in enumerate(["mine.json", "yahtzee-game.json"]):
        play("--own-dice", "--save", name)
        os.utime(name, (1e9 - age, 1e9 - age))
    Path("other.json").write_text("{}")
    assert "Going on with mine.json" in play("--resume", "--pause", 0)
    assert "Going on with yahtzee-game.json" in play("yahtzee-game.json")
    assert "Going on with mine.json" in play("--resume=mine.json")
    Path("yahtzee-game-2.json").write_text('{"format_ver')
    assert "yahtzee-game-2.json, line 1" in refusal("play", "--resume")


def test_the_help_lists_every_agent_and_explains_every_game():
    out = " ".join(play("--help").split())
    agents = out[out.index("from easy to hard") : out.index("Games, for")]
    assert set(BUILT_IN) <= set(re.findall(r"[\w-]+", agents))
    assert agents.index("random") < agents.index("expert") < agents.index("tactician")
    assert all(f"{name} {presets.summary(name)}" in out for name in presets.NAMES)


def test_boxes_gives_what_each_pays_now_and_at_most():
    out = sheet("chance 22", "12345", "boxes", rules="yatzy")
    assert re.search(r"small straight +\(15\) +the dice 1 2 3 4 5: 15 points", out)
    assert re.search(r"chance +22 +any dice: all the dice, added up, 30 at most", out)


def test_an_ambiguous_move_waits_for_an_answer():
    out = sheet("23666", "6", "yes", "roll", "no", "6", "hello", "b", "done", "stop")
    assert "a) keep 6   b) keep 6 6 6   c) score 18 in sixes" in out
    assert "Do you mean: roll all five dice?" in out
    assert "I don't understand 'hello'. Type help" in out
    assert out.count("To end your turn, name a box") == 2
    assert match().moves == []
    play("--resume", typed=["6", "B)", "1 6", "roll", "a"])
    assert [move.action for move in match().moves] == [0b11100, 0b01110]


@pytest.mark.parametrize("first", ["roll", "roll two dice", "roll 5"])
def test_dice_typed_after_an_entry_about_rolling_are_ambiguous(first):
    out = sheet("23666", first, "2 3")
    assert "a) keep 2 3 and roll 6 6 6   b) keep 6 6 6 and roll 2 3" in out
    assert match().moves == []
    play("--resume", typed=[first, "2 3", "b", "1 2", "666"])
    assert [move.action for move in match().moves] == [0b11100, 0b11100]


def test_a_second_yahtzee_is_told_how_to_get_its_bonus():
    assert sheet("yahtzee", "yahtzee", "yahtzee 100").count("For another one, type its dice") == 2
    assert "For another one" not in sheet("yahtzee x", "yahtzee")


def test_a_roll_says_which_dice_are_new():
    play("--seed", 4)
    first = match().positions()[0].dice[0]
    out = play("--resume", typed=[f"keep a {first}"])
    rolled = re.search(rf"You kept {first}, and rolled ([\d ]+)\.", out)[1]
    assert sorted([first, *map(int, rolled.split())]) == list(match().positions()[0].dice)


def test_a_house_box_can_have_the_name_of_a_command():
    Path("r.yaml").write_text("boxes: {help: {}, done: {}, stop: {}, 'no': {}}")
    out = sheet("12345", "help", "score help", "12345", "done", "stop 9", rules="r.yaml")
    assert "For the box of that name, type: score help" in out
    assert card() == {"help": 15, "done": 15, "stop": 9}


@pytest.mark.parametrize(
    ("entries", "scored"),
    [
        ("chance 22|22 in chance|Chance: 22", {"chance": 22}),
        ("12345 large straight|large straight|large 5,4,3,2,1|2 3 4 5 6 large 40|straight 40",
         {"large_straight": 40}),
        ("cross out yahtzee|yahtzee x|yahtzee -|yahtzee 0|12345 yahtzee", {"yahtzee": 0}),
        ("three fours|3 4s|fours 12|I got 12 in fours|final 44412 fours", {"fours": 12}),
        ("three fours please|3 fours for 12|Four 12|Four=12|44412 four", {"fours": 12}),
        ("four four four one two fours|You got three fours|you: fours 12", {"fours": 12}),
        ("fours 4|4 in fours|fours 4 points|one four|4 in four", {"fours": 4}),
        ("3 of a kind 17|33344 3 of a kind", {"three_of_a_kind": 17}),
    ],
)  # fmt: skip
def test_a_score_sheet_takes_a_turn_in_one_entry_and_undoes_it_in_one(entries, scored):
    for entry in entries.split("|"):
        sheet(entry)
        assert (entry, card(), match().awaits_dice) == (entry, scored, True)
        Path("yahtzee-game.json").unlink()
    sheet(entry, "undo")
    assert match().saved.steps == []


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        (["chance 31"], "It can hold 5 to 30."),
        (["four of a kind 4"], "It can hold 0, 5 to 30."),
        (["fours 10"], "It can hold 0, 4, 8, 12, 16, 20."),
        (["sixes"], "Add the points or the dice"),
        (["4 fours"], "a) 16 in fours   b) 4 in fours"),
        (["three fours for 16"], "3 x 4 is 12, not 16."),
        (["1 2 twos"], "Add the points or the dice"),
        (["Four 22"], "The fours box cannot hold 22"),
        (["five 5"], "a) 5 in fives   b) the dice 5 5 5 5 5"),
        (["44412", "keep 444", "two sixes"], "a) 12 in sixes   b) the dice 4 4 4 6 6"),
        (["1234 small"], "give its points or all five dice"),
        (["12345 chance 16"], "15 in chance, not 16"),
        (["chanse 22"], "Do you mean: 22 in chance?"),
        (["banana"], "or type help"),
        (["44412", "keep 444", "fours 4"], "With 4 4 4 kept"),
        (["44412", "keep 444", "fours 16"], "a) 16 in fours   b) 12 in fours, with 1 4 4 4 6"),
    ],
)
def test_a_wrong_or_ambiguous_entry_writes_nothing(typed, said):
    assert said in sheet(*typed)
    assert card() == {}


@pytest.mark.parametrize(
    ("name", "entry"),
    [
        ("Tom", "Tom got three fives"),
        ("Tom", "TOM: fives 15"),
        ("Tom", "fives 15 for Tom"),
        ("Tom", "Tom rolled 55512 fives"),
        ("Mark", "Mark, fives 15"),
        ("Ann Marie", "Ann Marie scored 15 in fives"),
        ("Chance", "Chance has three fives"),
    ],
)
def test_an_entry_may_name_the_player_whose_turn_it_is_and_no_other(name, entry):
    out = play("Ann", name, "--own-dice", typed=[entry, "Chance: 22", entry])
    assert out.count(f"It is Ann's turn, not {name}'s.") == 1
    assert [one.card for one in match().positions()] == [{"chance": 22}, {"fives": 15}]


def test_a_move_may_name_its_player_too():
    play("Tom", "--own-dice", typed=["Tom rolled 12666", "Tom keeps the sixes"])
    assert match().held == (6, 6, 6)


def test_a_turn_may_end_in_one_entry_after_rolls_that_were_typed():
    sheet("two ones and three fours", "44446 fours", "12345", "12345 large", "12356", "keep 1 2 3")
    play("--resume", typed=["4 6 small straight"])
    assert card() == {"fours": 16, "large_straight": 40, "small_straight": 30}


def test_points_alone_earn_a_yahtzee_bonus_only_when_the_dice_must_be_a_yahtzee():
    out = sheet("yahtzee", "sixes 30", "chance 20", "twos 4")
    assert match().positions()[0].yahtzee_bonuses == 1
    assert out.count("If that was a Yahtzee") == 1


def test_dice_that_were_not_given_are_neither_saved_nor_reviewed():
    sheet("113 ones", rules="tiny")
    text = Path("yahtzee-game.json").read_text()
    assert "points" not in text
    out = play("--resume", typed=["twos 4", "threes x", "straight", "yahtzee", ""])
    game = json.loads(Path("yahtzee-game.json").read_text())
    assert game["format_version"] == 3
    assert game["steps"][1] == {"dice": [], "rolls_left": 0, "action": 8, "points": 4}
    assert "You: 31. With no dice for 4 turns" in out
    assert not re.search("Turn [2-5], with", out)


@pytest.mark.parametrize(
    "edit", [{"points": 5}, {"action": 0}, {"action": None}, {"action": 80}, {"dice": [2, 2, 1]}]
)
def test_saved_points_that_cannot_have_been_scored_are_refused(edit):
    sheet("twos 4", rules="tiny")
    game = json.loads(Path("yahtzee-game.json").read_text())
    Path("g.json").write_text(json.dumps(game | {"steps": [game["steps"][0] | edit]}))
    assert "step 1 cannot have happened" in refusal("play", "--resume", "g.json")
