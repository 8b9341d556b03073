"""The commands `play`, `advise`, `review` and `rules`."""

import sys
import textwrap
import webbrowser
from itertools import zip_longest
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

import yahtzee_agents
from yahtzee_agents.cli import common
from yahtzee_agents.evaluation.tables import Table, review_blocks
from yahtzee_env import InputError, Rules, resolve_rules
from yahtzee_env.game import presets
from yahtzee_env.game.rules import as_file, preset, title
from yahtzee_env.support.documents import user_path
from yahtzee_env.text.describing import describe_boxes, describe_game

_DEFAULT_PAGE = Path("yahtzee-review.html")
_WIDTH = 80
_COLUMN_WIDTH = 30
_AGENTS = {
    "random": "makes any move at all",
    "greedy": "takes the most points that it can get this turn",
    "casual": "plays by a family's rules of thumb, on Yahtzee's card only",
    "expert": "plans each turn well. The name computer seats it too",
    "ppo": "taught itself, and scores under a point less than perfect play",
    "td": "taught itself, and is almost perfect",
    "optimal": "plays perfectly for points",
    "ppo-versus, td-versus": "watch your card and play to win, in Yahtzee, mini and tiny",
    "tactician": "works out its chances, and plays to win",
    "minimax": "is tactician with perfect endings: the hardest to beat",
}


def _game_words(name: str) -> str:
    rules = preset(name)
    jokers = ", and an extra Yahtzee is a joker" * (rules.joker != "none")
    return f"{presets.summary(name)} {rules.dice} dice, {len(rules.boxes)} boxes{jokers}."


