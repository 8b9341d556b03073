"""`evaluate`: agents play alone on the same dice, and the solver grades every move.

A game's dice depend only on the seed and the game's number. Games are played in batches.
"""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import combinations, count
from pathlib import Path
from typing import Any

import numpy as np

from yahtzee_agents.evaluation.grading import Grades
from yahtzee_agents.evaluation.statistics import (
    Estimate,
    MartingaleTest,
    as_keys,
    lead_of,
    mean_of,
    share_of,
)
from yahtzee_agents.evaluation.tables import ResultDict, evaluation_blocks
from yahtzee_agents.players.heuristics import baselines_for
from yahtzee_agents.players.loading import (
    Agents,
    NamedAgents,
    list_agents,
    load_players,
    shared_target,
)
from yahtzee_agents.players.protocol import Player
from yahtzee_agents.support.outputs import AddRows, Outputs, as_cell, box_columns
from yahtzee_agents.support.run_folder import newest_run, trained_rules
from yahtzee_env import InputError, Position, Rules, RulesLike, resolve_rules
from yahtzee_env.env.games import Games
from yahtzee_env.game import engine
from yahtzee_env.game.position import as_options, check_position
from yahtzee_env.game.rng import MAX_SEED, Purpose, root_key
from yahtzee_env.game.rulebook import Rulebook, rulebook_of
from yahtzee_env.game.targets import check_target, warn_if_hopeless
from yahtzee_env.solver import Solver
from yahtzee_env.solver.cache import TooLargeError
from yahtzee_env.solver.points import best_values
from yahtzee_env.solver.solver import state_values
from yahtzee_env.support.arrays import Bools, Ints
from yahtzee_env.support.documents import user_path
from yahtzee_env.support.errors import quoted, whole_number
from yahtzee_env.text.notation import parse_card, parse_dice

BATCH_SIZE = 4096
USUAL_GAMES = 10_000
MAX_GAMES = 100_000_000
MAX_AGENTS = 64

OnProgress = Callable[[int, int], None]  # called with the work done, and the total
Start = Mapping[str, Any] | Position


