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
from yahtzee_env.text.names import printable


def say(text: str = "") -> None:
    print(printable(text), flush=True)


def print_json(document: dict[str, Any]) -> None:
    print(json.dumps(document, indent=2))


def print_table(heads: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Names to the left and figures to the right. Nothing is cut short, as rich's tables would."""
    lines = [[printable(cell) for cell in row] for row in (heads, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    print()
    for name, *figures in lines:
        padded = (figure.rjust(width) for figure, width in zip(figures, widths[1:], strict=True))
        print("  ".join([name + " " * (widths[0] - cell_len(name)), *padded]).rstrip())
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


def print_evaluation(result: dict[str, Any]) -> None:
    say(
        f"{result['games']:,} games each on the same dice; rules {result['rules']}; "
        f"seed {result['seed']}; perfect play {result['optimum']:.2f}."
    )
    rates = ("best_move_rate", "upper_bonus_rate", "yahtzee_rate", "yahtzee_bonus_rate")
    rows = [
        [
            agent["name"],
            with_margin(agent, "mean"),
            f"{agent['median']:g}",
            "-" if agent["std"] is None else f"{agent['std']:.1f}",
            with_margin(agent, "regret", "regret_ci95"),
            *(f"{agent[rate]:.1%}" for rate in rates),
        ]
        for agent in result["agents"]
    ]
    heads = [
        "Agent",
        "Mean ± 95%",
        "Median",
        "SD",
        "Regret ± 95%",
        "Best",
        "Upper",
        "Yahtzee",
        "Extra",
    ]
    print_table(heads, rows)
    say("Regret: points a game lost against perfect play. Best: share of best moves.")
    say("Upper, Yahtzee, Extra: games with the upper bonus, a Yahtzee, a Yahtzee bonus.")
