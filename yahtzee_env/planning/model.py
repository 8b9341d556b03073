"""The rules as a model to plan with. It sees only observations, and so never the dice to come."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from yahtzee_env.game.engine import MDP_ROLL, NO_DICE, ROLL, check_actions
from yahtzee_env.game.numbering import IMPOSSIBLE, numbering_of
from yahtzee_env.game.position import PositionLike
from yahtzee_env.game.rules import RulesLike, resolve_rules, title
from yahtzee_env.observation import decoding
from yahtzee_env.observation.cards import Cards, as_cards, before_first_roll
from yahtzee_env.observation.decoding import as_batch, rows_of
from yahtzee_env.observation.encoding import mdp_state_of, observations_of, states_in
from yahtzee_env.observation.layout import layout_of
from yahtzee_env.planning import transitions, value_functions
from yahtzee_env.planning.transitions import MDP, build_mdp, count_transitions
from yahtzee_env.planning.value_functions import ValueFunction
from yahtzee_env.support.arrays import Bools, Floats, Ints
from yahtzee_env.support.errors import InputError, one_of

_MAX_TRANSITIONS = 10_000_000


class Outcomes(NamedTuple):
    """The distinct results of a move, with one row for each.

    Attributes:
        probabilities: The chance of the result. These add up to 1.
        observations: The next observation. At a table, a scoring move leads to the next player's.
        rewards: The points that the move earns. At a table, what it pays each player, in the order
            of the seat blocks before the move, so that the mover's is first.
        terminated: Whether the game is over.
    """

    probabilities: NDArray[np.float64]
    observations: Floats
    rewards: Floats
    terminated: Bools


class Model:
    """The game's dynamics, for search, dynamic programming and model-based learning.

    Where a method takes `observations`, one observation gives one result, and a batch gives a
    batch. At a table, `outcomes` and `sample` move the whole table. The other methods accept the
    observations of a table or a target, and read only the player's own dice and card.

    Every method raises ValueError for an observation, position or card that is not of this game.

    Args:
        rules: The game, in any form that `resolve_rules` takes.
        strict: If false, also accept observations that only other rules with the same card give.
        table_reward: The table's `reward`: `"win"` or `"points"`. Solitaire always pays points.

    Attributes:
        rules: The game, as `Rules`.

    Raises:
        ValueError: If an argument is invalid.
    """

    def __init__(
        self, rules: RulesLike = "classic", strict: bool = True, table_reward: str = "win"
    ) -> None:
        self.rules, self._strict = resolve_rules(rules), bool(strict)
        self._rewards_wins = one_of("table_reward", table_reward, ("win", "points")) == "win"
        self._layout = layout_of(self.rules)
        self._book = self._layout.rulebook

    def __repr__(self) -> str:
        return f"<Model of {title(self.rules)}>"

    @property
    def n_actions(self) -> int:
        """The number of actions, which are the keeps and then the boxes."""
        return self._book.n_actions

    @property
    def n_states(self) -> int:
        """The number of states that `index` tells apart."""
        return numbering_of(self._book).finished + 1

    def observe(self, position: PositionLike) -> Floats:
        """Make the observation of a position, as `Yahtzee-v0` would give it.

        Args:
            position: A `Position`, or a dict of the options of `reset`. Without dice, it is between
                turns. Its card must not be full.
        """
        states = states_in(mdp_state_of(position, self.rules), self._book)
        return observations_of(states, self._layout)[0][0]  # type: ignore[no-any-return]

    def masks(self, observations: ArrayLike) -> Bools:
        """Find the legal moves: an array whose last axis has a bool for each action."""
        self._mdp_states(batch := as_batch(observations, self._layout))
        return decoding.legal_moves(batch, self._layout)[rows_of(observations)]

    def outcomes(self, observation: ArrayLike, action: int | np.integer) -> Outcomes:
        """List every distinct result of a move, with its exact probability.

        Args:
            observation: One observation of `Yahtzee-v0`, or of the player to move at a table.
            action: A legal action. Between solitaire turns, any action leads to the first roll.

        Returns:
            The results, as `Outcomes`.

        Raises:
            ValueError: If the action is illegal.
        """
        states = self._states(observation)
        if len(states) != 1:
            raise InputError(f"outcomes takes one observation, not {len(states)}.")
        chosen = check_actions(self._book, action, 1, "observation")
        results = transitions.branch(self._book, states, chosen, self._rewards_wins)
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
        """Draw one result of each move.

        Args:
            observations: One observation or a batch, of the kinds that `outcomes` takes.
            actions: A legal action for each. A finished game ignores its action, and stays as it is
                with a reward of 0. Between solitaire turns, any action leads to the first roll.
            rng: A NumPy generator or a seed, which fixes the dice. Each row gets its own.

        Returns:
            The next observations, the rewards and `terminated`, as in `Outcomes`.

        Raises:
            ValueError: If an action is illegal.
        """
        states, rows = self._states(observations), rows_of(observations)
        chosen = check_actions(self._book, actions, len(states), "observation")
        key = int(np.random.default_rng(rng).integers(2**63))
        rewards, terminated = transitions.move(self._book, states, chosen, key, self._rewards_wins)
        return observations_of(states, self._layout)[0][rows], rewards[rows], terminated[rows]

    def plan(self, observations: ArrayLike, worth: ValueFunction) -> Floats:
        """Value each action by expectimax to the end of the turn.

        A scoring move's value is the points that it earns, plus `worth` of its afterstate, which is
        the card that it leaves.

        Args:
            observations: One observation, or a batch.
            worth: The value function. It takes `Cards`, none of them full, and returns the points
                still to come for each.

        Returns:
            An array whose last axis has a value for each action, with `-inf` for an illegal one.

        Raises:
            ValueError: If `worth` does not return a finite number for each card.
        """
        mdp_states = self._mdp_states(observations)
        values = value_functions.estimate_move_values(self._book, worth, mdp_states)
        return values[rows_of(observations)]

    def plan_turn(self, cards: Cards | PositionLike | ArrayLike, worth: ValueFunction) -> Floats:
        """Value a whole turn before its first roll, played as `plan` would play it.

        Args:
            cards: `Cards`, a position, or one or more observations. Any dice are ignored.
            worth: The value function, with the same errors as in `plan`.

        Returns:
            A value for each card, which is 0 for a full one.
        """
        batch, rows = as_cards(cards, self.rules, self._strict)
        _, turn_values = value_functions.estimate_turns(self._book, worth, before_first_roll(batch))
        return turn_values[rows]  # type: ignore[no-any-return]

    def cards(self, observations: ArrayLike | PositionLike) -> Cards:
        """Read the `Cards` in one observation, a batch or a position, without their dice."""
        return as_cards(observations, self.rules, self._strict)[0]

    def remember(self, worth: ValueFunction) -> ValueFunction:
        """Cache a value function's results, which makes `plan` faster.

        Args:
            worth: A value function, as for `plan`, whose results never change.

        Returns:
            A function with the same results. In a game too large for a table of them, it is `worth`
            itself.
        """
        return value_functions.memoized(self._book, worth)

    def index(self, observations: ArrayLike) -> Ints:
        """Number the states, for tabular methods.

        Returns:
            A number below `n_states` for each observation. All finished games share the last.

        Raises:
            ValueError: If an observation is between turns.
        """
        mdp_states = self._mdp_states(observations)
        numbers = numbering_of(self._book).numbers(mdp_states)
        if (numbers == IMPOSSIBLE).any():
            row = int(numbers.argmin())
            has_dice = mdp_states[row, MDP_ROLL] != NO_DICE
            why = f"{title(self.rules)} has no such card" if has_dice else "it has no dice"
            raise InputError(f"Observation {row} has no number, since {why}.")
        return numbers[rows_of(observations)]

    def tabulate(self, max_transitions: int = _MAX_TRANSITIONS) -> MDP:
        """List every transition of a small game.

        Args:
            max_transitions: The largest game to accept. A transition takes about 90 bytes.

        Returns:
            The game as an `MDP`, with its states numbered as by `index`.

        Raises:
            ValueError: If the game has more transitions than that.
        """
        if (needed := count_transitions(self._book)) > max_transitions:
            raise InputError(
                f"The game {title(self.rules)} is too large to tabulate: it has {self.n_states:,} "
                f"states and about {needed:,} transitions, and max_transitions is "
                f"{max_transitions:,}. Try the rules tiny, or use outcomes, sample or plan."
            )
        return build_mdp(self._layout)

    def _mdp_states(self, observations: ArrayLike) -> Ints:
        return decoding.mdp_states_of(observations, self._layout, self._strict)

    def _states(self, observations: ArrayLike) -> Ints:
        batch, size = as_batch(observations, self._layout), self._layout.size
        if decoding.has_target(batch, self._layout):
            raise InputError(
                "The model does not move games for a target, and this is a target's observation. "
                f"Its first {size} numbers are the solitaire observation."
            )
        read = decoding.states_of if batch.shape[1] == size else decoding.tables_of
        return read(batch, self._layout, self._strict)
