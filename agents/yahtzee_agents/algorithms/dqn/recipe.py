"""DQN's settings, under SB3's names."""

from collections.abc import Iterator
from typing import Annotated, ClassVar, Self

from pydantic import Field, model_validator

from yahtzee_agents.algorithms.recipe import (
    BatchSize,
    Count,
    Fraction,
    Name,
    NotNegative,
    Positive,
    Recipe,
    Steps,
    Unscheduled,
)
from yahtzee_agents.players.networks.architecture import Widths
from yahtzee_agents.support.schema import Real, Whole

MAX_BUFFER = 2**22  # 272 MiB of a checkpoint, which also has to hold the largest network four times

Share = Annotated[Real, Field(gt=0, le=1)]


class DQNRecipe(Recipe):
    learners: ClassVar = {"numba": f"{__package__}.learner:DQNLearner"}
    key_hints: ClassVar = {
        "train_freq": "Write 'n_steps': the steps of each game between two updates.",
        **dict.fromkeys(
            ("optimize_memory_usage", "replay_buffer_class", "replay_buffer_kwargs"),
            "Remove it: the replay buffer is fixed, but for 'buffer_size'.",
        ),
    }

    algorithm: Name = "dqn"
    total_timesteps: Steps = 7_000_000
    net_arch: Widths = [128, 128, 128]  # noqa: RUF012 - pydantic copies defaults
    n_envs: Count = 512
    n_steps: Count = 4
    learning_rate: Unscheduled = 8e-3
    weight_decay: NotNegative = 0.05

    merge_duplicate_keeps: bool = True
    buffer_size: Annotated[Whole, Field(ge=2, le=MAX_BUFFER)] = 500_000
    learning_starts: Annotated[Whole, Field(ge=0, le=10**12)] = 0
    batch_size: BatchSize = 1024
    gradient_steps: Annotated[Whole, Field(ge=1, le=2**12)] = 2
    gamma: Fraction = 1.0
    double_q: bool = False
    target_update_interval: Steps = 2048
    tau: Share = 0.2
    exploration_initial_eps: Fraction = 0.15
    exploration_final_eps: Fraction = 0.0
    exploration_fraction: Share = 1.0
    max_grad_norm: Positive = 10.0

    @property
    def largest_batch(self) -> int:
        return max(self.n_envs, self.batch_size)

    @property
    def target_interval(self) -> int:
        """The steps between target updates. As in SB3, one follows a step of all the games."""
        return max(self.target_update_interval // self.n_envs, 1) * self.n_envs

    def exploration_rate_at(self, rollout: int) -> float:
        gone = min(rollout / self.rollouts / self.exploration_fraction, 1)
        return (1 - gone) * self.exploration_initial_eps + gone * self.exploration_final_eps

    def remarks(self) -> Iterator[str]:
        if self.target_update_interval != self.target_interval:
            verb = "raised" if self.target_update_interval < self.n_envs else "cut"
            yield (
                f"target_update_interval is {verb} to {self.target_interval:,}, a multiple of "
                f"n_envs: the {self.n_envs:,} games all step at once."
            )
        yield from super().remarks()

    @model_validator(mode="after")
    def _check_replay(self) -> Self:
        if self.buffer_size < 2 * self.n_envs:
            raise ValueError(
                f"buffer_size must hold two steps of each of n_envs games: {2 * self.n_envs:,}."
            )
        if self.learning_starts >= self.steps:
            raise ValueError(
                f"learning_starts must be below the run's {self.steps:,} steps, or it never learns."
            )
        return self
