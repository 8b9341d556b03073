"""Temporal-difference learning of afterstate values.

Each turn is planned on the network's values of the possible afterstates. The plan's expected value
before the first roll is the target for the card that the turn began with, so a target has no noise
from the dice.
"""

import numpy as np
from stable_baselines3.common.utils import get_device

from yahtzee_agents.algorithms.games import TrainingGames
from yahtzee_agents.algorithms.learner import Learner, load_start, misfit
from yahtzee_agents.algorithms.muon import build_optimizer
from yahtzee_agents.algorithms.recipe import TDRecipe
from yahtzee_agents.algorithms.td.self_play import SelfPlay
from yahtzee_agents.algorithms.td.solitaire import Solitaire
from yahtzee_agents.players.networks.architecture import CardValues, Weights
from yahtzee_agents.players.networks.td.network import ValueNetwork
from yahtzee_env.support.arrays import Array


class TDLearner(Learner[TDRecipe, CardValues]):
    network: ValueNetwork

    def __init__(self, recipe: TDRecipe, architecture: CardValues, weights: Weights) -> None:
        super().__init__(recipe, architecture, weights)
        self.network = network = ValueNetwork(architecture, recipe.rules)
        network.load_weights(weights)
        network.to(get_device(recipe.device))
        settings = recipe.optimizer == "muon", recipe.learning_rate, recipe.weight_decay
        self.optimizer = build_optimizer(network, *settings)
        is_versus = recipe.game == "versus"
        self._games = games = TrainingGames(recipe.n_envs, recipe.rules, 2 if is_versus else 1)
        games.seed(recipe.seed)
        games.restart()
        self._play_turn = (SelfPlay if is_versus else Solitaire)(recipe, network, games).play_turn

    @classmethod
    def begin(cls, recipe: TDRecipe) -> tuple[CardValues, Weights]:
        if recipe.start_from is None:
            own = CardValues(net_arch=recipe.net_arch, bonus_chances=recipe.bonus_chances)
            return own, ValueNetwork(own, recipe.rules).weights()
        theirs, earlier = load_start(recipe, CardValues)
        own = CardValues(net_arch=recipe.net_arch, bonus_chances=theirs.bonus_chances)
        if recipe.game == "versus":
            base = theirs.base_net_arch or theirs.net_arch
            own = CardValues(
                net_arch=recipe.net_arch,
                base_net_arch=base,
                curves=recipe.curves,
                search_turns=recipe.search_turns,
                bonus_chances=theirs.bonus_chances,
            )
            if theirs.base_net_arch is None:
                network = ValueNetwork(own, recipe.rules)
                network.base.load_weights(earlier)
                return own, network.weights()
        if theirs.model_copy(update={"search_turns": own.search_turns}) != own:
            curves = "" if theirs.base_net_arch is None else f", with curves: {theirs.curves}"
            raise misfit(recipe, theirs, curves)
        return own, earlier

    def learn(self, rollout: int) -> dict[str, float]:
        games, losses, updates = self._games, [], self.recipe.n_steps
        for update in range(rollout * updates, (rollout + 1) * updates):
            loss = self._play_turn()
            self.optimizer.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            self.optimizer.step()
            losses.append(loss.item())
            # Cut the first games short at different points, so that each batch covers every turn.
            cut = np.arange(games.count) % (games.players * games.book.n_boxes) == update
            games.restart(games.finished() | cut)
        return {"train/loss": float(np.mean(losses))}

    def state(self) -> dict[str, Array]:
        return {"games/states": self._games.states}
