"""Where an agent's regret comes from: which turns, decisions, boxes, habits and moves."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from yahtzee_agents.evaluation.habits import habits_of
from yahtzee_env import Position
from yahtzee_env.game import engine
from yahtzee_env.game.position import position_of
from yahtzee_env.game.rulebook import Rulebook
from yahtzee_env.solver.points import BEST_WITHIN, regrets
from yahtzee_env.solver.targets import BEST_CHANCE_WITHIN
from yahtzee_env.support.arrays import Array, Floats, Ints

COSTLIEST_KEPT = 3
_KEEP_DECISIONS = ("first_keep", "second_keep", "third_keep")


def decisions_of(book: Rulebook) -> tuple[str, ...]:
    """The kind of decision that follows each roll of a turn."""
    return (*_KEEP_DECISIONS[: book.rerolls], "box")


@dataclass
class Habit:
    """A recurring mistake, with the position and the action of a typical case."""

    name: str
    position: Position
    action: int
    regret: float = 0  # over all cases
    times: int = 0


class CostlyMove(NamedTuple):
    regret: float
    game: int
    step: int  # its place in `actions`
    actions: list[int]  # the whole game's, from which it can be replayed


class Grades:
    """An agent's regret as running totals, whose size does not depend on the number of games."""

    def __init__(self, book: Rulebook, in_chances: bool = False) -> None:
        self._book, self._in_chances = book, in_chances
        self.best_within = BEST_CHANCE_WITHIN if in_chances else BEST_WITHIN
        self.decisions = decisions_of(book)
        self.by_turn = np.zeros(book.n_boxes)
        self.by_decision = np.zeros(len(self.decisions))
        self.by_box = np.zeros(book.n_boxes)  # of moves that score, by the box that they fill
        self.too_soon = 0.0  # the part of `by_box` where the best move was to roll again
        self.choices = 0
        self.best_choices = 0
        self.costliest_moves: list[CostlyMove] = []
        self._habits: dict[str, Habit] = {}
        self._mistakes: list[tuple[Array, ...]] = []  # a batch's, which are quicker to name at once

    def add(self, states: Ints, values: Floats, actions: Array) -> Floats:
        """Grade one move in each game, and return the regrets."""
        regret, best = regrets(values, actions), values.argmax(axis=1)
        keeps, boxes, rerolls = self._book.n_keep_actions, self._book.n_boxes, self._book.rerolls
        scores = actions >= keeps
        rolls_made = rerolls - states[:, engine.ROLLS_LEFT]
        decision = np.where(scores & (best >= keeps), self.decisions.index("box"), rolls_made)
        self.by_turn += np.bincount(states[:, engine.TURN], regret, boxes)
        self.by_decision += np.bincount(decision, regret, len(self.decisions))
        self.by_box += np.bincount(actions[scores] - keeps, regret[scores], boxes)
        self.too_soon += float(regret[scores & (best < keeps)].sum(dtype=np.float64))
        wrong = regret > self.best_within
        legal = np.isfinite(values)
        if self._in_chances:  # a move is no choice if every option has the same chance
            gaps = values.max(axis=1, keepdims=True) - values
            choices = int((legal & (gaps > self.best_within)).any(axis=1).sum())
        else:
            choices = int((legal.sum(axis=1) > 1).sum())
        self.choices += choices
        self.best_choices += choices - int(wrong.sum())
        if wrong.any():
            self._mistakes.append((states[wrong], actions[wrong], best[wrong], regret[wrong]))
        return regret

    def add_games(self, first: int, actions: Array, regret: Floats) -> None:
        """End a batch, and keep its costliest moves. The arrays are [step, game - first]."""
        if self._mistakes:
            self._add_habits(*map(np.concatenate, zip(*self._mistakes, strict=True)))
            self._mistakes.clear()
        worst = regret.max(axis=0)  # one move from a game
        for i in np.argsort(-worst, kind="stable")[:COSTLIEST_KEPT].tolist():
            if worst[i] > self.best_within:
                step, played = int(regret[:, i].argmax()), actions[:, i].tolist()
                self.costliest_moves.append(CostlyMove(float(worst[i]), first + i, step, played))
        self.costliest_moves.sort(key=lambda move: -move.regret)
        del self.costliest_moves[COSTLIEST_KEPT:]

    def costliest_habits(self) -> list[Habit]:
        return sorted(self._habits.values(), key=lambda habit: -habit.regret)

    def _add_habits(self, states: Ints, actions: Array, best: Array, regret: Floats) -> None:
        names, kinds = habits_of(self._book, states, actions, best)
        totals, times = np.bincount(kinds, regret).tolist(), np.bincount(kinds).tolist()
        for kind, name in enumerate(names):
            habit = self._habits.get(name)
            # The example is the median case of a batch that adds much of the habit's regret. The
            # worst case is nearly always a rare position with a Yahtzee in it.
            if habit is None or totals[kind] > habit.regret / 4:
                cases = np.flatnonzero(kinds == kind)
                i = cases[regret[cases].argsort()[len(cases) // 2]]
                so_far = (habit.regret, habit.times) if habit else (0, 0)
                habit = Habit(name, position_of(states[i], self._book), int(actions[i]), *so_far)
                self._habits[name] = habit
            habit.regret += totals[kind]
            habit.times += times[kind]
