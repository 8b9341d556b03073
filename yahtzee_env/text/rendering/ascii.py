"""The table in plain ASCII, at most 80 columns wide."""

from collections.abc import Sequence

from rich.cells import cell_len, set_cell_size

from yahtzee_env.game.position import Position
from yahtzee_env.support.strings import printable
from yahtzee_env.text.rendering.sheet import PIPS, headline, mover, sheet_rows

WIDTH = 80
_NARROWEST_LABEL = 16
_NARROWEST_COLUMN, _WIDEST_COLUMN = 7, 12


def draw_dice(dice: Sequence[int]) -> str:
    def pips(die: int, row: int) -> str:
        return " ".join("o" if (column, row) in PIPS[die] else " " for column in range(3))

    edge = ["+-------+"] * len(dice)
    faces = [[f"| {pips(die, row)} |" for die in dice] for row in range(3)]
    numbers = [f"{die:^9}" for die in dice]
    return "\n".join(" ".join(line).rstrip() for line in [edge, *faces, edge, numbers])


def draw_cards(positions: Sequence[Position], names: Sequence[str]) -> str:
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
    parts = [draw_cards(positions, names), "", printable(headline(positions, names))]
    if (seat := mover(positions)) is not None:
        parts.append(draw_dice(positions[seat].dice))
    return "\n".join(parts)
