"""Learning the chance to win, from games between two copies of one player."""

import math

import numpy as np
import torch
from torch import Tensor

from yahtzee_agents.algorithms.recipe import TDRecipe
from yahtzee_agents.algorithms.td.playing import play_as_planned, random_scoring_moves
from yahtzee_agents.players.networks.td.network import ValueNetwork
from yahtzee_agents.players.networks.td.planners import WIN_PER_POINT
from yahtzee_agents.players.networks.td.win_chances import (
    PairInputs,
    WinChances,
    curves_of,
    pair_up,
)
from yahtzee_env.env.games import Games
from yahtzee_env.game import engine
from yahtzee_env.game.engine import MDP_CARD
from yahtzee_env.game.rulebook import Rulebook
from yahtzee_env.observation.cards import unchecked_cards
from yahtzee_env.planning.lattice import MASKED, new_turns
from yahtzee_env.planning.scoring_moves import cards_at, plan_moves
from yahtzee_env.planning.value_functions import (
    BLOCK,
    LARGEST_TABLE,
    ValueFunction,
    estimate_scoring_moves,
)
from yahtzee_env.planning.value_tables import value_table_shape
from yahtzee_env.support.arrays import Floats, Ints


def _fill_value_table(book: Rulebook, value_function: ValueFunction) -> None:
    """Fill the value function's cache up front, if it has one, so that a run resumes exactly.

    A network's last digits depend on the batch that a card is in, so the order of filling matters.
    """
    if (size := math.prod(value_table_shape(book))) <= LARGEST_TABLE:
        for start in range(0, size, BLOCK):
            value_function(cards_at(book, np.arange(start, min(start + BLOCK, size))))


def _errors(network: ValueNetwork, pairs: PairInputs, leads: Ints, lost: Floats) -> Tensor:
    """[lead, pair]: the cross-entropy of the waiting player's chance to have `lost`."""
    deviations = network.tensor(pairs.deviations)
    logits, centres, widths = curves_of(network(pairs.features), deviations, torch)
    heights = (network.tensor(pairs.value_gaps - leads)[..., None] - centres) / widths
    shares, log_sigmoid = logits.log_softmax(dim=1), torch.nn.functional.logsigmoid
    log_won = (shares + log_sigmoid(heights)).logsumexp(dim=2)
    log_lost = (shares + log_sigmoid(-heights)).logsumexp(dim=2)
    target = network.tensor(lost).clamp(0, 1)
    # Subtract the target's entropy, so that a perfect fit has a loss of 0.
    entropy = torch.special.entr(target) + torch.special.entr(1 - target)
    errors: Tensor = -(target * log_lost + (1 - target) * log_won) - entropy
    return errors


class SelfPlay:
    def __init__(self, recipe: TDRecipe, network: ValueNetwork, games: Games) -> None:
        self._recipe, self._network, self._games = recipe, network, games
        self._turns = new_turns(games.book)
        self._value_function = network.base.as_agent().value_function
        _fill_value_table(games.book, self._value_function)
        self._chances = WinChances(recipe.rules, self._value_function, network.predict)

    def play_turn(self) -> Tensor:
        """Play a turn in every game, and return the loss.

        Another lead needs no extra forward pass, so the turn is also planned at some sampled leads
        for which the game is close.
        """
        games, book, slots = self._games, self._games.book, np.arange(self._games.count)
        seats = games.holds_dice().argmax(axis=1)
        mover, waiter = games.states[slots, seats], games.states[slots, 1 - seats]
        states, rivals = mover[:, engine.MDP_STATE], waiter[:, engine.MDP_STATE[MDP_CARD]]
        waiting = unchecked_cards(book, *rivals.T)
        moving = unchecked_cards(book, *states[:, MDP_CARD].T)
        pairs = pair_up(self._value_function, waiting, moving, slots)
        margins = pairs.deviations * np.random.standard_normal((self._recipe.leads, games.count))
        leads = np.rint(pairs.value_gaps + margins).astype(np.int64)
        leads[0] = mover[:, engine.SCORE] - waiter[:, engine.SCORE]

        moves, points = estimate_scoring_moves(book, self._value_function, states)
        wins = self._chances.after(moves, rivals, leads)
        values = np.where(points > MASKED, wins, MASKED).reshape(leads.size, -1)
        every = np.tile(states, (len(leads), 1))
        lost = plan_moves(book, every, values, self._turns)[1].reshape(leads.shape)
        forced_moves = random_scoring_moves(moves, self._recipe.random_endings)
        play_as_planned(games, seats, wins[0] + WIN_PER_POINT * points, forced_moves, self._turns)

        # The chance against a last turn is planned exactly, so the network need not learn it.
        is_asked = self._network.tensor(waiting.turns_left > 0)
        return (_errors(self._network, pairs, leads, lost) * is_asked).mean()
