"""What people call the boxes and the dice."""

import difflib
import functools
import re
from collections.abc import Iterable

from yahtzee_env.game.rules import Rules
from yahtzee_env.support.errors import InputError, quoted, suggestion
from yahtzee_env.support.strings import bare, number_word, plain, printable

# Where a card has a box by one of these names, the others in its group will do too.
_SYNONYMS = (
    "ones aces",
    "onepair pair 1pair",
    "twopairs twopair 2pairs 2pair",
    "threeofakind 3ofakind 3kind threekind 3oak 3k",
    "fourofakind 4ofakind 4kind fourkind 4oak 4k",
    "fullhouse house fh",
    "smallstraight small smstraight ss littlestraight shortstraight lowstraight",
    "largestraight large lgstraight bigstraight ls big longstraight highstraight",
    "yahtzee yatzee yahtze yatzy fiveofakind 5ofakind",
    "chance choice",
)


@functools.lru_cache(maxsize=32)
def _spellings(rules: Rules) -> dict[str, str]:
    own = {bare(spell(name)): name for spell in (box_words, str) for name in rules.boxes}
    others: dict[str, set[str]] = {}
    for spelling, name in own.items():
        words = [word for group in map(str.split, _SYNONYMS) if spelling in group for word in group]
        if face := rules.boxes[name].get("face"):
            words.append(f"{face}s")
        for word in words:
            others.setdefault(word, set()).add(name)
    return {word: names.pop() for word, names in others.items() if len(names) == 1} | own


def spelt_box(name: object, rules: Rules) -> str | None:
    """The box that `name` spells, whatever its case, spaces and punctuation."""
    return _spellings(rules).get(bare(name)) if isinstance(name, str) else None


def singular_box(name: object, rules: Rules) -> str | None:
    """The upper box that `name` spells in the singular, as some printed cards do: `Four`."""
    word = bare(name) if isinstance(name, str) else ""
    box = spelt_box(word + ("es" if word == "six" else "s"), rules)
    return box if word and box and "face" in rules.boxes[box] else None


def fitting_boxes(words: list[str], rules: Rules) -> list[str]:
    """The boxes whose names have these words, or their beginnings: `full`, `sm str`."""
    if box := spelt_box(" ".join(words), rules):
        return [box]
    if len(bare("".join(words))) < 3 or len(words) > 4:
        return []
    pattern = r"\b" + r".*?\b".join(re.escape(bare(word)) for word in words)
    return [box for box in rules.boxes if re.search(pattern, plain(box.replace("_", " ")))]


def misspelt_boxes(words: list[str], rules: Rules) -> list[str]:
    """The box that these words nearly spell."""
    # A typo must keep the first letter, so that `done` is not read as `ones`.
    typed, spellings = bare("".join(words)), _spellings(rules)
    candidates = [
        spelling for spelling in spellings if spelling[:1] == typed[:1] and len(spelling) > 3
    ]
    return [
        spellings[near] for near in difflib.get_close_matches(typed, candidates, 1, cutoff=0.76)
    ]


def find_box(name: object, rules: Rules) -> str:
    if (box := spelt_box(name, rules) or singular_box(name, rules)) is None:
        advice = suggestion(name, map(printable, rules.boxes))
        raise InputError(f"There is no box called {quoted(name)}. {advice}")
    return box


def box_words(box: str) -> str:
    """A box's name in a sentence. Control characters are escaped, and can be typed that way."""
    return printable(box.replace("_", " "))


def dice_words(dice: Iterable[int]) -> str:
    return " ".join(map(str, dice))


def all_dice_words(rules: Rules) -> str:
    return {1: "the die", 2: "both dice"}.get(rules.dice, f"all {number_word(rules.dice)} dice")
