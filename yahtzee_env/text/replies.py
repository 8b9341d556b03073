"""A language model's reply as a move, or as the reason why it is none."""

import re
from typing import NamedTuple

from yahtzee_env.game.names import box_words, singular_box, spelt_box
from yahtzee_env.game.position import Position
from yahtzee_env.support.errors import InputError, check_type
from yahtzee_env.text.answers import answers, wordings
from yahtzee_env.text.box_phrases import BoxPhrase, box_phrase
from yahtzee_env.text.dice_phrases import has_verb
from yahtzee_env.text.meanings import as_box, meanings
from yahtzee_env.text.moves import box_action
from yahtzee_env.text.typed import UnreadableError, VagueError, tidy

MAX_REPLY = 200_000
LEGAL, ILLEGAL = "legal", "illegal"
UNREAD = EMPTY, UNREADABLE, AMBIGUOUS, OVERLONG = "empty", "unreadable", "ambiguous", "overlong"


class Reading(NamedTuple):
    action: int  # always legal: unless the status is LEGAL, it scores the first box allowed
    status: str


def _move(text: str, position: Position) -> int | str:
    """The action that `parse_move` gives, or the status of its refusal."""
    if not position.rolls_left and text.strip(" .").isalpha():  # `One` cannot be a die to keep
        text = singular_box(text, position.rules) or text
    try:
        phrase = box_phrase(text := tidy(text), position.rules)
        if phrase and len(phrase.boxes) == 1 and not (phrase.as_dice or has_verb(text)):
            # A long name and a few more words, as in `small straight is bad`, look like a typo.
            if phrase.is_typo and text.count(" ") > box_words(phrase.boxes[0]).count(" "):
                return UNREADABLE
            # A person would be asked about a typo or miscounted points. A model cannot be.
            found = as_box(BoxPhrase(phrase.boxes, []), position)
        else:
            found = meanings(text, position)
    except UnreadableError:
        return UNREADABLE
    except VagueError:
        return AMBIGUOUS
    except InputError:
        return ILLEGAL
    return AMBIGUOUS if found.literal is None else found.literal


def _answer(answer: str, position: Position) -> int | str:
    # A box's own name may look like markup.
    is_name = spelt_box(re.sub(r"^score \d+ in ", "", answer), position.rules)
    if is_name and isinstance(move := _move(answer, position), int):
        return move
    texts = wordings(answer)
    moves = [move for text in texts if (move := _move(text, position)) != UNREADABLE]
    if moves:
        return next((move for move in moves if isinstance(move, int)), moves[0])
    choices = re.split(r"\bor\b|/", texts[-1], maxsplit=3)
    named = {_move(choice, position) for choice in choices} - {UNREADABLE}
    return AMBIGUOUS if len(named) > 1 else UNREADABLE


def read_reply(reply: str | None, position: Position) -> Reading:
    """The move that the reply's last answer names. A model's API may give None for no text."""
    check_type("A reply", reply, str | None, "text")
    move: int | str
    if reply and len(reply) > MAX_REPLY:
        move = OVERLONG
    elif not (reply and reply.strip()):
        move = EMPTY
    else:
        moves = (_answer(answer, position) for answer in answers(reply))
        move = next((move for move in moves if move != UNREADABLE), UNREADABLE)
    if isinstance(move, int):
        return Reading(move, LEGAL)
    return Reading(box_action(next(iter(position.offers())), position.rules), move)
