"""Agents playing alone, on the same dice, with every move graded if the game is solved."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, count
from typing import Any

import numpy as np

from yahtzee_agents.evaluation.batches import MAX_GAMES, OnProgress, deal_batches, feats_of
from yahtzee_agents.evaluation.grading import Grades
from yahtzee_agents.evaluation.statistics import (
    Estimate,
    MartingaleTest,
    as_keys,
    lead_of,
    mean_of,
    share_of,
)
from yahtzee_agents.players.language import reused_replies
from yahtzee_agents.players.protocol import Player
from yahtzee_agents.support.outputs import AddRows, as_cell, box_columns
from yahtzee_env import Position, Rules
from yahtzee_env.env.games import Games
from yahtzee_env.game import engine
from yahtzee_env.game.position import check_position
from yahtzee_env.game.rng import Purpose
from yahtzee_env.game.rulebook import Rulebook, rulebook_of
from yahtzee_env.solver import Solver
from yahtzee_env.solver.cache import TooLargeError
from yahtzee_env.solver.points import best_values
from yahtzee_env.solver.solver import state_values
from yahtzee_env.support.arrays import Ints
from yahtzee_env.support.errors import check_type, whole_number
from yahtzee_env.text.notation import parse_card, parse_dice

Start = Mapping[str, Any] | Position


def check_start(start: Start | None, rules: Rules) -> Position | None:
    """The position that `start` describes. Its dice and card may be text, as in `advise`."""
    check_type("start", start, Mapping | Position | None, "a dict of a card, dice and rolls_left")
    options: Any = start
    if isinstance(start, Mapping):
        options = {key: value for key, value in start.items() if value is not None}
        for key, parse in (("dice", parse_dice), ("card", parse_card)):
            if isinstance(options.get(key), str):
                options[key] = parse(options[key], rules)
    return check_position(options, rules) if options else None


def as_options(start: Position) -> dict[str, Any]:
    return {
        "dice": list(start.dice) or None,
        "rolls_left": start.rolls_left,
        "card": dict(start.card),
        "yahtzee_bonuses": start.yahtzee_bonuses,
    }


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


class Record:
    """One agent's results: each game's score and regret, and running totals.

    Regret is in points, or with a target in probability.
    """

    def __init__(
        self, name: str, games: int, book: Rulebook, start: Position | None, target: int | None
    ) -> None:
        self._book, self._target = book, target
        self._first_score = start.score if start else 0
        self.name = name
        self.games = games
        self.scores = np.zeros(games, np.int16)
        self.regrets = np.zeros(games, np.float32)
        optimum = known_optimum(book.rules, start, target)
        self.grades = None if optimum is None else Grades(book, in_chances=target is not None)
        self._luck_test = self.grades and MartingaleTest(optimum or 0, self.grades.best_within)
        self.illegal_move_rate, self.is_model_based = 0.0, False
        self.unreadable_reply_rate: float | None = None
        self.reused_replies: int | None = None
        self.box_means = np.zeros(book.n_boxes)
        self.yahtzee_bonuses = 0.0  # how many a game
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
            "model_based": self.is_model_based,
            **as_keys(self.mean, "mean"),
            **as_keys(self.target_rate, "target_rate", "target_ci95"),
            "median": float(np.median(self.scores)),
            "std": float(self.scores.std(ddof=1)) if self.games > 1 else None,
            **self.rates,
            "illegal_move_rate": self.illegal_move_rate,
            "unreadable_reply_rate": self.unreadable_reply_rate,
            "reused_replies": self.reused_replies,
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


def solitaire_columns(rules: Rules) -> list[str]:
    return ["game", "agent", "score", "regret", *box_columns(rules.boxes)]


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
) -> Record:
    games = whole_number("games", games, 1, MAX_GAMES)
    record = Record(player.name, games, rulebook_of(rules), start, target)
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
            on_progress(batch.count)
    record.illegal_move_rate = player.illegal_move_rate
    record.unreadable_reply_rate = player.unreadable_reply_rate
    record.reused_replies = reused_replies(player.agent)
    record.is_model_based = player.is_model_based
    return record


@dataclass(frozen=True)
class Comparison:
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
            "start": self.start and as_options(self.start),
            "target": self.target,
            "optimum": self.optimum,
            "agents": [record.summary() for record in self.records],
            "differences": list(self.differences()),
        }
