"""Dice, cards and moves, read as people type them and written as people say them."""

import contextlib
import re
from functools import partial
from typing import NamedTuple

from yahtzee_env.game import names
from yahtzee_env.game.names import all_dice_words, box_words, dice_words, spelt_box
from yahtzee_env.game.position import Position, PositionLike, as_position
from yahtzee_env.game.rulebook import keep_action, kept_dice, rulebook_of
from yahtzee_env.game.rules import Rules, RulesLike
from yahtzee_env.game.settings import Dice
from yahtzee_env.support.errors import InputError, quoted, whole_number
from yahtzee_env.support.strings import bare, printable
from yahtzee_env.text import phrases
from yahtzee_env.text.moves import box_action
from yahtzee_env.text.phrases import BoxPhrase, UnreadableError, VagueError, has_verb, tidy

_DIGITS = r"(?:keep )?[0-9][0-9 ,]*"  # as `describe_move` writes a keep, or without the verb
_SEPARATORS = r"[\s,;\-/+&.\[\]()]|\band\b"
_SUMS = r"(?:upper|lower|grand)?(?:bonus|(?:sub)?total|sum)"  # rows of a paper card


class Meanings(NamedTuple):
    actions: list[int]
    literal: int | None  # the one that `parse_move` takes, or None if it must refuse
    needs_asking: bool = False  # whether a person must confirm, even if there is only one action
    remark: str = ""  # why they are asked


def _keep_actions(ways: list[Dice], position: Position) -> list[int]:
    if not position.rolls_left:
        raise InputError("You have no rolls left, so pick a box.")
    if ways == [position.dice]:
        raise InputError(f"To keep {all_dice_words(position.rules)}, pick a box to score them in.")
    return [keep_action(position.dice, kept) for kept in ways if kept != position.dice]


def _as_keep(text: str, position: Position, held: Dice) -> Meanings:
    if has_verb(text):
        _keep_actions([], position)  # having no rolls left is reported before any other error
    ways = phrases.keeps(text, position, held)
    if ways is None:
        actions = _keep_actions(list(dict.fromkeys([held, ()])), position)
        return Meanings(
            actions, None if phrases.says_rest(text) else actions[-1], needs_asking=True
        )
    is_literal = len(ways) == 1
    if re.fullmatch("[1-8]", text) and (count := position.dice.count(int(text))) > 1:
        ways.append((int(text),) * count)  # a lone 6 may be all the sixes
    actions = _keep_actions(ways, position)
    if has_verb(text) and phrases.may_be_count(text, position.rules):
        return Meanings(actions, None, needs_asking=True)
    # With no verb, "a pair of sixes" may as well be meant for a box.
    is_doubtful = not has_verb(text) and any(map(str.isalpha, text))
    return Meanings(actions, actions[0] if is_literal or len(actions) == 1 else None, is_doubtful)


def open_boxes(boxes: list[str], position: Position) -> list[str]:
    if still_open := [box for box in boxes if box not in position.card]:
        return still_open
    if len(boxes) > 1:
        raise InputError("Those boxes are already filled. Pick an open one.")
    raise InputError(f"The {box_words(boxes[0])} box is already filled. Pick an open one.")


def _allowed_offers(boxes: list[str], position: Position) -> dict[str, int]:
    offers = position.offers()
    if allowed := {box: offers[box] for box in open_boxes(boxes, position) if box in offers}:
        return allowed
    listed = " or ".join(map(box_words, offers))
    if position.rules.in_order:
        raise InputError(f"The boxes are filled in order, and {listed} is next.")
    raise InputError(f"These dice are a joker, and the rules say it goes in {listed}.")


def _boxes_of_number(number: int, position: Position) -> list[str]:
    """`6` may be the box for sixes, or any that pays 6."""
    offers, boxes = position.offers(), position.rules.boxes
    of_face = [box for box in offers if boxes[box].get("face") == number]
    return list(dict.fromkeys(of_face + [box for box in offers if offers[box] == number]))


def _agrees(phrase: BoxPhrase, box: str, position: Position) -> bool:
    """Whether the numbers are the box's points, the count of its face, or the dice in hand."""
    points, face = position.offers()[box], position.rules.boxes[box].get("face")
    numbers, count = phrase.numbers, position.dice.count(face)
    if face and numbers in ([count], [count, points]):
        return True
    is_count = face and phrase.count_word in phrases.NUMBERS  # "four twos" is not 4 points
    if not numbers or (numbers == [points] and not is_count):
        return True
    lists = [numbers, numbers[:-1]] if numbers[-1] == points else [numbers]
    return any(tuple(sorted(map(int, "".join(map(str, one))))) == position.dice for one in lists)


