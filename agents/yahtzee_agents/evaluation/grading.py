"""Where an agent's regret comes from: which turns, decisions, boxes, habits and moves."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from yahtzee_env.game import engine, scoring
from yahtzee_env.game.names import box_words
from yahtzee_env.game.rulebook import Rulebook
from yahtzee_env.game.settings import Box, Dice
from yahtzee_env.solver.points import BEST_WITHIN, regrets
from yahtzee_env.solver.targets import BEST_CHANCE_WITHIN
from yahtzee_env.support.arrays import Array, Bools, Floats, Ints

_KEEP_DECISIONS = ("first_keep", "second_keep", "third_keep")
_SHORTEST_DRAW = 3  # fewer dice of a long straight are as likely kept for something else


def decisions_of(book: Rulebook) -> tuple[str, ...]:
    """The kind of decision that follows each roll of a turn."""
    return (*_KEEP_DECISIONS[: book.rerolls], "box")


class Mistake(NamedTuple):
    regret: float
    game: int
    step: int  # its place in `actions`
    actions: list[int]  # the whole game's, from which it can be replayed


@dataclass
class Habit:
    """A recurring mistake, with a typical case and the worst one."""

    name: str
    typical: Mistake
    worst: Mistake
    regret: float = 0  # over all cases
    times: int = 0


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
        self._habits: dict[str, Habit] = {}
        self._mistakes: list[tuple[Array, ...]] = []  # held to classify a whole batch at once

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
        wrong = regret.astype(np.float32) > self.best_within  # as `add_games` finds them
        legal = np.isfinite(values)
        if self._in_chances:  # a move is no choice if every option has the same chance
            gaps = values.max(axis=1, keepdims=True) - values
            choices = int((legal & (gaps > self.best_within)).any(axis=1).sum())
        else:
            choices = int((legal.sum(axis=1) > 1).sum())
        self.choices += choices
        self.best_choices += choices - int(wrong.sum())
        if wrong.any():
            self._mistakes.append((states[wrong], actions[wrong], best[wrong]))
        return regret

    def add_games(self, first: int, actions: Array, regret: Floats) -> None:
        """End a batch, and sort its mistakes into habits. The arrays are [step, game - first]."""
        if not self._mistakes:
            return
        mistakes = map(np.concatenate, zip(*self._mistakes, strict=True))
        names, kinds = habits_of(self._book, *mistakes)
        self._mistakes.clear()
        steps, games = np.nonzero(regret > self.best_within)  # in the order in which they came
        costs = regret[steps, games]

        def case(i: int) -> Mistake:
            game = int(games[i])
            return Mistake(float(costs[i]), first + game, int(steps[i]), actions[:, game].tolist())

        for kind, name in enumerate(names):
            cases = np.flatnonzero(kinds == kind)
            cases, total = cases[costs[cases].argsort()], float(costs[cases].sum(dtype=np.float64))
            median, worst = case(cases[len(cases) // 2]), case(cases[-1])
            habit = self._habits.setdefault(name, Habit(name, median, worst))
            # The typical case is the median of a batch that adds much of the habit's regret. The
            # worst case is nearly always a rare position with a Yahtzee in it.
            if total > habit.regret / 4:
                habit.typical = median
            habit.worst = max(habit.worst, worst)
            habit.regret += total
            habit.times += len(cases)

    def costliest_habits(self) -> list[Habit]:
        return sorted(self._habits.values(), key=lambda habit: -habit.regret)


def habits_of(book: Rulebook, states: Ints, actions: Array, best: Array) -> tuple[list[str], Ints]:
    """The names of the habits in these mistakes, and for each mistake the index of its name."""
    made_moves, best_moves = _Moves(book, states, actions), _Moves(book, states, best)
    conditions, shape = _conditions(made_moves, best_moves), (book.n_boxes,) * 2
    kinds = np.argmax(list(conditions.values()), axis=0)
    codes = np.ravel_multi_index((kinds, made_moves.box, best_moves.box), (len(conditions), *shape))
    found, case_codes = np.unique(codes, return_inverse=True)

    templates = list(conditions)
    words = ["an upper box" if i in book.upper else box_words(b) for i, b in enumerate(book.names)]
    names = [
        templates[kind].format(made=words[made], best=words[better])
        for kind, made, better in zip(
            *np.unravel_index(found, (len(templates), *shape)), strict=True
        )
    ]
    distinct = {name: index for index, name in enumerate(dict.fromkeys(names))}
    return list(distinct), np.array([distinct[name] for name in names], np.int64)[case_codes]


def _straights(box: Box, faces: int) -> list[set[int]]:
    """The sets of faces that fill the box, if it is a straight."""
    if box.run > 1:
        return [set(range(low, low + box.run)) for low in range(1, faces - box.run + 2)]
    return [set(box.shows)] if len(set(box.shows)) == len(box.shows) > 1 else []


def _draw_length(keep: Dice, straights: list[set[int]]) -> int:
    """How many dice of a straight the keep holds, or 0 if it is not kept for one."""
    if not straights or len(set(keep)) < len(keep):
        return 0
    held = max(len(straight.intersection(keep)) for straight in straights)
    return held * (held >= max(min(_SHORTEST_DRAW, len(straights[0]) - 1), 2))


def upper_pars(book: Rulebook) -> Array:
    """[box]: its share of the total that earns the upper bonus, which is 0 for a lower box."""
    most = np.where([box.face > 0 for box in book.boxes], book.most_points, 0)
    return book.rules.upper_target * most / max(most.sum(), 1)  # type: ignore[no-any-return]


def is_bonus_open(book: Rulebook, is_open: Bools, upper_total: Ints | int) -> Bools:
    """Whether the upper bonus is neither won nor lost, given `is_open[..., box]`."""
    needed = book.rules.upper_target - upper_total
    to_come = is_open[..., book.upper] @ book.most_points[book.upper]
    return (book.rules.upper_bonus > 0) & (needed > 0) & (needed <= to_come)  # type: ignore[no-any-return]


class _Tables(NamedTuple):
    box_face: Ints  # [box]
    is_chance: Bools
    is_straight: Bools
    size: Ints  # [keep]
    face: Ints  # its commonest face, the highest in a tie, or 0
    faces: Ints  # a bit for each face that it has
    alike: Ints  # how many dice show that face
    sets: Ints  # how many faces it has more than once
    draws: Ints  # [keep, box]: its `_draw_length`
    holds: Bools  # [keep, box]: whether it has all of that straight


@functools.lru_cache(maxsize=8)
def _tables(book: Rulebook) -> _Tables:
    keeps, straights = book.hands.keeps, [_straights(b, book.rules.faces) for b in book.boxes]
    faces = [max(reversed(keep), key=keep.count, default=0) for keep in keeps]
    columns = (
        [box.face for box in book.boxes],
        [not (box.face or box.alike or box.run or box.shows) for box in book.boxes],
        [bool(one) for one in straights],
        [len(keep) for keep in keeps],
        faces,
        [sum(1 << face for face in set(keep)) for keep in keeps],
        [keep.count(face) for keep, face in zip(keeps, faces, strict=True)],
        [sum(keep.count(face) > 1 for face in set(keep)) for keep in keeps],
        [[_draw_length(keep, one) for one in straights] for keep in keeps],
        [[any(run <= set(keep) for run in one) for one in straights] for keep in keeps],
    )
    return _Tables(*map(np.array, columns))


class _Moves:
    """What kind of move each action is. A keep's box features are false, and the reverse."""

    def __init__(self, book: Rulebook, states: Ints, actions: Array) -> None:
        tables, rolls = _tables(book), states[:, engine.ROLL]
        is_open = states[:, engine.CARD] == engine.OPEN
        self.scores = actions >= book.n_keep_actions
        self.keeps = ~self.scores

        self.box = box = np.where(self.scores, actions - book.n_keep_actions, 0)
        points = book.points[rolls, box]
        self.yahtzee = (
            self.scores & (book.book.all_alike[rolls] > 0) & (book.yahtzee_box is not None)
        )
        for i in np.flatnonzero(self.yahtzee):  # it may be a joker
            points[i] = scoring.box_points(book.book, rolls[i], box[i], states[i, engine.FILLED])
        self.zero = self.scores & (points == 0)
        self.upper = self.scores & (tables.box_face[box] > 0)
        self.chance = self.scores & tables.is_chance[box]
        playable = is_open & (is_open.cumsum(1) == 1) if book.rules.in_order else is_open
        self.has_one_box = playable.sum(1) == 1
        fills = self.scores[:, None] & (box[:, None] == np.arange(book.n_boxes))
        before, after = states[:, engine.UPPER], states[:, engine.UPPER] + self.upper * points
        self.for_bonus = self.upper & is_bonus_open(book, is_open, before)
        self.wins_bonus = self.for_bonus & (after >= book.rules.upper_target)
        stays_open = is_bonus_open(book, is_open & ~fills, after)
        self.loses_bonus = self.for_bonus & ~self.wins_bonus & ~stays_open
        over_par = self.for_bonus * (points - upper_pars(book)[box])
        self.over_par = np.where(self.wins_bonus, over_par.clip(min=0), over_par)

        keep = book.hands.keep[rolls, actions * self.keeps]  # the empty hand for a box
        self.size, self.face, self.faces = tables.size[keep], tables.face[keep], tables.faces[keep]
        self.alike, self.sets = tables.alike[keep], tables.sets[keep]
        self.draw = (tables.draws[keep] * playable).max(1)
        # [move, box]: the straights that it scores, or keeps whole.
        scored = fills & tables.is_straight & ~(self.zero | self.yahtzee)[:, None]
        self.straights = scored | (tables.holds[keep] & playable)
        is_own_box = (self.face[:, None] == tables.box_face) & (tables.box_face > 0)
        self.has_upper_box = (is_own_box & playable).any(1)
        self.upper_is_filled = is_own_box.any(1) & ~(is_own_box & is_open).any(1)


