"""`yahtzee sweep`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import yahtzee_agents
from yahtzee_agents.cli import output
from yahtzee_agents.interrupts import INTERRUPTED


def sweep(
    file: Annotated[str, typer.Argument(help="A YAML sweep file, or ablation.")],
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
) -> None:
    """Train a grid of settings and seeds. Run it again to finish what is left."""
    try:
        result = yahtzee_agents.sweep(file, out, jobs, scheduler, output.say)
    except KeyboardInterrupt:
        output.say("Stopped. Run the same command again to go on.")
        raise typer.Exit(INTERRUPTED) from None
    if result["settings"]:
        _print_results(result)
    if result["failed"]:
        output.say(f"{len(result['failed'])} failed. The same command tries them again.")
        raise typer.Exit(1)


def _print_results(result: dict[str, Any]) -> None:
    measure = result["measure"]
    columns = {"score": ("Score", 1), "regret": ("Regret", 1), "win_rate": ("Wins %", 100)}
    shown = {key: columns[key] for key in ("score", measure)}
    output.print_table(
        ["Setting", "Seeds", "Steps", "Seconds", *(f"{head} ± 95%" for head, _ in shown.values())],
        [
            [
                row["name"],
                str(row["runs"]),
                f"{row['steps']:,.0f}",
                f"{row['seconds']:.0f}",
                *(
                    output.with_margin(row, k, f"{k}_ci95", scale)
                    for k, (_, scale) in shown.items()
                ),
            ]
            for row in result["settings"]
        ],
    )
    output.say(f"The table, the curves and TensorBoard's HParams are in {result['folder']}")
