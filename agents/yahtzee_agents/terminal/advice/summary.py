"""Advice as sentences and a table."""

from typing import Any

from yahtzee_agents.analysis.words import aim_words, estimate_words, percent
from yahtzee_agents.reports.tables import Blocks, Table, rules_title
from yahtzee_env.game.names import dice_words
from yahtzee_env.support.strings import counted

MOVES_SHOWN = 5
_VERDICTS = {
    "reached": "You have reached {} already, so the moves are ranked by points.",
    "certain": "Reaching {} is certain. Moves that keep it so are ranked by points.",
    "out_of_reach": "{} is out of reach, so the moves are ranked by points.",
}


def _position_lines(advice: dict[str, Any]) -> list[str]:
    lines = [f"{advice['player']} to move."] if advice["player"] else []
    lines.append(
        f"Dice {dice_words(advice['dice'])}; rolls left {advice['rolls_left']}; "
        f"score so far {advice['score']}; rules {rules_title(advice)}."
    )
    for number, rival in enumerate(advice["rivals"] if advice["goal"] == "win" else [], start=1):
        name, turns = rival["name"] or f"Rival {number}", counted(rival["turns_left"], "turn")
        lines.append(f"{name} has {counted(rival['score'], 'point')}, with {turns} to play.")
    return lines


def _is_last_turn(advice: dict[str, Any]) -> bool:
    return not any(rival["turns_left"] for rival in advice["rivals"])


def _chance_words(advice: dict[str, Any], chance: float) -> str:
    if advice["goal"] == "win":  # before the last turn, a 0 or a 1 may come from rounding
        return percent(chance, 1, exact=_is_last_turn(advice))
    if 0 < chance < 1e-4:  # as percentages, such small chances would all look the same
        odds = float(f"{1 / chance:.3g}")
        return f"1 in {odds:,.0f}" if odds < 1e12 else f"1 in {odds:.2e}"
    return percent(chance, 2, exact=chance == 0 or advice["verdict"] is not None)


def _goal_lines(advice: dict[str, Any]) -> list[str]:
    best, target = advice["options"][0], advice["target"]
    if advice["goal"] == "points":
        return [f"Expected final score: {advice['expected_score']:.1f}, with best play."]
    if advice["verdict"]:
        lines = [_VERDICTS[advice["verdict"]].format(target)]
    elif advice["goal"] == "target":
        chance = _chance_words(advice, best["chance"])
        lines = [f"Chance to reach {target}: {chance}, if every move is made for it."]
    elif advice["exact"]:
        line = f"Chance to win: {_chance_words(advice, best['chance'])}."
        if _is_last_turn(advice):
            lines = [f"{line} In a last turn, it is exact."]
        else:
            lines = [f"{line} It is exact, if you both play perfectly for the win."]
    else:
        lines = [
            f"Chance to win: {estimate_words(best['chance'])}.",
            "It is an estimate, which supposes that all play for points after this turn.",
        ]
    expected = advice["expected_score"]
    lines.append(f"Expected final score: {expected:.1f}, if later moves are made for points.")
    if best["regret"] > 0:
        usual = next(option for option in advice["options"] if option["regret"] == 0)
        lines.append(f"Best for points: {usual['move']} ({_chance_words(advice, usual['chance'])})")
    return lines


def advice_blocks(advice: dict[str, Any], every_move: bool) -> Blocks:
    options = advice["options"] if every_move else advice["options"][:MOVES_SHOWN]
    heads = ["Move", "Points to come", "Loses"]
    rows = [[one["move"], f"{one['value']:.2f}", f"{one['regret']:.2f}"] for one in options]
    if advice["goal"] != "points":
        heads.insert(1, "To win" if advice["goal"] == "win" else f"To reach {advice['target']}")
        for row, option in zip(rows, options, strict=True):
            row.insert(1, _chance_words(advice, option["chance"]))
    lines = [f"The best move {aim_words(advice['aims'])}."] if advice["aims"] else []
    lines += _goal_lines(advice)
    if hidden := len(advice["options"]) - len(options):
        lines.append(f"--all shows {counted(hidden, 'more move')}.")
    yield from _position_lines(advice)
    yield Table(heads, rows)
    yield from lines
