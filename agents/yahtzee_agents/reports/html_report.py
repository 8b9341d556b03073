"""A comparison as one self-contained HTML page."""

from pathlib import Path
from typing import Any

import jinja2

from yahtzee_agents.evaluation.grading import Habit
from yahtzee_agents.evaluation.solitaire import Comparison, Record, play_solitaire
from yahtzee_agents.players.optimal import OptimalAgent
from yahtzee_agents.players.protocol import Player
from yahtzee_agents.reports import plots
from yahtzee_agents.reports.tables import agent_notes, start_words, with_margin
from yahtzee_env import YAHTZEE_BONUS, Rules, describe_move
from yahtzee_env.game.dice import kept_dice
from yahtzee_env.game.names import box_words
from yahtzee_env.game.rulebook import rulebook_of
from yahtzee_env.game.rules import title
from yahtzee_env.support.storage import write_atomically
from yahtzee_env.support.strings import counted, printable
from yahtzee_env.text.describing import bonus_headings, describe_boxes, describe_game
from yahtzee_env.text.rendering.sheet import PIPS, headline, sheet_rows

REPORT_FILE = "index.html"
HABITS_SHOWN = 4


def _how_often(times_a_game: float) -> str:
    if times_a_game >= 1:
        return f"{times_a_game:.1f} times a game"
    if times_a_game >= 0.05:
        return f"{100 * times_a_game:.0f} times in 100 games"
    return f"once in {1 / times_a_game:,.0f} games"


def _habit(habit: Habit, games: int) -> dict[str, Any]:
    position = habit.position

    def move(action: int) -> dict[str, Any]:
        kept = (
            kept_dice(position.dice, action)
            if action < rulebook_of(position.rules).n_keep_actions
            else ()
        )
        return {"words": describe_move(action, position), "dice": kept}

    return {
        "words": habit.words,
        "cost": habit.regret / games,
        "how_often": _how_often(habit.times / games),
        "headline": headline([position], [""]),
        "dice": position.dice,
        "rows": sheet_rows([position]),
        "made": move(habit.action),
        "best": move(habit.best_action),
        "example_regret": habit.example_regret,
    }


def _mistakes(record: Record) -> dict[str, Any]:
    """The details of an agent's regret that the page shows and the summary lacks."""
    if not record.grades:
        return {}
    habits = record.grades.costliest_habits(HABITS_SHOWN)
    return {
        "habits": [_habit(habit, record.games) for habit in habits],
        "too_soon": record.grades.too_soon / record.games,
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


def write_report(comparison: Comparison, folder: Path) -> None:
    rules, games, start = comparison.rules, comparison.games, comparison.start
    target = comparison.target
    summary, records = comparison.summary(), list(comparison.records)
    agents = [
        figures | _mistakes(record) | {"record": record, "colour": plots.colour(index)}
        for index, (record, figures) in enumerate(zip(records, summary["agents"], strict=True))
    ]
    if summary["optimum"] is not None:  # the page expects perfect play's record last
        optimal = Player("optimal", OptimalAgent(rules))
        records.append(
            play_solitaire(optimal, rules, games, comparison.seed, start=start, target=target)
        )
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__ or "", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters.update(
        printable=printable, counted=counted, words=lambda name: printable(box_words(name))
    )
    page = pages.get_template("report.html").render(
        summary | {"agents": agents},
        start_words=start and start_words(summary["start"]),
        start_rows=start and sheet_rows([start]),
        filled=start.card if start else {},
        notes=list(agent_notes(summary["agents"])),
        rules_title=title(rules),
        rolls=rules.rolls,
        game=describe_game(rules),
        card=describe_boxes(rules),
        feats=bonus_headings(rules),
        mean_cards=_mean_cards(rules, records),
        histograms=plots.histograms([record.scores for record in records]),
        with_margin=with_margin,
        pips=PIPS,
    )
    write_atomically(folder / REPORT_FILE, page)
