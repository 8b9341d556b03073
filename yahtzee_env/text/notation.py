"""Dice, cards and moves, read as people type them and written as people say them."""

import re
from collections.abc import Iterable, Mapping

from yahtzee_env.game.dice import keep_action, kept_dice
from yahtzee_env.game.rules import BOXES, N_DICE, N_KEEP_ACTIONS, Rules
from yahtzee_env.support.errors import InputError, quoted
from yahtzee_env.text.names import box_words, find_box, plain
from yahtzee_env.text.position import Position

MAX_TEXT = 1000
_SEPARATORS = r"[\s,;\-/+&.\[\]()]|\band\b"
_NUMBER_WORDS = ("one", "two", "three", "four", "five", "six")


def _tidy(text: str) -> str:
    if len(text) > MAX_TEXT:
        raise InputError(f"That is longer than {MAX_TEXT:,} characters.")
    return " ".join(plain(text).split())


def dice_words(dice: Iterable[int]) -> str:
    return " ".join(map(str, dice))


def parse_dice(text: str) -> list[int]:
    """Any number of dice, from `44456`, `4 4 4 5 6` or `4,4,4,5,6`."""
    faces = re.sub(_SEPARATORS, "", _tidy(text))
    if wrong := re.search(r"[^1-6]", faces):
        raise InputError(f"Dice show 1 to 6, so {quoted(wrong.group())} cannot be one of them.")
    return [int(face) for face in faces]


def parse_card(text: str) -> dict[str, int]:
    """The boxes of `ones=3, Full House: 25`. Whether they can hold the points is not checked."""
    card: dict[str, int] = {}
    text = _tidy(text.replace("\n", ",")).strip("{}")
    # Entries end at a comma, or at the space after a score that `=` or `:` led to.
    for entry in re.split(r"[,;]", re.sub(r"([=:] ?[0-9]+) ", r"\1,", text)):
        if not entry.strip():
            continue
        match = re.fullmatch(r"(.+?)(?: ?[=:] ?| )(-?[0-9]{1,9})", entry.strip())
        if not match:
            raise InputError(f"Cannot read {quoted(entry.strip())}. Write a box as ones=3.")
        box = find_box(match[1])
        if box in card:
            raise InputError(f"The card gives {box} twice.")
        card[box] = int(match[2])
    return card


def _named_dice(text: str, dice: tuple[int, ...]) -> list[int]:
    """The dice that `4 4 4`, `fours`, `all` or `none` picks from those in hand."""
    if text in ("all", "everything", "all five", "all five dice"):
        return list(dice)
    if text in ("none", "nothing"):
        return []
    for face, word in enumerate(_NUMBER_WORDS, start=1):
        every_one = dice_words([face] * max(dice.count(face), 1))
        text = re.sub(rf"\b(?:(?:the|my) )?(?:{word}e?s|{face}'?s)\b", every_one, text)
    named = parse_dice(text)
    for face in sorted(set(named)):
        if named.count(face) > (held := dice.count(face)):
            having = f"only {_NUMBER_WORDS[held - 1]}" if held else "no"
            noun = f"{face}s" if held > 1 else face
            raise InputError(f"You have {having} {noun}. Your dice are {dice_words(dice)}.")
    return named


def _keep_action(verb: str, text: str, position: Position) -> int:
    if position.rolls_left == 0:
        raise InputError("You have no rolls left, so pick a box.")
    if verb == "keep" and not text:
        raise InputError("Say which dice to keep, like: keep 4 4")
    kept = _named_dice(text or "all", position.dice)
    if verb == "roll":
        rolled, kept = kept, list(position.dice)
        for die in rolled:
            kept.remove(die)
    if len(kept) == N_DICE:
        raise InputError("To keep all five dice, pick a box to score them in.")
    return keep_action(position.dice, kept)


def _box_action(text: str, position: Position, rules: Rules) -> int:
    match = re.fullmatch(r"(?:(?:score|put|take|use|box) )?(?:(?:([0-9]+) )?in )?(.*)", text)
    assert match is not None
    box = find_box(match[2])
    offers = position.offers(rules)
    if box in position.card:
        raise InputError(f"The {box_words(box)} box is already filled. Pick an open one.")
    if box not in offers:
        allowed = " or ".join(map(box_words, offers))
        raise InputError(f"These dice are a joker, and the rules say it goes in {allowed}.")
    if match[1] and int(match[1]) != offers[box]:
        raise InputError(f"These dice score {offers[box]} in {box_words(box)}, not {match[1]}.")
    return N_KEEP_ACTIONS + BOXES.index(box)


def parse_move(text: str, position: Position, rules: Rules) -> int:
    """The legal action that `keep 4 4 4`, `roll 5 6`, `444` or `full house` stands for."""
    text = _tidy(text).rstrip(".!")
    if match := re.fullmatch(r"(keep|hold|k|re-?roll|roll|r)(?![a-z]) ?(.*?)(?: ?again)?", text):
        return _keep_action("roll" if match[1][0] == "r" else "keep", match[2], position)
    if re.fullmatch(r"[0-9][0-9 ,]*", text):
        return _keep_action("keep", text, position)
    return _box_action(text, position, rules)


def describe_move(action: int, dice: tuple[int, ...], offers: Mapping[str, int]) -> str:
    """The move in words. `offers` is what each allowed box would pay."""
    if action < N_KEEP_ACTIONS:
        kept = kept_dice(dice, action)
        return f"keep {dice_words(kept)}" if kept else "roll all five dice"
    box = BOXES[action - N_KEEP_ACTIONS]
    return f"score {offers[box]} in {box_words(box)}" if box in offers else f"score in {box}"


def describe_position(position: Position) -> str:
    card = ", ".join(f"{box}={points}" for box, points in position.card.items()) or "empty"
    return f"dice {dice_words(position.dice)}, rolls left {position.rolls_left}, card {card}"
