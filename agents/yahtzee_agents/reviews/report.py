"""A comparison as an HTML page, with a review of each game that it links to."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from yahtzee_agents.evaluation.evaluate import Comparison, Record, play_solitaire
from yahtzee_agents.evaluation.grading import Mistake
from yahtzee_agents.evaluation.replays import Series
from yahtzee_agents.evaluation.statistics import bin_width, mean_of
from yahtzee_agents.evaluation.tables import agent_notes, interest, start_words, with_margin
from yahtzee_agents.players.optimal import OptimalAgent
from yahtzee_agents.players.protocol import Player
from yahtzee_agents.reviews.games import Analysis, GradedMove
from yahtzee_agents.reviews.pages import colour, is_page, render, review_page, round_numbers
from yahtzee_agents.support.outputs import Outputs, is_ours
from yahtzee_env import YAHTZEE_BONUS, Rules
from yahtzee_env.game.rules import title
from yahtzee_env.support.arrays import Array
from yahtzee_env.text.describing import bonus_headings, describe_boxes, describe_game

REPORT_FILE = "index.html"
REVIEWS_FOLDER = "reviews"
_HABITS_SHOWN = 8
_MOVES_SHOWN = 3
_GAPS_SHOWN = 4
_SCORES_SHOWN = 0.998  # the share of each agent's games that the histograms must cover


class Histograms(NamedTuple):
    """Histograms on shared axes, which the page can scale to any width without scaling the text.

    Coordinates run from 0 to 100, from the left and from the top.
    """

    width: int  # of a bin, in points
    outlines: list[str]  # as SVG paths
    score_ticks: list[tuple[float, float]]  # each score, and its x
    share_ticks: list[tuple[float, float]]  # each percentage of games, and its y


def histograms(scores: Sequence[Array]) -> Histograms:
    least = min(int(agent.min()) for agent in scores)
    most = max(int(np.quantile(agent, _SCORES_SHOWN, method="higher")) for agent in scores)
    width = bin_width(most - least)
    # NumPy's last bin includes its right edge, so add a spare bin and drop it.
    edges = width * np.arange(least // width, most // width + 3)
    shares = [100 * np.histogram(agent, edges)[0][:-1] / len(agent) for agent in scores]
    low, high, top = float(edges[0]), float(edges[-2]), 1.05 * float(np.max(shares))

    def across(score: float) -> float:
        return round(100 * (score - low) / (high - low), 2)

    def down(share: float) -> float:
        return round(100 * (1 - share / top), 2)

    def outline(bins: Array) -> str:
        steps = zip(bins.tolist(), edges[1:-1].tolist(), strict=True)
        return f"M0 100{''.join(f'V{down(share):g}H{across(end):g}' for share, end in steps)}V100"

    middle = 0.5 if width == 1 else 0  # centre the label under a bar for a single score
    return Histograms(
        width,
        [outline(bins) for bins in shares],
        [(s, across(s + middle)) for s in round_numbers(low, high, 7) if low <= s < high],
        [(share, down(share)) for share in round_numbers(0, top, 4)],
    )


def _how_often(times_a_game: float) -> str:
    if times_a_game >= 1:
        return f"{times_a_game:.1f} times a game"
    if times_a_game >= 0.05:
        return f"{100 * times_a_game:.0f} times in 100 games"
    return f"once in {1 / times_a_game:,.0f} games"


def _mistakes(
    record: Record, player: Player, comparison: Comparison, pages: dict[str, str], number: int
) -> dict[str, Any]:
    """The agent's costliest moves and habits. The review of each one's game is added to `pages`."""
    series = Series(comparison.rules, comparison.seed, 1, comparison.start, comparison.target)
    reviews: dict[int, tuple[str, list[GradedMove]]] = {}

    def linked(case: Mistake) -> dict[str, Any]:
        if case.game not in reviews:
            analysis = Analysis(series.replay(case.game, case.actions), [record.name], {0: player})
            file = f"{REVIEWS_FOLDER}/{number}-{len(reviews) + 1}.html"
            about = f"Game {case.game} of seed {comparison.seed}."
            back = f"../{REPORT_FILE}", "The report"
            pages[file] = review_page(analysis, analysis.summary(), about, back)
            reviews[case.game] = file, analysis.moves
        file, moves = reviews[case.game]
        return {"game": case.game, "move": moves[case.step], "to": f"{file}#move-{case.step + 1}"}

    habits = record.grades.costliest_habits() if record.grades else []
    # One move for each habit, since an agent's very worst moves are often all the same mistake.
    worst = sorted((habit.worst for habit in habits), reverse=True)
    return {
        "costliest": [linked(case) for case in worst[:_MOVES_SHOWN]],
        "habits": [
            linked(habit.typical)
            | {"name": habit.name, "cost": habit.regret / comparison.games}
            | {"how_often": _how_often(habit.times / comparison.games)}
            for habit in habits[:_HABITS_SHOWN]
        ],
    }


def _against(lead: Record, other: Record) -> dict[str, Any]:
    """The paired differences, and the habits in which the two differ most."""
    ours, theirs = lead.regret_by_habit, other.regret_by_habit
    costs = [(name, ours.get(name, 0), theirs.get(name, 0)) for name in ours | theirs]
    gaps = sorted(costs, key=lambda cost: -abs(cost[1] - cost[2]))[:_GAPS_SHOWN]
    return {
        "regret": mean_of(lead.regrets - other.regrets),
        "score": mean_of(lead.scores - other.scores),
        "habits": gaps,
        "top": max((cost for _, *both in gaps for cost in both), default=0),
    }


def _mean_cards(rules: Rules, records: list[Record]) -> list[tuple[str, str, list[float]]]:
    """The rows of the mean score sheet: each one's kind, label, and points for each record."""
    bonuses = {
        "upper_bonus": [rules.upper_bonus * one.rates["upper_bonus_rate"] for one in records],
        "yahtzee_bonus": [YAHTZEE_BONUS * one.yahtzee_bonuses for one in records],
    }
    boxes = enumerate(rules.boxes)
    return [
        *(("box", name, [one.box_means[box] for one in records]) for box, name in boxes),
        *(("bonus", head, bonuses[f]) for f, head in bonus_headings(rules).items() if f in bonuses),
        ("total", "Mean score", [one.mean.value for one in records]),
    ]


