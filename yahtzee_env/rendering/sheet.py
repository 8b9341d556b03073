"""What a drawing of the table shows, whatever it is drawn with."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from yahtzee_env.game.rules import BOXES, N_BOXES, N_UPPER, UPPER_TARGET, YAHTZEE_BONUS, Rules
from yahtzee_env.text.names import box_words
from yahtzee_env.text.position import Position

# [face]: the (column, row) of each pip, on a grid of three by three.
PIPS = {
    1: [(1, 1)],
    2: [(2, 0), (0, 2)],
    3: [(2, 0), (1, 1), (0, 2)],
    4: [(0, 0), (2, 0), (0, 2), (2, 2)],
    5: [(0, 0), (2, 0), (1, 1), (0, 2), (2, 2)],
    6: [(0, 0), (2, 0), (0, 1), (2, 1), (0, 2), (2, 2)],
}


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


def sheet_rows(positions: Sequence[Position], rules: Rules) -> list[Row]:
    """The score sheet from top to bottom. What an open box would pay stands in brackets."""
    players = [(position, position.offers(rules)) for position in positions]
    boxes = [
        Row(box_words(box).capitalize(), [_box_cell(box, *player) for player in players])
        for box in BOXES
    ]

    def sums(label: str, values: list[int]) -> Row:
        return Row(label, [Cell(str(value)) for value in values], is_sum=True)

    return [
        *boxes[:N_UPPER],
        sums("Upper total", [p.upper_total for p in positions]),
        sums(f"Bonus at {UPPER_TARGET}", [p.upper_bonus for p in positions]),
        *boxes[N_UPPER:],
        sums("Yahtzee bonus", [p.yahtzee_bonuses * YAHTZEE_BONUS for p in positions]),
        sums("TOTAL", [p.score for p in positions]),
    ]


def mover(positions: Sequence[Position]) -> int | None:
    """The seat that holds the dice."""
    return next((seat for seat, position in enumerate(positions) if position.dice), None)


def rolls_words(rolls_left: int) -> str:
    return ("no rolls left", "1 roll left", "2 rolls left")[rolls_left]


def headline(positions: Sequence[Position], names: Sequence[str]) -> str:
    seat = mover(positions)
    if seat is None:
        return "Game over" if len(positions[0].card) == N_BOXES else "Waiting for the dice"
    position = positions[seat]
    turn = f"Turn {len(position.card) + 1} of {N_BOXES}, {rolls_words(position.rolls_left)}"
    return f"{names[seat]}: {turn}" if len(positions) > 1 else turn
