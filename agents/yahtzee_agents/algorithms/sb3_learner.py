"""What the learners that rest on a Stable-Baselines3 model share."""

from typing import Any

from stable_baselines3.common.callbacks import ConvertCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import ConstantSchedule

from yahtzee_agents.algorithms.learner import A, Learner, R
from yahtzee_agents.algorithms.vec_env import GameVecEnv
from yahtzee_env.support.arrays import Array


class SB3Learner(Learner[R, A]):
    """Its model needs a `restore(observations, steps, recent_games)`, to go on in mid-run."""

    def attach(self, model: Any, env: GameVecEnv) -> None:
        """Train `model`, which plays in `env`, and deal the first games."""
        self._model, self._env, self.optimizer = model, env, model.policy.optimizer
        model.set_logger(Logger(None, []))
        # Each `learn` would make a callback of its own, in a cycle that holds a whole rollout.
        self._callback = ConvertCallback(None)
        env.seed(self.recipe.seed)
        env.reset()

    def run_model(self, rollout: int) -> dict[str, float]:
        """Have the model learn from one rollout, and return what it logged."""
        model = self._model
        model.lr_schedule = ConstantSchedule(self.recipe.learning_rate_at(rollout))
        model.learn(self.recipe.rollout_size, self._callback, None, reset_num_timesteps=False)
        return dict(model.logger.name_to_value)

    def state(self) -> dict[str, Array]:
        return {f"games/{name}": array for name, array in self._env.in_progress().items()}

    def restore(self, steps: int) -> None:
        self._model.restore(self._env.look(), steps, self.recent_games)
