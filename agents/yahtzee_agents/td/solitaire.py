"""Learning what cards are worth, from games played alone."""

import numpy as np
import torch
from torch import Tensor

from yahtzee_agents.td.network import ValueNetwork
from yahtzee_agents.td.playing import CARD, play_as_planned, random_endings
from yahtzee_agents.td.recipe import TDRecipe
from yahtzee_agents.td.worth import card_features, card_worth, first_guess_and_unit
from yahtzee_env import Cards
from yahtzee_env.adapters.games import Games
from yahtzee_env.observation.cards import known_cards
from yahtzee_env.planning.guesses import value_by_points
from yahtzee_env.planning.lattice import new_turns
from yahtzee_env.support.arrays import Floats

_DIVERGED = 1e12  # points


class Solitaire:
    def __init__(self, recipe: TDRecipe, network: ValueNetwork, games: Games) -> None:
        self._recipe, self._network, self._games = recipe, network, games
        self._turns = new_turns(games.book)

    def play_turn(self) -> Tensor:
        """Play a turn in every game. The loss is the squared error, in points."""
        games, network, slots = self._games, self._network, np.arange(self._games.count)
        situations = games.situations(slots)
        endings, points = value_by_points(games.book, self._worth, situations)
        detours = random_endings(endings, self._recipe.random_endings)
        planned = play_as_planned(games, np.zeros_like(slots), points, detours, self._turns)
        cards = known_cards(games.book, *situations[:, CARD].T)
        first_guess, unit = first_guess_and_unit(cards)
        learned = unit * network(card_features(cards))[:, 0]
        return torch.nn.functional.mse_loss(learned, network.tensor(planned - first_guess))

    def _worth(self, cards: Cards) -> Floats:
        worths = card_worth(self._network.outputs, cards)
        if not (np.abs(worths) < _DIVERGED).all():
            raise OverflowError("The cards' worths overflow.")
        return worths
