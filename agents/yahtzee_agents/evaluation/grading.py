"""Where an agent's regret comes from: which turns, decisions, boxes and habits."""

from dataclasses import dataclass

import numpy as np

from yahtzee_env.game import engine
from yahtzee_env.game.dice import HANDS, KEEP, N_KEEPS
from yahtzee_env.game.rules import BOXES, N_BOXES, N_KEEP_ACTIONS, REROLLS
from yahtzee_env.solver.values import BEST_WITHIN, regrets
from yahtzee_env.support.arrays import Array, Floats, Ints
from yahtzee_env.text.names import box_words
from yahtzee_env.text.position import Position, position_of

DECISIONS = ("first_keep", "second_keep", "box")
_BOX_DECISION = DECISIONS.index("box")


def _keep_kind(keep: tuple[int, ...]) -> str:
    alike = tuple(sorted(keep.count(face) for face in set(keep)))
    if len(alike) == len(keep) > 1:
        if keep[-1] - keep[0] == len(keep) - 1:
            return f"keep a run of {len(keep)}"
        return f"keep {len(keep)} different dice"
    return {
        (): "roll all five dice",
        (1,): "keep one die",
        (2,): "keep a pair",
        (2, 2): "keep two pairs",
        (3,): "keep three alike",
        (1, 3): "keep three alike and one more",
        (4,): "keep four alike",
    }.get(alike, "keep a pair and more")


_KEEP_KINDS, _KIND_OF_KEEP = np.unique(
    [_keep_kind(keep) for keep in HANDS[:N_KEEPS]], return_inverse=True
)
MOVE_KINDS = [*map(str, _KEEP_KINDS), *(f"score in {box_words(box)}" for box in BOXES)]
# [roll, action]: the kind of move.
_KIND = np.hstack(
    [_KIND_OF_KEEP[KEEP], np.tile(len(_KEEP_KINDS) + np.arange(N_BOXES), (len(KEEP), 1))]
)


@dataclass
class Habit:
    """One kind of move, made where another kind was best, with a typical case."""

    kind_made: str
    kind_best: str
    position: Position
    action: int
    best_action: int
    example_regret: float
    regret: float = 0  # over all cases
    times: int = 0


class Grades:
    """Running totals, whose size does not depend on the number of games."""

    def __init__(self) -> None:
        self.by_turn = np.zeros(N_BOXES)
        self.by_decision = np.zeros(len(DECISIONS))
        self.by_box = np.zeros(N_BOXES)  # of moves that score, by the box that they fill
        self.choices = 0
        self.best_choices = 0
        self._habits: dict[int, Habit] = {}

    def add(self, states: Ints, values: Floats, actions: Array) -> Floats:
        """Grade one move in each game, and return the regrets."""
        regret, best = regrets(values, actions), values.argmax(axis=1)
        scores = actions >= N_KEEP_ACTIONS
        decision = np.where(
            scores & (best >= N_KEEP_ACTIONS), _BOX_DECISION, REROLLS - states[:, engine.ROLLS_LEFT]
        )
        self.by_turn += np.bincount(states[:, engine.TURN], regret, N_BOXES)
        self.by_decision += np.bincount(decision, regret, len(DECISIONS))
        self.by_box += np.bincount(actions[scores] - N_KEEP_ACTIONS, regret[scores], N_BOXES)
        wrong = regret > BEST_WITHIN
        choices = int((np.isfinite(values).sum(axis=1) > 1).sum())
        self.choices += choices
        self.best_choices += choices - int(wrong.sum())
        self._add_habits(states[wrong], actions[wrong], best[wrong], regret[wrong])
        return regret

    def costliest_habits(self, count: int) -> list[Habit]:
        return sorted(self._habits.values(), key=lambda habit: -habit.regret)[:count]

    def _add_habits(self, states: Ints, actions: Array, best: Array, regret: Floats) -> None:
        rolls = states[:, engine.ROLL]
        keys = _KIND[rolls, actions] * len(MOVE_KINDS) + _KIND[rolls, best]
        totals, times = np.bincount(keys, regret), np.bincount(keys)
        for key in np.flatnonzero(times).tolist():
            habit = self._habits.get(key)
            # The example is the median case of a step that adds much of the habit's cost. The
            # very worst case is nearly always a rare position with a Yahtzee in it.
            if habit is None or totals[key] > habit.regret / 4:
                cases = np.flatnonzero(keys == key)
                i = cases[regret[cases].argsort()[len(cases) // 2]]
                made, better = divmod(key, len(MOVE_KINDS))
                example = position_of(states[i]), int(actions[i]), int(best[i]), float(regret[i])
                so_far = (habit.regret, habit.times) if habit else (0, 0)
                habit = Habit(MOVE_KINDS[made], MOVE_KINDS[better], *example, *so_far)
                self._habits[key] = habit
            habit.regret += float(totals[key])
            habit.times += int(times[key])
