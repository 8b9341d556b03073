"""Rendering the HTML pages, and the page that reviews one game, with its graphs.

A page holds its own style and script, and may load nothing else. Its script only chooses which
move is shown.
"""

import base64
import functools
import hashlib
import re
import unicodedata
from collections.abc import Sequence
from importlib.resources import files
from typing import Any, NamedTuple

import jinja2
import matplotlib as mpl
import numpy as np
from markupsafe import Markup, escape
from matplotlib.colors import to_hex
from matplotlib.ticker import MaxNLocator

from yahtzee_agents.reviews.choices import amount, percent, rounded_sum
from yahtzee_agents.reviews.games import Analysis, GradedMove, sheet_halves
from yahtzee_env import decode_action
from yahtzee_env.game.names import box_words
from yahtzee_env.game.rules import title
from yahtzee_env.support.strings import counted, printable
from yahtzee_env.text.rendering import PIPS, rolls_words, sheet_rows

# How `base.html` starts. A change to those lines must still match the pages that users have.
_OUR_START = re.compile(
    rb"<!doctype html>\n(.*\n){4}.* img-src data:; script-src 'sha256-.*\n"
    rb'<link rel="icon" href="data:,">\n<title>(?s:.*?)'
    rb'</style>\n</head>\n<body>\n<svg class="symbols"'
)
# The least regret that earns each name and mark, in the analysis's `unit`.
_VERDICTS = ((5, "Blunder", "??"), (1, "Mistake", "?"), (0, "Inaccuracy", "?!"))
_LABEL_GAP = 13  # between the players' numbers at the ends of their lines


def colour(index: int) -> str:
    return to_hex(mpl.colormaps["tab10"](index % 10))


def round_numbers(low: float, high: float, most: int) -> list[float]:
    locator = MaxNLocator(most, steps=[1, 2, 5, 10], integer=True)
    return [float(tick) for tick in locator.tick_values(low, high) if low <= tick <= high]


def is_page(start: bytes) -> bool:
    """Whether a file that starts so is a report or a review."""
    return _OUR_START.match(start) is not None


def _own_file(name: str) -> Markup:
    return Markup((files(__package__) / "templates" / name).read_text(encoding="utf-8"))


@functools.cache
def templates() -> jinja2.Environment:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__ or ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters.update(
        printable=printable, counted=counted, words=lambda name: printable(box_words(name))
    )
    script = _own_file("review.js")
    pages.globals.update(
        style=_own_file("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        pips=PIPS,
        amount=amount,
        chance_words=percent,
        decode_action=decode_action,
        halves=sheet_halves,
        rolls_words=rolls_words,
        rounded_sum=rounded_sum,
        sheet_rows=sheet_rows,
    )
    return pages


def render(template: str, names: Sequence[str] = (), /, **values: Any) -> str:
    """Any of the `names` that reads from right to left is isolated from the words around it."""
    page = templates().get_template(template).render(values)
    turned = [name for name in names if {"R", "AL"} & set(map(unicodedata.bidirectional, name))]
    shown = {re.escape(escape(form(name))) for name in turned for form in (printable, box_words)}
    pattern = rf"(?<!\w)({'|'.join(sorted(shown, key=len, reverse=True))})(?!\w)"
    return re.sub(pattern, "\N{FSI}\\1\N{PDI}", page) if shown else page


class _Line(NamedTuple):
    """One player's line, as SVG paths."""

    known: str
    unknown: str  # where some of the dice are missing
    drops: list[tuple[float, float, float]]  # each mistake's x, and its y before and after
    end: float  # the y of its label


class _Graph(NamedTuple):
    """Coordinates run from 0 to 100, from the left and from the top."""

    lines: list[_Line]
    ticks: list[tuple[float, float]]  # each value, and its y
    without_luck: str = ""


class _Step(NamedTuple):
    """A line's value before a move's roll, after that roll, and after the move."""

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
) -> _Graph:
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
        lines.append(_Line(f"{known}H100", unknown, drops, down(steps[-1].after)))
    ends = _spread([line.end for line in lines])
    return _Graph(
        [line._replace(end=end) for line, end in zip(lines, ends, strict=True)],
        [(value, down(value)) for value in round_numbers(low, high, 5)],
        "".join(f"{f'H{across(i)}V' if i else 'M0 '}{down(v)}" for i, v in enumerate(without_luck)),
    )


