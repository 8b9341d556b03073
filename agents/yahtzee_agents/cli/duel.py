"""`yahtzee duel`."""

from typing import Annotated

import typer

import yahtzee_agents
from yahtzee_agents.cli import options, output
from yahtzee_agents.cli.output import with_margin
from yahtzee_env.game.rules import resolve_rules
from yahtzee_env.text.describing import feat_heads


def duel(
    agents: Annotated[list[str], typer.Argument(help=f"Two to eight of: {options.AGENT_HELP}")],
    games: options.Games = 10_000,
    seed: options.Seed = 0,
    rules: options.AgentsRules = None,
    json: options.Json = False,
) -> None:
    """Play agents against each other, with seats rotated over the same dice."""
    with output.games_progress() as on_progress:
        result = yahtzee_agents.duel(agents, games, seed, rules, on_progress)
    if json:
        output.print_json(result)
        return
    output.say(
        f"{result['games']:,} games; rules {output.rules_title(result)}; seed {result['seed']}."
    )
    output.print_table(
        ["Agent", "Wins % ± 95%", "Mean ± 95%"],
        [
            [a["name"], with_margin(a, "win_rate", scale=100), with_margin(a, "mean", "mean_ci95")]
            for a in result["agents"]
        ],
    )
    output.print_table(
        ["Order of play", "Wins %"],
        [
            [str(order), with_margin(seat, "win_rate", scale=100)]
            for order, seat in enumerate(result["seats"], start=1)
        ],
    )
    heads = feat_heads(resolve_rules(result["rules"]))
    feats = {name: feat for name, feat in result["feats"].items() if name in heads}
    if not feats:
        return
    output.print_table(
        ["On the card", "Players %", "Wins % of the only one with it"],
        [
            [
                heads[name].lower(),
                with_margin(feat, "rate", "rate_ci95", 100),
                with_margin(feat, "lone_win_rate", "lone_win_ci95", 100),
            ]
            for name, feat in feats.items()
        ],
    )
