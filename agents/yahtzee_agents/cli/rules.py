"""`yahtzee rules`."""

import sys
import textwrap
from itertools import zip_longest
from typing import Annotated

import typer

import yahtzee_agents
from yahtzee_agents.cli import options, output
from yahtzee_env import InputError, Rules, resolve_rules
from yahtzee_env.game import presets
from yahtzee_env.game.rules import as_file, preset, title
from yahtzee_env.text.prompts import describe_boxes, describe_game

_WIDTH, _COLUMN = 80, 30


def _list_presets() -> None:
    rows = []
    for name in presets.NAMES:
        game = preset(name)
        sizes = game.dice, game.faces, game.rolls, len(game.boxes)
        rows.append([name, presets.summary(name), *map(str, sizes)])
    output.print_table(["Preset", "Game", "Dice", "Faces", "Rolls", "Boxes"], rows, words=2)
    output.say("For a game's card, sizes and optimum:  yahtzee rules NAME")
    output.say("To start a game of your own:           yahtzee rules NAME --yaml > house.yaml")


def _show(game: Rules) -> None:
    output.say(f"Rules: {title(game)}")
    for sentence in describe_game(game):
        print(textwrap.fill(sentence, _WIDTH))
    rows: list[tuple[str, ...]] = []
    for name, *words in describe_boxes(game):
        rows += zip_longest([name], *(textwrap.wrap(one, _COLUMN) for one in words), fillvalue="")
    output.print_table(["Box", "Needs", "Pays"], rows, words=3)
    facts = yahtzee_agents.describe_rules(game)
    output.say(
        f"Actions: {facts['actions']}. Numbers in an observation: {facts['observation_size']}."
    )
    output.say(f"Entries in the solver's table: {facts['solver_entries']:,}.")
    print(
        textwrap.fill(facts["unsolved"] or f"Perfect play scores {facts['optimum']:.3f}.", _WIDTH)
    )


def rules(
    rules: Annotated[str | None, typer.Argument(help=options.RULES_HELP)] = None,
    yaml: Annotated[bool, typer.Option("--yaml", help="Print it as a file to start from.")] = False,
    json: options.Json = False,
) -> None:
    """List the preset games, or show one game's card, sizes and optimum."""
    if yaml and json:
        raise InputError("Give --yaml or --json, not both.")
    if yaml:
        game = resolve_rules(presets.DEFAULT if rules is None else rules)
        # Another encoding would turn some letters of a name into question marks.
        print(as_file(game, (sys.stdout.encoding or "utf").lower().startswith("utf")), end="")
    elif json and rules is None:
        output.print_json({"presets": [yahtzee_agents.describe_rules(n) for n in presets.NAMES]})
    elif json and rules is not None:
        output.print_json(yahtzee_agents.describe_rules(rules))
    elif rules is None:
        _list_presets()
    else:
        _show(resolve_rules(rules))
