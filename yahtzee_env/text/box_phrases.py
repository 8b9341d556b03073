"""A box in everyday words: `put it in chance`, `chance 22`, `cross out ones`, `full`."""

import re
from typing import NamedTuple

from yahtzee_env.game.names import fitting_boxes, misspelt_boxes, singular_box, spelt_box
from yahtzee_env.game.rules import Rules
from yahtzee_env.support.strings import bare
from yahtzee_env.text.typed import (
    CROSS,
    FILLER_WORDS,
    NUMBERS,
    REPORTING_VERBS,
    number_of,
    word_set,
)

_MOST_WORDS = 60
_WORD = r"[0-9]+'?s\b|[0-9]+|[^\s0-9=:,;]+"
_SCORING = word_set("score scores scored put write mark enter fill count box")
_CROSSING = word_set("cross crossout scratch strike skip zero nothing nil x × ✗ ✘")
_LINKS = word_set("in into on under for as at down off point points pts")
_BOX_ONLY = _SCORING | _CROSSING | _LINKS
# These verbs can have a box or dice as their object.
_CHOOSING = word_set("take takes took use pick choose")
_VERBS = _CHOOSING | REPORTING_VERBS
# With one of these, a box's name may mean the dice that match it: `just the sixes`.
_SELECTING = word_set("the my this that these those just only want out")
_SPARE = FILLER_WORDS | _BOX_ONLY | _VERBS | _SELECTING | {"a", "an"}


class BoxPhrase(NamedTuple):
    boxes: list[str]  # those that the name may stand for; none if no box is named
    numbers: list[int]  # those outside the name: points, dice or a count
    is_cross: bool = False  # whether it asks to cross the box out
    is_typo: bool = False  # whether the name was misspelt
    count_word: str = ""  # the number just before the name: the `three` of `three fours`
    as_dice: str = ""  # the words to read as dice too, if they can mean those


def _is_spare(word: str) -> bool:
    """Whether a phrase can have the word outside the box's name."""
    word = word.strip(".!?")
    return word in _SPARE or number_of(word) is not None or not bare(word)


def _phrase(boxes: list[str], words: list[str], start: int, end: int) -> BoxPhrase:
    """The phrase in which `words[start:end]` name the boxes."""
    spare = [word.strip(".!?") for word in words[:start] + words[end:]]
    numbers = [number for word in spare if (number := number_of(word)) is not None]
    count = spare[start - 1] if start and number_of(spare[start - 1]) else ""
    is_face = "".join(words[start:end]) in NUMBERS
    may_be_dice = (count or is_face or _SELECTING & {*spare}) and not _BOX_ONLY & {*spare}
    as_dice = [word for word in words if word not in _VERBS] if may_be_dice else []
    is_cross = not _CROSSING.isdisjoint(spare)
    return BoxPhrase(boxes, numbers, is_cross, count_word=count, as_dice=" ".join(as_dice))


def _singular_phrase(words: list[str], rules: Rules) -> BoxPhrase | None:
    """`four 8`, `four x` or `one five`. Other number words, or an `and`, make a list of dice."""
    places = [i for i, word in enumerate(words) if word in NUMBERS]
    if not places or "and" in words or not (box := singular_box(words[at := places[-1]], rules)):
        return None
    phrase = _phrase([box], words, at, at + 1)
    if phrase.count_word != "one":  # any other count takes a plural
        phrase = phrase._replace(count_word="")
    is_one_name = len(places) == 1 + bool(phrase.count_word)
    return phrase if is_one_name and (phrase.numbers or phrase.is_cross) else None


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
                return _phrase(boxes, words, start, end)._replace(is_typo=find is misspelt_boxes)
    if needed:
        return None
    asks_for_box = not (_SCORING | _CROSSING | _CHOOSING).isdisjoint(words) or "points" in words
    return _singular_phrase(words, rules) or (_phrase([], words, 0, 0) if asks_for_box else None)
