"""Drawing the cards and the dice, and fitting each prompt on a small terminal.

Nothing is ever cleared, so the whole game stays in the scrollback, and a pipe gets plain text.
"""

import contextlib
import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

from yahtzee_agents.reviews.games import sheet_halves
from yahtzee_env import Position
from yahtzee_env.support.strings import printable
from yahtzee_env.text.rendering import WIDTH, Row, draw_dice, rolls_words, sheet_rows

HEIGHT = 24
_ROOM = HEIGHT - 1  # above the prompt
_GAP = "  | "
_SHORT_CARD = 10  # rows; a longer one is folded in two
_NARROWEST_COLUMN = 5  # room for "(50)", so that columns stay put from roll to roll
_NAME_WIDTH = 11
_COMMANDS = " hint, undo, help, quit"
_LEAST_NEWS = 4  # lines on the agents' moves that a smaller card makes room for


class View(NamedTuple):
    positions: list[Position]
    names: list[str]
    seat: int  # whose turn it is

    @property
    def turn(self) -> int:
        return len(self.positions[self.seat].card) + 1

    @property
    def turn_words(self) -> str:
        return f"{self.names[self.seat]}: turn {self.turn} of {len(self.positions[0].rules.boxes)}"


def cut(text: str, width: int) -> str:
    return text if cell_len(text) <= width else f"{set_cell_size(text, width - 2).rstrip()}.."


def short_names(names: Sequence[str], width: int) -> list[str]:
    """Names cut to `width`. Any that would then be equal end in their seat's number."""
    shorts = [cut(name, width) for name in names]
    return [
        short if shorts.count(short) == 1 else f"{cut(name, width - 1)}{seat}"
        for seat, (name, short) in enumerate(zip(names, shorts, strict=True), start=1)
    ]


def _right(text: str, width: int) -> str:
    return " " * (width - cell_len(text)) + text


def _heads(names: Sequence[str], widths: Sequence[int], label: int) -> list[str]:
    """The header lines. Names that are too long for narrow columns alternate between two lines."""
    if len(names) == 1 or all(
        cell_len(name) < width or width > 8 for name, width in zip(names, widths, strict=True)
    ):
        lines, names = [""], short_names(names, max(widths) - 1)
    else:
        lines, names = ["", ""], short_names(names, min(widths[0], label) + widths[0] - 1)
    for seat, name in enumerate(names):
        line = seat % len(lines)
        lines[line] += _right(name, label + sum(widths[: seat + 1]) - cell_len(lines[line]))
    return lines


