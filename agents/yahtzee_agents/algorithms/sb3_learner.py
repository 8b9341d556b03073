"""What the learners that rest on a Stable-Baselines3 model share."""

from collections import deque

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import ConvertCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import ConstantSchedule

from yahtzee_agents.algorithms.learner import Learner, R
from yahtzee_agents.algorithms.policy import begin_network
from yahtzee_agents.algorithms.vec_env import GameVecEnv
from yahtzee_agents.players.networks.architecture import ActorCritic, Weights
from yahtzee_env.support.arrays import Array


class SB3Learner(Learner[R, ActorCritic]):
    model: BaseAlgorithm

    @classmethod
    def begin(cls, recipe: R) -> tuple[ActorCritic, Weights]:
        return begin_network(recipe)

    def attach(self, env: GameVecEnv) -> None:
        """Have the model play in `env`, and deal the first games."""
        self.env = self.model.env = env
        self.optimizer = self.model.policy.optimizer
        self.model.set_logger(Logger(None, []))
        # Each `learn` would make a callback of its own, in a cycle that holds a whole rollout.
        self.callback = ConvertCallback(None)
        self.callback.init_callback(self.model)
        env.seed(self.recipe.seed)
        env.reset()

    def set_learning_rate(self, rate: float) -> None:
        self.model.lr_schedule = ConstantSchedule(rate)

    def state(self) -> dict[str, Array]:
        return {f"games/{name}": array for name, array in self.env.in_progress().items()}

    def restore(self, steps: int) -> None:
        """Set what SB3's `learn` would have, so that it goes on with the games in progress."""
        model = self.model
        model._last_obs, model.num_timesteps = self.env.look(), steps
        model._last_episode_starts = np.zeros(self.env.num_envs, bool)
        model.ep_info_buffer, model.ep_success_buffer = self.recent_games, deque()
