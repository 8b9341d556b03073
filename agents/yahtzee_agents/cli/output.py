"""Tables and progress bars. Names that users gave are escaped, and never read as markup."""

import contextlib
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from rich.cells import cell_len
from rich.console import Console
from rich.progress import BarColumn, Progress, ProgressColumn, TextColumn, TimeRemainingColumn

from yahtzee_agents.reports.tables import Blocks
from yahtzee_agents.reports.tables import rules_title as rules_title
from yahtzee_agents.reports.tables import with_margin as with_margin
from yahtzee_env.support.strings import printable


def say(text: str = "") -> None:
    print(printable(text), flush=True)


def print_json(document: dict[str, Any]) -> None:
    print(json.dumps(document, indent=2))


def print_table(heads: Sequence[str], rows: Sequence[Sequence[str]], words: int = 1) -> None:
    """Print a table whose first `words` columns are aligned left, and the rest right.

    A rich table would wrap or cut cells to fit the terminal.
    """
    lines = [[printable(cell) for cell in row] for row in (heads, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    print()
    for line in lines:
        pads = [" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)]
        cells = (cell + pads[i] if i < words else pads[i] + cell for i, cell in enumerate(line))
        print("  ".join(cells).rstrip())
    print()


def print_blocks(blocks: Blocks) -> None:
    for block in blocks:
        if isinstance(block, str):
            say(block)
        else:
            print_table(*block)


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
def games_progress(unit: str = "games") -> Iterator[Callable[[int, int], None]]:
    """A bar on standard error. What a user's agent prints goes there too, to keep JSON clean."""
    counts = TextColumn("{task.completed:,.0f} of {task.total:,.0f} " + unit)
    with progress_bar(counts) as bar, contextlib.redirect_stdout(sys.stderr):
        task = bar.add_task("", total=1, visible=False)
        yield lambda done, total: bar.update(task, completed=done, total=total, visible=True)
