"""`yahtzee sweep`."""

from pathlib import Path
from typing import Annotated

import typer

import yahtzee_agents
from yahtzee_agents.cli import options, output
from yahtzee_agents.reports.sweep_summary import sweep_blocks
from yahtzee_agents.support.interrupts import INTERRUPTED


def sweep(
    file: Annotated[str, typer.Argument(help="A YAML file, or a shipped one such as ablation.")],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Default: sweeps/ and the file's name.")
    ] = None,
    jobs: Annotated[
        int | None,
        typer.Option(metavar="N", help="Local runs at a time. Default: one a core."),
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Train a grid of settings and seeds. Run it again to finish what is left."""
    try:
        result = yahtzee_agents.sweep(file, out, jobs, scheduler, output.say, overwrite=overwrite)
    except KeyboardInterrupt:
        output.say("Stopped. Run the same command again to go on.")
        raise typer.Exit(INTERRUPTED) from None
    output.print_blocks(sweep_blocks(result))
    if result["failed"]:
        raise typer.Exit(1)
