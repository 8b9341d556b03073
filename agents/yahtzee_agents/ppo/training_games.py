"""The games that a recipe trains on."""

from collections.abc import Sequence

import numpy as np

from yahtzee_agents.agent import Player
from yahtzee_agents.opponents import VersusGames
from yahtzee_agents.ppo.agent import NetworkAgent
from yahtzee_agents.ppo.versus_network import VersusNetwork
from yahtzee_env import engine
from yahtzee_env.arrays import Bools, Ints
from yahtzee_env.chance import Purpose
from yahtzee_env.games import Games
from yahtzee_env.rules import N_BOXES, Rules

_CARDS_FOR_EACH_GAME = 16
_MOST_CARDS = 2**15
_CARD = slice(0, engine.ROLL)  # the fields of a state that last from turn to turn


class TrainingGames(Games):
    """Games whose dice no environment, validation or evaluation has."""

    def seed(self, seed: int | Sequence[int | None], purpose: Purpose = Purpose.ENV) -> None:
        super().seed(seed, Purpose.TRAINING)


def _opening_cards(player: Player, rules: Rules, count: int, turns: int, seed: int) -> Ints:
    """The cards that `player` has after `turns` turns of solitaire."""
    games = Games(count, rules)
    games.seed(seed, Purpose.OPENINGS)
    games.restart()
    states = games.states[:, 0]
    while not (reached := states[:, engine.TURN] == turns).all():
        states[reached, engine.ROLL] = engine.NO_DICE  # these wait for the others
        games.move(player.choose(games))
    return states[:, _CARD].copy()


class SelfPlayGames(VersusGames, TrainingGames):
    """The last turns of games between two copies of a network.

    Each seat starts from one of the cards that the network's solitaire base has reached.
    """

    def __init__(self, count: int, rules: Rules, network: VersusNetwork, seed: int) -> None:
        super().__init__(count, rules, [Player("itself", NetworkAgent(network))])
        base, turns = Player("base", NetworkAgent(network.base)), N_BOXES - network.last_turns
        cards = min(count * _CARDS_FOR_EACH_GAME, _MOST_CARDS)
        self._cards = _opening_cards(base, self.rules, cards, turns, seed)

    def _set_out_cards(self, which: Bools | None) -> None:
        games = slice(None) if which is None else which
        rest, first = np.divmod(self.states[games, 0, engine.KEY], len(self._cards))
        pairs = np.stack([first, rest % len(self._cards)], axis=1)
        self.states[games, :, _CARD] = self._cards[pairs]
