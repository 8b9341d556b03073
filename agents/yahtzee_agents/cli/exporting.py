"""The commands `dataset` and `export`."""

from pathlib import Path
from typing import Annotated

import typer

import yahtzee_agents
from yahtzee_agents.cli import common
from yahtzee_agents.evaluation.tables import rules_title
from yahtzee_env.support.strings import counted


def dataset(
    agent: Annotated[str, typer.Argument(help=common.AGENT_HELP)],
    out: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="A file that ends in .npz, or in .jsonl for questions for a language model, "
            "or a Minari id. Default: the id yahtzee/RULES/AGENT-v0.",
        ),
    ] = None,
    games: common.Games = 1000,
    seed: common.Seed = 0,
    rules: common.AgentsRules = None,
    random_moves: Annotated[
        float, typer.Option(metavar="SHARE", help="The share of moves made at random, 0 to 1.")
    ] = 0.0,
    json: common.Json = False,
    legal_moves: Annotated[
        bool, typer.Option("--legal-moves", help="List the legal moves in each question.")
    ] = False,
    template: Annotated[
        str | None, typer.Option(metavar="FILE", help="Your own prompt for the questions.")
    ] = None,
    trust_code: common.TrustCode = False,
    overwrite: common.Overwrite = False,
) -> None:
    """Record an agent's games, with the exact value of every move."""
    with common.games_progress() as on_progress:
        result = yahtzee_agents.write_dataset(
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
            overwrite,
        )
    if json:
        common.print_json(result)
        return
    common.say(
        f"{counted(games, 'game')} and {counted(result['moves'], 'move')}; "
        f"rules {rules_title(result)}; mean score {result['mean']:.2f}."
    )
    if "questions" in result:
        common.say(f"They gave {counted(result['questions'], 'question')}, none from the exam.")
    common.say(f"The data set is {result['path']}")
    if result["minari_id"]:
        common.say(f'Open it with: minari.load_dataset("{result["minari_id"]}")')


def export(
    agent: Annotated[str, typer.Argument(help="ppo, or a run folder.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The file to write.")] = Path(
        "policy.onnx"
    ),
    rules: common.AgentsRules = None,
    trust_code: common.TrustCode = False,
    overwrite: common.Overwrite = False,
) -> None:
    """Write a trained policy as ONNX, masks included."""
    path = yahtzee_agents.export_policy(agent, out, rules, trust_code, overwrite)
    common.say(f"The policy is {path}")