def evaluate(
    agents: Agents = (),
    games: int = USUAL_GAMES,
    seed: int = 0,
    rules: RulesLike | None = None,
    report: str | Path | None = None,
    on_progress: OnProgress | None = None,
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
            that `start` knows, or those that the agents were made for, or `classic`.
        report: A folder in which to write an HTML report, as `index.html`, with the reviews that it
            links to.
        on_progress: Called after each batch, with the games played and the total for all agents.
        illegal_action: `"raise"`, or `"fallback"` to score the first box allowed and play on. By
            default, only agents that ignore masks fall back, such as SB3's unmasked models.
        csv: A file in which to write a row for each game and agent.
        start: The position that every game starts from: a `Position`, an environment's
            `position`, or a dict with any of `card`, `dice`, `rolls_left` and `yahtzee_bonuses`.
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
    outputs = None if csv is None and report is None else Outputs(overwrite)
    games = whole_number("games", games, 1, MAX_GAMES)
    seed = whole_number("seed", seed, 0, MAX_SEED)
    rules = getattr(start, "rules", None) if rules is None else rules
    named = list_agents(agents)
    if not named:
        named, rules = _default_agents(rules)
    whole_number("The number of agents", len(named), 1, MAX_AGENTS)
    if games * len(named) > 10 * MAX_GAMES:
        raise InputError(f"games × agents must be at most {10 * MAX_GAMES:,}.")
    players, rules = load_players(named, rules, seed, illegal_action, trust_code)
    position = check_start(start, rules)
    target = shared_target(players) if target is None else check_target(target)
    if target is not None:
        warn_if_hopeless(rules, target, stacklevel=2)

    if outputs and report is not None:
        from yahtzee_agents.reviews import report as pages  # matplotlib is slow to load

        pages.claim_report(user_path(report, "report"), outputs)
    with ExitStack() as stack:
        add_rows = None
        if outputs and csv is not None:
            columns = ["game", "agent", "score", "regret", *box_columns(rules.boxes)]
            names = (player.name for player in players)
            add_rows = stack.enter_context(outputs.csv_file(csv, columns, names))
        try:
            optimal_value(rules, position, target)  # this solves the game
        except TooLargeError as error:
            warnings.warn(f"There is no regret here. {error}", stacklevel=2)
        play = partial(play_solitaire, start=position, target=target, add_rows=add_rows)
        records = [
            play(player, rules, games, seed, on_progress=for_part(on_progress, i, len(players)))
            for i, player in enumerate(players)
        ]

    comparison = Comparison(rules, games, seed, records, position, target)
    if outputs and report is not None:
        pages.write_report(comparison, players, user_path(report), outputs)
    result = comparison.summary()
    _warn_of_luck(result)
    return ResultDict(result, evaluation_blocks)


def play_solitaire(
    player: Player,
    rules: Rules,
    games: int,
    seed: int,
    purpose: Purpose = Purpose.EVALUATION,
    on_progress: OnProgress | None = None,
    start: Position | None = None,
    add_rows: AddRows | None = None,
    target: int | None = None,
) -> "Record":
    """Play the games, and grade every move unless the game is too large to solve."""
    record = Record(player, games, rulebook_of(rules), start, target)
    for numbers, batch in deal_batches(games, rules, seed, purpose, start=start, target=target):
        states, moves, regrets = batch.states[:, 0], [], []
        while len(playing := np.flatnonzero(~batch.finished())):
            actions = player.choose(batch)
            if record.grades:
                now, regret = states[playing], np.zeros(batch.count, np.float32)
                values = state_values(rules, now, target)
                regret[playing] = record.grades.add(now, values, actions[playing])
                record.regrets[numbers] += regret
                moves.append(player.asked.astype(np.int8))
                regrets.append(regret)
            batch.move(actions)
        if record.grades:
            record.grades.add_games(numbers.start, np.array(moves), np.array(regrets))
        record.add_cards(numbers, states)
        if add_rows:
            add_rows(record.rows(numbers, states))
        if on_progress:
            on_progress(numbers.stop, games)
    return record


def deal_batches(
    count: int,
    rules: Rules,
    seed: int,
    purpose: Purpose,
    players: int = 1,
    start: Position | None = None,
    target: int | None = None,
    batch_size: int | None = None,
    skip: int = 0,
) -> Iterator[tuple[slice, Games]]:
    """Each batch, ready for its first move, with its games' numbers, which begin at `skip`."""
    root, size = root_key(seed, purpose), batch_size or BATCH_SIZE
    for first in range(skip, count, size):
        numbers = np.arange(first, min(first + size, count))
        games = Games(len(numbers), rules, players, target=target)
        games.deal(slice(None), root, numbers[:, None])
        games.begin_at(start)
        yield slice(first, first + len(numbers)), games


class Record:
    """One agent's results: each game's score and regret, and running totals.

    Regret is in points, or with a target in probability.
    """

    def __init__(
        self, player: Player, games: int, book: Rulebook, start: Position | None, target: int | None
    ) -> None:
        self._player, self._book, self._target = player, book, target
        self._first_score = start.score if start else 0
        self.name = player.name
        self.games = games
        self.scores = np.zeros(games, np.int16)
        self.regrets = np.zeros(games, np.float32)
        optimum = known_optimum(book.rules, start, target)
        self.grades = None if optimum is None else Grades(book, in_chances=target is not None)
        self._luck_test = self.grades and MartingaleTest(optimum or 0, self.grades.best_within)
        self.box_means = np.zeros(book.n_boxes)
        self.yahtzee_bonuses = 0.0  # the mean number in a game
        self.rates = dict.fromkeys(("upper_bonus_rate", "yahtzee_rate", "yahtzee_bonus_rate"), 0.0)

    @property
    def mean(self) -> Estimate:
        return mean_of(self.scores)

    @property
    def regret(self) -> Estimate | None:
        return mean_of(self.regrets) if self.grades else None

    @property
    def regret_by_habit(self) -> dict[str, float]:
        habits = self.grades.costliest_habits() if self.grades else []
        return {habit.name: habit.regret / self.games for habit in habits}

    @property
    def target_rate(self) -> Estimate | None:
        return None if self._target is None else share_of(self.rewards())

    def rewards(self, numbers: slice = slice(None)) -> Ints:
        """Each game's return: the points that it added, or with a target 1 if it was reached."""
        scores = self.scores[numbers].astype(np.int64)
        return scores - self._first_score if self._target is None else 1 * (scores >= self._target)

    def add_cards(self, numbers: slice, states: Ints) -> None:
        self.scores[numbers] = states[:, engine.SCORE]
        self.box_means += states[:, engine.CARD].sum(axis=0) / self.games
        self.yahtzee_bonuses += int(states[:, engine.BONUSES_EARNED].sum()) / self.games
        for feat, hits in feats_of(states, self._book).items():
            self.rates[f"{feat}_rate"] += int(hits.sum()) / self.games
        if self._luck_test:
            self._luck_test.add(self.rewards(numbers) + self.regrets[numbers])

    def rows(self, numbers: slice, states: Ints) -> Iterator[list[object]]:
        """The CSV rows of these finished games."""
        name, lost = as_cell(self.name), self.regrets[numbers].tolist()
        for game, state, regret in zip(count(numbers.start), states.tolist(), lost):
            graded = round(regret, 4 if self._target is None else 8) if self.grades else None
            yield [game, name, state[engine.SCORE], graded, *state[engine.CARD]]

    def summary(self) -> dict[str, Any]:
        names = self._book.names
        summary = {
            "name": self.name,
            "built_in": self._player.is_built_in,
            "model_based": self._player.is_model_based,
            **as_keys(self.mean, "mean"),
            **as_keys(self.target_rate, "target_rate", "target_ci95"),
            "median": float(np.median(self.scores)),
            "std": float(self.scores.std(ddof=1)) if self.games > 1 else None,
            **self.rates,
            **self._player.move_metrics(),
            "box_means": dict(zip(names, self.box_means.tolist(), strict=True)),
        }
        grades = self.grades or Grades(self._book)
        by_decision, by_box = grades.by_decision / self.games, grades.by_box / self.games
        graded = {
            **as_keys(self.regret, "regret", "regret_ci95"),
            "best_move_rate": grades.best_choices / grades.choices if grades.choices else 1.0,
            "regret_by_turn": (grades.by_turn / self.games).tolist(),
            "regret_by_decision": dict(zip(grades.decisions, by_decision.tolist(), strict=True)),
            "regret_by_box": dict(zip(names, by_box.tolist(), strict=True)),
            "regret_by_habit": self.regret_by_habit,
            "beyond_luck": self._luck_test and self._luck_test.is_beyond_luck,
        }
        return summary | (graded if self.grades else dict.fromkeys(graded))


@dataclass(frozen=True)
class Comparison:
    """The records of several agents that played the same games."""

    rules: Rules
    games: int
    seed: int
    records: Sequence[Record]
    start: Position | None = None
    target: int | None = None

    @property
    def optimum(self) -> float | None:
        """Perfect play's chance of the target, or its mean score including the starting points."""
        optimum = known_optimum(self.rules, self.start, self.target)
        if optimum is not None and self.start and self.target is None:
            return self.start.score + optimum
        return optimum

    def differences(self) -> Iterator[dict[str, Any]]:
        """For each pair, the later agent's lead over the earlier one, game by game."""
        for earlier, later in combinations(self.records, 2):
            lead = mean_of(later.scores - earlier.scores)
            rate = None if self.target is None else lead_of(later.rewards(), earlier.rewards())
            regret = mean_of(later.regrets - earlier.regrets) if later.grades else None
            yield (
                {"name": later.name, "minus": earlier.name}
                | as_keys(lead, "mean")
                | as_keys(rate, "target_rate", "target_ci95")
                | as_keys(regret, "regret", "regret_ci95")
            )

    def summary(self) -> dict[str, Any]:
        return {
            "rules": str(self.rules),
            "games": self.games,
            "seed": self.seed,
            "start": self.start and as_options(self.start) | {"dice": [*self.start.dice] or None},
            "target": self.target,
            "optimum": self.optimum,
            "agents": [record.summary() for record in self.records],
            "differences": list(self.differences()),
        }


def _warn_of_luck(result: dict[str, Any]) -> None:
    for_points = result["target"] is None
    key, words, digits = ("mean", "mean", 2) if for_points else ("target_rate", "target rate", 4)
    for agent in result["agents"]:
        if agent["beyond_luck"]:
            warnings.warn(
                f"{quoted(agent['name'])} scores more than luck allows: its {words} plus its "
                f"regret is {agent[key] + agent['regret']:.{digits}f}, where any honest agent's "
                f"averages {result['optimum']:.{digits}f}. Can it see the dice to come, in a copy "
                "of the game?",
                stacklevel=3,
            )


def _default_agents(rules: RulesLike | None) -> tuple[NamedAgents, Rules]:
    """The baselines that can play the game, the newest run that can, and the game's rules."""
    stated = None if rules is None else resolve_rules(rules)
    run = newest_run(stated)
    game = stated or (run and trained_rules(run)) or Rules()
    return list_agents([*baselines_for(game, 0), *filter(None, [run])]), game


def check_start(start: Start | None, rules: Rules) -> Position | None:
    """The position that `start` describes. Its dice and card may be text, as in `advise`."""
    options: Any = start
    if isinstance(start, Mapping):
        options = {key: value for key, value in start.items() if value is not None}
        for key, parse in (("dice", parse_dice), ("card", parse_card)):
            if isinstance(options.get(key), str):
                options[key] = parse(options[key], rules)
    return check_position(options, rules) if options else None


def known_optimum(rules: Rules, start: Position | None, target: int | None) -> float | None:
    """`optimal_value`, or None if the game is too large to solve."""
    try:
        return optimal_value(rules, start, target)
    except TooLargeError:
        return None


def optimal_value(rules: Rules, start: Position | None, target: int | None = None) -> float:
    """The points that perfect play adds to the card on average, or its chance of the target."""
    if start is None:
        return Solver(rules, target).optimum
    hands = rulebook_of(start.rules).hands
    rolls = [hands.roll_number(start.dice)] if start.dice else np.arange(len(hands.rolls))
    games = Games(len(rolls), rules)
    games.begin_at(start)
    games.states[:, 0, engine.ROLL] = rolls
    values = best_values(state_values(rules, games.states[:, 0], target))
    return float(np.average(values, weights=hands.chances[rolls]))


def feats_of(states: Ints, book: Rulebook) -> dict[str, Bools]:
    """Which finished cards earned each bonus, or a Yahtzee. All false if the game lacks it."""
    rules = book.rules
    return {
        "upper_bonus": (states[..., engine.UPPER] == rules.upper_target) & (rules.upper_bonus > 0),
        "yahtzee": (states[..., book.yahtzee_box or 0] > 0) & (book.yahtzee_box is not None),
        "yahtzee_bonus": states[..., engine.BONUSES_EARNED] > 0,
    }


def for_part(on_progress: OnProgress | None, part: int, parts: int) -> OnProgress | None:
    """The callback for one of several equal parts of the work, which are done in order."""
    if on_progress is None:
        return None
    return lambda done, total: on_progress(part * total + done, parts * total)
