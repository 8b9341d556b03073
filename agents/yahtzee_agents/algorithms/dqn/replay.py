"""A replay buffer that stores positions, which are a tenth the size of their observations."""

from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.type_aliases import ReplayBufferSamples
from torch import Tensor

from yahtzee_env import resolve_rules
from yahtzee_env.game.engine import N_FIELDS
from yahtzee_env.observation.decoding import states_of
from yahtzee_env.observation.encoding import encode_all
from yahtzee_env.observation.layout import layout_of
from yahtzee_env.observation.view import packed_view
from yahtzee_env.support.arrays import Array

# A solitaire observation needs only the last fields of a state, not the points in each box.
_POSITIONS = spaces.Box(-1, 2**31 - 1, (1, N_FIELDS), np.int32)


class PositionBuffer(ReplayBuffer):
    """Stores each position once. A step leads to the next row's, unless it ended the game."""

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