def _expectation_graph(analysis: Analysis) -> _Graph:
    scale, players = 1 if analysis.target is None else 100, []
    optimum = scale * (analysis.optimum or 0)
    for player in analysis.players:
        steps = [_Step(1, optimum, optimum, optimum)][: not player.moves]
        for one in player.moves:
            before, after = scale * (one.before or 0), scale * (one.after or 0)
            lost = scale * (one.regret or 0) * one.is_mistake
            steps.append(_Step(one.number, before, after + lost, after, one.has_all_rolls))
        players.append(steps)
    first, *others = players
    without_luck = optimum - np.cumsum([0, *(step.rolled - step.after for step in first)])
    is_plain = not others and scale == 1 and all(step.is_known for step in first)
    limits = None if analysis.target is None else (0, 100)
    return _graph(players, len(analysis.moves), limits, without_luck.tolist() if is_plain else ())


def _plain_graph(rows: Sequence[Sequence[float]], limits: tuple[float, float] | None) -> _Graph:
    """`rows` has every player's value at the start, and after each move."""
    lines = [
        [_Step(i, values[i - 1], values[i], values[i]) for i in range(1, len(values))]
        for values in zip(*rows, strict=True)
    ]
    return _graph(lines, len(rows) - 1, limits)


def _graphs(analysis: Analysis) -> dict[str, _Graph]:
    if analysis.optimum is None:
        tables = [*(move.table for move in analysis.moves), [p.card for p in analysis.players]]
        return {"score": _plain_graph([[one.score for one in table] for table in tables], None)}
    graphs = {"expected": _expectation_graph(analysis)}
    wins = [[100 * chance for chance in move.win_chances or []] for move in analysis.moves]
    if all(wins):
        graphs["wins"] = _plain_graph([wins[0], *wins], (0, 100))
    return graphs


class Verdict(NamedTuple):
    kind: str  # its class in the style sheet
    name: str
    mark: str


def verdict_of(move: GradedMove, unit: float) -> Verdict:
    if move.move.asked is not None:
        return Verdict("blunder", "Fallback", "✗")
    if not move.move.has_dice:
        return Verdict("plain", "Not graded", "–")
    if not move.choice.is_graded:
        agrees = move.made is move.choice.best
        return Verdict("plain", "As expert plays" if agrees else "Not as expert plays", "–")
    if move.choice.is_decided:
        cause = "cannot be missed" if move.made["chance"] else "is out of reach"
        return Verdict("plain", f"The target {cause}, so no move matters", "–")
    if not move.is_mistake:
        return Verdict("best", "Best move" if move.choice.options[1:] else "Only move", "✓")
    name, mark = next(one[1:] for one in _VERDICTS if (move.regret or 0) >= one[0] * unit)
    return Verdict(name.lower(), name, mark)


def review_page(
    analysis: Analysis, summary: dict[str, Any], about: str, back: tuple[str, str] | None = None
) -> str:
    """`summary` is the analysis's, `about` names the game, and `back` is a link and its text."""
    described = {move["number"]: move for player in summary["players"] for move in player["moves"]}
    moves = [
        described[move.number] | {"graded": move, "verdict": verdict_of(move, analysis.unit)}
        for move in analysis.moves
    ]
    return render(
        "review.html",
        [*analysis.rules.boxes, *(player.name for player in analysis.players)],
        analysis=analysis,
        players=summary["players"],
        moves=moves,
        graphs=_graphs(analysis),
        tallest=max(analysis.unit, *(move["regret"] or 0 for move in moves)),
        about=about,
        back=back,
        rules_title=title(analysis.rules),
    )
