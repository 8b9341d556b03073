"""The public `TableSolver`, for two players."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from yahtzee_env.game.position import Position, PositionLike
from yahtzee_env.game.rulebook import rulebook_of
from yahtzee_env.game.rules import RulesLike, resolve_rules
from yahtzee_env.observation.cards import Cards
from yahtzee_env.observation.decoding import rows_of
from yahtzee_env.solver.solver import checked_regrets
from yahtzee_env.solver.two_players.positions import Positions, from_observations, from_pair
from yahtzee_env.solver.two_players.shares import move_shares, plan_shares
from yahtzee_env.solver.two_players.whole_games import check_fits
from yahtzee_env.solver.values import best_values
from yahtzee_env.support.arrays import Bools, Floats

TableLike = ArrayLike | Sequence[PositionLike]


class TableSolver:
    """Exact values when two players both play perfectly for the win.

    A value is a share of the win, in which a tie counts a half. The methods take observations of a
    table of two: one gives one result, and a batch gives a batch. In place of one observation, they
    take a pair of positions, the mover's and then the rival's.

    A game that fits in memory is solved when that is first needed, and its table is kept in the
    cache folder. In any other game, the rest of the game is solved from each position given. The
    limit is 4,000 MB, or what the environment variable `YAHTZEE_SOLVER_MB` allows.

    Args:
        rules: The game, in any form that `Solver` takes.

    Attributes:
        rules: The game, as `Rules`.

    Raises:
        ValueError: If `rules` names no valid game.
    """

    def __init__(self, rules: RulesLike = "classic") -> None:
        self.rules = resolve_rules(rules)

    @property
    def optimum(self) -> float:
        """The first player's share. Raises `ValueError` if the whole game is too large to solve."""
        check_fits(rulebook_of(self.rules))
        return float(self.card_value([{}, {}]))

    def move_values(self, observations: TableLike) -> Floats:
        """Get the mover's share of the win after each action.

        Args:
            observations: One observation, a batch, or a pair of positions.

        Returns:
            An array whose last axis has a share for each action, with `-inf` for an illegal one.

        Raises:
            ValueError: If a position is not one of this game's for two, or is too large to solve.
        """
        positions, _, rows = self._read(observations)
        return move_shares(self.rules, positions)[rows]  # type: ignore[no-any-return]

    def value(self, observations: TableLike) -> Floats:
        """Get the mover's share of the win after the best move.

        Args:
            observations: One observation, a batch, or a pair of positions.

        Returns:
            A share for each observation, which is 0 where the player has no move to make.

        Raises:
            ValueError: As for `move_values`.
        """
        return best_values(self.move_values(observations))

    def card_value(self, cards: TableLike) -> Floats:
        """Get a player's share of the win between turns, before the mover's first roll.

        Args:
            cards: One observation, a batch, or a pair of positions. The faces of any dice are
                ignored. In an observation without dice, the rival is the mover.

        Returns:
            The share of each observer, or of the first of the pair. In a finished game, it is 1,
            0.5 or 0.

        Raises:
            ValueError: As for `move_values`.
        """
        positions, waits, rows = self._read(cards)
        shares = plan_shares(self.rules, positions)[1]
        return np.where(waits, 1 - shares, shares)[rows]  # type: ignore[no-any-return]

    def regret(self, observations: TableLike, actions: ArrayLike) -> Floats:
        """Get the share of the win that each action loses against the best one.

        Args:
            observations: One observation, a batch, or a pair of positions.
            actions: An action for each observation.

        Returns:
            A regret for each: `inf` for an illegal action, and 0 where the player has no move.

        Raises:
            ValueError: As for `move_values`, or if `actions` does not hold one action of the action
                space for each observation.
        """
        return checked_regrets(rulebook_of(self.rules), self.move_values(observations), actions)

    def _read(self, given: Any) -> tuple[Positions, Bools, Any]:
        """The positions, whether each is seen by the player who waits, and the result's index."""
        kinds = (Position, Mapping, Cards)
        players = [given] if isinstance(given, kinds) else given
        if isinstance(players, list | tuple) and any(isinstance(one, kinds) for one in players):
            return from_pair(players, self.rules), np.zeros(1, bool), 0
        return *from_observations(given, self.rules), rows_of(given)
