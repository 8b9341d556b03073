"""The commands `train`, `sweep` and `benchmark`."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.progress import TextColumn

import yahtzee_agents
from yahtzee_agents.cli import common
from yahtzee_agents.evaluation.tables import evaluation_blocks, with_margin
from yahtzee_agents.support.interrupts import INTERRUPTED
from yahtzee_agents.support.run_folder import resume_command, shell_word
from yahtzee_agents.training.progress import OnProgress, Pace, Progress
from yahtzee_env import InputError
from yahtzee_env.support.documents import user_path
from yahtzee_env.support.errors import quoted
from yahtzee_env.support.strings import printable

if TYPE_CHECKING:
    from yahtzee_agents.algorithms.recipe import Recipe
    from yahtzee_agents.players.loading import AgentLike


@contextlib.contextmanager
def _showing_progress(needs_trust: bool) -> Iterator[OnProgress]:
    """Say how to watch a run, show its progress, and say how to go on if it stops."""
    pace, go_on, validated = Pace(), "", 0.0

    def show(progress: Progress) -> None:
        nonlocal go_on, validated
        if not go_on:
            _announce(progress.folder)
            go_on = f"Go on from the last checkpoint with: {resume_command(progress.folder)}"
            go_on += " --trust-code" * needs_trust
        line, seconds_left = pace.read(progress)
        bar.update(task, completed=progress.steps, total=progress.total_steps, description=line)
        # A log file gets a line at each validation, and no bar.
        if (
            bar.disable
            and progress.figures.get("steps", 0) > validated
            and seconds_left is not None
        ):
            common.say(f"{line}, {seconds_left:.0f} s left")
            validated = progress.figures["steps"]

    try:
        with common.progress_bar(TextColumn("{task.description}")) as bar:
            task = bar.add_task("Starting", total=None)
            yield show
    except KeyboardInterrupt as stop:
        common.say(f"{str(stop) or 'Stopped without saving.'} {go_on}")
        raise typer.Exit(INTERRUPTED) from None
    except (OSError, MemoryError) as error:
        if go_on:
            error.add_note(go_on)
        raise


def _announce(folder: Path) -> None:
    from yahtzee_agents.training.events import shared_logdir

    home = shared_logdir(folder)
    shown = home.relative_to(Path.cwd()) if home.is_relative_to(Path.cwd()) else home
    common.say(f"Training in {folder}. Watch it with:")
    common.say(f"  tensorboard --logdir {shell_word(shown)}")


def _compare(folder: Path, recipe: "Recipe") -> None:
    """The new agent beside others, on new dice. Any code that it names has just trained it."""
    from yahtzee_agents.players.heuristics import baselines_for
    from yahtzee_agents.players.weights import load_network
    from yahtzee_agents.support.users_code import trusting

    games = recipe.validation_games
    with common.games_progress() as on_progress:
        if recipe.game == "versus":
            with trusting(True):
                base = load_network(folder)[0].base_agent()  # `start_from` may have gone
            assert base is not None
            rivals: dict[str, AgentLike] = {"trained": folder, "base": base}
            result = yahtzee_agents.duel(
                rivals, games, 0, recipe.rules, on_progress, trust_code=True
            )
        else:
            agents: list[AgentLike] = [*baselines_for(recipe.rules, 0), folder]
            result = yahtzee_agents.evaluate(
                agents, games, 0, recipe.rules, None, on_progress, trust_code=True
            )
    common.say()
    if recipe.game == "versus":
        wins = with_margin(result["agents"][0], "adjusted_win_rate", "adjusted_ci95", 100)
        common.say(f"It wins {wins}% of {result['games']:,} games against its solitaire base,")
        common.say("with the luck of the dice taken out.")
    else:
        common.print_blocks(evaluation_blocks(result, differences=False))


def train(
    config: Annotated[
        str | None,
        typer.Argument(
            help="A YAML recipe, or a shipped one: default, quick, best, gpu, gpu-best, versus, "
            "target, tiny, mini, a2c, dqn, td or td-versus."
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The run folder. Default: a new one in runs/."),
    ] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="In place of the recipe's.")] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="In place of the recipe's. Repeatable."),
    ] = None,
    resume: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Go on with a run that was stopped.")
    ] = None,
    trust_code: common.TrustCode = False,
) -> None:
    """Train an agent, with PPO unless the recipe names another algorithm."""
    if resume and (config or out or settings or seed is not None):
        raise InputError("--resume goes on with the run's own recipe, so give nothing else.")
    from yahtzee_agents.training.recipes import load_recipe, parse_settings

    # A recipe is checked before torch loads, so that an error in it comes at once.
    overrides = parse_settings((settings or []) + ([] if seed is None else [f"seed={seed}"]))
    recipe = None if resume else load_recipe(config or "default", overrides)
    from yahtzee_agents.support.isolation import flushing_denormals
    from yahtzee_agents.training import devices, run

    recipe = recipe or run.read_run(user_path(resume or ""))
    if not (config or resume) and recipe.device == "cpu" and devices.has_gpu():
        common.say("This run uses the CPU. To train on your GPU, run: yahtzee train gpu")
    with (
        _showing_progress(trust_code or recipe.code is not None) as show,
        flushing_denormals(in_new_threads=True),  # this process is ours to change
    ):
        if resume:
            folder = run.resume(resume, show, trust_code)
        else:
            folder = run.train(config or "default", out, overrides, show, trust_code)
    _compare(folder, recipe)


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
    overwrite: common.Overwrite = False,
    trust_code: common.TrustCode = False,
) -> None:
    """Train a grid of settings and seeds. Run it again to finish what is left."""
    from yahtzee_agents.experiments.sweeps import sweep_blocks

    try:
        result = yahtzee_agents.sweep(file, out, jobs, scheduler, common.say, overwrite, trust_code)
    except KeyboardInterrupt:
        common.say("Stopped. Run the same command again to go on.")
        raise typer.Exit(INTERRUPTED) from None
    common.print_blocks(sweep_blocks(result))
    if result["failed"]:
        raise typer.Exit(1)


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
    json: common.Json = False,
    trust_code: common.TrustCode = False,
    overwrite: common.Overwrite = False,
) -> None:
    """Tabulate and plot the reference learners, and yours beside them."""
    from yahtzee_agents.experiments.benchmarks import as_markdown, benchmark_blocks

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
        common.print_json(result)
    elif markdown:
        print(as_markdown(benchmark_blocks(result)))
    else:
        common.print_blocks(benchmark_blocks(result))
        common.say(f"The curves are in {plot}")
