"""`review`: finding a saved game or replaying an agent's, analysing it and writing its page."""

import html
import os
import warnings
from pathlib import Path
from typing import Any

from yahtzee_agents.evaluation.duels import count_deals
from yahtzee_agents.evaluation.evaluate import (
    MAX_GAMES,
    USUAL_GAMES,
    OnProgress,
    Start,
    check_start,
    known_optimum,
)
from yahtzee_agents.evaluation.replays import Played, Series
from yahtzee_agents.evaluation.tables import ResultDict
from yahtzee_agents.play.match import load_match, newest_game
from yahtzee_agents.players.loading import (
    Agents,
    is_built_in,
    is_zip,
    load_agent,
    load_players,
    name_agents,
    shared_target,
)
from yahtzee_agents.players.protocol import Player
from yahtzee_agents.reviews.games import Analysis
from yahtzee_agents.reviews.pages import is_page, review_page
from yahtzee_agents.support.outputs import Outputs
from yahtzee_agents.support.run_folder import SHIPPED
from yahtzee_env import InputError, RulesLike
from yahtzee_env.game.engine import MAX_PLAYERS
from yahtzee_env.game.rng import MAX_SEED
from yahtzee_env.game.targets import check_target
from yahtzee_env.support.documents import user_path
from yahtzee_env.support.errors import quoted, whole_number
from yahtzee_env.support.strings import counted


class _Review(ResultDict):
    """A dict that a notebook shows as the page, in a frame that keeps its style to itself."""

    page = ""

    def _repr_html_(self) -> str:
        return (
            '<iframe title="Game review" style="width: 100%; height: 52rem; border: 0" '
            f'sandbox="allow-scripts" srcdoc="{html.escape(self.page)}"></iframe>'
        )


