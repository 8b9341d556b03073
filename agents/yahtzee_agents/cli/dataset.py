"""`yahtzee dataset`."""

from typing import Annotated

import typer

from yahtzee_agents.cli import options, output
from yahtzee_env.support.strings import counted


def dataset(
    agent: Annotated[str, typer.Argument(help=options.AGENT_HELP)],
    out: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="A file that ends in .npz, or in .jsonl for questions for a language model, "
            "or a Minari id. Default: the id yahtzee/RULES/AGENT-v0.",
        ),
    ] = None,
    games: options.Games = 1000,
    seed: options.Seed = 0,
    rules: options.AgentsRules = None,
    random_moves: Annotated[
        float, typer.Option(metavar="SHARE", help="The share of moves made at random, 0 to 1.")
    ] = 0.0,
    json: options.Json = False,
    legal_moves: Annotated[
        bool, typer.Option("--legal-moves", help="List the legal moves in each question.")
    ] = False,
    template: Annotated[
        str | None, typer.Option(metavar="FILE", help="Your own prompt for the questions.")
    ] = None,
    trust_code: options.TrustCode = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Record an agent's games, with the exact value of every move."""
    from yahtzee_agents.exports.datasets import write_dataset

    with output.games_progress() as on_progress:
        result = write_dataset(
            agent,
            out,
            games,
            seed,
            rules,
            random_moves,
            on_progress,
            legal_moves,
            template,
            trust_code,
            overwrite=overwrite,
        )
    if json:
        output.print_json(result)
        return
    output.say(
        f"{counted(games, 'game')} and {counted(result['moves'], 'move')}; "
        f"rules {output.rules_title(result)}; mean score {result['mean']:.2f}."
    )
    if "questions" in result:
        output.say(f"They gave {counted(result['questions'], 'question')}, none from the exam.")
    output.say(f"The data set is {result['path']}")
    if result["minari_id"]:
        output.say(f'Open it with: minari.load_dataset("{result["minari_id"]}")')
