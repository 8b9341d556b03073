import contextlib
import random
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from yahtzee_env import Position, describe_move, parse_move
from yahtzee_env.game.rulebook import rulebook_of
from yahtzee_env.game.rules import resolve_rules
from yahtzee_env.support.errors import InputError
from yahtzee_env.text.notation import meanings
from yahtzee_env.text.phrases import UnreadableError

HAND = Position((2, 3, 6, 6, 6), 1)
AWKWARD = ["6", "roll", "keep 6", "x", "cross out", "in a row", "a row", "it", "put it", "22", "⭐"]
SIX = {"dice": 6, "boxes": {"chance": {}}}
HOUSE = resolve_rules({"boxes": {name: {} for name in [*AWKWARD, "roll of honour"]}})


def moves(text, position=HAND, held=()):
    """What the text may mean, in words, with a question mark if a person would be asked."""
    found = meanings(text, position, held)
    words = " / ".join(describe_move(action, position) for action in found.actions)
    return words + "?" * (found.needs_asking or len(found.actions) > 1)


PHRASES = {
    "keep 6 6": "keep two sixes|keep both 6s|keep a pair of sixes|keep 2 x 6|hold two of the 6's"
    "|roll 2, 3 and a 6|keep the pair|66|keep 6 6 and roll the other three"
    "|keep 2 of the 6s|keep 6 x 2|keep sixes x2",
    "keep 6 6 6": "I want to keep the sixes please|keep all the 6s|save my sixes|keep 3 of a kind"
    "|keep all but the 2 and the 3|throw the two and the three again|get rid of 2 3|k666"
    "|roll everything except the sixes|keep sixes, roll the rest|keep 666 roll 23|keep three sixes",
    "keep 3 6 6": "keep two sixes and a three|keep two 6s and one 3|keep 3, 6, 6",
    "keep 2 3 6": "keep two three six",
    "keep 2 3": "roll the sixes, keep the rest",
    "keep 6": "keep 6|keep one six|keep a six",
    "roll all five dice": "roll all|roll them all again|reroll all 5|keep nothing|roll five dice",
    "score 23 in chance": "put it in chance|I\u2019ll take chance|chance 23|23 chance|chance=23|cha"
    "|write 23 points in the chance box|23666 chance|chance, please|2 3 6 6 6 chance 23",
    "score 0 in ones": "cross out ones|cross off the 1s|ones x|ones -|x ones|zero in aces|ones 0"
    "|scratch ones|cross out 1|take a zero for ones|cross my ones out",
    "score 18 in sixes": "score 6|sixes|6s|score six|put it in 6|score 18|score three sixes"
    "|sixes please|take sixes|score just the sixes|put it in the sixes|Six 18|six=18|18 in six"
    "|three sixes for 18",
    "score 0 in full house": "full|ful hous|house",
    "score 23 in three of a kind": "3 of a kind|three kind|kind|3 of a kind 23",
}


@pytest.mark.parametrize(
    ("text", "move"), [(text, move) for move, texts in PHRASES.items() for text in texts.split("|")]
)
def test_everyday_phrases_have_one_meaning(text, move):
    assert moves(text) == move == describe_move(parse_move(text, HAND), HAND)


