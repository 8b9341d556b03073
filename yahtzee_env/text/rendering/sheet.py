"""What a drawing of the table shows, whatever it is drawn with."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from yahtzee_env.game.names import box_words
from yahtzee_env.game.position import Position
from yahtzee_env.game.rulebook import YAHTZEE_BONUS, rulebook_of
from yahtzee_env.game.rules import has_default_card
from yahtzee_env.support.strings import counted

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


def headline(positions: Sequence[Position], names: Sequence[str]) -> str:
    seat, turns = mover(positions), len(positions[0].rules.boxes)
    if seat is None:
        return "Game over" if len(positions[0].card) == turns else "Waiting for the dice"
    position = positions[seat]
    turn = f"Turn {len(position.card) + 1} of {turns}, {rolls_words(position.rolls_left)}"
    return f"{names[seat]}: {turn}" if len(positions) > 1 else turn
