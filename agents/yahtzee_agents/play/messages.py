"""The terminal's messages: the welcome, help, scores, agents' moves and the final review."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile
from string import ascii_lowercase

from rich.cells import cell_len, set_cell_size

from yahtzee_agents.evaluation.replays import Move
from yahtzee_agents.play.entries import example_roll
from yahtzee_agents.play.game import OpenGame
from yahtzee_agents.play.match import Match
from yahtzee_agents.play.screen import HEIGHT, indented, joined, wrapped
from yahtzee_agents.play.seats import COMPUTER_WORDS, likely_mistake
from yahtzee_agents.reviews.choices import rounded_sum
from yahtzee_agents.reviews.games import Analysis, PlayerAnalysis
from yahtzee_env import YAHTZEE_BONUS, Position, Rules, decode_action, describe_move
from yahtzee_env.game.names import box_words, dice_words
from yahtzee_env.game.rulebook import rulebook_of
from yahtzee_env.game.rules import title
from yahtzee_env.game.settings import Dice
from yahtzee_env.support.strings import counted, number_word, printable
from yahtzee_env.text.describing import describe_boxes, describe_game
from yahtzee_env.text.rendering import WIDTH

_LONGEST_LABEL = 24
_ROWS_BELOW_BOXES = 2  # the dice and the prompt
_COMMANDS = {
    "hint, why": "show the best move, and explain it",
    "what if ...": "see what a move would cost, without making it",
    "chances": "the odds of each open box this turn",
    "undo": "take back a box, until the next roll",
    "card": "show the cards again",
    "boxes": "what each box needs and pays",
    "quit": "stop; the game is saved",
}


def _listed(head: str, heads: str, names: list[str]) -> list[str]:
    if len(names) < 2:
        return [f"{head}: {name}." for name in names]
    return [f"{heads}: {', '.join(names[:-1])} and {names[-1]}."]


def welcome_lines(game: OpenGame, names: Sequence[str], is_resumed: bool) -> list[str]:
    match, path = game.match, game.path
    seats = list(zip(names, match.seats, strict=True))
    people = [name for name, seat in seats if seat.agent is None]
    agents = [
        f"{name} ({seat.agent})" if name.lower() in COMPUTER_WORDS else name
        for name, seat in seats
        if seat.agent
    ]
    who = [*_listed("Person", "People", people), *_listed("Computer", "Computers", agents)]
    if is_resumed:
        return [f"Going on with {path}. Rules: {title(match.rules)}.", *joined(who)]
    if len(names) > 1:
        why = "" if match.own_dice else " rolled highest, and"
        who.append(f"{names[match.seat]}{why} goes first.")
    return [
        f"Yahtzee! Rules: {title(match.rules)}. The game is saved in {path}.",
        *joined(who),
        *(f"{name} is a person here. {fix}" for name in people if (fix := likely_mistake(name))),
    ]


def _two_columns(left: str, right: str, width: int) -> list[str]:
    """`right` wraps within its column, which a long `left` pushes to the next line."""
    left, rights = printable(left), wrapped([right], WIDTH - width)
    lefts = [left, ""] if cell_len(left) >= width else [left]
    rights = [""] * (len(lefts) - 1) + rights
    lefts += [""] * (len(rights) - len(lefts))
    return [a + " " * (width - cell_len(a)) + b for a, b in zip(lefts, rights, strict=True)]


def _example_box(rules: Rules) -> tuple[str, int]:
    """A box for the example roll, and what it pays."""
    offers = Position(example_roll(rules), rules=rules).offers()
    box = max(reversed(offers), key=offers.__getitem__)
    return box_words(box), offers[box]


def help_lines(rules: Rules, own_dice: bool) -> list[str]:
    roll, (box, points) = example_roll(rules), _example_box(rules)
    kept, rolled = roll[: (len(roll) + 1) // 2], roll[(len(roll) + 1) // 2 :]
    ways = {}
    if own_dice:
        ways[f"{box} {points}"] = "a whole turn: a box and its points"
        ways[f"{dice_words(roll)} {box}"] = "a whole turn: the last roll and its box"
        ways[dice_words(roll)] = "a roll, to see what it pays or to get a hint"
        if rules.rolls > 1:
            ways[f"final {dice_words(roll)}"] = "the same, for a turn's last roll"
    if rules.rolls > 1 and rolled:
        ways[f"keep {dice_words(kept)}"] = "keep those dice and roll the others"
        ways[f"roll {dice_words(rolled)}"] = "roll those dice again (roll all: every one)"
    elif rules.rolls > 1:
        ways["roll"] = "roll the die again"
    ways[box] = "score the box with that name"
    ways[f"cross out {box_words(next(iter(rules.boxes)))}"] = "score 0 there, when nothing fits"
    ways |= _COMMANDS | ({"undo": "take back any entry"} if own_dice else {})
    times = f"up to {number_word(rules.rolls)} times" if rules.rolls > 1 else "once"
    width = min(max(map(cell_len, ways)), _LONGEST_LABEL) + 4
    return [
        f"Roll {times}, then score your dice in one box. You can type:",
        *(line for typed, does in ways.items() for line in _two_columns(f"  {typed}", does, width)),
        "Everyday words work too. If they could mean two moves, I ask which.",
    ]


def boxes_lines(position: Position) -> list[str]:
    """Each box's points on this card, or with these dice, beside its rule."""
    offers, boxes = position.offers(), describe_boxes(position.rules)
    width = min(max(len("Box"), *map(cell_len, position.rules.boxes)), _LONGEST_LABEL)

    def row(name: str, points: str, rule: str) -> list[str]:
        name = set_cell_size(name, max(width, cell_len(name)))
        return _two_columns(f"{name} {points:>6}", rule, width + 9)

    lines = row("Box", "Points", "Needs: pays")
    brief = lines.copy()
    for (box, needs, pays), column in zip(boxes, rulebook_of(position.rules).points.T, strict=True):
        points = f"({offers[box]})" if box in offers else str(position.card.get(box, "."))
        most = int(column.max())
        is_fixed = set(column) <= {0, most}
        amount = counted(most, "point") if is_fixed else f"{most} at most"
        pays = amount if is_fixed else f"{pays}, {amount}"
        lines += row(box_words(box), points, f"{needs}: {pays}")
        brief += row(box_words(box), points, f"{needs.partition(',')[0]}: {amount}")
    if len(lines) >= HEIGHT - _ROWS_BELOW_BOXES:
        return [*brief, "The command `yahtzee rules` describes the boxes and bonuses in full."]
    return [*lines, *filter(None, [" ".join(describe_game(position.rules)[1:])])]