def _card(parts: list[list[Row]], names: Sequence[str], label_width: int) -> list[str] | None:
    """The parts side by side, each with a column for every name. None if that is too wide."""
    labels = [min(max(cell_len(row.label) for row in part), label_width) for part in parts]
    room = (WIDTH - sum(labels) - len(_GAP) * (len(parts) - 1)) // len(parts)
    cells = (cell.text for part in parts for row in part for cell in row.cells)
    least = max(_NARROWEST_COLUMN, *(len(text) + 1 for text in cells))
    if least * len(names) > room:
        return None
    choices = (
        [max(least, min(cell_len(name), _NAME_WIDTH) + space) for name in names] for space in (2, 1)
    )
    even = [room // len(names)] * len(names)
    widths = next((widths for widths in choices if sum(widths) <= room), even)
    blocks = []
    for part, label in zip(parts, labels, strict=True):
        lines = [*_heads(names, widths, label), "-" * (label + sum(widths))]
        for row in part:
            texts = (_right(c.text or ".", w) for c, w in zip(row.cells, widths, strict=True))
            lines.append(set_cell_size(cut(row.label, label), label) + "".join(texts))
        lines += [""] * (max(map(len, parts)) - len(part))
        blocks.append([set_cell_size(line, label + sum(widths)) for line in lines])
    return [_GAP.join(line).rstrip() for line in zip(*blocks, strict=True)]


def _folded(rows: list[Row]) -> list[list[Row]]:
    return [rows] if len(rows) <= _SHORT_CARD else sheet_halves(rows)


def cards(view: View) -> Iterator[list[str]]:
    """Layouts of the cards, best first. The last shows only the mover's card, and all totals."""
    rows = sheet_rows(view.positions)
    folded = _card(_folded(rows), view.names, WIDTH)
    tall = _card([rows], view.names, WIDTH - 7 * len(view.names))  # which is never too wide
    yield from filter(None, [folded, tall])
    alone = _folded(sheet_rows([view.positions[view.seat]]))
    mine = _card(alone, [view.names[view.seat]], 52 // len(alone))
    assert mine is not None
    names = short_names(view.names, max(WIDTH // len(view.names) - 7, 3))
    totals = (f"{name} {one.score}" for name, one in zip(names, view.positions, strict=True))
    yield mine + [cut(", ".join(totals), WIDTH)] * (len(names) > 1)


def _turn_and_rolls(view: View) -> str:
    return f"{view.turn_words}, {rolls_words(view.positions[view.seat].rolls_left)}"


def _small_dice(view: View) -> list[str]:
    dice = " ".join(f"[{die}]" for die in view.positions[view.seat].dice)
    return [f"{_turn_and_rolls(view)}:  {dice}"] if dice else []


def _large_dice(view: View) -> list[str]:
    dice = view.positions[view.seat].dice
    head = f"{_turn_and_rolls(view)} " if dice else ""
    lines = [head + "-" * (WIDTH - 1 - cell_len(head + _COMMANDS)) + _COMMANDS]
    if dice:
        lines += [*draw_dice(dice).split("\n")[:-2], " ".join(f"+-- {die} --+" for die in dice)]
    return lines


def wrapped(lines: Sequence[str], width: int = WIDTH) -> list[str]:
    """Escape the lines and wrap them by display width, since some characters take two columns."""
    console, texts = Console(width=width), (Text(printable(line)) for line in lines)
    return [part.plain.rstrip() for text in texts for part in text.wrap(console, width)]


def indented(text: str, columns: int) -> list[str]:
    return [" " * columns + line for line in wrapped([text], WIDTH - columns)]


def joined(pieces: Sequence[str], gap: str = " ") -> list[str]:
    """Join the pieces into as few lines as possible, without splitting any piece."""
    lines: list[str] = []
    for piece in pieces:
        if lines and cell_len(f"{lines[-1]}{gap}{piece}") <= WIDTH:
            lines[-1] += f"{gap}{piece}"
        else:
            lines.append(piece)
    return lines


def _layouts(
    view: View, news: list[str], guide: list[str], notes: list[str]
) -> Iterator[list[str]]:
    """Layouts from largest to smallest. The large dice are dropped before any card or news is."""
    large, small = _large_dice(view), _small_dice(view)
    for card in cards(view):
        yield [*news, *card, *large, *guide, *notes]
        yield [*news, *card, *large, *(notes or guide)]
        yield [*news, *card, *small, *(notes or guide)]
        for first in range(max(len(news) - _LEAST_NEWS, 0) + 1):
            yield [*news[first:], *card, *small, *notes]
    for first in range(len(news) + 1):
        yield [*news[first:], *card, *small, *notes]


def _fitted(view: View, news: list[str], guide: list[str], notes: list[str]) -> list[str]:
    """The first layout that fits, or else the smallest."""
    for lines in _layouts(view, news, guide, notes):
        if len(lines) <= _ROOM:
            break
    return lines


def _is_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


class Screen:
    """The terminal. Each prompt draws the cards and the dice again, with any notes below them."""

    def __init__(self) -> None:
        self._console = Console(soft_wrap=True)
        self._notes: list[str] = []
        self._page: list[str] = []
        self._printed = 0  # the lines printed since the last entry

    def say(self, *lines: str) -> None:
        """Print now."""
        said, self._notes = [*self._notes, *wrapped(lines)], []
        for line in said:
            print(line, flush=True)
        self._printed += len(said)

    def make_room(self, lines: Sequence[str]) -> None:
        """Wait for Enter if printing `lines` would scroll unread text off a terminal."""
        self.say()
        if self._printed and self._printed + len(wrapped(lines)) > _ROOM and _is_terminal():
            with contextlib.suppress(EOFError):
                input("Press Enter for more > ")
            self._printed = 0

    def note(self, *lines: str) -> None:
        """Print just above the next prompt."""
        self._notes += wrapped(lines)

    def page(self, lines: Sequence[str]) -> None:
        """Print in place of the cards at the next prompt."""
        self._page = wrapped(lines)

    def draw(self, lines: Sequence[str]) -> None:
        text = Text("\n".join(["", *lines]))
        text.highlight_regex(r"\([1-9][0-9]*\)", "bold green")
        text.highlight_regex(r"\(0\)|-{4,}(?![-+])", "dim")
        text.highlight_regex(r"TOTAL.*|\[[1-8]\]", "bold")
        self._console.print(text)

    def show_every_card(self, view: View) -> None:
        """Show all the cards at the next prompt, even if its usual layout has no room for them."""
        best = next(cards(view))
        if best[-1] not in _fitted(view, [""] * _LEAST_NEWS, [], []):
            self._page = best

    def ask(self, prompt: str, view: View, news: Sequence[str] = (), guide: str = "") -> str:
        """Show the `news`, the cards, the dice and any notes, and read a line."""
        notes, guides = self._notes, wrapped([guide] if guide else [])
        if self._page:
            self.draw([*self._page, *_small_dice(view), *notes])
        else:
            lines = _fitted(view, [], guides, notes)
            is_news_in_sight = 0 < self._printed < _ROOM - len(lines)
            self.draw(lines if is_news_in_sight else _fitted(view, wrapped(news), guides, notes))
        self._notes, self._page, self._printed = [], [], 0
        return input(prompt)
