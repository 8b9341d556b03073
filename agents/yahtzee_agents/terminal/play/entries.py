"""What is typed on the score sheet for real dice: `44456`, `44456 fours` or `chance 22`."""

import re
from collections import Counter
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from yahtzee_agents.terminal.match import rolls_by_points
from yahtzee_env import InputError, Position, Rules, box_action
from yahtzee_env.game.boxes import Dice
from yahtzee_env.game.names import all_dice_words, box_words, dice_words
from yahtzee_env.game.rulebook import rulebook_of
from yahtzee_env.support.errors import quoted
from yahtzee_env.text.box_phrases import BoxPhrase, box_phrase
from yahtzee_env.text.dice_phrases import handfuls
from yahtzee_env.text.meanings import as_box, open_boxes
from yahtzee_env.text.typed import NUMBERS, number_of, tidy

_OPENING = r"^(?:i )?(?:rolled|threw|got|have) "
_FINAL = r"^(?:final|last)(?: roll)?"


class Entry(NamedTuple):
    dice: Dice  # none, if only the points are given
    is_final: bool = False
    action: int | None = None  # a box
    points: int = 0

    def words(self, rules: Rules) -> str:
        if self.action is None:
            return f"the dice {dice_words(self.dice)}"
        book = rulebook_of(rules)
        box = box_words(book.names[self.action - book.n_keep_actions])
        return f"{self.points} in {box}" + f", with {dice_words(self.dice)}" * bool(self.dice)


class Entries(NamedTuple):
    choices: list[Entry]
    needs_asking: bool = False
    remark: str = ""


