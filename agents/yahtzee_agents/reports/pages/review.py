"""The review of a game as one HTML page. Its script only chooses which move is shown."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from yahtzee_agents.analysis.games import Analysis, Graded
from yahtzee_agents.reports.pages.plots import round_numbers
from yahtzee_agents.reports.pages.rendering import render
from yahtzee_env.game.rules import title

# A regret's name and mark, from the least that earns them, in 250ths of the optimum or in
# percentage points. For Yahtzee, that is points.
_VERDICTS = ((5, "Blunder", "??"), (1, "Mistake", "?"), (0, "Inaccuracy", "?!"))
_LABEL_GAP = 13  # between the players' numbers at the ends of their lines


class Line(NamedTuple):
    """One player's line, as SVG paths."""

    known: str
    unknown: str  # where some of the dice are missing
    drops: list[tuple[float, float, float]]  # each mistake's x, and its y before and after
    end: float  # the y of its label


class Graph(NamedTuple):
    """Coordinates run from 0 to 100, from the left and from the top, as in the histograms."""

    lines: list[Line]
    ticks: list[tuple[float, float]]  # each value, and its y
    without_luck: str = ""


class _Step(NamedTuple):
    number: int
    before: float
    rolled: float
    after: float
    is_known: bool = True


def _spread(places: Sequence[float]) -> list[float]:
    """The nearest places from 0 to 100 that keep their order and a gap between them."""
    order = np.argsort(places, kind="stable")
    gaps = _LABEL_GAP * np.arange(len(order))
    spread = np.empty(len(order))
    spread[order] = (
        np.maximum.accumulate(np.take(places, order) - gaps).clip(max=100 - gaps[-1]) + gaps
    )
    return spread.round(2).tolist()


def _graph(
    players: Sequence[Sequence[_Step]],
    count: int,
    limits: tuple[float, float] | None = None,
    without_luck: Sequence[float] = (),
) -> Graph:
    """A line for each player's steps, which are among `count` moves."""
    if limits is None:
        values = [*without_luck, *(v for steps in players for step in steps for v in step[1:4])]
        margin = 0.08 * max(max(values) - min(values), 5)
        limits = max(min(values) - margin, 0), max(values) + margin
    low, high = limits

    def across(number: int) -> float:
        return round(100 * number / count, 2)

    def down(value: float) -> float:
        return round(100 * (high - value) / (high - low), 2)

    lines = []
    for steps in players:
        known, unknown, drops = f"M0 {down(steps[0].before)}", "", []
        for number, before, rolled, after, is_known in steps:
            x, roll = across(number), f"L{across(number)} {down(rolled)}"
            known += f"H{across(number - 1)}{roll * is_known}M{x} {down(after)}"
            unknown += f"M{across(number - 1)} {down(before)}{roll}" * (not is_known)
            drops += [(x, down(rolled), down(after))] * (rolled > after)
        lines.append(Line(f"{known}H100", unknown, drops, down(steps[-1].after)))
    ends = _spread([line.end for line in lines])
    return Graph(
        [line._replace(end=end) for line, end in zip(lines, ends, strict=True)],
        [(value, down(value)) for value in round_numbers(low, high, 5)],
        "".join(f"{f'H{across(i)}V' if i else 'M0 '}{down(v)}" for i, v in enumerate(without_luck)),
    )


def _expectation_graph(analysis: Analysis) -> Graph:
    scale, players = 1 if analysis.target is None else 100, []
    optimum = scale * (analysis.optimum or 0)
    for player in analysis.players:
        steps = [_Step(1, optimum, optimum, optimum)][: not player.moves]
        for one in player.moves:
            before, after = scale * (one.before or 0), scale * (one.after or 0)
            lost = scale * (one.regret or 0) * one.is_mistake
            steps.append(_Step(one.number, before, after + lost, after, one.is_whole))
        players.append(steps)
    first, *others = players
    without_luck = optimum - np.cumsum([0, *(step.rolled - step.after for step in first)])
    is_plain = not others and scale == 1 and all(step.is_known for step in first)
    limits = None if analysis.target is None else (0, 100)
    return _graph(players, len(analysis.moves), limits, without_luck.tolist() if is_plain else ())


def _plain_graph(rows: Sequence[Sequence[float]], limits: tuple[float, float] | None) -> Graph:
    """`rows` has every player's value at the start, and after each move."""
    lines = [
        [_Step(i, values[i - 1], values[i], values[i]) for i in range(1, len(values))]
        for values in zip(*rows, strict=True)
    ]
    return _graph(lines, len(rows) - 1, limits)


def _graphs(analysis: Analysis) -> dict[str, Graph]:
    if analysis.optimum is None:
        tables = [*(move.table for move in analysis.moves), [p.card for p in analysis.players]]
        return {"score": _plain_graph([[one.score for one in table] for table in tables], None)}
    graphs = {"expected": _expectation_graph(analysis)}
    wins = [[100 * chance for chance in move.win_chances or []] for move in analysis.moves]
    if all(wins):
        graphs["wins"] = _plain_graph([wins[0], *wins], (0, 100))
    return graphs


def _verdict(move: Graded, unit: float) -> dict[str, Any]:
    if move.move.asked is not None:
        return {"kind": "blunder", "name": "Fallback", "mark": "✗"}
    if not move.move.has_dice:
        return {"kind": "plain", "name": "Not graded", "mark": "–"}
    if not move.choice.is_graded:
        agrees = move.made is move.choice.best
        return {
            "kind": "plain",
            "name": f"{'As' if agrees else 'Not as'} expert plays",
            "mark": "–",
        }
    if not move.is_mistake:
        return {
            "kind": "best",
            "name": "Best move" if move.choice.options[1:] else "Only move",
            "mark": "✓",
        }
    name, mark = next(one[1:] for one in _VERDICTS if (move.regret or 0) >= one[0] * unit)
    return {"kind": name.lower(), "name": name, "mark": mark}


def review_page(analysis: Analysis, summary: dict[str, Any], about: str, back: str = "") -> str:
    """`summary` is the analysis's, `about` says which game it is, and `back` links to a report."""
    unit = (analysis.optimum or 0) / 250 if analysis.target is None else 0.01
    described = {move["number"]: move for player in summary["players"] for move in player["moves"]}
    moves = [
        described[move.number] | {"graded": move, "verdict": _verdict(move, unit)}
        for move in analysis.moves
    ]
    return render(
        "review.html",
        analysis=analysis,
        players=summary["players"],
        moves=moves,
        graphs=_graphs(analysis),
        tallest=max(unit, *(move["regret"] or 0 for move in moves)),
        about=about,
        back=back,
        rules_title=title(analysis.rules),
    )