class Command(TyperCommand):
    """Adds what Typer lacks: an option whose value may be left out, and lists in the help."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ends = [following.startswith("--") or following == "-h" for following in [*args[1:], "--"]]
        pairs = zip(args, ends, strict=False)
        filled = ["--resume=." if word == "--resume" and bare else word for word, bare in pairs]
        return super().parse_args(ctx, filled)

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        with formatter.section("Computer players, from easy to hard"):
            formatter.write_dl(list(_AGENTS.items()))
        with formatter.section("Games, for --rules"):
            formatter.write_dl([(name, _game_words(name)) for name in presets.NAMES])


def play(
    players: Annotated[
        list[str] | None,
        typer.Argument(
            help="People's names and computer players, in seat order: Ann Ben expert. "
            "A run folder, an SB3 model's zip or module:factory seats your own agent."
        ),
    ] = None,
    rules: common.GameRules = None,
    own_dice: Annotated[
        bool, typer.Option("--own-dice", help="Roll real dice, and keep the score here.")
    ] = False,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Chooses the dice.")] = None,
    save: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Default: a new yahtzee-game.json here.")
    ] = None,
    resume: Annotated[
        Path | None,
        typer.Option(
            metavar="[FILE]", help="Go on with a saved game. Default: the newest one here."
        ),
    ] = None,
    pause: Annotated[
        float,
        typer.Option(
            metavar="SECONDS", min=0, max=60, help="After each move of a computer player."
        ),
    ] = 0.8,
    trust_code: common.TrustCode = False,
    overwrite: common.Overwrite = False,
    browser: Annotated[
        bool, typer.Option("--browser", help="Play in your browser, with a coach.")
    ] = False,
) -> None:
    """Play in the terminal or a browser: alone, with family, or against the computer."""
    yahtzee_agents.play_game(
        players or (), rules, own_dice, seed, save, resume, pause, trust_code, overwrite, browser
    )


def advise(
    dice: Annotated[
        list[str] | None,
        typer.Argument(help="Your dice: 44456, 4 4 4 5 6 or 4,4,4,5,6. --game may have them."),
    ] = None,
    rolls_left: Annotated[
        int | None, typer.Option(metavar="N", help="Default: as after a first roll.")
    ] = None,
    card: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TEXT", help='The filled boxes, with x for a crossed-out one: "ones=3, twos=x".'
        ),
    ] = None,
    yahtzee_bonuses: Annotated[int, typer.Option(metavar="N", help="Those already earned.")] = 0,
    rules: common.GameRules = None,
    json: common.Json = False,
    target: Annotated[
        int | None,
        typer.Option(metavar="N", help="Rank by the chance of a final score of N or more."),
    ] = None,
    against: Annotated[
        list[str] | None,
        typer.Option(
            metavar="CARD",
            help="Rank by the chance to win, which is exact late in a game of two. Give it once "
            "for each rival, in the order in which they play after you: "
            '"yahtzee=50, sixes=30, yahtzee_bonuses=1", or empty.',
        ),
    ] = None,
    game: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Take the rules, cards and dice from a saved game."),
    ] = None,
    every_move: Annotated[
        bool, typer.Option("--all", help="Show every move, not just the best few.")
    ] = False,
) -> None:
    """Rank the moves in a position: for points, a target or the win."""
    from yahtzee_agents.play.advice import advice_blocks

    hand, boxes = " ".join(dice) if dice else None, ",".join(card or [])
    result = yahtzee_agents.advise(
        hand, rolls_left, boxes, yahtzee_bonuses, rules, target, against or None, game
    )
    if json:
        common.print_json(result)
    else:
        common.print_blocks(advice_blocks(result, every_move))


def review(
    source: Annotated[
        list[str] | None,
        typer.Argument(
            help="A saved game, an agent, or the agents of a duel. Default: the newest saved game."
        ),
    ] = None,
    game: Annotated[
        int | None, typer.Option(metavar="N", help="Its number, as --csv lists it. Default: 0.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="That of the evaluation or duel. Default: 0.")
    ] = None,
    worst: Annotated[
        bool, typer.Option("--worst", help="Take the game with the first agent's highest regret.")
    ] = False,
    games: Annotated[
        int | None,
        typer.Option(metavar="N", help="How many the evaluation or duel has. Default: 10000."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help=f"The page. Default: {_DEFAULT_PAGE}, or none with --json."
        ),
    ] = None,
    show: Annotated[bool, typer.Option("--open", help="Open the page in your browser.")] = False,
    json: common.Json = False,
    rules: common.AgentsRules = None,
    target: common.Target = None,
    illegal_action: common.IllegalAction = None,
    card: common.StartCard = None,
    dice: common.StartDice = None,
    rolls_left: common.StartRollsLeft = None,
    yahtzee_bonuses: common.StartBonuses = None,
    trust_code: common.TrustCode = False,
    overwrite: common.Overwrite = False,
) -> None:
    """Review a game in the browser: the luck of each roll, and the cost of each move."""
    page = out or (_DEFAULT_PAGE if show or not json else None)
    start = common.start_of(card, dice, rolls_left, yahtzee_bonuses)
    with common.games_progress() as on_progress:
        result = yahtzee_agents.review(
            source or None,
            game,
            seed,
            page,
            worst,
            games,
            rules,
            target,
            start,
            illegal_action,
            on_progress,
            trust_code,
            overwrite,
        )
    if json:
        common.print_json(result)
    else:
        common.print_blocks(review_blocks(result))
        common.say(f"The review is {page}")
    if page and show:
        webbrowser.open(user_path(page).resolve().as_uri())


def _list_presets() -> None:
    rows = []
    for name in presets.NAMES:
        game = preset(name)
        sizes = game.dice, game.faces, game.rolls, len(game.boxes)
        rows.append([name, presets.summary(name), *map(str, sizes)])
    common.print_blocks([Table(["Preset", "Game", "Dice", "Faces", "Rolls", "Boxes"], rows, 2)])
    common.say("For a game's card, sizes and optimum:  yahtzee rules NAME")
    common.say("To start a game of your own:           yahtzee rules NAME --yaml > house.yaml")


def _show(game: Rules) -> None:
    common.say(f"Rules: {title(game)}")
    for sentence in describe_game(game):
        print(textwrap.fill(sentence, _WIDTH))
    rows: list[tuple[str, ...]] = []
    for name, *words in describe_boxes(game):
        columns = (textwrap.wrap(text, _COLUMN_WIDTH) for text in words)
        rows += zip_longest([name], *columns, fillvalue="")
    common.print_blocks([Table(["Box", "Needs", "Pays"], rows, 3)])
    facts = yahtzee_agents.describe_rules(game)
    common.say(
        f"Actions: {facts['actions']}. Numbers in an observation: {facts['observation_size']}."
    )
    common.say(f"Entries in the solver's table: {facts['solver_entries']:,}.")
    optimum = facts["unsolved"] or f"Perfect play scores {facts['optimum']:.3f}."
    print(textwrap.fill(optimum, _WIDTH))


def rules(
    rules: Annotated[str | None, typer.Argument(help=common.RULES_HELP)] = None,
    yaml: Annotated[bool, typer.Option("--yaml", help="Print it as a file to start from.")] = False,
    json: common.Json = False,
) -> None:
    """List the preset games, or show one game's card, sizes and optimum."""
    if yaml and json:
        raise InputError("Give --yaml or --json, not both.")
    if yaml:
        game = resolve_rules(presets.DEFAULT if rules is None else rules)
        # Another encoding would turn some letters of a name into question marks.
        print(as_file(game, (sys.stdout.encoding or "utf").lower().startswith("utf")), end="")
    elif json and rules is None:
        common.print_json({"presets": [yahtzee_agents.describe_rules(n) for n in presets.NAMES]})
    elif json and rules is not None:
        common.print_json(yahtzee_agents.describe_rules(rules))
    elif rules is None:
        _list_presets()
    else:
        _show(resolve_rules(rules))