def example_roll(rules: Rules) -> Dice:
    """A roll for help texts, such as 4 4 4 5 6."""
    rising = range(rules.faces - rules.dice // 2, rules.faces + 1)
    return tuple(
        sorted(max(face, 1) for face in [*[rising[0]] * rules.dice, *rising])[-rules.dice :]
    )


def _rolls(text: str, rules: Rules, held: Dice) -> list[Dice]:
    """The whole rolls that the text gives, alone or with the dice that are `held`."""
    # With this many of each face, a bare "sixes" gives too many dice to be read as a roll.
    found = handfuls(text, rules, tuple(range(1, rules.faces + 1)) * (rules.dice + 1))
    rolls = (tuple(sorted(dice + held)) if len(dice) < rules.dice else dice for dice in found)
    return [roll for roll in rolls if len(roll) == rules.dice]


def _with_dice(phrase: BoxPhrase, position: Position, held: Dice) -> Entries:
    """Read the phrase's numbers as a roll, or as a roll followed by its points."""
    rules = position.rules
    for count in (len(phrase.numbers), len(phrase.numbers) - 1):
        digits = "".join(map(str, phrase.numbers[:count]))
        is_dice = re.fullmatch(f"[1-{rules.faces}]+", digits)
        for roll in _rolls(digits, rules, held) if is_dice else []:
            if Counter(held) - Counter(roll):
                raise InputError(f"You kept {dice_words(held)}, so those must be among your dice.")
            rolled = replace(position, dice=roll, rolls_left=0)
            found = as_box(phrase._replace(numbers=phrase.numbers[count:]), rolled)
            points = {box_action(box, rules): pays for box, pays in rolled.offers().items()}
            choices = [Entry(roll, True, action, points[action]) for action in found.actions]
            return Entries(choices, found.needs_asking, found.remark)
    return Entries([])


def _meant_points(text: str, phrase: BoxPhrase, face: int | None, possible: list[int]) -> list[int]:
    if phrase.is_cross:
        return [] if any(phrase.numbers) else [0]
    if not phrase.numbers:  # a large straight needs no number
        paying = [points for points in possible if points]
        return paying * (len(paying) == 1)
    count = "".join(text.split()[-2:-1])
    if face and number_of(count) is not None:  # "three fours"; and "4 fours" may be either
        return [phrase.numbers[0] * face] + phrase.numbers * (count not in NUMBERS)
    return phrase.numbers


def _in_runs(numbers: list[int]) -> str:
    """Numbers with consecutive ones as a range, such as `0, 5 to 30`."""
    groups = groupby(enumerate(numbers), key=lambda pair: pair[1] - pair[0])
    runs = ([str(number) for _, number in group] for _, group in groups)
    return ", ".join(f"{run[0]} to {run[-1]}" if run[2:] else ", ".join(run) for run in runs)


def _check_is_no_extra_yahtzee(phrase: BoxPhrase, position: Position) -> None:
    book = rulebook_of(position.rules)
    if book.yahtzee_box is not None and position.yahtzee_bonuses < book.bonus_limit:
        box = book.names[book.yahtzee_box]
        if phrase.boxes == [box] and position.card.get(box) and not phrase.is_cross:
            raise InputError(
                f"The {box_words(box)} box is already filled. For another one, type its dice "
                "and an open box, and the bonus is added."
            )


def _points_only(text: str, phrase: BoxPhrase, position: Position, held: Dice) -> Entries:
    rules, choices, faults = position.rules, [], []
    for box in open_boxes(phrase.boxes, position):
        name, possible = box_words(box), sorted(rolls_by_points(position, box, held))
        meant = _meant_points(text, phrase, rules.boxes[box].get("face"), possible)
        fitting = [points for points in dict.fromkeys(meant) if points in possible]
        choices += [Entry((), True, box_action(box, rules), points) for points in fitting]
        if not possible:
            faults.append(f"The rules do not allow {name} now.")
        elif not meant:
            faults.append(f"Add the points or the dice, like: {name} {possible[-1]}")
        else:
            listed = _in_runs(possible)
            kept = f"With {dice_words(held)} kept, the" if held else "The"
            faults.append(f"{kept} {name} box cannot hold {meant[0]}. It can hold {listed}.")
    if not choices:
        raise InputError(faults[0])
    return Entries(choices, phrase.is_typo)


def _strip(text: str) -> tuple[str, bool]:
    rest, is_final = re.subn(_FINAL, "", re.sub(_OPENING, "", text))
    return rest.strip(), bool(is_final)


def read_entry(text: str, position: Position, held: Dice = ()) -> Entries:
    """The entries that `text` could mean in `position`, where the dice `held` have been kept."""
    text, rules = tidy(text).rstrip(".!"), position.rules
    rest, is_final = _strip(text)
    phrase = box_phrase(text, rules) or box_phrase(rest, rules)
    is_digits = bool(re.fullmatch(r"[\W0-9]*", rest))
    if is_digits or not (phrase and phrase.boxes):
        if rolls := _rolls(rest, rules, held):
            return Entries([Entry(roll, is_final) for roll in rolls])
        fewer = f", or the {rules.dice - len(held)} that you rolled" if held else ""
        unread = "" if is_digits else f"I don't understand {quoted(text)}. "
        raise InputError(
            f"{unread}Type {all_dice_words(rules)}{fewer}, like: "
            f"{dice_words(example_roll(rules))}. Or give a box and its points, or type help."
        )
    _check_is_no_extra_yahtzee(phrase, position)
    with_dice = _with_dice(phrase, position, held)
    most = max(rulebook_of(rules).most_points.max(), 99)
    if len(phrase.numbers) > 1 or sum(phrase.numbers) > most:
        if not with_dice.choices:
            raise InputError(f"With a box, give its points or {all_dice_words(rules)}.")
        return with_dice
    try:  # after a keep, the 16 of "fours 16" may be points, or a 1 and a 6
        alone = _points_only(text, phrase, position, held)
    except InputError:
        if not with_dice.choices:
            raise
        return with_dice
    return alone._replace(choices=alone.choices + with_dice.choices)


def gives_whole_roll(text: str, rules: Rules) -> bool:
    """Whether the text has all the dice in digits, alone or with a box."""
    rest = _strip(tidy(text))[0]
    phrase = box_phrase(rest, rules)
    if phrase and phrase.boxes and len("".join(map(str, phrase.numbers))) > 2:  # else, points
        lists = phrase.numbers, phrase.numbers[:-1]
        return any(_is_roll("".join(map(str, numbers)), rules) for numbers in lists)
    return _is_roll(rest, rules)


def _is_roll(text: str, rules: Rules) -> bool:
    return bool(re.fullmatch(f"([ ,]*[1-{rules.faces}]){{{rules.dice}}}", text))
