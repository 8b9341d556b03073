"""`yahtzee benchmark`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import yahtzee_agents
from yahtzee_agents.cli import options, output
from yahtzee_agents.reports.benchmark_summary import as_markdown, benchmark_blocks
from yahtzee_env import InputError
from yahtzee_env.support.errors import quoted
from yahtzee_env.support.strings import printable


def _aside(line: str) -> None:
    print(printable(line), file=sys.stderr)


def _columns(options: list[str]) -> dict[str, str]:
    columns: dict[str, str] = {}
    for option in options:
        name, equals, header = option.partition("=")
        if not equals or name in columns:
            raise InputError(
                f"--column takes NAME=HEADER, once for each name, not {quoted(option)}."
            )
        columns[name] = header
    return columns


def benchmark(
    sources: Annotated[
        list[Path] | None,
        typer.Argument(help="Folders of Charts, runs or sweeps, or CSV files. Default: only ours."),
    ] = None,
    plot: Annotated[
        Path, typer.Option(metavar="FILE", help="Where to draw the curves: PNG, SVG or PDF.")
    ] = Path("benchmark.png"),
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write every point that is shown.")
    ] = None,
    name: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Take all sources as seeds of this learner.")
    ] = None,
    kind: Annotated[
        str | None,
        typer.Option(
            metavar="WORD",
            help="model-free, learned-model, model-based or imitation.",
        ),
    ] = None,
    rules: Annotated[
        str | None, typer.Option(metavar="NAME", help="The track of a CSV file that names none.")
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=HEADER", help="Read a column from this header: regret=Value."),
    ] = None,
    alone: Annotated[bool, typer.Option("--alone", help="Leave our learners out.")] = False,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print Markdown.")] = False,
    json: options.Json = False,
    trust_code: options.TrustCode = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Tabulate and plot the reference learners, and yours beside them."""
    if json and markdown:
        raise InputError("Choose one of --json and --markdown.")
    result = yahtzee_agents.benchmark(
        sources or (),
        plot,
        csv,
        name,
        kind,
        alone,
        _aside,
        rules,
        _columns(column or []),
        trust_code,
        overwrite=overwrite,
    )
    if json:
        output.print_json(result)
    elif markdown:
        print(as_markdown(benchmark_blocks(result)))
    else:
        output.print_blocks(benchmark_blocks(result))
        output.say(f"The curves are in {plot}")
