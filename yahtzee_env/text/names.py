"""What people call the boxes, and how to show what they type."""

import re
import unicodedata

from yahtzee_env.game.rules import BOXES, N_UPPER
from yahtzee_env.support.errors import InputError, quoted, suggestion

_JOINERS = "\u200c\u200d"  # invisible, but part of Persian and Indic names, and of emoji
_NICKNAMES = {
    "ones": ["aces"],
    "three_of_a_kind": ["3ofakind", "3kind", "threekind", "3oak", "3k"],
    "four_of_a_kind": ["4ofakind", "4kind", "fourkind", "4oak", "4k"],
    "full_house": ["house", "fh"],
    "small_straight": ["small", "smstraight", "ss"],
    "large_straight": ["large", "lgstraight", "bigstraight", "ls"],
    "yahtzee": ["yatzee", "yahtze", "yatzy", "fiveofakind", "5ofakind"],
}
_SPELLINGS = {
    **{box.replace("_", ""): box for box in BOXES},
    **{f"{face}s": box for face, box in enumerate(BOXES[:N_UPPER], start=1)},
    **{nickname: box for box, nicknames in _NICKNAMES.items() for nickname in nicknames},
}


def plain(text: str) -> str:
    """Text without the differences that keyboards make: case, width and outer spaces."""
    return unicodedata.normalize("NFKC", text).casefold().strip()


def find_box(name: object) -> str:
    """The box that `name` spells, whatever its case, spaces and punctuation."""
    letters = re.sub(r"[\W_]", "", plain(name)) if isinstance(name, str) else ""
    if letters not in _SPELLINGS:
        raise InputError(f"There is no box called {quoted(name)}. {suggestion(name, BOXES)}")
    return _SPELLINGS[letters]


def box_words(box: str) -> str:
    return box.replace("_", " ")


def printable(text: str) -> str:
    """`text` with each character that could steer a terminal written out as an escape."""
    return "".join(
        c if c.isprintable() or c in _JOINERS else c.encode("unicode_escape").decode() for c in text
    )
