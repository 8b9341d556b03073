"""The rules on arrays: pure functions over tables, for NumPy, torch or JAX.

Nothing here branches on a value or reads one on the host, so it can be traced and captured. The
tables come from the kernels' rulebook, and property tests hold the two statements together.
"""

import importlib
from types import ModuleType
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from yahtzee_env.game.engine import OPEN
from yahtzee_env.game.rulebook import EMPTY_HAND, FORCED_JOKER, YAHTZEE_BONUS, Hands, Rulebook
from yahtzee_env.game.scoring import box_points, is_joker
from yahtzee_env.support.arrays import Array
from yahtzee_env.support.errors import InputError

AnyArray: TypeAlias = Any  # of NumPy, torch or JAX


class ArrayState(NamedTuple):
    """One game, or a batch of them along any leading axes. Every field holds integers.

    Attributes:
        hand: The number of the dice in hand: a roll, or in an afterstate the dice that were kept.
        rolls_left: The rolls that the turn has left once the hand is complete.
        seat: The player whose move it is.
        filled: [seat] The filled boxes, with one bit for each.
        upper: [seat] The upper total, capped at its target.
        bonuses_left: [seat] The Yahtzee bonuses still to be had.
        score: [seat] The total, with bonuses.
        card: [seat, box] The points in each box, or -1 if it is open.
    """

    hand: AnyArray
    rolls_left: AnyArray
    seat: AnyArray
    filled: AnyArray
    upper: AnyArray
    bonuses_left: AnyArray
    score: AnyArray
    card: AnyArray


