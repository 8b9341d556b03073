"""Players that do not learn: `random`, `greedy`, `casual` and `expert`.

`expert` uses only the game's public names, as an agent of your own would.
"""

import contextlib
import functools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from yahtzee_agents.players.protocol import Agent, CannotPlayError, best_legal
from yahtzee_env import YAHTZEE_BONUS, Cards, Model, Rules, keep_action
from yahtzee_env.game.engine import MDP_BONUSES_LEFT, MDP_UPPER, NO_DICE
from yahtzee_env.game.rulebook import Rulebook, rulebook_of
from yahtzee_env.game.rules import has_default_card, title
from yahtzee_env.game.scoring import box_offers, has_box
from yahtzee_env.game.settings import Dice
from yahtzee_env.observation.decoding import mdp_states_of
from yahtzee_env.observation.layout import layout_of
from yahtzee_env.planning.value_functions import estimate_move_values, memoized
from yahtzee_env.support.arrays import Array, Bools, Floats

_SAME_WITHIN = 1e-4  # `greedy` treats moves this close as a tie

# For `casual`.
_UPPER = ("ones", "twos", "threes", "fours", "fives", "sixes")
_PAR_COUNT = 3
_CHEAPEST_FIRST = (
    *("ones", "twos", "yahtzee", "four_of_a_kind", "threes", "large_straight", "full_house"),
    *("fours", "three_of_a_kind", "small_straight", "fives", "sixes", "chance"),
)
_GOOD_SUM = 20

# For `expert`. A par is the value of an open box. `work_out_pars` fits those of other cards.
TUNED_PARS = (2, 5, 8, 11, 14, 17, 20, 12, 21, 28, 30, 15, 23)
_SAMPLE_CARDS = 512
_ROUNDS = 40
# Upper boxes are filled after good turns, so their dice are this many deviations above the mean.
_DEVIATIONS_ABOVE_MEAN = 0.81
_BONUS_SHARE = 2 / 3  # of the best chance of a Yahtzee in a turn, since few turns aim for one


class RandomAgent:
    def __init__(self, seed: int | None) -> None:
        self._random = np.random.default_rng(seed)

    def act(self, observations: Floats, masks: Bools) -> Array:
        return best_legal(self._random.random(np.shape(masks)), masks)

    def probabilities(self, observations: Floats, masks: Bools) -> Array:
        return masks / np.sum(masks, axis=-1, keepdims=True).clip(1)  # type: ignore[no-any-return]


def _tie_ranks(book: Rulebook) -> Array:
    """Ranks that break ties: first keeps, then upper boxes, then the boxes hardest to make."""
    ease = (book.hands.chances @ (book.points > 0)).round(12)
    ease[book.upper] = -1
    boxes = book.n_keep_actions + ease.argsort(kind="stable")
    return -np.argsort([*range(book.n_keep_actions), *boxes])


def _nothing_later(cards: Cards) -> int:
    """Not a lambda, so that an environment with this opponent can be pickled."""
    return 0


