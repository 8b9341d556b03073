"""From MDP states to the engine's states, and on to observations."""

import numpy as np

from yahtzee_env.game import engine
from yahtzee_env.game.batch import new_states
from yahtzee_env.game.position import PositionLike, check_position, place
from yahtzee_env.game.rulebook import Rulebook, rulebook_of
from yahtzee_env.game.rules import Rules
from yahtzee_env.observation.encoding import encode_all
from yahtzee_env.observation.layout import Layout
from yahtzee_env.observation.view import packed_view
from yahtzee_env.support.arrays import Bools, Floats, Ints


def mdp_state_of(position: PositionLike, rules: Rules) -> Ints:
    """The position's MDP state, as a batch of one. Without dice, it is between turns."""
    book, checked = rulebook_of(rules), check_position(position, rules)
    states = new_states(book, 1, 1)[:, 0]
    place(checked, book, states)
    states[:, engine.ROLLS_LEFT] *= bool(checked.dice)
    return states[:, engine.MDP_STATE]


def between_turns(cards: Ints) -> Ints:
    """The MDP states that have these cards and no dice."""
    mdp_states = np.zeros((len(cards), len(engine.MDP_STATE)), np.int64)
    mdp_states[:, engine.MDP_ROLL], mdp_states[:, engine.MDP_CARD] = engine.NO_DICE, cards
    return mdp_states


def states_in(mdp_states: Ints, book: Rulebook) -> Ints:
    """[game, seat]: solitaire games in these MDP states. Their boxes hold no points."""
    states = new_states(book, len(mdp_states), 1)
    states[:, 0, engine.MDP_STATE] = mdp_states
    states[..., engine.TURN] = np.bitwise_count(states[..., engine.FILLED])
    return states


def observations_of(states: Ints, layout: Layout) -> tuple[Floats, Bools]:
    """The observations and masks of seat 0, in solitaire games or at tables."""
    blocks = states.shape[1] if states.shape[1] > 1 else 0
    observations = np.empty((len(states), layout.size + blocks * layout.seat_size), np.float32)
    masks = np.empty((len(states), layout.rulebook.n_actions), np.int8)
    encode_all(packed_view(layout), states, 0, observations, masks)
    return observations, masks.view(bool)
