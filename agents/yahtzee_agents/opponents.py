"""Table games seen from seat 0, with agents in the other seats."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from yahtzee_agents.agent import Player, play_turns
from yahtzee_agents.baselines.random import RandomAgent
from yahtzee_env import engine
from yahtzee_env.arrays import Bools, Floats
from yahtzee_env.chance import Purpose
from yahtzee_env.errors import InputError, one_of, whole_number
from yahtzee_env.games import MAX_PLAYERS, Games
from yahtzee_env.position import Position
from yahtzee_env.rules import Rules


class VersusGames(Games):
    """After each call, seat 0 holds the dice in every game that is not over."""

    def __init__(
        self, count: int, rules: Rules | str, opponents: Sequence[Player], reward: str = "win"
    ) -> None:
        whole_number("The number of opponents", len(opponents), 1, MAX_PLAYERS - 1)
        super().__init__(count, rules, 1 + len(opponents), engine.BY_OPENING_ROLL)
        self.opponents = opponents
        self._rewards_wins = one_of("reward", reward, ("win", "points")) == "win"

    def seed(self, seed: int | Sequence[int | None], purpose: Purpose = Purpose.ENV) -> None:
        super().seed(seed, purpose)
        for seat, opponent in enumerate(self.opponents, start=1):
            if isinstance(opponent.agent, RandomAgent):
                opponent.agent = RandomAgent(int(self.states[0, seat, engine.ROOT]) + seat)

    def check_options(self, options: dict[str, Any] | None) -> None:
        if options:
            raise InputError("A table game starts from empty cards, so reset takes no options.")

    def restart(self, which: Bools | None = None, position: Position | None = None) -> None:
        super().restart(which)
        self._let_opponents_play()

    def move(self, actions: Any, strict: bool = True, seat: int = 0) -> tuple[Floats, Bools]:
        if seat != 0:
            return super().move(actions, strict, seat)
        playing = self.holds_dice()[:, 0]
        earned, illegal = super().move(actions, strict)
        self._let_opponents_play()
        if self._rewards_wins:
            earned = (self.win_shares()[:, 0] * playing).astype(np.float32)
        return earned, illegal

    def _let_opponents_play(self) -> None:
        for seat, opponent in enumerate(self.opponents, start=1):
            play_turns(self, seat, opponent)
