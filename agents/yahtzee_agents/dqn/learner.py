"""DQN, as the trainer runs it."""

from typing import Any

from stable_baselines3.common.callbacks import ConvertCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import ConstantSchedule

from yahtzee_agents.dqn.algorithm import MaskedDQN
from yahtzee_agents.dqn.policy import MaskedDQNPolicy
from yahtzee_agents.dqn.recipe import DQNRecipe
from yahtzee_agents.dqn.replay import PositionBuffer
from yahtzee_agents.learning.games import TrainingGames
from yahtzee_agents.learning.learner import Learner, load_start, misfit
from yahtzee_agents.learning.vec_env import GameVecEnv
from yahtzee_agents.players.networks.actor_critic import ActorCritic
from yahtzee_agents.players.networks.mlp import Weights
from yahtzee_agents.ppo.versus_network import build_network
from yahtzee_env.support.arrays import Array


def _build_model(recipe: DQNRecipe, architecture: ActorCritic, env: GameVecEnv) -> MaskedDQN:
    rules = str(recipe.rules)
    return MaskedDQN(
        MaskedDQNPolicy,
        env,
        learning_rate=recipe.learning_rate,
        # Room that the run can never fill would only slow its checkpoints.
        buffer_size=min(recipe.buffer_size, recipe.steps + 2 * recipe.n_envs),
        learning_starts=recipe.learning_starts,
        batch_size=recipe.batch_size,
        tau=recipe.tau,
        gamma=recipe.gamma,
        train_freq=recipe.n_steps,
        gradient_steps=recipe.gradient_steps,
        replay_buffer_class=PositionBuffer,
        replay_buffer_kwargs={"rules": rules},
        target_update_interval=max(recipe.target_update_interval, recipe.n_envs),
        max_grad_norm=recipe.max_grad_norm,
        double_q=recipe.double_q,
        policy_kwargs={
            "architecture": architecture.model_dump(),
            "muon": recipe.optimizer == "muon",
            "weight_decay": recipe.weight_decay,
            "rules": rules,
        },
        device=recipe.device,
    )


class DQNLearner(Learner[DQNRecipe, ActorCritic]):
    def __init__(self, recipe: DQNRecipe, architecture: ActorCritic, weights: Weights) -> None:
        super().__init__(recipe, architecture, weights)
        self._env = GameVecEnv(TrainingGames(recipe.n_envs, recipe.rules), "raise", None, False)
        self.model = model = _build_model(recipe, architecture, self._env)
        model.set_logger(Logger(None, []))
        self.network, self.optimizer = model.q_net.network, model.policy.optimizer
        self.network.load_weights(weights)
        self._target_weights = weights
        # Each `learn` would make a callback of its own, in a cycle that holds its locals.
        self._callback = ConvertCallback(None)
        self._env.seed(recipe.seed)
        self._env.reset()

    @classmethod
    def begin(cls, recipe: DQNRecipe) -> tuple[ActorCritic, Weights]:
        own = ActorCritic(
            net_arch=recipe.net_arch, merge_duplicate_keeps=recipe.merge_duplicate_keeps
        )
        if recipe.start_from is None:
            return own, build_network(own, recipe.rules).weights()
        theirs, earlier = load_start(recipe, ActorCritic)
        if (theirs.net_arch, theirs.base_net_arch) != (own.net_arch, None):
            raise misfit(recipe, theirs)
        return own, earlier

    def learn(self, rollout: int) -> dict[str, float]:
        recipe, model = self.recipe, self.model
        model.lr_schedule = ConstantSchedule(recipe.learning_rate_at(rollout))
        model.exploration_rate = recipe.exploration_rate_at(rollout)
        model.exploration_schedule = ConstantSchedule(model.exploration_rate)
        no_logs: Any = None  # SB3 allows this, though its annotation does not
        model.learn(recipe.rollout_size, self._callback, no_logs, reset_num_timesteps=False)
        loss = model.logger.name_to_value.get("train/loss", 0.0)  # none before `learning_starts`
        return {"train/loss": loss, "rollout/exploration_rate": model.exploration_rate}

    def state(self) -> dict[str, Array]:
        assert isinstance(self.model.replay_buffer, PositionBuffer)
        # Off the CPU these are copies, so `take_up` puts back whatever is written to them.
        self._target_weights = self.model.q_net_target.network.weights()
        parts = {
            "games": self._env.in_progress(),
            "replay": self.model.replay_buffer.arrays(),
            "target": self._target_weights,
        }
        return {f"{part}/{name}": a for part in parts for name, a in parts[part].items()}

    def take_up(self, steps: int) -> None:
        self.model.q_net_target.network.load_weights(self._target_weights)
        self.model.take_up(self._env.look(), steps, self.recent_games)
