import itertools
import random
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from yahtzee_env import Position, describe_move, resolve_rules
from yahtzee_env.game import presets
from yahtzee_env.text.prompts import legal_moves_of
from yahtzee_env.text.replies import MAX_REPLY, read_reply

POSITION = Position([2, 2, 4, 4, 4], card={"ones": 3, "sixes": 12})
LAST_ROLL = Position([2, 2, 4, 4, 4], 0, {"ones": 3})
WRAPPINGS = [
    "{}",
    "Answer: {}",
    "answer: {}.",
    "ANSWER:{}\r\n",
    "**Answer:** {}",
    "**Answer**: `{}`",
    "> **Final answer: {}**",
    "### Final Answer\n\n{}",
    "Answer:\n```text\n{}\n```",
    'Answer: "{}"',
    "Answer: <{}>",
    "Answer: <b>{}</b><|im_end|>",
    "<answer>{}</answer> or so I think",
    "<answer>\n  {}\n</answer>",
    "<answer>Answer: {}</answer>",
    "$\\boxed{{{}}}$ beats chance",
    "Answer: \\[ \\boxed{{\\text{{{}}}}} \\]",
    '```json\n{{"answer": "{}", "reason": "not chance"}}\n```',
    "I could keep 2 2, or take chance. Answer: {}",
    "Answer: chance\nNo, wait.\nAnswer: {}",
    "\\boxed{{chance}} is wrong.\n<answer>{}</answer>",
    "Answer: chance. On second thought, the answer is {}.",
    "Answer: {}\n\nThis answer is good. The next best move is chance.",
    "Answer: {}\n\nAnswer:",
    "Answer: {} (chance is worse)",
    "Answer: {}, because chance can wait",
    "Answer: {}. Question: what about chance?",
    "<think>Answer: chance</think>{}",
    "Answer: chance?</think>\n\n{}",
    "Answer: {}\n<think>Answer: chance</think>",
    "Answer: {}\n<think>Or rather\nAnswer: chance",
    "Chance pays 16. The best move is **{}**.\nGood luck!",
    "Chance pays 16.\n\n{}",
    "Chance pays 16. **{}**",
    "[THINK]Answer: chance[/THINK]{}",
    "Final answer — {}",
    "Answer:\n\n1. {}",
    "**Answer: {}** 🎲",
    "Answer: {} → the best",
    "Answer: {}, you have 1 winner!",
    'The answer can be "{}".',
    "The answer to this question is: {}.",
    "The answer is {}, with two boxes left.",
    "{} is the answer.",
    "We choose - {}. The total score is 0.",
    "<|channel>thought\nAnswer: chance\n<channel|>My move is {}.",
    "<|channel|>analysis<|message|>Answer: chance<|end|><|channel|>final<|message|>{}<|return|>",
    "<|begin_of_thought|>Answer: chance<|end_of_thought|>{}",
    "<seed:think>Answer: chance</seed:think>{}",
    "Answer: {}<turn|>",
    "Answer: {}<\uff5cend\u2581of\u2581sentence\uff5c>",
    "The answer is <|begin_of_box|>{}<|end_of_box|>.",
    "With a pair in hand we get $\\fbox{{{}}}$ here.",
    "<final_answer>{}</final_answer>",
    "Final answer\uff1a{}\u3002",
    "My move\uff1a\u200b{}",
    '{{"thought": "Answer: chance {{or not}}", "final_answer": "{}"}}',
    '{{"dice": [2, 2, 4, 4, 4], "bestMove": "{}", "other_move": "chance"}}',
    '{{"name": "play", "arguments": {{"move": "{}"}}}}',
    '{{"final_answer": "{}", "reason": "it is cut o',
    "1. Keep 2 2\n2. Chance\nGiven all that, the best move is {}.",
    "One possible move is chance. My move is {}.",
    "Answer: chance\nNo. The final answer is $\\boxed{{{}}}$.",
    "### Answer\nThe dice are good so we get \\boxed{{{}}}",
    "Answer: {0}\nWait, let me check. Yes, {0} has the best chance of winning.",
    "Answer: {}\nI hope to roll a 4 for a yahtzee later, and keep threes open.\n\n25",
]


def said(reply, position=POSITION):
    action, status = read_reply(reply, position)
    return describe_move(action, position) if status == "legal" else status


@pytest.mark.parametrize("wrapping", WRAPPINGS)
def test_the_last_answer_counts_however_it_is_wrapped(wrapping):
    assert said(wrapping.format("keep 4 4")) == "keep 4 4"
    assert said(wrapping.format("Full House")) == "score 25 in full house"
    assert said(wrapping.format("roll all")) == "roll all five dice"


