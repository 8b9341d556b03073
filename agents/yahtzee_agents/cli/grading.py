"""The commands `evaluate`, `duel`, `exploitability` and `exam`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

import yahtzee_agents
from yahtzee_agents.cli import common
from yahtzee_agents.evaluation import tables
from yahtzee_env.support.documents import read_number


def evaluate(
    agents: Annotated[
        list[str] | None,
        typer.Argument(help=f"{common.AGENT_HELP} Default: the baselines and the newest run."),
    ] = None,
    games: common.Games = 10_000,
    seed: common.Seed = 0,
    rules: common.AgentsRules = None,
    report: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write an HTML report to DIR/index.html.")
    ] = None,
    json: common.Json = False,
    illegal_action: common.IllegalAction = None,
    csv: common.Csv = None,
    card: common.StartCard = None,
    dice: common.StartDice = None,
    rolls_left: common.StartRollsLeft = None,
    yahtzee_bonuses: common.StartBonuses = None,
    target: common.Target = None,
    trust_code: common.TrustCode = False,
    overwrite: common.Overwrite = False,
) -> None:
    """Play agents on the same dice, and grade every move."""
    start = common.start_of(card, dice, rolls_left, yahtzee_bonuses)
    with common.games_progress() as on_progress:
        result = yahtzee_agents.evaluate(
            agents or (),
            games,
            seed,
            rules,
            report,
            on_progress,
            illegal_action,
            csv,
            start,
            target,
            trust_code,
            overwrite,
        )
    _show(result, json, tables.evaluation_blocks)
    if report and not json:
        common.say(f"The report is {report / 'index.html'}")


def duel(
    agents: Annotated[
        list[str],
        typer.Argument(help=f"Two to eight, or with --pairs up to 64, of: {common.AGENT_HELP}"),
    ],
    games: common.Games = 10_000,
    seed: common.Seed = 0,
    rules: common.AgentsRules = None,
    json: common.Json = False,
    illegal_action: common.IllegalAction = None,
    csv: common.Csv = None,
    adjust: Annotated[
        bool, typer.Option(help="Also give win rates with the luck taken out.")
    ] = True,
    regret_turns: Annotated[
        str | None,
        typer.Option(
            metavar="N",
            help="How many last turns to grade for win regret, with two players: a number, or "
            "all. Default: all in a game as small as tiny, otherwise 2, and 0 with --no-adjust.",
        ),
    ] = None,
    pairs: Annotated[
        bool,
        typer.Option("--pairs", help="Play a league: a duel of --games games for every pair."),
    ] = False,
    trust_code: common.TrustCode = False,
    overwrite: common.Overwrite = False,
) -> None:
    """Play agents against each other, with seats rotated over the same dice."""
    turns: Any = regret_turns and read_number(regret_turns)
    with common.games_progress() as on_progress:
        result = yahtzee_agents.duel(
            agents,
            games,
            seed,
            rules,
            on_progress,
            illegal_action,
            csv,
            adjust,
            turns,
            pairs,
            trust_code,
            overwrite,
        )
    _show(result, json, tables.duel_blocks)


def exploitability(
    agents: Annotated[list[str], typer.Argument(help=f"One or more of: {common.AGENT_HELP}")],
    rules: common.AgentsRules = None,
    json: common.Json = False,
    illegal_action: common.IllegalAction = None,
    trust_code: common.TrustCode = False,
) -> None:
    """Find exactly how much a perfect rival wins against each agent, in a small game."""
    with common.games_progress("steps") as on_progress:
        result = yahtzee_agents.exploitability(
            agents, rules, on_progress, illegal_action, trust_code
        )
    _show(result, json, tables.exploitability_blocks)


def exam(
    agents: Annotated[
        list[str] | None,
        typer.Argument(help=f"{common.AGENT_HELP} Default: random, greedy, expert and ppo."),
    ] = None,
    rules: common.AgentsRules = None,
    questions: Annotated[int, typer.Option(metavar="N", help="Ask only the first N.")] = 1000,
    json: common.Json = False,
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a row for each question and agent.")
    ] = None,
    trust_code: common.TrustCode = False,
    overwrite: common.Overwrite = False,
) -> None:
    """Grade agents and language models on a fixed set of positions."""
    with common.games_progress():  # which keeps what an agent prints out of the JSON
        result = yahtzee_agents.exam(agents or (), rules, questions, csv, trust_code, overwrite)
    _show(result, json, tables.exam_blocks)


def _show(result: dict[str, Any], as_json: bool, blocks: Callable[..., tables.Blocks]) -> None:
    if as_json:
        common.print_json(result)
    else:
        common.print_blocks(blocks(result))
