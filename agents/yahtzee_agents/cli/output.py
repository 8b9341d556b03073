"""Tables and progress bars. Whatever a user named stays plain text."""

import contextlib
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from rich.cells import cell_len
from rich.console import Console
from rich.progress import BarColumn, Progress, ProgressColumn, TextColumn, TimeRemainingColumn

from yahtzee_agents.evaluation.statistics import Estimate
from yahtzee_env.game.rules import resolve_rules, title
from yahtzee_env.support.strings import printable
from yahtzee_env.text.describing import feat_heads

_SHORT_HEADS = {"upper_bonus": "Upper", "yahtzee_bonus": "Extra"}
_MEANINGS = {
    "upper_bonus": "the upper bonus",
    "yahtzee": "all dice alike",
    "yahtzee_bonus": "a Yahtzee bonus",
}


def say(text: str = "") -> None:
    print(printable(text), flush=True)


def print_json(document: dict[str, Any]) -> None:
    print(json.dumps(document, indent=2))


def print_table(heads: Sequence[str], rows: Sequence[Sequence[str]], words: int = 1) -> None:
    """Columns of `words` to the left, then figures to the right. Unlike rich, it cuts nothing."""
    lines = [[printable(cell) for cell in row] for row in (heads, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    print()
    for line in lines:
        pads = [" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)]
        cells = (cell + pads[i] if i < words else pads[i] + cell for i, cell in enumerate(line))
        print("  ".join(cells).rstrip())
    print()


def with_margin(figures: dict[str, Any], key: str, interval: str = "ci95", scale: int = 1) -> str:
    return (
        "-" if figures[key] is None else Estimate(figures[key], figures[interval]).words(2, scale)
    )


def progress_bar(*columns: ProgressColumn) -> Progress:
    console = Console(stderr=True)
    return Progress(
        BarColumn(bar_width=None),
        *columns,
        TimeRemainingColumn(),
        console=console,
        transient=True,
        expand=True,
        refresh_per_second=2,
        redirect_stdout=False,
        disable=not console.is_terminal,
    )


@contextlib.contextmanager
def games_progress() -> Iterator[Callable[[int, int], None]]:
    """A bar on standard error. What a user's agent prints goes there too, to keep JSON clean."""
    counts = TextColumn("{task.completed:,.0f} of {task.total:,.0f} games")
    with progress_bar(counts) as bar, contextlib.redirect_stdout(sys.stderr):
        task = bar.add_task("", total=1, visible=False)
        yield lambda done, total: bar.update(task, completed=done, total=total, visible=True)


def rules_title(result: dict[str, Any]) -> str:
    return title(resolve_rules(result["rules"]))


def print_evaluation(result: dict[str, Any]) -> None:
    graded = result["optimum"] is not None
    perfect = f"; perfect play {result['optimum']:.2f}" if graded else ""
    say(
        f"{result['games']:,} games each on the same dice; rules {rules_title(result)}; "
        f"seed {result['seed']}{perfect}."
    )
    feats = feat_heads(resolve_rules(result["rules"]))
    rates = {"best_move": "Best"} if graded else {}
    rates |= {feat: _SHORT_HEADS.get(feat, head) for feat, head in feats.items()}
    rows = [
        [
            agent["name"],
            with_margin(agent, "mean"),
            f"{agent['median']:g}",
            "-" if agent["std"] is None else f"{agent['std']:.1f}",
            *[with_margin(agent, "regret", "regret_ci95")] * graded,
            *(f"{agent[f'{rate}_rate']:.1%}" for rate in rates),
        ]
        for agent in result["agents"]
    ]
    heads = ["Agent", "Mean ± 95%", "Median", "SD", *["Regret ± 95%"] * graded, *rates.values()]
    print_table(heads, rows)
    if graded:
        say("Regret: points a game lost against perfect play. Best: share of best moves.")
    if feats:
        meanings = ", ".join(_MEANINGS[feat] for feat in feats)
        say(f"{', '.join(rates[feat] for feat in feats)}: games with {meanings}.")
