"""What people call the boxes."""

import functools

from yahtzee_env.game.rules import Rules
from yahtzee_env.support.errors import InputError, quoted, suggestion
from yahtzee_env.support.strings import bare

# Where a card has a box by one of these names, the others in its group will do too.
_SYNONYMS = (
    "ones aces",
    "onepair pair 1pair",
    "twopairs twopair 2pairs 2pair",
    "threeofakind 3ofakind 3kind threekind 3oak 3k",
    "fourofakind 4ofakind 4kind fourkind 4oak 4k",
    "fullhouse house fh",
    "smallstraight small smstraight ss",
    "largestraight large lgstraight bigstraight ls",
    "yahtzee yatzee yahtze yatzy fiveofakind 5ofakind",
    "chance choice",
)


@functools.lru_cache(maxsize=32)
def _spellings(rules: Rules) -> dict[str, str]:
    own = {bare(name): name for name in rules.boxes}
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


def find_box(name: object, rules: Rules) -> str:
    if (box := spelt_box(name, rules)) is None:
        raise InputError(f"There is no box called {quoted(name)}. {suggestion(name, rules.boxes)}")
    return box


def box_words(box: str) -> str:
    return box.replace("_", " ")
