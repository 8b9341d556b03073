"""PPO's settings."""

import math
from collections.abc import Iterator
from typing import Annotated, ClassVar

from pydantic import Field

from yahtzee_agents.algorithms.recipe import (
    BatchSize,
    Decay,
    Fraction,
    Name,
    NotNegative,
    Positive,
    Recipe,
    Unscheduled,
)
from yahtzee_agents.support.schema import Whole
from yahtzee_env.game.settings import MAX_BOXES


class PolicyGradientRecipe(Recipe):
    """The keys that PPO and A2C share."""

    plays_for_target: ClassVar = True
    divergence_hint: ClassVar[str] = "learning_rate, weight_decay, vf_coef or ent_coef"

    merge_duplicate_keeps: bool = True
    gamma: Fraction = 1.0
    gae_lambda: Fraction = 0.1
    vf_coef: NotNegative = 12.0
    ent_coef: NotNegative = 0.2
    ent_decay: Decay = "linear"
    max_grad_norm: Positive = 1.0
    compile: bool = False

    def ent_coef_at(self, rollout: int) -> float:
        return self.ent_coef * self.share_left(self.ent_decay, rollout)


class PPORecipe(PolicyGradientRecipe):
    learners: ClassVar = {
        "numba": f"{__package__}.learner:PPOLearner",
        "torch": f"{__package__}.torch_learner:TorchPPOLearner",
    }
    plays_versus: ClassVar = True

    algorithm: Name = "ppo"
    last_turns: Annotated[Whole, Field(ge=1, le=MAX_BOXES)] = 4
    batch_size: BatchSize = 2048
    n_epochs: Annotated[Whole, Field(ge=1, le=100)] = 1
    clip_range: Unscheduled = 0.2

    @property
    def largest_batch(self) -> int:
        return max(self.n_envs, min(self.batch_size, self.rollout_size))

    @property
    def updates(self) -> int:
        return self.n_epochs * math.ceil(self.rollout_size / self.batch_size)

    def remarks(self) -> Iterator[str]:
        if self.game == "solitaire" and self.last_turns != PPORecipe().last_turns:
            yield "last_turns has no effect without game: versus."
        if self.batch_size > self.rollout_size:
            yield f"batch_size is cut to {self.one_rollout()}."
        yield from super().remarks()
