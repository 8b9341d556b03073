"""A2C, as the trainer runs it. SB3's own A2C takes no masks, so this rests on MaskablePPO."""

from yahtzee_agents.a2c.recipe import A2CRecipe
from yahtzee_agents.learning.learner import Learner
from yahtzee_agents.players.networks.actor_critic import ActorCritic
from yahtzee_agents.players.networks.mlp import Weights
from yahtzee_agents.ppo.building import begin_network
from yahtzee_agents.ppo.learner import PPOLearner
from yahtzee_env.support.arrays import Array

_ALWAYS_THE_SAME = ("train/approx_kl", "train/clip_fraction", "train/clip_range")


class A2CLearner(Learner[A2CRecipe, ActorCritic]):
    def __init__(self, recipe: A2CRecipe, architecture: ActorCritic, weights: Weights) -> None:
        super().__init__(recipe, architecture, weights)
        self._ppo = ppo = PPOLearner(recipe.as_ppo(), architecture, weights)
        self.network, self.optimizer = ppo.network, ppo.optimizer
        self.recent_games = ppo.recent_games

    @classmethod
    def begin(cls, recipe: A2CRecipe) -> tuple[ActorCritic, Weights]:
        return begin_network(recipe, recipe.merge_duplicate_keeps)

    def learn(self, rollout: int) -> dict[str, float]:
        figures = self._ppo.learn(rollout)
        return {tag: value for tag, value in figures.items() if tag not in _ALWAYS_THE_SAME}

    def state(self) -> dict[str, Array]:
        return self._ppo.state()

    def take_up(self, steps: int) -> None:
        self._ppo.take_up(steps)
