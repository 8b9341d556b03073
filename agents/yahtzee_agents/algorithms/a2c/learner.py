"""A2C, as the trainer runs it. SB3's own A2C takes no masks, so this rests on MaskablePPO."""

from yahtzee_agents.algorithms.a2c.recipe import A2CRecipe
from yahtzee_agents.algorithms.learner import Learner
from yahtzee_agents.algorithms.ppo.building import begin_network
from yahtzee_agents.algorithms.ppo.recipe import PPORecipe
from yahtzee_agents.players.networks.actor_critic import ActorCritic
from yahtzee_agents.players.networks.mlp import Weights
from yahtzee_env.support.arrays import Array

_ALWAYS_THE_SAME = ("train/approx_kl", "train/clip_fraction", "train/clip_range")


def _varying(figures: dict[str, float]) -> dict[str, float]:
    return {tag: value for tag, value in figures.items() if tag not in _ALWAYS_THE_SAME}


class A2CLearner(Learner[A2CRecipe, ActorCritic]):
    def __init__(self, recipe: A2CRecipe, architecture: ActorCritic, weights: Weights) -> None:
        super().__init__(recipe, architecture, weights)
        as_ppo = recipe.as_ppo()
        ppo: Learner[PPORecipe, ActorCritic] = as_ppo.learner_class()(as_ppo, architecture, weights)
        self._ppo = ppo
        self.network, self.optimizer = ppo.network, ppo.optimizer
        self.recent_games, self.queue = ppo.recent_games, ppo.queue

    @classmethod
    def begin(cls, recipe: A2CRecipe) -> tuple[ActorCritic, Weights]:
        return begin_network(recipe, recipe.merge_duplicate_keeps)

    def learn(self, rollout: int) -> dict[str, float]:
        return _varying(self._ppo.learn(rollout))

    def wait(self) -> dict[str, float]:
        return _varying(self._ppo.wait())

    def state(self) -> dict[str, Array]:
        return self._ppo.state()

    def restore(self, steps: int) -> None:
        self._ppo.restore(steps)
