"""Learning the value function from solitaire games."""

import numpy as np
import torch
from torch import Tensor

from yahtzee_agents.algorithms.recipe import TDRecipe
from yahtzee_agents.algorithms.td.playing import play_as_planned, random_scoring_moves
from yahtzee_agents.players.networks.td.network import ValueNetwork
from yahtzee_agents.players.networks.td.values import baseline_and_unit, card_features
from yahtzee_env import Cards
from yahtzee_env.env.games import Games
from yahtzee_env.game.engine import MDP_CARD
from yahtzee_env.observation.cards import unchecked_cards
from yahtzee_env.planning.lattice import new_turns
from yahtzee_env.planning.value_functions import estimate_scoring_moves
from yahtzee_env.support.arrays import Floats

_DIVERGED = 1e12  # points


class Solitaire:
    def __init__(self, recipe: TDRecipe, network: ValueNetwork, games: Games) -> None:
        self._recipe, self._network, self._games = recipe, network, games
        self._turns = new_turns(games.book)

    def play_turn(self) -> Tensor:
        """Play a turn in every game. The loss is the squared error, in points."""
        games, network, slots = self._games, self._network, np.arange(self._games.count)
        states = games.mdp_states(slots)
        moves, points = estimate_scoring_moves(games.book, self._value_function, states)
        forced_moves = random_scoring_moves(moves, self._recipe.random_endings)
        planned = play_as_planned(games, np.zeros_like(slots), points, forced_moves, self._turns)
        cards = unchecked_cards(games.book, *states[:, MDP_CARD].T)
        baseline, unit = baseline_and_unit(cards)
        learned = unit * network(card_features(cards, network.architecture.bonus_chances))[:, 0]
        return torch.nn.functional.mse_loss(learned, network.tensor(planned - baseline))

    def _value_function(self, cards: Cards) -> Floats:
        values = self._network.card_value(cards)
        if not (np.abs(values) < _DIVERGED).all():
            raise OverflowError("The cards' values overflow.")
        return values
