"""A position as a prompt for a language model. The words are frozen for `YahtzeeText-v0`."""

import functools
import re
from pathlib import Path

import numpy as np

from yahtzee_env.game.names import box_words, dice_words
from yahtzee_env.game.position import Position
from yahtzee_env.game.rulebook import rulebook_of
from yahtzee_env.game.rules import Rules
from yahtzee_env.observation.decoding import DecodedObservation
from yahtzee_env.support.documents import read_text, user_path
from yahtzee_env.support.errors import InputError, quoted, suggestion
from yahtzee_env.text.describing import describe_boxes, describe_game
from yahtzee_env.text.notation import describe_move

_MAX_TEMPLATE = 20_000
MAX_PART = 12_000  # more than the rules of the largest game take
_PARTS = ("rules", "card", "dice", "rolls_left", "moves", "answer")
_PART = re.compile(rf"\{{({'|'.join(_PARTS)})\}}")
_TEMPLATE = "{rules}\n\n{card}\nDice: {dice}\nRolls left: {rolls_left}\n%s\n{answer}"


def _read_template(template: str | Path) -> str:
    source = "The template"
    if not (isinstance(template, str) and "{" in template):
        path = user_path(template, "template")
        try:
            source, template = str(path), read_text(path)
        except OSError as error:
            raise InputError(
                f"The template {quoted(str(path))} has no {{dice}}, and cannot be read as a file: "
                f"{error.strerror}."
            ) from None
    if len(template) > _MAX_TEMPLATE:
        raise InputError(f"{source} is longer than the limit of {_MAX_TEMPLATE:,} characters.")
    # Other braces are text, so that a template can ask for JSON or for \boxed{move}.
    for name in re.findall(r"(?<!\w)\{(\w+)\}", template):
        if name not in _PARTS:
            raise InputError(
                f"{source} has the unknown part {{{name}}}. {suggestion(name, _PARTS)}"
            )
    if "{dice}" not in template:
        raise InputError(f"{source} must have {{dice}}, or the model cannot see them.")
    # Editors add and remove spaces at the ends of lines.
    return "\n".join(line.rstrip() for line in template.split("\n"))


@functools.lru_cache(maxsize=8)
def _rules_text(rules: Rules) -> str:
    turn, *further = describe_game(rules)
    keeping = "After a roll, fill a box, or keep some of the dice (not all) and roll the rest."
    opening = ["Play this dice game for the highest total score.", turn]
    return "\n".join(
        [
            " ".join(opening + [keeping] * (rules.rolls > 1)),
            "Each box is filled once, and pays 0 if the dice lack what it needs.",
            *(
                f"- {box_words(name)}: needs {needs}; pays {pays}"
                for name, needs, pays in describe_boxes(rules)
            ),
            *further,
        ]
    )


def _card_text(seen: DecodedObservation, rules: Rules) -> str:
    book = rulebook_of(rules)
    filled = [box for box in rules.boxes if box not in seen.open_boxes]
    lines = [
        f"{kind} boxes: {', '.join(map(box_words, boxes)) or 'none'}"
        for kind, boxes in (("Filled", filled), ("Open", seen.open_boxes))
    ]
    if rules.upper_bonus:
        is_won = seen.upper_total >= rules.upper_target
        lines.append(f"Upper total: {seen.upper_total}{' or more' * is_won}")
    if book.bonus_limit and book.names[book.yahtzee_box or 0] in filled:
        left = min(seen.yahtzee_bonuses_left, len(seen.open_boxes))
        lines.append(f"Yahtzee bonuses that can still be earned: {left}")
    return "\n".join(lines)


def _answer_text(position: Position) -> str:
    """The examples are legal, and are chosen without regard to their value."""
    box = f'"Answer: {box_words(next(iter(position.offers())))}"'
    if not position.rolls_left:
        return f"Choose an open box. End your reply with a line such as {box}."
    kept = dice_words(position.dice[:-1][:2]) or "none"
    return (
        "Choose dice to keep, or an open box. End your reply with a line such as "
        f'"Answer: keep {kept}", "Answer: roll all" or {box}.'
    )


def position_to_move(dice: list[int], rolls_left: int, boxes: list[str], rules: Rules) -> Position:
    """A position with these `boxes` open. The others hold 0, which changes no move's meaning."""
    filled = {box: 0 for box in rules.boxes if box not in boxes}
    return Position(dice, rolls_left, filled, rules=rules)


def position_seen(seen: DecodedObservation, rules: Rules) -> Position:
    return position_to_move(list(seen.dice), seen.rolls_left, list(seen.open_boxes), rules)


def legal_moves_of(position: Position) -> dict[int, str]:
    """Each legal move in words, by its action. Keeps of the same dice are one move."""
    book, offers = rulebook_of(position.rules), position.offers()
    is_first = book.hands.is_first_keep[book.hands.roll_number(position.dice)]
    keeps = np.flatnonzero(is_first).tolist() if position.rolls_left else []
    boxes = [book.n_keep_actions + book.names.index(box) for box in offers]
    return {action: describe_move(action, position) for action in keeps + boxes}


class Prompter:
    """Writes prompts for any game. The arguments are those of `YahtzeeText-v0`."""

    def __init__(self, legal_moves: bool = False, template: str | Path | None = None) -> None:
        if template is None:
            self.template = _TEMPLATE % ("Legal moves: {moves}\n" if legal_moves else "")
        else:
            self.template = _read_template(template)
            if legal_moves and "{moves}" not in self.template:
                raise InputError("To list the legal moves, put {moves} in the template.")

    def write(self, seen: DecodedObservation, rules: Rules, with_rules: bool = True) -> str:
        position = position_seen(seen, rules)
        parts = {
            "rules": lambda: _rules_text(rules) if with_rules else "",
            "card": lambda: _card_text(seen, rules),
            "dice": lambda: dice_words(seen.dice),
            "rolls_left": lambda: str(seen.rolls_left),
            "moves": lambda: "; ".join(legal_moves_of(position).values()),
            "answer": lambda: _answer_text(position),
        }
        return _PART.sub(lambda part: parts[part[1]](), self.template).strip()
