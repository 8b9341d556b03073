"""MaskablePPO, computing the same losses and gradients in a fraction of the time."""

from collections import deque
from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.buffers import MaskableRolloutBuffer
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.utils import explained_variance
from stable_baselines3.common.vec_env import VecEnv

from yahtzee_agents.algorithms.ppo import loss
from yahtzee_agents.algorithms.ppo.actor_kernels import (
    Actor,
    actor_gradients,
    new_moves,
    sample_moves,
)
from yahtzee_agents.algorithms.ppo.network import Features, Network
from yahtzee_agents.algorithms.ppo.policy import YahtzeePolicy
from yahtzee_agents.players.networks.mlp import NEVER
from yahtzee_env import InputError
from yahtzee_env.support.arrays import Array


def _actor(network: Network) -> Actor:
    return Actor(network.actor.weight.detach().numpy(), network.actor.bias.detach().numpy())


def masked_features(network: Network, observations: Array, masks: Array) -> Features:
    features = network.read(torch.as_tensor(observations))
    priors = np.where(masks, features.prior_logits.numpy(), np.float32(NEVER))
    return features._replace(prior_logits=torch.from_numpy(priors))


class _Buffer(MaskableRolloutBuffer):
    def get(self, batch_size: int | None = None) -> Any:
        """Leave out a last minibatch of one, whose advantage the stock update makes NaN."""
        for number, batch in enumerate(super().get(batch_size)):
            if len(batch.actions) > 1 or number == 0 or batch_size == 1:
                yield batch


