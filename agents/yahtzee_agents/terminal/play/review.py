"""The review at the end of a game: each player's luck and mistakes, and the winner."""

from collections.abc import Iterator, Sequence

from yahtzee_agents.analysis.ranking import rank_moves
from yahtzee_agents.terminal.match import Match, Move
from yahtzee_env.game.names import dice_words
from yahtzee_env.solver import Solver
from yahtzee_env.solver.values import is_solvable
from yahtzee_env.support.strings import counted

MISTAKES_SHOWN = 3
SMALLEST_MISTAKE = 0.05


def winner_words(names: Sequence[str], scores: Sequence[int]) -> str:
    top = max(scores)
    winners = [name for name, score in zip(names, scores, strict=True) if score == top]
    if len(names) == 1:
        return f"Final score: {top} points."
    if len(winners) == 1:
        return f"The winner is {winners[0]}, with {top} points!"
    return f"{' and '.join(winners)} share the win, with {top} points each!"


def review_parts(match: Match, names: Sequence[str]) -> Iterator[list[str]]:
    """Each player's lines: the score as the optimum, plus luck, minus mistakes."""
    if not (is_solvable(match.rules) and any(move.has_dice for move in match.moves)):
        return
    optimum = round(Solver(match.rules).optimum, 1)
    lines = ["", f"Perfect play scores {optimum} on average."]
    for seat, (name, position) in enumerate(zip(names, match.positions(), strict=True)):
        moves, score = [move for move in match.moves if move.seat == seat], position.score
        mistakes = [_judge(move) for move in moves if move.has_dice]
        lost = round(sum(regret for regret, _ in mistakes), 1)
        luck = score - optimum + lost
        luck_words = f"+ {luck:.1f} good luck" if luck >= 0 else f"- {-luck:.1f} bad luck"
        sums = f"{optimum} {luck_words} - {lost:.1f} mistakes = {score}"
        if unknown := len(moves) - len(mistakes):
            sums = f"{score}. With no dice for {counted(unknown, 'turn')}, luck cannot be told."
        lines += ["", f"{name}: {sums}"]
        for regret, words in sorted(mistakes, reverse=True)[:MISTAKES_SHOWN]:
            lines += words * (regret >= SMALLEST_MISTAKE)
        yield lines
        lines = []


def _judge(move: Move) -> tuple[float, list[str]]:
    options = rank_moves(move.position, distinct=False)
    made = next(option for option in options if option["action"] == move.action)
    turn, dice = len(move.position.card) + 1, dice_words(move.position.dice)
    return made["regret"], [
        f'  Turn {turn}, with {dice}: "{made["move"]}" cost {made["regret"]:.1f} points.',
        f'    Best was "{options[0]["move"]}".',
    ]