def _conditions(made: _Moves, best: _Moves) -> dict[str, Bools]:
    """Each habit's condition, by a name with places for the moves' boxes. The first fit counts."""
    boxes, keeps = made.scores & best.scores, made.keeps & best.keeps
    has_best_draw = (best.draw > 0) & (best.faces & ~made.faces == 0)
    other_face = keeps & (made.face != best.face) & ~has_best_draw
    return {
        "Breaking up a Yahtzee": made.keeps & best.yahtzee,
        "Spending {made} too early": made.chance & ~made.has_one_box,
        "Breaking a straight": made.keeps & (best.straights & ~made.straights).any(1),
        "Stopping to cross out a box, with a roll left": made.zero & best.keeps,
        "Settling for {made}, with a roll left": made.scores & best.keeps,
        "Rolling on instead of taking {best}": made.keeps & best.scores,
        # The wrong box.
        "Giving up the upper bonus by filling a box short": made.loses_bonus & ~best.loses_bonus,
        "Filling an upper box short of the pace for the bonus": (
            made.over_par < np.minimum(best.over_par, 0)
        ),
        "Filling the wrong upper box": made.upper & best.upper,
        "Crossing out {made} instead of {best}": made.zero & best.zero,
        "Crossing out {made} too soon": made.zero,
        "Scoring {made} with dice that the upper bonus needs": (
            best.for_bonus & (best.over_par >= 0)
        ),
        "Saving {best} for too long": best.chance,
        "Using up {made} instead of giving up a cheaper box": best.zero | (best.over_par < 0),
        "Scoring {made} instead of {best}": boxes,
        # The wrong dice.
        "Keeping the wrong dice for a straight": (made.draw > 0) & (best.draw > 0),
        "Chasing a straight": made.draw > 0,
        "Passing up a try for a straight": (best.draw > 0) & ~has_best_draw,
        "Holding two sets of dice instead of building on one": (made.sets > 1) & (best.sets == 1),
        "Breaking up two sets of dice": best.sets > made.sets.clip(min=1),
        "Keeping dice when it is better to roll them all": best.size == 0,
        "Rolling away every die": made.size == 0,
        "Collecting a number whose upper box is filled": (
            other_face & best.has_upper_box & made.upper_is_filled
        ),
        "Collecting a low number instead of a higher one": other_face & (made.face < best.face),
        "Collecting a high number instead of a lower one": other_face,
        "Breaking up a set of dice": made.alike < best.alike,
        "Holding on to a spare die": made.size > best.size,
        "Rolling away a useful spare die": made.size < best.size,
        "Keeping the wrong spare die": keeps,
    }