@pytest.mark.parametrize(
    ("reply", "move"),
    [
        ("Answer: Keep [4, 4, 4]", "keep 4 4 4"),
        ("Answer: keep **4 4** and reroll the rest", "keep 4 4"),
        ("Answer: keep the three 4s to go for a Yahtzee", "keep 4 4 4"),
        ("Answer: I choose to reroll the 2s", "keep 4 4 4"),
        ("The fours look good. So I'll keep the 4s.", "keep 4 4 4"),
        (r"\boxed{\text{keep } 4,\ 4}", "keep 4 4"),
        (r"\boxed{full\_house}", "score 25 in full house"),
        ("Answer: Three-of-a-Kind (16 points)", "score 16 in three of a kind"),
        ("Answer: score 16 in fours", "score 12 in fours"),
        ("Answer: ful house", "score 25 in full house"),
        ("Answer: The yahtzee.", "score 0 in yahtzee"),
        ("Answer: Keep 2 4 (fours).", "keep 2 4"),
        ("Answer: keep 4 4 4; roll 2 dice", "keep 4 4 4"),
        ("Answer: open box twos", "score 4 in twos"),
        ('You chose to choose the box marked "twos", where the 2s add up', "score 4 in twos"),
        (None, "empty"),
        (" \n", "empty"),
        ("What have I got so far?", "unreadable"),
        ("Answer: keep 4 4\nAnswer: banana", "unreadable"),
        ("Answer: small straight is bad", "unreadable"),
        ("<think>Answer: chance", "unreadable"),
        ("My options:\n- chance\n- keep 4 4", "unreadable"),
        ("I draw a card.\n2.", "unreadable"),
        ("Here is the answer:\n2. Open the", "unreadable"),
        ("I will keep adding points. Then I'll roll", "unreadable"),
        ("If I choose chance, I get 16.", "unreadable"),
        ("Answer: keep", "ambiguous"),
        ("Answer: open box", "ambiguous"),
        ("Answer: straight", "ambiguous"),
        ("Answer: keep 4 4 or full house", "ambiguous"),
        ("Answer: small straight or twos", "ambiguous"),
        ("Answer: keep 5 5", "illegal"),
        ("Answer: reroll (5 5)", "illegal"),
        ("Answer: keep 2 2 4 4 4", "illegal"),
        ("Answer: chance\nAnswer: sixes", "illegal"),
    ],
)
def test_a_reply_gives_its_move_or_the_reason_why_it_has_none(reply, move):
    assert said(reply) == move


PAIRS = Position([1, 1, 5, 6, 6])
TWO_MINDS = [
    "Answer: {}\nActually, on second thought, I'll {}.",
    "Answer: {}. Actually, {} is better.",
    "Answer: {}\nThis beats the naive answer: {}.",
    "Answer: {}\nThis beats the naive Answer: {}",
    "Answer: {}\nMy move is {}.",
    "Answer: {}\nIf they were other dice, the answer is {}.",
    "Answer: {}\nI'll {}.",
    "Answer: {}\nI think I should {} instead.",
    "Answer: {} (or {})",
    "\\boxed{{{}}} beats \\boxed{{{}}}",
    "I'll {}. The naive answer is {}.",
    "Move: {}\nMove: {}",
    "- {} (good)\nLet me also consider\n{}",
    "{}. Hmm, no, {}",
]


@pytest.mark.parametrize("wrapping", TWO_MINDS)
def test_a_reply_that_fits_two_moves_is_ambiguous_and_one_that_repeats_its_move_is_not(wrapping):
    moves = {"keep 1 1 6 6": "keep 1 1 6 6", "keep 6 6": "keep 6 6", "take ones": "score 2 in ones"}
    for first, second in itertools.product(moves, repeat=2):
        expected = moves[first] if first == second else "ambiguous"
        assert said(wrapping.format(first, second), PAIRS) == expected


