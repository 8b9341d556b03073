"""`expert`: plans the turn exactly, against a par for each box and a guess at the bonuses."""

import functools
import math

import numpy as np

from yahtzee_agents.players.protocol import best_legal
from yahtzee_env.game.dice import EMPTY_HAND
from yahtzee_env.game.rulebook import YAHTZEE_BONUS, Rulebook
from yahtzee_env.game.rules import Rules, has_default_card
from yahtzee_env.observation.decoding import situations_of
from yahtzee_env.observation.layout import layout_of
from yahtzee_env.planning.guesses import planner_on
from yahtzee_env.planning.lattice import BARRED, new_turns, packed_lattice, plan
from yahtzee_env.support.arrays import Array, Bools, Floats, Ints
from yahtzee_env.support.vectors import LANES

# What each open box of Yahtzee's card is reckoned to be worth. Other cards' pars are worked out.
TUNED_PARS = (2, 5, 8, 11, 14, 17, 20, 12, 21, 28, 30, 15, 23)
_SAMPLE_BLOCKS = 8
_ROUNDS = 40
# A player fills an upper box after a good turn for it, so this many deviations above the mean.
_PICKINESS = 0.81
_BONUS_SHARE = 2 / 3  # of the chance of all alike in a turn, since few turns are played for it


def _turn_worths(book: Rulebook, is_open: Array, pars: Array, points: Array) -> Array:
    """[card]: what a turn can expect to score over the par of its box, bonuses aside."""
    lattices, turns = packed_lattice(book), new_turns(book)
    box = np.repeat(np.arange(book.n_boxes), np.diff(lattices[0].first_ending[: book.n_boxes + 1]))
    gains = (points[lattices[0].ending_roll[: len(box)], box] - pars[box])[:, None]
    worths = []
    for cards in is_open.reshape(-1, LANES, book.n_boxes):
        turns.endings[:] = np.where(cards.T[box], gains, BARRED)
        plan(lattices, turns, book.rules.rolls)
        worths.append(turns.hands[-1, EMPTY_HAND].copy())
    return np.concatenate(worths)


@functools.lru_cache(maxsize=8)
def work_out_pars(book: Rulebook) -> Array:
    """Pars under which a turn is worth about the same, whichever boxes are open.

    If turns go better with some box open, its par is too low. So each round fits the worth of a
    turn, on a sample of cards, to their open boxes, and moves the pars by what it finds.
    """
    cards, boxes = _SAMPLE_BLOCKS * LANES, book.n_boxes
    how_many = 1 + np.arange(cards) % boxes
    is_open = np.random.default_rng(0).random((cards, boxes)).argsort() < how_many[:, None]
    fit = np.linalg.pinv(np.hstack([is_open, np.eye(boxes)[how_many - 1]]))[:boxes]
    pars = np.zeros(boxes)
    for _ in range(_ROUNDS):
        pars += fit @ _turn_worths(book, is_open, pars, book.points)
    return pars.round(2)  # so that the last digits of a machine's arithmetic change no move


def _sums(of_box: Array) -> Array:
    """[filled boxes]: the sum over the open ones."""
    sums = np.zeros(1)
    for value in of_box:
        sums = np.concatenate([sums + value, sums])
    return sums


class _Guess:
    """The points to come between turns."""

    def __init__(self, book: Rulebook) -> None:
        rules, faces = book.rules, np.array([box.face for box in book.boxes])
        self._rules = rules
        self._pars = _sums(np.array(TUNED_PARS) if has_default_card(rules) else work_out_pars(book))

        # How many dice of its face an upper box can expect, give or take.
        hit = 1 - (1 - 1 / rules.faces) ** rules.rolls
        spread = _PICKINESS * math.sqrt(rules.dice * hit * (1 - hit))
        count = min(round(rules.dice * hit + spread, 1), rules.dice)
        by_count = np.array([box.pays == "matched" for box in book.boxes])
        others = (faces > 0) * ~by_count * (book.hands.chances @ book.points)
        self._upper_to_come = count * _sums(faces * by_count) + _sums(others)
        self._upper_spread = round(spread, 1) * np.sqrt(_sums(faces**2)) + 1e-9

        # What the turns left are worth once the Yahtzee box holds points, from the chance of more.
        self._bonuses = np.zeros(len(self._pars), np.float32)
        if book.bonus_limit:
            everything = np.ones((LANES, book.n_boxes), bool)
            alike = np.repeat(book.book.all_alike[: len(book.points), None], book.n_boxes, axis=1)
            chance = _turn_worths(book, everything, np.zeros(book.n_boxes), alike)[0]
            is_filled = np.arange(len(self._pars)) & book.book.yahtzee_boxes != 0
            turns = _sums(np.ones(book.n_boxes)) * is_filled
            self._bonuses += round(_BONUS_SHARE * chance * YAHTZEE_BONUS) * turns

    def __call__(self, filled: Ints, level: Ints, upper: Ints) -> Array:
        target = self._rules.upper_target
        margin = upper + self._upper_to_come[filled] - (target - 0.5)
        # A bell curve gives the chance of an upper bonus that is not yet won.
        chance = (1 + np.tanh(math.sqrt(2 / math.pi) * margin / self._upper_spread[filled])) / 2
        worth = self._pars[filled] + self._rules.upper_bonus * (chance * (upper < target))
        return worth.astype(np.float32) + self._bonuses[filled] * (level > 0)  # type: ignore[no-any-return]


class ExpertAgent:
    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self._layout = layout_of(rules)
        self._plan = planner_on(self._layout.rulebook, _Guess(self._layout.rulebook))

    def move_values(self, situations: Ints) -> Floats:
        """Its guesses, which can be compared within a position."""
        return self._plan(situations)

    def act(self, observations: Floats, masks: Bools) -> Array:
        return best_legal(self._plan(situations_of(observations, self._layout)), masks)
