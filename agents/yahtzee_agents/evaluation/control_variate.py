"""A control variate for win rates: the luck of the dice.

A roll's luck is the estimated chance to win after it, minus the exact mean of that estimate over
all possible rolls. Its expectation is zero for any estimator and any policy. So wins minus luck is
an unbiased estimate of the win rate, and a better estimator lowers its variance.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from yahtzee_agents.evaluation.win_estimators import WinEstimator
from yahtzee_agents.players.protocol import Player
from yahtzee_agents.players.tactician.tactics import SEAT_FIELDS
from yahtzee_env.env.games import Games
from yahtzee_env.game import engine
from yahtzee_env.game.rulebook import EMPTY_HAND, Rulebook
from yahtzee_env.planning.lattice import Lattice, Turns, new_turns, packed_lattice
from yahtzee_env.planning.scoring_moves import plan_lanes
from yahtzee_env.support.arrays import Array, Floats, Ints
from yahtzee_env.support.jit import Packed, jit
from yahtzee_env.support.vectors import LANES

_BLOCK = 512  # games at a time, so that the estimator's arrays stay in the processor's cache
_FOLDS = 16
_NO_LUCK = 1e-9  # a sum of squares that is only rounding, as between identical agents
OnMoves = Callable[[int, Ints], None]  # called with a seat and its actions, before they are made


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