@pytest.mark.parametrize(
    ("reply", "move"),
    [
        ("Options:\nkeep 6 6\nLet me also consider:\nkeep 5 6", "unreadable"),
        ("Let me consider:\n\nkeep 5 6", "unreadable"),
        ("Answer: chance\nThinking more, it is wiser to keep both 6s here.", "ambiguous"),
        ("Answer: chance\nHowever, keeping the sixes is better.", "ambiguous"),
        ("Answer: keep 1 1\nChance would be better.", "ambiguous"),
        ("Answer: keep 1 1\nOn second thought, 6 6.", "ambiguous"),
        ("Answer: keep 1 1\nWait, that is wrong. I should", "ambiguous"),
        ("Answer: keep 1 1\nNo, wait: keep 6 6 6", "ambiguous"),
        ("Answer: keep 6 6\nI keep the sixes, and reroll the 1s and the 5.", "keep 6 6"),
        ("Answer: keep 6 6\nWe reroll the three other dice.", "keep 6 6"),
        ("Keep 1 1? Too low.\nSo I'll keep 6 6.", "keep 6 6"),
        ("Answer: re\u2011roll 1 1 5", "keep 6 6"),
        ("Answer: keep 6\u20116", "keep 6 6"),
        ('{"action": "keep", "dice": [6, 6]}', "keep 6 6"),
        ('```json\n{"dice": [1, 1, 5], "action": "Reroll", "rolls_left": 2}\n```', "keep 6 6"),
        ('{"action": "reroll", "dice_to_keep": [6, 6], "box": null}', "keep 6 6"),
        ('{"keep": [6, 6], "reroll": [1, 1, 5]}', "keep 6 6"),
        ('{"action": "keep", "dice": []}', "roll all five dice"),
        ('{"action": "score", "category": "sixes"}', "score 12 in sixes"),
        ('{"action": "reroll", "indices": [1, 5]}', "unreadable"),
        ('{"action": "reroll", "which": "1 1 5"}', "ambiguous"),
        ('{"action": "reroll_dice", "dice": [1, 1, 5]}', "keep 6 6"),
        ('{"action": "roll"}', "roll all five dice"),
        ('{"answer": "Answer: keep 6 6"}', "keep 6 6"),
        ("keep 1 1 6 6 (or chance).", "ambiguous"),
        ('{"move": "keep 1 1", "answer": "chance"}', "unreadable"),
        ('Answer: keep 6 6\n{"dice": [1, 1, 5, 6, 6]}', "keep 6 6"),
        ("Action: reroll\nDice: 1 1 5", "ambiguous"),
    ],
)
def test_no_move_is_played_but_the_one_that_is_meant(reply, move):
    assert said(reply, PAIRS) == move


def test_a_keep_is_illegal_after_the_last_roll():
    assert said("Answer: keep 4 4", LAST_ROLL) == "illegal"


def test_a_face_in_words_is_its_box_only_when_it_cannot_be_a_keep():
    assert (said("Answer: Four", LAST_ROLL), said("Answer: Four")) == (
        "score 12 in fours",
        "ambiguous",
    )


def test_the_limit_on_length_is_exact():
    longest = "\nAnswer: keep 4".rjust(MAX_REPLY, "x")
    assert (said(longest), said(longest + " ")) == ("keep 4", "overlong")


ODD_NAMES = ["keep 1", "this or that", "a (b)", "#1", "$$", "für_dich", "so big"]


@pytest.mark.parametrize("rules", [*presets.NAMES, {"boxes": {name: {} for name in ODD_NAMES}}])
def test_every_listed_move_is_read_as_itself(rules):
    rules = resolve_rules(rules)
    dice = random.Random(0).choices(range(1, rules.faces + 1), k=rules.dice)
    position = Position(dice, rules=rules)
    for action, move in legal_moves_of(position).items():
        assert read_reply(f"Answer: {move}", position) == (action, "legal")


PIECES = "Answer:|<answer>|</answer>|<think>|</think>|\\boxed{|}|keep|roll|4|99|ones|full|or|\n|*|("


@pytest.mark.slow
@given(st.lists(st.sampled_from(PIECES.split("|")) | st.text(max_size=4)).map(" ".join))
def test_any_reply_gives_a_legal_action(reply):
    for position in (POSITION, LAST_ROLL):
        assert read_reply(reply, position).action in legal_moves_of(position)


REPEATED = ["<think>", "</think>", "\\boxed{", "Answer:", "answer is 1 ", " ", "\n", "*", "4 ", "{"]
REPEATED += ['{"a": 1}', "{{}", "keep 4 ", "but ", "Move: twos. ", "\u0301\u0316"]


@pytest.mark.slow
@pytest.mark.parametrize("piece", REPEATED)
def test_the_longest_reply_is_read_quickly(piece):
    start = time.process_time()
    for opening in ("a", "Answer: twos\n"):
        read_reply(f"{opening}{piece * ((MAX_REPLY - 20) // len(piece))}a", POSITION)
    assert time.process_time() - start < 2  # quadratic work would take minutes
