"""The games that a table player trains on."""

from typing import Any

import numpy as np

from yahtzee_agents.algorithms.games import TrainingGames
from yahtzee_agents.players.networks.actor_critic import VersusNetwork
from yahtzee_agents.players.networks.table_features import expected_finals
from yahtzee_agents.players.protocol import Player, play_turns
from yahtzee_env import Rules
from yahtzee_env.env.games import Games
from yahtzee_env.game import engine
from yahtzee_env.game.engine import roll_missing_dice
from yahtzee_env.game.rng import Purpose
from yahtzee_env.support.arrays import Array, Bools, Floats, Ints

_CARDS_FOR_EACH_GAME = 16
_MOST_CARDS = 2**15
_CARD = slice(0, engine.ROLL)  # the fields of a state that last from turn to turn
# For one turn, as a share of the most that a box pays. It grows with the root of the turns.
_WIDEST_LEAD = 0.8
_DRAW_BITS = 10
_SECOND_DRAW, _THIRD_DRAW = 20, 40  # where they start, among the bits of a game's key


def _fraction(keys: Ints, first_bit: int) -> Array:
    """A number from 0 to 1, from some of each key's bits, which are random."""
    return (keys >> first_bit) % 2**_DRAW_BITS / 2**_DRAW_BITS  # type: ignore[no-any-return]


def _opening_cards(
    network: VersusNetwork, rules: Rules, count: int, seed: int
) -> tuple[Ints, Array]:
    """Cards that the solitaire base has played up to the last turns, and the final scores that
    its critic expects of them, in rising order."""
    games, base = Games(count, rules), Player("base", network.base.as_agent())
    games.seed(seed, Purpose.OPENINGS)
    games.restart()
    states = games.states[:, 0]
    first_turn = max(games.book.n_boxes - network.architecture.last_turns, 0)
    while not (reached := states[:, engine.TURN] == first_turn).all():
        games.take_dice_away(reached)  # these wait for the others
        games.move(base.choose(games))
    seats = games.observe(table=True)[0][:, None, games.layout.size :]
    finals = expected_finals(network.base, seats).ravel()
    order = finals.argsort(kind="stable")
    return states[order, _CARD], finals[order]


class SelfPlayGames(TrainingGames):
    """The last turns of close games between two copies of a network, rewarded by the win alone.

    The rival's turn is a step of its own, in which the learner has a single action, which does
    nothing. So the rival's luck stays out of the advantage of the box that was chosen before it.
    """

    def __init__(self, count: int, rules: Rules, network: VersusNetwork, seed: int) -> None:
        super().__init__(count, rules, 2, engine.BY_OPENING_ROLL)
        self._network = network
        turns = network.architecture.last_turns
        self._widest_lead = _WIDEST_LEAD * self.layout.points_scale * turns**0.5
        cards = min(count * _CARDS_FOR_EACH_GAME, _MOST_CARDS)
        self._cards, self._finals = _opening_cards(network, self.rules, cards, seed)

    def restart(self, which: Bools | None = None) -> None:
        super().restart(which)
        games = slice(None) if which is None else which
        # A game's key chooses its cards too, so that there is no other random state to save.
        keys = self.states[games, 0, engine.KEY]
        own = keys % len(self._cards)
        rivals_lead = _fraction(keys, _SECOND_DRAW) - _fraction(keys, _THIRD_DRAW)  # mostly small
        rivals_final = self._finals[own] + self._widest_lead * rivals_lead
        rival = np.searchsorted(self._finals, rivals_final).clip(max=len(self._cards) - 1)
        self.states[games, :, _CARD] = self._cards[np.stack([own, rival], axis=1)]

    def move(self, actions: Any, strict: bool = True, seat: int = 0) -> tuple[Floats, Bools]:
        waiting = self.holds_dice()[:, 1]
        _, illegal = super().move(actions, strict)
        if waiting.any():
            rivals_games = self._copy_of(waiting)
            play_turns(rivals_games, 1, Player("itself", self._network.as_agent()))
            self.states[waiting] = rivals_games.states
        return self.win_shares()[:, 0].astype(np.float32), illegal

    def observe(
        self,
        seat: int = 0,
        which: Array | None = None,
        table: bool | None = None,
        needed: bool = True,
    ) -> tuple[Floats, Array]:
        observations, masks = super().observe(seat, which, table, needed)
        waiting = self.holds_dice()[:, 1]
        if which is None and waiting.any():
            # The critic knows a card only with dice, so it is shown the learner's next roll.
            ahead = self._copy_of(waiting)
            has_turns = ahead.states[:, 0, engine.TURN] < self.book.n_boxes
            ahead.states[has_turns, 0, engine.ROLLS_LEFT] = self.book.rerolls
            roll_missing_dice(self.book.packed, ahead.states, has_turns)
            observations[waiting] = ahead.observe()[0]
            masks[waiting, 0] = 1
        return observations, masks

    def _copy_of(self, which: Bools) -> Games:
        games = Games(int(which.sum()), self.rules, self.players)
        games.states = self.states[which]
        return games