def move_guide(position: Position) -> str:
    if not position.rolls_left:
        return "Name a box. A number in ( ) is what it pays now."
    face = max(reversed(position.dice), key=position.dice.count)
    some = (face,) * position.dice.count(face)
    if some == position.dice:
        return "Name a box: ( ) is what it pays now. Or roll again."
    return f"Keep dice, like: keep {dice_words(some)}. Or name a box: ( ) is what it pays now."


def question_lines(choices: list[str], remark: str) -> list[str]:
    if len(choices) == 1:
        return [f"{remark} Do you mean: {choices[0]}? (yes/no)".strip()]
    lettered = [f"   {a}) {move}" for a, move in zip(ascii_lowercase, choices, strict=False)]
    return [f"{remark} Which do you mean? Type its letter.".strip(), *joined(lettered, "")]


def _others(dice: Dice, kept: Dice) -> str:
    return dice_words((Counter(dice) - Counter(kept)).elements())


def keep_and_roll_words(action: int, position: Position) -> str:
    """A move in words that name the dice to roll as well as those to keep."""
    move = describe_move(action, position)
    kept = decode_action(action, position.dice, position.rules)
    if isinstance(kept, str) or not kept:
        return move
    return f"{move} and roll {_others(position.dice, kept)}"


def rolling_words(kept: Dice, dice: Dice) -> str:
    """Say which dice are new, since sorting mixes them with the kept ones."""
    rolled = _others(dice, kept)
    return f"You kept {dice_words(kept)}, and rolled {rolled}." if kept else f"You rolled {rolled}."


