"""SB3's DQN with action masks, on PPO's network: the policy, the replay buffer and the learner."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3 import DQN
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import PyTorchObs, ReplayBufferSamples, Schedule
from stable_baselines3.common.utils import ConstantSchedule
from stable_baselines3.dqn.policies import DQNPolicy
from torch import Tensor

from yahtzee_agents.algorithms.games import GameVecEnv, TrainingGames
from yahtzee_agents.algorithms.learner import BuildsOurNetwork, SB3Learner, policy_kwargs
from yahtzee_agents.algorithms.recipe import DQNRecipe
from yahtzee_agents.players.architecture import ActorCritic, Weights
from yahtzee_agents.players.networks import ADVANTAGE_SCALE, Network
from yahtzee_env import resolve_rules
from yahtzee_env.game.engine import N_FIELDS
from yahtzee_env.observation.decoding import legal_moves, states_of
from yahtzee_env.observation.encoding import encode_all, packed_view
from yahtzee_env.observation.layout import layout_of
from yahtzee_env.support.arrays import Array

# A solitaire observation needs only the last fields of a state, not the points in each box.
_POSITIONS = spaces.Box(-1, 2**31 - 1, (1, N_FIELDS), np.int32)


class MaskedQNetwork(BasePolicy):
    """Q is the critic's value plus the move's advantage, in the network's `value_unit`.

    Illegal moves and duplicate keeps have a Q of -inf. The best move is the one with the actor's
    highest output, so these weights play in the same way as PPO's.
    """

    def __init__(self, network: Network, *spaces: Any) -> None:
        super().__init__(*spaces)
        self.network = network

    def forward(self, observations: Tensor) -> Tensor:
        values, gains = self.parts(observations)
        return torch.add(values[:, None], gains, alpha=ADVANTAGE_SCALE)

    def parts(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        """The values, and the advantages before they are scaled."""
        network = self.network
        inputs = network.read(observations.float())
        legal = torch.as_tensor(legal_moves(observations.cpu().numpy(), network.layout))
        offered = legal.to(observations.device) & (inputs.prior_logits == 0)
        offered |= ~offered.any(1, True)  # a finished game's -inf would make SB3's target NaN
        _, logits, values = network.run(inputs)
        mean = logits.where(offered, 0).sum(1, True) / offered.sum(1, True)
        return values / network.value_unit, (logits - mean).where(offered, -torch.inf)

    def _predict(self, observation: PyTorchObs, deterministic: bool = True) -> Tensor:
        assert isinstance(observation, Tensor)
        return self.parts(observation)[1].argmax(1)


class MaskedDQNPolicy(BuildsOurNetwork, DQNPolicy):
    def make_q_net(self) -> Any:
        return MaskedQNetwork(self.new_network(), self.observation_space, self.action_space)

    def _build(self, lr_schedule: Schedule) -> None:
        super()._build(lr_schedule)
        network: Any = self.q_net.network
        self.optimizer = self.new_optimizer(network, lr_schedule(1))


class PositionBuffer(ReplayBuffer):
    """Stores each position once, in a tenth of its observation's size.

    A step leads to the next row's, unless it ended the game.
    """

    def __init__(
        self, buffer_size: int, _: spaces.Space[Any], *args: Any, rules: str, **kwargs: Any
    ) -> None:
        kwargs |= {"optimize_memory_usage": True, "handle_timeout_termination": False}
        super().__init__(buffer_size, _POSITIONS, *args, **kwargs)
        self._layout = layout_of(resolve_rules(rules))

    def add(self, obs: Array, next_obs: Array, *args: Any, **kwargs: Any) -> None:
        before, after = (states_of(o, self._layout)[..., -N_FIELDS:] for o in (obs, next_obs))
        super().add(before, after, *args, **kwargs)

    def arrays(self) -> dict[str, Array]:
        """The buffer's own arrays, which a checkpoint saves and restores in place."""
        steps = {"actions": self.actions, "rewards": self.rewards, "dones": self.dones}
        return {"states": self.observations} | steps

    def restore(self, steps: int) -> None:
        """Set the write position to where it is after `steps` steps."""
        laps, self.pos = divmod(steps // self.n_envs, self.buffer_size)
        self.full = laps > 0

    def _get_samples(self, batch_inds: Array, env: Any = None) -> ReplayBufferSamples:
        samples = super()._get_samples(batch_inds)
        return samples._replace(
            observations=self._observe(samples.observations),
            next_observations=self._observe(samples.next_observations),
        )

    def _observe(self, positions: Tensor) -> Tensor:
        layout, states = self._layout, positions.cpu().numpy().astype(np.int64)
        observations = np.empty((len(states), layout.size), np.float32)
        masks = np.empty((len(states), layout.rulebook.n_actions), np.int8)
        encode_all(packed_view(layout), states, 0, observations, masks)
        return self.to_torch(observations, copy=False)


class MaskedDQN(DQN):
    """Needs a `MaskedDQNPolicy`. With `double_q`, the online network picks the target's action."""

    q_net: MaskedQNetwork  # type: ignore[assignment]
    q_net_target: MaskedQNetwork  # type: ignore[assignment]

    def __init__(self, *args: Any, double_q: bool = False, **kwargs: Any) -> None:
        self.double_q = double_q
        super().__init__(*args, **kwargs)

    def predict(
        self,
        observation: Any,
        state: tuple[Array, ...] | None = None,
        episode_start: Array | None = None,
        deterministic: bool = False,
    ) -> tuple[Array, tuple[Array, ...] | None]:
        return self._choose(observation, 0 if deterministic else self.exploration_rate), state

    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        assert self.replay_buffer is not None
        optimizer, losses = self.policy.optimizer, []
        self._update_learning_rate(optimizer)
        for _ in range(gradient_steps):
            loss = self._loss(self.replay_buffer.sample(batch_size))
            optimizer.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            torch.nn.utils.clip_grad_norm_(self.q_net.parameters(), self.max_grad_norm)
            optimizer.step()
            losses.append(loss.item())
        self._n_updates += gradient_steps
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")
        self.logger.record("train/loss", np.mean(losses))

    def _loss(self, batch: ReplayBufferSamples) -> Tensor:
        with torch.no_grad():
            after = self.q_net_target(batch.next_observations)
            chooser = self.q_net(batch.next_observations) if self.double_q else after
            to_come = after.gather(1, chooser.max(1, keepdim=True).indices)
            rewards = batch.rewards / self.q_net.network.value_unit
            targets = rewards + self.gamma * to_come.where(batch.dones == 0, 0)
        taken = self.q_net(batch.observations).gather(1, batch.actions)
        # Huber's loss, which SB3 uses, would undervalue rare large rewards such as a Yahtzee.
        return torch.nn.functional.mse_loss(taken, targets)

    def _sample_action(
        self, learning_starts: int, action_noise: Any = None, n_envs: int = 1
    ) -> tuple[Array, Array]:
        rate = 1.0 if self.num_timesteps < learning_starts else self.exploration_rate
        actions = self._choose(self._last_obs, rate)
        return actions, actions

    def _choose(self, observation: Any, exploration_rate: float) -> Array:
        """Epsilon-greedy with a draw for each game. SB3 makes one draw for the whole batch."""
        observations, is_batch = self.policy.obs_to_tensor(observation)
        assert isinstance(observations, Tensor)
        with torch.no_grad():
            advantages = self.q_net.parts(observations)[1].cpu().numpy()
        if exploration_rate:
            explorers = np.flatnonzero(np.random.random(len(advantages)) < exploration_rate)
            offered = advantages[explorers] != -np.inf
            advantages[explorers] = np.where(offered, np.random.random(offered.shape), -1)
        actions: Array = advantages.argmax(1)
        return actions if is_batch else actions.squeeze(0)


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


class DQNLearner(SB3Learner[DQNRecipe]):
    model: MaskedDQN

    def __init__(self, recipe: DQNRecipe, architecture: ActorCritic, weights: Weights) -> None:
        super().__init__(recipe, architecture, weights)
        env = GameVecEnv(TrainingGames(recipe.n_envs, recipe.rules), "raise", full_infos=False)
        self.model = _build_model(recipe, architecture, env)
        self.network = self.model.q_net.network
        if weights:
            self.network.load_weights(weights)
        self._target_weights = self.network.weights()
        self.attach(env)

    def learn(self, rollout: int) -> dict[str, float]:
        recipe, model = self.recipe, self.model
        model.exploration_rate = recipe.exploration_rate_at(rollout)
        model.exploration_schedule = ConstantSchedule(model.exploration_rate)
        model.learn(recipe.rollout_size, self.callback, None, reset_num_timesteps=False)  # type: ignore[arg-type]
        loss = model.logger.name_to_value["train/loss"]  # 0 before `learning_starts`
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
        assert isinstance(self.model.replay_buffer, PositionBuffer)
        self.model.replay_buffer.restore(steps)
        self.model._n_calls = steps // self.model.n_envs
        super().restore(steps)