@pytest.mark.parametrize(
    ("text", "choices"),
    [
        ("6", "keep 6 / keep 6 6 6 / score 18 in sixes?"),
        ("six", "keep 6 / keep 6 6 6 / score 18 in sixes?"),
        ("23", "keep 2 3 / score 23 in three of a kind / score 23 in chance?"),
        ("18", "score 18 in sixes?"),
        ("roll", "roll all five dice?"),
        ("roll the dice again", "roll all five dice?"),
        ("keep two 6", "keep 6 6 / keep 2 6?"),
        ("keep 2 6s", "keep 2 6 6 6 / keep 6 6?"),
        ("three sixes", "score 18 in sixes / keep 6 6 6?"),
        ("I got three sixes", "score 18 in sixes / keep 6 6 6?"),
        ("just the sixes", "score 18 in sixes / keep 6 6 6?"),
        ("take the three of a kind", "score 23 in three of a kind / keep 6 6 6?"),
        ("one three", "score 3 in threes / keep 3?"),
        ("the twos again", "keep 2 / keep 3 6 6 6?"),
        ("score 23", "score 23 in three of a kind / score 23 in chance?"),
        ("straight", "score 0 in small straight / score 0 in large straight?"),
        ("cross out twos", "score 2 in twos?"),
        ("chanse 23", "score 23 in chance?"),
        ("yatzhee", "score 0 in yahtzee?"),
        ("roll two", "keep 3 6 6 6?"),
        ("keep three", "keep 3?"),
        ("a pair of sixes", "keep 6 6?"),
        ("none", "roll all five dice?"),
    ],
)
def test_an_ambiguous_phrase_gives_all_its_meanings(text, choices):
    assert moves(text) == choices


def test_a_bare_roll_may_keep_what_was_kept_before():
    assert moves("roll", held=(6, 6)) == "keep 6 6 / roll all five dice?"
    assert moves("roll the rest", held=(6, 6)) == "keep 6 6 / roll all five dice?"
    assert moves("keep the same", held=(6, 6)) == "keep 6 6"


def test_a_range_of_faces_includes_those_between_its_ends():
    position = Position((1, 2, 3, 4, 6))
    for text in (
        "keep 1 to 4",
        "keep one through four",
        "keep 4 thru 1",
        "keep 4 to 1",
        "keep 1-2-3-4",
    ):
        assert moves(text, position) == "keep 1 2 3 4"
    for text in ("keep 1-4", "keep 1 – 4", "keep 1..4"):
        assert moves(text, position) == "keep 1 4 / keep 1 2 3 4?"
    assert moves("keep 1 to 3, 4-6", Position((1, 2, 3, 4, 6, 6), rules=SIX)) == "keep 1 2 3 4 6"
    assert moves("keep 2-6", position) == "keep 2 6"
    assert moves("keep 1 - 3 - 6", position) == "keep 1 3 6"


@pytest.mark.parametrize(
    ("dice", "text", "choices"),
    [
        ((3, 4, 4, 4, 6), "keep 3 fours", "'keep 3 4 4 4' or 'keep 4 4 4'"),
        ((1, 2, 3, 4, 6), "keep 1-4", "'keep 1 4' or 'keep 1 2 3 4'"),
        ((1, 2, 6, 6, 6), "just the sixes", "'score 18 in sixes' or 'keep 6 6 6'"),
        ((1, 2, 3, 4, 6), "the straight", "'score 30 in small straight' or 'keep 1 2 3 4'"),
        ((2, 2, 2, 3, 3), "keep 2x3", "'keep 3 3' or 'keep 2 2 2'"),
    ],
)
def test_parse_move_refuses_words_that_fit_two_moves_and_names_both(dice, text, choices):
    with pytest.raises(InputError, match=f"Did you mean {choices}"):
        parse_move(text, Position(dice))


def test_words_that_select_dice_mean_the_box_once_no_rolls_are_left():
    position = replace(HAND, rolls_left=0)
    for text in ("just the sixes", "three sixes", "take the sixes"):
        assert describe_move(parse_move(text, position), position) == "score 18 in sixes"


def test_a_box_named_after_a_word_about_rolling_may_be_the_dice_to_roll():
    actions = meanings("twos", HAND, after_roll=True).actions
    assert [describe_move(one, HAND) for one in actions] == ["score 2 in twos", "keep 3 6 6 6"]


@pytest.mark.parametrize("dice", ["six and " * 12, "1-3, " * 100])
def test_a_long_ambiguous_list_of_dice_is_refused_before_it_is_expanded(dice):
    with pytest.raises(UnreadableError):
        meanings(f"keep {dice}", HAND)


