"""Where an agent's regret comes from: which turns, decisions, boxes and habits."""

import functools
from dataclasses import dataclass

import numpy as np

from yahtzee_env import Position, Rules
from yahtzee_env.game import engine
from yahtzee_env.game.names import all_dice_words, box_words
from yahtzee_env.game.position import position_of
from yahtzee_env.game.rulebook import Book, Rulebook
from yahtzee_env.game.scoring import box_points
from yahtzee_env.solver.targets import BEST_CHANCE_WITHIN
from yahtzee_env.solver.values import BEST_WITHIN, regrets
from yahtzee_env.support.arrays import Array, Floats, Ints
from yahtzee_env.support.jit import jit
from yahtzee_env.support.records import Packed
from yahtzee_env.support.strings import number_word

_KEEP_DECISIONS = ("first_keep", "second_keep", "third_keep")
_ONE_DIE, _ZERO = "keep one die", "put a 0"


def _alike_words(alike: tuple[int, ...]) -> str:
    most = "a pair" if alike[-1] == 2 else f"{number_word(alike[-1])} alike"
    return f"keep {most}{' and other dice' if len(alike) > 1 else ''}"


def _keep_kind(keep: tuple[int, ...], rules: Rules) -> str:
    alike = tuple(sorted(keep.count(face) for face in set(keep)))
    if len(alike) == len(keep) > 1:
        if keep[-1] - keep[0] == len(keep) - 1:
            return f"keep a run of {len(keep)}"
        return f"keep {len(keep)} different dice"
    return {
        (): f"roll {all_dice_words(rules)}",
        (1,): _ONE_DIE,
        (2,): "keep a pair",
        (2, 2): "keep two pairs",
        (1, 3): "keep three alike and one more",
    }.get(alike) or _alike_words(alike)


@functools.lru_cache(maxsize=8)
def _move_kinds(book: Rulebook) -> tuple[list[str], Ints]:
    """The name of each kind of move, and the kind of each keep.

    Each box has two kinds, scoring points and scoring 0. The kinds of keep come after them.
    """
    boxes = [f"{how} in {box_words(box)}" for box in book.names for how in ("score", _ZERO)]
    keeps = [_keep_kind(keep, book.rules) for keep in book.hands.keeps]
    kinds, kind_of_keep = np.unique(keeps, return_inverse=True)
    return [*boxes, *map(str, kinds)], len(boxes) + kind_of_keep


@jit
def _find_kinds(
    books: Packed[Book], kind_of_keep: Ints, states: Ints, actions: Ints, out: Ints
) -> None:
    book = books[0]
    for i in range(len(out)):
        roll, box = states[i, engine.ROLL], actions[i] - book.n_keep_actions
        if box < 0:
            out[i] = kind_of_keep[book.keep[roll, actions[i]]]
        else:  # a joker can pay where the dice alone would score 0
            out[i] = 2 * box + (box_points(book, roll, box, states[i, engine.FILLED]) == 0)


def _kinds_of(book: Rulebook, states: Ints, actions: Array) -> Ints:
    kinds = np.empty(len(actions), np.int64)
    _find_kinds(book.packed, _move_kinds(book)[1], states, actions.astype(np.int64), kinds)
    return kinds


def decisions_of(book: Rulebook) -> tuple[str, ...]:
    """The kind of decision that follows each roll of a turn."""
    return (*_KEEP_DECISIONS[: book.rerolls], "box")


@dataclass
class Habit:
    """A recurring mistake: one kind of move made where another was best, with an example."""

    kind_made: str
    kind_best: str
    position: Position
    action: int
    best_action: int
    example_regret: float
    regret: float = 0  # over all cases
    times: int = 0

    @property
    def words(self) -> str:
        made = self.kind_made[0].upper() + self.kind_made[1:]
        if self.kind_made == self.kind_best:
            return f"{made}, but pick the wrong {'one' if self.kind_made == _ONE_DIE else 'dice'}"
        best = self.kind_best
        if self.kind_made.startswith(_ZERO) and best.startswith(_ZERO):
            best = f"put the 0{best.removeprefix(_ZERO)}"
        return f"{made}, when it is better to {best}"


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
        self._habits: dict[int, Habit] = {}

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
        self._add_habits(states[wrong], actions[wrong], best[wrong], regret[wrong])
        return regret

    def costliest_habits(self, count: int) -> list[Habit]:
        return sorted(self._habits.values(), key=lambda habit: -habit.regret)[:count]

    def _add_habits(self, states: Ints, actions: Array, best: Array, regret: Floats) -> None:
        book, (words, _) = self._book, _move_kinds(self._book)
        keys = _kinds_of(book, states, actions) * len(words) + _kinds_of(book, states, best)
        totals, times = np.bincount(keys, regret), np.bincount(keys)
        for key in np.flatnonzero(times).tolist():
            habit = self._habits.get(key)
            # The example is the median case of a batch that adds much of the habit's regret. The
            # worst case is nearly always a rare position with a Yahtzee in it.
            if habit is None or totals[key] > habit.regret / 4:
                cases = np.flatnonzero(keys == key)
                i = cases[regret[cases].argsort()[len(cases) // 2]]
                made, better = divmod(key, len(words))
                example = (
                    position_of(states[i], book),
                    int(actions[i]),
                    int(best[i]),
                    float(regret[i]),
                )
                so_far = (habit.regret, habit.times) if habit else (0, 0)
                habit = Habit(words[made], words[better], *example, *so_far)
                self._habits[key] = habit
            habit.regret += float(totals[key])
            habit.times += int(times[key])
