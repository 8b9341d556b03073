"""Normalising typed text before it is parsed."""

import re
from collections.abc import Callable, Iterable
from typing import TypeVar

from yahtzee_env.support.errors import InputError, quoted
from yahtzee_env.support.strings import number_word, plain

Reading = TypeVar("Reading")
MAX_TEXT = 1000
CROSS = r"[x×✗✘\-–—−]"  # what people write in a box that they give up
NUMBERS = {number_word(number): number for number in range(1, 9)}


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


# Words that any sentence may have, and that change nothing in it.
FILLER_WORDS = word_set(
    "i i'll ill i'd i'm will would want wanna like to let's lets let me can please pls thanks "
    "ok okay um well so then now just only the my it them this that these those of and"
)
REPORTING_VERBS = word_set("got gets have has had rolled rolls threw")


class UnreadableError(InputError):
    """The text matches no phrase that can be parsed."""

    def __init__(self, text: str) -> None:
        super().__init__(f"{quoted(text)} is neither a box nor dice to keep.")


class VagueError(InputError):
    """The text asks for a kind of move, and does not say which one."""


def read_all(readers: Iterable[Callable[[], Reading]]) -> tuple[list[Reading], list[InputError]]:
    """The results of the readers that succeed, and the errors of the others."""
    readings, errors = [], []
    for read in readers:
        try:
            readings.append(read())
        except InputError as error:
            errors.append(error)
    return readings, errors


def tidy(text: str) -> str:
    if len(text) > MAX_TEXT:
        raise InputError(f"That is longer than {MAX_TEXT:,} characters.")
    return " ".join(plain(text).replace("\u2019", "'").split())


def number_of(word: str) -> int | None:
    return int(word) if re.fullmatch("[0-9]{1,9}", word) else NUMBERS.get(word)
