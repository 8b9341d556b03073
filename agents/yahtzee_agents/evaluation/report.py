"""A comparison as one self-contained HTML page."""

import base64
from pathlib import Path
from typing import Any

import jinja2

from yahtzee_agents.evaluation import plots
from yahtzee_agents.evaluation.grading import Habit
from yahtzee_agents.evaluation.solitaire import Comparison, play_solitaire
from yahtzee_agents.players.optimal import OptimalAgent
from yahtzee_agents.players.protocol import Player
from yahtzee_env.game.dice import kept_dice
from yahtzee_env.game.rules import N_KEEP_ACTIONS, Rules
from yahtzee_env.rendering.sheet import PIPS, headline, sheet_rows
from yahtzee_env.support.storage import write_atomically
from yahtzee_env.text.names import box_words, printable
from yahtzee_env.text.notation import describe_move

REPORT_FILE = "index.html"
HABITS_SHOWN = 4


def _habit(habit: Habit, rules: Rules, games: int) -> dict[str, Any]:
    position, offers = habit.position, habit.position.offers(rules)

    def move(action: int) -> dict[str, Any]:
        kept = kept_dice(position.dice, action) if action < N_KEEP_ACTIONS else ()
        return {"words": describe_move(action, position.dice, offers), "dice": kept}

    return {
        "kind_made": habit.kind_made,
        "kind_best": habit.kind_best,
        "cost": habit.regret / games,
        "times": habit.times / games,
        "headline": headline([position], [""]),
        "dice": position.dice,
        "rows": sheet_rows([position], rules),
        "made": move(habit.action),
        "best": move(habit.best_action),
        "example_regret": habit.example_regret,
    }


def write_report(comparison: Comparison, folder: Path) -> None:
    rules, games, records = comparison.rules, comparison.games, comparison.records
    perfect = play_solitaire(Player("optimal", OptimalAgent(rules)), rules, games, comparison.seed)
    summary = comparison.summary()
    agents = [
        figures
        | {
            "record": record,
            "colour": plots.colour(index),
            "habits": [
                _habit(h, rules, games) for h in record.grades.costliest_habits(HABITS_SHOWN)
            ],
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
    pages.filters.update(printable=printable, words=box_words)
    page = pages.get_template("report.html").render(
        summary | {"agents": agents, "differences": comparison.differences()},
        perfect_boxes=perfect.summary()["box_means"],
        distributions=base64.b64encode(distributions).decode(),
        pips=PIPS,
    )
    write_atomically(folder / REPORT_FILE, page)
