"""What a keep aims for, and the exact chance that the turn ends with it.

A keep's value is the mean value of the scoring moves that can end the turn. Its aims are the moves
above that mean, which need not be the likeliest: 2 3 4 5 is kept for the large straight, not the
small.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from yahtzee_agents.analysis.ranking import ROUNDING, QFunction, best_moves, value_moves
from yahtzee_env import Position
from yahtzee_env.game import scoring
from yahtzee_env.game.names import box_words
from yahtzee_env.game.rulebook import Hands, Rulebook, rulebook_of
from yahtzee_env.observation.encoding import mdp_state_of
from yahtzee_env.planning.transitions import throws_of
from yahtzee_env.support.arrays import Array

MOST_AIMS = 3
# An aim after the first is listed only with this share of the first one's gain, and this chance.
_LEAST_SHARE = 0.1
_LEAST_CHANCE = 0.02


class ScoringMove(NamedTuple):
    probability: float
    box: int
    points: int
    earns_yahtzee_bonus: bool
    value: float
    chance: float


def _roll_onto(kept: Array, hands: Hands) -> Array:
    """From the probability of each keep to that of each roll."""
    throws = throws_of(hands)
    return np.bincount(throws.rolls, kept.repeat(throws.counts) * throws.chances, len(hands.rolls))


def scoring_moves_after(
    position: Position, keep: int, value: QFunction | None = None, chance: QFunction | None = None
) -> Iterator[ScoringMove]:
    """The scoring moves that can end the turn after the action `keep`, under best play."""
    book = rulebook_of(position.rules)
    record = book.book
    first_roll, _, filled, upper, bonuses_left = mdp_state_of(position, book.rules)[0].tolist()
    kept = np.zeros(len(book.hands.keeps))
    kept[book.hands.keep[first_roll, keep]] = 1
    for left in reversed(range(position.rolls_left)):
        rolled, kept = _roll_onto(kept, book.hands), np.zeros_like(kept)
        if not (rolls := np.flatnonzero(rolled).tolist()):
            return
        states = np.array([[roll, left, filled, upper, bonuses_left] for roll in rolls])
        values, chances = value_moves(states, book.rules, value, chance)
        for row, action in enumerate(best_moves(book, values, chances).tolist()):
            roll, box = rolls[row], action - book.n_keep_actions
            if box < 0:
                kept[book.hands.keep[roll, action]] += rolled[roll]
                continue
            yield ScoringMove(
                float(rolled[roll]),
                box,
                scoring.box_offers(book, roll, filled)[book.names[box]],
                scoring.earns_yahtzee_bonus(record, roll, bonuses_left),
                float(values[row, action]),
                float(chances[row, action]),
            )


def _advantages(moves: list[ScoringMove]) -> Array:
    """Each move's advantage over the keep's value, weighted by its probability.

    A tiny amount is added, so that the likeliest move comes first if all have the same value.
    """
    probabilities, values, chances = np.array(
        [(one.probability, one.value, one.chance) for one in moves]
    ).T
    goal_values = chances if np.ptp(chances) > ROUNDING * chances.max() else values
    tie_break = ROUNDING * np.abs(goal_values).max()
    return probabilities * (goal_values - probabilities @ goal_values + tie_break)  # type: ignore[no-any-return]


def _box_aim(book: Rulebook, box: int, least: int) -> str:
    name, pays = box_words(book.names[box]), book.points[:, box]
    if len(np.unique(pays[pays > 0])) == 1:
        return name
    return f"{least}{' or more' * bool(least < pays.max())} in {name}"


def aims(
    position: Position, action: int, value: QFunction | None = None, chance: QFunction | None = None
) -> list[dict[str, Any]]:
    """The main aims of a keep, with their chances. A scoring move has none."""
    book = rulebook_of(position.rules)
    if action >= book.n_keep_actions:
        return []
    return aims_among(book, list(scoring_moves_after(position, action, value, chance)))


def aims_among(book: Rulebook, moves: list[ScoringMove]) -> list[dict[str, Any]]:
    """The main aims of the keep that leads to these scoring moves."""
    gains: dict[int | None, float] = defaultdict(float)  # by box, or None for a Yahtzee bonus
    least: dict[int | None, int] = {}
    for move, gain in zip(moves, _advantages(moves).tolist(), strict=True):
        if gain > 0 and (move.points or move.earns_yahtzee_bonus):
            box = None if move.earns_yahtzee_bonus else move.box
            gains[box] += gain
            least[box] = min(move.points, least.get(box, move.points))
    found: list[dict[str, Any]] = []
    for box in sorted(gains, key=lambda box: -gains[box]):
        if gains[box] < _LEAST_SHARE * max(gains.values()):
            break
        if box is None:
            words, hits = "a Yahtzee bonus", [one for one in moves if one.earns_yahtzee_bonus]
        else:
            words = _box_aim(book, box, least[box])
            hits = [one for one in moves if one.box == box and one.points >= least[box]]
        # Rounded, so that a certainty is 1.
        probability = round(sum(one.probability for one in hits), 12)
        if not found or probability >= _LEAST_CHANCE:
            found.append({"aim": words, "chance": probability})
    return found[:MOST_AIMS]
