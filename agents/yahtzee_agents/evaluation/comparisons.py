"""`evaluate`, `duel` and `exploitability`: checking their arguments, and writing the outputs."""

import warnings
from collections.abc import Callable, Sized
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from yahtzee_agents.evaluation.batches import MAX_GAMES, USUAL_GAMES, OnProgress
from yahtzee_agents.evaluation.best_response import check_reach, exploit
from yahtzee_agents.evaluation.duels import (
    count_deals,
    count_league_games,
    duel_columns,
    graded_turns,
    play_duel,
    play_league,
)
from yahtzee_agents.evaluation.solitaire import (
    Comparison,
    Start,
    check_start,
    optimal_value,
    play_solitaire,
    solitaire_columns,
)
from yahtzee_agents.evaluation.tables import (
    ResultDict,
    duel_blocks,
    evaluation_blocks,
    exploitability_blocks,
)
from yahtzee_agents.players.heuristics import baselines_for
from yahtzee_agents.players.language import TextAgent
from yahtzee_agents.players.loading import (
    Agents,
    NamedAgents,
    is_built_in,
    load_players,
    name_agents,
    shared_rules,
    shared_target,
)
from yahtzee_agents.support.outputs import Outputs, csv_file
from yahtzee_agents.support.run_folder import (
    KEPT_FOLDER,
    LEVELS_FOLDER,
    has_only_charts,
    kept_checkpoints,
    newest_run,
    trained_rules,
)
from yahtzee_env import InputError, Position, Rules, RulesLike, resolve_rules
from yahtzee_env.game.rng import MAX_SEED
from yahtzee_env.game.targets import check_target, warn_if_hopeless
from yahtzee_env.solver.cache import TooLargeError
from yahtzee_env.solver.responses import STEPS_PER_BOX
from yahtzee_env.support.documents import user_path
from yahtzee_env.support.errors import check_callable, check_type, quoted, whole_number

MAX_AGENTS = 64
OnTotals = Callable[[int, int], None]  # called with the games done, and the games in all


def _default_agents(rules: Rules | None) -> tuple[list[str | Path], Rules]:
    """The baselines that can play the game, and the newest run that can."""
    run = newest_run(rules)
    rules = rules or (run and trained_rules(run)) or Rules()
    return [*baselines_for(rules, 0), *filter(None, [run])], rules


def _listed(agents: Agents) -> NamedAgents:
    """Leave out the folders of charts that `runs/*` also matches, unless nothing else is given."""
    named = _with_checkpoints(name_agents("agents", agents))
    charts = {
        name: user_path(agent)
        for name, agent in named
        if isinstance(agent, str | Path)
        and not is_built_in(agent)
        and has_only_charts(user_path(agent))
    }
    kept = [(name, agent) for name, agent in named if name not in charts]
    for folder in charts.values():
        if kept and LEVELS_FOLDER not in folder.parts:
            warnings.warn(f"{folder} has charts but no weights, so it is left out.", stacklevel=3)
    return kept or named


def _with_checkpoints(named: NamedAgents) -> NamedAgents:
    """Put a run's kept checkpoints in the place of their folder."""
    listed: NamedAgents = []
    for name, agent in named:
        kept = kept_checkpoints(user_path(agent)) if isinstance(agent, str | Path) else []
        listed += [(str(Path(name, path.name)), path) for path in kept] or [(name, agent)]
    return listed


def files_of(named: NamedAgents) -> list[object]:
    """The agents' specs, and the templates that language models read before the command began."""
    agents = (agent for _, agent in named)
    return [one._prompter.given_template if isinstance(one, TextAgent) else one for one in agents]


def counter(total: int, on_progress: OnTotals | None) -> OnProgress:
    check_callable("on_progress", on_progress)
    done = 0

    def count(games: int) -> None:
        nonlocal done
        done += games
        if on_progress:
            on_progress(done, total)

    return count


