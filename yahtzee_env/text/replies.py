"""A language model's reply as a move, or as the reason why it is none."""

import functools
import re
from typing import NamedTuple

from yahtzee_env.game.names import box_words, singular_box, spelt_box
from yahtzee_env.game.position import Position
from yahtzee_env.support.errors import InputError, check_type
from yahtzee_env.text import answers
from yahtzee_env.text.box_phrases import BoxPhrase, box_phrase
from yahtzee_env.text.dice_phrases import has_verb, is_bare_verb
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
    texts = answers.wordings(answer)
    moves = [move for text in texts if (move := _move(text, position)) != UNREADABLE]
    if moves:
        return next((move for move in moves if isinstance(move, int)), moves[0])
    choices = re.split(r"\bor\b|/", texts[-1], maxsplit=3)
    named = {_move(choice, position) for choice in choices} - {UNREADABLE}
    return AMBIGUOUS if len(named) > 1 else UNREADABLE


def _meant(reply: str, position: Position) -> int | str:
    """The move of the last answer, or AMBIGUOUS if the reply may as well mean another."""
    read = functools.cache(lambda text: _answer(text, position))

    def moves_in(texts: list[str]) -> set[int | str]:
        return set(map(read, texts[-answers.MOST_TRIES :])) - {UNREADABLE}

    labelled = answers.labelled_answers(reply)
    given = [one for one in labelled if one.is_explicit or read(one.text) != UNREADABLE]
    given = given or [one for one in answers.endings(reply) if read(one.text) != UNREADABLE][:1]
    if not given:
        return UNREADABLE
    last = given[-1]
    if not isinstance(move := read(last.text), int):
        return move
    # A bare `reroll` rolls every die, unless the dice that it means come later.
    if is_bare_verb(answers.wordings(last.text)[-1].lower()) and re.search(r"\d", last.rest):
        return AMBIGUOUS
    final = max((i for i, one in enumerate(given) if one.is_final), default=0)
    boxes = [box_words(box) for box in position.offers()]
    rivals = moves_in(answers.second_thoughts(last.rest, boxes))
    if not rivals and answers.WITHDRAWAL.search(last.rest):
        return AMBIGUOUS
    rivals |= moves_in([one.text for one in given[final:]])
    is_stated = any(one.is_stated for one in given[final:])
    others = answers.sentences(last.rest)[1:] if is_stated else answers.sentences(reply)
    # Words that are not marked as an answer are a rival only if they are a legal move.
    mentioned = moves_in(others) | moves_in(answers.keeps_named(last.rest))
    return move if rivals | (mentioned - {ILLEGAL, AMBIGUOUS}) == {move} else AMBIGUOUS


def read_reply(reply: str | None, position: Position) -> Reading:
    """The move that the reply means. A model's API may give None for no text."""
    check_type("A reply", reply, str | None, "text")
    move: int | str
    if reply and len(reply) > MAX_REPLY:
        move = OVERLONG
    elif not (reply and reply.strip()):
        move = EMPTY
    else:
        move = _meant(answers.spoken(reply), position)
    if isinstance(move, int):
        return Reading(move, LEGAL)
    return Reading(box_action(next(iter(position.offers())), position.rules), move)
