"""A small game in full, as a Markov decision process."""

import functools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from yahtzee_env.game.engine import MDP_STATE, NO_DICE, ROLL
from yahtzee_env.game.numbering import numbering_of
from yahtzee_env.game.rulebook import Rulebook
from yahtzee_env.observation.layout import Layout
from yahtzee_env.observation.mdp_states import observations_of, states_in
from yahtzee_env.planning.transitions import branch, throws_of
from yahtzee_env.support.arrays import Bools, Floats, Ints

Transition = tuple[float, int, float, bool]  # its probability, next state, reward and terminated


@dataclass(frozen=True, eq=False, repr=False)
class MDP:
    """A whole game as a Markov decision process, from `Model.tabulate`.

    The first six arrays have an entry for each result of each legal move, in order of state and
    then action. The other three have a row for each state. The last state is the finished game,
    which has no legal move.

    Attributes:
        states: The state that the move is made in.
        actions: The move.
        next_states: The state that results.
        probabilities: The chance of that result.
        rewards: The points that the move earns.
        terminated: Whether the result is the finished game.
        start: The chance that a game begins in the state.
        observations: The state's observation.
        masks: Whether each action is legal in the state.
    """

    states: Ints
    actions: Ints
    next_states: Ints
    probabilities: NDArray[np.float64]
    rewards: Floats
    terminated: Bools
    start: NDArray[np.float64]
    observations: Floats
    masks: Bools
    _first_box: int

    def __repr__(self) -> str:
        return f"<MDP of {len(self.masks):,} states and {len(self.states):,} transitions>"

    @functools.cached_property
    def P(self) -> dict[int, dict[int, list[Transition]]]:  # noqa: N802 - Gymnasium's name
        """As in FrozenLake, `P[state][action]` lists (probability, next state, reward, terminated).

        Every action is there. As in the environment, an illegal one scores the first box allowed,
        and a finished game stays as it is.
        """
        n_states, n_actions = self.masks.shape
        columns = self.probabilities, self.next_states, self.rewards, self.terminated
        transitions = list(zip(*(column.tolist() for column in columns), strict=True))
        transitions.append((1.0, n_states - 1, 0.0, True))
        fallbacks = self._first_box + self.masks[:, self._first_box :].argmax(axis=1, keepdims=True)
        made = np.where(self.masks, np.arange(n_actions), fallbacks)
        made += np.arange(n_states)[:, None] * n_actions
        moves = self.states * n_actions + self.actions
        firsts, ends = moves.searchsorted(made), moves.searchsorted(made, side="right")
        ends[-1] = len(transitions)
        return {
            state: {action: transitions[a:b] for action, (a, b) in enumerate(spans)}
            for state, spans in enumerate(np.stack([firsts, ends], axis=-1).tolist())
        }


def count_transitions(book: Rulebook) -> int:
    """Count them without listing them. Forced jokers make the true number a little lower."""
    numbering, hands = numbering_of(book), book.hands
    rolls, turns_left = len(hands.rolls), numbering.turns_left[:-1]
    of_keeps = book.rerolls * int(throws_of(hands).counts[hands.keep].sum())
    boxes = 1 if book.rules.in_order else turns_left
    of_boxes = book.rules.rolls * rolls * boxes * np.where(turns_left > 1, rolls, 1)
    return int(numbering.n_cards[:-1] @ (of_keeps + of_boxes).astype(float))


def build_mdp(layout: Layout) -> MDP:
    book = layout.rulebook
    numbering, target = numbering_of(book), book.rules.upper_target
    finished = NO_DICE, 0, book.book.all_boxes, target, 0
    unfinished = numbering.mdp_states(np.arange(numbering.finished))
    games = states_in(np.vstack([unfinished, finished]), book)
    observations, masks = observations_of(games, layout)

    states, actions = (np.ascontiguousarray(axis) for axis in masks.nonzero())
    after = games[states]
    results = branch(book, after, actions)
    # A state's number is that of the same state with roll 0, plus the number of its roll.
    after[..., ROLL] = 0
    first_rolls = numbering.numbers(after[:, 0, MDP_STATE])
    next_states = first_rolls[results.moves] + results.rolls.clip(min=0)

    start, rolls = np.zeros(len(games)), len(book.hands.rolls)
    start[book.rerolls * rolls : (book.rerolls + 1) * rolls] = book.hands.chances
    return MDP(
        states[results.moves],
        actions[results.moves],
        next_states,
        results.chances,
        results.rewards,
        results.over,
        start,
        observations,
        masks,
        book.n_keep_actions,
    )