def evaluate(
    agents: Agents = (),
    games: int = USUAL_GAMES,
    seed: int = 0,
    rules: RulesLike | None = None,
    report: str | Path | None = None,
    on_progress: OnTotals | None = None,
    illegal_action: str | None = None,
    csv: str | Path | None = None,
    start: Start | None = None,
    target: int | None = None,
    trust_code: bool = False,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Play each agent alone on the same dice, and grade its moves against perfect play.

    Args:
        agents: One agent, a list of them, or a dict from name to agent. Each is a spec that
            `load_agent` takes, an `Agent`, a function like `Agent.act`, or a Stable-Baselines3
            (SB3) model. By default, the heuristics and the newest run under `runs/`.
        games: The number of games for each agent.
        seed: Chooses the dice, and the moves of `random`.
        rules: A preset's name, a rules file, changes to a preset, or a `Rules`. By default, those
            of `start` if it is a `Position`, or those that the agents were made for, or `classic`.
        report: A folder in which to write an HTML report, as `index.html`, with the reviews that it
            links to.
        on_progress: Called after each batch, with the games played and the total for all agents.
        illegal_action: `"raise"`, or `"fallback"` to score the first box allowed and play on. By
            default, only agents that ignore masks fall back, such as SB3's unmasked models.
        csv: A file in which to write a row for each game and agent.
        start: The position that every game starts from: a `Position`, or a dict with any of `card`,
            `dice`, `rolls_left` and `yahtzee_bonuses`.
        target: Play `YahtzeeTarget-v0` for this final score. Regret is then a loss of probability,
            not of points. By default, that of any run or model that trained for one.
        trust_code: As in `load_agent`.
        overwrite: Whether an output may replace a file that is there. An input is never replaced.
            A report, review or picture of ours always may be.

    Returns:
        What `yahtzee evaluate --json` prints: `rules`, `games`, `seed`, `start`, `target`,
        `optimum`, `agents` and `differences`. Among each agent's keys are its `name`, its `mean`
        score and its `regret`, with 95% intervals in `ci95` and `regret_ci95`. `differences`
        compares each pair's scores and regrets game by game. If the game is too large to solve,
        `optimum` and the regrets are None. A notebook shows the dict as tables.

    Raises:
        InputError: If an argument is invalid, or an output is taken or cannot be written. Also if
            an agent cannot be loaded, cannot play the game, fails, or makes an illegal move without
            fallback.
    """
    outputs = Outputs(overwrite)
    games = whole_number("games", games, 1, MAX_GAMES)
    seed = whole_number("seed", seed, 0, MAX_SEED)
    target = None if target is None else check_target(target)
    if rules is not None:
        rules = resolve_rules(rules)
    elif isinstance(start, Position):
        rules = start.rules
    if agents is None or (isinstance(agents, Sized) and not len(agents)):
        agents, rules = _default_agents(rules)
    named = _listed(agents)
    whole_number("The number of agents", len(named), 1, MAX_AGENTS)
    players, rules = load_players(named, rules, seed, illegal_action, trust_code)
    target = shared_target(players) if target is None else target
    position = check_start(start, rules)
    if games * len(players) > 10 * MAX_GAMES:
        raise InputError(f"games × agents must be at most {10 * MAX_GAMES:,}.")
    outputs.protect(files_of(named))
    csv = outputs.file("csv", csv)
    if report is not None:
        from yahtzee_agents.reviews import report as pages  # matplotlib is slow to load

        pages.claim_report(user_path(report, "report"), outputs)
    if target is not None:
        warn_if_hopeless(rules, target, stacklevel=2)
    count = counter(games * len(players), on_progress)
    with csv_file(csv, solitaire_columns(rules), outputs.write) as add:
        try:
            optimal_value(rules, position, target)  # this solves the game
        except TooLargeError as error:
            warnings.warn(f"There is no regret here. {error}", stacklevel=2)
        play = partial(play_solitaire, on_progress=count, start=position, target=target)
        records = [play(one, rules, games, seed, add_rows=add) for one in players]
    comparison = Comparison(rules, games, seed, records, position, target)
    if report is not None:
        pages.write_report(comparison, players, user_path(report), outputs)
    result = comparison.summary()
    for agent in result["agents"]:
        if agent["beyond_luck"]:
            key, words = ("mean", "mean") if target is None else ("target_rate", "target rate")
            digits = 2 if target is None else 4
            warnings.warn(
                f"{quoted(agent['name'])} scores more than luck allows: its {words} plus its "
                f"regret is {agent[key] + agent['regret']:.{digits}f}, where any honest agent's "
                f"averages {result['optimum']:.{digits}f}. Can it see the dice to come, in a copy "
                "of the game?",
                stacklevel=2,
            )
    return ResultDict(result, evaluation_blocks)


def duel(
    agents: Agents,
    games: int = USUAL_GAMES,
    seed: int = 0,
    rules: RulesLike | None = None,
    on_progress: OnTotals | None = None,
    illegal_action: str | None = None,
    csv: str | Path | None = None,
    adjust: bool = True,
    regret_turns: int | str | None = None,
    pairs: bool = False,
    trust_code: bool = False,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Play agents against each other. Each deal of dice is played in every rotation of the seats.

    Args:
        agents: Two to eight agents, as a list or a dict from name to agent, of the kinds that
            `evaluate` takes. A league may have 64.
        games: The number of games, which is rounded up to a multiple of the number of agents.
        seed: Chooses the dice, and the moves of `random`.
        rules: A preset's name, a rules file, changes to a preset, or a `Rules`. By default, those
            that the agents were made for, or `classic`.
        on_progress: Called after each batch, with the games played and the total.
        illegal_action: `"raise"` or `"fallback"`, as in `evaluate`.
        csv: A file in which to write a row for each game and seat.
        adjust: Whether to also estimate the win rates with a control variate for the luck of the
            dice. That narrows their intervals, but slows games between fast agents.
        regret_turns: With two players, how many of each one's last turns to grade for win regret:
            a number, 0 for none, or `"all"`. By default, all in a game that is solved in a moment,
            such as `tiny`, and otherwise two. Without `adjust`, the default is none.
        pairs: Play a league, in which every pair of the agents has a duel of `games` games.
        trust_code: As in `load_agent`.
        overwrite: As in `evaluate`.

    Returns:
        What `yahtzee duel --json` prints: `rules`, `games`, `seed`, `regret_turns`, `agents`,
        `seats` and `feats`. Among each agent's keys are its `name`, `win_rate`,
        `adjusted_win_rate`, `mean` score and `win_regret`, each figure with a 95% interval. Tied
        winners share a win. Win regret is the share of the win that the moves of the last
        `regret_turns` turns lost against the best moves, or None if that number is 0. `seats` has
        the win rate of each place in the order of play, and `feats` that of a player who alone has
        a Yahtzee or the upper bonus. A notebook shows the dict as tables.

        In a league, an agent's figures are means over its rivals. `pairs`, in place of `seats` and
        `feats`, has those of each `name` against each `rival`.

    Raises:
        InputError: If an argument is invalid, `csv` is taken or cannot be written, or the turns to
            grade are too large to solve. Also if an agent cannot be loaded, cannot play the game,
            fails, or makes an illegal move without fallback.
    """
    outputs = Outputs(overwrite)
    check_type("adjust", adjust, bool | np.bool_, "True or False")
    check_type("pairs", pairs, bool | np.bool_, "True or False")
    seed, named = whole_number("seed", seed, 0, MAX_SEED), _listed(agents)
    if pairs and not 2 <= len(named) <= MAX_AGENTS:
        raise InputError(
            f"A league needs from 2 to {MAX_AGENTS} agents, not {len(named)}. For one of a run's "
            f"checkpoints, train with --set keep_checkpoints=N, and name RUN/{KEPT_FOLDER}."
        )
    size = len(named)
    total = count_league_games(games, size) if pairs else count_deals(games, size) * size
    count = counter(total, on_progress)
    stated = None if rules is None else resolve_rules(rules)
    rules = stated or shared_rules(one for _, one in named)
    if regret_turns is None and not adjust:  # the caller wants speed
        regret_turns = 0
    turns = graded_turns(regret_turns, rules, 2 if pairs else size)
    players, _ = load_players(named, stated, seed, illegal_action, trust_code)
    outputs.protect(files_of(named))
    with csv_file(outputs.file("csv", csv), duel_columns(rules), outputs.write) as add:
        if pairs:
            result = play_league(players, rules, games, seed, count, add, bool(adjust), turns)
        else:
            result = play_duel(
                players,
                rules,
                games,
                seed,
                on_progress=count,
                add_rows=add,
                adjust=bool(adjust),
                regret_turns=turns,
            ).summary()
    return ResultDict(result, duel_blocks)


def exploitability(
    agent: Agents,
    rules: RulesLike | None = None,
    on_progress: OnTotals | None = None,
    illegal_action: str | None = None,
    trust_code: bool = False,
) -> dict[str, Any]:
    """Find exactly how far an agent is from perfect at a table of two, in a small game.

    The best response is the rival that wins most against this agent. The agent's exploitability is
    that rival's share of the win, averaged over both seats, minus a half. It is 0 for perfect play.

    Args:
        agent: An agent of any kind that `evaluate` takes, or a list or a dict of them. One that
            moves at random must have the method `probabilities`, which `Agent` describes.
        rules: A preset's name, a rules file, changes to a preset, or a `Rules`. By default, those
            that the agents were made for, or `classic`, which is too large.
        on_progress: Called with the steps of the work that are done, and their total.
        illegal_action: `"raise"` or `"fallback"`, as in `evaluate`.
        trust_code: As in `load_agent`.

    Returns:
        What `yahtzee exploitability --json` prints: `rules` and `agents`. Among each agent's keys
        are its `name`, its `exploitability`, and the best response's share when it goes first and
        second, in `best_response_first` and `best_response_second`. The dict also has those three
        figures itself, for the first agent. A notebook shows it as a table.

    Raises:
        InputError: If an argument is invalid, or the game is too large for an exact figure. Also if
            an agent cannot be loaded, cannot play the game, fails, makes an illegal move without
            fallback, or is found to move at random without giving its probabilities.
    """
    named = _listed(agent)
    whole_number("The number of agents", len(named), 1, MAX_AGENTS)
    stated = None if rules is None else resolve_rules(rules)
    rules = stated or shared_rules(one for _, one in named)
    count = counter(STEPS_PER_BOX * len(rules.boxes) * len(named), on_progress)
    check_reach(rules)  # before any slow loading
    players, _ = load_players(named, stated, illegal_action=illegal_action, trust_code=trust_code)
    for player in players:
        check_reach(rules, player)
    agents = [exploit(player, rules, count) for player in players]
    keys = "exploitability", "best_response_first", "best_response_second"
    result = {"rules": str(rules), **{key: agents[0][key] for key in keys}, "agents": agents}
    return ResultDict(result, exploitability_blocks)
