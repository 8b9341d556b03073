"""What is typed on the score sheet for real dice: `44456`, `44456 fours` or `chance 22`."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import NamedTuple

from yahtzee_agents.play.match import check_includes, rolls_by_points
from yahtzee_env import InputError, Position, Rules, box_action
from yahtzee_env.game.names import all_dice_words, box_words, dice_words
from yahtzee_env.game.rulebook import rulebook_of
from yahtzee_env.game.settings import Box, Dice
from yahtzee_env.support.errors import quoted
from yahtzee_env.text.notation import as_box, open_boxes
from yahtzee_env.text.phrases import (
    NUMBERS,
    REPORTING_VERBS,
    BoxPhrase,
    box_phrase,
    handfuls,
    has_verb,
    number_of,
    read_all,
    tidy,
)

_REPORTS = "|".join(sorted(REPORTING_VERBS))
_OPENING = rf"^(?:i )?(?:{_REPORTS}) "
_FINAL = r"^(?:final|last)(?: roll)?"


class Entry(NamedTuple):
    dice: Dice  # none, if only the points are given
    is_final: bool = False  # whether it is the turn's last roll
    action: int | None = None  # a box
    points: int = 0

    def words(self, rules: Rules) -> str:
        if self.action is None:
            return f"the dice {dice_words(self.dice)}"
        book = rulebook_of(rules)
        box = box_words(book.names[self.action - book.n_keep_actions])
        return f"{self.points} in {box}" + f", with {dice_words(self.dice)}" * bool(self.dice)


class Entries(NamedTuple):
    """What a text could mean. With `needs_asking`, even a single choice must be confirmed."""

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
            check_includes(roll, held)
            rolled = replace(position, dice=roll, rolls_left=0)
            found = as_box(phrase._replace(numbers=phrase.numbers[count:], count_word=""), rolled)
            points = {box_action(box, rules): pays for box, pays in rolled.offers().items()}
            choices = [Entry(roll, True, action, points[action]) for action in found.actions]
            return Entries(choices, found.needs_asking, found.remark)
    return Entries([])


def _meant_points(phrase: BoxPhrase, box: Box, possible: list[int]) -> list[int]:
    if phrase.is_cross:
        return [] if any(phrase.numbers) else [0]
    if not phrase.numbers:  # a large straight needs no number
        paying = [points for points in possible if points]
        return paying * (len(paying) == 1)
    count, *stated = phrase.numbers
    if not box.face or count != number_of(phrase.count_word):
        return [] if stated else [count]
    counted = [count * box.face] if box.pays == "matched" else []
    if stated and counted and stated != counted:  # "three fours for 12"
        raise InputError(f"{count} x {box.face} is {counted[0]}, not {stated[0]}.")
    return stated or counted + [count] * (phrase.count_word not in NUMBERS)  # "4 fours" is either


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


def _points_only(phrase: BoxPhrase, position: Position, held: Dice) -> Entries:
    rules, choices, faults = position.rules, [], []
    most = max(rulebook_of(rules).most_points.max(), 99)
    if len(phrase.numbers) > 1 + bool(phrase.count_word) or sum(phrase.numbers) > most:
        raise InputError(f"With a box, give its points or {all_dice_words(rules)}.")
    for box in open_boxes(phrase.boxes, position):
        name, possible = box_words(box), sorted(rolls_by_points(position, box, held))
        meant = _meant_points(phrase, Box(**rules.boxes[box]), possible)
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
    """The text without an opening such as "I rolled" or "final", and whether it said "final"."""
    rest, is_final = re.subn(_FINAL, "", re.sub(_OPENING, "", text))
    return rest.strip(), bool(is_final)


def read_entry(text: str, position: Position, held: Dice = ()) -> Entries:
    """The entries that `text` could mean in `position`, where the dice `held` have been kept."""
    text, rules = tidy(text).rstrip(".!"), position.rules
    rest, is_final = _strip(text)
    phrase = box_phrase(text, rules) or box_phrase(rest, rules)
    is_digits = bool(re.fullmatch(r"[\W0-9]*", rest))

    def as_roll() -> Entries:
        if rolls := _rolls(rest, rules, held):
            return Entries([Entry(roll, is_final) for roll in rolls])
        fewer = f", or the {rules.dice - len(held)} that you rolled" if held else ""
        unread = "" if is_digits else f"I don't understand {quoted(text)}. "
        raise InputError(
            f"{unread}Type {all_dice_words(rules)}{fewer}, like: "
            f"{dice_words(example_roll(rules))}. Or give a box and its points, or type help."
        )

    if is_digits or not (phrase and phrase.boxes):
        return as_roll()
    _check_is_no_extra_yahtzee(phrase, position)
    # After a keep, "fours 16" may give points or a 1 and a 6, and "two sixes" a box or dice.
    readers = [partial(read, phrase, position, held) for read in (_with_dice, _points_only)]
    readings, errors = read_all([*readers, as_roll] if phrase.as_dice else readers)
    if not (readings := [reading for reading in readings if reading.choices]):
        raise errors[0]
    choices = [choice for reading in readings for choice in reading.choices]
    return readings[0]._replace(choices=sorted(choices, key=lambda choice: bool(choice.dice)))


def without_name(text: str, names: Sequence[str], seat: int, rules: Rules) -> str:
    """An entry without the player's name, as in `Tom: fives 15` or `fives 15 for Tom`.

    Raises InputError if that player is not the one in `seat`.
    """
    for name in sorted(names, key=len, reverse=True):
        word = tidy(name)
        phrase = box_phrase(word, rules)
        in_moves = bool(phrase and (phrase.is_cross or (phrase.boxes and not phrase.is_typo)))
        # A name that could begin a move, such as Chance, needs a verb after it.
        needs_verb = in_moves or has_verb(word) or word in NUMBERS or word[:1].isdigit()
        after = f" (?=(?:{_REPORTS}) )" if needs_verb else "(?:'s)?[ :,]+"
        word = re.escape(word)
        pattern = f"^{word}{after}" + f"| for {word}$" * (not needs_verb)
        rest, is_named = re.subn(pattern, "", tidy(text), count=1)
        if is_named and rest:
            if tidy(name) != tidy(names[seat]):
                raise InputError(f"It is {names[seat]}'s turn, not {name}'s.")
            return rest
    return text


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
