"""What the game says: sums, help, and the verdict at the end."""

from yahtzee_agents.advice import rank_moves
from yahtzee_agents.play.match import Match, Move
from yahtzee_agents.players.heuristics.expert import ExpertAgent
from yahtzee_env.game.boxes import Dice
from yahtzee_env.game.rulebook import YAHTZEE_BONUS, rulebook_of
from yahtzee_env.game.rules import Rules
from yahtzee_env.solver import Solver
from yahtzee_env.solver.values import is_solvable
from yahtzee_env.support.strings import number_word
from yahtzee_env.text.describing import describe_boxes, describe_game
from yahtzee_env.text.names import box_words
from yahtzee_env.text.notation import dice_words
from yahtzee_env.text.position import Position

MISTAKES_SHOWN = 3
SMALLEST_MISTAKE = 0.05
_COMMANDS = {
    "hint": "show the best move",
    "undo": "take back a box, until the next roll",
    "card": "show the cards again",
    "boxes": "what each box needs and pays",
    "quit": "stop; the game is saved",
}


def example_roll(rules: Rules) -> Dice:
    """Some dice alike, and the highest faces after them."""
    rising = range(rules.faces - rules.dice // 2, rules.faces + 1)
    return tuple(
        sorted(max(face, 1) for face in [*[rising[0]] * rules.dice, *rising])[-rules.dice :]
    )


def help_lines(rules: Rules, own_dice: bool) -> list[str]:
    roll, box = example_roll(rules), box_words(list(rules.boxes)[len(rules.boxes) * 2 // 3])
    kept, rolled = roll[: (len(roll) + 1) // 2], roll[(len(roll) + 1) // 2 :]
    moves = {}
    if rules.rolls > 1 and rolled:
        moves[f"keep {dice_words(kept)}"] = "keep those dice and roll the others"
        moves[f"roll {dice_words(rolled)}"] = "roll those dice again (roll all: every one)"
    elif rules.rolls > 1:
        moves["roll"] = "roll the die again"
    moves[box] = "score the box with that name"
    times = f"up to {number_word(rules.rolls)} times" if rules.rolls > 1 else "once"
    lines = [f"Roll {times}, then put your dice in one box on your card."]
    lines += [f"  {typed:13} {meaning}" for typed, meaning in (*moves.items(), *_COMMANDS.items())]
    if own_dice:
        lines.append(
            f"With real dice, type what you rolled, like {dice_words(roll)}. After a keep, the new "
            f"dice alone will do. To give only a turn's last roll, type: final {dice_words(roll)}. "
            "undo takes back any entry."
        )
    return lines


def boxes_lines(rules: Rules) -> list[str]:
    boxes = describe_boxes(rules)
    return [
        *(f"  {box_words(box):16} {needs}: {pays}" for box, needs, pays in boxes),
        *describe_game(rules)[1:],
    ]


def hint_lines(position: Position) -> list[str]:
    if not is_solvable(position.rules):
        best, *_ = rank_moves(position, value=ExpertAgent(position.rules).move_values)
        return ["This game is too large to solve.", f"expert would: {best['move']}"]
    best, *others = rank_moves(position)
    return [f"Best for points: {best['move']}"] + [
        f"Next best: {other['move']}, {other['regret']:.1f} points less on average"
        for other in others[:1]
    ]


def scoring_words(name: str, move: Move, after: Position) -> list[str]:
    """What a box paid, with the sums done."""
    before, book, rules = move.position, rulebook_of(after.rules), after.rules
    index = move.action - book.n_keep_actions
    box, points = book.names[index], after.card[book.names[index]]
    added = book.boxes[index].added_up(before.dice)
    working = f"{' + '.join(map(str, added))} = " if len(added) > 1 else ""
    lines, gains = [f"{name}: {working}{points} in {box_words(box)}."], [points]
    if after.upper_bonus > before.upper_bonus:
        lines.append(f"The upper boxes reach {rules.upper_target}: a bonus of {rules.upper_bonus}!")
        gains.append(rules.upper_bonus)
    if after.yahtzee_bonuses > before.yahtzee_bonuses:
        lines.append(f"Another Yahtzee: a bonus of {YAHTZEE_BONUS}!")
        gains.append(YAHTZEE_BONUS)
    return [*lines, f"Total: {' + '.join(map(str, [before.score, *gains]))} = {after.score}."]


def _winner_words(names: list[str], scores: list[int]) -> str:
    top = max(scores)
    winners = [name for name, score in zip(names, scores, strict=True) if score == top]
    if len(names) == 1:
        return f"Final score: {top} points."
    if len(winners) == 1:
        return f"The winner is {winners[0]}, with {top} points!"
    return f"{' and '.join(winners)} share the win, with {top} points each!"


def verdict(match: Match) -> list[str]:
    """The winner, and each score as the optimum, plus luck, minus mistakes."""
    names, scores = [seat.name for seat in match.seats], [p.score for p in match.positions()]
    if not is_solvable(match.rules):
        return [_winner_words(names, scores)]
    optimum = round(Solver(match.rules).optimum, 1)
    lines = [_winner_words(names, scores), "", f"Perfect play scores {optimum} on average."]
    for seat, (name, score) in enumerate(zip(names, scores, strict=True)):
        mistakes = [_judge(move) for move in match.moves if move.seat == seat]
        lost = round(sum(regret for regret, _ in mistakes), 1)
        luck = score - optimum + lost
        luck_words = f"+ {luck:.1f} good luck" if luck >= 0 else f"- {-luck:.1f} bad luck"
        lines += ["", f"{name}: {optimum} {luck_words} - {lost:.1f} mistakes = {score}"]
        for regret, words in sorted(mistakes, reverse=True)[:MISTAKES_SHOWN]:
            lines += words * (regret >= SMALLEST_MISTAKE)
    return lines


def _judge(move: Move) -> tuple[float, list[str]]:
    options = rank_moves(move.position, distinct=False)
    made = next(option for option in options if option["action"] == move.action)
    turn, dice = len(move.position.card) + 1, dice_words(move.position.dice)
    return made["regret"], [
        f'  Turn {turn}, with {dice}: "{made["move"]}" cost {made["regret"]:.1f} points.',
        f'    Best was "{options[0]["move"]}".',
    ]
