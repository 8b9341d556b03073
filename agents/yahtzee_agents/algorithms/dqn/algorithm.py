"""SB3's DQN, with only legal moves in its exploration and its targets."""

from collections import deque
from typing import Any

import numpy as np
import torch
from stable_baselines3 import DQN
from stable_baselines3.common.type_aliases import ReplayBufferSamples
from torch import Tensor

from yahtzee_agents.algorithms.dqn.policy import MaskedQNetwork
from yahtzee_agents.algorithms.dqn.replay import PositionBuffer
from yahtzee_env.support.arrays import Array


class MaskedDQN(DQN):
    """Needs a `MaskedDQNPolicy`. With `double_q`, the online network picks the target's action."""

    q_net: MaskedQNetwork  # type: ignore[assignment]
    q_net_target: MaskedQNetwork  # type: ignore[assignment]

    def __init__(self, *args: Any, double_q: bool = False, **kwargs: Any) -> None:
        self.double_q = double_q
        super().__init__(*args, **kwargs)

    def restore(self, observations: Array, steps: int, recent_games: deque[Any]) -> None:
        """Restore games in progress, for the next `learn(reset_num_timesteps=False)`."""
        assert isinstance(self.replay_buffer, PositionBuffer)
        self.replay_buffer.restore(steps)
        self._last_obs, self.num_timesteps = observations, steps
        self._n_calls = steps // self.n_envs
        self.ep_info_buffer, self.ep_success_buffer = recent_games, deque()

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
            targets = rewards + (1 - batch.dones) * self.gamma * to_come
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