def review(
    source: Agents | None = None,
    game: int | None = None,
    seed: int | None = None,
    out: str | Path | None = None,
    worst: bool = False,
    games: int | None = None,
    rules: RulesLike | None = None,
    target: int | None = None,
    start: Start | None = None,
    illegal_action: str | None = None,
    on_progress: OnProgress | None = None,
    trust_code: bool = False,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Review one game, move by move: the luck of each roll, and the cost of each choice.

    Args:
        source: A saved game's file. Or an agent, of any kind that `evaluate` takes, for one of the
            games that it plays there. Or two to eight agents, for a game of their `duel`. By
            default, the newest saved game in the current folder.
        game: The game's number, as in the CSV file of `evaluate` or `duel`. By default, 0.
        seed: That of the evaluation or the duel. By default, 0.
        out: A file in which to write the review, as an HTML page.
        worst: Play the whole evaluation or duel, and take the game in which the first agent has
            the most regret. In a game too large to solve, that is its lowest score.
        games: The number of games in the evaluation or the duel: by default 10,000. Give it for
            an agent that moves at random, whose moves depend on it. The games before this one are
            then played too.
        rules: As in `evaluate`.
        target: Grade by the chance of this final score, for which an agent also plays.
        start: As in `evaluate`.
        illegal_action: As in `evaluate`.
        on_progress: As in `evaluate`, if many games are played.
        trust_code: As in `load_agent`.
        overwrite: As in `evaluate`.

    Returns:
        What `yahtzee review --json` prints: `rules`, `target`, `optimum`, `finished`, `game`,
        `seed` and `players`, in seat order. Among each player's keys are `name`, `score`, `regret`,
        `luck` and `moves`. A number that cannot be known is None. A notebook shows the page.

    Raises:
        InputError: If an argument is invalid or does not go with the others, the saved game is
            damaged, or `out` is taken or cannot be written. Also if an agent cannot be loaded or
            fails.
        OSError: If the saved game cannot be read.
    """
    outputs = Outputs(overwrite)
    target = None if target is None else check_target(target)
    if file := _saved_file(source):
        for_agents: dict[str, object] = {"--game": game, "--seed": seed, "--worst": worst or None}
        for_agents |= {"--games": games, "--rules": rules, "--illegal-action": illegal_action}
        for_agents |= {"the starting position": start}
        if flags := [flag for flag, given in for_agents.items() if given is not None]:
            raise InputError(f"{file} holds one whole game. Leave out {' and '.join(flags)}.")
        analysis, about = _saved_game(file, target), f"From {file.name}."
        page = outputs.file("out", out, is_page)
    else:
        if worst and game is not None:
            raise InputError("Give --game or --worst, not both.")
        seed = whole_number("seed", 0 if seed is None else seed, 0, MAX_SEED)
        rules = getattr(start, "rules", None) if rules is None else rules
        named = name_agents("agents", [] if source is None else source)
        seats = whole_number("The number of agents", len(named), 1, MAX_PLAYERS)
        players, rules = load_players(named, rules, seed, illegal_action, trust_code)
        if target is None and seats == 1:
            target = shared_target(players)
        series = Series(rules, seed, seats, check_start(start, rules), target)
        if seats > 1 and (series.start or target is not None):
            raise InputError("A duel has no target or starting position. Name one agent.")
        page = outputs.file("out", out, is_page)
        game, played, which = _agents_game(players, series, game, worst, games, on_progress)
        seated = [players[agent] for agent in series.seating(game)]
        analysis = Analysis(played, [player.name for player in seated], dict(enumerate(seated)))
        about = f"Game {game} of seed {seed}{which}."

    result = _Review({"game": game, "seed": seed} | analysis.summary())
    result.page = review_page(analysis, result, about)
    if page:
        outputs.write(page, result.page)
    return result


def _saved_file(source: Any) -> Path | None:
    """The saved game that `source` names, or None if it names agents."""
    if source is None:
        return newest_game(Path(), remedy="Name a saved game or an agent to review.")
    source = source[0] if isinstance(source, list | tuple) and len(source) == 1 else source
    if not isinstance(source, str | Path) or is_built_in(source):
        return None
    path = user_path(source)
    is_file = os.path.isfile(path) and not is_zip(path)  # noqa: PTH113 - Path raises if too long
    return path if is_file or (path.suffix.lower() == ".json" and not os.path.isdir(path)) else None  # noqa: PTH112


def _saved_game(path: Path, target: int | None) -> Analysis:
    match = load_match(path)
    if not match.moves:
        raise InputError(f"The game in {path} has no move to review yet.")
    if target is not None and len(match.seats) > 1:
        raise InputError(f"A target is played for alone, and {path} has several players.")
    # Only shipped agents give their opinions: others may have changed since, or would run code.
    agents = {
        number: Player(seat.name, load_agent(seat.agent, match.rules))
        for number, seat in enumerate(match.seats)
        if seat.agent and seat.agent.strip().lower() in SHIPPED
    }
    played = Played(match.moves, match.positions(), target=target)
    return Analysis(played, [seat.name for seat in match.seats], agents)


def _agents_game(
    players: list[Player],
    series: Series,
    game: int | None,
    worst: bool,
    games: int | None,
    on_progress: OnProgress | None,
) -> tuple[int, Played, str]:
    """The game's number, its moves, and any words that say how it was chosen."""
    game = whole_number("game", 0 if game is None else game, 0, MAX_GAMES - 1)
    at_random = [player.name for player in players if player.offers_probabilities]
    if games is None and not worst:
        if not at_random:
            return game, series.play_alone(players, game), ""
        warnings.warn(
            f"{quoted(at_random[0])} moves at random, so its moves depend on how many games it "
            f"plays. This is its game among {USUAL_GAMES:,}. For another number, give --games.",
            stacklevel=3,
        )
    games = whole_number("games", USUAL_GAMES if games is None else games, 1, MAX_GAMES)
    total = series.seats * count_deals(games, series.seats)
    if not worst:
        game = whole_number("game", game, 0, total - 1)
        return game, series.play_among(players, game, games, on_progress), ""
    is_graded = known_optimum(series.rules, series.start, series.target) is not None
    game, played = series.play_worst(players, games, on_progress, is_graded)
    whose = f" for {players[0].name}" if series.seats > 1 else ""
    return game, played, f", the worst of {counted(total, 'game')}{whose}"
