"""The answers to `why`, `what if` and `chances` during a game."""

from collections.abc import Sequence

from rich.cells import cell_len, set_cell_size

from yahtzee_agents.analysis.box_chances import box_chances
from yahtzee_agents.analysis.choices import Choice
from yahtzee_agents.analysis.winning import chance_to_win
from yahtzee_agents.analysis.words import estimate_words, percent
from yahtzee_env import Position, describe_move
from yahtzee_env.game.names import box_words, dice_words
from yahtzee_env.solver.cache import TooLargeError
from yahtzee_env.solver.points import is_solvable
from yahtzee_env.text.rendering import rolls_words

MOVES_EXPLAINED = 3
_LONGEST_BOX = 26  # columns


def choice_of(positions: Sequence[Position], seat: int) -> Choice:
    """The choice of the player in `seat`, with the chances to win if they can be had."""
    position, rivals = positions[seat], [*positions[seat + 1 :], *positions[:seat]]
    try:
        has_wins = rivals and is_solvable(position.rules)
        return Choice(position, win=chance_to_win(position, rivals)[0] if has_wins else None)
    except (TooLargeError, KeyboardInterrupt):  # Ctrl-C skips only the building of a table
        return Choice(position)


def why(choice: Choice) -> list[str]:
    """The reasons for a hint: a heading, and a paragraph for each of the best few moves."""
    position, (best, *others) = choice.position, choice.shortlist(MOVES_EXPLAINED)
    dice = f"With {dice_words(position.dice)} and {rolls_words(position.rolls_left)}"
    if not choice.is_graded:
        heading = f"{dice}, expert would choose in this order:"
    else:
        heading = f"{dice}, best play ends on {choice.expected(best):.1f} points on average."
    return [heading, choice.move_words(best), *map(choice.price_words, others)]


def what_if(choice: Choice, action: int) -> str:
    option, best = choice.option(action), choice.best
    words = choice.price_words(option)
    if "win_chance" in option and not choice.wins_more(option):
        words += f" Your chance to win would be {estimate_words(option['win_chance'])}."
    if choice.is_mistake(option):
        return f'{words} Best for points is "{best["move"]}".'
    return words if choice.is_graded else f'{words} expert would "{best["move"]}".'


def chances(position: Position) -> list[str]:
    """A table of the open boxes, each on one line."""
    rows = [("If you play for", "Chance", "Average", "To get it" * bool(position.dice))]
    for box, least, chance, mean, action in box_chances(position):
        name = set_cell_size(box_words(box), min(cell_len(box_words(box)), _LONGEST_BOX))
        move = "" if action is None else describe_move(action, position)
        move = "score it now" if move.startswith("score") else move
        rows.append(
            (f"{name}, {least} or more" if least else name, percent(chance), f"{mean:.1f}", move)
        )
    width = max(cell_len(name) for name, *_ in rows)
    return [
        f"{set_cell_size(name, width)} {chance:>9} {mean:>8}  {move}".rstrip()
        for name, chance, mean, move in rows
    ]
