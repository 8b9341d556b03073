"""Help during a game: the hint, and the answers to `why`, `what if` and `chances`."""

from collections.abc import Sequence

from rich.cells import cell_len, set_cell_size

from yahtzee_agents.play.screen import cut, indented
from yahtzee_agents.reviews.choices import Choice, aim_words, aims, estimate_words, percent
from yahtzee_agents.reviews.ranking import (
    ChanceFunction,
    box_chances,
    chance_to_win,
    in_order_from,
    is_last_turn,
    rank_moves,
)
from yahtzee_env import Position, describe_move
from yahtzee_env.game.names import box_words, dice_words
from yahtzee_env.solver.cache import TooLargeError
from yahtzee_env.solver.points import is_solvable
from yahtzee_env.support.strings import printable
from yahtzee_env.text.rendering import WIDTH, rolls_words

MOST_LINES = 4
_MOVES_EXPLAINED = 3
_LONGEST_BOX = 26  # columns


def hint(positions: Sequence[Position], seat: int) -> list[str]:
    """The hint for the player in `seat`, in at most MOST_LINES lines of WIDTH columns."""
    position, *rivals = in_order_from(positions, seat)
    best, *others = rank_moves(position)
    aim = _aim_lines(position, best["action"])
    if not is_solvable(position.rules):
        lines = ["This game is too large to solve.", f"expert would: {best['move']}", *aim]
    else:
        lines = [f"Best for points: {best['move']}", *aim]
        for_the_win = _win_lines(position, rivals, best["action"]) if rivals else []
        if others and len(lines) + len(for_the_win) < MOST_LINES:
            move, regret = others[0]["move"], others[0]["regret"]
            lines.append(f"Next best: {move}, {regret:.1f} points less on average")
        lines += for_the_win
    return [cut(printable(line), WIDTH) for line in lines]


def _aim_lines(position: Position, action: int, chance: ChanceFunction | None = None) -> list[str]:
    """A line with as many of the move's aims as fit, if it has any."""
    found = aims(position, action, chance)
    while len(found) > 1 and cell_len(printable(f"  That {aim_words(found)}")) > WIDTH:
        found.pop()
    return [f"  That {aim_words(found)}"] if found else []


def _win_lines(position: Position, rivals: Sequence[Position], for_points: int) -> list[str]:
    try:
        chance, exact = chance_to_win(position, rivals)
    except TooLargeError:
        return ["This game is too large to work out the move for the win."]
    except KeyboardInterrupt:  # the first hint builds a table, and Ctrl-C skips only that
        return ["Stopped before the move for the win was worked out."]
    options, is_last = rank_moves(position, chance=chance), is_last_turn(position, rivals)
    best, usual = options[0], next(one for one in options if one["action"] == for_points)
    ours, theirs = (percent(one["chance"], 1, is_last) for one in (best, usual))
    kind = "exact" if exact else "estimate"
    if ours == theirs and best["chance"] <= 2 * usual["chance"]:  # a tiny chance may double
        words = ours if exact else estimate_words(best["chance"])
        return [f"Your chance to win is {words} ({kind}), and no other move improves it."]
    line = f"Best for the win: {best['move']} ({kind}: {ours}"
    if ours != theirs and cell_len(longer := f"{line}, up from {theirs}") < WIDTH:
        line = longer
    return [f"{line})", *_aim_lines(position, best["action"], chance=chance)]


def choice_of(positions: Sequence[Position], seat: int) -> Choice:
    """The choice of the player in `seat`, with the chances to win if they can be computed."""
    position, *rivals = in_order_from(positions, seat)
    try:
        has_wins = rivals and is_solvable(position.rules)
        return Choice(position, win=chance_to_win(position, rivals)[0] if has_wins else None)
    except (TooLargeError, KeyboardInterrupt):  # Ctrl-C skips only the building of a table
        return Choice(position)


def why(choice: Choice) -> list[str]:
    """The reasons for a hint: a heading, and a paragraph for each of the best few moves."""
    position, (best, *others) = choice.position, choice.shortlist(_MOVES_EXPLAINED)
    dice = f"With {dice_words(position.dice)} and {rolls_words(position.rolls_left)}"
    if not choice.is_graded:
        heading = f"{dice}, expert would choose in this order:"
    else:
        heading = f"{dice}, best play ends on {choice.expected(best):.1f} points on average."
    reasons = [choice.move_words(best), *map(choice.price_words, others)]
    return [heading, *(line for reason in reasons for line in ("", *indented(reason, 2)))]


def what_if(choice: Choice, action: int) -> str:
    option, best = choice.option(action), choice.best
    words = choice.price_words(option, against=option)
    if "win_chance" in option and not choice.wins_more(option):
        words += f" Your chance to win would be {estimate_words(option['win_chance'])}."
    if choice.is_mistake(option):
        return f'{words} Best for points is "{best["move"]}", which {choice.reason(option)}.'
    return words if choice.is_graded else f'{words} expert would "{best["move"]}".'


def chances(position: Position) -> list[str]:
    """A table of the open boxes, each on one line."""
    rows = [("If you play for", "Chance", "Average", "To get it" * bool(position.dice))]
    for box, least, chance, mean, action in box_chances(position):
        name = cut(box_words(box), _LONGEST_BOX)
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
