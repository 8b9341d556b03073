"""A control variate for win rates: the luck of the dice, from estimates of the chance to win.

A roll's luck is the estimated chance to win after it, minus the exact mean of that estimate over
all possible rolls. Its expectation is zero for any estimator and any policy. So wins minus luck is
an unbiased estimate of the win rate, and a better estimator lowers its variance.

Estimators take `seats[seat, game]`: the filled boxes, upper total, bonuses left and score.
"""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from yahtzee_agents.players.heuristics import ParValues, open_sums
from yahtzee_agents.players.protocol import Player
from yahtzee_agents.players.tactician import (
    SEAT_FIELDS,
    Tactician,
    load_distributions,
    scoring_move_wins,
)
from yahtzee_env import Cards, Rules
from yahtzee_env.env.games import Games
from yahtzee_env.game import engine
from yahtzee_env.game.engine import NO_DICE
from yahtzee_env.game.rulebook import EMPTY_HAND, Rulebook, rulebook_of
from yahtzee_env.observation.cards import unchecked_cards
from yahtzee_env.observation.decoding import SEAT_CARD, SEAT_SCORE
from yahtzee_env.observation.encoding import between_turns
from yahtzee_env.planning.lattice import MASKED, Lattice, Turns, new_turns, packed_lattice
from yahtzee_env.planning.scoring_moves import (
    NOT_ALLOWED,
    cards_at,
    list_scoring_moves,
    plan_lanes,
    plan_moves,
)
from yahtzee_env.planning.value_tables import value_table_shape
from yahtzee_env.solver.cache import TooLargeError
from yahtzee_env.support.arrays import Array, Floats, Ints
from yahtzee_env.support.jit import Packed, jit
from yahtzee_env.support.vectors import LANES

# A duel builds tactician's table only if it is long enough to justify the time.
FEWEST_GAMES = 1000
_ENTRIES_A_TURN = 20
_SLOPE = 1.5  # 1.7 would fit a normal curve, but the lead is itself an estimate
_GROWTH = 0.35  # with more turns left, bonuses and second tries add to the variance
_LEAST_VARIANCE = 1e-3  # avoids 0/0 between full cards, where a tie counts as a half
_BLOCK = 512  # games at a time, so that the estimator's arrays stay in the processor's cache
_FOLDS = 16
_NO_LUCK = 1e-9  # a sum of squares that is only rounding, as between identical agents
OnMoves = Callable[[int, Ints], None]  # called with a seat and its actions, before they are made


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


@jit
def _add_luck(
    lattices: Packed[Lattice], wins: Floats, keeps: Ints, rolls: Ints, turns: Turns, out: Array
) -> None:
    lattice = lattices[0]
    for start in range(0, len(wins), LANES):
        plan_lanes(lattice, turns, wins[start : start + LANES])
        for i in range(start, min(start + LANES, len(wins))):
            for left in range(lattice.book.rerolls + 1):
                if rolls[i, left] != engine.NO_DICE:
                    values = turns.hands[left, :, i - start]
                    out[i] += values[lattice.book.n_keeps + rolls[i, left]] - values[keeps[i, left]]


def turn_luck(
    book: Rulebook, estimator: WinEstimator, seats: Ints, keeps: Ints, rolls: Ints
) -> Array:
    """[seat, game]: each seat's luck from the first seat's turn. It sums to zero over the seats.

    `seats` are the cards before the turn. `rolls[game, rolls left]` is the roll that followed
    `keeps[game, rolls left]`, or NO_DICE. One plan of the turn gives the value of every roll and
    keep.
    """
    luck, turns = np.zeros(seats.shape[:2]), new_turns(book)
    for start in range(0, len(rolls), _BLOCK):
        rows = slice(start, start + _BLOCK)
        wins = estimator.scoring_move_wins(seats[:, rows])
        _add_luck(packed_lattice(book), wins, keeps[rows], rolls[rows], turns, luck[0, rows])
    # The rivals lose what the mover gains, in proportion to their chances against each other.
    luck[1:] = -luck[0] * estimator.win_shares(seats[1:])
    return luck


def _play_turn(games: Games, seat: int, player: Player, on_moves: OnMoves) -> tuple[Ints, Ints]:
    """Play a turn of every game, and return the keeps and the rolls that `turn_luck` takes."""
    book, dice = games.book, games.states[:, seat, engine.ROLL]  # a view, which follows the moves
    keeps = np.full((games.count, games.rules.rolls), EMPTY_HAND)
    rolls = np.full_like(keeps, engine.NO_DICE)
    for left in reversed(range(games.rules.rolls)):
        rolls[:, left] = dice
        actions = player.choose(games, seat)
        on_moves(seat, actions)
        games.move(actions, seat=seat)
        if not (rolled := dice != engine.NO_DICE).any():
            break
        keeps[rolled, left - 1] = book.hands.keep[rolls[rolled, left], actions[rolled]]
    return keeps, rolls


def play_and_measure_luck(
    games: Games, players: Sequence[Player], estimator: WinEstimator | None, on_moves: OnMoves
) -> Array:
    """Play new games to the end, and return luck[seat, game], which is 0 without an estimator."""
    luck = np.zeros((games.players, games.count))
    for _ in range(games.book.n_boxes):
        for seat, player in enumerate(players):
            order = np.roll(np.arange(games.players), -seat)
            seats = games.states[..., SEAT_FIELDS].transpose(1, 0, 2)[order]
            keeps, rolls = _play_turn(games, seat, player, on_moves)
            if estimator is not None:
                luck[order] += turn_luck(games.book, estimator, seats, keeps, rolls)
    return luck


def control_variate_weights(wins: Array, luck: Array) -> Array:
    """[fold, agent, whose luck]: the coefficient of that luck in the agent's adjusted wins.

    The estimator assumes good play. If a weak player loses whatever the dice, subtracting all of
    the luck would only add variance, so the coefficients are fitted. Each fold, which is every
    _FOLDS-th deal, uses those fitted on the other folds, to avoid bias.
    """
    sums = np.zeros((5, _FOLDS, len(wins)))
    for fold in range(_FOLDS):
        won, lucky = (both[:, fold::_FOLDS].astype(np.float64) for both in (wins, luck))
        terms = np.ones_like(won), won, lucky, won * lucky, lucky**2
        sums[:, fold] = [term.sum(axis=1) for term in terms]
    count, won, lucky, products, squares = (1 - np.eye(_FOLDS)) @ sums
    own = ((products - won * lucky / count.clip(min=1)) / (squares + _NO_LUCK)).clip(0, 1)
    # The rates must still sum to 1. The agents with the largest adjustments absorb the difference.
    taken = own**2 * squares
    shares = taken / taken.sum(axis=1, keepdims=True).clip(min=_NO_LUCK)
    return (np.eye(len(wins)) - shares[:, :, None]) * own[:, None]  # type: ignore[no-any-return]


def adjusted_wins(wins: Array, luck: Array) -> Iterator[Array]:
    """Each agent's row of `wins[agent, deal]`, less `luck` as a control variate.

    It is not clipped to [0, 1], which would bias its mean.
    """
    weights = control_variate_weights(wins, luck)
    for agent, won in enumerate(wins):
        adjusted = won.copy()
        for fold in range(_FOLDS):
            adjusted[fold::_FOLDS] -= np.einsum("a,ad", weights[fold, agent], luck[:, fold::_FOLDS])
        yield adjusted
