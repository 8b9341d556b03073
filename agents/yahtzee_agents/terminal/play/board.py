"""The cards and the dice, drawn to fit a small screen."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size

from yahtzee_env import Position
from yahtzee_env.text.rendering import WIDTH, Row, draw_dice, rolls_words, sheet_rows

_GAP = "  | "
_SHORT_CARD = 10  # rows; a longer one is folded in two
_NARROWEST_COLUMN = 5  # room for "(50)", so that columns stay put from roll to roll
_NAME_WIDTH = 11
_COMMANDS = " hint, undo, help, quit"


class View(NamedTuple):
    positions: list[Position]
    names: list[str]
    seat: int  # whose turn it is


def _cut(text: str, width: int) -> str:
    return text if cell_len(text) <= width else f"{set_cell_size(text, width - 2).rstrip()}.."


def short_names(names: Sequence[str], width: int) -> list[str]:
    """Names cut to `width`. Any that would then be equal end in their seat's number."""
    cut = [_cut(name, width) for name in names]
    return [
        short if cut.count(short) == 1 else f"{_cut(name, width - 1)}{seat}"
        for seat, (name, short) in enumerate(zip(names, cut, strict=True), start=1)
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


def _card(parts: list[list[Row]], names: Sequence[str], most_label: int) -> list[str] | None:
    """The parts side by side, each with a column for every name. None if that is too wide."""
    labels = [min(max(cell_len(row.label) for row in part), most_label) for part in parts]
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
            lines.append(set_cell_size(_cut(row.label, label), label) + "".join(texts))
        lines += [""] * (max(map(len, parts)) - len(part))
        blocks.append([set_cell_size(line, label + sum(widths)) for line in lines])
    return [_GAP.join(line).rstrip() for line in zip(*blocks, strict=True)]


def _folded(rows: list[Row]) -> list[list[Row]]:
    """A long card in two halves, split after the upper section if that is near the middle."""
    if len(rows) <= _SHORT_CARD:
        return [rows]
    middle = (len(rows) + 1) // 2
    ends = (i for i in range(1, len(rows)) if rows[i - 1].is_sum and not rows[i].is_sum)
    fold = next((end for end in ends if abs(end - middle) <= 1), middle)
    return [rows[:fold], rows[fold:]]


def cards(view: View) -> Iterator[list[str]]:
    """Layouts of the cards, best first. The last shows only the mover's card, and all totals."""
    rows = sheet_rows(view.positions)
    yield from filter(None, [_card(_folded(rows), view.names, WIDTH), whole_cards(view)])
    alone = _folded(sheet_rows([view.positions[view.seat]]))
    mine = _card(alone, [view.names[view.seat]], 52 // len(alone))
    assert mine is not None
    names = short_names(view.names, max(WIDTH // len(view.names) - 7, 3))
    totals = (f"{name} {one.score}" for name, one in zip(names, view.positions, strict=True))
    yield mine + [_cut(", ".join(totals), WIDTH)] * (len(names) > 1)


def whole_cards(view: View) -> list[str]:
    """Every card in one tall table, which is never too wide."""
    card = _card([sheet_rows(view.positions)], view.names, WIDTH - 7 * len(view.names))
    assert card is not None
    return card


def turn_words(name: str, position: Position) -> str:
    return f"{name}: turn {len(position.card) + 1} of {len(position.rules.boxes)}"


def _turn(view: View) -> str:
    position = view.positions[view.seat]
    return f"{turn_words(view.names[view.seat], position)}, {rolls_words(position.rolls_left)}"


def small_dice(view: View) -> list[str]:
    dice = view.positions[view.seat].dice
    return [f"{_turn(view)}:  {' '.join(f'[{die}]' for die in dice)}"] * bool(dice)


def large_dice(view: View) -> list[str]:
    dice = view.positions[view.seat].dice
    head = f"{_turn(view)} " if dice else ""
    lines = [head + "-" * (WIDTH - 1 - cell_len(head + _COMMANDS)) + _COMMANDS]
    if dice:
        lines += [*draw_dice(dice).split("\n")[:-2], " ".join(f"+-- {die} --+" for die in dice)]
    return lines
