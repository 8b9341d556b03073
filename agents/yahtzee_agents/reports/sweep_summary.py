"""A sweep's results as sentences and tables."""

import math
from collections.abc import Sequence
from typing import Any

from yahtzee_agents.evaluation.statistics import Estimate
from yahtzee_agents.reports.curves.curve import KINDS, MODEL_FREE, grouped
from yahtzee_agents.reports.tables import Blocks, Table, rules_title

_COLUMNS = {"score": ("Score", 1), "regret": ("Regret", 1), "win_rate": ("Wins %", 100)}


def figure_words(row: dict[str, Any], key: str, scale: int = 1) -> str:
    """A figure with its margin, to two decimals or to two significant digits if it is small."""
    digits = min(max(2, 1 - math.floor(math.log10(abs(scale * row[key]) or 1))), 6)
    return Estimate(row[key], row[f"{key}_ci95"]).words(digits, scale)


def _table(rows: Sequence[dict[str, Any]]) -> Table:
    shown = {key: _COLUMNS[key] for key in ("score", rows[0]["measure"])}
    cells = [
        [
            row["name"] + ("" if row["kind"] == MODEL_FREE else f" ({row['kind']})"),
            str(row["runs"]),
            f"{row['steps']:,.0f}",
            f"{row['seconds']:.0f}",
            *(figure_words(row, key, scale) for key, (_, scale) in shown.items()),
        ]
        for row in sorted(rows, key=lambda row: KINDS.index(row["kind"]))
    ]
    heads = ["Setting", "Seeds", "Steps", "Seconds"]
    return Table([*heads, *(f"{head} ± 95%" for head, _ in shown.values())], cells)


def sweep_blocks(result: dict[str, Any]) -> Blocks:
    """Figures from different games do not compare, so each game has a table."""
    games = grouped(result["settings"], rules_title)
    for game, rows in games.items():
        if len(games) > 1:
            yield f"{game}:"
        yield _table(rows)
    if games:
        yield f"The table, the curves and TensorBoard's HParams are in {result['folder']}"
    if result["failed"]:
        yield f"{len(result['failed'])} failed. The same command tries them again."
