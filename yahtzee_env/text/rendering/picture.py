"""The table as a picture: dice on felt, above a score card."""

import contextlib
import functools
import importlib.util
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from yahtzee_env.game.position import Position
from yahtzee_env.support.arrays import Array
from yahtzee_env.text.rendering.sheet import PIPS, headline, mover, sheet_rows

_FELT, _PAPER, _SHADE, _LINE = "#1d6a46", "#fffdf5", "#ece6d2", "#c9c2ab"
_INK = {"written": "#1c1c1c", "offer": "#2a7fc1", "blank": _PAPER}
_MARGIN, _DIE, _GAP, _ROW, _LABEL, _COLUMN = 24, 64, 12, 26, 160, 80
_DICE_TOP, _CARD_TOP = 52, 134
_NARROWEST_CARD = 368  # has room for the headline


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
    pen.text((width / 2, _DICE_TOP / 2), headline(positions, names), "white", _font(19), "mm")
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
