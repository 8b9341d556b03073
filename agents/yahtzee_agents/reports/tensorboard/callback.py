"""`Charts` as a callback of Stable-Baselines3's."""

import numbers
from functools import partial
from pathlib import Path

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback

from yahtzee_agents.players.loading import AgentLike, shared_rules
from yahtzee_agents.players.sb3.live import env_target
from yahtzee_agents.reports.tensorboard.charts import Charts
from yahtzee_env import RulesLike
from yahtzee_env.support.errors import whole_number

MAX_POINTS = 100_000
_EPISODE_TAGS = {"r": "ep_rew_mean", "l": "ep_len_mean", "regret": "ep_regret_mean"}


class ChartsCallback(BaseCallback):
    """A Stable-Baselines3 callback that draws `Charts` for the model as it learns.

    Args:
        folder: As in `Charts`.
        rules: By default, those of the model's environment, which also gives any target.
        games: As in `Charts`.
        points: How many times to grade the model, beside once before it learns. The last time is
            with its final weights.
        rival: As in `Charts`.
        illegal_action: As in `evaluate`.

    Attributes:
        figures: The latest result of `Charts.record`.

    Raises:
        InputError: If `points` is invalid. The other arguments are checked when learning starts.
    """

    def __init__(
        self,
        folder: str | Path,
        rules: RulesLike | None = None,
        games: int = 1000,
        points: int = 40,
        rival: AgentLike | None = None,
        illegal_action: str | None = None,
    ) -> None:
        super().__init__()
        self._points = whole_number("points", points, 1, MAX_POINTS)
        self.figures: dict[str, float] = {}
        self._rules, self._games = rules, games
        self._new_charts = partial(Charts, folder, rival=rival, illegal_action=illegal_action)

    def _on_training_start(self) -> None:
        self._first, self._total = self.model.num_timesteps, int(self.locals["total_timesteps"])
        rules = shared_rules([self.model]) if self._rules is None else self._rules
        self._charts = self._new_charts(
            rules, self._games, self._total, target=env_target(self.model.env)
        )
        # A `learn` that goes on from the last has its first point already.
        self._drawn = 0 if self.figures and self._first else -1

    def _on_rollout_start(self) -> None:
        """The weights change only between rollouts."""
        done = self.model.num_timesteps - self._first
        point = done * self._points // max(self._total - self._first, 1)
        if point > self._drawn:
            self._drawn = point
            self._record()

    def _on_step(self) -> bool:
        return True

    def _on_training_end(self) -> None:
        self._record()

    def _record(self) -> None:
        step, games = self.model.num_timesteps, self.model.ep_info_buffer or ()
        self.figures = self._charts.record(self.model, step)
        logged = self.logger.name_to_value.items()
        values = {tag: float(value) for tag, value in logged if isinstance(value, numbers.Real)}
        for key, tag in _EPISODE_TAGS.items():
            if found := [game[key] for game in games if key in game]:
                values[f"rollout/{tag}"] = float(np.mean(found))
        self._charts.log(values, step)
