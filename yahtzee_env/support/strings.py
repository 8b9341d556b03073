"""Users' text: comparing it, and showing it safely."""

import unicodedata

_JOINERS = "\u200c\u200d"  # invisible, but part of Persian and Indic names, and of emoji
_EMOJI_STYLES = "\ufe0e\ufe0f"
_NUMBER_WORDS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight")


def plain(text: str) -> str:
    """`text` normalised for comparison: NFKC, case-folded and stripped."""
    return unicodedata.normalize("NFKC", text).casefold().strip()


def bare(name: str) -> str:
    """`name` without case, spaces and punctuation. A name of only symbols keeps its symbols."""
    kinds = [(c, unicodedata.category(c)[0]) for c in plain(name) if c not in _EMOJI_STYLES]
    letters, symbols = ("".join(c for c, kind in kinds if kind in some) for some in ("LMN", "S"))
    return letters or symbols


def printable(text: str) -> str:
    """`text` with unprintable characters escaped, so that it cannot control a terminal."""
    return "".join(
        c if c.isprintable() or c in _JOINERS else c.encode("unicode_escape").decode() for c in text
    )


def number_word(number: int) -> str:
    return _NUMBER_WORDS[number] if number < len(_NUMBER_WORDS) else str(number)


def counted(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"
