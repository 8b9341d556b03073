"""The settings that every run has. Each learner's recipe adds its own."""

import pkgutil
from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Literal, Self

import yaml
from pydantic import BeforeValidator, Field, model_validator

from yahtzee_agents.players.networks.architecture import Widths
from yahtzee_agents.support.schema import AnyCase, Real, RulesField, Schema, Target, Whole
from yahtzee_env import Rules
from yahtzee_env.game.targets import top_score
from yahtzee_env.support.errors import quoted

MAX_ROLLOUT = 2**21
MAX_CAPTURED = 1024  # each step or update adds some 200 kernels to a CUDA graph
MAX_BATCH_UNITS = 2**28  # hidden units times rows: 1 GiB for each copy that a pass keeps
# The keys that say where and how to work, and not what to learn. They may change in mid-run.
PLACEMENT_KEYS = {
    "device",
    "backend",
    "compile",
    "threads",
    "checkpoint_seconds",
    "keep_checkpoints",
}


def _no_zoo_schedule(value: Any) -> Any:
    if isinstance(value, str) and value.startswith("lin_"):
        raise ValueError(
            f"should be a number, such as {quoted(value[4:])}. "
            "The only schedules are 'learning_rate_decay' and 'ent_decay'."
        )
    return value


Name = Annotated[str, AnyCase]
Fraction = Annotated[Real, Field(ge=0, le=1)]
Positive = Annotated[Real, Field(gt=0)]
NotNegative = Annotated[Real, Field(ge=0)]
Unscheduled = Annotated[Positive, BeforeValidator(_no_zoo_schedule)]
Decay = Annotated[Literal["linear", "constant"], AnyCase]
Steps = Annotated[Whole, Field(ge=1, le=10**12)]
Count = Annotated[Whole, Field(ge=1, le=2**17)]
BatchSize = Annotated[Whole, Field(ge=2, le=2**18)]