class YahtzeePPO(MaskablePPO):
    """Fast with an unfrozen `YahtzeePolicy` on the CPU. Anything else takes the stock path."""

    _rollout_features: list[Features] | None = None

    def _setup_model(self) -> None:
        if self.rollout_buffer_class in (None, MaskableRolloutBuffer):
            self.rollout_buffer_class = _Buffer
        super()._setup_model()

    def restore(self, observations: Array, steps: int, recent_games: deque[Any]) -> None:
        """Go on from games in progress, at the next `learn(reset_num_timesteps=False)`."""
        self._last_obs, self.num_timesteps = observations, steps
        self._last_episode_starts = np.zeros(len(observations), bool)
        self.ep_info_buffer, self.ep_success_buffer = recent_games, deque()

    def collect_rollouts(
        self,
        env: VecEnv,
        callback: BaseCallback,
        rollout_buffer: RolloutBuffer,
        n_rollout_steps: int,
        use_masking: bool = True,
    ) -> bool:
        self._rollout_features = None
        if not (use_masking and self._has_fast_path()):
            return super().collect_rollouts(
                env, callback, rollout_buffer, n_rollout_steps, use_masking
            )
        assert isinstance(self.policy, YahtzeePolicy)
        network, rollout_features = self.policy.network, []
        moves = new_moves(network.layout.rulebook)
        buffer = self.rollout_buffer
        buffer.pos, buffer.full = 0, False
        if buffer.generator_ready:  # the stock path has flattened it
            buffer.reset()
        callback.on_rollout_start()
        for _ in range(n_rollout_steps):
            assert isinstance(self._last_obs, np.ndarray)
            action_masks = np.asarray(env.env_method("action_masks"))
            with torch.no_grad():
                features = masked_features(network, self._last_obs, action_masks)
                hidden = network.hidden(features.inputs)
                values = network.values(hidden, features.prior_values)
            actions, log_probs = np.empty(env.num_envs, np.int64), torch.empty(env.num_envs)
            sample_moves(
                _actor(network),
                hidden.numpy(),
                features.rolls.numpy(),
                features.prior_logits.numpy(),
                torch.rand(env.num_envs).numpy(),
                moves,
                actions,
                log_probs.numpy(),
            )
            new_obs, rewards, dones, infos = env.step(actions)
            self.num_timesteps += env.num_envs
            callback.update_locals(locals())
            if not callback.on_step():
                return False
            self._end_games(np.flatnonzero(dones).tolist(), infos, rewards)
            starts: Any = self._last_episode_starts
            buffer.add(
                self._last_obs,
                actions,
                rewards,
                starts,
                values,
                log_probs,
                action_masks=action_masks,
            )
            rollout_features.append(features)
            self._last_obs, self._last_episode_starts = new_obs, dones  # type: ignore[assignment]
        with torch.no_grad():
            last_values = network.forward_critic(torch.as_tensor(new_obs))
        buffer.compute_returns_and_advantage(last_values, dones)
        self._rollout_features = rollout_features
        callback.on_rollout_end()
        return True

    def train(self) -> None:
        if self._rollout_features is None:
            return super().train()
        buffer, optimizer = self.rollout_buffer, self.policy.optimizer
        self._update_learning_rate(optimizer)
        clip_range = self.clip_range(self._current_progress_remaining)  # type: ignore[operator]
        columns = [torch.cat(column) for column in zip(*self._rollout_features, strict=True)]
        samples = (buffer.actions, buffer.log_probs, buffer.advantages, buffer.returns)
        columns += [torch.from_numpy(array).flatten() for array in samples]
        self._rollout_features, size, losses = None, len(columns[0]), []
        for _ in range(self.n_epochs):
            for rows in torch.randperm(size).split(self.batch_size or size):  # type: ignore[no-untyped-call]
                batch = [column.index_select(0, rows) for column in columns]
                optimizer.zero_grad()
                losses.append(self.backward(*loss.minibatch_of(batch), clip_range))
                torch.nn.utils.clip_grad_norm_(self.policy.parameters(), self.max_grad_norm)
                optimizer.step()
            self._n_updates += 1

        record = self.logger.record
        for tag in losses[0]:
            record(tag, np.mean([figures[tag] for figures in losses]))
        fit = explained_variance(buffer.values.flatten(), buffer.returns.flatten())
        record("train/explained_variance", fit)
        record("train/n_updates", self._n_updates, exclude="tensorboard")
        record("train/clip_range", clip_range)
        return None

    def backward(
        self, features: Features, samples: loss.Samples, clip_range: float
    ) -> dict[str, float]:
        """Set every weight's gradient for one minibatch, and return the losses."""
        assert isinstance(self.policy, YahtzeePolicy)
        network = self.policy.network
        actions, old_log_probs, advantages, returns = samples
        if self.normalize_advantage:
            advantages = loss.normalised(advantages)
        hidden = network.hidden(features.inputs)
        # Cut the graph here, so that the actor's kernel can add to the critic's gradient.
        shared = hidden.detach().requires_grad_()
        value_loss = loss.value_loss(network, shared, features, returns)
        (self.vf_coef * value_loss).backward()  # type: ignore[no-untyped-call]
        assert shared.grad is not None
        weight, bias = network.actor.weight, network.actor.bias
        weight.grad, bias.grad = torch.zeros_like(weight), torch.zeros_like(bias)
        actor_terms = actor_gradients(
            _actor(network),
            shared.detach().numpy(),
            features.rolls.numpy(),
            features.prior_logits.numpy(),
            (actions.numpy(), old_log_probs.numpy(), advantages.numpy()),
            float(clip_range),
            float(self.ent_coef),
            new_moves(network.layout.rulebook),
            Actor(weight.grad.numpy(), bias.grad.numpy()),
            shared.grad.numpy(),
        )
        hidden.backward(shared.grad)  # type: ignore[no-untyped-call]
        return loss.losses(actor_terms, value_loss.item(), self.ent_coef, self.vf_coef)

    def _has_fast_path(self) -> bool:
        if not isinstance(self.policy, YahtzeePolicy):
            return False
        learned = [weight.requires_grad for weight in self.policy.network.learned_parameters()]
        if sum(weight.requires_grad for weight in self.policy.parameters()) > sum(learned):
            raise InputError("A table player's base cannot be trained, so leave it frozen.")
        if not any(learned):
            raise InputError("Every layer is frozen, so there is nothing to train.")
        plain_ppo = self.target_kl is None and self.clip_range_vf is None
        return plain_ppo and self.device.type == "cpu" and all(learned)

    def _end_games(self, ended: list[int], infos: list[dict[str, Any]], rewards: Array) -> None:
        self._update_info_buffer([infos[game] for game in ended], np.ones(len(ended), bool))
        for game in ended:
            if infos[game].get("TimeLimit.truncated"):
                last = self.policy.obs_to_tensor(infos[game]["terminal_observation"])[0]
                with torch.no_grad():
                    rewards[game] += self.gamma * self.policy.predict_values(last).item()

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_rollout_features", "rollout_buffer_class"]