class GreedyAgent:
    """Plays for the most expected points this turn, bonuses aside."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self._layout = layout_of(rules)
        self._value_function = memoized(self._layout.rulebook, _nothing_later)
        self._tie_ranks = _tie_ranks(self._layout.rulebook)

    def act(self, observations: Floats, masks: Bools) -> Array:
        states = mdp_states_of(observations, self._layout)
        # As if no bonus were left to win.
        states[:, [MDP_UPPER, MDP_BONUSES_LEFT]] = self.rules.upper_target, 0
        values = estimate_move_values(self._layout.rulebook, self._value_function, states)
        tied = values >= values.max(axis=1, keepdims=True) - _SAME_WITHIN
        return best_legal(np.where(tied, self._tie_ranks, -values.shape[1]), masks)


@functools.cache
def _longest_run(dice: Dice) -> Dice:
    runs = [tuple(range(low, high + 1)) for low in dice for high in dice]
    return max((run for run in runs if set(run) <= set(dice)), key=lambda run: (len(run), run))


def _commonest_face(dice: Dice, open_boxes: set[str]) -> int:
    """The face shown most, preferring one that still has a box to go in, and then a high one."""
    sums_open = bool(open_boxes & {"three_of_a_kind", "four_of_a_kind", "yahtzee"})

    def appeal(face: int) -> tuple[bool, int, bool, int]:
        own_box_open = _UPPER[face - 1] in open_boxes
        return own_box_open or sums_open, dice.count(face), own_box_open, face

    return max(set(dice), key=appeal)


def _box_to_stop_for(offers: dict[str, int], open_boxes: set[str]) -> str | None:
    """The box that these dice already complete, if more rolls cannot improve on it."""
    made = ["yahtzee", "large_straight", "full_house"]
    if "large_straight" not in open_boxes:
        made.append("small_straight")
    return next((box for box in made if offers.get(box)), None)


def _dice_to_keep(dice: Dice, open_boxes: set[str]) -> Dice:
    if open_boxes == {"chance"}:
        return tuple(die for die in dice if die >= 4)
    run, face = _longest_run(dice), _commonest_face(dice, open_boxes)
    straights = open_boxes & {"small_straight", "large_straight"}
    if straights and (len(run) >= 4 or open_boxes - {"chance"} == straights):
        return run
    if straights and len(run) == 3 and (dice.count(face) < 2 or _UPPER[face - 1] not in open_boxes):
        return run if dice.count(face) < 3 else (face,) * dice.count(face)
    pairs = tuple(die for die in sorted(set(dice)) if dice.count(die) >= 2)
    if "full_house" in open_boxes and len(pairs) == 2 and _UPPER[face - 1] not in open_boxes:
        return tuple(sorted(pairs * 2))
    if open_boxes <= set(_UPPER) and _UPPER[face - 1] not in open_boxes:
        return ()
    return (face,) * dice.count(face)


def _box_to_score(dice: Dice, offers: dict[str, int], bonus_won: bool) -> str:
    face = max(dice, key=dice.count)
    own_box = _UPPER[face - 1]
    # Three of a face keep the upper bonus on course, so three 1s go in ones.
    if own_box in offers and dice.count(face) >= _PAR_COUNT and not (bonus_won and face <= 3):
        return own_box
    for box in ("large_straight", "small_straight", "four_of_a_kind", "three_of_a_kind"):
        if offers.get(box):
            return box
    # A low pair does little harm to the upper bonus. A high pair does more, so it goes in chance.
    for low_face in (1, 2):
        if _UPPER[low_face - 1] in offers and dice.count(low_face) >= 2:
            return _UPPER[low_face - 1]
    if offers.get("chance", 0) >= _GOOD_SUM:
        return "chance"
    for box in ("ones", "twos", "chance"):
        if box in offers:
            return box
    pair_boxes = [_UPPER[die - 1] for die in dice if dice.count(die) >= 2]
    return next(box for box in (*pair_boxes, *_CHEAPEST_FIRST) if box in offers)


@functools.lru_cache(maxsize=1 << 18)
def _decide(roll: int, may_roll: bool, filled: int, bonus_won: bool, rules: Rules) -> int:
    book = rulebook_of(rules)
    dice, offers = book.hands.rolls[roll], box_offers(book, roll, filled)
    open_boxes = {name for box, name in enumerate(book.names) if not has_box(filled, box)}
    box = _box_to_stop_for(offers, open_boxes)
    if box is None and may_roll and len(kept := _dice_to_keep(dice, open_boxes)) < len(dice):
        return keep_action(dice, kept)
    return book.n_keep_actions + book.names.index(box or _box_to_score(dice, offers, bonus_won))


class CasualAgent:
    def __init__(self, rules: Rules) -> None:
        if not has_default_card(rules):
            raise CannotPlayError(
                f"casual cannot play {title(rules)}: its rules of thumb are for Yahtzee's card. "
                "Try greedy or expert."
            )
        self.rules = rules

    def act(self, observations: Floats, masks: Bools) -> Array:
        states, rules = mdp_states_of(observations, layout_of(self.rules)), self.rules
        actions = [
            _decide(roll, rolls_left > 0, filled, upper == rules.upper_target, rules)
            if roll != NO_DICE
            else 0
            for roll, rolls_left, filled, upper, _ in states.tolist()
        ]
        return np.array(actions, np.int64)


def _plain(rules: Rules, **changes: Any) -> Rules:
    """The same boxes, in any order, with no jokers and no bonuses."""
    changes |= {"max_yahtzee_bonuses": 0, "upper_target": 0, "upper_bonus": 0}
    return replace(rules, joker="none", in_order=False, **changes)


def _mean_points(rules: Rules) -> Array:
    """[box]: what one roll of all the dice pays there, on average."""
    model = Model(_plain(rules))
    rolls = model.outcomes(model.observe({}), 0)
    points = model.plan(rolls.observations, lambda cards: 0)[:, -len(rules.boxes) :]
    return rolls.probabilities @ points


def _chance_of_yahtzee(rules: Rules) -> float:
    """The chance that all the dice match, in a turn that is played for that."""
    model = Model(_plain(rules, boxes={"alike": {"alike": [rules.dice], "pays": 1}}))
    return float(model.plan_turn({}, lambda cards: 0))


def _has_tuned_pars(rules: Rules) -> bool:
    return replace(rules, joker="none", max_yahtzee_bonuses=0, in_order=False) == Rules("none", 0)


@functools.lru_cache(maxsize=8)
def work_out_pars(rules: Rules) -> Array:
    """Fit pars under which a turn has about the same value, whichever boxes are open.

    If turns go better with some box open, its par is too low. So each round regresses the value of
    a turn on the open boxes, over a sample of cards, and adds the coefficients to the pars.
    """
    model, boxes = Model(_plain(rules)), len(rules.boxes)
    how_many = 1 + np.arange(_SAMPLE_CARDS) % boxes
    is_open = np.random.default_rng(0).random((_SAMPLE_CARDS, boxes)).argsort() < how_many[:, None]
    fit = np.linalg.pinv(np.hstack([is_open, np.eye(boxes)[how_many - 1]]))[:boxes]
    cards, pars = Cards(is_open, rules=model.rules), np.zeros(boxes)
    for _ in range(_ROUNDS):
        over_par = model.plan_turn(cards, lambda later: later.open @ pars) - is_open @ pars
        pars[:] += fit @ over_par
    return pars.round(2)  # so that rounding differences between machines change no move


def open_sums(of_box: Array) -> Array:
    """[cards.filled]: the sum over the open boxes."""
    sums = np.zeros(1)
    for value in of_box:
        sums = np.concatenate([sums + value, sums])
    return sums


class ParValues:
    """`expert`'s value function: the expected points to come on a card between turns."""

    def __init__(self, rules: Rules) -> None:
        self._rules, boxes = rules, rules.boxes.values()
        self._pars = open_sums(
            np.array(TUNED_PARS) if _has_tuned_pars(rules) else work_out_pars(rules)
        )

        # The mean and deviation of the number of matching dice in an upper box.
        hit = 1 - (1 - 1 / rules.faces) ** rules.rolls
        deviation = _DEVIATIONS_ABOVE_MEAN * math.sqrt(rules.dice * hit * (1 - hit))
        count = min(round(rules.dice * hit + deviation, 1), rules.dice)
        faces = np.array([box.get("face", 0) for box in boxes])
        by_count = np.array([box.get("pays", "matched") == "matched" for box in boxes])
        self._upper_to_come = count * open_sums(faces * by_count)
        if (others := (faces > 0) & ~by_count).any():
            self._upper_to_come += open_sums(others * _mean_points(rules))
        self._upper_deviation = round(deviation, 1) * np.sqrt(open_sums(faces**2)) + 1e-9

        # The expected Yahtzee bonus in each turn, once the Yahtzee box holds points.
        chance = 0 if rules.max_yahtzee_bonuses == 0 else _chance_of_yahtzee(rules)
        self._bonus_a_turn = round(_BONUS_SHARE * chance * YAHTZEE_BONUS)

    def __call__(self, cards: Cards) -> Array:
        filled, upper, target = cards.filled, cards.upper_total, self._rules.upper_target
        margin = upper + self._upper_to_come[filled] - (target - 0.5)
        # A normal approximation gives the chance of an upper bonus that is not yet won.
        chance = (1 + np.tanh(math.sqrt(2 / math.pi) * margin / self._upper_deviation[filled])) / 2
        value = self._pars[filled] + self._rules.upper_bonus * (chance * (upper < target))
        bonuses = self._bonus_a_turn * cards.turns_left * (cards.yahtzee_bonuses_left > 0)
        return value.astype(np.float32) + bonuses.astype(np.float32)  # type: ignore[no-any-return]


class ExpertAgent:
    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self._model = Model(rules, strict=False)  # it may be seated under other rules
        self._value_function = self._model.remember(ParValues(rules))

    def move_values(self, observations: Array) -> Array:
        """Its estimates of the moves' values, which can be compared only within one position."""
        return self._model.plan(observations, self._value_function)

    def act(self, observations: Array, masks: Array) -> Array:
        return np.where(masks, self.move_values(observations), -np.inf).argmax(axis=-1)  # type: ignore[no-any-return]


# The heuristic players, weakest first, each made from the rules and a seed.
BASELINES: dict[str, Callable[[Rules, int | None], Agent]] = {
    "random": lambda rules, seed: RandomAgent(seed),
    "greedy": lambda rules, seed: GreedyAgent(rules),
    "casual": lambda rules, seed: CasualAgent(rules),
    "expert": lambda rules, seed: ExpertAgent(rules),
}


def baselines_for(rules: Rules, seed: int) -> dict[str, Agent]:
    """The baselines that can play the game."""
    agents = {}
    for name, make in BASELINES.items():
        with contextlib.suppress(CannotPlayError):
            agents[name] = make(rules, seed)
    return agents
