"""Fitting each prompt, with the cards and dice, on a small terminal.

Nothing is ever cleared, so the whole game stays in the scrollback, and a pipe gets plain text.
"""

import contextlib
import sys
from collections.abc import Iterator, Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from yahtzee_agents.terminal.play import board
from yahtzee_agents.terminal.play.board import View
from yahtzee_env.support.strings import printable
from yahtzee_env.text.rendering import WIDTH

HEIGHT = 24
_ROOM = HEIGHT - 1  # above the prompt
_LEAST_NEWS = 4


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
    large, small = board.large_dice(view), board.small_dice(view)
    for card in board.cards(view):
        yield [*news, *card, *large, *guide, *notes]
        yield [*news, *card, *large, *(notes or guide)]
        yield [*news, *card, *small, *(notes or guide)]
        for first in range(max(len(news) - _LEAST_NEWS, 0) + 1):
            yield [*news[first:], *card, *small, *notes]
    for first in range(len(news) + 1):
        yield [*news[first:], *card, *small, *notes]


def _fitted(view: View, news: list[str], guide: list[str], notes: list[str]) -> list[str]:
    for lines in _layouts(view, news, guide, notes):
        if len(lines) <= _ROOM:
            break
    return lines


def _is_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


class Screen:
    def __init__(self) -> None:
        self._console = Console(soft_wrap=True)
        self._notes: list[str] = []
        self._page: list[str] = []
        self._view: View | None = None  # what is drawn, unless other text has come since
        self._used = 0  # the lines from the top of that drawing
        self._told = 0  # the lines printed since the last entry

    def say(self, *lines: str) -> None:
        """Print now."""
        said, self._notes = [*self._notes, *wrapped(lines)], []
        for line in said:
            print(line, flush=True)
        self._view, self._told = None, self._told + len(said)

    def make_room(self, lines: Sequence[str]) -> None:
        """Wait for Enter if printing `lines` would scroll unread text off a terminal."""
        self.say()
        if self._told and self._told + len(wrapped(lines)) > _ROOM and _is_terminal():
            with contextlib.suppress(EOFError):
                input("Press Enter for more > ")
            self._told = 0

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
        self._view, self._used = None, len(lines)

    def redraw(self) -> None:
        self._view = None

    def show_every_card(self, view: View) -> None:
        """Show all the cards at the next prompt, even if its usual layout has no room for them."""
        self.redraw()
        best = next(board.cards(view))
        if best[-1] not in _fitted(view, [""] * _LEAST_NEWS, [], []):
            self._page = best

    def ask(self, prompt: str, view: View, news: Sequence[str] = (), guide: str = "") -> str:
        """Show the `news`, the cards, the dice and any notes, and read a line."""
        notes, guides = self._notes, wrapped([guide] if guide else [])
        if self._page:
            self.draw([*self._page, *board.small_dice(view), *notes])
        elif view == self._view and self._used + len(notes) <= _ROOM:
            print(*notes, sep="\n", end="\n" * bool(notes))
            self._used += len(notes)
        else:
            lines, told = _fitted(view, [], guides, notes), self._told
            if not told or told + 1 + len(lines) > _ROOM:  # else the news is still on screen
                lines, told = _fitted(view, wrapped(news), guides, notes), 0
            self.draw(lines)
            self._view, self._used = view, len(lines) + told + bool(told)
        self._notes, self._page, self._told = [], [], 0
        typed = input(prompt)
        self._used += 1 + cell_len(prompt + typed) // WIDTH
        return typed
