"""The benchmark's figures as sentences and tables, and those as Markdown."""

import re
from collections.abc import Iterator
from typing import Any

from yahtzee_agents.reports.curves.curve import grouped
from yahtzee_agents.reports.sweep_summary import figure_words
from yahtzee_agents.reports.tables import Blocks, Table
from yahtzee_env.support.strings import printable


def _cells(row: dict[str, Any], measure: str) -> list[str]:
    steps, seconds = row["steps"], row["cpu_seconds"]
    return [
        row["name"],
        row["kind"] or "not stated",
        "-" if steps is None else str(row["runs"]),
        "-" if steps is None else f"{steps:,.0f}",
        "-" if seconds is None else f"{seconds:,.{0 if seconds >= 10 else 1}f}",
        "-" if row[measure] is None else figure_words(row, measure) + " *" * (not row["final"]),
    ]


def benchmark_blocks(result: dict[str, Any]) -> Blocks:
    tracks = result["games"] + result["other_tracks"]
    for track in tracks:
        budget, measure = track["budget"], track["measure"]
        terms = f"with a budget of {budget:,} steps" if budget else "which is not in the benchmark"
        yield f"{track['track']}, {terms}:"
        heads = ["Learner", "Kind", "Seeds", "Steps", "CPU seconds", f"{measure.title()} ± 95%"]
        for is_over, rows in grouped(track["learners"], lambda row: row["over_budget"]).items():
            if is_over:
                yield "Over the budget, and so not ranked:"
            yield Table(heads, [_cells(row, measure) for row in rows], text_columns=2)
    yield (
        f"Play alone is graded on {result['final_games']:,} games of seed {result['final_seed']}. "
        "Intervals are across seeds, and a heuristic's across games."
    )
    if not all(row["final"] for track in tracks for row in track["learners"]):
        yield "* The curve's last point, since a run has no final grading."


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&$~]", r"\\\g<0>", printable(text))


def _markdown_rows(table: Table) -> Iterator[str]:
    heads, *rows = ([_escaped(cell) for cell in row] for row in (table.heads, *table.rows))
    yield f"| {' | '.join(heads)} |"
    yield "|---" * table.text_columns + "|--:" * (len(heads) - table.text_columns) + "|"
    yield from (f"| {' | '.join(row)} |" for row in rows)


def as_markdown(blocks: Blocks) -> str:
    return "\n\n".join(
        _escaped(block) if isinstance(block, str) else "\n".join(_markdown_rows(block))
        for block in blocks
    )
