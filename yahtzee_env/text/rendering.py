"""Drawing the table: in plain ASCII of at most 80 columns, or as a picture."""

import contextlib
import functools
import importlib.util
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from rich.cells import cell_len, set_cell_size

from yahtzee_env.game.names import box_words
from yahtzee_env.game.position import Position
from yahtzee_env.game.rulebook import YAHTZEE_BONUS, rulebook_of
from yahtzee_env.game.rules import has_default_card
from yahtzee_env.support.arrays import Array
from yahtzee_env.support.strings import counted, printable

# [face]: the (column, row) of each pip, on a grid of three by three.
PIPS = {
    1: [(1, 1)],
    2: [(2, 0), (0, 2)],
    3: [(2, 0), (1, 1), (0, 2)],
    4: [(0, 0), (2, 0), (0, 2), (2, 2)],
    5: [(0, 0), (2, 0), (1, 1), (0, 2), (2, 2)],
    6: [(0, 0), (2, 0), (0, 1), (2, 1), (0, 2), (2, 2)],
    7: [(0, 0), (2, 0), (0, 1), (1, 1), (2, 1), (0, 2), (2, 2)],
    8: [(0, 0), (1, 0), (2, 0), (0, 1), (2, 1), (0, 2), (1, 2), (2, 2)],
}

# Text, in columns.
WIDTH = 80
_NARROWEST_LABEL = 16
_NARROWEST_COLUMN, _WIDEST_COLUMN = 7, 12

# Pictures, in pixels.
_FELT, _PAPER, _SHADE, _LINE = "#1d6a46", "#fffdf5", "#ece6d2", "#c9c2ab"
_INK = {"written": "#1c1c1c", "offer": "#2a7fc1", "blank": _PAPER}
_MARGIN, _DIE, _GAP, _ROW, _LABEL, _COLUMN = 24, 64, 12, 26, 160, 80
_DICE_TOP, _CARD_TOP = 52, 134
_NARROWEST_CARD = 368  # has room for the headline


class Cell(NamedTuple):
    text: str
    kind: Literal["written", "offer", "blank"] = "written"


class Row(NamedTuple):
    label: str
    cells: list[Cell]  # one for each player
    is_sum: bool = False


def _box_cell(box: str, position: Position, offers: dict[str, int]) -> Cell:
    if box in position.card:
        return Cell(str(position.card[box]))
    return Cell(f"({offers[box]})", "offer") if box in offers else Cell("", "blank")


def sheet_rows(positions: Sequence[Position]) -> list[Row]:
    """The score sheet from top to bottom. What an open box would pay stands in brackets."""
    rules, book = positions[0].rules, rulebook_of(positions[0].rules)
    players = [(position, position.offers()) for position in positions]
    rows = []
    for box in book.names:
        words = box_words(box)
        rows.append(Row(words[0].upper() + words[1:], [_box_cell(box, *one) for one in players]))

    def sums(label: str, values: list[int]) -> Row:
        return Row(label, [Cell(str(value)) for value in values], is_sum=True)

    if rules.upper_bonus:
        below_the_upper_boxes = slice(book.upper[-1] + 1, book.upper[-1] + 1)
        rows[below_the_upper_boxes] = [
            sums("Upper total", [p.upper_total for p in positions]),
            sums(f"Bonus at {rules.upper_target}", [p.upper_bonus for p in positions]),
        ]
    if book.bonus_limit or has_default_card(rules):  # Yahtzee's own card always has this row
        rows.append(sums("Yahtzee bonus", [p.yahtzee_bonuses * YAHTZEE_BONUS for p in positions]))
    return [*rows, sums("TOTAL", [p.score for p in positions])]


def mover(positions: Sequence[Position]) -> int | None:
    """The seat that holds the dice."""
    return next((seat for seat, position in enumerate(positions) if position.dice), None)


def rolls_words(rolls_left: int) -> str:
    return f"{counted(rolls_left, 'roll') if rolls_left else 'no rolls'} left"


def _headline(positions: Sequence[Position], names: Sequence[str]) -> str:
    seat, turns = mover(positions), len(positions[0].rules.boxes)
    if seat is None:
        return "Game over" if len(positions[0].card) == turns else "Waiting for the dice"
    position = positions[seat]
    turn = f"Turn {len(position.card) + 1} of {turns}, {rolls_words(position.rolls_left)}"
    return f"{names[seat]}: {turn}" if len(positions) > 1 else turn


def draw_dice(dice: Sequence[int]) -> str:
    def pips(die: int, row: int) -> str:
        return " ".join("o" if (column, row) in PIPS[die] else " " for column in range(3))

    edge = ["+-------+"] * len(dice)
    faces = [[f"| {pips(die, row)} |" for die in dice] for row in range(3)]
    numbers = [f"{die:^9}" for die in dice]
    return "\n".join(" ".join(line).rstrip() for line in [edge, *faces, edge, numbers])


