"""Expectiminimax search for two players, with the network's chances at its leaves.

The network's errors differ from card to card. Averaging them over more turns' dice cancels most.
"""

import functools
from collections import deque

import numpy as np

from yahtzee_agents.players.networks.td.win_chances import WinChances
from yahtzee_env.game.rulebook import Rulebook
from yahtzee_env.observation.decoding import SEAT_SCORE
from yahtzee_env.planning.plies import Pairs, list_stages, look_up, solve_plies, turns_left
from yahtzee_env.support.arrays import Floats

_PLIES = 3  # this turn, the rival's reply and the next turn


@functools.lru_cache(maxsize=2**13)  # every move of a turn needs the same result
def search(book: Rulebook, chances: WinChances, position: tuple[int, ...]) -> Floats:
    """[scoring move]: the mover's chance after it, or MASKED. `position` is both seats, flat."""
    seats = np.reshape(position, (1, 2, -1))
    if turns_left(book, seats).sum() <= _PLIES + 1:  # the network never values a last turn
        stages = list_stages(book, seats)
        plies = solve_plies(book, stages)
    else:
        stages = list_stages(book, seats, _PLIES)
        plies = solve_plies(book, stages, last_entries=chances.entries)
    only, lead = np.zeros(1, np.int64), seats[:, 0, SEAT_SCORE] - seats[:, 1, SEAT_SCORE]
    return look_up(book, stages[0], deque(plies, maxlen=1)[0], Pairs(only, only), lead)[0]  # type: ignore[no-any-return]
