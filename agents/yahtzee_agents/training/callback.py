"""`Charts` as a callback of Stable-Baselines3's."""

import numbers
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback

from yahtzee_agents.players.loading import AgentLike, load_agent, shared_rules
from yahtzee_agents.players.sb3 import env_target
from yahtzee_agents.training.charts import Charts
from yahtzee_env import RulesLike
from yahtzee_env.support.errors import whole_number

MAX_POINTS = 100_000
_EPISODE_TAGS = {"r": "ep_rew_mean", "l": "ep_len_mean", "regret": "ep_regret_mean"}


class ChartsCallback(BaseCallback):
    """A Stable-Baselines3 callback that draws `Charts` for the model as it learns.

    Inside another callback, such as `EveryNTimesteps`, it grades the model when that one calls it,
    up to `points` times. SB3 does not tell it there when learning ends, so no last point is added.

    Args:
        folder: As in `Charts`.
        rules: By default, those of the model's environment, which also gives any target.
        games: As in `Charts`.
        points: How many times to grade the model, beside once before it learns. The last time is
            with its final weights.
        rival: As in `Charts`.
        illegal_action: As in `evaluate`.
        preprocess: As in `load_agent`.
        regret_turns: As in `Charts`.
        exploitability: As in `Charts`.
        resume: As in `Charts`. It is not needed when this callback is used again for a `learn` that
            goes on counting steps.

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
        preprocess: Any = None,
        regret_turns: int | str | None = None,
        exploitability: bool = False,
        resume: bool = False,
    ) -> None:
        super().__init__()
        self._points = whole_number("points", points, 1, MAX_POINTS)
        self.figures: dict[str, float] = {}
        self._rules, self._games, self._preprocess = rules, games, preprocess
        self._resume = resume
        self._new_charts = partial(
            Charts,
            folder,
            rival=rival,
            illegal_action=illegal_action,
            regret_turns=regret_turns,
            exploitability=exploitability,
        )

    def _init_callback(self) -> None:
        """Every parent passes this on, unlike the start of training."""
        self._first, self._total = self.model.num_timesteps, int(self.model._total_timesteps)
        self._game = shared_rules([self.model]) if self._rules is None else self._rules
        goes_on, target = bool(self.figures and self._first), env_target(self.model.env)
        self._charts = self._new_charts(
            self._game, self._games, self._total, target=target, resume=goes_on or self._resume
        )
        self._drawn = 0 if goes_on else -1  # the last `learn` drew this one's first point
        self._sees_rollouts = False

    def _on_training_start(self) -> None:
        self._record_if_due()

    def _on_rollout_start(self) -> None:
        """The weights change only between rollouts."""
        self._sees_rollouts = True
        self._record_if_due()

    def _on_step(self) -> bool:
        if not self._sees_rollouts:  # a callback inside another gets only steps
            self._record_if_due()
        return True

    def _on_training_end(self) -> None:
        self._record()

    def _record_if_due(self) -> None:
        done = self.model.num_timesteps - self._first
        point = done * self._points // max(self._total - self._first, 1)
        if point > self._drawn:
            self._drawn = point
            self._record()

    def _record(self) -> None:
        step, games = self.model.num_timesteps, self.model.ep_info_buffer or ()
        agent: AgentLike = self.model
        if self._preprocess is not None:
            agent = load_agent(self.model, self._game, preprocess=self._preprocess)
        self.figures = self._charts.record(agent, step)
        logged = self.logger.name_to_value.items()
        values = {tag: float(value) for tag, value in logged if isinstance(value, numbers.Real)}
        for key, tag in _EPISODE_TAGS.items():
            if found := [game[key] for game in games if key in game]:
                values[f"rollout/{tag}"] = float(np.mean(found))
        self._charts.log(values, step)
