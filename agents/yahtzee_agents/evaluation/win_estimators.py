"""Estimates of the chance to win, from which a duel computes its control variate.

They take `seats[seat, game]`: the filled boxes, the upper total, the bonuses left and the score.
"""

import contextlib
import functools
import math
from collections.abc import Sequence

import numpy as np

from yahtzee_agents.players.heuristics.expert import ParValues, open_sums
from yahtzee_agents.players.protocol import Player
from yahtzee_agents.players.tactician.distributions import load_distributions
from yahtzee_agents.players.tactician.tactics import Tactician, scoring_move_wins
from yahtzee_env import Cards, Rules
from yahtzee_env.game.engine import NO_DICE
from yahtzee_env.game.rulebook import Rulebook, rulebook_of
from yahtzee_env.observation.cards import unchecked_cards
from yahtzee_env.observation.decoding import SEAT_CARD, SEAT_SCORE
from yahtzee_env.observation.encoding import between_turns
from yahtzee_env.planning.lattice import MASKED, new_turns, packed_lattice
from yahtzee_env.planning.scoring_moves import NOT_ALLOWED, cards_at, list_scoring_moves, plan_moves
from yahtzee_env.planning.value_tables import value_table_shape
from yahtzee_env.solver.cache import TooLargeError
from yahtzee_env.support.arrays import Array, Floats, Ints

# A duel builds tactician's table only if it is long enough to justify the time.
FEWEST_GAMES = 1000
_ENTRIES_A_TURN = 20
_SLOPE = 1.5  # 1.7 would fit a normal curve, but the lead is itself an estimate
_GROWTH = 0.35  # with more turns left, bonuses and second tries add to the variance
_LEAST_VARIANCE = 1e-3  # avoids 0/0 between full cards, where a tie counts as a half


def _box_variances(book: Rulebook) -> Array:
    """[box]: the variance of its points, in a turn that is played only for that box."""
    lattice = packed_lattice(book)[0]
    points = lattice.move_points[: lattice.n_scoring_moves]
    firsts = lattice.first_move[: book.n_boxes + 1]
    is_own = np.eye(book.n_boxes, dtype=bool).repeat(np.diff(firsts), axis=1)
    no_dice = np.full((book.n_boxes, 5), NO_DICE)

    def planned(rewards: Array) -> Floats:
        values = np.where(is_own, rewards, MASKED).astype(np.float32)
        return plan_moves(book, no_dice, values, new_turns(book))[1]

    # Adding a tiny multiple of the squares leaves the plan unchanged, and so reveals their mean.
    nudge = 0.01 / max(points.max(), 1)
    mean = planned(points)
    return ((planned(points + nudge * points**2) - mean) / nudge - mean**2).clip(min=0)


def _odds_against(lead: Array, variance: Array) -> Array:
    exponent = -_SLOPE * lead / np.sqrt(variance + _LEAST_VARIANCE)
    return np.exp(exponent.clip(-30, 30))  # type: ignore[no-any-return]


class WinEstimator:
    """A logistic curve in the lead that `expert` expects. It needs no table, for any game."""

    def __init__(self, rules: Rules) -> None:
        self._book, self._par_values = rulebook_of(rules), ParValues(rules)
        turns_left = open_sums(np.ones(self._book.n_boxes))
        variances = open_sums(_box_variances(self._book)) * turns_left**_GROWTH
        self._variances = variances.astype(np.float32)  # [filled]

    def _to_come(self, cards: Cards) -> tuple[Floats, Floats]:
        """The mean and the variance of the points still to come."""
        return self._par_values(cards) * (cards.turns_left > 0), self._variances[cards.filled]

    def _final_scores(self, seats: Ints) -> tuple[Floats, Floats]:
        """[seat, game]: the mean and the variance."""
        filled, upper, bonuses_left, total = seats.reshape(-1, 4).T
        mean, variance = self._to_come(unchecked_cards(self._book, filled, upper, bonuses_left))
        shape = seats.shape[:2]
        return (total.astype(np.float32) + mean).reshape(shape), variance.reshape(shape)

    def scoring_move_wins(self, seats: Ints) -> Floats:
        """[game, scoring move]: the first seat's expected share of the win, or MASKED."""
        own = seats[0]
        moves = list_scoring_moves(self._book, between_turns(own[:, SEAT_CARD]))
        means, variances = self._to_come(cards_at(self._book, moves.indices))
        score = own[:, SEAT_SCORE, None].astype(np.float32)
        mean = score + moves.earned + means.take(moves.afterstates)
        variance = variances.take(moves.afterstates)
        odds = sum(
            _odds_against(mean - theirs[:, None], variance + their_variance[:, None])
            for theirs, their_variance in zip(*self._final_scores(seats[1:]), strict=True)
        )
        return np.where(moves.afterstates == NOT_ALLOWED, MASKED, 1 / (1 + odds))

    def win_shares(self, seats: Ints) -> Array:
        """[seat, game]: each seat's expected share of the win, among these seats only."""
        if len(seats) == 1:
            return np.ones(seats.shape[:2])
        mean, variance = self._final_scores(seats)
        odds = _odds_against(mean[:, None] - mean, variance[:, None] + variance)
        shares = 1 / odds.sum(axis=1, dtype=np.float64)  # a seat's odds against itself are 1
        return shares / shares.sum(axis=0)  # type: ignore[no-any-return]


class TacticianEstimator(WinEstimator):
    """A much better estimate, from each card's score distribution under perfect play."""

    def __init__(self, rules: Rules) -> None:
        self._tables = load_distributions(rules)
        super().__init__(rules)

    def scoring_move_wins(self, seats: Ints) -> Floats:
        return scoring_move_wins(self._book, self._tables, seats)


_curve_for = functools.lru_cache(maxsize=2)(WinEstimator)


def estimator_for(rules: Rules, players: Sequence[Player], games: int) -> WinEstimator:
    """Choose the estimator. The choice ignores what is cached, so that results are reproducible."""
    book = rulebook_of(rules)
    turns = games * len(players) * book.n_boxes
    is_long = games >= FEWEST_GAMES and turns * _ENTRIES_A_TURN >= math.prod(
        value_table_shape(book)
    )
    if is_long or any(isinstance(one.agent, Tactician) and one.rules == rules for one in players):
        with contextlib.suppress(TooLargeError):
            return TacticianEstimator(rules)
    return _curve_for(rules)
