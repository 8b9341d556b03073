"""Dice and boxes in everyday words, such as `all but the 2` or `put it in chance`."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import product
from typing import NamedTuple, TypeVar

from yahtzee_env.game.names import (
    dice_words,
    fitting_boxes,
    misspelt_boxes,
    singular_box,
    spelt_box,
)
from yahtzee_env.game.position import Position
from yahtzee_env.game.rules import Rules
from yahtzee_env.game.settings import Box, Dice
from yahtzee_env.support.errors import InputError, quoted
from yahtzee_env.support.strings import bare, number_word, plain

Reading = TypeVar("Reading")
_MAX_TEXT = 1000
CROSS = r"[x×✗✘\-–—−]"  # what people write in a box that they give up
NUMBERS = {number_word(number): number for number in range(1, 9)}


def _word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


# Words that any sentence may have, and that change nothing in it.
_FILLER_WORDS = _word_set(
    "i i'll ill i'd i'm will would want wanna like to let's lets let me can please pls thanks "
    "ok okay um well so then now just only the my it them this that these those of and"
)
REPORTING_VERBS = _word_set("got gets have has had rolled rolls threw")

# Words about dice. The readings can double with each pair of words, each phrase and each range.
_MOST_WORDS, _MOST_PHRASES, _MOST_RANGES = 24, 8, 3
_WORD = r"[0-9]'?s\b|[0-9]|[^\W\d]+(?:'[^\W\d]+)?|[^\s\-–—/.\[\]()!]"
_IGNORED = _FILLER_WORDS | _word_set("dice die number again also too away out on onto")
_COUNTS = {"a": 1, "an": 1, "both": 2, "pair": 2, "couple": 2, "double": 2, "triple": 3}
_KEEP = "keep|keeps|keeping|hold|holds|save|k"
_ROLL = "re-? ?roll|roll|rolling|r|re-?throw|throw|toss|shake|get rid of|discard|drop|swap"
_VERB = rf"(?<![\w'])({_KEEP}|{_ROLL})(?![^\W\d])"
_FACE = "|".join(["[1-8]", *NUMBERS])
_DASH = r" ?(?:[-–—]|\.\.+) ?"
_RANGE = rf"(?<![\w\-–—])(?<![-–—] )({_FACE})({_DASH}| to | through | thru )({_FACE})(?!\w|{_DASH})"
_REST = r"(?:all )?(?:rest|others?|remaining|everything else)(?: \w+)?"

# Words about boxes.
_MOST_BOX_WORDS = 60
_BOX_WORD = r"[0-9]+'?s\b|[0-9]+|[^\s0-9=:,;]+"
_SCORING = _word_set("score scores scored put write mark enter fill count box")
_CROSSING = _word_set("cross crossout scratch strike skip zero nothing nil x × ✗ ✘")
_LINKS = _word_set("in into on under for as at down off point points pts")
_BOX_ONLY = _SCORING | _CROSSING | _LINKS
# These verbs can have a box or dice as their object.
_CHOOSING = _word_set("take takes took use pick choose")
_VERBS = _CHOOSING | REPORTING_VERBS
# With one of these, a box's name may mean the dice that match it: `just the sixes`.
_SELECTING = _word_set("the my this that these those just only want out")
_SPARE = _FILLER_WORDS | _BOX_ONLY | _VERBS | _SELECTING | {"a", "an"}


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
    if len(text) > _MAX_TEXT:
        raise InputError(f"That is longer than {_MAX_TEXT:,} characters.")
    return " ".join(plain(text).replace("\u2019", "'").split())


def number_of(word: str) -> int | None:
    return int(word) if re.fullmatch("[0-9]{1,9}", word) else NUMBERS.get(word)


def _words(text: str) -> list[str]:
    return [word for word in re.findall(_WORD, text) if word not in _IGNORED]


def _plural(word: str) -> int | None:
    """The face of `sixes` or `6s`."""
    match = re.fullmatch(r"(.+?)'?s", word.replace("aces", "ones").replace("sixes", "sixs"))
    return number_of(match[1]) if match else None


def _phrase_readings(words: list[str], hand: Dice, is_whole: bool = True) -> list[Dice]:
    """What a phrase with no `and` in it can mean, the most literal first."""
    if not words:
        return [()]
    word, following = words[0], "".join(words[1:2])
    number, faces = number_of(word), _plural(following)
    face = faces or number_of(following)
    starts: list[tuple[Dice, int]] = []  # some dice, and how many words they take
    if word in ("a", "an") and following in _COUNTS:
        starts = [((), 1)]
    elif word in ("all", "every") and face:
        starts = [((face,) * max(hand.count(face), 1), 2)]
    elif word in _COUNTS and face:
        starts = [((face,) * _COUNTS[word], 2)]
    elif following in ("x", "×", "*") and words[2:]:  # the count may stand on either side
        for count, die in ((word, words[2]), (words[2], word)):
            if (times := number_of(count)) and (face := _plural(die) or number_of(die)):
                starts.append(((face,) * times, 3))
    elif number and faces:  # "2 6s" may also be a 2 and the 6s
        starts = [((number,), 1)] * word.isdigit() + [((faces,) * number, 2)]
    elif number is not None:
        starts = [((number,), 1)]
        if is_whole and word in NUMBERS and len(words) == 1:  # "six", with several in hand
            starts.append(((number,) * max(hand.count(number), 1), 1))
        if is_whole and word in NUMBERS and len(words) == 2 and face:  # "one six"
            starts.insert(0, ((face,) * number, 2))
    elif face := _plural(word):
        starts = [((face,) * max(hand.count(face), 1), 1)]
    return [
        some + rest for some, used in starts for rest in _phrase_readings(words[used:], hand, False)
    ]


def _expand_ranges(text: str) -> list[str]:
    """`2 to 4` is 2 3 4. `2-4` may be the same, or only a 2 and a 4."""
    if not (span := re.search(_RANGE, text)):
        return [text]
    if len(re.findall(_RANGE, text)) > _MOST_RANGES:
        return []
    low, high = sorted(number_of(end) or 0 for end in (span[1], span[3]))
    ways = [span[0]] if re.fullmatch(_DASH, span[2]) or low == high else []
    ways += [dice_words(range(low, high + 1))] * (low < high)
    rests = _expand_ranges(text[span.end() :])
    return [text[: span.start()] + way + rest for way in ways for rest in rests]


def _readings(text: str, hand: Dice) -> list[Dice]:
    # Before `of` a digit is a count, as a number word is: "2 of the 6s".
    text = re.sub(r"\b[1-8](?= of\b)", lambda digit: number_word(int(digit[0])), text)
    parts = re.split(r"[,;+&]|\b(?:and|plus|with)\b", text)
    phrases = [words for words in map(_words, parts) if words]
    if len(phrases) > _MOST_PHRASES or sum(map(len, phrases)) > _MOST_WORDS:
        return []
    ways = product(*(_phrase_readings(words, hand) for words in phrases))
    return [tuple(sorted(sum(way, ()))) for way in ways]


def handfuls(text: str, rules: Rules, hand: Dice = ()) -> list[Dice]:
    """Each set of dice that the text can stand for. `the sixes` are all those in `hand`."""
    readings = (dice for one in _expand_ranges(text) for dice in _readings(one, hand))
    found = list(dict.fromkeys(readings))
    real = [dice for dice in found if all(1 <= die <= rules.faces for die in dice)]
    if found and not real:
        wrong = next(die for die in found[0] if not 1 <= die <= rules.faces)
        raise InputError(f"Dice show 1 to {rules.faces}, so '{wrong}' cannot be one of them.")
    return real


def _without(hand: Dice, some: Dice) -> Dice:
    return tuple(sorted((Counter(hand) - Counter(some)).elements()))


def _patterns(words: list[str], position: Position) -> list[Dice]:
    """The dice in hand that make `the pair`, or a box such as `the straight`."""
    rules, name = position.rules, [word for word in words if word != "a"]
    alike = {"pair": (2,), "pairs": (2, 2), "twopairs": (2, 2), "bothpairs": (2, 2), "triple": (3,)}
    if sizes := alike.get("".join(name)):
        boxes = [Box(alike=sizes)]
    else:
        boxes = [Box(**rules.boxes[box]) for box in fitting_boxes(name, rules)]
    found = {tuple(sorted(some)) for box in boxes for some in box.matches(position.dice) if some}
    if boxes and not found:
        raise InputError(f"You do not have that. Your dice are {dice_words(position.dice)}.")
    return sorted(found, reverse=True)


def _is_box_name(text: str, rules: Rules) -> bool:
    name = [word for word in _words(text) if word != "a"]
    return name != ["all"] and bool(fitting_boxes(name, rules)) and not handfuls(text, rules)


def _chosen_dice(text: str, position: Position) -> list[Dice]:
    """Each choice among the dice in hand that the text can stand for."""
    hand, words = position.dice, _words(text)
    size = f"(?:{len(hand)}|{number_word(len(hand))})"
    if re.fullmatch(f"all(?: {size})?|everything|every one|lot", " ".join(words)):
        return [hand]
    if words in (["none"], ["nothing"]):
        return [()]
    count = "two" if words == ["both"] else " ".join(words)
    if words == ["both"] or (number_of(count) and re.search(rf"{count} (?:dic?e|of)\b", text)):
        if re.fullmatch(size, count):
            return [hand]
        raise VagueError(f"Say which dice, by what they show. Yours are {dice_words(hand)}.")
    if match := re.fullmatch(r"(.*?)\b(?:but|except(?: for)?|apart from)\b(.+)", text):
        if _words(match[1]) and _chosen_dice(match[1], position) != [hand]:
            return []
        return [_without(hand, some) for some in _chosen_dice(match[2], position)]
    found = handfuls(text, position.rules, hand) or _patterns(words, position)
    held = [dice for dice in found if not _without(dice, hand)]
    if found and not held:
        face = _without(found[-1], hand)[0]
        have = hand.count(face)
        having = f"only {number_word(have)} {face}{'s' * (have > 1)}" if have else f"no {face}"
        raise InputError(f"You have {having}. Your dice are {dice_words(hand)}.")
    return held


def has_verb(text: str) -> bool:
    """Whether the text starts as a keep or a roll does."""
    before, *rest = re.split(_VERB, text)
    return (bool(rest) and not _words(before)) or text in ("again", "same", "same again")


def is_bare_verb(text: str) -> bool:
    """Whether the text asks to keep or roll, and names no dice: `reroll`, `roll the dice again`."""
    return has_verb(text) and not _words(re.sub(_VERB, " ", text))


def says_roll(text: str) -> bool:
    """Whether the text starts by naming dice to roll, rather than dice to keep."""
    verb = re.search(_VERB, text)
    return bool(verb and has_verb(text) and not re.fullmatch(_KEEP, verb[1]))


def says_rest(text: str) -> bool:
    """Whether the text names dice by those that were kept before: `the others`, `the same`."""
    return bool(re.search(rf"\b(?:{_REST}|same)\b", text))


def may_be_count(text: str, rules: Rules) -> bool:
    """`roll two` may mean a 2, or two dice. `roll the two` and `roll 2` mean the face."""
    words = _words(re.sub(_VERB, " ", text))
    if len(words) != 1 or NUMBERS.get(word := words[0], rules.dice + 1) > rules.dice:
        return False
    return not re.search(rf"\b(?:the|my|that|this|number) {word}|{word} dic?e", text)


def keeps(text: str, position: Position, held: Dice = ()) -> list[Dice] | None:
    """Each set of dice that the text may ask to keep. None if it only says to roll.

    `held` are those kept before the last roll. With no verb, the dice that it names are kept.
    """
    _, *parts = re.split(_VERB, text)
    clauses = list(zip(parts[::2], parts[1::2], strict=True))
    if not (has_verb(text) and clauses):
        if not _words(text) and text != "again":
            raise UnreadableError(text)
        clauses = [("keep", text)]
    agreed: list[Dice] | None = None
    for verb, what in clauses:
        is_keep, said = bool(re.fullmatch(_KEEP, verb)), " ".join(_words(what)).strip(" ,;")
        if is_keep and held and said == "same":
            ways = [held]
        elif not is_keep and len(position.dice) == 1 and not said:
            ways = [()]
        elif said in ("", "same") or re.fullmatch(_REST, said):
            continue
        elif not is_keep and _is_box_name(what, position.rules):
            ways = []  # "roll a straight" asks for one, and must not reroll one that is held
        else:
            picked = _chosen_dice(what, position)
            ways = picked if is_keep else [_without(position.dice, some) for some in picked]
        agreed = [way for way in ways if agreed is None or way in agreed]
        if not agreed:
            raise UnreadableError(text)
    if agreed is None and text != "again" and re.fullmatch(_KEEP, clauses[0][0]):
        raise VagueError(f"Say which dice to keep, like: keep {dice_words(position.dice[-2:])}")
    return agreed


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
    words = re.findall(_BOX_WORD, text)
    if len(words) > _MOST_BOX_WORDS:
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
