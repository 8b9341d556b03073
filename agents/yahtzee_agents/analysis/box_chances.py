"""The exact chance of each open box in this turn, if the turn is played for that box."""

import math
from typing import NamedTuple

import numpy as np

from yahtzee_agents.analysis.ranking import best_moves
from yahtzee_agents.evaluation.habits import upper_pars
from yahtzee_env import Position
from yahtzee_env.game import engine, scoring
from yahtzee_env.game.rulebook import Rulebook, rulebook_of
from yahtzee_env.observation.encoding import mdp_state_of
from yahtzee_env.planning.lattice import MASKED, new_turns, packed_lattice
from yahtzee_env.planning.scoring_moves import plan_moves
from yahtzee_env.support.arrays import Array, Floats


class BoxChance(NamedTuple):
    box: str
    least: int | None  # the points that count as getting it, if not any will do
    chance: float
    mean: float  # the points that the box gets on average, if the turn is played for them
    action: int | None  # the move for that chance, if there are dice and it is not 0


def _least(book: Rulebook, box: int) -> int | None:
    """An upper box needs its share of the bonus, or half the dice if there is no bonus."""
    pays = np.unique(book.points[:, box])
    if box not in book.upper or len(pays) <= 2:
        return None
    has_bonus = book.rules.upper_bonus and book.rules.upper_target
    par = upper_pars(book)[box] if has_bonus else pays[-1] / 2
    return int(pays[min(np.searchsorted(pays, math.ceil(round(par, 6))), len(pays) - 1)])


def box_chances(position: Position) -> list[BoxChance]:
    """A row for each box that the turn can fill. Without dice, they are for the whole turn."""
    book, state = rulebook_of(position.rules), mdp_state_of(position, position.rules)
    lattice, filled = packed_lattice(book)[0], int(state[0, engine.MDP_FILLED])
    firsts = lattice.first_move[: book.n_boxes + 1]
    boxes = np.arange(book.n_boxes).repeat(np.diff(firsts))  # of each scoring move
    points = np.array(
        [
            scoring.box_offers(book, roll, filled).get(book.names[box], MASKED)
            for roll, box in zip(lattice.move_roll.tolist(), boxes.tolist(), strict=False)
        ]
    )

    def plan(rewards: Array) -> tuple[Floats, float]:
        values = np.where(points == MASKED, MASKED, rewards).astype(np.float32)
        (moves,), (whole_turn,) = plan_moves(book, state, values[None], new_turns(book))
        return moves, float(moves.max() if position.dice else whole_turn)

    found = []
    for box in np.unique(boxes[points != MASKED]).tolist():
        least, own = _least(book, box), np.where(boxes == box, points, 0).clip(min=0)
        (chances, chance), (means, mean) = plan(own >= (least or 1)), plan(own)
        action = int(best_moves(book, means, chances)) if position.dice and chance else None
        found.append(BoxChance(book.names[box], least, round(chance, 6), mean, action))
    return found