class Recipe(Schema):
    """docs/training.md explains each key. A learner's defaults are those of its shipped recipe."""

    learners: ClassVar[dict[str, str]]  # for each backend, the class as module:name
    key_hints: ClassVar[dict[str, str]] = {}  # for SB3's keys that this learner lacks
    model_based: ClassVar[bool] = False  # whether it plans with the rules of the dice
    plays_versus: ClassVar[bool] = False
    plays_for_target: ClassVar[bool] = False
    divergence_hint: ClassVar[str] = "learning_rate or weight_decay"  # the keys to lower

    algorithm: Name
    game: Annotated[Literal["solitaire", "versus"], AnyCase] = "solitaire"
    rules: RulesField = Rules()
    target: Target | None = None
    total_timesteps: Steps = 12_000_000
    seed: Annotated[Whole, Field(ge=0, lt=2**32)] = 0
    start_from: str | None = None

    net_arch: Widths = [192, 192, 192]  # noqa: RUF012 - pydantic copies defaults
    n_envs: Count = 1024
    n_steps: Count = 8

    optimizer: Annotated[Literal["muon", "adam"], AnyCase] = "muon"
    learning_rate: Unscheduled = 1e-2
    learning_rate_decay: Decay = "linear"
    warmup: Fraction = 0.02
    weight_decay: NotNegative = 0.01

    validations: Annotated[Whole, Field(ge=1, le=200)] = 20
    validation_games: Annotated[Whole, Field(ge=2, le=10**7)] = 2000
    chart_points: Annotated[Whole, Field(ge=0, le=200)] = 40
    checkpoint_seconds: NotNegative = 30.0
    keep_checkpoints: Annotated[Whole, Field(ge=0, le=50)] = 0
    device: Name = "cpu"
    backend: Annotated[Literal["auto", "numba", "torch"], AnyCase] = "auto"
    threads: Annotated[Whole, Field(ge=1, le=256)] = 1

    def learner_class(self) -> Any:
        """The `Learner` that follows this recipe. It loads torch, which a recipe does not need."""
        return pkgutil.resolve_name(self.learners["torch" if self.backend == "torch" else "numba"])

    @property
    def rollout_size(self) -> int:
        """The steps in one call of the learner's `learn`."""
        return self.n_envs * self.n_steps

    @property
    def rollouts(self) -> int:
        """As many whole rollouts as the budget holds, and at least one."""
        return max(self.total_timesteps // self.rollout_size, 1)

    @property
    def steps(self) -> int:
        return self.rollouts * self.rollout_size

    @property
    def largest_batch(self) -> int:
        """The most rows that the network is given at once."""
        return self.n_envs

    @property
    def updates(self) -> int:
        """The optimiser's steps for one rollout, on the torch backend."""
        return 1

    def share_left(self, decay: str, rollout: int) -> float:
        """What is left of a setting that decays, after so many rollouts."""
        return 1 - rollout / self.rollouts if decay == "linear" else 1.0

    def learning_rate_at(self, rollout: int) -> float:
        warmed = (rollout + 1) / max(self.warmup * self.rollouts, 1)
        return self.learning_rate * min(self.share_left(self.learning_rate_decay, rollout), warmed)

    def remarks(self) -> Iterator[str]:
        """A sentence for each setting that a run cannot follow. Saved recipes may have these."""
        if self.total_timesteps < self.rollout_size:
            yield f"total_timesteps is raised to {self.one_rollout()}."
        if self.validations > self.rollouts:
            yield f"validations is cut to {self.rollouts}, one after each rollout."

    def not_on_torch(self) -> str | None:
        """A sentence that names what keeps this recipe from the torch backend, if anything does."""
        if "torch" not in self.learners:
            return f"The torch backend does not cover algorithm: {self.algorithm}."
        if self.game == "versus":
            return "The torch backend does not cover game: versus."
        if self.target is not None:
            return "The torch backend does not cover a target."
        if self.n_steps + self.updates > MAX_CAPTURED:
            return (
                f"The torch backend covers {MAX_CAPTURED:,} steps and updates in a rollout, and "
                f"this has {self.n_steps:,} (n_steps) and {self.updates:,}."
            )
        return None

    def one_rollout(self) -> str:
        return f"one rollout: a rollout, n_envs × n_steps, has {self.rollout_size:,} steps"

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if not 2 <= self.n_envs * self.n_steps <= MAX_ROLLOUT:
            raise ValueError(f"n_envs × n_steps must be from 2 to {MAX_ROLLOUT:,}.")
        if self.largest_batch * sum(self.net_arch) > MAX_BATCH_UNITS:
            raise ValueError(
                f"The units of net_arch × the {self.largest_batch:,} rows of a batch must be at "
                f"most {MAX_BATCH_UNITS:,}. Lower net_arch, or n_envs or any batch_size."
            )
        if self.game == "versus" and not self.plays_versus:
            raise ValueError(f"game: versus is not open to {self.algorithm}, which plays alone.")
        if self.game == "versus" and self.start_from is None:
            raise ValueError("game: versus needs start_from, the solitaire player to build on.")
        if self.target is not None:
            self._check_target(self.target)
        if self.backend == "torch" and (uncovered := self.not_on_torch()):
            raise ValueError(f"{uncovered} Set backend to numba or auto.")
        return self

    def _check_target(self, target: int) -> None:
        if not self.plays_for_target:
            raise ValueError(f"target is not open to {self.algorithm}, which plays for points.")
        if self.game == "versus":
            raise ValueError("A target is played for alone. Give target or game: versus, not both.")
        if target > (top := top_score(self.rules)):
            raise ValueError(f"No game of these rules scores more than {top:,}. Lower target.")

    def to_yaml(self) -> str:
        settings = self.model_dump(mode="json")
        return yaml.safe_dump(
            settings, sort_keys=False, default_flow_style=None, allow_unicode=True
        )