def as_box(phrase: BoxPhrase, position: Position) -> Meanings:
    def meanings(boxes: list[str], remark: str = "", is_doubtful: bool = False) -> Meanings:
        actions = [box_action(box, position.rules) for box in boxes]
        is_doubtful = is_doubtful or phrase.is_typo or bool(remark)
        is_sure = len(actions) == 1 and not is_doubtful
        return Meanings(actions, actions[0] if is_sure else None, is_doubtful, remark)

    if not phrase.boxes:
        if len(phrase.numbers) != 1 or phrase.numbers == [0]:
            raise VagueError("Say which box, by its name.")
        boxes = _boxes_of_number(phrase.numbers[0], position)
        if phrase.is_cross:  # "cross out 1"
            boxes = [box for box in boxes if not position.offers()[box]]
        if not boxes:
            raise InputError(f"No open box fits {phrase.numbers[0]}. Say which, by its name.")
        return meanings(boxes)
    offers = _allowed_offers(phrase.boxes, position)
    first = next(iter(offers))
    pays = f"These dice score {offers[first]} in {box_words(first)}"
    boxes = [box for box in offers if _agrees(phrase, box, position)]
    if not boxes:
        raise InputError(f"{pays}, not {' '.join(map(str, phrase.numbers))}.")
    fitting = [box for box in boxes if (offers[box] == 0) == phrase.is_cross]
    if phrase.is_cross and not fitting:
        return meanings(boxes, f"{pays}, so it cannot be crossed out.")
    # Where a name fits several boxes, as `straight` does, prefer one that the dice score in.
    return meanings(fitting or boxes, is_doubtful=len(phrase.boxes) > 1 and not fitting)


def _as_number(number: int, position: Position) -> Meanings:
    offers = position.offers()
    boxes = _boxes_of_number(number, position)
    boxes = [box for box in boxes if offers[box] or (number and not position.rolls_left)]
    return Meanings([box_action(box, position.rules) for box in boxes], None, needs_asking=True)


def meanings(text: str, position: Position, held: Dice = (), after_roll: bool = False) -> Meanings:
    """The moves that the text may stand for. Raises an error that says why if there is none.

    `held` are the dice that were kept before the last roll, which a bare `roll` may keep again.
    `after_roll` says that an earlier entry spoke of rolling, so bare dice may be those to roll,
    as they may in `the ones again`.
    """
    text, rules = tidy(text).rstrip(".!"), position.rules
    if not text:
        raise UnreadableError(text)
    phrase, is_name = phrases.box_phrase(text, rules), bool(spelt_box(text, rules))
    is_bare = bool(re.fullmatch(_DIGITS, text)) or (has_verb(text) and " " not in text)
    number = phrases.number_of(text)
    dice_text = phrase.as_dice if phrase and phrase.as_dice and not has_verb(text) else text
    keep = partial(_as_keep, dice_text, position, held)
    if phrase is None:
        readers = [keep]
    else:
        box = partial(as_box, phrase, position)
        if has_verb(text) and not is_name:  # a custom box's name may begin with "roll" or "keep"
            readers = [keep] if phrase.is_typo or is_bare or not phrase.boxes else [keep, box]
        elif is_bare:
            readers = [keep, box]
        elif has_verb(text) or phrase.as_dice:
            readers = [box, keep]  # a box called "keep sixes"; "two sixes"; "just the sixes"
        else:
            readers = [box]
    readings, errors = phrases.read_all(readers)
    if number is not None:
        readings += [one for one in [_as_number(number, position)] if one.actions]
        if number > rules.faces and not readings and not position.rolls_left:
            raise InputError(f"No open box pays {number}. Say which, by its name.")
    if (after_roll or re.search(r"\b(?:again|away|out)\b", text)) and not has_verb(text):
        with contextlib.suppress(InputError):
            rolling = _as_keep(f"roll {dice_text}", position, held)
            readings.append(rolling._replace(literal=None, needs_asking=True))
    if not readings:
        raise errors[0]
    actions = dict.fromkeys(action for one in readings for action in one.actions)
    # Bare dice and a bare verb have a fixed meaning for programs. Other words must fit one move.
    literal = readings[0].literal if is_bare or len(actions) == 1 else None
    return readings[0]._replace(actions=list(actions), literal=literal)


