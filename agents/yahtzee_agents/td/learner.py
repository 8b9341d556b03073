"""Temporal-difference learning between turns.

Each turn is planned on the network's values of the cards that can follow. What the plan is worth
before any dice are rolled is the target for the card that it began on, so no luck enters a target.
"""

import math

import numpy as np
import torch
from stable_baselines3.common.utils import get_device
from torch import Tensor

from yahtzee_agents.learning.games import TrainingGames
from yahtzee_agents.learning.learner import Learner, load_start, misfit
from yahtzee_agents.learning.muon import build_optimizer
from yahtzee_agents.players.networks.mlp import Weights
from yahtzee_agents.td.architecture import CardValues
from yahtzee_agents.td.chances import WinChances, curves_of, pair_up
from yahtzee_agents.td.network import ValueNetwork
from yahtzee_agents.td.planners import WIN_PER_POINT, CardPlanner, numpy_network
from yahtzee_agents.td.playing import play_as_planned, random_endings
from yahtzee_agents.td.recipe import TDRecipe
from yahtzee_agents.td.worth import card_features, card_worth, first_guess_and_unit
from yahtzee_env import Cards
from yahtzee_env.game import engine
from yahtzee_env.game.rulebook import Rulebook
from yahtzee_env.observation.cards import known_cards
from yahtzee_env.observation.layout import layout_of
from yahtzee_env.planning.endings import cards_at, plan_endings
from yahtzee_env.planning.guesses import BLOCK, LARGEST_TABLE, Worth, value_by_points
from yahtzee_env.planning.lattice import BARRED, new_turns
from yahtzee_env.planning.planner import future_shape
from yahtzee_env.support.arrays import Array, Floats

_CARD = slice(2, None)  # of a situation
_DIVERGED = 1e12  # points


def _ask_everything(book: Rulebook, worth: Worth) -> None:
    """Fill the table of a worth that keeps one. A network's last digits depend on the batch that a
    card comes in, so a table filled as cards are met would differ in a resumed run."""
    if (size := math.prod(future_shape(book))) <= LARGEST_TABLE:
        for start in range(0, size, BLOCK):
            worth(cards_at(book, np.arange(start, min(start + BLOCK, size))))