def test_parse_move_gives_the_literal_meaning_or_an_error():
    literal = {"6": "keep 6", "23": "keep 2 3", "roll": "roll all five dice"}
    for text, move in literal.items():
        assert describe_move(parse_move(text, HAND), HAND) == move
    for text in (
        "score 23",
        "cross out twos",
        "chanse",
        "18",
        "keep six",
        "keep 2 6s",
        "roll the rest",
    ):
        with pytest.raises(InputError, match="Did you mean"):
            parse_move(text, HAND)


def test_a_part_of_a_name_means_the_box_that_the_dice_fit():
    position = Position((1, 2, 3, 4, 6))
    assert moves("straight", position) == "score 30 in small straight"
    assert moves("keep the straight", position) == "keep 1 2 3 4"
    with pytest.raises(UnreadableError):
        meanings("roll a straight", position)
    assert moves("cross out straight", position) == "score 0 in large straight"
    filled = replace(position, card={"small_straight": 30})
    assert moves("straight", filled) == "score 0 in large straight?"


@pytest.mark.parametrize(
    "text",
    ["done", "hello", "yes", "not chance", "don't keep 6", "go for yahtzee", "the", "?"],
)
def test_unreadable_text_is_refused(text):
    with pytest.raises(UnreadableError):
        meanings(text, HAND)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("keep four sixes", "only three 6s"),
        ("keep both 2s", "only one 2"),
        ("roll two dice", "Say which dice"),
        ("roll both", "Say which dice"),
        ("roll 2 die", "Say which dice"),
        ("keep 3 of them", "Say which dice"),
        ("score two twos", "2 in twos, not 2"),
        ("keep the straight", "do not have that"),
        ("cross out", "Say which box"),
        ("score 40", "No open box"),
        ("chance 22", "23 in chance, not 22"),
    ],
)
def test_a_phrase_that_does_not_fit_the_dice_is_refused_with_the_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        meanings(text, HAND)


def test_a_custom_box_can_have_any_word_as_its_name():
    position, book = replace(HAND, rules=HOUSE), rulebook_of(HOUSE)
    for action, name in enumerate(book.names, start=book.n_keep_actions):
        assert parse_move(describe_move(action, position), position) == action
        assert parse_move(f"score {name}", position) == action
        assert action in meanings(name, position).actions
    assert moves("roll", position) == "roll all five dice / score 23 in roll?"
    assert moves("keep 6", position) == "keep 6 / score 23 in keep 6?"
    assert describe_move(parse_move("keep 6", position), position) == "keep 6"
    assert moves("honour", position) == moves("roll of hon", position)
    assert moves("please use x", position) == "score 23 in x"


WORDS = "keep roll score cross all but the two six sixes 6s 6 2 x and , pair rest dice 0 chance in"


@given(st.lists(st.sampled_from(WORDS.split()), max_size=6), st.integers(0, 1))
def test_any_words_give_legal_moves_or_a_clear_error(words, rolls_left):
    position = replace(HAND, rolls_left=rolls_left, card={"sixes": 12})
    with contextlib.suppress(InputError):
        actions = meanings(" ".join(words), position).actions
        assert actions
        assert all(action != 36 and (rolls_left or action > 30) for action in actions)


def test_parse_move_never_chooses_between_two_moves_unless_the_text_is_bare_dice():
    words, choose = [*WORDS.split(), "just", "take", "again", "2-6"], random.Random(0)
    texts = {" ".join(choose.choices(words, k=choose.randint(1, 3))) for _ in range(1500)}
    several = set()
    for text in texts:
        with contextlib.suppress(InputError):
            if len(meanings(text, HAND).actions) > 1 and text.strip("26, "):
                several.add(text)
    assert len(several) > 20
    for text in several:
        with pytest.raises(InputError, match=r"Did you mean .* or "):
            parse_move(text, HAND)