def _with_dice(hands: Hands, count: int) -> Array:
    """[hand, throw]: the hand with up to `count` more dice, which are the throw's digits."""
    numbers, faces = np.arange(len(hands.keeps) + len(hands.rolls)), hands.with_die.shape[1]
    complete = numbers[len(hands.keeps) :, None].repeat(faces, axis=1)
    with_die, table = np.vstack([hands.with_die, complete]), numbers[:, None]
    for digit in range(count):
        table = with_die[table, np.arange(faces**count) // faces**digit % faces]
    return table


class ArrayRules:
    """How a game moves on. `ArrayGame` adds what its players see."""

    def __init__(
        self, xp: ModuleType, device: Any, rulebook: Rulebook, players: int, target: int | None
    ) -> None:
        self.rules, self.players, self.target = rulebook.rules, players, target
        self._xp, self._device = xp, device
        book, hands = rulebook.book, rulebook.hands
        self.n_actions, self.n_rolls = rulebook.n_actions, len(hands.rolls)
        self.throws = int(book.throws)
        self._n_keeps, self._n_keep_actions = len(hands.keeps), rulebook.n_keep_actions
        self._all_boxes, self._upper_boxes = int(book.all_boxes), int(book.upper_boxes)
        self._yahtzee_boxes, self._bonus_limit = int(book.yahtzee_boxes), rulebook.bonus_limit
        self._forces_jokers = bool(book.joker == FORCED_JOKER)

        boxes, rolls = range(rulebook.n_boxes), range(self.n_rolls)
        jokers = np.array([is_joker(book, roll, book.all_boxes) for roll in rolls])
        joker_points = rulebook.points.copy()
        for roll in np.flatnonzero(jokers).tolist():
            joker_points[roll] = [box_points(book, roll, box, book.all_boxes) for box in boxes]
        bits = 1 << np.array(boxes)
        self._seats, self._bits = self._table(np.arange(players)), self._table(bits)
        # The last entry stands for any action outside the space.
        self._box_of = self._table(np.pad(bits, (self._n_keep_actions, 1)))
        self._keep = self._by_hand(np.pad(hands.keep, ((0, 0), (0, rulebook.n_boxes + 1))))
        self._points = self._by_hand(np.stack([rulebook.points, joker_points], axis=1))
        self._joker_boxes = self._by_hand(jokers * self._yahtzee_boxes)
        self._matching_boxes = self._by_hand(book.matching_boxes[rolls])
        self._is_yahtzee = self._by_hand(book.all_alike[rolls] > 0)
        # Half of the dice at a time: a table for all of them would not fit the largest games.
        half = (self.rules.dice + 1) // 2
        self._with_half = self._table(_with_dice(hands, half))
        self._half_throws = self.rules.faces**half
        self._roll_chances = self._table(hands.roll_chances())

    def __getstate__(self) -> dict[str, Any]:
        # Neither a module nor JAX's device can be pickled. Only `__init__` needs the device.
        return vars(self) | {"_xp": self._xp.__name__, "_device": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _xp=importlib.import_module(state["_xp"]))

    def start(self, throw: AnyArray, seat: AnyArray | int = 0) -> ArrayState:
        """Begin games, with their first roll.

        Args:
            throw: The dice: for each game, a uniform random integer from 0 to `throws` - 1.
            seat: The player who starts.

        Returns:
            A state whose leading axes are those of `throw`.
        """
        hand = self._throw_onto(EMPTY_HAND, throw)
        zero = hand * 0
        seats = zero[..., None] + self._seats * 0
        card = seats[..., None] + self._bits * 0 + OPEN
        rolls_left, seat = zero + self.rules.rolls - 1, zero + self._ints("seat", seat)
        # Each field is an array of its own, since a caller may write to them.
        filled, upper, bonuses_left, score = (seats + 0 for _ in range(4))
        return ArrayState(hand, rolls_left, seat, filled, upper, bonuses_left, score, card)

    def step(
        self, state: ArrayState, action: AnyArray, throw: AnyArray, restart: bool = False
    ) -> tuple[ArrayState, AnyArray, AnyArray]:
        """Make a `move` in each game, and roll the dice for the next.

        Args:
            state: The games.
            action: An integer for each game, as in the Gymnasium environments.
            throw: The dice, as in `start`. Its lowest digits in base `faces` are those rolled.
            restart: Whether a game that ends is replaced by a new one in the same step.

        Returns:
            The next state, the rewards as in `move`, and whether each game has ended.
        """
        where = self._xp.where
        after, rewards = self.move(state, action)
        ended = self.finished(after)
        hand = self._throw_onto(after.hand, throw)
        if not restart:
            return _with_hand(after, where(ended, EMPTY_HAND, hand)), rewards, ended
        totals = after.filled, after.upper, after.bonuses_left, after.score
        filled, upper, bonuses_left, score = (where(ended[..., None], 0, one) for one in totals)
        card = where(ended[..., None, None], OPEN, after.card)
        state = ArrayState(
            hand, after.rolls_left, after.seat, filled, upper, bonuses_left, score, card
        )
        return state, rewards, ended

    def move(self, state: ArrayState, action: AnyArray) -> tuple[ArrayState, AnyArray]:
        """Make a move in each game, and stop before the dice are rolled.

        An illegal action scores the first box allowed. A finished game stays as it is, and pays 0.

        Args:
            state: The games.
            action: An integer for each game.

        Returns:
            The afterstate, and float32 rewards with a last axis for the players. Solitaire pays
            its points, or with a target 1 for a final score of at least that. The winners at a
            table split 1.

        Raises:
            ValueError: If the actions are not of an integer type.
        """
        where, rules = self._xp.where, self.rules
        hand, has_dice = state.hand, state.hand >= self._n_keeps
        allowed, offers = self._offers(hand, self._of_seat(state.filled, state.seat))
        action = self._ints("action", action).clip(-1, self.n_actions)
        is_keep = (action >= 0) & (action < self._n_keep_actions)
        keeps = is_keep & (state.rolls_left > 0) & has_dice
        named = self._box_of[action] & allowed
        box = where(keeps, 0, where(named != 0, named, _first_box(allowed)))  # as a set of one
        scores = box != 0
        points = (offers * (box[..., None] == self._bits)).sum(-1)[..., None]

        # From here on there is an axis for the seats, and only the mover's set holds the box.
        box = where(state.seat[..., None] == self._seats, box[..., None], 0)
        points = where(box != 0, points, 0)
        upper = where(box & self._upper_boxes != 0, state.upper + points, state.upper)
        upper = upper.clip(0, rules.upper_target)
        makes_upper_bonus = (upper == rules.upper_target) & (upper > state.upper)
        bonuses = where((box != 0) & self._is_yahtzee[hand][..., None], state.bonuses_left, 0)
        bonuses = bonuses.clip(0, 1)
        earned = points + rules.upper_bonus * makes_upper_bonus + YAHTZEE_BONUS * bonuses
        opens_bonuses = (box & self._yahtzee_boxes != 0) & (points > 0)
        after = ArrayState(
            hand=where(keeps, self._keep[hand, action], where(scores, EMPTY_HAND, hand)),
            rolls_left=where(scores, rules.rolls - 1, state.rolls_left - 1 * keeps),
            seat=(state.seat + scores) % self.players,
            filled=state.filled | box,
            upper=upper,
            bonuses_left=where(opens_bonuses, self._bonus_limit, state.bonuses_left - bonuses),
            score=state.score + earned,
            card=where(box[..., None] == self._bits, points[..., None], state.card),
        )
        if self.players == 1 and self.target is None:
            return after, self._floats(earned)
        return after, self._final_rewards(after.score) * (scores & self.finished(after))[..., None]

    def roll_chances(self, afterstate: ArrayState) -> AnyArray:
        """The exact chance of each of the `n_rolls` rolls after a `move`, along a last axis."""
        return self._roll_chances[afterstate.hand]

    def with_roll(self, afterstate: ArrayState, roll: AnyArray) -> ArrayState:
        """The state in which the dice have fallen as `roll`, an index into `roll_chances`."""
        hand = self._n_keeps + self._ints("roll", roll)
        hand = self._xp.where(self.finished(afterstate), afterstate.hand, hand)
        return _with_hand(afterstate, hand)

    def finished(self, state: ArrayState) -> AnyArray:
        """Whether each game has ended."""
        return self._of_seat(state.filled, state.seat) == self._all_boxes

    def _offers(self, hand: AnyArray, filled: AnyArray) -> tuple[AnyArray, AnyArray]:
        """The set of boxes in which the hand may be scored, and the points that each would get."""
        where = self._xp.where
        allowed = open_boxes = where(hand >= self._n_keeps, self._all_boxes - filled, 0)
        joker = self._joker_boxes[hand] & filled != 0
        matching = self._matching_boxes[hand] & open_boxes
        if self.rules.in_order:
            allowed = _first_box(open_boxes)
        elif self._forces_jokers:
            forced = where(matching != 0, matching, open_boxes & ~self._upper_boxes)
            allowed = where(joker & (forced != 0), forced, open_boxes)
        return allowed, self._points[hand, 1 * (joker & (matching == 0))]

    def _final_rewards(self, score: AnyArray) -> AnyArray:
        if self.target is not None:
            return self._floats(score >= self.target)
        won = self._floats(score == self._xp.amax(score, -1)[..., None])
        return won / won.sum(-1)[..., None]

    def _throw_onto(self, hand: AnyArray, throw: AnyArray) -> AnyArray:
        throw = self._ints("throw", throw)
        hand = self._with_half[hand, throw % self._half_throws]
        return self._with_half[hand, throw // self._half_throws]

    def _of_seat(self, values: AnyArray, seat: AnyArray) -> AnyArray:
        """One player's entry on the last axis."""
        if self.players == 1:
            return values[..., 0]
        return (values * (seat[..., None] == self._seats)).sum(-1)

    def _ints(self, name: str, given: AnyArray) -> AnyArray:
        """Integers in the tables' type, because narrow and unsigned ones wrap around."""
        if getattr(given, "dtype", None) == self._bits.dtype:
            return given
        given = self._xp.asarray(given)
        if "int" not in str(given.dtype):
            raise InputError(f"{name} must be of an integer type, not {given.dtype}.")
        return self._xp.asarray(given, dtype=self._bits.dtype)

    def _floats(self, values: AnyArray) -> AnyArray:
        return self._xp.asarray(values, dtype=self._xp.float32)

    def _table(self, table: Array) -> AnyArray:
        """A copy on the device. Integers get the library's own width, which is 32 bits in JAX."""
        kind = {"b": bool, "f": np.float32}.get(table.dtype.kind, np.int64)
        return self._xp.asarray(np.array(table, kind, order="C"), device=self._device)

    def _by_hand(self, by_roll: Array) -> AnyArray:
        """A table with zeros for the hands that are not rolls."""
        keeps = np.zeros((self._n_keeps, *by_roll.shape[1:]), by_roll.dtype)
        return self._table(np.concatenate([keeps, by_roll]))


def _with_hand(state: ArrayState, hand: AnyArray) -> ArrayState:
    _, *others = state  # torch 2.8 compiles neither `_replace` nor a slice
    return ArrayState(hand, *others)


def _first_box(boxes: AnyArray) -> AnyArray:
    return boxes & -boxes  # the lowest bit alone