def _reviews_in(folder: Path) -> list[Path]:
    """The files that have the names of a report's reviews."""
    files = folder.glob(f"{REVIEWS_FOLDER}/*.html")
    return [file for file in files if re.fullmatch(r"\d+-\d+", file.stem)]


def claim_report(folder: Path, outputs: Outputs) -> None:
    first = folder / REVIEWS_FOLDER / "1-1.html"
    for file in dict.fromkeys([folder / REPORT_FILE, first, *_reviews_in(folder)]):
        outputs.claim(file, is_page)


def write_report(
    comparison: Comparison, players: list[Player], folder: Path, outputs: Outputs
) -> None:
    """Write the pages, and delete the reviews that only an earlier report linked to."""
    pages: dict[str, str] = {}
    rules, games, start = comparison.rules, comparison.games, comparison.start
    summary = comparison.summary()
    entries = zip(summary["agents"], comparison.records, players, strict=True)
    in_order = sorted(entries, key=lambda entry: interest(entry[0]))
    agents: list[dict[str, Any]] = []
    for index, (metrics, record, player) in enumerate(in_order):
        details = {
            "record": record,
            "colour": colour(index),
            "is_studied": not index or not interest(metrics).is_baseline,
            "too_soon": record.grades and record.grades.too_soon / games,
            "against": _against(agents[0]["record"], record) if index else None,
        }
        agents.append(metrics | details | _mistakes(record, player, comparison, pages, index + 1))
    records = [agent["record"] for agent in agents]
    if summary["optimum"] is not None:  # the page expects perfect play's record last
        optimal, dice = Player("optimal", OptimalAgent(rules)), (rules, games, comparison.seed)
        records.append(play_solitaire(optimal, *dice, start=start, target=comparison.target))
    pages[REPORT_FILE] = render(
        "report.html",
        [*rules.boxes, *(record.name for record in records)],
        **summary | {"agents": agents, "start": start},
        start_words=start and start_words(summary["start"]),
        filled=start.card if start else {},
        notes=list(agent_notes(summary["agents"])),
        rules_title=title(rules),
        rolls=rules.rolls,
        game=describe_game(rules),
        card=describe_boxes(rules),
        feats=bonus_headings(rules),
        mean_cards=_mean_cards(rules, records),
        histograms=histograms([record.scores for record in records]),
        with_margin=with_margin,
    )
    for name, page in pages.items():
        outputs.write(folder / name, page)
    for file in _reviews_in(folder):
        if f"{REVIEWS_FOLDER}/{file.name}" not in pages and is_ours(file, is_page):
            file.unlink()
