"""The moves in a position, best first, with their chances of a target, a win or a box."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from yahtzee_agents.evaluation.grading import upper_pars
from yahtzee_agents.players.heuristics import ExpertAgent
from yahtzee_agents.players.tactician import SEAT_FIELDS, load_distributions, scoring_move_wins
from yahtzee_env import Position, Rules, describe_move
from yahtzee_env.game import engine, scoring
from yahtzee_env.game.engine import MDP_CARD, new_states
from yahtzee_env.game.position import place
from yahtzee_env.game.rulebook import Rulebook, rulebook_of
from yahtzee_env.game.scoring import score_box, with_box
from yahtzee_env.game.targets import points_within_reach
from yahtzee_env.observation.decoding import SEAT_CARD, SEAT_FILLED, SEAT_SCORE
from yahtzee_env.observation.encoding import between_turns, mdp_state_of, observations_of, states_in
from yahtzee_env.observation.layout import layout_of
from yahtzee_env.planning.lattice import MASKED, new_turns, packed_lattice
from yahtzee_env.planning.plies import is_in_turn
from yahtzee_env.planning.scoring_moves import plan_moves
from yahtzee_env.solver.endings import estimate_entries, is_stored, solve_endings
from yahtzee_env.solver.points import exact_values, is_solvable
from yahtzee_env.solver.table_solver import SLOW_ENTRIES, scoring_shares
from yahtzee_env.solver.targets import target_values
from yahtzee_env.support.arrays import Array, Floats, Ints

# From MDP states to each move's chance of a goal, as [state, action] or as one number for all.
ChanceFunction = Callable[[Ints], Floats | float]
_T = TypeVar("_T")

ROUNDING = 2e-6  # values within this relative difference count as equal

_expert = functools.lru_cache(maxsize=2)(ExpertAgent)


def in_order_from(seats: Sequence[_T], seat: int) -> list[_T]:
    """The seats in order of play, starting with `seat`."""
    return [*seats[seat:], *seats[:seat]]


def states_of(positions: Sequence[Position]) -> Ints:
    """The engine's state for each position."""
    book = rulebook_of(positions[0].rules)
    states = new_states(book, 1, len(positions))[0]
    for position, state in zip(positions, states, strict=True):
        place(position, book, state)
    return states  # type: ignore[no-any-return]


def value_moves(states: Ints, rules: Rules, chance: ChanceFunction | None) -> tuple[Floats, Floats]:
    """Each move's expected points, and its chance of the goal, which is 1 without a goal.

    Both are -inf for an illegal move. In a game too large to solve, the points are `expert`'s.
    """
    if is_solvable(rules):
        points = exact_values(rules, states)
    else:
        observations, _ = observations_of(states_in(states, rulebook_of(rules)), layout_of(rules))
        points = _expert(rules).move_values(observations)
    return points, np.where(np.isfinite(points), chance(states) if chance else 1, points)


def best_moves(book: Rulebook, points: Floats, chances: Floats) -> Array:
    """Among the moves with the best chance, the one with the most expected points.

    A chance below 1 never ties with a certainty. In a tie on points, a box is preferred to a keep.
    """
    top = chances.max(axis=-1, keepdims=True)
    tied = chances >= np.where(top < 1, top * (1 - ROUNDING), 1)
    boxes_first = np.roll(np.arange(book.n_actions), book.n_boxes)
    return boxes_first[np.where(tied, points, -np.inf)[..., boxes_first].argmax(axis=-1)]  # type: ignore[no-any-return]


def rank_moves(position: Position, chance: ChanceFunction | None = None) -> list[dict[str, Any]]:
    """The legal moves, ordered by `chance` if it is given, and then by expected points.

    Actions that keep the same dice are listed once.
    """
    rules, book = position.rules, rulebook_of(position.rules)
    (points,), (chances,) = value_moves(mdp_state_of(position, rules), rules, chance)
    unranked, roll = np.isfinite(points), book.hands.roll_number(position.dice)
    unranked[: book.n_keep_actions] &= book.hands.is_first_keep[roll]
    options = []
    while unranked.any():
        action = int(best_moves(book, points, np.where(unranked, chances, -np.inf)))
        unranked[action] = False
        option = {
            "action": action,
            "move": describe_move(action, position),
            "value": float(points[action]),
            "regret": float(points.max() - points[action]),
        }
        options.append(option | ({"chance": float(chances[action])} if chance else {}))
    return options