def sheet_guide(rules: Rules) -> str:
    roll, (box, points) = "".join(map(str, example_roll(rules))), _example_box(rules)
    return f"Type a whole turn ({box} {points}, or {roll} {box}), or just a roll ({roll})."


def _scored(move: Move, after: Position) -> tuple[str, int]:
    book = rulebook_of(after.rules)
    box = book.names[move.action - book.n_keep_actions]
    return box_words(box), after.card[box]


def score_lines(match: Match, names: Sequence[str]) -> list[str]:
    """What the last move's box paid, with the arithmetic."""
    move, book, rules = match.moves[-1], match.games.book, match.rules
    name, before, after = names[move.seat], move.position, match.positions()[move.seat]
    box, points = _scored(move, after)
    added = book.boxes[move.action - book.n_keep_actions].added_up(before.dice)
    working = f"{' + '.join(map(str, added))} = " if len(added) > 1 and move.has_dice else ""
    lines, gains = [f"{name}: {working}{points} in {box}."], [points]
    if after.upper_bonus > before.upper_bonus:
        lines.append(f"The upper boxes reach {rules.upper_target}: a bonus of {rules.upper_bonus}!")
        gains.append(rules.upper_bonus)
    if after.yahtzee_bonuses > before.yahtzee_bonuses:
        lines.append(f"Another Yahtzee: a bonus of {YAHTZEE_BONUS}!")
        gains.append(YAHTZEE_BONUS)
    total = f"Total: {' + '.join(map(str, [before.score, *gains]))} = {after.score}."
    return joined([*lines, total])


def news_lines(match: Match, names: Sequence[str]) -> list[str]:
    """A line for each agent that has scored since a person last did."""
    boxes = (m for m in reversed(match.moves) if m.action >= match.games.book.n_keep_actions)
    positions, lines = match.positions(), []
    for move in takewhile(lambda move: match.seats[move.seat].agent, boxes):
        after = positions[move.seat]
        box, points = _scored(move, after)
        bonus = after.score - move.position.score - points
        lines.append(
            f"{names[move.seat]} rolled {dice_words(move.position.dice)}: {points} in {box}"
            + (" for an illegal move" if move.asked is not None else "")
            + (f", and {bonus} in bonuses!" if bonus else ".")
        )
    return lines[::-1]


def _sum_words(player: PlayerAnalysis, optimum: float) -> str:
    if player.unknown_words:
        return f"{player.card.score}. {player.unknown_words}"
    optimum, luck, regret, _ = rounded_sum(optimum, player.regret, player.card.score)
    luck_words = f"+ {luck:.1f} good luck" if luck >= 0 else f"- {-luck:.1f} bad luck"
    return f"{optimum} {luck_words} - {regret:.1f} regret = {player.card.score}"


def review_parts(analysis: Analysis) -> Iterator[list[str]]:
    """Each player's lines: the score as the optimum, plus luck, minus regret."""
    if analysis.optimum is None or not any(one.move.has_dice for one in analysis.moves):
        return
    heading = ["", f"Perfect play averages {analysis.optimum:.1f}. Regret is what mistakes cost."]
    for player in analysis.players:
        lines = [*heading, f"{player.name}: {_sum_words(player, analysis.optimum)}"]
        lines += indented(player.illegal_words, 2) if player.illegal_words else []
        for one in player.costliest:
            made, *more = one.mistake_words(gap="\n").split("\n")
            lines += [*indented(made, 2), *indented(" ".join(more), 4)]
        yield lines
        heading = []
