"""The review at the end of a game: each player's luck and mistakes."""

from collections.abc import Iterator

from yahtzee_agents.analysis.games import Account, Analysis
from yahtzee_agents.analysis.words import rounded_sum
from yahtzee_agents.terminal.play.screen import indented


def _sum_words(player: Account, optimum: float) -> str:
    if player.unknown_words:
        return f"{player.card.score}. {player.unknown_words}"
    optimum, luck, regret, _ = rounded_sum(optimum, player.regret, player.card.score)
    luck_words = f"+ {luck:.1f} good luck" if luck >= 0 else f"- {-luck:.1f} bad luck"
    return f"{optimum} {luck_words} - {regret:.1f} mistakes = {player.card.score}"


def review_parts(analysis: Analysis) -> Iterator[list[str]]:
    """Each player's lines: the score as the optimum, plus luck, minus mistakes."""
    if analysis.optimum is None or not any(one.move.has_dice for one in analysis.moves):
        return
    heading = ["", f"Perfect play scores {analysis.optimum:.1f} on average."]
    for player in analysis.players:
        lines = [*heading, f"{player.name}: {_sum_words(player, analysis.optimum)}"]
        lines += indented(player.illegal_words, 2) if player.illegal_words else []
        for one in player.costliest:
            made, *more = one.mistake_words(gap="\n").split("\n")
            lines += [*indented(made, 2), *indented(" ".join(more), 4)]
        yield lines
        heading = []
