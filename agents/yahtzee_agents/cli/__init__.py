"""The `yahtzee` command. Each command parses, calls the library and prints.

Commands import the library when they run, so that `--help` is quick.
"""

import contextlib
import errno
import io
import os
import sys
import warnings
from collections.abc import Sequence
from importlib.metadata import version
from typing import Annotated, NoReturn

import typer

from yahtzee_agents.cli import exporting, grading, playing, training
from yahtzee_agents.support import interrupts
from yahtzee_env import InputError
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
for _command in (  # in the order of `--help`
    training.train,
    grading.evaluate,
    playing.review,
    playing.advise,
    playing.play,
    training.sweep,
    grading.duel,
    grading.exploitability,
    playing.rules,
    exporting.dataset,
    exporting.export,
    training.benchmark,
    grading.exam,
):
    app.command(cls=playing.Command if _command is playing.play else None)(_command)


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
