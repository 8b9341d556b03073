"""The rules as a model to plan with. It sees only observations, and so never the dice to come."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from yahtzee_env.dynamics import moving
from yahtzee_env.dynamics.mdp import MDP, build_mdp, count_transitions
from yahtzee_env.game.chance import MAX_SEED
from yahtzee_env.game.engine import MDP_ROLL, NO_DICE, ROLL
from yahtzee_env.game.numbering import IMPOSSIBLE, numbering_of
from yahtzee_env.game.rules import RulesLike, resolve_rules, title
from yahtzee_env.observation.cards import Cards, as_cards, before_first_roll
from yahtzee_env.observation.decoding import (
    as_batch,
    legal_moves,
    rows_of,
    situations_of,
    states_of,
)
from yahtzee_env.observation.layout import layout_of
from yahtzee_env.observation.situations import observations_of, situation_of, states_in
from yahtzee_env.planning.guesses import Worth, estimate_turns, guess_move_values, remembered
from yahtzee_env.support.arrays import Bools, Floats, Ints
from yahtzee_env.support.errors import InputError, as_array, check_type, quoted, whole_number
from yahtzee_env.text.position import PositionLike

MAX_TRANSITIONS = 10_000_000


class Outcomes(NamedTuple):
    """One row for each distinct result of a move."""

    probabilities: NDArray[np.float64]
    observations: Floats
    rewards: Floats
    terminated: Bools


def _checked(worth: Worth) -> Worth:
    if not callable(worth):
        raise InputError(f"worth must be a function of a batch of cards, not {quoted(worth)}.")
    return worth


def _checked_actions(actions: ArrayLike, count: int) -> Ints:
    array = as_array("The actions", actions)
    if array.dtype.kind not in "iu" and array.size:
        raise InputError(f"An action is a whole number, not {quoted(array.flat[0].item())}.")
    if array.size != count or array.shape[1:] not in ((), (1,)):
        raise InputError(
            f"Expected an action for each observation ({count}), not the shape {array.shape}."
        )
    return array.reshape(count).astype(np.int64)


class Model:
    """What a move leads to in solitaire. Methods on `observations` take one, or a batch.

    Unless `strict`, observations may also come from other rules with the same card.
    """

    def __init__(self, rules: RulesLike = "classic", strict: bool = True) -> None:
        check_type("strict", strict, bool | np.bool_, "True or False")
        self.rules, self._strict = resolve_rules(rules), bool(strict)
        self._layout = layout_of(self.rules)
        self._book = self._layout.rulebook

    def __repr__(self) -> str:
        return f"<Model of {title(self.rules)}>"

    @property
    def n_actions(self) -> int:
        return self._book.n_actions

    @property
    def n_states(self) -> int:
        """How many numbers `index` gives."""
        return numbering_of(self._book).finished + 1

    def observe(self, position: PositionLike) -> Floats:
        """The observation of a `Position`, or of `reset` options. Without dice: between turns."""
        states = states_in(situation_of(position, self.rules), self._book)
        return observations_of(states, self._layout)[0][0]  # type: ignore[no-any-return]

    def masks(self, observations: ArrayLike) -> Bools:
        """Whether each action is legal."""
        self._situations(batch := as_batch(observations, self._layout))
        return legal_moves(batch, self._layout)[rows_of(observations)]

    def outcomes(self, observation: ArrayLike, action: int | np.integer) -> Outcomes:
        """Every distinct result of a legal move, with its exact probability."""
        states = self._states(observation)
        if len(states) != 1:
            raise InputError(f"outcomes takes one observation, not {len(states)}.")
        results = moving.branch(self._book, states, _checked_actions(action, 1))
        states = states[results.moves]
        states[:, 0, ROLL] = results.rolls
        observations = observations_of(states, self._layout)[0]
        return Outcomes(results.chances, observations, results.rewards, results.over)

    def sample(
        self,
        observations: ArrayLike,
        actions: ArrayLike,
        rng: np.random.Generator | int | None = None,
    ) -> tuple[Floats, Floats, Bools]:
        """The observations, rewards and `terminated` after legal moves, on dice from `rng`, which
        may also be a seed. A finished game ignores its action, and stays as it is."""
        if rng is not None and not isinstance(rng, np.random.Generator):
            rng = whole_number("rng, unless it is a NumPy Generator,", rng, 0, MAX_SEED)
        states, rows = self._states(observations), rows_of(observations)
        chosen = _checked_actions(actions, len(states))
        key = int(np.random.default_rng(rng).integers(2**63))
        rewards, terminated = moving.move(self._book, states, chosen, key)
        return observations_of(states, self._layout)[0][rows], rewards[rows], terminated[rows]

    def plan(self, observations: ArrayLike, worth: Worth) -> Floats:
        """The value of each action, by expectimax to the end of the turn: `-inf` if illegal.

        A turn's ending is worth the points that it earns, plus `worth` of the card that it leaves.
        `worth` takes `Cards`, none of them full, and returns the points to come for each.
        """
        situations = self._situations(observations)
        return guess_move_values(self._book, _checked(worth), situations)[rows_of(observations)]

    def plan_turn(self, cards: Cards | PositionLike | ArrayLike, worth: Worth) -> Floats:
        """The value of a whole turn on each card, before its first roll, played as by `plan`."""
        batch, rows = as_cards(cards, self.rules, self._strict)
        _, turn_values = estimate_turns(self._book, _checked(worth), before_first_roll(batch))
        return turn_values[rows]  # type: ignore[no-any-return]

    def cards(self, observations: ArrayLike | PositionLike) -> Cards:
        """The cards in these observations, or in a position, without their dice."""
        return as_cards(observations, self.rules, self._strict)[0]

    def remember(self, worth: Worth) -> Worth:
        """For a `worth` that never changes: the same, keeping its answers, so `plan` is faster."""
        return remembered(self._book, _checked(worth))

    def index(self, observations: ArrayLike) -> Ints:
        """Each position's number, below `n_states`. Every finished game has the last."""
        situations = self._situations(observations)
        numbers = numbering_of(self._book).numbers(situations)
        if (numbers == IMPOSSIBLE).any():
            row = int(numbers.argmin())
            has_dice = situations[row, MDP_ROLL] != NO_DICE
            why = f"{title(self.rules)} has no such card" if has_dice else "it has no dice"
            raise InputError(f"Observation {row} has no number, since {why}.")
        return numbers[rows_of(observations)]

    def tabulate(self, max_transitions: int = MAX_TRANSITIONS) -> MDP:
        """The whole game, with its states numbered as by `index`."""
        most = whole_number("max_transitions", max_transitions, 1, 2**62)
        if (needed := count_transitions(self._book)) > most:
            raise InputError(
                f"The game {title(self.rules)} is too large to tabulate: it has {self.n_states:,} "
                f"states and about {needed:,} transitions, and max_transitions is {most:,}. "
                "Try the rules tiny, or use outcomes, sample or plan."
            )
        return build_mdp(self._layout)

    def _situations(self, observations: ArrayLike) -> Ints:
        return situations_of(observations, self._layout, self._strict)

    def _states(self, observations: ArrayLike) -> Ints:
        batch, size = as_batch(observations, self._layout), self._layout.size
        if batch.shape[1] != size:
            raise InputError(
                "The model moves solitaire games for points, and this is a table's observation, or "
                f"a target's. Its first {size} numbers are the player's own."
            )
        return states_of(batch, self._layout, self._strict)
