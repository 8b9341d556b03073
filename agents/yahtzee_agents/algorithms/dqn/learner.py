"""DQN, as the trainer runs it."""

from stable_baselines3.common.utils import ConstantSchedule

from yahtzee_agents.algorithms.dqn.algorithm import MaskedDQN
from yahtzee_agents.algorithms.dqn.policy import MaskedDQNPolicy
from yahtzee_agents.algorithms.dqn.recipe import DQNRecipe
from yahtzee_agents.algorithms.dqn.replay import PositionBuffer
from yahtzee_agents.algorithms.games import TrainingGames
from yahtzee_agents.algorithms.ppo.building import begin_network, policy_kwargs
from yahtzee_agents.algorithms.sb3_learner import SB3Learner
from yahtzee_agents.algorithms.vec_env import GameVecEnv
from yahtzee_agents.players.networks.actor_critic import ActorCritic
from yahtzee_agents.players.networks.mlp import Weights
from yahtzee_env.support.arrays import Array


def _build_model(recipe: DQNRecipe, architecture: ActorCritic, env: GameVecEnv) -> MaskedDQN:
    return MaskedDQN(
        MaskedDQNPolicy,
        env,
        learning_rate=recipe.learning_rate,
        # A buffer larger than the run would only slow its checkpoints.
        buffer_size=min(recipe.buffer_size, recipe.steps + 2 * recipe.n_envs),
        learning_starts=recipe.learning_starts,
        batch_size=recipe.batch_size,
        tau=recipe.tau,
        gamma=recipe.gamma,
        train_freq=recipe.n_steps,
        gradient_steps=recipe.gradient_steps,
        replay_buffer_class=PositionBuffer,
        replay_buffer_kwargs={"rules": str(recipe.rules)},
        target_update_interval=recipe.target_interval,
        max_grad_norm=recipe.max_grad_norm,
        double_q=recipe.double_q,
        policy_kwargs=policy_kwargs(recipe, architecture, recipe.rules),
        device=recipe.device,
    )


class DQNLearner(SB3Learner[DQNRecipe, ActorCritic]):
    def __init__(self, recipe: DQNRecipe, architecture: ActorCritic, weights: Weights) -> None:
        super().__init__(recipe, architecture, weights)
        env = GameVecEnv(TrainingGames(recipe.n_envs, recipe.rules), "raise", full_infos=False)
        self.model = _build_model(recipe, architecture, env)
        self.network, self._target_weights = self.model.q_net.network, weights
        self.network.load_weights(weights)
        self.attach(self.model, env)

    @classmethod
    def begin(cls, recipe: DQNRecipe) -> tuple[ActorCritic, Weights]:
        return begin_network(recipe, recipe.merge_duplicate_keeps)

    def learn(self, rollout: int) -> dict[str, float]:
        recipe, model = self.recipe, self.model
        model.exploration_rate = recipe.exploration_rate_at(rollout)
        model.exploration_schedule = ConstantSchedule(model.exploration_rate)
        loss = self.run_model(rollout).get("train/loss", 0.0)  # none before `learning_starts`
        return {"train/loss": loss, "rollout/exploration_rate": model.exploration_rate}

    def state(self) -> dict[str, Array]:
        assert isinstance(self.model.replay_buffer, PositionBuffer)
        # On a GPU these arrays are copies, so `restore` loads what a checkpoint writes to them.
        self._target_weights = self.model.q_net_target.network.weights()
        parts = {"replay": self.model.replay_buffer.arrays(), "target": self._target_weights}
        own = {f"{part}/{name}": a for part in parts for name, a in parts[part].items()}
        return super().state() | own

    def restore(self, steps: int) -> None:
        self.model.q_net_target.network.load_weights(self._target_weights)
        super().restore(steps)
