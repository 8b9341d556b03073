"""A table's observations, read back into whole games."""

import numpy as np

from yahtzee_env.game import engine
from yahtzee_env.game.batch import new_states
from yahtzee_env.game.rules import title
from yahtzee_env.observation.decoding import mdp_states_of
from yahtzee_env.observation.layout import Layout
from yahtzee_env.observation.reading import ALL_VALID, read_tables
from yahtzee_env.observation.view import packed_view
from yahtzee_env.support.arrays import Bools, Floats, Ints
from yahtzee_env.support.errors import InputError

_NOT_A_TABLE = "is not one that a table gives"


def _refuse(rows: Bools, why: str) -> None:
    """`rows` has one or more flags for each observation."""
    if rows.any():
        raise InputError(f"Observation {rows.nonzero()[0][0]} {why}.")


def tables_of(batch: Floats, layout: Layout, strict: bool) -> Ints:
    """[game, seat]: the tables that these players see, each with its observer in seat 0.

    Refuses an invalid observation, as `states_of` does. It also refuses that of a player who is
    waiting, because it hides the dice and whose move it is.
    """
    book, players = layout.rulebook, layout.count_seats(batch.shape[1])
    if not 2 <= players <= engine.MAX_PLAYERS:
        raise InputError(
            f"A table has 2 to {engine.MAX_PLAYERS} players, and this observation shows {players}. "
            f"Are the game's rules {title(book.rules)}?"
        )
    own, states = mdp_states_of(batch, layout, strict), new_states(book, len(batch), players)
    encoded = np.empty(layout.seat_size, np.float32)
    if (invalid := read_tables(packed_view(layout), batch, states, encoded)) != ALL_VALID:
        raise InputError(f"Observation {invalid} {_NOT_A_TABLE}: a seat block is not a valid card.")
    _refuse(
        states[:, 0, engine.MDP_STATE[engine.MDP_CARD]] != own[:, engine.MDP_CARD],
        f"{_NOT_A_TABLE}: its first seat block is not the player's own card",
    )
    if strict:
        _refuse(
            states[..., engine.BONUSES_LEFT] > book.bonus_limit,
            f"comes from a game whose rules are not {title(book.rules)}",
        )
    states[:, 0, engine.MDP_STATE] = own
    turns = states[..., engine.TURN]
    _refuse(
        (turns < book.n_boxes) & (own[:, [engine.MDP_ROLL]] == engine.NO_DICE),
        "is of a player who is waiting. Give that of the player to move, which shows the dice",
    )
    # The seats after the mover have had as many turns, and then from the starter on, one more.
    _refuse(
        (turns[:, 1:] < turns[:, :-1]) | (turns[:, 1:] > turns[:, :1] + 1),
        f"{_NOT_A_TABLE}: its players have not taken turns in order",
    )
    return states
