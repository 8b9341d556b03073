"""The learner. It has its own file so that reading a recipe does not import torch."""

import torch
from torch import Tensor

from yahtzee_agents.algorithms.games import TrainingGames
from yahtzee_agents.algorithms.learner import Learner
from yahtzee_agents.algorithms.muon import build_optimizer
from yahtzee_agents.players.architecture import NEVER, ActorCritic, Weights
from yahtzee_agents.players.networks import build_network
from yahtzee_env.support.arrays import Array

from . import SarsaRecipe


class SarsaLearner(Learner[SarsaRecipe, ActorCritic]):
    def __init__(self, recipe: SarsaRecipe, architecture: ActorCritic, weights: Weights) -> None:
        super().__init__(recipe, architecture, weights)
        self.network = network = build_network(architecture, recipe.rules)
        if weights:
            network.load_weights(weights)
        self.optimizer = build_optimizer(
            network, recipe.optimizer == "muon", recipe.learning_rate, recipe.weight_decay
        )
        self.games = TrainingGames(recipe.n_envs, recipe.rules)
        self.games.seed(recipe.seed)
        self.games.restart()

    @classmethod
    def begin(cls, recipe: SarsaRecipe) -> tuple[ActorCritic, Weights]:
        return ActorCritic(net_arch=recipe.net_arch, merge_duplicate_keeps=False), {}

    def look(self) -> tuple[Tensor, Tensor]:
        """Each move's value, and the chance of making it."""
        observations, masks = map(torch.from_numpy, self.games.observe())
        logits, values = self.network(observations)
        legal = logits.detach().masked_fill(masks == 0, NEVER)
        return values + logits, (legal / self.recipe.temperature).softmax(dim=1)

    def learn(self, rollout: int) -> dict[str, float]:
        for _ in range(self.recipe.n_steps):
            values, chances = self.look()
            actions = chances.multinomial(1)
            rewards, over = self.games.move(actions.numpy())[0], self.games.finished()
            self.games.restart(over)
            with torch.no_grad():
                to_come = torch.mul(*self.look()).sum(dim=1) * torch.from_numpy(~over)
            targets = torch.from_numpy(rewards) + to_come
            loss = torch.nn.functional.mse_loss(values.gather(1, actions)[:, 0], targets)
            self.optimizer.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            self.optimizer.step()
        return {"train/loss": loss.item()}

    def state(self) -> dict[str, Array]:
        return {"games/states": self.games.states}
