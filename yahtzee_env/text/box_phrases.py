"""A box in everyday words: `put it in chance`, `chance 22`, `cross out ones`, `full`."""

import re
from typing import NamedTuple

from yahtzee_env.game.names import fitting_boxes, misspelt_boxes, spelt_box
from yahtzee_env.game.rules import Rules
from yahtzee_env.support.strings import bare
from yahtzee_env.text.typed import CROSS, FILLER_WORDS, number_of, word_set

_MOST_WORDS = 60
_WORD = r"[0-9]+'?s\b|[0-9]+|[^\s0-9=:,;]+"
_SCORING = word_set("score put take use write mark enter fill pick choose count box")
_CROSSING = word_set("cross crossout scratch strike skip zero nothing nil x × ✗ ✘")
_LINKS = word_set("a an in into on under for as at down out off got have rolled point points pts")
_IGNORED = FILLER_WORDS | _SCORING | _LINKS


class BoxPhrase(NamedTuple):
    boxes: list[str]  # those that the name may stand for; none if no box is named
    numbers: list[int]  # those outside the name: points, dice or a count
    is_cross: bool = False  # whether it asks to cross the box out
    is_typo: bool = False  # whether the name was misspelt


def _is_spare(word: str) -> bool:
    """Whether a phrase can have the word outside the box's name."""
    word = word.strip(".!?")
    return word in _IGNORED or word in _CROSSING or number_of(word) is not None or not bare(word)


def _phrase(boxes: list[str], spare: list[str], is_typo: bool = False) -> BoxPhrase:
    spare = [word.strip(".!?") for word in spare]
    numbers = [number for word in spare if (number := number_of(word)) is not None]
    return BoxPhrase(boxes, numbers, not _CROSSING.isdisjoint(spare), is_typo)


def _exact_boxes(words: list[str], rules: Rules) -> list[str]:
    return [box] if (box := spelt_box(" ".join(words), rules)) else []


def box_phrase(text: str, rules: Rules) -> BoxPhrase | None:
    """What the text says about a box, or None if it is not about one.

    The name is looked for before the other words, and the longest match wins. So a custom box can
    have a name such as `zero`, which would otherwise be read as an instruction.
    """
    text = re.sub(rf"^{CROSS}+ (?=\S)|(?<=[ =:]){CROSS}+$", " x ", text).strip()
    if box := spelt_box(text, rules) or spelt_box(text.removeprefix("score "), rules):
        return BoxPhrase([box], [])
    match = re.fullmatch(r"score(?: ([0-9]{1,9}))? in (.+)", text)  # as `describe_move` writes
    if match and (box := spelt_box(match[2], rules)):
        return BoxPhrase([box], [int(match[1])] if match[1] else [])
    words = re.findall(_WORD, text)
    if len(words) > _MOST_WORDS:
        return None
    needed = [i for i, word in enumerate(words) if not _is_spare(word)]
    spans = [
        (start, start + length)
        for length in range(len(words), 0, -1)
        for start in range(len(words) - length, -1, -1)
        if not needed or (start <= needed[0] and needed[-1] < start + length)
    ]
    for find in (_exact_boxes, fitting_boxes, misspelt_boxes) if needed else (_exact_boxes,):
        # For a typo the shortest match wins, so that it does not include the numbers around it.
        for start, end in spans if find is not misspelt_boxes else reversed(spans):
            if boxes := find(words[start:end], rules):
                return _phrase(boxes, words[:start] + words[end:], find is misspelt_boxes)
    asks_for_box = not (_SCORING | _CROSSING).isdisjoint(words) or "points" in words
    return _phrase([], words) if asks_for_box and not needed else None
