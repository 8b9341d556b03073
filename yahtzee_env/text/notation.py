"""Dice, cards and moves, read as people type them and written as people say them."""

import re
from collections.abc import Iterable

from yahtzee_env.game.dice import keep_action, kept_dice
from yahtzee_env.game.rulebook import rulebook_of
from yahtzee_env.game.rules import Rules
from yahtzee_env.support.errors import InputError, check_type, quoted, whole_number
from yahtzee_env.support.strings import number_word, plain
from yahtzee_env.text.moves import box_action
from yahtzee_env.text.names import box_words, find_box, spelt_box
from yahtzee_env.text.position import Position

MAX_TEXT = 1000
CROSSES = r"[x×✗✘\-–—−]"  # what people write in a box that they give up
_SEPARATORS = r"[\s,;\-/+&.\[\]()]|\band\b"


def _tidy(text: str) -> str:
    if len(text) > MAX_TEXT:
        raise InputError(f"That is longer than {MAX_TEXT:,} characters.")
    return " ".join(plain(text).split())


def dice_words(dice: Iterable[int]) -> str:
    return " ".join(map(str, dice))


def parse_dice(text: str, rules: Rules) -> list[int]:
    """Any number of dice, from `44456`, `4 4 4 5 6` or `4,4,4,5,6`."""
    faces = re.sub(_SEPARATORS, "", _tidy(text))
    if wrong := re.search(f"[^1-{rules.faces}]", faces):
        raise InputError(
            f"Dice show 1 to {rules.faces}, so {quoted(wrong[0])} cannot be one of them."
        )
    return [int(face) for face in faces]


def parse_card(text: str, rules: Rules) -> dict[str, int]:
    """The boxes of `ones=3, Full House: 25, yahtzee=x`, where `x` or `-` is a crossed-out 0.

    Whether they can hold the points is not checked.
    """
    card: dict[str, int] = {}
    text = _tidy(text.replace("\n", ",")).strip("{}")
    crossed = f"""["']?{CROSSES}+["']?"""
    # Entries end at a comma, or at the space after a score that `=` or `:` led to.
    for entry in re.split(r"[,;]", re.sub(rf"([=:] ?(?:[0-9]+|{crossed})) ", r"\1,", text)):
        if not entry.strip():
            continue
        match = re.fullmatch(rf"(.+?)(?: ?[=:] ?| )(?:(-?[0-9]{{1,9}})|{crossed})", entry.strip())
        if not match:
            raise InputError(
                f"Cannot read {quoted(entry.strip())}. Write each box as name=points, "
                "or name=x if it is crossed out."
            )
        box = find_box(match[1], rules)
        if box in card:
            raise InputError(f"The card gives {box} twice.")
        card[box] = int(match[2] or 0)
    return card


def _named_dice(text: str, position: Position) -> list[int]:
    """The dice that `4 4 4`, `fours`, `all` or `none` picks from those in hand."""
    dice, count = position.dice, number_word(len(position.dice))
    if text in (
        "all",
        "everything",
        f"all {count}",
        f"all {count} dice",
        "the die",
        "both",
        "both dice",
    ):
        return list(dice)
    if text in ("none", "nothing"):
        return []
    for face in range(1, position.rules.faces + 1):
        every_one = dice_words([face] * max(dice.count(face), 1))
        text = re.sub(rf"\b(?:(?:the|my) )?(?:{number_word(face)}e?s|{face}'?s)\b", every_one, text)
    named = parse_dice(text, position.rules)
    for face in sorted(set(named)):
        if named.count(face) > (held := dice.count(face)):
            having = f"only {number_word(held)}" if held else "no"
            noun = f"{face}s" if held > 1 else face
            raise InputError(f"You have {having} {noun}. Your dice are {dice_words(dice)}.")
    return named


def _keep_action(verb: str, text: str, position: Position) -> int:
    if position.rolls_left == 0:
        raise InputError("You have no rolls left, so pick a box.")
    if verb == "keep" and not text:
        raise InputError(f"Say which dice to keep, like: keep {dice_words(position.dice[-2:])}")
    kept = _named_dice(text or "all", position)
    if verb == "roll":
        rolled, kept = kept, list(position.dice)
        for die in rolled:
            kept.remove(die)
    if len(kept) == len(position.dice):
        raise InputError(f"To keep {all_dice_words(position.rules)}, pick a box to score them in.")
    return keep_action(position.dice, kept)


def _box_action(text: str, position: Position) -> int:
    match = re.fullmatch(r"(?:(?:score|put|take|use|box) )?(?:(?:([0-9]+) )?in )?(.*)", text)
    assert match is not None
    rules, offers = position.rules, position.offers()
    # A box's own name may start with one of those words.
    whole = spelt_box(text, rules) or spelt_box(text.removeprefix("score "), rules)
    box, points = (whole, None) if whole else (find_box(match[2], rules), match[1])
    if box in position.card:
        raise InputError(f"The {box_words(box)} box is already filled. Pick an open one.")
    if box not in offers:
        allowed = " or ".join(map(box_words, offers))
        if rules.in_order:
            raise InputError(f"The boxes are filled in order, and {allowed} is next.")
        raise InputError(f"These dice are a joker, and the rules say it goes in {allowed}.")
    if points and int(points) != offers[box]:
        raise InputError(f"These dice score {offers[box]} in {box_words(box)}, not {points}.")
    return box_action(box, rules)


def _check_hand(position: Position) -> None:
    check_type("position", position, Position, "a Position")
    if not position.dice:
        raise InputError("The position has no dice, so there is no move to make.")


def parse_move(text: str, position: Position) -> int:
    """The legal action that `keep 4 4 4`, `roll 5 6`, `444` or `full house` stands for.

    Dice or a bare `roll` are a keep even if a box has that name. `score` always means a box.
    """
    check_type("A move", text, str, "text")
    _check_hand(position)
    text = _tidy(text).rstrip(".!")
    if re.fullmatch(r"[0-9][0-9 ,]*", text):
        return _keep_action("keep", text, position)
    match = re.fullmatch(r"(keep|hold|k|re-?roll|roll|r)(?![^\W\d]) ?(.*?)(?: ?again)?", text)
    if match and not (match[2] and spelt_box(text, position.rules)):
        return _keep_action("roll" if match[1][0] == "r" else "keep", match[2], position)
    return _box_action(text, position)


def all_dice_words(rules: Rules) -> str:
    return {1: "the die", 2: "both dice"}.get(rules.dice, f"all {number_word(rules.dice)} dice")


def describe_move(action: int, position: Position, with_points: bool = True) -> str:
    """The move in words, which `parse_move` reads. A box that is not allowed has no points."""
    check_type("position", position, Position, "a Position")
    book = rulebook_of(position.rules)
    action = whole_number("action", action, 0, book.n_actions - 1)
    if action < book.n_keep_actions:
        _check_hand(position)
        kept = kept_dice(position.dice, action)
        return f"keep {dice_words(kept)}" if kept else f"roll {all_dice_words(position.rules)}"
    box = book.names[action - book.n_keep_actions]
    offers = position.offers() if with_points else {}
    return f"score {offers[box]} in {box_words(box)}" if box in offers else f"score in {box}"


def describe_position(position: Position) -> str:
    card = ", ".join(f"{box}={points}" for box, points in position.card.items()) or "empty"
    return f"dice {dice_words(position.dice)}, rolls left {position.rolls_left}, card {card}"
