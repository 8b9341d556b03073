"""What the game says: sums, help, and the verdict at the end."""

from yahtzee_agents.advice import rank_moves
from yahtzee_agents.play.match import Match, Move
from yahtzee_env.game.rules import (
    BOXES,
    N_KEEP_ACTIONS,
    N_UPPER,
    UPPER_BONUS,
    UPPER_TARGET,
    YAHTZEE_BONUS,
)
from yahtzee_env.solver import Solver
from yahtzee_env.text.names import box_words
from yahtzee_env.text.notation import dice_words
from yahtzee_env.text.position import Position

MISTAKES_SHOWN = 3
SMALLEST_MISTAKE = 0.05
_SUM_BOXES = ("three_of_a_kind", "four_of_a_kind", "chance")

HELP = """\
Roll up to three times, then put your dice in one box on your card.
  keep 4 4 4    keep those dice and roll the others
  roll 5 6      roll those dice again (roll all: all five)
  full house    score the box with that name
  hint          show the best move
  undo          take back a box, until the next roll
  card          show the cards again
  boxes         what each box needs
  quit          stop; the game is saved"""

OWN_DICE_HELP = """\
With real dice, type what you rolled, like 4 4 4 5 6. After a keep, the new
dice alone will do. To give only a turn's last roll, type: final 4 4 4 5 6.
undo takes back any entry."""

BOXES_HELP = f"""\
  ones to sixes    add up the dice that show that number
                   get {UPPER_TARGET} in these six boxes for {UPPER_BONUS} more
  three of a kind  three the same: add up all five dice
  four of a kind   four the same: add up all five dice
  full house       three the same and two the same, like 2 2 5 5 5
  small straight   four in a row, like 2 3 4 5
  large straight   five in a row, like 1 2 3 4 5
  yahtzee          five the same; another after it can earn {YAHTZEE_BONUS} more
  chance           anything: add up all five dice"""


def scoring_words(name: str, move: Move, after: Position) -> list[str]:
    """What a box paid, with the sums done."""
    before, index = move.position, move.action - N_KEEP_ACTIONS
    box, points = BOXES[index], after.card[BOXES[index]]
    counted = [die for die in before.dice if die == index + 1] if index < N_UPPER else before.dice
    is_sum = points > 0 and len(counted) > 1 and (index < N_UPPER or box in _SUM_BOXES)
    working = f"{' + '.join(map(str, counted))} = " if is_sum else ""
    lines, gains = [f"{name}: {working}{points} in {box_words(box)}."], [points]
    if after.upper_bonus > before.upper_bonus:
        lines.append(f"The upper boxes reach {UPPER_TARGET}: a bonus of {UPPER_BONUS}!")
        gains.append(UPPER_BONUS)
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
    optimum = round(Solver(match.rules).optimum, 1)
    lines = [_winner_words(names, scores), "", f"Perfect play scores {optimum} on average."]
    for seat, (name, score) in enumerate(zip(names, scores, strict=True)):
        mistakes = [_judge(move, match) for move in match.moves if move.seat == seat]
        lost = round(sum(regret for regret, _ in mistakes), 1)
        luck = score - optimum + lost
        luck_words = f"+ {luck:.1f} good luck" if luck >= 0 else f"- {-luck:.1f} bad luck"
        lines += ["", f"{name}: {optimum} {luck_words} - {lost:.1f} mistakes = {score}"]
        for regret, words in sorted(mistakes, reverse=True)[:MISTAKES_SHOWN]:
            lines += words * (regret >= SMALLEST_MISTAKE)
    return lines


def _judge(move: Move, match: Match) -> tuple[float, list[str]]:
    options = rank_moves(move.position, match.rules, distinct=False)
    made = next(option for option in options if option["action"] == move.action)
    turn, dice = len(move.position.card) + 1, dice_words(move.position.dice)
    return made["regret"], [
        f'  Turn {turn}, with {dice}: "{made["move"]}" cost {made["regret"]:.1f} points.',
        f'    Best was "{options[0]["move"]}".',
    ]
