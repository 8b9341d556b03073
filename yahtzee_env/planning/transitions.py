"""The results of moves: one sample, all with their probabilities, or a small game's whole MDP."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from yahtzee_env.game import engine
from yahtzee_env.game.engine import (
    KEY,
    MDP_STATE,
    NO_DICE,
    NONE_REFUSED,
    ROLL,
    ROLLS_LEFT,
    TURN,
    action_error,
    is_over,
    is_refused,
    pay_table,
)
from yahtzee_env.game.numbering import numbering_of
from yahtzee_env.game.rng import derive
from yahtzee_env.game.rulebook import EMPTY_HAND, Book, Hands, Rulebook
from yahtzee_env.observation.encoding import observations_of, states_in
from yahtzee_env.observation.layout import Layout
from yahtzee_env.support.arrays import Array, Bools, Floats, Ints
from yahtzee_env.support.errors import InputError
from yahtzee_env.support.jit import Packed, jit, part
from yahtzee_env.support.strings import printable

Transition = tuple[float, int, float, bool]  # its probability, next state, reward and terminated


def _refusal(book: Rulebook, action: int, row: int) -> InputError:
    if not 0 <= action < book.n_actions:
        return action_error(book, action)
    box = action - book.n_keep_actions
    why = "no rolls are left"
    if box >= 0:
        why = f"the box {printable(book.names[box])} is not allowed now"
    return InputError(f"Illegal action {action} for observation {row}: {why}.")


@part
def _turn_table(game: Ints) -> None:
    """Move every player down one seat, and the first to the last."""
    for seat in range(1, len(game)):
        for field in range(game.shape[1]):
            game[seat - 1, field], game[seat, field] = game[seat, field], game[seat - 1, field]


@jit
def _move(
    books: Packed[Book],
    games: Ints,
    actions: Ints,
    key: int,
    wins: bool,
    rewards: Floats,
    over: Bools,
) -> int:
    """Returns the first game whose action is refused, or NONE_REFUSED."""
    book = books[0]
    for i in range(len(games)):
        game, state, action = games[i], games[i, 0], actions[i]
        if is_refused(book, state, action, True):
            return i
        for seat in range(len(game)):
            game[seat, KEY] = derive(key, i)
        if state[ROLL] != NO_DICE:
            pay_table(book, game, 0, engine.move(book, game, 0, action), wins, rewards[i])
            if state[ROLL] == NO_DICE:
                _turn_table(game)
        elif state[TURN] < book.n_boxes:
            engine.begin_turn(book, state, 0, book.rerolls)
        over[i] = is_over(book, game)
    return NONE_REFUSED


def move(
    book: Rulebook, states: Ints, actions: Ints, key: int, rewards_wins: bool = False
) -> tuple[Floats, Bools]:
    """Move for seat 0 of each game, in place. Returns the rewards, and which games are over.

    `key` gives each game its own dice. A game with no dice ignores its action: it stays finished,
    or its next turn begins. At a table, the rewards have a column for each seat, in the order from
    before the move, and a scoring move brings the next player to seat 0.
    """
    rewards, over = np.zeros(states.shape[:2], np.float32), np.empty(len(states), bool)
    is_table = states.shape[1] > 1
    refused = _move(book.packed, states, actions, key, rewards_wins and is_table, rewards, over)
    if refused != NONE_REFUSED:
        raise _refusal(book, int(actions[refused]), refused)
    return rewards if is_table else rewards[:, 0], over


class _Throws(NamedTuple):
    """The rolls that each keep can lead to, one keep after another."""

    counts: Ints  # [keep]
    firsts: Ints  # [keep]
    rolls: Ints
    chances: Array


@functools.lru_cache(maxsize=8)
def throws_of(hands: Hands) -> _Throws:
    chances = hands.roll_chances()[: len(hands.keeps)]
    possible = chances > 0
    counts = possible.sum(axis=1)
    firsts = counts.cumsum() - counts
    return _Throws(counts, firsts, possible.nonzero()[1], chances[possible])


class Branches(NamedTuple):
    """Every result of some moves. The results of one move are together."""

    moves: Ints  # the move that the result comes from
    chances: Array
    rolls: Ints  # the rest of the result is the state that the move left
    rewards: Floats
    over: Bools


def branch(book: Rulebook, states: Ints, actions: Ints, rewards_wins: bool = False) -> Branches:
    """`move`, and then every roll that could have come in place of the one that did."""
    throws, before = throws_of(book.hands), states[:, 0, ROLL].copy()
    rewards, over = move(book, states, actions, 0, rewards_wins)
    same_turn = (states[:, 0, ROLLS_LEFT] < book.rerolls) & ~over
    kept = np.full(len(states), EMPTY_HAND)
    kept[same_turn] = book.hands.keep[before[same_turn], actions[same_turn]]
    counts = np.where(over, 1, throws.counts[kept])
    moves = np.arange(len(states)).repeat(counts)
    throw = np.arange(len(moves)) + (throws.firsts[kept] - (counts.cumsum() - counts))[moves]
    over = over[moves]
    chances = np.where(over, 1.0, throws.chances[throw])
    rolls = np.where(over, NO_DICE, throws.rolls[throw])
    return Branches(moves, chances, rolls, rewards[moves], over)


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
