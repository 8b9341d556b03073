"""`yahtzee train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.progress import TextColumn

import yahtzee_agents
from yahtzee_agents.cli import options, output
from yahtzee_agents.reports.tables import evaluation_blocks
from yahtzee_agents.support.interrupts import INTERRUPTED as INTERRUPTED
from yahtzee_agents.training.progress import Pace, Progress
from yahtzee_env import InputError

if TYPE_CHECKING:
    from yahtzee_agents.algorithms.recipe import Recipe
    from yahtzee_agents.players.loading import AgentLike


def _new_run(
    config: str, out: Path | None, seed: int | None, settings: list[str], trust_code: bool
) -> Path:
    from yahtzee_agents.training.recipe_files import load_recipe, parse_settings

    overrides = parse_settings(settings + ([] if seed is None else [f"seed={seed}"]))
    recipe = load_recipe(config, overrides)  # before torch loads, so that an error comes at once
    from yahtzee_agents.training.lifecycle import create_run

    return create_run(recipe, out, Path(config).stem, trust_code=trust_code)


def _train_with_bar(folder: Path, trust: bool | str) -> None:
    from yahtzee_agents.support.isolation import flushing_denormals

    with output.progress_bar(TextColumn("{task.description}")) as bar:
        task = bar.add_task("Starting", total=None)
        pace = Pace()
        told: dict[str, float] = {}

        def show(progress: Progress) -> None:
            nonlocal told
            steps, total, figures, _ = progress
            line, seconds_left = pace.read(progress)
            bar.update(task, completed=steps, total=total, description=line)
            # A log file gets a line, not a bar.
            if bar.disable and figures != told and seconds_left is not None:
                output.say(f"{line}, {seconds_left:.0f} s left")
                told = figures

        with flushing_denormals(in_new_threads=True):  # this process is ours to change
            yahtzee_agents.resume(folder, show, trust)


def _compare(folder: Path, recipe: "Recipe") -> None:
    """The new agent beside others, on new dice. Any code that it names has just trained it."""
    from yahtzee_agents.players.heuristics import baselines_for
    from yahtzee_agents.players.networks.weights import load_network
    from yahtzee_agents.support.users_code import trusting

    games = recipe.validation_games
    with output.games_progress() as on_progress:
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
    output.say()
    if recipe.game == "versus":
        wins = output.with_margin(result["agents"][0], "adjusted_win_rate", "adjusted_ci95", 100)
        output.say(f"It wins {wins}% of {result['games']:,} games against its solitaire base,")
        output.say("with the luck of the dice taken out.")
    else:
        output.print_blocks(evaluation_blocks(result, differences=False))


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
    trust_code: options.TrustCode = False,
) -> None:
    """Train an agent, with PPO unless the recipe names another algorithm."""
    if resume and (config or out or settings or seed is not None):
        raise InputError("--resume goes on with the run's own recipe, so give nothing else.")
    from yahtzee_agents.support.run_folder import resume_command, shell_word
    from yahtzee_env.support.documents import user_path

    folder = (
        user_path(resume)
        if resume
        else _new_run(config or "default", out, seed, settings or [], trust_code)
    )
    from yahtzee_agents.reports.tensorboard.levels import levels_home
    from yahtzee_agents.training.devices import has_gpu
    from yahtzee_agents.training.lifecycle import SAVED, read_run

    recipe = read_run(folder)
    output.say(f"Training in {folder}. Watch it with:")
    home = levels_home(folder)
    shown = home.relative_to(Path.cwd()) if home.is_relative_to(Path.cwd()) else home
    output.say(f"  tensorboard --logdir {shell_word(shown)}")
    if not (config or resume) and recipe.device == "cpu" and has_gpu():
        output.say("This run uses the CPU. To train on your GPU, run: yahtzee train gpu")
    go_on = f"Go on from the last checkpoint with: {resume_command(folder)}"
    go_on += " --trust-code" * bool(trust_code or recipe.code)
    try:
        _train_with_bar(folder, trust_code if trust_code or resume else recipe.algorithm)
    except KeyboardInterrupt as stop:
        output.say(f"{SAVED if str(stop) == SAVED else 'Stopped without saving.'} {go_on}")
        raise typer.Exit(INTERRUPTED) from None
    except (OSError, MemoryError) as error:
        error.add_note(go_on)
        raise
    _compare(folder, recipe)