def _draw_cards(positions: Sequence[Position], names: Sequence[str]) -> str:
    rows = sheet_rows(positions)
    longest = max(cell_len(row.label) for row in rows) + 1
    label_width = min(max(longest, _NARROWEST_LABEL), WIDTH - _NARROWEST_COLUMN * len(positions))
    width = min((WIDTH - label_width) // len(positions), _WIDEST_COLUMN)

    def line(label: str, cells: Sequence[str]) -> str:
        fitted = (set_cell_size(cell, min(cell_len(cell), width - 1)) for cell in cells)
        columns = "".join(" " * (width - cell_len(cell)) + cell for cell in fitted)
        if cell_len(label) >= label_width:  # similar names usually differ at one end
            half = label_width // 2 - 2
            label = f"{set_cell_size(label, half)}...{label[-half:]}"
        return f"{set_cell_size(label, label_width - 1)} {columns}"

    rule = "-" * (label_width + width * len(positions))
    lines, in_sums = [line("", [printable(name) for name in names])], True
    for row in rows:
        if row.is_sum != in_sums:
            lines.append(rule)
        in_sums = row.is_sum
        lines.append(line(row.label, [cell.text or "." for cell in row.cells]))
    return "\n".join(lines)


def draw_table(positions: Sequence[Position], names: Sequence[str]) -> str:
    parts = [_draw_cards(positions, names), "", printable(_headline(positions, names))]
    if (seat := mover(positions)) is not None:
        parts.append(draw_dice(positions[seat].dice))
    return "\n".join(parts)


@functools.cache
def _font(size: int, is_ascii: bool = True) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """Pillow's own font has little beyond ASCII. matplotlib brings one with most alphabets."""
    spec = None if is_ascii else importlib.util.find_spec("matplotlib")
    if spec and spec.origin:
        with contextlib.suppress(OSError):
            fonts = Path(spec.origin).parent / "mpl-data/fonts/ttf"
            return ImageFont.truetype(fonts / "DejaVuSans.ttf", size - 1)
    return ImageFont.load_default(size)


@functools.cache
def _die(face: int) -> Image.Image:
    size = _DIE * 4  # drawn large and shrunk, for smooth edges
    image = Image.new("RGB", (size, size), _FELT)
    pen = ImageDraw.Draw(image)
    pen.rounded_rectangle((0, 0, size - 1, size - 1), size // 6, "white")
    for column, row in PIPS[face]:
        pen.circle((size * (column + 1) / 4, size * (row + 1) / 4), size / 11, _INK["written"])
    return image.reduce(4)


@functools.lru_cache(maxsize=256)
def _fitted(label: str) -> str:
    while _font(16, label.isascii()).getlength(label) > _LABEL - 14:
        label = label.removesuffix("...")[:-1] + "..."
    return label


def paint_table(positions: Sequence[Position], names: Sequence[str]) -> Array:
    """An RGB frame, whose size depends on the game and the number of players alone."""
    rows, dice_width = sheet_rows(positions), positions[0].rules.dice * (_DIE + _GAP) - _GAP
    card_width = max(_LABEL + _COLUMN * len(positions), dice_width, _NARROWEST_CARD)
    column_width = (card_width - _LABEL) / len(positions)
    width, height = card_width + 2 * _MARGIN, _CARD_TOP + _ROW * (len(rows) + 1) + _MARGIN - 2
    image = Image.new("RGB", (width, height), _FELT)
    pen = ImageDraw.Draw(image)
    pen.text((width / 2, _DICE_TOP / 2), _headline(positions, names), "white", _font(19), "mm")
    if (seat := mover(positions)) is not None:
        for i, face in enumerate(positions[seat].dice):
            image.paste(_die(face), ((width - dice_width) // 2 + i * (_DIE + _GAP), _DICE_TOP))

    def write_row(index: int, label: str, cells: list[tuple[str, str]], paper: str) -> None:
        top = _CARD_TOP + index * _ROW
        pen.rectangle((_MARGIN, top, width - _MARGIN, top + _ROW), paper, _LINE)
        font = _font(16, label.isascii())
        pen.text((_MARGIN + 10, top + _ROW / 2), _fitted(label), _INK["written"], font, "lm")
        for column, (text, ink) in enumerate(cells):
            left = _MARGIN + _LABEL + column * column_width
            pen.line((left, top, left, top + _ROW), _LINE)
            pen.text((left + column_width / 2, top + _ROW / 2), text, ink, _font(16), "mm")

    write_row(0, "YAHTZEE", [(name, _INK["written"]) for name in names], _SHADE)
    for index, row in enumerate(rows, start=1):
        cells = [(cell.text, _INK[cell.kind]) for cell in row.cells]
        write_row(index, row.label, cells, _SHADE if row.is_sum else _PAPER)
    return np.array(image)