def parse_dice(text: str, rules: Rules) -> list[int]:
    """Any number of dice, from `44456`, `4 4 4 5 6` or `4,4,4,5,6`."""
    faces = re.sub(_SEPARATORS, " ", tidy(text))
    if wrong := re.search(rf"[^\W\d]+|[^ 1-{rules.faces}]", faces):
        raise InputError(
            f"Dice show 1 to {rules.faces}, so {quoted(wrong[0])} cannot be one of them."
        )
    return [int(face) for face in faces.replace(" ", "")]


def parse_card(text: str, rules: Rules) -> dict[str, int]:
    """The boxes of `ones=3, Full House: 25, yahtzee=x`, where `x` or `-` is a crossed-out 0.

    Part of a name will do if it fits one box. Whether a box can hold its points is not checked.
    """
    card: dict[str, int] = {}
    text = tidy(text.replace("\n", ",")).strip("{}")
    crossed = f"""["']?{phrases.CROSS}+["']?"""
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
        if re.fullmatch(_SUMS, bare(match[1])) and not spelt_box(match[1], rules):
            raise InputError(f"Leave {quoted(match[1])} off the card: it follows from the boxes.")
        fitting = (
            []
            if names.singular_box(match[1], rules)
            else names.fitting_boxes(match[1].split(), rules)
        )
        box = fitting[0] if len(fitting) == 1 else names.find_box(match[1], rules)
        if box in card:
            raise InputError(f"The card gives {printable(box)} twice.")
        card[box] = int(match[2] or 0)
    return card


def _check_hand(position: Position) -> None:
    if not position.dice:
        raise InputError("The position has no dice, so there is no move to make.")


def parse_move(text: str, position: PositionLike, rules: RulesLike | None = None) -> int:
    """Read a move such as `keep 4 4 4`, `roll 5 6`, `444` or `full house`.

    Everyday phrases such as `keep both 6s` are read too, if they fit exactly one legal move. Dice
    in digits, alone or after `keep`, are a keep, and a bare `roll` rolls them all, even if a box
    has that name. A box's name alone means the box, and so does `score`.

    Args:
        text: The move, in at most 1,000 characters.
        position: As in `describe_move`.
        rules: As in `describe_move`.

    Returns:
        A legal action.

    Raises:
        ValueError: If the position has no dice, or the text is unreadable, names an illegal move or
            could be several moves. The message says which.
    """
    _check_hand(position := as_position(position, rules))
    found = meanings(text, position)
    if found.literal is None:
        moves = " or ".join(repr(describe_move(action, position)) for action in found.actions)
        raise InputError(f"{found.remark} Did you mean {moves}?".strip())
    return found.literal


def describe_move(
    action: int, position: PositionLike, with_points: bool = True, rules: RulesLike | None = None
) -> str:
    """Write a move in words that `parse_move` reads.

    Args:
        action: The action, which need not be legal.
        position: The position in which it is made, as a `Position` or a dict of its arguments, such
            as `env.unwrapped.position`.
        with_points: Whether to say what the box pays. A box that is not allowed has no points.
        rules: The game. A `Position` and an environment's `position` know theirs, so only another
            dict needs this.

    Returns:
        Words such as `keep 4 4 4` or `score 12 in fours`.

    Raises:
        ValueError: If the action is outside the action space, `position` is invalid, or the
            action is a keep and there are no dice.
    """
    position = as_position(position, rules)
    book = rulebook_of(position.rules)
    action = whole_number("action", action, 0, book.n_actions - 1)
    if action < book.n_keep_actions:
        _check_hand(position)
        kept = kept_dice(position.dice, action)
        return f"keep {dice_words(kept)}" if kept else f"roll {all_dice_words(position.rules)}"
    box = book.names[action - book.n_keep_actions]
    offers = position.offers() if with_points else {}
    if box in offers:
        return f"score {offers[box]} in {box_words(box)}"
    return f"score in {printable(box)}"


def describe_position(position: Position) -> str:
    card = ", ".join(f"{printable(box)}={points}" for box, points in position.card.items())
    dice = dice_words(position.dice)
    return f"dice {dice}, rolls left {position.rolls_left}, card {card or 'empty'}"