class TDLearner(Learner[TDRecipe, CardValues]):
    network: ValueNetwork

    def __init__(self, recipe: TDRecipe, architecture: CardValues, weights: Weights) -> None:
        super().__init__(recipe, architecture, weights)
        self.network = network = ValueNetwork(architecture, layout_of(recipe.rules))
        network.load_weights(weights)
        network.to(get_device(recipe.device))
        learned = [*network.trunk.parameters(), *network.head.parameters()]
        settings = recipe.optimizer == "muon", recipe.learning_rate, recipe.weight_decay
        self.optimizer = build_optimizer(network.trunk, learned, *settings)
        self._games = TrainingGames(recipe.n_envs, recipe.rules, 1 + (recipe.game == "versus"))
        self._games.seed(recipe.seed)
        self._games.restart()
        self._book, self._slots = self._games.book, np.arange(recipe.n_envs)
        self._turns = new_turns(self._book)
        if recipe.game == "versus":
            self._worth = CardPlanner(recipe.rules, numpy_network(weights, "base.")).worth
            _ask_everything(self._book, self._worth)
            self._chances = WinChances(recipe.rules, self._worth, network.outputs)
        else:
            self._worth = self._own_worth

    @classmethod
    def begin(cls, recipe: TDRecipe) -> tuple[CardValues, Weights]:
        own, layout = CardValues(net_arch=recipe.net_arch), layout_of(recipe.rules)
        if recipe.start_from is None:
            return own, ValueNetwork(own, layout).weights()
        theirs, earlier = load_start(recipe, CardValues)
        if recipe.game == "versus":
            base = theirs.base_net_arch or theirs.net_arch
            own = CardValues(net_arch=recipe.net_arch, base_net_arch=base, curves=recipe.curves)
            if theirs.base_net_arch is None:
                network = ValueNetwork(own, layout)
                network.base.load_weights(earlier)
                return own, network.weights()
        if theirs != own:
            curves = "" if theirs.base_net_arch is None else f", with curves: {theirs.curves}"
            raise misfit(recipe, theirs, curves)
        return own, earlier

    def learn(self, rollout: int) -> dict[str, float]:
        games, losses, updates = self._games, [], self.recipe.n_steps
        turn = self._versus_turn if self.recipe.game == "versus" else self._solitaire_turn
        for update in range(rollout * updates, (rollout + 1) * updates):
            loss = turn()
            self.optimizer.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            self.optimizer.step()
            losses.append(loss.item())
            # Cutting the first games short spreads them over the turns, as each batch should be.
            cut = self._slots % (games.players * self._book.n_boxes) == update
            games.restart(games.finished() | cut)
        return {"train/loss": float(np.mean(losses))}

    def state(self) -> dict[str, Array]:
        return {"games/states": self._games.states}

    def _own_worth(self, cards: Cards) -> Floats:
        worths = card_worth(self.network.outputs, cards)
        if not (np.abs(worths) < _DIVERGED).all():
            raise OverflowError("The cards' worths overflow.")
        return worths

    def _solitaire_turn(self) -> Tensor:
        """Play a turn in every game. The loss is the squared error, in points."""
        situations, seats = self._games.situations(self._slots), np.zeros_like(self._slots)
        endings, points = value_by_points(self._book, self._worth, situations)
        detours = random_endings(endings, self.recipe.random_endings)
        planned = play_as_planned(self._games, seats, points, detours, self._turns)
        cards = known_cards(self._book, *situations[:, _CARD].T)
        first_guess, unit = first_guess_and_unit(cards)
        learned = unit * self.network(card_features(cards))[:, 0]
        return torch.nn.functional.mse_loss(learned, self.network.tensor(planned - first_guess))

    def _versus_turn(self) -> Tensor:
        """Play a turn in every game. The loss is the cross-entropy of the waiting player's chance.

        A lead costs no pass of the network, so the turn is also planned at some made-up close ones.
        """
        games, book, network = self._games, self._book, self.network
        seats = games.holds_dice().argmax(axis=1)
        mover, waiter = games.states[self._slots, seats], games.states[self._slots, 1 - seats]
        situations, rivals = mover[:, engine.SITUATION], waiter[:, engine.SITUATION[_CARD]]
        waiting = known_cards(book, *rivals.T)
        moving = known_cards(book, *situations[:, _CARD].T)
        pairs = pair_up(self._worth, waiting, moving, self._slots)
        margins = pairs.spreads * np.random.standard_normal((self.recipe.leads, games.count))
        leads = np.rint(pairs.edges + margins).astype(np.int64)
        leads[0] = mover[:, engine.SCORE] - waiter[:, engine.SCORE]

        endings, points = value_by_points(book, self._worth, situations)
        wins = self._chances.after(endings, rivals, leads)
        values = np.where(points > BARRED, wins, BARRED).reshape(leads.size, -1)
        every = np.tile(situations, (len(leads), 1))
        lost = plan_endings(book, every, values, self._turns)[1].reshape(leads.shape)
        detours = random_endings(endings, self.recipe.random_endings)
        play_as_planned(games, seats, wins[0] + WIN_PER_POINT * points, detours, self._turns)

        spreads = network.tensor(pairs.spreads)
        logits, centres, widths = curves_of(network(pairs.features), spreads, torch)
        heights = (network.tensor(pairs.edges - leads)[..., None] - centres) / widths
        shares, log_sigmoid = logits.log_softmax(dim=1), torch.nn.functional.logsigmoid
        log_won = (shares + log_sigmoid(heights)).logsumexp(dim=2)
        log_lost = (shares + log_sigmoid(-heights)).logsumexp(dim=2)
        target = network.tensor(lost).clamp(0, 1)
        # Less the target's own entropy, so that a perfect fit shows as 0.
        entropy = torch.special.entr(target) + torch.special.entr(1 - target)
        errors: Tensor = -(target * log_lost + (1 - target) * log_won) - entropy
        # The chance against a last turn is planned, and never asked of the network.
        return (errors * network.tensor(waiting.turns_left > 0)).mean()
