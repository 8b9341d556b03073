"""A comparison as one self-contained HTML page."""

import base64
from pathlib import Path
from typing import Any

import jinja2

from yahtzee_agents.evaluation import plots
from yahtzee_agents.evaluation.grading import Habit
from yahtzee_agents.evaluation.solitaire import Comparison, play_solitaire
from yahtzee_agents.evaluation.tables import agent_notes, start_words
from yahtzee_agents.players.optimal import OptimalAgent
from yahtzee_agents.players.protocol import Player
from yahtzee_env.game.dice import kept_dice
from yahtzee_env.game.rulebook import rulebook_of
from yahtzee_env.game.rules import title
from yahtzee_env.rendering.sheet import PIPS, headline, sheet_rows
from yahtzee_env.support.storage import write_atomically
from yahtzee_env.support.strings import printable
from yahtzee_env.text.describing import describe_boxes, describe_game, feat_heads
from yahtzee_env.text.names import box_words
from yahtzee_env.text.notation import describe_move

REPORT_FILE = "index.html"
HABITS_SHOWN = 4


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
        "kind_made": habit.kind_made,
        "kind_best": habit.kind_best,
        "cost": habit.regret / games,
        "times": habit.times / games,
        "headline": headline([position], [""]),
        "dice": position.dice,
        "rows": sheet_rows([position]),
        "made": move(habit.action),
        "best": move(habit.best_action),
        "example_regret": habit.example_regret,
    }


def write_report(comparison: Comparison, folder: Path) -> None:
    rules, games, records = comparison.rules, comparison.games, comparison.records
    summary, perfect_boxes = comparison.summary(), None
    if summary["optimum"] is not None:
        optimal = Player("optimal", OptimalAgent(rules))
        perfect = play_solitaire(optimal, rules, games, comparison.seed, start=comparison.start)
        perfect_boxes = perfect.summary()["box_means"]
    agents = [
        figures
        | {
            "record": record,
            "colour": plots.colour(index),
            "habits": record.grades
            and [_habit(h, games) for h in record.grades.costliest_habits(HABITS_SHOWN)],
        }
        for index, (record, figures) in enumerate(zip(records, summary["agents"], strict=True))
    ]
    distributions = plots.score_distributions([record.scores for record in records])
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__ or "", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters.update(printable=printable, words=lambda name: printable(box_words(name)))
    page = pages.get_template("report.html").render(
        summary | {"agents": agents, "differences": comparison.differences()},
        perfect_boxes=perfect_boxes,
        start_words=summary["start"] and start_words(summary["start"]),
        notes=list(agent_notes(summary["agents"])),
        rules_title=title(rules),
        game=describe_game(rules),
        card=describe_boxes(rules),
        feats=feat_heads(rules),
        distributions=base64.b64encode(distributions).decode(),
        pips=PIPS,
    )
    write_atomically(folder / REPORT_FILE, page)
