"""What the commands share: their options, printing, progress bars and the handling of errors.

Names that users gave are escaped, and never read as markup.
"""

import contextlib
import errno
import io
import json
import os
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, ProgressColumn, TextColumn, TimeRemainingColumn

from yahtzee_agents.evaluation.tables import Table, as_text
from yahtzee_agents.support import interrupts
from yahtzee_env import InputError
from yahtzee_env.game import presets
from yahtzee_env.support.strings import printable

_BAD_INPUT = 2
_REMEDIES = {
    errno.ENOSPC: "Free some space, and try again.",
    errno.EFBIG: "Free some space, and try again.",
    errno.ENOENT: "Check the path.",
}

app = typer.Typer(
    help="Train, grade and play Yahtzee agents.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

RULES_HELP = (
    f"{', '.join(presets.NAMES)}, a rules file, or changes such as "
    "'joker=free, max_yahtzee_bonuses=none'."
)

Games = Annotated[int, typer.Option(metavar="N", help="How many games to play.")]
Seed = Annotated[int, typer.Option(metavar="N", help="Chooses the dice.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else.")]
GameRules = Annotated[
    str | None, typer.Option(metavar="NAME", help=f"{RULES_HELP} Default: classic.")
]
AgentsRules = Annotated[
    str | None,
    typer.Option(metavar="NAME", help=f"{RULES_HELP} Default: the agents' own, or classic."),
]
AGENT_HELP = (
    "random, greedy, casual, expert, optimal, ppo, td, tactician, minimax, ppo-versus, td-versus, "
    "a run folder, an SB3 model's zip, or module:factory."
)
IllegalAction = Annotated[
    str | None,
    typer.Option(
        metavar="HOW",
        help="raise, or fallback to score the first box allowed and play on. "
        "Default: fallback for SB3's unmasked models, and raise for others.",
    ),
]
TrustCode = Annotated[
    bool, typer.Option("--trust-code", help="Import the subclass of PPO that a run folder names.")
]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Let an output replace a file, unless it is an input.")
]
Csv = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write a row for each game and agent.")
]
Target = Annotated[
    int | None,
    typer.Option(metavar="N", help="Grade by the chance of a final score of at least N."),
]
StartCard = Annotated[
    list[str] | None,
    typer.Option(metavar="TEXT", help='Start with these boxes filled: "ones=3, yahtzee=50".'),
]
StartDice = Annotated[
    str | None,
    typer.Option(metavar="TEXT", help="Start with these dice: 44456. Default: rolled afresh."),
]
StartRollsLeft = Annotated[
    int | None, typer.Option(metavar="N", help="At the start. Default: as after a first roll.")
]
StartBonuses = Annotated[
    int | None, typer.Option(metavar="N", help="Those already earned at the start.")
]


def start_of(
    card: list[str] | None, dice: str | None, rolls_left: int | None, yahtzee_bonuses: int | None
) -> dict[str, Any] | None:
    """The starting position that these options give, if any."""
    start = {
        "card": ",".join(card) if card else None,
        "dice": dice,
        "rolls_left": rolls_left,
        "yahtzee_bonuses": yahtzee_bonuses,
    }
    return start if any(value is not None for value in start.values()) else None


def say(text: str = "") -> None:
    print(printable(text), flush=True)


def print_json(document: dict[str, Any]) -> None:
    print(json.dumps(document, indent=2))


def print_blocks(blocks: Iterable[str | Table]) -> None:
    for block in blocks:
        print(as_text(block), flush=True)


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


def _print_version(asked: bool) -> None:
    if asked:
        print(f"yahtzee-env {version('yahtzee-env')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def _fail(error: BaseException, *messages: str) -> NoReturn:
    for line in (*(f"Error: {message}" for message in messages), *getattr(error, "__notes__", [])):
        print(printable(line), file=sys.stderr)
    sys.exit(_BAD_INPUT)


def _show_warning(message: Warning | str, *details: object, **more: object) -> None:
    print(printable(f"Note: {message}"), file=sys.stderr)


def _run(arguments: Sequence[str] | None) -> None:
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            app(arguments, prog_name="yahtzee")
    except KeyboardInterrupt:
        sys.exit(interrupts.INTERRUPTED)
    except Exception as error:
        if interrupts.pressed and not isinstance(error, OSError):
            sys.exit(interrupts.INTERRUPTED)
        raise
    finally:
        sys.stdout.flush()


def main(arguments: Sequence[str] | None = None) -> None:
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            with contextlib.suppress(io.UnsupportedOperation):
                stream.reconfigure(errors="replace")
    try:
        _run(arguments)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes at exit
        sys.exit(1)
    except InputError as error:
        _fail(error, *map(str, error.args))  # a file's faults are an argument each
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        remedy = _REMEDIES.get(error.errno or 0, "Check the path and its permissions.")
        _fail(error, f"{place}{error.strerror or error}. {remedy}")
    except MemoryError as error:
        _fail(error, "Out of memory. Ask for fewer games, or a smaller batch or network.")