def chance_to_reach(position: Position, target: int) -> ChanceFunction:
    rules, needed = position.rules, target - position.score
    card = mdp_state_of(position, rules)[:, MDP_CARD]
    (fewest,), (most,) = points_within_reach(rulebook_of(rules), card)
    if not fewest < needed <= most:  # no move changes the result, so nothing need be solved
        return lambda states: float(needed <= fewest)
    return lambda states: target_values(rules, states, np.full(len(states), needed))


def _sure_points(position: Position) -> int:
    """The points that are guaranteed: the best box for these dice, and each other box's minimum."""
    book, sure = rulebook_of(position.rules), 0
    roll, _, filled, upper, bonuses = mdp_state_of(position, book.rules)[0].tolist()
    for box in map(book.names.index, position.offers()):
        _, earned, *rest = score_box(book.book, roll, box, filled, upper, bonuses)
        (fewest,), _ = points_within_reach(book, np.array([[with_box(filled, box), *rest]]))
        sure = max(sure, earned + fewest)
    return sure


def verdict(position: Position, target: int, best_chance: float) -> str | None:
    """Whether the target is reached, certain or out of reach, or None while it is open.

    A chance of 1 may be the result of rounding, so certainty is decided by counting points.
    """
    if position.score >= target:
        return "reached"
    if position.score + _sure_points(position) >= target:
        return "certain"
    return None if best_chance else "out_of_reach"


def turns_left(position: Position) -> int:
    return len(position.rules.boxes) - len(position.card)


def is_last_turn(position: Position, rivals: Sequence[Position]) -> bool:
    """Whether the game ends with this turn, which makes the chances exact."""
    return turns_left(position) == 1 and not any(map(turns_left, rivals))


def _solved_wins(book: Rulebook, seats: Ints) -> Floats | None:
    """Each scoring move's exact share in a game of two, or None if that would take too long."""
    if seats.shape[1] != 2 or not is_in_turn(book, seats).all():
        return None
    if estimate_entries(book, seats)[0] <= SLOW_ENTRIES:
        return solve_endings(book, seats)
    # A whole game's table can take minutes to build, so advice only reads one.
    return scoring_shares(book, seats) if is_stored(book) else None


def chance_to_win(position: Position, rivals: Sequence[Position]) -> tuple[ChanceFunction, bool]:
    """Each move's expected share of the win, and whether those shares are exact.

    Raises TooLargeError if they must be estimated, and the table for that would not fit.
    """
    rules, book = position.rules, rulebook_of(position.rules)
    seats = states_of([position, *rivals])[:, SEAT_FIELDS]
    wins = _solved_wins(book, seats[None])
    exact = wins is not None or is_last_turn(position, rivals)
    if wins is None:
        wins = scoring_move_wins(book, load_distributions(rules), seats[:, None], win_per_point=0)
    wins[wins > 1 - ROUNDING] = 1

    def chance(states: Ints) -> Floats:
        for_each = np.repeat(wins, len(states), axis=0)
        return plan_moves(book, states, for_each, new_turns(book))[0]

    return chance, exact


def rivals_shares(position: Position, rivals: Sequence[Position]) -> Array:
    """How the rivals split the games that the player does not win, as estimated between turns."""
    book, seats = rulebook_of(position.rules), states_of([position, *rivals])[:, SEAT_FIELDS]
    is_done, shares = seats[:, SEAT_FILLED] == book.book.all_boxes, np.zeros(len(seats))
    for seat in np.flatnonzero(~is_done) if rivals[1:] else ():
        table = np.roll(seats, -seat, axis=0)[:, None]
        wins = scoring_move_wins(book, load_distributions(book.rules), table, win_per_point=0)
        card = between_turns(table[0, :, SEAT_CARD])
        shares[seat] = plan_moves(book, card, wins, new_turns(book))[1][0]
    if is_done.any():  # the best of the finished cards wins the other games
        leads = is_done & (seats[:, SEAT_SCORE] == seats[is_done, SEAT_SCORE].max())
        shares[leads] = max(1 - shares.sum(), ROUNDING) / leads.sum()
    theirs = shares[1:] + ROUNDING**3  # they may all be 0
    return theirs / theirs.sum()  # type: ignore[no-any-return]


class BoxChance(NamedTuple):
    box: str
    least: int | None  # the least points that count as getting it, or None if any do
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
